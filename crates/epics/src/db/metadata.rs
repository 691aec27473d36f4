//! What a display wants to know about a field.

use tactum_core::signal::ScalarType;

use super::link::Route;
use super::record::Record;
use super::schema::RecordType::*;
use super::schema::slots::*;
use super::schema::{Field, Type};
use super::shared::Shared;
use crate::ca::{Metadata, Severity};

/// The greatest delay that a display should offer, in seconds.
const DELAY_LIMIT: f64 = 100_000.0;

impl Record {
    fn has(&self, slot: Slot) -> bool {
        self.schema.find(slot).is_some()
    }

    fn is_delay(&self, field: &Field) -> bool {
        match self.kind {
            Bo => field.slot == HIGH,
            Calcout => field.slot == ODLY,
            Seq => (DELAYS..SOURCES).contains(&field.slot),
            _ => false,
        }
    }

    pub fn precision(&self, field: &Field) -> Option<i16> {
        if self.is_delay(field) {
            return Some(2);
        }
        let digits = self.has(PREC).then(|| self.int(PREC) as i16)?;
        let as_it_is = field.slot == VAL || self.kind == Ao && matches!(field.slot, OVAL | PVAL);
        Some(if as_it_is || (0..=15).contains(&digits) { digits } else { 15 })
    }

    /// The link whose target lends this field its units and limits.
    fn lender(&self, field: &Field) -> Option<Slot> {
        match (self.kind, field.slot) {
            (Calc | Calcout | Sub, slot @ ARGUMENTS..LAST_ARGUMENTS) => {
                Some(INPUTS + slot - ARGUMENTS)
            }
            (Calc | Calcout | Sub, slot @ LAST_ARGUMENTS..PROGRAM) => {
                Some(INPUTS + slot - LAST_ARGUMENTS)
            }
            (Seq, slot @ STEP_VALUES..) => Some(SOURCES + slot - STEP_VALUES),
            (ASub, slot @ ARRAYS..FT) => Some(ARRAY_INPUTS + slot - ARRAYS),
            (ASub, slot @ RESULTS..FTV) => Some(ARRAY_OUTPUTS + slot - RESULTS),
            _ => None,
        }
    }

    fn limit(&self, slot: Slot) -> f64 {
        match self.schema.at(slot).kind {
            Type::Number(ScalarType::F64) => self.float(slot),
            _ => self.int(slot) as f64,
        }
    }

    fn units(&self, field: &Field) -> String {
        let in_units = match self.kind {
            _ if self.is_delay(field) => return "s".into(),
            _ if !self.has(EGU) => false,
            Ai | Ao if matches!(field.slot, ASLO | AOFF | SMOO) => false,
            Waveform if field.slot == VAL => (1..=10).contains(&self.int(FTVL)),
            Waveform => matches!(field.slot, HOPR | LOPR),
            _ => field.slot == VAL || field.kind == self.schema.at(HOPR).kind,
        };
        let bytes: Vec<_> = self.bytes(EGU, 16).filter(|_| in_units).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Whether the field is one of those that are shown on the scale of VAL.
    fn is_scaled(&self, field: &Field, control: bool) -> bool {
        match (self.kind, field.slot) {
            (Dfanout, HIHI | HIGH | LOW | LOLO) => !control,
            (_, VAL | HIHI | HIGH | LOW | LOLO | LALM | ALST | MLST) => true,
            (Ai | Longin | Int64in, SVAL) | (Ao, OVAL | PVAL) | (Compress, IHIL | ILIL) => true,
            (Ao, IVOV) => !control,
            (Sel, slot) => (ARGUMENTS..PROGRAM).contains(&slot),
            _ => false,
        }
    }

    fn range(&self, field: &Field, control: bool) -> (f64, f64) {
        let pair = |low, high| (self.limit(low), self.limit(high));
        let has_range = self.has(HOPR) || control && matches!(self.kind, Bo | Seq | ASub);
        match (self.kind, field.slot) {
            _ if self.is_delay(field) && control => (0.0, DELAY_LIMIT),
            (Calcout, ODLY) => (0.0, 1e300),
            (Waveform, NORD) => (0.0, self.int(NELM) as f64),
            (Waveform, BUSY) => (0.0, 1.0),
            _ if self.has(HOPR) && self.is_scaled(field, control) => match self.kind {
                Ao if control => pair(DRVL, DRVH),
                Longout | Int64out if control && self.int(DRVH) > self.int(DRVL) => {
                    pair(DRVL, DRVH)
                }
                _ => pair(LOPR, HOPR),
            },
            _ if !has_range && self.kind != Seq => (0.0, 0.0),
            _ => match field.kind {
                Type::Number(number) => number
                    .integer_range()
                    .map_or((-1e300, 1e300), |range| (*range.start() as f64, *range.end() as f64)),
                Type::State => (0.0, u16::MAX.into()),
                _ => (0.0, 0.0),
            },
        }
    }

    fn own_precision(&self, field: &Field) -> Option<i16> {
        let is_float =
            self.number_type(field).is_some_and(|number| number.integer_range().is_none());
        self.precision(field).filter(|_| is_float)
    }

    fn own_metadata(&self, field: &Field, scans: &[String]) -> Metadata {
        // EPICS shows the limits of these two even without a severity.
        let is_wide = matches!(self.kind, Int64in | Int64out);
        let limit = |slot, severity| match field.slot == VAL && (self.is(severity) || is_wide) {
            true => self.limit(slot),
            false => f64::NAN,
        };
        let name = |state| self.state_name(field, state, scans);
        let names = (0..self.state_count(field, scans)).filter_map(name);
        Metadata {
            units: self.units(field),
            precision: self.own_precision(field),
            display: self.range(field, false),
            control: self.range(field, true),
            warning: (limit(LOW, LSV), limit(HIGH, HSV)),
            alarm: (limit(LOLO, LLSV), limit(HIHI, HHSV)),
            states: names.map(|name| String::from_utf8_lossy(name.as_bytes()).into()).collect(),
            blank_states: if field.kind == Type::State { self.state_capacity() as u64 } else { 0 },
            unnamed_state: self.unnamed_state(field),
            record_type: self.kind.name(),
            acknowledge_transients: self.is(ACKT),
            unacknowledged: Severity::from_number(self.int(ACKS) as u16),
        }
    }
}

impl Shared {
    /// That of its metadata, without working out the rest.
    pub fn precision(&self, record: &Record, field: &Field) -> Option<i16> {
        match record.lender(field) {
            None => record.own_precision(field),
            Some(_) => self.metadata(record, field).precision,
        }
    }

    pub fn metadata(&self, record: &Record, field: &Field) -> Metadata {
        let own = record.own_metadata(field, &self.scan_names);
        let Some(link) = record.lender(field).map(|slot| record.link(slot)) else { return own };
        if !matches!(link.route, Route::Near | Route::Far) {
            return Metadata { units: String::new(), display: (0.0, 0.0), ..own };
        }
        let (source, field) = self.target(link);
        let Metadata { units, precision, display, warning, alarm, .. } =
            source.own_metadata(field, &self.scan_names);
        Metadata { units, precision: precision.or(Some(0)), display, warning, alarm, ..own }
    }
}
