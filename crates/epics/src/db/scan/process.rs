//! What processing is for every record type: guards, alarms, updates and forward links.

use super::{Pass, Timer};
use crate::ca::{Mask, Scalar, Topic, Update};
use crate::db::link::{Process, Route};
use crate::db::record::Record;
use crate::db::schema::menus::{INVALID, Message, PASSIVE, Status};
use crate::db::schema::slots::*;
use crate::db::schema::{Field, Type};

/// So many attempts to process a record that is still busy raise an alarm.
const BUSY_ATTEMPTS: i64 = 10;
/// A TSE that leaves the time stamp to the device or the input link.
const DEVICE_TIME: i64 = -2;

/// How a record type's part of processing ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// Done, but its input or output failed, which fails the write or link that processed it.
    Failed,
    /// It goes on after so many seconds, which [`Pass::wait`] has arranged.
    Waiting,
    /// Done without a new value, so its forward link is not followed.
    Nothing,
}

impl Outcome {
    pub fn of(succeeded: bool) -> Self {
        if succeeded { Self::Done } else { Self::Failed }
    }
}

impl Record {
    /// The first alarm of the highest severity counts. True if this one does, so far.
    #[inline]
    pub fn raise(&self, status: Status, severity: i64) -> bool {
        self.raise_with(status as i64, severity, 0)
    }

    pub fn raise_saying(&self, status: Status, severity: i64, message: Message) {
        self.raise_with(status as i64, severity, message as u64);
    }

    #[inline]
    pub(super) fn raise_with(&self, status: i64, severity: i64, message: u64) -> bool {
        let is_worse = severity > self.int(NSEV);
        if is_worse {
            self.set_int(NSTA, status);
            self.set_int(NSEV, severity);
            self.set_bits(NAMSG, message);
        }
        is_worse
    }

    #[inline]
    pub fn is_passive(&self) -> bool {
        self.int(SCAN) == PASSIVE
    }

    #[inline]
    pub fn is_observed(&self) -> bool {
        self.watch.any() || self.is(LISTENERS)
    }

    pub fn wants_device_time(&self) -> bool {
        self.int(TSE) == DEVICE_TIME && !self.is(TSEL)
    }
}

impl<'a> Pass<'a> {
    /// False if it failed.
    pub fn process(&mut self, record: &'a Record) -> bool {
        self.follow(record, false)
    }

    pub(super) fn resume(&mut self, record: &'a Record) {
        record.set_int(WAITING, false);
        let write = record.count(NOTIFY);
        record.set_bits(NOTIFY, 0);
        self.state.completions.current = write;
        self.follow(record, true);
        self.state.completions.current = 0;
        self.step_done(write);
        self.retry_held_writes(record);
    }

    /// The record stays active, and is resumed after the delay.
    pub fn wait(&mut self, record: &Record, seconds: f64) -> Outcome {
        record.set_int(WAITING, true);
        record.set_bits(NOTIFY, self.state.completions.add_step() as u64);
        self.start_timer(record, Timer::Resume, seconds);
        Outcome::Waiting
    }

    /// Forward links are followed in a loop, so that a long chain needs no stack. Its records stay
    /// active until its end.
    fn follow(&mut self, first: &'a Record, mut resumed: bool) -> bool {
        if self.state.depth >= self.state.depth_limit {
            return false;
        }
        self.state.depth += 1;
        let base = self.state.chain.len();
        let (mut record, mut succeeded) = (first, true);
        loop {
            if !resumed && record.is(PACT) {
                self.refuse_busy(record);
                break;
            }
            record.open();
            record.set_int(PACT, true);
            let outcome = match resumed || self.is_enabled(record) {
                true => self.run(record, resumed),
                false => Outcome::Nothing,
            };
            if outcome == Outcome::Nothing {
                record.set_int(PACT, false);
            }
            record.close();
            self.state.processed += 1;
            succeeded &= outcome != Outcome::Failed || record.id != first.id;
            if matches!(outcome, Outcome::Waiting | Outcome::Nothing) {
                break;
            }
            self.state.chain.push(record.id);
            let Some(next) = self.forward_target(record, FLNK) else { break };
            (record, resumed) = (next, false);
        }
        for at in (base..self.state.chain.len()).rev() {
            let record = self.record(self.state.chain[at]);
            if record.is(RPRO) {
                record.set_int(RPRO, false);
                self.trigger(record);
            }
            record.set_int(PUTF, false);
            record.set_int(PACT, false);
        }
        self.state.chain.truncate(base);
        self.state.depth -= 1;
        succeeded
    }

