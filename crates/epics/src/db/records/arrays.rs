//! waveform and compress.

use tactum_core::signal::{ScalarType, Value};

use super::CHANGE;
use super::device::Input;
use crate::ca::Mask;
use crate::db::link::Route;
use crate::db::record::Record;
use crate::db::scan::{Fetched, Outcome, Pass};
use crate::db::schema::menus::{INVALID, Status};
use crate::db::schema::slots::*;

const LOWEST: i64 = 0;
const HIGHEST: i64 = 1;
const MEAN: i64 = 2;
const MEAN_OF_ARRAYS: i64 = 3;
const CIRCULAR: i64 = 4;

/// The hash that EPICS shows in HASH, by Arash Partow's function.
fn hash(record: &Record) -> u32 {
    let value = record.schema.value();
    let size = record.number_type(value).map_or(40, |number| number.bits() as usize / 8);
    let bytes = (record.count(VAL)..).flat_map(|slot| record.bits(slot).to_le_bytes());
    let bytes = bytes.take(record.count(NORD) * size).map(|byte| byte as i8 as u32);
    bytes.enumerate().fold(0, |hash, (at, byte)| match at % 2 {
        0 => hash ^ !((hash << 11) ^ byte ^ (hash >> 5)),
        _ => hash ^ (hash << 7) ^ byte ^ (hash >> 3),
    })
}

pub fn reset(record: &Record) {
    [NUSE, OFF, INX, CVB, RES].into_iter().for_each(|slot| record.set_bits(slot, 0));
    (0..record.count(NSAM)).for_each(|at| record.set_bits(record.count(VAL) + at, 0));
}

fn append(record: &Record, value: f64) {
    let (size, offset) = (record.count(NSAM), record.count(OFF));
    let (at, next) = match record.is(BALG) {
        true => ((offset + size - 1) % size, (offset + size - 1) % size),
        false => (offset, (offset + 1) % size),
    };
    record.set_float(record.count(VAL) + at, value);
    record.set_bits(OFF, next as u64);
    record.set_bits(NUSE, size.min(record.count(NUSE) + 1) as u64);
}

/// Each of these is true if it has added to the buffer.
fn average_arrays(record: &Record, values: &[f64]) -> bool {
    let sums = (record.count(SUMS)..).zip(values).take(record.count(NSAM));
    for (sum, value) in sums.clone() {
        record.set_float(sum, if record.is(INX) { record.float(sum) + value } else { *value });
    }
    record.set_int(INX, (record.int(INX) + 1) % record.int(N));
    if !record.is(INX) {
        sums.for_each(|(sum, _)| append(record, record.float(sum) * (1.0 / record.int(N) as f64)));
    }
    !record.is(INX)
}

fn reduce_array(record: &Record, values: &mut [f64]) -> bool {
    let (low, high, group) = (record.float(ILIL), record.float(IHIL), record.count(N));
    let skipped =
        values.iter().take_while(|value| low < high && (**value < low || **value > high)).count();
    let mut added = false;
    for part in values[skipped..].chunks_mut(group).take(record.count(NSAM)) {
        if part.len() < group && !record.is(PBUF) {
            break;
        }
        let fold =
            |pick: fn(f64, f64) -> f64| part.iter().copied().reduce(pick).unwrap_or_default();
        let value = match record.int(ALG) {
            LOWEST => fold(|best, value| if value < best { value } else { best }),
            HIGHEST => fold(|best, value| if value > best { value } else { best }),
            MEAN => fold(|sum, value| sum + value) / part.len() as f64,
            _ => *part.select_nth_unstable_by(part.len() / 2, f64::total_cmp).1,
        };
        append(record, value);
        added = true;
    }
    added
}

fn reduce_scalar(record: &Record, value: f64) -> bool {
    let (so_far, count) = (record.float(CVB), record.int(INX));
    record.set_float(
        CVB,
        match record.int(ALG) {
            LOWEST if count == 0 || value < so_far => value,
            HIGHEST if count == 0 || value > so_far => value,
            LOWEST | HIGHEST => so_far,
            _ => (count as f64 * so_far + value) / (count + 1) as f64,
        },
    );
    let is_full = count + 1 >= record.int(N);
    record.set_int(INX, if is_full { 0 } else { count + 1 });
    let adds = is_full || record.is(PBUF);
    if adds {
        append(record, record.float(CVB));
    }
    adds
}

impl<'a> Pass<'a> {
    pub(super) fn waveform(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        let length = record.count(NORD);
        let input = self.input(record, resumed);
        if input == Input::Waiting {
            return Outcome::Waiting;
        }
        record.set_int(UDF, false);
        if record.count(NORD) != length {
            self.post(record, NORD, CHANGE);
        }
        let mut mask = self.commit_alarm(record);
        let hash = (record.is(MPST) || record.is(APST)).then(|| i64::from(hash(record)));
        let has_changed = hash.is_some_and(|hash| hash != record.int(HASH));
        if let Some(hash) = hash.filter(|_| has_changed) {
            record.set_int(HASH, hash);
            self.post(record, HASH, Mask::VALUE);
        }
        for (on_change, kind) in [(MPST, Mask::VALUE), (APST, Mask::ARCHIVE)] {
            if has_changed || !record.is(on_change) {
                mask = mask | kind;
            }
        }
        self.post(record, VAL, mask);
        input.outcome()
    }

    pub(super) fn compress(&mut self, record: &'a Record) -> Outcome {
        if !self.gather(record) {
            record.raise(Status::Link, INVALID);
        } else {
            let values = &mut self.state.doubles;
            if record.int(ALG) != CIRCULAR
                && (record.int(ALG) == MEAN_OF_ARRAYS || values.len() > 1)
            {
                record.set_int(N, record.int(N).max(1));
            }
            let added = match (record.int(ALG), &mut values[..]) {
                (MEAN_OF_ARRAYS, values) => average_arrays(record, values),
                (CIRCULAR, values) => {
                    values.iter().for_each(|value| append(record, *value));
                    true
                }
                (_, [value]) => reduce_scalar(record, *value),
                (_, values) => reduce_array(record, values),
            };
            if !added {
                return Outcome::Nothing;
            }
        }
        record.set_int(UDF, false);
        self.stamp(record);
        self.post_buffer(record);
        Outcome::Done
    }

    pub(super) fn post_buffer(&mut self, record: &Record) {
        let alarm = self.commit_alarm(record);
        if record.follow(OUSE, NUSE) || alarm != Mask::NONE {
            self.post(record, NUSE, alarm | CHANGE);
        }
        self.post(record, VAL, alarm | CHANGE);
    }

    /// Reads the input into the scanner's doubles. False if that gives none.
    fn gather(&mut self, record: &'a Record) -> bool {
        if self.is_disconnected(record, INP) {
            return false;
        }
        let link = record.link(INP);
        if matches!(link.route, Route::Near | Route::Far) {
            let (source, field) = self.shared.target(link);
            if record.is(INPN) && record.count(INPN) != source.capacity(field) {
                reset(record);
            }
            record.set_bits(INPN, source.capacity(field) as u64);
        }
        // The source may itself be a compress record, which needs the doubles while it is processed.
        if !self.process_source(record, INP) {
            return false;
        }
        let mut values = std::mem::take(&mut self.state.doubles);
        let fetched = self.look(record, INP, &mut |data| {
            let numbers = (0..data.len().min(values.capacity()))
                .map_while(|at| data.number(at, ScalarType::F64));
            values.clear();
            values.extend(numbers.map(Value::as_f64));
            Some(())
        });
        self.state.doubles = values;
        fetched == Fetched::Value && !self.state.doubles.is_empty()
    }
}
