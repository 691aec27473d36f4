//! Writes, from the request until the provider has finished with them.

use std::time::{Duration, Instant};

use tactum_core::text;

use super::Context;
use super::circuit::{Circuit, Fault, find, type_of};
use super::view::View;
use crate::ca::dbr::{Base, Family};
use crate::ca::name::Name;
use crate::ca::ticket::{Progress, Stub};
use crate::ca::wire::{Command, Header, Message, status};
use crate::ca::{Kind, Values, WriteTicket};

/// How long a write may hold up the requests behind it.
const PATIENCE: Duration = Duration::from_secs(60);
/// With so many unanswered, a circuit's writes go one at a time.
const MOST_IN_A_ROW: usize = 1024;

/// Those of one circuit that have not yet been answered.
#[derive(Default)]
pub(super) struct Writes {
    pending: Vec<PendingWrite>,
    /// So many of the first are known to hold up nothing. The others are in `queue`.
    stored: usize,
    queue: Option<u16>,
    /// Of writes that have ended, to be used again.
    spare: Vec<Stub>,
}

struct PendingWrite {
    request: Header,
    size: usize,
    stub: Stub,
    /// Since when it has held up another request.
    in_the_way: Option<Instant>,
}

impl PendingWrite {
    /// A plain write's failure is reported before the next request's answer.
    fn holds_up_others(&self) -> bool {
        match self.stub.progress() {
            Progress::Waiting => true,
            Progress::Failed => self.request.command == Command::WRITE,
            Progress::Accepted | Progress::Done => false,
        }
    }

    /// `None` until it has ended, or has been in the way for too long.
    fn status(&self) -> Option<u32> {
        match self.stub.progress() {
            Progress::Done => Some(status::OK),
            Progress::Failed => Some(status::WRITE_FAILED),
            Progress::Waiting | Progress::Accepted => {
                (self.in_the_way?.elapsed() > PATIENCE).then_some(status::WRITE_IN_PROGRESS)
            }
        }
    }
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// Gives up those to one channel, or else all.
    pub fn abandon(&mut self, sid: Option<u32>, retired: &mut Vec<Stub>) {
        let is_meant = |write: &mut PendingWrite| sid.is_none_or(|sid| write.request.p1 == sid);
        retired.extend(self.pending.extract_if(.., is_meant).map(|write| write.stub));
        self.stored = 0;
    }

    /// A ticket bears the name that the client had when it was first issued.
    pub fn forget_client(&mut self) {
        self.spare.clear();
    }

    /// The earlier write that a request has to wait for. `queue` is the one that it would join.
    fn obstacle(&mut self, request: Header, queue: Option<u16>) -> Option<&mut PendingWrite> {
        let unchecked = self.pending[self.stored..].iter();
        self.stored += unchecked.take_while(|write| !write.holds_up_others()).count();
        let is_behind = self.stored < self.pending.len();
        match request.command {
            _ if is_behind && (queue.is_none() || queue != self.queue) => {
                self.pending.get_mut(self.stored)
            }
            Command::WRITE_NOTIFY => self.pending.iter_mut().find(|write| {
                write.request.command == Command::WRITE_NOTIFY && write.request.p1 == request.p1
            }),
            _ => None,
        }
    }
}

impl Circuit {
    /// A request waits until the writes before it are stored, unless it is a write that joins
    /// their queue. A write with completion also waits until the channel's last one is complete.
    pub fn must_wait(&mut self, request: Header, context: &Context) -> bool {
        let is_write = matches!(request.command, Command::WRITE | Command::WRITE_NOTIFY);
        let queue = is_write.then(|| self.queue_of(request, context)).flatten();
        if let Some(write) = self.writes.obstacle(request, queue) {
            write.in_the_way.get_or_insert_with(Instant::now);
            return true;
        }
        self.writes.queue = queue;
        false
    }

