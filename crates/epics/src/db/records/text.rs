//! stringin, stringout, lsi and lso.

use super::device::Input;
use super::{CHANGE, alarms};
use crate::ca::Mask;
use crate::db::record::Record;
use crate::db::scan::{Fetched, Outcome, Pass};
use crate::db::schema::RecordType::*;
use crate::db::schema::menus::{INVALID, Status};
use crate::db::schema::slots::*;
use crate::db::values::Data;

fn is_long(record: &Record) -> bool {
    matches!(record.kind, Lsi | Lso)
}

/// Where VAL and OVAL lie, and their size.
fn places(record: &Record) -> (Slot, Slot, usize) {
    match is_long(record) {
        true => (record.count(VAL), record.count(OVAL), record.count(SIZV)),
        false => (TEXT, OLD_TEXT, 40),
    }
}

pub fn measure(record: &Record) {
    let (value, _, size) = places(record);
    record.set_bits(LEN, record.bytes(value, size).count() as u64 + 1);
}

/// Copies VAL to OVAL. True if they differed.
fn remember(record: &Record) -> bool {
    let (value, old, size) = places(record);
    let differs = record.bytes(value, size).ne(record.bytes(old, size));
    if differs {
        record.set_text(old, size, record.bytes(value, size));
    }
    differs
}

pub fn start(record: &Record) {
    if remember(record) {
        measure(record);
        record.follow(OLEN, LEN);
    }
}

impl<'a> Pass<'a> {
    pub(super) fn text_input(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        // EPICS lets a long string's link to an absent IOC pass without an alarm.
        let input = if is_long(record) && !record.is(SIMM) && self.is_disconnected(record, INP) {
            self.stamp(record);
            Input::Value(Fetched::Nothing)
        } else {
            self.input(record, resumed)
        };
        let has_source = !record.is(SIMM) || record.is(SIOL);
        match input {
            Input::Waiting => return Outcome::Waiting,
            Input::Value(Fetched::Value) if is_long(record) && has_source => measure(record),
            _ => {}
        }
        if input == Input::Value(Fetched::Value) && !is_long(record) {
            record.set_int(UDF, false);
        }
        self.post_text(record);
        input.outcome()
    }

    pub(super) fn text_output(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        let value = record.schema.value();
        if !resumed && record.int(OMSL) == 1 {
            let is_absent = is_long(record) && self.is_disconnected(record, DOL);
            let fetched =
                if is_absent { Fetched::Nothing } else { self.fetch(record, DOL, value.slot) };
            if fetched == Fetched::Value {
                measure(record);
            }
            if fetched == Fetched::Value || is_long(record) && fetched == Fetched::Nothing {
                record.set_int(UDF, false);
            }
        }
        if is_long(record) {
            record.raise(Status::Undefined, if record.is(UDF) { INVALID } else { 0 });
        } else {
            alarms::raise_if_undefined(record);
        }
        self.stamp(record);
        if record.wants_substitute() && !resumed {
            record.store(value, Data::Sent(record, record.schema.at(OTHER_TEXT)));
            measure(record);
        }
        let outcome = self.output(record, value.slot, resumed);
        if outcome != Outcome::Waiting {
            self.post_text(record);
        }
        outcome
    }

    fn post_text(&mut self, record: &Record) {
        let mut mask = self.commit_alarm(record);
        let is_resized = is_long(record) && record.follow(OLEN, LEN);
        if is_resized {
            self.post(record, LEN, CHANGE);
        }
        let has_changed = remember(record) || is_resized;
        for (always, kind) in [(MPST, Mask::VALUE), (APST, Mask::ARCHIVE)] {
            if has_changed || record.is(always) {
                mask = mask | kind;
            }
        }
        self.post(record, record.schema.value().slot, mask);
    }
}
