//! SDO: configuration downloads, the user's transfer, and the server for our own objects.

use tactum_core::port::Port;
use tactum_core::{Instant, Nanos};

use super::peer::Step;
use super::{EventKind, ManagingNode, Reason, RequestError};
use crate::dictionary::Write;
use crate::network::Network;
use crate::sdo::{Client, Failure, Objects, Refusal, Server, Settings};
use crate::wire::{
    AbortCode, Address, Body, LEAST_MTU, NmtCommand, NmtState, NodeId, Pending, Sdo,
};

/// Nodes that are configured at once.
const DOWNLOADS: usize = 8;
/// The session of the user's requests; the others download.
const USER: usize = 0;
/// How long the user's connection is kept for a further request.
const LINGER: Nanos = Nanos::from_millis(200);

#[derive(Debug)]
pub(super) struct Transfers {
    sessions: Vec<Session>,
    /// The node that the user's request waits for, while that is being configured.
    queued: Option<usize>,
    asked: Address,
    outcome: Option<Result<(), Failure>>,
    answer: Vec<u8>,
    close_at: Instant,
    /// A node may be waiting for a session.
    pub downloads_due: bool,
    pub server: Server<NodeId>,
    pub objects: OwnObjects,
    pub mtu: u16,
}

#[derive(Debug)]
struct Session {
    client: Client,
    /// A node has one session at a time.
    peer: Option<usize>,
}

/// The cycle and the states of all nodes, read-only.
#[derive(Debug)]
pub(super) struct OwnObjects {
    cycle_us: [u8; 4],
    states: [u8; 256],
}

impl Transfers {
    pub fn new(network: &Network, capacity: usize) -> Self {
        let resend = (network.cycle * 40).min(network.sdo_timeout / 4).max(Nanos::from_millis(20));
        let settings =
            Settings { capacity, mtu: network.async_mtu, resend, timeout: network.sdo_timeout };
        let writes = network.nodes.iter().flat_map(|node| &node.writes);
        let longest = writes.map(|write| write.data.len()).max().unwrap_or(0);
        let session = |capacity| Session {
            client: Client::new(Settings { capacity, ..settings }),
            peer: None,
        };
        let downloads = (0..DOWNLOADS.min(network.nodes.len())).map(|_| session(longest));
        Self {
            sessions: std::iter::once(session(capacity)).chain(downloads).collect(),
            queued: None,
            asked: Address::default(),
            outcome: None,
            // A client always has room for one frame.
            answer: Vec::with_capacity(capacity + 1500),
            close_at: Instant::NEVER,
            downloads_due: false,
            server: Server::new(2, Settings { capacity: 0, ..settings }),
            objects: OwnObjects {
                cycle_us: ((network.cycle.0 / 1000) as u32).to_le_bytes(),
                states: [NmtState::NotActive.code(); 256],
            },
            mtu: network.async_mtu,
        }
    }

    pub fn wanting_to_send(&self) -> impl Iterator<Item = usize> {
        self.sessions.iter().filter_map(|s| s.peer.filter(|_| s.client.wants_to_send()))
    }

    fn session_of(&self, index: usize) -> Option<usize> {
        self.sessions.iter().position(|session| session.peer == Some(index))
    }
}

impl ManagingNode {
    /// Starts a read from any node, configured or not. There is one request at a time.
    pub fn sdo_read(
        &mut self,
        now: Instant,
        node: NodeId,
        address: Address,
    ) -> Result<(), RequestError> {
        self.request(node, address, |client| client.read(now, address))
    }

    pub fn sdo_write(
        &mut self,
        now: Instant,
        node: NodeId,
        address: Address,
        value: &[u8],
    ) -> Result<(), RequestError> {
        self.request(node, address, |client| client.write(now, address, value))
    }

    /// The end of the last request, once: what was read, or nothing for a write.
    pub fn take_sdo_outcome(&mut self) -> Option<Result<&[u8], Failure>> {
        Some(self.transfers.outcome.take()?.map(|()| &self.transfers.answer[..]))
    }

