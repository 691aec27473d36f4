//! ai and ao.

use tactum_core::signal::ScalarType;

use super::device::Input;
use super::{CHANGE, alarms};
use crate::ca::Mask;
use crate::db::record::Record;
use crate::db::scan::{Fetched, Outcome, Pass};
use crate::db::schema::RecordType;
use crate::db::schema::slots::*;

const SLOPE: i64 = 1;

pub fn start(record: &Record) {
    record.set_int(INIT, true);
    let is_unscaled = record.float(ESLO) == 1.0 && record.float(EOFF) == 0.0;
    let is_raw_output = record.kind == RecordType::Ao && record.is(RAW);
    if is_unscaled && (record.int(LINR) != SLOPE || is_raw_output) {
        record.follow(EOFF, EGUL);
    }
    if record.kind == RecordType::Ao {
        alarms::start(record);
        for (kept, slot) in [(OVAL, VAL), (PVAL, VAL), (ORAW, RVAL), (ORBV, RBV)] {
            record.follow(kept, slot);
        }
    }
}

/// ASLO counts only if it is not zero.
fn adjustment(record: &Record) -> f64 {
    Some(record.float(ASLO)).filter(|slope| *slope != 0.0).unwrap_or(1.0)
}

fn from_raw(record: &Record) -> f64 {
    let raw = record.int(RVAL) as f64 + record.int(ROFF) as f64;
    let adjusted = raw * adjustment(record) + record.float(AOFF);
    if record.is(LINR) { adjusted * record.float(ESLO) + record.float(EOFF) } else { adjusted }
}

/// Limits the value and its rate, and converts it.
fn drive(record: &Record, wanted: f64) {
    let [low, high, step, last] = [DRVL, DRVH, OROC, OVAL].map(|slot| record.float(slot));
    let value = if high > low { wanted.clamp(low, high) } else { wanted };
    record.set_float(VAL, value);
    record.set_float(PVAL, value);
    let output = match value - last {
        change if step != 0.0 && change < 0.0 && step < -change => last - step,
        change if step != 0.0 && change >= 0.0 && step < change => last + step,
        _ => value,
    };
    record.set_int(OMOD, output != last);
    record.set_float(OVAL, output);
    let linear = match record.float(ESLO) {
        _ if !record.is(LINR) => output,
        0.0 => 0.0,
        slope => (output - record.float(EOFF)) / slope,
    };
    let raw = (linear - record.float(AOFF)) / adjustment(record) - record.int(ROFF) as f64;
    record
        .set_int(RVAL, if raw.is_nan() { i32::MIN } else { (raw + 0.5_f64.copysign(raw)) as i32 });
}

impl<'a> Pass<'a> {
    pub(super) fn ai(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        let (before, last, smoothing) = (record.bits(TIME), record.float(VAL), record.float(SMOO));
        let smoothed = |value: f64, last: f64| match smoothing != 0.0 && last.is_finite() {
            true => value * (1.0 - smoothing) + last * smoothing,
            false => value,
        };
        let input = self.input(record, resumed);
        match input {
            Input::Waiting => return Outcome::Waiting,
            Input::Raw => {
                let value = from_raw(record);
                let is_first = record.is(INIT) && last.is_finite();
                record.set_float(VAL, smoothed(value, if is_first { value } else { last }));
            }
            Input::Value(_) if record.is(SIMM) => {}
            Input::Value(Fetched::Nothing) => {}
            Input::Value(fetched) => {
                if fetched == Fetched::Value && record.is(PRIMED) {
                    record.set_float(VAL, smoothed(record.float(VAL), last));
                }
                record.set_int(PRIMED, fetched == Fetched::Value);
            }
        }
        if input.outcome() == Outcome::Done {
            record.set_int(UDF, record.float(VAL).is_nan());
        }
        alarms::check_limits::<f64>(record, before);
        let mask = self.post_value::<f64>(record);
        if mask != Mask::NONE {
            self.post_change(record, RVAL, ORAW, mask);
        }
        record.set_int(INIT, false);
        input.outcome()
    }

    pub(super) fn ao(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        let mut fetched = Fetched::Value;
        if !resumed {
            let mut wanted = Some(record.float(VAL));
            if record.is_closed_loop() {
                record.follow(VAL, PVAL);
                let value;
                (fetched, value) = self.fetch_number(record, DOL, ScalarType::F64);
                let added = |value| if record.is(OIF) { value + record.float(VAL) } else { value };
                wanted = value.map(|value| added(value.as_f64()));
            }
            wanted.into_iter().for_each(|wanted| drive(record, wanted));
            record.set_int(UDF, record.float(VAL).is_nan());
            self.stamp(record);
        }
        alarms::check_limits::<f64>(record, 0);
        if record.wants_substitute() && !resumed {
            drive(record, record.float(IVOV));
        }
        let outcome = self.output(record, OVAL, resumed);
        if outcome == Outcome::Waiting {
            return outcome;
        }
        let failed_unwritten = fetched == Fetched::Failed && !record.may_drive();
        let mask =
            self.post_value::<f64>(record) | if record.is(OMOD) { CHANGE } else { Mask::NONE };
        if mask != Mask::NONE {
            record.set_int(OMOD, false);
            self.post(record, OVAL, mask);
            self.post_change(record, RVAL, ORAW, mask | CHANGE);
        }
        record.set_int(INIT, false);
        if failed_unwritten { Outcome::Failed } else { outcome }
    }
}
