//! From a message to its answer.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tactum_sys::sched;

use super::entries::Entry;
use super::table::Table;
use super::{Config, Upcall};
use crate::cdr::{ByteOrder, CharSet, Decoder, Encoding};
use crate::exception::{Completed, ExceptionKind, OMG, SystemException};
use crate::giop::{Contexts, LocateReply, LocateStatus, Message, ReplyStatus, Request, Response};
use crate::ior::PriorityModel;
use crate::priority::{self, Mapping};
use crate::typecode::OBJECT;

/// At which priority the upcalls of one lane run.
#[derive(Clone, Copy)]
pub(super) struct Priorities {
    pub lane: Option<i16>,
    model: Option<(PriorityModel, i16)>,
    mapping: Mapping,
    ceiling: u8,
}

impl Priorities {
    pub fn of(config: &Config, lane: Option<i16>) -> Self {
        Self { lane, model: config.model, mapping: config.mapping, ceiling: config.ceiling }
    }

    /// That of its threads between requests.
    pub fn usual(&self) -> Option<i16> {
        self.lane.or(self.model.map(|(_, priority)| priority))
    }

    pub fn usual_native(&self) -> Option<u8> {
        self.mapping.to_native(self.usual()?)
    }

    /// The client's, if it counts.
    #[inline]
    fn propagated(&self, request: &Request<'_>, entry: &Entry) -> Option<i16> {
        let propagates = matches!(self.model, Some((PriorityModel::ClientPropagated, _)));
        request.contexts.priority.filter(|_| propagates && entry.priority.is_none())
    }
}

/// What a message did, for the lane's counters and for its connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Handled {
    Request,
    Exception,
    Panic,
    Other,
    Goodbye,
    Nonsense,
}

pub(super) struct Dispatcher {
    pub table: Table,
    pub priorities: Priorities,
}

impl Dispatcher {
    /// Appends the answer, if there is one, to `outbox`. `chars` is the connection's code set.
    #[inline]
    pub fn handle(
        &mut self,
        (message, mut body): (Message<'_>, Decoder<'_>),
        chars: &mut Option<CharSet>,
        outbox: &mut Vec<u8>,
    ) -> Handled {
        match message {
            Message::Request(request) => {
                if let Some(chosen) = request.contexts.code_sets {
                    *chars = chosen.char_set();
                }
                body.encoding.chars = chars.unwrap_or(CharSet::Latin1);
                self.request(&request, body, chars.is_some(), outbox)
            }
            Message::LocateRequest(request) => {
                let here = self.table.find(request.key).is_some();
                let status = if here { LocateStatus::Here } else { LocateStatus::Unknown };
                let encoding = Encoding { order: ByteOrder::NATIVE, ..body.encoding };
                let written = LocateReply { id: request.id, status }.write(outbox, encoding);
                written.map_or(Handled::Nonsense, |()| Handled::Other)
            }
            // Requests are answered in turn, so the one meant has been already.
            Message::Cancel(_) => Handled::Other,
            Message::Close | Message::Error => Handled::Goodbye,
            Message::Reply(_) | Message::LocateReply(_) => Handled::Nonsense,
        }
    }

    #[inline]
    fn request<'m>(
        &mut self,
        request: &Request<'m>,
        arguments: Decoder<'m>,
        can_read_text: bool,
        outbox: &mut Vec<u8>,
    ) -> Handled {
        let Request { id, key, operation, response, .. } = *request;
        let (start, contexts) = (outbox.len(), Contexts::default());
        let mut call = Upcall { key, operation, arguments, id, contexts, outbox, start };
        let refuse = |kind, minor| Err(SystemException { kind, minor, completed: Completed::No });
        let (mut panicked, priorities) = (false, self.priorities);
        let mut wants_answer = response != Response::None;
        let outcome = match self.table.find(key) {
            _ if !can_read_text => refuse(ExceptionKind::CodesetIncompatible, 0),
            None => refuse(ExceptionKind::ObjectNotExist, OMG | 1),
            Some(entry) => {
                if response == Response::Receipt && call.reply(&()).is_ok() {
                    (call.start, wants_answer) = (call.outbox.len(), false);
                }
                let propagated = priorities.propagated(request, entry);
                // As TAO does, which echoes it only where the thread takes it on.
                call.contexts.priority = propagated.filter(|_| priorities.lane.is_none());
                at_priority(&priorities, entry.priority.or(propagated), || {
                    catch_unwind(AssertUnwindSafe(|| upcall(entry, &mut call))).unwrap_or_else(
                        |_| {
                            panicked = true;
                            Err(SystemException::new(ExceptionKind::Unknown, Completed::Maybe))
                        },
                    )
                })
            }
        };
        // Neither of these can fail to be encoded.
        let _ = match outcome {
            _ if !wants_answer => Ok(()),
            Ok(()) if call.outbox.len() > call.start => Ok(()),
            Ok(()) => call.reply(&()),
            Err(failure) => call.answer(ReplyStatus::SystemException, |out| out.write(&failure)),
        };
        if !wants_answer {
            call.outbox.truncate(call.start);
        }
        match outcome {
            Ok(()) => Handled::Request,
            Err(_) if panicked => Handled::Panic,
            Err(_) => Handled::Exception,
        }
    }
}

#[inline]
fn at_priority(
    priorities: &Priorities,
    asked: Option<i16>,
    work: impl FnOnce() -> Result<(), SystemException>,
) -> Result<(), SystemException> {
    let mut old_native = None;
    if let Some(asked) = asked.filter(|_| priorities.lane.is_none()) {
        let native = priorities.mapping.to_native(asked);
        let changed = native.and_then(|it| sched::change_priority(it.min(priorities.ceiling)).ok());
        let (kind, completed) = (ExceptionKind::DataConversion, Completed::No);
        old_native = changed.ok_or(SystemException { kind, minor: OMG | 2, completed })?;
    }
    let old = priority::set_current(priorities.lane.or(asked).or(priorities.usual()));
    let outcome = work();
    priority::set_current(old);
    if let Some(native) = old_native {
        // The thread had this priority before, so it may have it again.
        let _ = sched::change_priority(native);
    }
    outcome
}

#[inline]
fn upcall(Entry { servant, .. }: &Entry, call: &mut Upcall<'_, '_>) -> Result<(), SystemException> {
    if !call.operation.starts_with('_') {
        return servant.dispatch(call);
    }
    match call.operation {
        "_is_a" => {
            let id = call.arguments.string().map_err(Upcall::bad_arguments)?;
            call.reply(&(id == OBJECT || id == servant.type_id() || servant.has_base(&id)))
        }
        "_non_existent" | "_not_existent" => call.reply(&false),
        "_repository_id" => call.reply(servant.type_id()),
        "_component" => call.reply(&crate::ior::Ior::default()),
        "_interface" => Err(SystemException::new(ExceptionKind::IntfRepos, Completed::No)),
        // A connection's lane follows from its port.
        "_bind_priority_band" => Ok(()),
        _ => servant.dispatch(call),
    }
}
