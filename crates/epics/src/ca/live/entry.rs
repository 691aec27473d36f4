//! One point of a workload as a record: its fields, its alarm, and what was last posted.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use tactum_core::live::{Live, Point, PointKind, Reading};
use tactum_core::signal::{ScalarType, Value};
use tactum_core::sync::lock;

use super::LiveSettings;
use crate::ca::{
    Alarm, Events, Kind, Mask, Metadata, Scalar, Severity, Status, Topic, Update, Watch,
};

// The fields that change.
pub(super) const VAL: u16 = 0;
pub(super) const SEVR: u16 = 1;
pub(super) const STAT: u16 = 2;

pub(super) struct Entry {
    pub number: u32,
    pub name: String,
    pub point: Point,
    pub writable: bool,
    pub watch: Watch,
    /// The workload and the point's position in it, unless that has ended.
    pub source: Mutex<Option<(Arc<dyn Live>, usize)>>,
    /// Kept while there are subscribers.
    posted: Mutex<Option<Reading>>,
    deadband: f64,
    precision: i16,
}

impl Entry {
    pub fn new(number: u32, name: String, point: &Point, settings: &LiveSettings) -> Self {
        Self {
            number,
            name,
            point: point.clone(),
            writable: settings.allows_writing(point),
            watch: Watch::default(),
            source: Mutex::default(),
            posted: Mutex::default(),
            deadband: settings.deadband(point),
            precision: if point.kind == PointKind::Timing { 8 } else { settings.precision },
        }
    }

    pub fn states(&self) -> Vec<String> {
        match self.point.scalar_type {
            ScalarType::Bool if self.point.choices.is_empty() => {
                vec!["false".into(), "true".into()]
            }
            _ => self.point.choices.clone(),
        }
    }

    pub fn kind(&self) -> Kind {
        match self.point.scalar_type {
            _ if !self.point.choices.is_empty() => Kind::Enum,
            ScalarType::Bool => Kind::Enum,
            // CHAR has no sign.
            ScalarType::I8 => Kind::Number(ScalarType::I16),
            other => Kind::Number(other),
        }
    }

    /// A value of the point in the type of [`Entry::kind`].
    pub fn served(&self, value: Value) -> Value {
        let to = if let Kind::Number(to) = self.kind() { to } else { ScalarType::U16 };
        value.convert(to).unwrap_or(to.zero())
    }

    /// The type of record that would do its job in an IOC.
    pub fn record_type(&self) -> &'static str {
        let [input, output] = match self.point.scalar_type {
            _ if self.point.len > 1 => ["waveform"; 2],
            _ if !self.point.choices.is_empty() => ["mbbi", "mbbo"],
            ScalarType::Bool => ["bi", "bo"],
            ScalarType::F32 | ScalarType::F64 => ["ai", "ao"],
            ScalarType::U32 | ScalarType::I64 | ScalarType::U64 => ["int64in", "int64out"],
            _ => ["longin", "longout"],
        };
        if self.writable { output } else { input }
    }

    pub fn metadata(&self) -> Metadata {
        let ends = |range: &Option<RangeInclusive<f64>>, none: f64| {
            let finite = |end: f64| if end.is_finite() { end } else { none };
            range
                .as_ref()
                .map_or((none, none), |range| (finite(*range.start()), finite(*range.end())))
        };
        // Displays take two zeros for no limits, and cannot show a range with an open end.
        let (low, high) = ends(&self.point.limits, f64::NAN);
        let limits = if low <= high { (low, high) } else { (0.0, 0.0) };
        Metadata {
            units: self.point.unit.clone(),
            precision: Some(self.precision),
            display: limits,
            control: limits,
            warning: ends(&self.point.warning, f64::NAN),
            alarm: ends(&self.point.alarm, f64::NAN),
            states: self.states(),
            unnamed_state: Some("Illegal Value"),
            record_type: self.record_type(),
            ..Metadata::default()
        }
    }

    pub fn read(&self) -> Reading {
        let source = lock(&self.source).clone();
        source.and_then(|(live, point)| live.read(&[point]).pop()).unwrap_or_else(|| Reading {
            values: vec![self.point.scalar_type.zero(); self.point.len],
            valid: false,
            cycle: 0,
            time: SystemTime::now(),
        })
    }

    pub fn alarm(&self, reading: &Reading) -> Alarm {
        if !reading.valid {
            return Alarm::new(Status::Undefined, Severity::Invalid);
        }
        let outside = |range: &Option<RangeInclusive<f64>>, below, above, severity| {
            let (range, mut numbers) =
                (range.as_ref()?, reading.values.iter().map(|value| value.as_f64()));
            let stray = numbers.find(|number| !range.contains(number))?;
            Some(Alarm::new(if stray < *range.start() { below } else { above }, severity))
        };
        let major = outside(&self.point.alarm, Status::Lolo, Status::Hihi, Severity::Major);
        major
            .or_else(|| outside(&self.point.warning, Status::Low, Status::High, Severity::Minor))
            .unwrap_or_default()
    }

    /// Drops what was last posted, unless a subscriber has come meanwhile.
    pub fn forget(&self) {
        lock(&self.posted).take_if(|_| !self.watch.any());
    }

    /// For a reading that a client is about to get. All subscribers have to start from the same
    /// one, or some could miss a change back.
    pub fn share(&self, reading: &Reading, events: &Events) {
        if self.watch.any() {
            lock(&self.posted).get_or_insert_with(|| reading.clone());
            self.publish(reading, events);
        }
    }

    /// Tells the subscribers whatever is new in a reading.
    pub fn publish(&self, reading: &Reading, events: &Events) {
        let mut posted = lock(&self.posted);
        let Some(last) = &mut *posted else { return };
        // Two threads read, so the later call may bring the older cycle.
        if reading.cycle < last.cycle && reading.time < last.time {
            return;
        }
        let moved = |(old, new): (&Value, &Value)| match (new.as_f64() - old.as_f64()).abs() {
            _ if old.to_bits() == new.to_bits() => false,
            distance => self.deadband == 0.0 || distance.is_nan() || distance > self.deadband,
        };
        let (alarm, time) = (self.alarm(reading), reading.time.into());
        let post = |field, mask, value: Option<Value>| {
            let (topic, value) = (Topic { record: self.number, field }, value.map(Scalar::Number));
            if self.watch.wants(field) {
                events.post(&self.watch, &Update { topic, mask, alarm, time, value });
            }
        };
        let mut mask = if last.values.iter().zip(&reading.values).any(moved) {
            Mask::CHANGE
        } else {
            Mask::NONE
        };
        if alarm != self.alarm(last) {
            mask = mask | Mask::ALARM;
            post(SEVR, Mask::CHANGE | Mask::ALARM, Some(Value::U16(alarm.severity as u16)));
            post(STAT, Mask::CHANGE | Mask::ALARM, Some(Value::U16(alarm.status.into())));
        }
        if mask != Mask::NONE {
            post(VAL, mask, reading.values.first().map(|value| self.served(*value)));
            last.clone_from(reading);
        }
        (last.cycle, last.time) = (reading.cycle, reading.time);
    }
}
