//! What input and output records share: the device, simulation mode, and IVOA.

use tactum_core::signal::{ScalarType, Value};

use super::Constants;
use crate::ca::Scalar;
use crate::db::link::Route;
use crate::db::record::Record;
use crate::db::scan::{Fetched, Outcome, Pass};
use crate::db::schema::RecordType::*;
use crate::db::schema::Type;
use crate::db::schema::menus::{INVALID, Status};
use crate::db::schema::slots::*;
use crate::db::values::Data;

const SIMULATED: i64 = 1;
const SIMULATED_RAW: i64 = 2;
const DO_NOT_DRIVE: i64 = 1;
const DRIVE_SUBSTITUTE: i64 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    /// VAL is as the device left it.
    Value(Fetched),
    /// RVAL is to be converted.
    Raw,
    Waiting,
}

impl Input {
    pub fn outcome(self) -> Outcome {
        Outcome::of(self != Self::Value(Fetched::Failed))
    }
}

enum Mode {
    Real,
    Simulated,
    Waiting,
    Unknown,
}

impl Record {
    /// Whether an output takes its value from DOL.
    pub fn is_closed_loop(&self) -> bool {
        self.is(DOL) && self.int(OMSL) == 1
    }

    /// Whether the output is to be set to IVOV.
    pub fn wants_substitute(&self) -> bool {
        self.int(NSEV) >= INVALID && self.int(IVOA) == DRIVE_SUBSTITUTE
    }

    pub fn may_drive(&self) -> bool {
        self.int(NSEV) < INVALID || self.int(IVOA) != DO_NOT_DRIVE
    }

    fn simulated_value(&self) -> Option<Slot> {
        self.schema.named("SVAL").map(|field| field.slot)
    }
}

impl<'a> Pass<'a> {
    pub(super) fn start_device(&mut self, record: &'a Record, constant: Constants<'_>) {
        let before = record.bits(SIMM);
        constant(SIML, SIMM);
        if !record.is(SIML) {
            self.switch_simulation(record, before);
        }
        if let Some(simulated) = record.simulated_value() {
            constant(SIOL, simulated);
        }
        let value = record.schema.value().slot;
        if record.is(RAW) && record.schema.find(INP).is_some() {
            constant(INP, RVAL);
        } else if constant(INP, value) || constant(DOL, value) {
            record.set_int(UDF, record.kind == Ao && record.float(VAL).is_nan());
            if record.kind == Bo {
                record.set_int(VAL, record.is(VAL));
            }
        }
    }

    fn mode(&mut self, record: &'a Record, resumed: bool) -> Mode {
        if !resumed {
            let (before, alarm) =
                (record.bits(SIMM), [NSEV, NSTA, NAMSG].map(|slot| record.bits(slot)));
            if self.fetch(record, SIML, SIMM) == Fetched::Failed {
                // EPICS notes this failure by the status alone.
                [NSEV, NSTA, NAMSG]
                    .into_iter()
                    .zip(alarm)
                    .for_each(|(slot, old)| record.set_bits(slot, old));
                if !record.is(NSEV) {
                    record.set_int(NSTA, Status::Link as i64);
                }
            }
            self.switch_simulation(record, before);
        }
        let modes =
            if let Type::Menu(modes) = record.schema.at(SIMM).kind { modes.len() } else { 0 };
        match record.count(SIMM) {
            0 => Mode::Real,
            mode if mode < modes => {
                record.raise(Status::Simulated, record.int(SIMS));
                if resumed || record.float(SDLY) < 0.0 {
                    return Mode::Simulated;
                }
                self.wait(record, record.float(SDLY));
                Mode::Waiting
            }
            _ => {
                record.raise(Status::Soft, INVALID);
                Mode::Unknown
            }
        }
    }

    /// Reads the device or its simulation, and stamps the record.
    pub(super) fn input(&mut self, record: &'a Record, resumed: bool) -> Input {
        let value = record.schema.value();
        let input = match self.mode(record, resumed) {
            Mode::Waiting => return Input::Waiting,
            Mode::Unknown => Input::Value(Fetched::Failed),
            Mode::Simulated => self.simulated_input(record),
            Mode::Real => {
                let into = if record.is(RAW) { RVAL } else { value.slot };
                let fetched = self.fetch_word(record, INP, into);
                if fetched == Fetched::Value && record.wants_device_time() {
                    self.fetch_time(record, INP);
                }
                let is_raw =
                    record.is(RAW) && (fetched != Fetched::Failed || record.kind == MbbiDirect);
                if is_raw { Input::Raw } else { Input::Value(fetched) }
            }
        };
        self.stamp(record);
        input
    }

