//! The fields of a point's record, as channels.

use std::sync::Arc;

use tactum_core::live::PointKind;
use tactum_core::signal::{ScalarType, Value};

use super::entry::{Entry, SEVR, STAT, VAL};
use super::{Catalogue, Task};
use crate::ca::{
    Access, Channel, Kind, Metadata, Severity, Shape, Snapshot, Status, Topic, Values, Watch,
    WriteTicket,
};

pub(super) struct Opened {
    catalogue: Arc<Catalogue>,
    entry: Arc<Entry>,
    field: Field,
}

enum Field {
    Value,
    Severity,
    Status,
    Number(f64),
    Text(String),
}

impl Opened {
    /// It has the fields that displays and archivers ask for.
    pub fn new(catalogue: Arc<Catalogue>, entry: Arc<Entry>, field: &str) -> Option<Self> {
        let Metadata { units, precision, display, warning, alarm, record_type, .. } =
            entry.metadata();
        let field = match field {
            "VAL" => Field::Value,
            "SEVR" => Field::Severity,
            "STAT" => Field::Status,
            "NAME" => Field::Text(entry.name.clone()),
            "DESC" => Field::Text(entry.point.description.clone()),
            "RTYP" => Field::Text(record_type.into()),
            "EGU" => Field::Text(units),
            "PREC" => Field::Number(precision?.into()),
            "NELM" | "NORD" => Field::Number(entry.point.len as f64),
            "LOPR" | "DRVL" => Field::Number(display.0),
            "HOPR" | "DRVH" => Field::Number(display.1),
            "LOW" => Field::Number(warning.0),
            "HIGH" => Field::Number(warning.1),
            "LOLO" => Field::Number(alarm.0),
            "HIHI" => Field::Number(alarm.1),
            _ => return None,
        };
        Some(Self { catalogue, entry, field })
    }

    /// Unlike an IOC, it takes neither `1,5` for 1 nor nothing for 0.
    fn understand(&self, text: &[u8]) -> Option<Value> {
        let text = str::from_utf8(text).ok()?.trim();
        let state = self.entry.states().iter().position(|state| state == text);
        let number = || {
            self.entry.point.scalar_type.parse(text).or_else(|_| ScalarType::F64.parse(text)).ok()
        };
        state.map(|position| Value::U64(position as u64)).or_else(number)
    }
}

impl Channel for Opened {
    fn shape(&self) -> Shape {
        match &self.field {
            Field::Value => Shape { kind: self.entry.kind(), capacity: self.entry.point.len },
            Field::Severity | Field::Status => Shape { kind: Kind::Enum, capacity: 1 },
            Field::Number(_) => Shape { kind: Kind::Number(ScalarType::F64), capacity: 1 },
            Field::Text(text) => {
                Shape { kind: Kind::Text { size: text.len().max(40) + 1 }, capacity: 1 }
            }
        }
    }

    fn read(&self, into: &mut Snapshot) {
        let reading = self.entry.read();
        self.entry.share(&reading, &self.catalogue.events);
        (into.alarm, into.time) = (self.entry.alarm(&reading), reading.time.into());
        match &self.field {
            Field::Value => {
                reading.values.iter().for_each(|value| into.values.push(self.entry.served(*value)))
            }
            Field::Severity => into.values.push(Value::U16(into.alarm.severity as u16)),
            Field::Status => into.values.push(Value::U16(into.alarm.status.into())),
            Field::Number(number) => into.values.push(Value::F64(*number)),
            Field::Text(text) => into.values.push_text(text.as_bytes()),
        }
    }

    fn metadata(&self) -> Metadata {
        let states = match self.field {
            Field::Severity => Severity::NAMES,
            Field::Status => Status::NAMES,
            _ => return self.entry.metadata(),
        };
        Metadata { states: states.iter().map(ToString::to_string).collect(), ..Metadata::default() }
    }

    fn write(&self, values: &Values, ticket: WriteTicket) {
        let element = |index| values.number(index).or_else(|| self.understand(values.text(index)?));
        match (0..values.len()).map(element).collect() {
            Some(values) if matches!(self.field, Field::Value) => {
                // If the thread has ended, dropping the ticket reports the failure.
                let _ = self.catalogue.tasks.send(Task::Write {
                    entry: self.entry.clone(),
                    values,
                    ticket,
                });
            }
            _ => ticket.finish(false),
        }
    }

    fn converts_writes(&self) -> bool {
        true
    }

    fn topic(&self) -> (Topic, &Watch) {
        let field = match self.field {
            Field::Value => VAL,
            Field::Severity => SEVR,
            Field::Status => STAT,
            Field::Number(_) | Field::Text(_) => STAT + 1,
        };
        (Topic { record: self.entry.number, field }, &self.entry.watch)
    }

    fn access(&self) -> Access {
        let group = match self.entry.point.kind {
            PointKind::Parameter => "PARAMETER",
            PointKind::Command | PointKind::Status => "COMMAND",
            PointKind::Signal | PointKind::Timing | PointKind::Counter => "SIGNAL",
        };
        Access {
            group: group.into(),
            level: 0,
            writable: self.entry.writable && matches!(self.field, Field::Value),
        }
    }
}