    fn request(
        &mut self,
        node: NodeId,
        address: Address,
        start: impl FnOnce(&mut Client) -> Result<(), Refusal>,
    ) -> Result<(), RequestError> {
        if !node.is_cn() && ![NodeId::DIAGNOSTIC, NodeId::ROUTER].contains(&node) {
            return Err(RequestError::NoSuchNode(node));
        } else if self.stopping.is_some() {
            return Err(RequestError::Stopping);
        }
        self.serve_user();
        if self.transfers.sessions[USER].client.is_busy() {
            return Err(Refusal::Busy.into());
        }
        let (known, visitor) = (self.index_of(node), self.visitor());
        let mtu = self.mtu_of(known);
        let session = &mut self.transfers.sessions[USER];
        session.client.set_mtu(mtu);
        if session.peer.is_none() || session.peer != known {
            session.client.reset();
            session.peer = None;
        }
        start(&mut session.client)?;
        if known.is_none() {
            let previous = std::mem::replace(&mut self.peers[visitor].node.id, node);
            self.places[previous.index()] = None;
            self.places[node.index()] = Some(visitor as u8);
        }
        let transfers = &mut self.transfers;
        transfers.queued =
            transfers.sessions[USER].peer.is_none().then_some(known.unwrap_or(visitor));
        (transfers.asked, transfers.outcome, transfers.close_at) = (address, None, Instant::NEVER);
        Ok(())
    }

    /// A node takes no larger frames than its IdentResponse says, whatever the network allows.
    fn mtu_of(&self, index: Option<usize>) -> u16 {
        let stated = index.and_then(|index| self.peers[index].found.as_ref()).map(|it| it.mtu);
        stated.unwrap_or(0).max(LEAST_MTU).min(self.transfers.mtu)
    }

    /// Before each asynchronous slot.
    pub(super) fn serve_transfers(&mut self) {
        self.transfers.server.on_time(self.now);
        self.serve_user();
        for session in USER + 1..self.transfers.sessions.len() {
            if let Some(index) = self.transfers.sessions[session].peer {
                self.serve_download(session, index);
            }
        }
        if self.transfers.downloads_due {
            self.start_downloads();
        }
        // An answer that is not announced in a PRes has to be asked for.
        let again = self.now + self.tick();
        for Session { client, peer } in &self.transfers.sessions {
            let awaited = peer.filter(|_| client.is_busy() && !client.wants_to_send());
            if let Some(peer) =
                awaited.map(|index| &mut self.peers[index]).filter(|p| !p.is_isochronous())
            {
                peer.status_due = peer.status_due.min(again);
            }
        }
    }

    fn serve_user(&mut self) {
        let transfers = &mut self.transfers;
        if transfers.queued.is_some_and(|index| transfers.session_of(index).is_none()) {
            transfers.sessions[USER].peer = transfers.queued.take();
        }
        let Session { client, peer } = &mut transfers.sessions[USER];
        client.on_time(self.now);
        if let Some(outcome) = client.take_outcome() {
            transfers.answer.clear();
            transfers.outcome = Some(outcome.map(|data| transfers.answer.extend_from_slice(data)));
            (transfers.queued, transfers.close_at) = (None, self.now + LINGER);
        } else if self.now >= transfers.close_at {
            client.close();
            if !client.wants_to_send() || peer.is_none() {
                (*peer, transfers.close_at) = (None, Instant::NEVER);
            }
        }
    }

    fn start_downloads(&mut self) {
        self.transfers.downloads_due = false;
        for index in 0..self.visitor() {
            if self.peers[index].step != Step::Downloading(0) {
                continue;
            }
            let sessions = &self.transfers.sessions;
            let free = (USER + 1..sessions.len()).find(|&n| sessions[n].peer.is_none());
            match (self.transfers.session_of(index), free) {
                (None, Some(session)) => {
                    self.transfers.sessions[session].client.reset();
                    self.transfers.sessions[session].peer = Some(index);
                    self.write_next(session, index, self.peers[index].restored.into());
                }
                (None | Some(USER), _) => self.transfers.downloads_due = true,
                (Some(_), _) => {}
            }
        }
    }

    fn serve_download(&mut self, session: usize, index: usize) {
        let client = &mut self.transfers.sessions[session].client;
        client.on_time(self.now);
        let node = &self.peers[index].node;
        let is_restore = |write: &Write| write.address == Address::RESTORE_DEFAULTS;
        let restores = node.stores && node.writes.first().is_some_and(is_restore);
        match (self.peers[index].step, client.take_outcome().map(|outcome| outcome.map(|_| ()))) {
            (Step::Downloading(0), Some(Ok(()))) if restores => {
                // The defaults are loaded by a reset.
                self.reset(index, NmtCommand::ResetNode);
                self.peers[index].restored = true;
            }
            (Step::Downloading(done), Some(Ok(()))) => self.write_next(session, index, done + 1),
            (Step::Downloading(done), Some(Err(Failure { address, code })))
                if code != AbortCode::TIMEOUT && node.optional_writes.contains(&address) =>
            {
                self.emit(index, EventKind::Refused { address, abort: code });
                self.write_next(session, index, done + 1);
            }
            (_, Some(Err(Failure { address, code }))) => {
                self.fail(index, Reason::Download { address, abort: code });
            }
            (Step::Activating, _) if !client.wants_to_send() => self.activate(index),
            _ => {}
        }
    }

