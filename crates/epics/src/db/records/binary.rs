//! bi, bo, mbbi, mbbo, mbbiDirect and mbboDirect.

use super::device::Input;
use super::{CHANGE, alarms};
use crate::ca::Mask;
use crate::db::record::Record;
use crate::db::scan::{Fetched, Outcome, Pass, Timer};
use crate::db::schema::RecordType::*;
use crate::db::schema::menus::{INVALID, Message, Status};
use crate::db::schema::slots::*;

const STATES: usize = 16;
const WIDTH: usize = 32;
const UNKNOWN_STATE: u16 = u16::MAX;

pub fn start(record: &Record) {
    if !matches!(record.kind, Bi | Bo) {
        let width = record.int(NOBT);
        if !record.is(MASK) && (0..=32).contains(&width) {
            record.set_int(MASK, (1_i64 << width) - 1);
        }
        if record.is(RAW) {
            let mask = if width == 0 { u32::MAX } else { record.int(MASK) as u32 };
            record.set_int(MASK, mask.wrapping_shl(record.int(SHFT) as u32));
        }
    }
    match record.kind {
        Mbbi | Mbbo => note_states(record),
        MbboDirect if record.is(UDF) => {
            let bits = (0..WIDTH)
                .filter(|bit| record.is(BITS + bit))
                .fold(0, |all, bit| all | 1_i32 << bit);
            if bits != 0 {
                record.set_int(VAL, bits);
                record.set_int(UDF, false);
            }
        }
        MbbiDirect | MbboDirect => spread_bits(record),
        _ => {}
    }
    if matches!(record.kind, Bo | Mbbo) {
        to_raw(record);
    }
    alarms::start(record);
    record.follow(ORAW, RVAL);
}

fn note_states(record: &Record) {
    let is_defined = |state| {
        record.is(STATE_VALUES + state) || record.is(STATE_NAMES + state * STATE_NAME_WORDS)
    };
    record.set_int(SDEF, (0..STATES).any(is_defined));
}

fn spread_bits(record: &Record) {
    (0..WIDTH).for_each(|bit| record.set_int(BITS + bit, record.int(VAL) >> bit & 1));
}

pub fn bit_written(record: &Record, bit: usize) {
    for slot in [VAL, OBIT] {
        let others = record.int(slot) as i32 & !(1 << bit);
        record.set_int(slot, others | i32::from(record.is(BITS + bit)) << bit);
    }
    record.set_int(UDF, false);
    to_raw(record);
}

fn from_raw(record: &Record) {
    // A simulated raw value has not passed the device, which is what masks.
    if !record.is(SIMM) && (record.kind != Bi || record.is(MASK)) {
        record.set_bits(RVAL, record.bits(RVAL) & record.bits(MASK));
    }
    let raw = (record.int(RVAL) as u32).wrapping_shr(record.int(SHFT) as u32);
    match record.kind {
        Bi => record.set_int(VAL, raw != 0),
        Mbbi if record.is(SDEF) => {
            let state =
                (0..STATES).find(|state| record.int(STATE_VALUES + state) == i64::from(raw));
            record.set_int(VAL, state.map_or(UNKNOWN_STATE, |state| state as u16));
        }
        Mbbi => record.set_int(VAL, raw as u16),
        _ => record.set_int(VAL, raw as i32),
    }
}

fn to_raw(record: &Record) {
    let raw = match record.kind {
        Bo if record.is(MASK) && record.is(VAL) => record.int(MASK),
        Mbbo if record.is(SDEF) && record.count(VAL) >= STATES => {
            record.raise(Status::Soft, INVALID);
            return;
        }
        Mbbo if record.is(SDEF) => record.int(STATE_VALUES + record.count(VAL)),
        _ => record.int(VAL),
    };
    record.set_int(RVAL, (raw as u32).wrapping_shl(record.int(SHFT) as u32));
}

