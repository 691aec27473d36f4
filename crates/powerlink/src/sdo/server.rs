//! The side that answers.

use tactum_core::{Instant, Nanos};

use super::Settings;
use super::assembly::Assembly;
use super::sequence::{Link, Timers};
use crate::wire::Connection::{Attention, Closed, Initialising, Valid};
use crate::wire::{
    AbortCode, Address, Record, RecordWriter, Records, Sdo, SdoCommand, SdoCommandId, Sequence,
    WriteFailure,
};

/// What a server gives access to.
pub trait Objects {
    fn read(&self, address: Address) -> Result<&[u8], AbortCode>;
    fn write(&mut self, address: Address, value: &[u8]) -> Result<(), AbortCode>;
}

/// Serves several clients at once, which it tells apart by `Peer`: a node id, say, or an IP
/// address and port. When all connections are taken, the one silent for longest gives way.
#[derive(Clone, Debug)]
pub struct Server<Peer> {
    sessions: Box<[Session<Peer>]>,
    /// Whose turn it is to send.
    turn: usize,
    /// A client that talks on a connection that we do not have is told to start again.
    stranger: Option<(Peer, Sequence)>,
}

#[derive(Clone, Debug)]
struct Session<Peer> {
    peer: Option<Peer>,
    confirmed: bool,
    /// The answer to an opening frame is still to be sent.
    opening_due: bool,
    link: Link,
    assembly: Assembly,
    timers: Timers,
}

impl<Peer: Copy + Eq> Server<Peer> {
    pub fn new(connections: usize, settings: Settings) -> Self {
        let session = Session {
            peer: None,
            confirmed: false,
            opening_due: false,
            link: Link::new(settings),
            assembly: Assembly::new(settings.room()),
            timers: Timers::OFF,
        };
        Self { sessions: vec![session; connections.max(1)].into(), turn: 0, stranger: None }
    }

    pub fn configure(&mut self, mtu: u16, timeout: Nanos) {
        for session in &mut self.sessions {
            session.link.settings = Settings { mtu, timeout, ..session.link.settings };
        }
    }

    /// Drops all transfers but keeps the connections, since openPOWERLINK goes on with its
    /// connection after it has reset the node.
    pub fn interrupt(&mut self) {
        for session in &mut self.sessions {
            session.link.settle();
            session.assembly.abandon();
        }
    }

    /// Takes a frame from a client.
    pub fn on_sdo(&mut self, now: Instant, peer: Peer, sdo: &Sdo, objects: &mut dyn Objects) {
        let sequence = sdo.sequence;
        let known = self.sessions.iter_mut().find(|session| session.peer == Some(peer));
        match (known, sequence.rcon, sequence.scon) {
            (_, Closed, Initialising) => self.open(now, peer, sequence),
            (Some(session), _, Closed) => session.peer = None,
            (Some(session), Initialising, Valid) => {
                session.confirmed = true;
                session.link.acknowledge();
            }
            (Some(session), Valid | Attention, Valid | Attention) if session.confirmed => {
                session.on_data(now, sdo, objects);
            }
            (_, _, Valid | Attention) => self.stranger = Some((peer, sequence)),
            (_, _, Closed | Initialising) => {}
        }
    }

    /// How many frames could leave now.
    #[inline]
    pub fn waiting(&self) -> usize {
        self.sessions.iter().map(Session::waiting).sum::<usize>()
            + usize::from(self.stranger.is_some())
    }

    /// The frame to send now, and to whom. Call it only when that frame can leave.
    pub fn next_frame(&mut self, now: Instant) -> Option<(Peer, Sdo<'_>)> {
        if let Some((peer, Sequence { received, sent, .. })) = self.stranger.take() {
            let sequence = Sequence { received: sent, rcon: Closed, sent: received, scon: Closed };
            return Some((peer, Sdo { sequence, command: None }));
        }
        let count = self.sessions.len();
        let mut turns = (1..=count).map(|step| (self.turn + step) % count);
        self.turn = turns.find(|&at| self.sessions[at].waiting() > 0)?;
        let session = &mut self.sessions[self.turn];
        session.timers.resend = now + session.link.settings.resend;
        let sdo = match std::mem::take(&mut session.opening_due) {
            true => session.link.control(Initialising, Initialising),
            false => session.link.next_frame(),
        };
        Some((session.peer?, sdo))
    }

