//! One client's connection, and the requests that come over it.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use tactum_core::text;

use super::Context;
use super::subscriptions::Subscription;
use super::view::{View, refuse_read};
use super::writes::Writes;
use crate::ca::access::{Identity, Rights};
use crate::ca::dbr::{Base, Dbr};
use crate::ca::name::Name;
use crate::ca::stream::Stream;
use crate::ca::wire::{self, Command, Header, Message, SMALL_PAYLOAD, WireError, status};
use crate::ca::{Access, Text};

/// Channels and subscriptions together, of one circuit.
const MOST_OPEN: usize = 1_000_000;
const LONGEST_NAME: usize = 511;
/// The minor version that brought the extended header.
const LARGE_ARRAYS: u32 = 9;

pub(super) struct Circuit {
    /// Its position among the server's.
    pub number: usize,
    pub stream: Stream,
    pub identity: Identity,
    /// The identity and address, for logs.
    pub label: Arc<str>,
    peer: SocketAddr,
    minor_version: u32,
    /// By the number that the client knows as SID.
    pub channels: Vec<Option<Open>>,
    free: Vec<u32>,
    pub open_count: usize,
    /// The largest payload that any channel opened so far could use.
    largest_payload: usize,
    pub writes: Writes,
    /// Channels with an update that is held back, and where to go on among them.
    pub behind: BTreeSet<u32>,
    pub resume_at: u32,
    pub updates_wanted: bool,
    pub pause: Option<Pause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pause {
    ForRoom,
    ForWrite,
}

pub(super) struct Open {
    pub view: View,
    /// The client's number for it.
    pub cid: u32,
    pub access: Access,
    pub rights: Rights,
    pub subscriptions: Vec<Subscription>,
}

/// Why a circuit must close.
pub(super) struct Fault {
    pub request: Header,
    pub status: u32,
    pub cause: String,
}

impl Fault {
    pub fn new(request: Header, status: u32, cause: impl Into<String>) -> Self {
        Self { request, status, cause: cause.into() }
    }

    pub fn unknown_channel(request: Header) -> Self {
        Self::new(request, status::INTERNAL, format!("channel {} is not open", request.p1))
    }
}

impl From<WireError> for Fault {
    fn from(error: WireError) -> Self {
        match error {
            WireError::Misaligned { header, .. } => {
                Self::new(header, status::INTERNAL, error.to_string())
            }
            WireError::TooLarge { header, .. } => {
                Self::new(header, status::TOO_LARGE, error.to_string())
            }
        }
    }
}

pub(super) fn type_of(request: Header) -> Result<Dbr, Fault> {
    Dbr::from_number(request.data_type).ok_or_else(|| {
        Fault::new(request, status::BAD_TYPE, format!("{} is no DBR type", request.data_type))
    })
}

pub(super) fn find(channels: &mut [Option<Open>], request: Header) -> Result<&mut Open, Fault> {
    let open = channels.get_mut(request.p1 as usize).and_then(Option::as_mut);
    open.ok_or_else(|| Fault::unknown_channel(request))
}

impl Circuit {
    pub fn new(number: usize, mut stream: Stream, peer: SocketAddr) -> Self {
        Header::version(None).write(&[], &mut stream.output);
        Self {
            number,
            stream,
            identity: Identity { address: Some(peer.ip()), ..Identity::default() },
            label: peer.to_string().into(),
            peer,
            minor_version: 0,
            channels: Vec::new(),
            free: Vec::new(),
            open_count: 0,
            largest_payload: SMALL_PAYLOAD,
            writes: Writes::default(),
            behind: BTreeSet::new(),
            resume_at: 0,
            updates_wanted: true,
            pause: None,
        }
    }

    /// Deals with the requests that have come in, in order, until one has to wait.
    pub fn serve(&mut self, context: &mut Context) -> Result<(), Fault> {
        let outcome = self.take_requests(context);
        context.provider.hand_over_writes();
        outcome
    }

    fn take_requests(&mut self, context: &mut Context) -> Result<(), Fault> {
        let input = std::mem::take(&mut self.stream.input);
        let mut unread = &input[..];
        self.pause = None;
        loop {
            let limit = self.largest_payload.min(context.config.max_array_bytes);
            let Some((message, rest)) = Message::split(unread, limit)? else { break };
            if self.stream.is_congested() {
                self.pause = Some(Pause::ForRoom);
                break;
            }
            if self.must_wait(message.header, context) {
                self.pause = Some(Pause::ForWrite);
                break;
            }
            self.handle(message, context)?;
            unread = rest;
        }
        let unread = unread.len();
        self.stream.keep_unread(input, unread);
        Ok(())
    }

