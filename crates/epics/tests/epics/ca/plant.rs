//! A provider whose records only hold what is written to them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tactum_core::signal::{ScalarType, Value};
use tactum_epics::ca::*;
use tactum_testkit::epics::Site;

pub const DOUBLE: Kind = Kind::Number(ScalarType::F64);

pub struct Record {
    name: String,
    topic: Topic,
    shape: Shape,
    pub watch: Watch,
    pub held: Mutex<Snapshot>,
    pub metadata: Mutex<Metadata>,
    /// Writes then stay here, unfinished.
    pub is_slow: AtomicBool,
    pub tickets: Mutex<Vec<WriteTicket>>,
    events: Events,
}

#[derive(Clone)]
pub struct Plant {
    records: Vec<Arc<Record>>,
    pub events: Events,
}

impl Plant {
    /// Scalars hold zero, and arrays nothing.
    pub fn new(queue: usize, records: &[(&str, Kind, usize)]) -> Self {
        let events = Events::new(queue).unwrap();
        let record = |(number, &(name, kind, capacity)): (u32, &(&str, Kind, usize))| {
            let mut held = Snapshot::default();
            match kind {
                _ if capacity > 1 => {}
                Kind::Number(of) => held.values.push(of.zero()),
                Kind::Enum => held.values.push(Value::U16(0)),
                Kind::Text { .. } => held.values.push_text(b""),
            }
            Arc::new(Record {
                name: name.into(),
                topic: Topic { record: number, field: 0 },
                shape: Shape { kind, capacity },
                watch: Watch::default(),
                held: held.into(),
                metadata: Mutex::default(),
                is_slow: false.into(),
                tickets: Mutex::default(),
                events: events.clone(),
            })
        };
        Self { records: (0..).zip(records).map(record).collect(), events }
    }

    pub fn of_doubles(names: &[&str]) -> Self {
        Self::new(4096, &names.iter().map(|name| (*name, DOUBLE, 1)).collect::<Vec<_>>())
    }

    pub fn record(&self, name: &str) -> &Record {
        self.records.iter().find(|record| record.name == name).unwrap()
    }

    pub fn serve(&self, site: &Site) -> Server {
        self.serve_with(config(site))
    }

    pub fn serve_with(&self, config: ServerConfig) -> Server {
        Server::start(Arc::new(self.clone()), self.events.clone(), config).unwrap()
    }
}

pub fn config(site: &Site) -> ServerConfig {
    let config = ServerConfig::from_variables(&|name| site.variable(name)).unwrap();
    ServerConfig { log: |line| println!("{line}"), ..config }
}

impl Record {
    pub fn set(&self, number: f64, mask: Mask) {
        let mut held = self.held.lock().unwrap();
        held.values.clear();
        (0..self.shape.capacity).for_each(|_| held.values.push(Value::F64(number)));
        self.post(&held, mask);
    }

    pub fn number(&self) -> Option<f64> {
        self.held.lock().unwrap().values.number(0).map(Value::as_f64)
    }

    fn post(&self, Snapshot { values, alarm, time }: &Snapshot, mask: Mask) {
        let is_short = self.shape.capacity == 1 && values.text(0).is_none();
        let value = values.scalar(0).filter(|_| is_short);
        if self.watch.wants(0) {
            self.events.post(
                &self.watch,
                &Update { topic: self.topic, mask, alarm: *alarm, time: *time, value },
            );
        }
    }
}

impl Provider for Plant {
    fn open(&self, record: &str, field: &str) -> Option<Box<dyn Channel>> {
        let found = self.records.iter().find(|one| one.name == record && field == "VAL")?;
        Some(Box::new(Opened(found.clone())))
    }
}

struct Opened(Arc<Record>);

impl Channel for Opened {
    fn shape(&self) -> Shape {
        self.0.shape
    }

    fn read(&self, into: &mut Snapshot) {
        into.clone_from(&self.0.held.lock().unwrap());
    }

    fn metadata(&self) -> Metadata {
        self.0.metadata.lock().unwrap().clone()
    }

    fn write(&self, values: &Values, ticket: WriteTicket) {
        let mut held = self.0.held.lock().unwrap();
        held.values = values.clone();
        self.0.post(&held, Mask::VALUE);
        match self.0.is_slow.load(Ordering::Relaxed) {
            true => self.0.tickets.lock().unwrap().push(ticket),
            false => ticket.finish(true),
        }
    }

    fn topic(&self) -> (Topic, &Watch) {
        (self.0.topic, &self.0.watch)
    }

    fn access(&self) -> Access {
        Access { group: self.0.name.clone(), level: 0, writable: true }
    }
}
