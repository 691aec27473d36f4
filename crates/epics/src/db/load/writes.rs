//! The `dbpf` commands of a start-up script.

use tactum_config::{Diagnostic, Diagnostics, Place};
use tactum_core::text::excerpt;

use super::draft::Draft;
use crate::ca::{Kind, Values, convert};
use crate::db::link::record_and_field;
use crate::db::schema::slots::DISP;
use crate::db::schema::{FIXED, Type};
use crate::db::values::Data;
use crate::db::{Database, Moment, Plant, Scanner};

pub struct Write {
    pub place: Place,
    pub channel: String,
    pub value: String,
}

impl Write {
    fn refusal(&self, fix: &str) -> Diagnostic {
        let (channel, value) = (excerpt(&self.channel), excerpt(&self.value));
        self.place.error(format!("`{channel}` cannot be `{value}`"), fix)
    }

    /// What can be told from the files alone, and so by `--check`.
    pub(super) fn fault(&self, draft: &Draft) -> Option<Diagnostic> {
        let ((name, field), channel) = (record_and_field(&self.channel), excerpt(&self.channel));
        let found =
            draft.record(name).and_then(|record| Some((record, record.schema.named(field)?)));
        let Some((record, field)) = found else {
            let cause = format!("there is no channel `{channel}`");
            let is_meant = !draft.left_out.contains(name);
            return is_meant.then(|| self.place.error(cause, "check the name"));
        };
        match record.kind_of(field) {
            _ if field.is(FIXED) => {
                let cause = format!("`{channel}` cannot be written");
                Some(self.place.error(cause, "set it in the record's file"))
            }
            Kind::Number(number)
                if matches!(field.kind, Type::Number(_))
                    && convert::parse(self.value.as_bytes(), number).is_none() =>
            {
                Some(self.refusal("write a number that the field can hold"))
            }
            _ => None,
        }
    }

    fn carry_out(
        &self,
        database: &Database,
        scanners: &mut [Scanner],
        moment: Moment,
        plant: &mut dyn Plant,
    ) -> Result<(), Diagnostic> {
        let (record, field) = record_and_field(&self.channel);
        // Its record has been left out.
        let Some((record, field)) = database.shared.find(record, field) else { return Ok(()) };
        let mut pass = scanners[usize::from(record.owner)].pass(moment, plant);
        let is_stored = if let Type::Link(_) = field.kind {
            let is_queued = database.put(&self.channel, &self.value);
            pass.serve_clients();
            is_queued
        } else {
            let mut values = Values::default();
            values.push_text(self.value.as_bytes());
            pass.put_and_process(record, field, Data::Many(&values), false).is_some()
        };
        let fix = match (field.kind, record.kind_of(field)) {
            _ if is_stored => return Ok(()),
            _ if record.is(DISP) => "clear the record's DISP first",
            (Type::Link(_), _) => "write a number or a channel; a link to a signal cannot change",
            (_, Kind::Enum) => "write the name or the number of one of its choices",
            _ => "write what a client could: a value of the field's type, or a CALC that compiles",
        };
        Err(self.refusal(fix))
    }
}

/// In their order and before the first scan, since nobody would hear of one that failed later.
pub fn carry_out(
    writes: &[Write],
    database: &Database,
    scanners: &mut [Scanner],
    moment: Moment,
    plant: &mut dyn Plant,
) -> Diagnostics {
    let mut found = Diagnostics::default();
    for write in writes {
        found.keep(write.carry_out(database, scanners, moment, plant));
    }
    found
}
