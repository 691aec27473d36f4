//! sub and aSub.

use tactum_core::signal::{ScalarType, Value};

use super::{CHANGE, Constants, alarms};
use crate::calc::INPUTS as SCALARS;
use crate::db::record::Record;
use crate::db::scan::{Fetched, Outcome, Pass};
use crate::db::schema::menus::{INVALID, Status};
use crate::db::schema::slots::*;
use crate::db::values::Data;

const ON_CHANGE: i64 = 1;
const ALWAYS: i64 = 2;

pub fn start(record: &Record, constant: Constants<'_>) {
    for array in 0..ARRAY_COUNT {
        for (length, capacity) in [(NE, NO), (NEV, NOV), (ONV, NOV)] {
            record.follow(length + array, capacity + array);
        }
        constant(ARRAY_INPUTS + array, ARRAYS + array);
    }
    record.store(record.schema.at(ONAM), Data::Sent(record, record.schema.at(SNAM)));
    record.follow(OVAL, VAL);
}

fn load(record: &Record, first: Slot, into: &mut [Vec<f64>]) {
    for (slot, values) in (first..).zip(into) {
        let data = Data::Sent(record, record.schema.at(slot));
        let number = |at| data.number(at, ScalarType::F64).map_or(f64::NAN, Value::as_f64);
        values.clear();
        values.extend((0..data.len()).map(number));
    }
}

/// Copies a result to where its last value is kept. True if they differed.
fn remember(record: &Record, array: usize) -> bool {
    let words = record.words(record.schema.at(RESULTS + array), record.count(NEV + array));
    let (old, new) = (record.count(OLD_RESULTS + array), record.count(RESULTS + array));
    (0..words).filter(|at| record.follow(old + at, new + at)).count() > 0
}

impl<'a> Pass<'a> {
    /// `None` if the record has no routine, or else whether it succeeded.
    fn call(&mut self, record: &Record, inputs: Slot, outputs: Slot) -> Option<bool> {
        let routine = &mut self.state.routines[record.count(ROUTINE).checked_sub(1)?];
        load(record, inputs, &mut routine.inputs);
        load(record, outputs, &mut routine.outputs);
        let succeeded = routine.code.call(self.now, &routine.inputs, &mut routine.outputs);
        if succeeded {
            for (slot, values) in (outputs..).zip(&routine.outputs) {
                record.store(record.schema.at(slot), Data::Doubles(values));
            }
        } else {
            record.raise(Status::Soft, record.int(BRSV));
        }
        Some(succeeded)
    }

    pub(super) fn sub(&mut self, record: &'a Record) -> Outcome {
        let fetched = (0..SCALARS)
            .all(|at| self.fetch_double(record, INPUTS + at, ARGUMENTS + at) != Fetched::Failed);
        let succeeded = fetched
            && self.call(record, ARGUMENTS, VAL).unwrap_or_else(|| {
                record.raise(Status::BadRoutine, INVALID);
                false
            });
        if succeeded {
            record.set_int(UDF, record.float(VAL).is_nan());
        }
        self.stamp(record);
        alarms::check_limits::<f64>(record, 0);
        let mask = self.post_value::<f64>(record);
        self.post_arguments(record, mask, false);
        Outcome::of(succeeded)
    }

    pub(super) fn array_sub(&mut self, record: &'a Record) -> Outcome {
        let mut succeeded = (0..ARRAY_COUNT)
            .all(|at| self.fetch(record, ARRAY_INPUTS + at, ARRAYS + at) != Fetched::Failed);
        if succeeded {
            let called = self.call(record, ARRAYS, RESULTS);
            succeeded = called != Some(false);
            record.set_int(VAL, -i64::from(!succeeded));
            if called == Some(true) {
                record.set_int(UDF, false);
            }
        }
        self.stamp(record);
        for array in (0..ARRAY_COUNT).filter(|_| succeeded) {
            self.send(record, ARRAY_OUTPUTS + array, RESULTS + array);
        }
        let mask = self.commit_alarm(record) | CHANGE;
        self.post_change(record, VAL, OVAL, mask);
        for array in 0..ARRAY_COUNT {
            let (is_resized, has_changed) = match record.int(EFLG) {
                ON_CHANGE => (record.follow(ONV + array, NEV + array), remember(record, array)),
                choice => (choice == ALWAYS, false),
            };
            if is_resized || has_changed {
                self.post(record, RESULTS + array, mask);
            }
            if is_resized {
                self.post(record, NEV + array, mask);
            }
        }
        Outcome::Done
    }
}
