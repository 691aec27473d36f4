//! The controlled nodes behind one port.

use tactum_core::ethernet::Header;
use tactum_core::port::{Port, SendOptions};
use tactum_core::{Instant, Nanos};

use super::asynchronous::Peer;
use super::chain::Overheard;
use super::data::Payload;
use super::ip::Packet;
use super::{Application, ChainTiming, Node};
use crate::station::Station;
use crate::wire::{
    Body, Command, ETHER_TYPE, ErrorCode, MAX_FRAME_LEN, Message, NmtCommand, NmtState, NodeId,
    Pres, Service, Soa, Soc,
};

type Frame = [u8; MAX_FRAME_LEN];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GroupError {
    #[error("{0} is not the id of a controlled node\nfix: choose one from 1 to 239")]
    InvalidId(NodeId),
    #[error("two controlled nodes have the id {0}\nfix: give each its own")]
    DuplicateId(NodeId),
}

/// Up to 239 nodes as one station. They hear each other, although a port does not echo.
///
/// A frame is read once. SoC, the managing node's PRes and broadcast commands visit every node;
/// any other frame costs the same however many there are.
#[derive(Debug)]
pub struct Group<A> {
    /// By ascending id, which is the order of the chain.
    nodes: Box<[Node<A>]>,
    /// By id: the place in `nodes`.
    places: [Option<u8>; 256],
    /// By id: the places of the nodes that map this node's PRes.
    listeners: Box<[Vec<u8>]>,
    /// The places of the nodes with a TAP device.
    taps: Box<[usize]>,
    timing: ChainTiming,
    /// The end of the managing node's PRes, and the place of the next node to follow it.
    chain: Option<(Instant, usize)>,
    overheard: Overheard,
    last_soc: Soc,
    had_soa: bool,
    /// Whether the cycle is reduced, if every node has been told.
    told_reduced: Option<bool>,
    started: bool,
    /// The latest time that the driver has given.
    present: Instant,
    /// No node's deadline is earlier.
    deadline: Instant,
    /// Lent out while a frame is written, sent and overheard.
    scratch: Option<Box<Frame>>,
    unsent: u64,
}

impl<A: Application> Group<A> {
    pub fn new(mut nodes: Vec<Node<A>>, timing: ChainTiming) -> Result<Self, GroupError> {
        nodes.sort_by_key(Node::id);
        let mut places = [None; 256];
        for (place, id) in (0..=u8::MAX).zip(nodes.iter().map(Node::id)) {
            if !id.is_cn() {
                return Err(GroupError::InvalidId(id));
            } else if places[id.index()].replace(place).is_some() {
                return Err(GroupError::DuplicateId(id));
            }
        }
        Ok(Self {
            places,
            listeners: places.iter().map(|_| Vec::with_capacity(nodes.len())).collect(),
            taps: (0..nodes.len()).filter(|&place| nodes[place].config.tap).collect(),
            nodes: nodes.into(),
            timing,
            chain: None,
            overheard: Overheard::default(),
            last_soc: Soc::default(),
            had_soa: false,
            told_reduced: None,
            started: false,
            present: Instant(i64::MIN),
            deadline: Instant(0),
            scratch: Some(Box::new([0; MAX_FRAME_LEN])),
            unsent: 0,
        })
    }

    /// By ascending id.
    pub fn nodes(&self) -> &[Node<A>] {
        &self.nodes
    }

    pub fn node(&self, id: NodeId) -> Option<&Node<A>> {
        self.place(id).map(|place| &self.nodes[place])
    }

    pub fn node_mut(&mut self, id: NodeId) -> Option<&mut Node<A>> {
        let node = &mut self.nodes[self.place(id)?];
        // In this state a node sends what it is given without being asked.
        if node.state == NmtState::BasicEthernet {
            self.deadline = Instant(0);
        }
        Some(node)
    }

    /// Frames that the port did not take.
    pub const fn unsent(&self) -> u64 {
        self.unsent
    }

    /// Tells the time before waiting frames are handed over, so that those which a stall has made
    /// old are neither applied nor answered.
    #[inline]
    pub const fn set_present(&mut self, now: Instant) {
        self.present = now;
    }

