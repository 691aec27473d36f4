//! calc, calcout and sel.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::{CHANGE, Constants, alarms};
use crate::ca::{Mask, Text};
use crate::calc::{self, CalcError, INPUTS as COUNT, PROGRAM_WORDS, Variables};
use crate::db::link::Route;
use crate::db::record::Record;
use crate::db::scan::{Fetched, Outcome, Pass};
use crate::db::schema::RecordType::*;
use crate::db::schema::menus::{INVALID, Message, Status};
use crate::db::schema::slots::*;

/// Compiles CALC or OCAL. A wrong expression leaves a program that gives no result.
#[inline(never)]
pub fn compile(record: &Record, slot: Slot) -> Result<(), CalcError> {
    let mut text = [0; calc::LONGEST];
    let length = text.iter_mut().zip(record.bytes(slot, 80)).map(|(to, byte)| *to = byte).count();
    let first = if slot == CALC { PROGRAM } else { OUTPUT_PROGRAM };
    record.set_bits(first, calc::END);
    (first..)
        .zip(calc::compile(&text[..length])?)
        .for_each(|(slot, word)| record.set_bits(slot, word));
    Ok(())
}

/// Notes that one of A to L has a link, or may differ from its last value.
pub fn use_argument(record: &Record, input: usize) {
    record.set_bits(IN_USE, record.bits(IN_USE) | 1 << input);
}

#[inline]
fn arguments_in_use(record: &Record) -> impl Iterator<Item = usize> {
    let mut bits = record.bits(IN_USE);
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

struct Expression<'a> {
    record: &'a Record,
    program: &'a [AtomicU64],
    arguments: &'a [AtomicU64],
}

impl Variables for Expression<'_> {
    #[inline]
    fn word(&self, index: usize) -> u64 {
        self.program[index].load(Relaxed)
    }

    #[inline]
    fn input(&self, index: usize) -> f64 {
        f64::from_bits(self.arguments[index].load(Relaxed))
    }

    fn store(&mut self, index: usize, value: f64) {
        self.arguments[index].store(value.to_bits(), Relaxed);
        use_argument(self.record, index);
    }
}

/// What OOPT says.
pub fn is_time_to_write(record: &Record, is_zero: bool, was_zero: bool, has_changed: bool) -> bool {
    let choices =
        [true, has_changed, is_zero, !is_zero, is_zero && !was_zero, was_zero && !is_zero];
    choices.get(record.count(OOPT)) == Some(&true)
}

impl<'a> Pass<'a> {
    pub(super) fn start_computing(&mut self, record: &'a Record, constant: Constants<'_>) {
        for input in 0..COUNT {
            if record.kind == Sel {
                record.set_float(ARGUMENTS + input, f64::NAN);
            }
            constant(INPUTS + input, ARGUMENTS + input);
            if [INPUTS, ARGUMENTS, LAST_ARGUMENTS].iter().any(|first| record.is(first + input)) {
                use_argument(record, input);
            }
        }
        match record.kind {
            Sel => _ = constant(NVL, SELN),
            Sub => alarms::start(record),
            Calcout => {
                alarms::start(record);
                record.follow(PVAL, VAL);
                record.follow(POVL, OVAL);
                self.watch_links(record);
            }
            _ => {}
        }
    }

    pub(super) fn recompile(&mut self, record: &Record, slot: Slot) {
        let validity = if slot == CALC { CLCV } else { OCLV };
        record.set_int(validity, -i64::from(compile(record, slot).is_err()));
        self.post(record, validity, Mask::VALUE);
    }

    pub(super) fn watch_links(&mut self, record: &Record) {
        if self.update_link_states(record) {
            self.watch_connections(record);
        }
    }

    /// Sets a calcout's INAV to OUTV. True if any link goes to another IOC.
    pub fn update_link_states(&mut self, record: &Record) -> bool {
        let mut has_remote = false;
        for (slot, shown) in (INPUTS..ARGUMENTS).zip(LINK_STATES..).chain([(OUT, OUTV)]) {
            let route = record.link(slot).route;
            has_remote |= route == Route::Remote;
            let state = match route {
                Route::Remote | Route::Far | Route::Relay => {
                    i64::from(!self.is_disconnected(record, slot))
                }
                Route::Near => 2,
                Route::Nowhere | Route::Signal => 3,
            };
            if record.int(shown) != state {
                record.set_int(shown, state);
                self.post(record, shown, Mask::VALUE);
            }
        }
        has_remote
    }

    /// False if any fails.
    #[inline(always)]
    fn fetch_arguments(&mut self, record: &'a Record) -> bool {
        // In a large database each of these misses the cache. Asked for together, they cost as one.
        black_box([ARGUMENTS, LAST_ARGUMENTS, PROGRAM, PROGRAM + 3].map(|slot| record.bits(slot)));
        let mut all = true;
        for input in arguments_in_use(record) {
            all &= self.fetch_double(record, INPUTS + input, ARGUMENTS + input) != Fetched::Failed;
        }
        all
    }

    #[inline(always)]
    fn evaluate(&mut self, record: &Record, program: Slot, result: Slot, failure: Option<Message>) {
        let mut expression = Expression {
            record,
            program: record.cells(program, PROGRAM_WORDS),
            arguments: record.cells(ARGUMENTS, COUNT),
        };
        match (self.state.machine.evaluate(&mut expression, record.float(result)), failure) {
            (Some(value), _) => {
                record.set_float(result, value);
                record.set_int(UDF, value.is_nan());
            }
            (None, Some(message)) => record.raise_saying(Status::Calc, INVALID, message),
            (None, None) => _ = record.raise(Status::Calc, INVALID),
        }
    }

