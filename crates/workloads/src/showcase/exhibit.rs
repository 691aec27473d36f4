//! Read-only values that are gathered afresh a few times a second.

use std::collections::HashMap;

use tactum_core::Nanos;
use tactum_core::live::{Point, PointKind};
use tactum_core::signal::{ScalarType, Value};

/// A point appears when it is first put here, and is invalid whenever it is left out.
#[derive(Default)]
pub struct Exhibit {
    pub(super) points: Vec<Point>,
    pub(super) values: Vec<Option<Value>>,
    by_name: HashMap<String, usize>,
}

impl Exhibit {
    /// Returns the point if it is new, to be described.
    pub fn put(
        &mut self,
        name: &str,
        kind: PointKind,
        scalar_type: ScalarType,
        value: Option<Value>,
    ) -> Option<&mut Point> {
        if let Some(position) = self.by_name.get(name) {
            let scalar_type = self.points[*position].scalar_type;
            self.values[*position] = value.and_then(|value| value.convert(scalar_type));
            return None;
        }
        self.by_name.insert(name.into(), self.points.len());
        self.values.push(value.and_then(|value| value.convert(scalar_type)));
        self.points.push(Point::new(name, kind, scalar_type));
        self.points.last_mut()
    }

    pub fn count(&mut self, name: &str, count: impl Into<Value>) {
        self.put(name, PointKind::Counter, ScalarType::U64, Some(count.into()));
    }

    pub fn flag(&mut self, name: &str, flag: Option<bool>) {
        self.put(name, PointKind::Status, ScalarType::Bool, flag.map(Value::Bool));
    }

    pub fn time(&mut self, name: &str, time: Option<Nanos>) {
        let seconds = time.map(|time| time.as_secs_f64().into());
        if let Some(new) = self.put(name, PointKind::Timing, ScalarType::F64, seconds) {
            new.unit = "s".into();
        }
    }

    pub(super) fn invalidate(&mut self) {
        self.values.fill(None);
    }
}