    /// `None` if the permission or the conversion may depend on the writes before it.
    fn queue_of(&mut self, request: Header, context: &Context) -> Option<u16> {
        let (dbr, open) = (type_of(request).ok()?, find(&mut self.channels, request).ok()?);
        let needs_metadata = match open.view.shape().kind {
            Kind::Number(_) => false,
            Kind::Enum => dbr.base == Base::String,
            Kind::Text { .. } => dbr.base != Base::String,
        };
        let is_alone = needs_metadata
            || dbr.family != Family::Plain
            || context.guard.has_inputs()
            || self.writes.pending.len() >= MOST_IN_A_ROW;
        if is_alone { None } else { open.view.channel.write_queue() }
    }

    pub fn write(&mut self, message: Message, context: &mut Context) -> Result<(), Fault> {
        let (request, size) = (message.header, message.payload.len());
        let (dbr, open) = (type_of(request)?, find(&mut self.channels, request)?);
        if dbr.decode(message.payload, request.count as usize, &mut context.snapshot).is_none() {
            let cause = format!("{size} bytes cannot hold {} elements", request.count);
            return Err(Fault::new(request, status::BAD_COUNT, cause));
        }
        // An earlier write may just have withdrawn the permission.
        context.guard.refresh();
        let rights = context.guard.rights(&open.access, &self.identity);
        if !rights.write {
            self.report(request, size, status::NO_WRITE_ACCESS);
            return Ok(());
        }
        let values = &context.snapshot.values;
        if rights.trap {
            let (client, record) = (&self.label, &open.view.record);
            let line =
                format!("{client} writes {} to {record}.{}", summary(values), open.view.field);
            (context.config.log)(&text::printable(&line));
        }
        let notify = request.command == Command::WRITE_NOTIFY;
        let (ticket, stub) = match self.writes.spare.pop() {
            Some(stub) => stub.reissue(notify),
            None => WriteTicket::issue(&context.events, &self.label, notify),
        };
        match dbr.family {
            Family::AcknowledgeTransients | Family::AcknowledgeSeverity => {
                let field = if dbr.family == Family::AcknowledgeSeverity { "ACKS" } else { "ACKT" };
                let name = Name::plain(&open.view.record, field);
                match View::open(&*context.provider, &name) {
                    Some(view) => view.write(values, ticket),
                    None => ticket.finish(false),
                }
            }
            Family::StatusAndAcknowledgement | Family::RecordType => ticket.finish(false),
            _ => open.view.write(values, ticket),
        }
        self.writes.pending.push(PendingWrite { request, size, stub, in_the_way: None });
        Ok(())
    }

    /// Answers the writes that have ended, or that have been in the way for too long.
    pub fn settle_writes(&mut self, context: &mut Context) {
        let mut pending = std::mem::take(&mut self.writes.pending);
        let answer = |write: &mut PendingWrite| {
            write.status().map(|status| self.report(write.request, write.size, status)).is_some()
        };
        let ended: Vec<_> = pending.extract_if(.., answer).map(|write| write.stub).collect();
        for stub in ended {
            if !stub.is_released() {
                context.retired.push(stub);
            } else if self.writes.spare.len() < MOST_IN_A_ROW {
                self.writes.spare.push(stub);
            }
        }
        (self.writes.pending, self.writes.stored) = (pending, 0);
    }

    fn report(&mut self, request: Header, size: usize, status: u32) {
        if request.command == Command::WRITE_NOTIFY {
            Header { p1: status, ..request }.write(&[], &mut self.stream.output);
        } else if status != status::OK
            && let Ok(open) = find(&mut self.channels, request)
        {
            let record = open.view.record.clone();
            self.complain(request, size, status, &record);
        }
    }
}

fn summary(values: &Values) -> String {
    match (values.len(), values.number(0), values.text(0)) {
        (1, Some(number), _) => number.to_string(),
        (1, _, Some(text)) => format!("{:?}", String::from_utf8_lossy(text)),
        (count, ..) => format!("{count} elements"),
    }
}