    fn handle(&mut self, message: Message, context: &mut Context) -> Result<(), Fault> {
        let request = message.header;
        let out = &mut self.stream.output;
        match request.command {
            Command::READ_NOTIFY | Command::READ => self.read(request, context)?,
            Command::WRITE | Command::WRITE_NOTIFY => self.write(message, context)?,
            Command::EVENT_ADD => self.subscribe(message, context)?,
            Command::EVENT_CANCEL => self.unsubscribe(request, context)?,
            Command::CREATE_CHANNEL => self.open(message, context)?,
            Command::CLEAR_CHANNEL => {
                find(&mut self.channels, request)?;
                request.write(&[], out);
                self.clear(request.p1, context);
            }
            Command::EVENTS_OFF => self.updates_wanted = false,
            Command::EVENTS_ON => self.updates_wanted = true,
            Command::ECHO | Command::READ_SYNC => request.write(message.payload, out),
            Command::VERSION => self.note_version(request, request.count)?,
            Command::CLIENT_NAME | Command::HOST_NAME => self.note_name(message)?,
            Command::SEARCH if View::exists(&*context.provider, &message.text()) => {
                Header::found(context.circuit_port, request.p2).write(&[], out);
            }
            Command::SEARCH if request.data_type == wire::WANTS_NOT_FOUND => {
                Header { command: Command::NOT_FOUND, ..request }.write(&[], out);
            }
            Command::SEARCH => {}
            Command(other) => {
                return Err(Fault::new(
                    request,
                    status::INTERNAL,
                    format!("{other} is no request"),
                ));
            }
        }
        Ok(())
    }

    fn note_version(&mut self, request: Header, minor: u32) -> Result<(), Fault> {
        self.minor_version = minor;
        if minor < wire::OLDEST_MINOR_VERSION.into() {
            return Err(Fault::new(
                request,
                status::DEFUNCT,
                format!("version 4.{minor} is too old"),
            ));
        }
        Ok(())
    }

    fn note_name(&mut self, message: Message) -> Result<(), Fault> {
        let (request, name) = (message.header, message.text());
        if name.len() > LONGEST_NAME {
            let cause = format!("a name is longer than {LONGEST_NAME} bytes");
            return Err(Fault::new(request, status::INTERNAL, cause));
        }
        if self.open_count > 0 {
            self.complain(
                request,
                0,
                status::INTERNAL,
                "names cannot change while channels are open",
            );
            return Ok(());
        }
        match request.command {
            Command::CLIENT_NAME => self.identity.user = name.into_owned(),
            _ => self.identity.host = name.to_lowercase(),
        }
        let Identity { user, host, .. } = &self.identity;
        self.label = text::printable(&format!("{user}@{host} ({})", self.peer)).into();
        self.writes.forget_client();
        Ok(())
    }

    pub fn count_one_more(&mut self, request: Header) -> Result<(), Fault> {
        self.open_count += 1;
        if self.open_count > MOST_OPEN {
            let cause = format!("more than {MOST_OPEN} channels and subscriptions are open");
            return Err(Fault::new(request, status::NO_MEMORY, cause));
        }
        Ok(())
    }

    fn open(&mut self, message: Message, context: &mut Context) -> Result<(), Fault> {
        let (request, cid) = (message.header, message.header.p1);
        self.note_version(request, request.p2)?;
        let name = message.text();
        let Some(view) = Name::parse(&name).and_then(|name| View::open(&*context.provider, &name))
        else {
            Command::CREATE_CHANNEL_FAILED.with(cid, 0).write(&[], &mut self.stream.output);
            return Ok(());
        };
        self.count_one_more(request)?;
        let sid = self.free.pop().unwrap_or_else(|| {
            self.channels.push(None);
            self.channels.len() as u32 - 1
        });
        let (shape, access) = (view.shape(), view.channel.access());
        let rights = context.guard.rights(&access, &self.identity);
        let as_strings = shape.capacity.saturating_mul(Text::SIZE).saturating_add(SMALL_PAYLOAD);
        self.largest_payload = self.largest_payload.max(as_strings);
        let most = if self.minor_version < LARGE_ARRAYS { 0xfffe } else { u32::MAX as usize };
        let (data_type, count) = (Base::of(shape.kind) as u16, shape.capacity.min(most) as u32);
        let out = &mut self.stream.output;
        Command::ACCESS_RIGHTS.with(cid, rights.bits()).write(&[], out);
        Header { data_type, count, ..Command::CREATE_CHANNEL.with(cid, sid) }.write(&[], out);
        self.channels[sid as usize] =
            Some(Open { view, cid, access, rights, subscriptions: Vec::new() });
        Ok(())
    }