    /// Makes all outputs safe and the nodes silent for good. Call it when the cycle stops.
    pub fn switch_off(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.enter(NmtState::Off));
        (self.started, self.chain, self.deadline) = (true, None, Instant::NEVER);
    }

    #[inline]
    fn place(&self, id: NodeId) -> Option<usize> {
        self.places[id.index()].map(usize::from)
    }

    /// The place of a node that takes frames.
    #[inline]
    fn running(&self, id: NodeId) -> Option<usize> {
        self.place(id).filter(|&place| self.nodes[place].state != NmtState::Off)
    }

    #[inline]
    fn start(&mut self, now: Instant) {
        if !std::mem::replace(&mut self.started, true) {
            self.deadline = Instant::NEVER;
            for place in 0..self.nodes.len() {
                self.nodes[place].reset(now, NmtCommand::SwReset);
                self.follow_up(place);
            }
        }
    }

    /// Takes note of what has changed in a node.
    #[inline]
    fn follow_up(&mut self, place: usize) {
        let node = &mut self.nodes[place];
        self.deadline = self.deadline.min(node.deadline);
        if matches!(node.state, NmtState::NotActive | NmtState::BasicEthernet) {
            self.told_reduced = None;
        }
        if node.state == NmtState::BasicEthernet && node.pending().count > 0 {
            self.deadline = Instant(0);
        }
        if std::mem::take(&mut node.remapped) {
            let place = place as u8;
            self.listeners.iter_mut().for_each(|list| list.retain(|other| *other != place));
            for source in node.data.sources().filter(|source| *source != NodeId::NONE) {
                let list = &mut self.listeners[source.index()];
                if list.last() != Some(&place) {
                    list.push(place);
                }
            }
        }
    }

    /// Sends the frame that a node writes, if any, and lets the others hear it.
    #[inline]
    fn send(
        &mut self,
        now: Instant,
        place: usize,
        out: &mut dyn Port,
        write: impl FnOnce(&mut Node<A>, &mut [u8]) -> Option<usize>,
    ) {
        let Some(mut scratch) = self.scratch.take() else { return };
        if let Some(len) = write(&mut self.nodes[place], &mut scratch[..]) {
            let frame = &scratch[..len];
            self.unsent += u64::from(out.queue_copy(frame, SendOptions::default()).is_err());
            let delay = match self.timing {
                ChainTiming::AtOnce { delay } => delay,
                ChainTiming::Timed => Nanos(self.nodes[place].active.latency_ns.into()),
            };
            match Header::parse(frame) {
                Some((header, message)) if header.ether_type == ETHER_TYPE => {
                    if let Ok(message) = Message::parse(message) {
                        self.hear(now + delay, &message);
                    }
                }
                Some((header, payload)) => {
                    self.on_ethernet(now, &header, payload, frame, Some(place))
                }
                None => {}
            }
        }
        self.scratch = Some(scratch);
        self.follow_up(place);
    }

    /// The messages that any node may send, and that call for no immediate answer.
    #[inline]
    fn hear(&mut self, now: Instant, message: &Message) {
        match &message.body {
            Body::Pres(pres) => self.on_pres(now, message.from, pres),
            Body::SyncResponse(_) => self.overheard.on_response(message.from, now),
            Body::Sdo(sdo) => {
                if let Some(place) = self.running(message.to) {
                    self.nodes[place].on_sdo(now, Peer::Node(message.from), sdo);
                    self.follow_up(place);
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn on_pres(&mut self, received: Instant, source: NodeId, pres: &Pres) {
        let (ready, version, bytes) = (pres.ready, pres.pdo_version, pres.payload);
        let payload = Payload { source, received, ready, version, bytes };
        for &place in &self.listeners[source.index()] {
            self.nodes[usize::from(place)].on_payload(self.present, payload);
        }
    }

    fn on_soc(&mut self, now: Instant, soc: Soc) {
        // A duplicate would look like a cycle in which everything was lost.
        if std::mem::replace(&mut self.last_soc, soc) == soc && soc.relative_time_us != 0 {
            return;
        }
        let had_soa = std::mem::take(&mut self.had_soa);
        (self.chain, self.told_reduced, self.deadline) = (None, Some(false), Instant::NEVER);
        for node in &mut self.nodes {
            node.on_soc(now, self.present, soc.net_time, had_soa);
            self.deadline = self.deadline.min(node.deadline);
        }
    }

    fn on_soa(&mut self, now: Instant, soa: &Soa, out: &mut dyn Port) {
        // A PRes that has missed its phase would only collide.
        (self.had_soa, self.chain) = (true, None);
        let reduced = soa.state == NmtState::PreOperational1;
        if self.told_reduced.replace(reduced) != Some(reduced) {
            self.nodes.iter_mut().for_each(|node| node.on_managing_node(reduced));
        }
        if soa.service == Service::SyncRequest {
            self.overheard.on_request(soa.target, now);
        }
        if let Some(place) = self.running(soa.target) {
            let overheard = self.overheard.by(soa.target);
            self.send(now, place, out, |node, buffer| {
                node.on_invitation(now, soa, overheard, buffer)
            });
        }
    }

    fn on_command(&mut self, now: Instant, to: NodeId, command: &Command) {
        let places = match self.place(to) {
            Some(place) => place..place + 1,
            None if to == NodeId::BROADCAST => 0..self.nodes.len(),
            None => return,
        };
        for place in places {
            let node = &mut self.nodes[place];
            if node.state != NmtState::Off && command.applies_to(to, node.id()) {
                node.on_command(now, command);
                self.follow_up(place);
            }
        }
    }

    /// Sends the chained responses that are due.
    fn run_chain(&mut self, now: Instant, out: &mut dyn Port) {
        let Some((start, next)) = self.chain.take() else { return };
        for place in next..self.nodes.len() {
            let node = &mut self.nodes[place];
            let Some(time) = node.chain.pres_time() else { continue };
            if self.timing == ChainTiming::Timed && start + time > now {
                self.chain = Some((start, place));
                return;
            }
            // To a chained node, the managing node's PRes is its PReq.
            node.supervision.on_preq();
            if !node.is_stale(start, self.present) {
                self.send(now, place, out, Node::write_pres);
            }
        }
    }

    fn on_ethernet(
        &mut self,
        now: Instant,
        header: &Header,
        payload: &[u8],
        frame: &[u8],
        sender: Option<usize>,
    ) {
        let reaches = |node: &Node<A>| {
            node.state != NmtState::Off
                && (header.destination == node.config.mac || header.destination.is_multicast())
        };
        if let Some((ip, packet)) = Packet::parse(header, payload)
            && let Some(place) = self.place(NodeId(ip.octets()[3]))
            && self.nodes[place].id().ip_address() == ip
            && reaches(&self.nodes[place])
            && self.nodes[place].on_packet(now, &packet)
        {
            return self.follow_up(place);
        }
        for &place in &self.taps {
            if sender != Some(place) && reaches(&self.nodes[place]) {
                self.nodes[place].pass_to_tap(frame);
            }
        }
    }

    fn on_conflict(&mut self, place: usize) {
        let node = &mut self.nodes[place];
        node.counters.address_conflicts += 1;
        if node.counters.address_conflicts == 1 {
            node.report_own(ErrorCode::ADDRESS_CONFLICT);
        }
    }
}

impl<A: Application> Station for Group<A> {
    fn on_frame(&mut self, received: Instant, frame: &[u8], out: &mut dyn Port) {
        self.start(received);
        self.present = self.present.max(received);
        let Some((header, payload)) = Header::parse(frame) else { return };
        if header.ether_type != ETHER_TYPE {
            return self.on_ethernet(received, &header, payload, frame, None);
        }
        let Ok(message) = Message::parse(payload) else { return };
        if let Some(place) = self.place(message.from) {
            return self.on_conflict(place);
        }
        match &message.body {
            _ if !message.from.is_mn() => self.hear(received, &message),
            Body::Soc(soc) => self.on_soc(received, *soc),
            Body::Preq(preq) => {
                let Some(place) = self.place(message.to) else { return };
                let present = self.present;
                self.send(received, place, out, |node, buffer| {
                    node.on_preq(received, present, preq).then(|| node.write_pres(buffer))?
                });
            }
            Body::Pres(pres) if message.from == NodeId::MN => {
                self.on_pres(received, NodeId::MN, pres);
                self.chain = Some((received, 0));
                self.run_chain(received, out);
            }
            Body::Soa(soa) | Body::Ainv(soa) => self.on_soa(received, soa, out),
            Body::Command(command) => self.on_command(received, message.to, command),
            _ => self.hear(received, &message),
        }
    }

    fn on_time(&mut self, now: Instant, out: &mut dyn Port) {
        self.start(now);
        self.present = self.present.max(now);
        self.run_chain(now, out);
        if now < self.deadline {
            return;
        }
        self.deadline = Instant::NEVER;
        for place in 0..self.nodes.len() {
            self.nodes[place].on_time(now);
            if self.nodes[place].state == NmtState::BasicEthernet {
                self.send(now, place, out, |node, buffer| node.write_waiting(now, buffer));
            }
            self.follow_up(place);
        }
    }

    fn next_deadline(&self) -> Option<Instant> {
        let chained = self.chain.map_or(Instant::NEVER, |(start, place)| {
            start + self.nodes[place].chain.pres_time().unwrap_or(Nanos::ZERO)
        });
        Some(self.deadline.min(chained)).filter(|at| *at != Instant::NEVER)
    }
}
