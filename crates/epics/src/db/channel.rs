//! The database as the Channel Access server sees it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::{Duration, Instant};

use tactum_core::signal::Value;

use super::link::{self, Written};
use super::record::Record;
use super::requests::{Action, Payload, Request};
use super::schema::menus::Status;
use super::schema::slots::*;
use super::schema::{FIXED, Field, OPERATOR, Role, Type};
use super::shared::{Door, Shared};
use super::{Database, number};
use crate::ca::{
    Access, Alarm, Channel, Kind, Metadata, Provider, Severity, Shape, Snapshot, Text, Topic,
    Values, Watch, WriteTicket,
};

/// Reads that may meet a change before the record's own thread is asked for a copy.
const TRIES: usize = 100;
/// The same for an array of more than `LARGE` elements.
const TRIES_IF_LARGE: usize = 3;
const LARGE: usize = 1000;
/// How long that thread may take.
const PATIENCE: Duration = Duration::from_secs(1);

impl Provider for Database {
    fn open(&self, record: &str, field: &str) -> Option<Box<dyn Channel>> {
        Some(Box::new(Opened::new(&self.shared, record, field)?))
    }

    fn has(&self, record: &str, field: &str) -> bool {
        self.shared.find(record, field).is_some()
    }

    fn hand_over_writes(&self) {
        self.shared.doors.iter().for_each(Door::hand_over);
    }
}

pub(super) struct Opened {
    shared: Arc<Shared>,
    id: u32,
    field: &'static Field,
    kind: Kind,
}

impl Opened {
    pub fn new(shared: &Arc<Shared>, record: &str, field: &str) -> Option<Self> {
        let (record, field) = shared.find(record, field)?;
        Some(Self { shared: Arc::clone(shared), id: record.id, field, kind: record.kind_of(field) })
    }

    fn record(&self) -> &Record {
        &self.shared.records[self.id as usize]
    }

    fn door(&self) -> &Door {
        &self.shared.doors[usize::from(self.record().owner)]
    }

    fn send(&self, action: Action, ticket: Option<WriteTicket>) -> bool {
        self.door().send(Request { record: self.id, field: self.field, action, ticket })
    }

    fn look(&self, record: &Record, into: &mut Snapshot) {
        let (field, values) = (self.field, &mut into.values);
        values.clear();
        (into.alarm, into.time) = (record.alarm(), record.time());
        match (field.kind, record.text_place(field)) {
            (_, Some((first, size))) => {
                values.push_text(&record.bytes(first, size).collect::<Vec<_>>())
            }
            (Type::Name, _) => values.push_text(record.name.as_bytes()),
            (Type::Link(role), _) => {
                let wiring = self.shared.wiring();
                let text = wiring.texts.get(&(self.id, field.index));
                values.push_text(link::shown(text.map_or("", |text| text), role).as_bytes());
            }
            (Type::Number(number), _) => {
                values.push(Value::from_bits(number, record.bits(field.slot)))
            }
            _ => (0..record.length(field))
                .map_while(|index| record.get(field, index))
                .for_each(|scalar| values.push_scalar(&scalar)),
        }
    }

    /// Reading a large array can take longer than the pause between two cycles.
    fn copy(&self) -> Option<Arc<Record>> {
        let (copy, asked) = (Arc::new(self.record().blank()), Instant::now());
        let sent = self.send(Action::Copy(Arc::clone(&copy)), None);
        self.door().hand_over();
        while sent && asked.elapsed() < PATIENCE {
            if copy.cell(VERSION).load(Acquire) == 1 {
                return Some(copy);
            }
            std::thread::sleep(Duration::from_micros(50));
        }
        None
    }