    /// The record that is to be processed at once. Any other kind of target has been seen to.
    #[inline(always)]
    pub fn forward_target(&mut self, record: &'a Record, slot: Slot) -> Option<&'a Record> {
        let link = record.link(slot);
        match link.route {
            Route::Near => {
                let target = Some(self.record(link.target)).filter(|target| target.is_passive())?;
                hand_on(record, target);
                return Some(target);
            }
            Route::Far => {
                let target = self.record(link.target);
                if link.process == Process::Client || target.is_passive() {
                    self.trigger(target);
                }
            }
            Route::Remote => self.process_remote(link),
            _ => {}
        }
        None
    }

    #[cold]
    fn refuse_busy(&mut self, record: &Record) {
        if record.int(STAT) == Status::Scan as i64 {
            return;
        }
        let attempts = record.int(LCNT);
        record.set_int(LCNT, (attempts as u8).wrapping_add(1));
        if attempts >= BUSY_ATTEMPTS && record.int(SEVR) < INVALID {
            changing(record, || {
                record.raise_saying(Status::Scan, INVALID, Message::Busy);
                let mask = self.commit_alarm(record) | Mask::CHANGE;
                self.post(record, record.schema.value().slot, mask);
            });
        }
    }

    #[inline]
    fn is_enabled(&mut self, record: &'a Record) -> bool {
        record.set_int(LCNT, 0);
        self.fetch(record, SDIS, DISA);
        record.int(DISA) != record.int(DISV) || self.disable(record)
    }

    #[cold]
    fn disable(&mut self, record: &Record) -> bool {
        record.set_int(RPRO, false);
        record.set_int(PUTF, false);
        if record.int(STAT) != Status::Disabled as i64 {
            record.follow(SEVR, DISS);
            record.set_int(STAT, Status::Disabled as i64);
            [NSEV, NSTA].into_iter().for_each(|slot| record.set_int(slot, 0));
            [STAT, SEVR].into_iter().for_each(|slot| self.post(record, slot, Mask::VALUE));
            self.post(record, record.schema.value().slot, Mask::VALUE | Mask::ALARM);
        }
        false
    }

    #[inline]
    pub fn stamp(&mut self, record: &'a Record) {
        if record.is(TSEL) {
            if record.link(TSEL).time {
                return self.fetch_time(record, TSEL);
            }
            self.fetch(record, TSEL, TSE);
        }
        if record.int(TSE) != DEVICE_TIME {
            record.set_bits(TIME, self.stamp);
        }
    }

    /// Makes the alarm of this pass the record's. Returns [`Mask::ALARM`] if that changes it.
    #[inline]
    pub fn commit_alarm(&mut self, record: &Record) -> Mask {
        let differs = |old, new| record.bits(old) ^ record.bits(new);
        let changes = differs(SEVR, NSEV) | differs(STAT, NSTA) | differs(AMSG, NAMSG) != 0;
        if changes {
            self.change_alarm(record);
        }
        [NSEV, NSTA, NAMSG].into_iter().for_each(|slot| record.set_int(slot, 0));
        if changes { Mask::ALARM } else { Mask::NONE }
    }

    #[cold]
    fn change_alarm(&mut self, record: &Record) {
        record.set_int(NSEV, record.int(NSEV).min(INVALID));
        let [message, severity, status] =
            [(AMSG, NAMSG), (SEVR, NSEV), (STAT, NSTA)].map(|(old, new)| record.follow(old, new));
        let when = |changed, mask| if changed { mask } else { Mask::NONE };
        let mask = when(message || severity, Mask::ALARM) | when(status, Mask::VALUE);
        self.post(record, SEVR, when(severity, Mask::VALUE));
        self.post(record, STAT, mask);
        self.post(record, AMSG, mask);
        if !record.is(ACKT) || record.int(SEVR) >= record.int(ACKS) {
            record.follow(ACKS, SEVR);
            self.post(record, ACKS, Mask::VALUE);
        }
    }

    /// Tells subscribers and CP links of a field's value.
    #[inline]
    pub fn post(&self, record: &Record, slot: Slot, mask: Mask) {
        if record.is_observed() && mask != Mask::NONE {
            self.publish(record, record.schema.at(slot), mask);
        }
    }

    #[inline(never)]
    pub(super) fn publish(&self, record: &Record, field: &Field, mask: Mask) {
        if record.watch.wants(field.index) || mask == Mask::PROPERTY {
            let is_whole = |value: &Scalar| match (field.kind, value) {
                (Type::Array { .. } | Type::LongText, _) => false,
                (Type::Text(41..), Scalar::Text(text)) => text.as_bytes().len() < 39,
                _ => true,
            };
            let update = Update {
                topic: Topic { record: record.id, field: field.index },
                mask,
                alarm: record.alarm(),
                time: record.time(),
                value: record.get(field, 0).filter(is_whole),
            };
            self.shared.events.post(&record.watch, &update);
        }
        if !mask.meets(Mask::VALUE | Mask::ALARM) {
            return;
        }
        for (holder, slot) in self.shared.listeners(record) {
            let link = holder.link(slot);
            let is_current =
                (link.route, link.target, link.field) == (Route::Far, record.id, field.index);
            if is_current && link.process.wakes(holder) {
                self.trigger(holder);
            }
        }
    }
}

/// A client's write that reaches a waiting record makes it process once more afterwards.
#[inline]
pub(super) fn hand_on(from: &Record, to: &Record) {
    if !to.is(PACT) {
        to.set_bits(PUTF, from.bits(PUTF));
    } else if from.is(PUTF) && to.is(WAITING) {
        to.set_int(PUTF, false);
        to.set_int(RPRO, true);
    }
}

/// Other threads see the change as a whole, or as part of one that has already begun.
pub(super) fn changing<T>(record: &Record, change: impl FnOnce() -> T) -> T {
    let opened = record.open();
    let outcome = change();
    if opened {
        record.close();
    }
    outcome
}
