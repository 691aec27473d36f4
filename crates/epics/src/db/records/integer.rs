//! longin, longout, int64in and int64out.

use super::alarms;
use super::computing::is_time_to_write;
use super::device::Input;
use crate::db::record::Record;
use crate::db::scan::{Fetched, Outcome, Pass};
use crate::db::schema::slots::*;

pub fn start(record: &Record) {
    alarms::start(record);
    record.follow(PVAL, VAL);
}

/// Whether a longout's OOPT calls for a write in this pass.
pub fn is_due(record: &Record) -> bool {
    let has_changed = record.int(VAL) != record.int(PVAL) || !record.is(PRIMED);
    is_time_to_write(record, !record.is(VAL), !record.is(PVAL), has_changed)
}

impl<'a> Pass<'a> {
    pub(super) fn integer_input(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        let before = record.bits(TIME);
        let input = self.input(record, resumed);
        match input {
            Input::Waiting => return Outcome::Waiting,
            Input::Value(Fetched::Failed) => {}
            _ => record.set_int(UDF, false),
        }
        alarms::check_limits::<i128>(record, before);
        self.post_value::<i128>(record);
        input.outcome()
    }

    pub(super) fn integer_output(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        if !resumed {
            let fetched = if record.is_closed_loop() {
                self.fetch(record, DOL, VAL)
            } else {
                Fetched::Nothing
            };
            if fetched == Fetched::Value {
                record.set_int(UDF, false);
            }
            let (low, high) = (record.int(DRVL), record.int(DRVH));
            if high > low && fetched != Fetched::Failed {
                record.set_int(VAL, record.int(VAL).clamp(low, high));
            }
            self.stamp(record);
        }
        alarms::check_limits::<i128>(record, 0);
        if record.wants_substitute() && !resumed {
            record.follow(VAL, IVOV);
        }
        let outcome = self.output(record, VAL, resumed);
        if outcome != Outcome::Waiting {
            self.post_value::<i128>(record);
        }
        outcome
    }
}