    /// Posts those of A to L that have changed, or all of them.
    #[inline(always)]
    pub(super) fn post_arguments(&self, record: &Record, mask: Mask, all: bool) {
        if record.is_observed() {
            return self.publish_arguments(record, mask, all);
        }
        let (arguments, last) = record.cells(ARGUMENTS, 2 * COUNT).split_at(COUNT);
        for input in arguments_in_use(record) {
            last[input].store(arguments[input].load(Relaxed), Relaxed);
        }
    }

    #[inline(never)]
    fn publish_arguments(&self, record: &Record, mask: Mask, all: bool) {
        for input in 0..COUNT {
            if all || record.float(ARGUMENTS + input) != record.float(LAST_ARGUMENTS + input) {
                self.post(record, ARGUMENTS + input, mask | CHANGE);
            }
            record.follow(LAST_ARGUMENTS + input, ARGUMENTS + input);
        }
    }

    #[inline]
    pub(super) fn calc(&mut self, record: &'a Record) -> Outcome {
        if self.fetch_arguments(record) {
            self.evaluate(record, PROGRAM, VAL, None);
        }
        let before = record.bits(TIME);
        self.stamp(record);
        alarms::check_limits::<f64>(record, before);
        let mask = self.post_value::<f64>(record);
        self.post_arguments(record, mask, mask.meets(Mask::ALARM));
        Outcome::Done
    }

    pub(super) fn calcout(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        let mut writes = resumed;
        if !resumed {
            if self.fetch_arguments(record) {
                self.evaluate(record, PROGRAM, VAL, Some(Message::Calc));
            }
            alarms::check_limits::<f64>(record, 0);
            let (value, last) = (record.float(VAL), record.float(PVAL));
            let is_steady = (value - last).abs() <= record.float(MDEL);
            writes = is_time_to_write(record, value == 0.0, last == 0.0, !is_steady);
            record.follow(PVAL, VAL);
        }
        self.stamp(record);
        let delays = writes && !resumed && record.float(ODLY) > 0.0;
        if delays || resumed {
            record.set_int(DLYA, delays);
            self.post(record, DLYA, Mask::VALUE);
        }
        if delays {
            return self.wait(record, record.float(ODLY));
        }
        if writes {
            self.write_result(record);
        }
        let mask = self.post_value::<f64>(record);
        self.post_arguments(record, mask, mask.meets(Mask::ALARM));
        if record.float(POVL) != record.float(OVAL) {
            self.post(record, OVAL, mask | CHANGE);
            record.follow(POVL, OVAL);
        }
        Outcome::Done
    }

    fn write_result(&mut self, record: &'a Record) {
        if record.is(DOPT) {
            self.evaluate(record, OUTPUT_PROGRAM, OVAL, Some(Message::OutputCalc));
        } else {
            record.follow(OVAL, VAL);
        }
        alarms::raise_if_undefined(record);
        if record.wants_substitute() {
            record.follow(OVAL, IVOV);
        }
        if record.may_drive() {
            self.send(record, OUT, OVAL);
            if record.is(OEVT) {
                self.post_event(&record.text(OEVT, Text::SIZE));
            }
        }
    }

    pub(super) fn sel(&mut self, record: &'a Record) -> Outcome {
        let fetch =
            |pass: &mut Self, input| pass.fetch_double(record, INPUTS + input, ARGUMENTS + input);
        // Of all the inputs, only the last one's failure keeps EPICS from selecting.
        let last = match record.is(SELM) {
            true => (0..COUNT).fold(Fetched::Nothing, |_, input| fetch(self, input)),
            false => match (self.fetch(record, NVL, SELN), record.count(SELN)) {
                (fetched @ Fetched::Failed, _) | (fetched, COUNT..) => fetched,
                (_, chosen) => fetch(self, chosen),
            },
        };
        if last != Fetched::Failed
            && let Some(value) = select(record)
        {
            record.set_float(VAL, value);
            record.set_int(UDF, value.is_nan());
        }
        self.stamp(record);
        alarms::check_limits::<f64>(record, 0);
        let mask = self.post_value::<f64>(record);
        self.post_change(record, SELN, NLST, mask | CHANGE);
        self.post_arguments(record, mask, false);
        Outcome::Done
    }
}

fn select(record: &Record) -> Option<f64> {
    let mut values: [f64; COUNT] = std::array::from_fn(|input| record.float(ARGUMENTS + input));
    let extreme = |sign: f64| {
        let mut best = f64::NEG_INFINITY;
        for (input, value) in values.iter().enumerate() {
            if value * sign > best {
                best = value * sign;
                record.set_bits(SELN, input as u64);
            }
        }
        Some(best * sign)
    };
    match record.int(SELM) {
        0 if record.count(SELN) < COUNT => Some(values[record.count(SELN)]),
        1 => extreme(1.0),
        2 => extreme(-1.0),
        3 => {
            let count = values.iter().filter(|value| !value.is_nan()).count();
            values.sort_unstable_by(|a, b| a.is_nan().cmp(&b.is_nan()).then(a.total_cmp(b)));
            record.set_bits(SELN, count as u64);
            Some(if count == 0 { f64::NAN } else { values[count / 2] })
        }
        choice => {
            record.raise(if choice == 0 { Status::Soft } else { Status::Calc }, INVALID);
            None
        }
    }
}