    /// Repeats and times out. It is enough to call this before [`waiting`](Self::waiting).
    #[inline]
    pub fn on_time(&mut self, now: Instant) {
        for session in self.sessions.iter_mut().filter(|session| session.peer.is_some()) {
            if now >= session.timers.give_up {
                session.peer = None;
            } else if now >= session.timers.resend && session.link.is_in_flight() {
                session.timers.resend = Instant::NEVER;
                session.link.probe();
            }
        }
    }

    fn open(&mut self, now: Instant, peer: Peer, sequence: Sequence) {
        self.stranger.take_if(|(stranger, _)| *stranger == peer);
        let rank = |session: &&mut Session<Peer>| {
            (session.peer != Some(peer), session.peer.is_some(), session.timers.give_up)
        };
        let Some(session) = self.sessions.iter_mut().min_by_key(rank) else { return };
        (session.peer, session.confirmed, session.opening_due) = (Some(peer), false, true);
        session.link.restart(sequence.received, sequence.sent);
        session.assembly.abandon();
        session.timers = Timers::started(now, &session.link.settings);
    }
}

impl<Peer> Session<Peer> {
    #[inline]
    fn waiting(&self) -> usize {
        self.peer.as_ref().map_or(0, |_| self.link.waiting().max(self.opening_due.into()))
    }

    fn on_data(&mut self, now: Instant, sdo: &Sdo, objects: &mut dyn Objects) {
        let arrival = self.link.on_frame(sdo);
        let started = Timers::started(now, &self.link.settings);
        self.timers.give_up = started.give_up;
        if arrival.progress {
            self.timers = started;
        }
        let Some(command) = arrival.command else { return };
        // Any answer carries this acknowledgement.
        self.link.acknowledge();
        if command.abort {
            self.assembly.abandon();
            self.link.room();
        }
        if command.abort || command.response || command.id == SdoCommandId::Nil {
            return;
        }
        let answer = match self.assembly.add(&command) {
            Ok(None) => return,
            Ok(Some(id)) => execute(id, self.assembly.data(), objects, self.link.room()),
            Err(code) => Err(code),
        };
        let abort = answer.is_err();
        let len = answer.unwrap_or_else(|code| {
            self.link.room()[..4].copy_from_slice(&code.0.to_le_bytes());
            4
        });
        let (transaction, id) = (command.transaction, command.id);
        let head = SdoCommand { transaction, id, response: true, abort, ..Default::default() };
        self.link.send(head, len);
    }
}

/// Writes the answer's data and returns its length. Parameters that fail within a multiple
/// command are listed there, without the abort flag.
fn execute(
    id: SdoCommandId,
    request: &[u8],
    objects: &mut dyn Objects,
    room: &mut [u8],
) -> Result<usize, AbortCode> {
    let single = || Address::split(request).map_err(|_| AbortCode::BLOCK_SIZE);
    match id {
        SdoCommandId::WriteByIndex => {
            let (address, value) = single()?;
            objects.write(address, value).map(|()| 0)
        }
        SdoCommandId::ReadByIndex => {
            let value = objects.read(single()?.0)?;
            room.get_mut(..value.len()).ok_or(AbortCode::OUT_OF_MEMORY)?.copy_from_slice(value);
            Ok(value.len())
        }
        SdoCommandId::WriteMultiple => write_multiple(request, objects, room),
        SdoCommandId::ReadMultiple => {
            let mut records = RecordWriter::new(room);
            for address in Address::list(request) {
                let value = objects.read(address);
                records.push(Record { address, value }).map_err(|_| AbortCode::OUT_OF_MEMORY)?;
            }
            Ok(records.finish().len())
        }
        _ => Err(AbortCode::UNKNOWN_COMMAND),
    }
}

fn write_multiple(
    request: &[u8],
    objects: &mut dyn Objects,
    room: &mut [u8],
) -> Result<usize, AbortCode> {
    // A broken request writes nothing.
    if !Records::new(request).all(|record| record.is_ok_and(|record| record.value.is_ok())) {
        return Err(AbortCode::BLOCK_SIZE);
    }
    let failures = Records::new(request).flatten().filter_map(|Record { address, value }| {
        let code = value.and_then(|value| objects.write(address, value)).err()?;
        Some(WriteFailure { address, code }.to_bytes())
    });
    // A failure is no longer than its record, so all of them fit.
    let places = room.as_chunks_mut().0.iter_mut();
    Ok(8 * failures.zip(places).map(|(failure, place)| *place = failure).count())
}