    pub fn clear(&mut self, sid: u32, context: &mut Context) {
        let Some(open) = self.channels[sid as usize].take() else { return };
        context.subscribers.remove(&open.view, self.number, sid);
        self.writes.abandon(Some(sid), &mut context.retired);
        self.behind.remove(&sid);
        self.open_count -= 1 + open.subscriptions.len();
        self.free.push(sid);
    }

    /// The type of a read or subscription, or `None` after complaining of its size.
    pub fn admit(&mut self, request: Header, context: &Context) -> Result<Option<Dbr>, Fault> {
        let (dbr, open) = (type_of(request)?, find(&mut self.channels, request)?);
        let capacity = open.view.shape().capacity;
        let count = if request.count == 0 { capacity } else { request.count as usize };
        let size = dbr.size(count);
        let (status, cause) = if size <= SMALL_PAYLOAD {
            return Ok(Some(dbr));
        } else if count > capacity {
            (status::BAD_COUNT, format!("it holds only {capacity} elements"))
        } else if size > context.config.max_array_bytes {
            (
                status::TOO_LARGE,
                format!("{size} bytes exceed the server's EPICS_CA_MAX_ARRAY_BYTES"),
            )
        } else if self.minor_version < LARGE_ARRAYS {
            (status::CLIENT_TOO_OLD_FOR_ARRAY, format!("{size} bytes need version 4.9"))
        } else {
            return Ok(Some(dbr));
        };
        let cause = format!("{}: {cause}", open.view.record);
        self.complain(request, 0, status, &cause);
        Ok(None)
    }

    fn read(&mut self, request: Header, context: &mut Context) -> Result<(), Fault> {
        let Some(dbr) = self.admit(request, context)? else { return Ok(()) };
        let (open, out) = (find(&mut self.channels, request)?, &mut self.stream.output);
        let start = out.len();
        let status = if open.rights.read {
            open.view.read(None, request.count as usize, &mut context.snapshot);
            let converted = open.view.answer(request, dbr, &context.snapshot, out);
            if converted { status::OK } else { status::READ_FAILED }
        } else {
            refuse_read(request, dbr, status::NO_READ_ACCESS, out);
            status::NO_READ_ACCESS
        };
        // The old form of the request is answered with the client's number in place of a status.
        if request.command == Command::READ && status == status::OK {
            out[start + 8..start + 12].copy_from_slice(&open.cid.to_be_bytes());
        } else if request.command == Command::READ {
            out.truncate(start);
            let record = open.view.record.clone();
            self.complain(request, 0, status, &record);
        }
        Ok(())
    }

    /// Sends an ERROR, which quotes the request's header with the size of its payload.
    pub fn complain(&mut self, request: Header, size: usize, status: u32, text: &str) {
        use Command as C;
        let names_channel =
            [C::EVENT_ADD, C::EVENT_CANCEL, C::READ, C::READ_NOTIFY, C::WRITE, C::WRITE_NOTIFY];
        let open = find(&mut self.channels, request)
            .ok()
            .filter(|_| names_channel.contains(&request.command));
        let mut payload = Vec::new();
        request.begin(size, &mut payload);
        payload.extend(text.bytes().chain([0]));
        C::ERROR
            .with(open.map_or(u32::MAX, |open| open.cid), status)
            .write(&payload, &mut self.stream.output);
    }

    /// Tells the client where its rights have changed.
    pub fn review_rights(&mut self, context: &mut Context) {
        for (sid, open) in self.channels.iter_mut().enumerate() {
            let Some(open) = open else { continue };
            let rights = context.guard.rights(&open.access, &self.identity);
            let before = std::mem::replace(&mut open.rights, rights);
            if before.bits() != rights.bits() {
                Command::ACCESS_RIGHTS
                    .with(open.cid, rights.bits())
                    .write(&[], &mut self.stream.output);
            }
            if before.read != rights.read {
                open.refresh(context.events.head());
                self.behind.insert(sid as u32);
            }
        }
    }
}