    fn relink(&self, text: &[u8], role: Role, ticket: Option<WriteTicket>) -> Option<()> {
        let text = str::from_utf8(text).ok()?;
        let (record, written) = (self.record(), Written::parse(text, role));
        // A client may not choose what a record reaches in the plant.
        let has_signal = record.link(self.field.slot).route == link::Route::Signal;
        if record.is(DISP) || has_signal || self.field.is(FIXED) {
            return None;
        }
        let mut wiring = self.shared.wiring();
        let (link, port, constant) = match written {
            Written::Constant(elements) => {
                (link::Link::default(), None, elements.first().and_then(|text| number::float(text)))
            }
            Written::Channel(named) => {
                let (link, port) = wiring.connect(&self.shared, record, self.field, &named).ok()?;
                (link, port, None)
            }
            Written::Address(_) | Written::Json(_) => return None,
        };
        let port = port.map(|port| (link.target as usize, Some(port)));
        let port = port.or_else(|| wiring.port_of(record, self.field).map(|index| (index, None)));
        self.send(Action::Relink { link, port, constant }, ticket).then_some(())?;
        wiring.texts.insert((self.id, self.field.index), text.into());
        Some(())
    }

    /// False if it is refused at once. Text may name a state.
    pub fn put(&self, values: &Values, ticket: Option<WriteTicket>) -> bool {
        match self.field.kind {
            Type::Link(role) => {
                values.text(0).and_then(|text| self.relink(text, role, ticket)).is_some()
            }
            _ => self.send(Action::Write(Payload::new(values)), ticket),
        }
    }
}

impl Channel for Opened {
    fn shape(&self) -> Shape {
        Shape { kind: self.kind, capacity: self.record().capacity(self.field) }
    }

    fn read(&self, into: &mut Snapshot) {
        let record = self.record();
        let tries = if record.capacity(self.field) > LARGE { TRIES_IF_LARGE } else { TRIES };
        for _ in 0..tries {
            if record.consistent(|| self.look(record, into)).is_some() {
                return;
            }
            std::hint::spin_loop();
        }
        let copy = self.copy();
        self.look(copy.as_deref().unwrap_or(record), into);
        if copy.is_none() {
            into.alarm = Alarm::new(Status::Read, Severity::Invalid);
        }
    }

    fn metadata(&self) -> Metadata {
        self.shared.metadata(self.record(), self.field)
    }

    fn precision(&self) -> Option<i16> {
        self.shared.precision(self.record(), self.field)
    }

    fn write(&self, values: &Values, ticket: WriteTicket) {
        self.put(values, Some(ticket));
    }

    fn write_queue(&self) -> Option<u16> {
        // A new link is checked on the caller's thread, against what earlier writes have left.
        let is_link = matches!(self.field.kind, Type::Link(_));
        (!is_link && self.door().is_roomy()).then_some(self.record().owner)
    }

    fn write_text(&self, text: &[u8], ticket: WriteTicket) -> Option<WriteTicket> {
        if self.kind != Kind::Enum || matches!(self.field.kind, Type::Array { .. }) {
            return Some(ticket);
        }
        let scans = &self.shared.scan_names;
        let state =
            self.record().state_named(self.field, &Text::new(text), scans).or_else(|| {
                let period = super::period(str::from_utf8(text).ok()?)
                    .filter(|_| self.field.kind == Type::Scan)?;
                self.shared
                    .periods
                    .iter()
                    .position(|known| *known == Some(period))
                    .map(|at| at as u16)
            })?;
        let mut values = Values::default();
        values.push(Value::U16(state));
        self.write(&values, ticket);
        None
    }

    fn topic(&self) -> (Topic, &Watch) {
        (Topic { record: self.id, field: self.field.index }, &self.record().watch)
    }

    fn access(&self) -> Access {
        let group = String::from_utf8_lossy(self.record().text(ASG, 29).as_bytes()).into_owned();
        // ACKS and ACKT change only by acknowledgement. RTYP refuses each write by itself.
        let is_fixed = self.field.is(FIXED) || matches!(self.field.slot, ACKS | ACKT);
        let writable = !is_fixed || self.field.kind == Type::Rtyp;
        Access { group, level: u8::from(!self.field.is(OPERATOR)), writable }
    }
}
