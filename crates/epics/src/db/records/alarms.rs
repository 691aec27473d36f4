//! Alarm limits and deadbands.

use crate::ca::Mask;
use crate::db::record::Record;
use crate::db::scan::Pass;
use crate::db::schema::menus::Status;
use crate::db::schema::slots::*;

/// Past this fraction, a filtered alarm level counts as the next one.
const FILTER_THRESHOLD: f64 = 0.6321;
const NORMAL: usize = 3;
/// The ranges from 1 on, lowest first: limit, severity and status.
const RANGES: [Option<(Slot, Slot, Status)>; 5] = [
    Some((LOLO, LLSV, Status::Lolo)),
    Some((LOW, LSV, Status::Low)),
    None,
    Some((HIGH, HSV, Status::High)),
    Some((HIHI, HHSV, Status::Hihi)),
];

/// The type of a record's VAL, limits and deadbands.
pub trait Number:
    Copy + PartialOrd + std::ops::Add<Output = Self> + std::ops::Sub<Output = Self>
{
    fn of(record: &Record, slot: Slot) -> Self;
    fn is_beyond(self, last: Self, deadband: Self) -> bool;
}

impl Number for f64 {
    #[inline]
    fn of(record: &Record, slot: Slot) -> Self {
        record.float(slot)
    }

    #[inline]
    fn is_beyond(self, last: Self, deadband: Self) -> bool {
        let distance = (self - last).abs();
        if !distance.is_nan() {
            return distance > deadband;
        }
        (if self.is_nan() == last.is_nan() { 0.0 } else { f64::INFINITY }) > deadband
    }
}

impl Number for i128 {
    fn of(record: &Record, slot: Slot) -> Self {
        record.int(slot).into()
    }

    fn is_beyond(self, last: Self, deadband: Self) -> bool {
        (self - last).abs() > deadband
    }
}

/// True if it is.
#[inline]
pub fn raise_if_undefined(record: &Record) -> bool {
    if record.is(UDF) {
        record.raise(Status::Undefined, record.int(UDFS));
    }
    record.is(UDF)
}

/// `before` is the time stamp of the previous pass, for records with an alarm filter.
#[inline(always)]
pub fn check_limits<T: Number>(record: &Record, before: u64) {
    if raise_if_undefined(record) {
        return record.set_float(AFVL, 0.0);
    }
    if [HHSV, LLSV, HSV, LSV, AFTC, AFVL].iter().fold(0, |any, slot| any | record.bits(*slot)) == 0
    {
        return record.set_bits(LALM, record.bits(VAL));
    }
    find_range::<T>(record, before);
}

#[inline(never)]
fn find_range<T: Number>(record: &Record, before: u64) {
    let [value, hysteresis, last] = [VAL, HYST, LALM].map(|slot| T::of(record, slot));
    let is_in = |range: &usize| {
        RANGES[range - 1].is_some_and(|(limit, severity, _)| {
            let limit = T::of(record, limit);
            record.is(severity)
                && match *range > NORMAL {
                    true => value >= limit || last == limit && value >= limit - hysteresis,
                    false => value <= limit || last == limit && value <= limit + hysteresis,
                }
        })
    };
    let range = [5, 1, 4, 2].into_iter().find(is_in).unwrap_or(NORMAL);
    let (range, filtered) = filter(record, range, before);
    record.set_float(AFVL, filtered);
    match RANGES.get(range.wrapping_sub(1)).copied().flatten() {
        Some((limit, severity, status)) if record.is(severity) => {
            if record.raise(status, record.int(severity)) {
                record.follow(LALM, limit);
            }
        }
        _ => record.set_bits(LALM, record.bits(VAL)),
    }
}

/// Delays a change of alarm level by the time constant AFTC. Also returns the next AFVL, whose sign
/// says which way to round.
fn filter(record: &Record, level: usize, before: u64) -> (usize, f64) {
    let (constant, state) = (record.float(AFTC), record.float(AFVL));
    if constant <= 0.0 || constant.is_nan() {
        return (level, 0.0);
    }
    if state == 0.0 {
        return (level, level as f64);
    }
    let elapsed = (record.int(TIME) - before as i64) as f64 / 1e9;
    let kept = constant / (elapsed + constant);
    let state = kept * state + (1.0 - kept) * state.signum() * level as f64;
    let state = if state - state.floor() > FILTER_THRESHOLD { -state } else { state };
    (state.floor().abs() as usize, state)
}

impl Pass<'_> {
    /// Commits the alarm, and posts VAL if that or a deadband calls for it. Returns the mask.
    #[inline(always)]
    pub(super) fn post_value<T: Number>(&mut self, record: &Record) -> Mask {
        let (mut mask, value) = (self.commit_alarm(record), T::of(record, VAL));
        for (last, deadband, kind) in [(MLST, MDEL, Mask::VALUE), (ALST, ADEL, Mask::ARCHIVE)] {
            if value.is_beyond(T::of(record, last), T::of(record, deadband)) {
                record.set_bits(last, record.bits(VAL));
                mask = mask | kind;
            }
        }
        self.post(record, VAL, mask);
        mask
    }
}

/// Makes the present value the one that alarms and deadbands start from.
pub fn start(record: &Record) {
    [MLST, ALST, LALM].into_iter().for_each(|slot| record.set_bits(slot, record.bits(VAL)));
}
