//! Writing a field, with what follows from it.

use tactum_core::signal::{ScalarType, Value};

use super::Pass;
use super::process::changing;
use crate::ca::{Kind, Mask, Scalar};
use crate::db::record::Record;
use crate::db::schema::menus::{INVALID, NO_SCAN, Status};
use crate::db::schema::slots::*;
use crate::db::schema::{FIXED, Field, PROCESSES, PROPERTY, Type};
use crate::db::values::Data;

impl Record {
    /// Whether a client's write of this field processes it.
    pub fn is_processed_by(&self, field: &Field) -> bool {
        field.slot == PROC || field.is(PROCESSES) && self.is_passive()
    }
}

impl<'a> Pass<'a> {
    /// `as_link` processes a passive record whatever the field. False if it fails.
    pub(super) fn put_as_client(
        &mut self,
        record: &'a Record,
        field: &Field,
        data: Data<'_>,
        as_link: bool,
    ) -> bool {
        self.put_and_process(record, field, data, as_link) == Some(true)
    }

    /// `None` if the field refuses the data, and false if the processing fails.
    pub fn put_and_process(
        &mut self,
        record: &'a Record,
        field: &Field,
        data: Data<'_>,
        as_link: bool,
    ) -> Option<bool> {
        if record.is(DISP) && field.slot != DISP {
            return None;
        }
        changing(record, || {
            self.put(record, field, data).then_some(())?;
            if !(record.is_processed_by(field) || as_link && record.is_passive()) {
                return Some(true);
            }
            if record.is(PACT) {
                record.set_int(RPRO, true);
                return Some(true);
            }
            record.set_int(PUTF, true);
            Some(self.process(record))
        })
    }

    /// Stores and posts, but does not process. False if the field refuses the data.
    #[inline(never)]
    pub(super) fn put(&mut self, record: &'a Record, field: &Field, data: Data<'_>) -> bool {
        if field.is(FIXED) || !self.may_write(record, field) {
            return false;
        }
        let is_value = field.index == 0;
        let before = (record.bits(field.slot), record.length(field));
        let property = (field.is(PROPERTY) && record.watch.any()).then(|| record.get(field, 0));
        let moves_scan = matches!(field.slot, SCAN | PHAS | EVNT | PRIO);
        if moves_scan {
            self.leave_scan(record);
        }
        let takes_characters = field.kind == Type::Number(ScalarType::U8);
        let is_empty = data.len() == 0 || takes_characters && data.is_unset_text();
        let stored = match field.slot {
            ACKT | ACKS => return self.acknowledge(record, field.slot, data),
            _ if is_empty && !matches!(field.kind, Type::Array { .. }) => {
                record.raise(Status::Link, INVALID);
                Some(())
            }
            _ => self.store_by_name(record, field, data),
        };
        if moves_scan {
            self.join_scan(record);
        }
        if field.slot == SIMM && record.schema.named("SIMM").is_some() {
            self.switch_simulation(record, before.0);
        }
        if stored.is_none() || !self.after_write(record, field, before.1) {
            return false;
        }
        if is_value {
            record.set_int(UDF, false);
        }
        if !(is_value && field.is(PROCESSES)) {
            self.post(record, field.slot, Mask::CHANGE);
        }
        if property.is_some_and(|before| record.get(field, 0) != before) {
            self.publish(record, field, Mask::PROPERTY);
        }
        true
    }

    fn store_by_name(&self, record: &Record, field: &Field, data: Data<'_>) -> Option<()> {
        let has_names =
            record.kind_of(field) == Kind::Enum && !matches!(field.kind, Type::Array { .. });
        match data.get(0) {
            Some(Scalar::Text(name)) if has_names => {
                let state = record.state_named(field, &name, &self.shared.scan_names)?;
                record.store(field, Data::One(&Scalar::Number(Value::U16(state))))
            }
            _ => record.store(field, data),
        }
    }

    /// An operator acknowledges an alarm up to a severity, or says whether that is needed.
    fn acknowledge(&mut self, record: &Record, slot: Slot, data: Data<'_>) -> bool {
        let Some(value) = data.number(0, ScalarType::U16).map(|value| value.to_bits() as i64)
        else {
            return false;
        };
        let unacknowledged = record.int(ACKS);
        match slot {
            ACKS if value >= unacknowledged => record.set_int(ACKS, 0),
            ACKT if value != record.int(ACKT) => {
                record.set_int(ACKT, value);
                self.post(record, ACKT, Mask::VALUE | Mask::ALARM);
                if value == 0 {
                    record.set_int(ACKS, unacknowledged.min(record.int(SEVR)));
                }
            }
            _ => return true,
        }
        self.post(record, ACKS, Mask::VALUE | Mask::ALARM);
        self.post(record, record.schema.value().slot, Mask::ALARM);
        true
    }

    /// Entering or leaving simulation exchanges SCAN and SSCN.
    pub fn switch_simulation(&mut self, record: &Record, before: u64) {
        if record.int(SSCN) == NO_SCAN {
            return;
        }
        record.set_bits(OLDSIMM, before);
        if record.bits(SIMM) != before {
            let scan = record.int(SCAN);
            self.leave_scan(record);
            record.follow(SCAN, SSCN);
            self.join_scan(record);
            record.set_int(SSCN, scan);
        }
    }
}