    fn write_next(&mut self, session: usize, index: usize, done: usize) {
        let mtu = self.mtu_of(Some(index));
        let (client, peer) = (&mut self.transfers.sessions[session].client, &mut self.peers[index]);
        client.set_mtu(mtu);
        let Some(write) = peer.node.writes.get(done) else {
            client.close();
            (peer.step, peer.restored) = (Step::Activating, false);
            return self.emit(index, EventKind::Configured { writes: done });
        };
        peer.step = Step::Downloading(done);
        if client.write(self.now, write.address, &write.data).is_err() {
            let reason = Reason::Download { address: write.address, abort: AbortCode::TOO_LONG };
            self.fail(index, reason);
        }
    }

    /// The node is being reset, or is gone. A request to one that was never heard goes on.
    pub(super) fn cancel_transfer(&mut self, index: usize) {
        let Some(session) = self.transfers.session_of(index) else { return };
        if session == USER && self.peers[index].mac.is_none() {
            return;
        } else if session == USER {
            self.serve_user();
        }
        let transfers = &mut self.transfers;
        let Session { client, peer } = &mut transfers.sessions[session];
        if session == USER && client.is_busy() {
            let failure = Failure { address: transfers.asked, code: AbortCode::DEVICE_STATE };
            transfers.outcome = Some(Err(failure));
        }
        client.reset();
        *peer = None;
    }

    pub(super) fn send_client_frame(&mut self, index: usize, out: &mut dyn Port) {
        let Some(session) = self.transfers.session_of(index) else { return };
        let cycling = self.is_cycling();
        let (client, peer) = (&mut self.transfers.sessions[session].client, &mut self.peers[index]);
        if let Some(sdo) = client.next_frame(self.now) {
            self.sender.send(out, peer.node.id, Body::Sdo(sdo));
        }
        if !client.is_busy() || client.wants_to_send() || peer.is_isochronous() {
            return;
        }
        if cycling && peer.pending.count == 0 {
            // In a cycle's time the answer is likely to be ready, which saves asking for it.
            peer.pending = Pending { priority: Pending::GENERIC, count: 1 };
        }
        peer.status_due = self.now;
    }

    pub(super) fn on_sdo(&mut self, index: usize, sdo: &Sdo) {
        let (transfers, peer) = (&mut self.transfers, &mut self.peers[index]);
        let Some(session) = transfers.session_of(index) else {
            return transfers.server.on_sdo(self.now, peer.node.id, sdo, &mut transfers.objects);
        };
        let client = &mut transfers.sessions[session].client;
        client.on_sdo(self.now, sdo);
        if matches!(peer.step, Step::Downloading(_) | Step::Identified | Step::Visitor) {
            let is_awaited = client.is_busy() && !client.wants_to_send();
            peer.status_due = if is_awaited { self.now } else { Instant::NEVER };
        }
    }
}

impl OwnObjects {
    pub fn set_state(&mut self, node: NodeId, state: NmtState) {
        self.states[node.index()] = state.code();
    }

    fn state(&self, node: u8) -> &[u8] {
        std::slice::from_ref(&self.states[usize::from(node)])
    }
}

impl Objects for OwnObjects {
    fn read(&self, address: Address) -> Result<&[u8], AbortCode> {
        const NODE_STATES: u16 = 0x1F8E;
        match address {
            Address::DEVICE_TYPE => Ok(&[0; 4]),
            Address::CYCLE => Ok(&self.cycle_us),
            Address::DEVICE_NAME => Ok(b"tactum MN"),
            Address::NMT_STATE => Ok(self.state(NodeId::MN.0)),
            Address::NODE_ID => Ok(&[NodeId::MN.0]),
            Address { index: NODE_STATES, sub: 0 } => Ok(&[NodeId::ROUTER.0]),
            Address { index: NODE_STATES, sub: u8::MAX } => Err(AbortCode::NO_SUCH_SUB_INDEX),
            Address { index: NODE_STATES, sub } => Ok(self.state(sub)),
            _ => Err(AbortCode::NO_SUCH_OBJECT),
        }
    }

    fn write(&mut self, address: Address, _: &[u8]) -> Result<(), AbortCode> {
        self.read(address).and(Err(AbortCode::READ_ONLY))
    }
}
