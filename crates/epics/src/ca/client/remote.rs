//! One channel of another server, as the client's thread keeps it.

use std::net::SocketAddrV4;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::{Duration, Instant};

use tactum_core::signal::ScalarType;

use super::Want;
use super::handles::{Outgoing, Received, Status};
use crate::ca::dbr::{Base, Dbr, Family};
use crate::ca::wire::{Command, Header, MASK_AT, Message, status};
use crate::ca::{Kind, Mask, Metadata, Snapshot, Text};

const FIRST_SEARCH_GAP: Duration = Duration::from_millis(32);
/// The minor version from which a count of 0 asks for as many elements as there are.
const VARIABLE_LENGTH: u32 = 13;

pub(super) struct Remote {
    pub name: String,
    role: Role,
    status: Arc<Status>,
    pub state: State,
    connections: u64,
    search_gap: Duration,
    pub next_search: Instant,
}

pub(super) enum Role {
    Input {
        want: Want,
        sender: triple_buffer::Input<Received>,
        on_news: Option<Box<dyn Fn() + Send>>,
    },
    Output {
        receiver: triple_buffer::Output<Outgoing>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Searching,
    Opening { server: SocketAddrV4 },
    Open { server: SocketAddrV4, sid: u32, capacity: u32, since: Instant },
}

impl Remote {
    pub fn new(name: &str, role: Role, status: Arc<Status>) -> Self {
        let (search_gap, next_search) = (FIRST_SEARCH_GAP, Instant::now());
        Self {
            name: name.into(),
            role,
            status,
            state: State::Searching,
            connections: 0,
            search_gap,
            next_search,
        }
    }

    pub fn server(&self) -> Option<SocketAddrV4> {
        match self.state {
            State::Searching => None,
            State::Opening { server } | State::Open { server, .. } => Some(server),
        }
    }

    pub fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.status) == 1
    }

    pub fn note_search(&mut self, now: Instant, longest_gap: Duration) {
        self.next_search = now + self.search_gap;
        self.search_gap = (self.search_gap * 2).min(longest_gap);
    }

    pub fn hurry(&mut self) {
        (self.search_gap, self.next_search) = (FIRST_SEARCH_GAP, Instant::now());
    }

    pub fn disconnect(&mut self) {
        // A server that keeps dropping us is asked ever more slowly.
        if matches!(self.state, State::Open { since, .. } if since.elapsed() > self.search_gap) {
            self.hurry();
        }
        self.status.connection.store(0, Release);
        if let State::Open { .. } = std::mem::replace(&mut self.state, State::Searching) {
            self.publish(|_| None);
        }
    }

    /// Takes the answer to CREATE_CHANNEL, and subscribes if it is an input.
    pub fn open(&mut self, answer: Header, minor_version: u32, out: &mut Vec<u8>) {
        let State::Opening { server } = self.state else { return };
        let (cid, sid, capacity) = (answer.p1, answer.p2, answer.count);
        self.state = State::Open { server, sid, capacity, since: Instant::now() };
        self.connections += 1;
        self.status.connection.store(self.connections, Release);
        if let Role::Input { want, .. } = self.role {
            let base = match (want, Dbr::from_number(answer.data_type).map(|native| native.base)) {
                (Want::Text, _) => Base::String,
                (Want::Numbers, None | Some(Base::String)) => Base::Double,
                (Want::Numbers, Some(native)) => native,
            };
            let data_type = Dbr { base, family: Family::Time }.number();
            let count = if minor_version >= VARIABLE_LENGTH { 0 } else { capacity };
            let mut payload = [0; 16];
            payload[MASK_AT] = (Mask::VALUE | Mask::ALARM).0;
            Header { data_type, count, ..Command::EVENT_ADD.with(sid, cid) }.write(&payload, out);
        }
    }

    pub fn set_rights(&mut self, bits: u32) {
        self.status.writable.store(bits & 2 != 0, Relaxed);
        if bits & 1 == 0 {
            self.publish(|_| None);
        }
    }

    pub fn update(&mut self, Message { header, payload }: Message) {
        self.publish(|snapshot| {
            let dbr = Dbr::from_number(header.data_type).filter(|_| header.p1 == status::OK)?;
            dbr.decode(payload, header.count as usize, snapshot)
        });
    }

    /// Takes the server's complaint of a write or of the subscription.
    pub fn note_refusal(&mut self) {
        self.status.refusals.fetch_add(1, Relaxed);
        self.publish(|_| None);
    }

    fn publish(&mut self, fill: impl FnOnce(&mut Snapshot) -> Option<()>) {
        let Role::Input { sender, on_news, .. } = &mut self.role else { return };
        let received = sender.input_buffer_mut();
        received.valid = fill(&mut received.snapshot).is_some();
        sender.publish();
        if let Some(call) = on_news {
            call();
        }
    }

    pub fn has_value(&self) -> bool {
        matches!(&self.role, Role::Output { receiver } if receiver.updated())
    }

    /// Appends a WRITE of the value that was put last.
    pub fn send_value(&mut self, cid: u32, out: &mut Vec<u8>) {
        let (Role::Output { receiver }, State::Open { sid, capacity, .. }) =
            (&mut self.role, self.state)
        else {
            return;
        };
        let outgoing = receiver.read();
        if outgoing.connection != self.status.connection.load(Relaxed) {
            return;
        }
        let text = Kind::Text { size: Text::SIZE };
        let kind = outgoing.values.number(0).map_or(text, |first| match first.scalar_type() {
            // CHAR has no sign.
            ScalarType::I8 => Kind::Number(ScalarType::I16),
            other => Kind::Number(other),
        });
        let dbr = Dbr { base: Base::of(kind), family: Family::Plain };
        let count = outgoing.values.len().min(capacity as usize);
        let snapshot = Snapshot { values: outgoing.values.clone(), ..Snapshot::default() };
        let mut payload = Vec::new();
        if dbr.encode(kind, &snapshot, &Metadata::default(), count, &mut payload).is_ok() {
            let (data_type, count) = (dbr.number(), count as u32);
            Header { data_type, count, ..Command::WRITE.with(sid, cid) }.write(&payload, out);
        }
    }
}