fn check_state(record: &Record) {
    let is_binary = matches!(record.kind, Bi | Bo);
    let severity = match record.count(VAL) {
        2.. if record.kind == Bi => return,
        0 if is_binary => ZSV,
        _ if is_binary => OSV,
        STATES.. => UNSV,
        state => STATE_SEVERITIES + state,
    };
    record.raise(Status::State, record.int(severity));
    // A record of many states keeps the change pending while its alarm shows.
    if record.int(VAL) != record.int(LALM)
        && (!record.raise(Status::Change, record.int(COSV)) || is_binary)
    {
        record.follow(LALM, VAL);
    }
}

impl<'a> Pass<'a> {
    pub(super) fn binary_input(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        let input = self.input(record, resumed);
        match input {
            Input::Waiting => return Outcome::Waiting,
            Input::Raw => from_raw(record),
            Input::Value(_) => {}
        }
        if input.outcome() == Outcome::Done {
            record.set_int(UDF, false);
        }
        if record.kind == MbbiDirect {
            record.raise(Status::Undefined, if record.is(UDF) { INVALID } else { 0 });
        } else if !alarms::raise_if_undefined(record) {
            check_state(record);
        }
        self.post_state(record);
        input.outcome()
    }

    pub(super) fn binary_output(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        if !resumed {
            let fetched = if record.is_closed_loop() {
                self.fetch_word(record, DOL, VAL)
            } else {
                Fetched::Nothing
            };
            if fetched == Fetched::Value {
                record.set_int(UDF, false);
            }
            match record.kind {
                Mbbo | MbboDirect if fetched == Fetched::Failed => {}
                Mbbo if alarms::raise_if_undefined(record) => {}
                MbboDirect if record.is(UDF) => {
                    record.raise_saying(Status::Undefined, record.int(UDFS), Message::Undefined);
                }
                _ => {
                    if record.kind == MbboDirect {
                        spread_bits(record);
                    }
                    to_raw(record);
                    self.stamp(record);
                }
            }
        }
        if record.kind == Bo {
            alarms::raise_if_undefined(record);
        }
        if record.kind != MbboDirect {
            check_state(record);
        }
        if record.wants_substitute() && !resumed {
            record.follow(VAL, IVOV);
            to_raw(record);
        }
        let outcome = self.output(record, VAL, resumed);
        if outcome != Outcome::Waiting {
            self.start_pulse(record);
            self.post_state(record);
        }
        outcome
    }

    fn start_pulse(&mut self, record: &Record) {
        if record.kind == Bo && record.int(VAL) == 1 && record.float(HIGH) > 0.0 {
            self.start_timer(record, Timer::Pulse, record.float(HIGH));
        }
    }

    pub fn end_pulse(&mut self, record: &'a Record) {
        if record.is(PACT) {
            return self.start_pulse(record);
        }
        record.open();
        record.set_int(VAL, 0);
        self.process(record);
        record.close();
    }

    fn post_state(&mut self, record: &Record) {
        let alarm = self.commit_alarm(record);
        let mask = if record.follow(MLST, VAL) { alarm | CHANGE } else { alarm };
        if matches!(record.kind, MbbiDirect | MbboDirect) {
            let is_output = record.kind == MbboDirect;
            for bit in 0..WIDTH {
                let before =
                    if is_output { record.int(OBIT) >> bit & 1 } else { record.int(BITS + bit) };
                record.set_int(BITS + bit, record.int(VAL) >> bit & 1);
                let changed = before != record.int(BITS + bit) || is_output && alarm != Mask::NONE;
                self.post(record, BITS + bit, if changed { alarm | CHANGE } else { alarm });
            }
            record.follow(OBIT, VAL);
        }
        self.post(record, VAL, mask);
        self.post_change(record, RVAL, ORAW, mask | CHANGE);
    }

    pub(super) fn states_changed(&self, record: &Record, slot: Slot) {
        note_states(record);
        if slot < STATE_VALUES && (slot - STATE_NAMES) / STATE_NAME_WORDS == record.count(VAL) {
            self.post(record, VAL, CHANGE);
        }
    }
}
