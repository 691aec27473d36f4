//! Clients' requests, and their wait for the end of the processing that they cause.

use super::process::changing;
use super::{BATCH, Pass};
use crate::ca::Mask;
use crate::db::link::{Link, Route};
use crate::db::record::Record;
use crate::db::requests::{Action, Request, UNDER_WAY};
use crate::db::schema::slots::*;

/// A flood of writes must not delay a fast scan or a loop's outputs: they take so many at a time.
const FAST_BATCH: usize = 16;

/// Writes with completion. They are numbered from 1, and 0 stands for none.
pub struct Completions {
    /// Each with the number of records that it waits for.
    writes: Vec<(Option<Box<Request>>, usize)>,
    /// The one on whose behalf records are being processed.
    pub current: usize,
    /// Not yet carried out, because their record is still busy.
    #[expect(clippy::vec_box, reason = "unboxing would free memory in the cycle")]
    held: Vec<Box<Request>>,
}

impl Default for Completions {
    fn default() -> Self {
        Self {
            writes: Vec::with_capacity(UNDER_WAY),
            current: 0,
            held: Vec::with_capacity(UNDER_WAY),
        }
    }
}

impl Completions {
    /// Makes the current write, which it returns, wait for one more record.
    pub fn add_step(&mut self) -> usize {
        if let Some(index) = self.current.checked_sub(1) {
            self.writes[index].1 += 1;
        }
        self.current
    }

    fn begin(&mut self) {
        let free = self.writes.iter().position(|(_, steps)| *steps == 0);
        self.current = 1 + free.unwrap_or_else(|| {
            self.writes.push((None, 0));
            self.writes.len() - 1
        });
        self.add_step();
    }
}

impl Pass<'_> {
    pub fn serve_clients(&mut self) {
        let is_fast = self.shared.doors[usize::from(self.state.number)].bell.is_none();
        for _ in 0..if is_fast { FAST_BATCH } else { BATCH } {
            let Ok(request) = self.state.requests.fresh.pop() else { return };
            self.carry_out(request);
        }
    }

    fn carry_out(&mut self, mut request: Box<Request>) {
        let (record, field) = (self.record(request.record), request.field);
        let completion = request.ticket.as_ref().filter(|ticket| ticket.wants_completion());
        let succeeded = match (&mut request.action, completion) {
            (Action::Write(_), Some(ticket)) if record.is(PACT) => {
                ticket.accept();
                return self.state.completions.held.push(request);
            }
            (Action::Write(payload), Some(ticket)) => {
                self.state.completions.begin();
                let stored = (!record.is(DISP) || field.slot == DISP)
                    && changing(record, || {
                        let stored = self.put(record, field, payload.data());
                        if stored && record.is_processed_by(field) {
                            record.set_int(PUTF, true);
                            self.process(record);
                        }
                        stored
                    });
                let write = std::mem::take(&mut self.state.completions.current);
                let (kept, steps) = &mut self.state.completions.writes[write - 1];
                *steps -= 1;
                if *steps > 0 {
                    ticket.accept();
                    return *kept = Some(request);
                }
                stored
            }
            (Action::Write(payload), None) => {
                self.put_as_client(record, field, payload.data(), false)
            }
            (Action::Relink { link, port, constant }, _) => {
                if let Some((index, port)) = port {
                    std::mem::swap(&mut self.state.ports[*index], port);
                }
                changing(record, || {
                    record.set_bits(field.slot, link.pack());
                    self.after_relink(record, field.slot, *constant);
                    self.post(record, field.slot, Mask::CHANGE);
                });
                self.greet(record, *link);
                true
            }
            (Action::Copy(blank), _) => {
                record.copy_to(blank);
                true
            }
        };
        self.state.requests.finish(request, succeeded);
    }

    /// A CP link processes its holder when it connects, which one within this IOC does at once.
    pub fn greet(&self, holder: &Record, link: Link) {
        if link.route == Route::Far && link.process.wakes(holder) {
            self.trigger(holder);
        }
    }

    /// One of the records that a write waited for has gone on.
    pub(super) fn step_done(&mut self, write: usize) {
        let Some(index) = write.checked_sub(1) else { return };
        let (request, steps) = &mut self.state.completions.writes[index];
        *steps -= 1;
        if let Some(request) = request.take_if(|_| *steps == 0) {
            self.state.requests.finish(request, true);
        }
    }

    pub(super) fn retry_held_writes(&mut self, record: &Record) {
        while !record.is(PACT) {
            let held = &mut self.state.completions.held;
            let Some(at) = held.iter().position(|request| request.record == record.id) else {
                return;
            };
            let request = held.remove(at);
            self.carry_out(request);
        }
    }
}