    /// Like `fetch`. But EPICS reads an mbbi's unsigned RVAL as signed, and the signed VAL of an
    /// mbbiDirect or mbboDirect as unsigned, which shows when the source is out of range.
    pub(super) fn fetch_word(&mut self, record: &'a Record, link: Slot, into: Slot) -> Fetched {
        let (read, held) = match (record.kind, into) {
            (Mbbi, RVAL) if record.link(link).route != Route::Signal => {
                (ScalarType::I32, ScalarType::U32)
            }
            (MbbiDirect | MbboDirect, VAL) => (ScalarType::U32, ScalarType::I32),
            _ => return self.fetch(record, link, into),
        };
        let (fetched, value) = self.fetch_number(record, link, read);
        if let Some(value) = value {
            record.set_bits(into, Value::from_bits(held, value.to_bits()).to_bits());
        }
        fetched
    }

    fn simulated_input(&mut self, record: &'a Record) -> Input {
        let (value, simulated) = (record.schema.value(), record.simulated_value());
        if record.wants_device_time() {
            record.set_bits(TIME, self.stamp);
            self.fetch_time(record, SIOL);
        }
        match self.fetch(record, SIOL, simulated.unwrap_or(value.slot)) {
            Fetched::Failed => return Input::Value(Fetched::Failed),
            Fetched::Nothing if record.kind == Waveform => record.set_int(NORD, 0),
            _ => {}
        }
        record.set_int(UDF, false);
        match simulated.map(|slot| Data::Sent(record, record.schema.at(slot))) {
            Some(data) if record.int(SIMM) == SIMULATED_RAW => {
                let floor =
                    data.number(0, ScalarType::F64).map_or(0.0, |value| value.as_f64().floor());
                record.store(record.schema.at(RVAL), Data::Doubles(&[floor]));
                return Input::Raw;
            }
            Some(data) => record.store(value, data),
            None => None,
        };
        Input::Value(Fetched::Value)
    }

    /// Writes the field `value`, or RVAL, to the device or its simulation, if IVOA allows.
    pub(super) fn output(&mut self, record: &'a Record, value: Slot, resumed: bool) -> Outcome {
        if !record.may_drive() {
            return Outcome::Done;
        }
        let has_states = matches!(record.kind, Mbbo | MbboDirect);
        // The soft devices of these raise the alarm of a failed write, but report success.
        let hides_failure = has_states || matches!(record.kind, Longout | Int64out);
        let written = match self.mode(record, resumed) {
            Mode::Waiting => return Outcome::Waiting,
            Mode::Unknown => false,
            Mode::Simulated => {
                self.send(record, SIOL, if record.int(SIMM) == SIMULATED { value } else { RVAL })
            }
            Mode::Real if record.kind == Longout => {
                if super::integer::is_due(record) {
                    self.send(record, OUT, VAL);
                }
                record.follow(PVAL, VAL);
                record.set_int(PRIMED, true);
                true
            }
            Mode::Real if record.kind == MbboDirect || record.is(RAW) && has_states => {
                let raw = record.bits(RVAL) & record.bits(MASK);
                let bits = if record.is(RAW) { raw } else { record.bits(VAL) };
                self.write(record, OUT, Data::One(&Scalar::Number(Value::U32(bits as u32))));
                true
            }
            Mode::Real if record.kind == Lso && self.is_disconnected(record, OUT) => true,
            Mode::Real => {
                self.send(record, OUT, if record.is(RAW) { RVAL } else { value }) || hides_failure
            }
        };
        if resumed {
            self.stamp(record);
        }
        Outcome::of(written)
    }

    pub(super) fn is_disconnected(&mut self, record: &Record, slot: Slot) -> bool {
        let link = record.link(slot);
        link.route == Route::Remote && !self.port(link).is_some_and(|port| port.is_connected())
    }
}
