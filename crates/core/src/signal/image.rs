//! The present value of every signal.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{ScalarType, Value};

/// As the controller sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the plant.
    Input,
    /// To the plant.
    Output,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SignalSpec {
    pub name: String,
    pub direction: Direction,
    /// What stands in for the signal while it is invalid. Its type is the signal's.
    pub safe: Value,
}

/// A signal's position among the specs that its image was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SignalId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("two signals are called `{0}`\nfix: rename one")]
pub struct DuplicateSignal(pub String);

/// Signals start invalid. Nothing allocates once the image exists, and clones share the names.
/// The id of another, larger image panics.
#[derive(Clone, Debug)]
pub struct ProcessImage {
    specs: Arc<[SignalSpec]>,
    by_name: Arc<BTreeMap<String, SignalId>>,
    cells: Box<[Cell]>,
}

#[derive(Clone, Copy, Debug)]
struct Cell {
    value: Value,
    valid: bool,
}

impl SignalSpec {
    pub const fn scalar_type(&self) -> ScalarType {
        self.safe.scalar_type()
    }
}

impl ProcessImage {
    pub fn new(specs: Vec<SignalSpec>) -> Result<Self, DuplicateSignal> {
        let mut by_name = BTreeMap::new();
        for (id, spec) in (0..).zip(&specs) {
            if by_name.insert(spec.name.clone(), SignalId(id)).is_some() {
                return Err(DuplicateSignal(spec.name.clone()));
            }
        }
        let cells = specs.iter().map(|spec| Cell { value: spec.safe, valid: false }).collect();
        Ok(Self { specs: specs.into(), by_name: by_name.into(), cells })
    }

    pub fn find(&self, name: &str) -> Option<SignalId> {
        self.by_name.get(name).copied()
    }

    pub fn spec(&self, id: SignalId) -> &SignalSpec {
        &self.specs[id.0 as usize]
    }

    pub fn signals(&self) -> impl ExactSizeIterator<Item = (SignalId, &SignalSpec)> {
        self.specs.iter().enumerate().map(|(id, spec)| (SignalId(id as u32), spec))
    }

    /// `None` while the signal is invalid.
    #[inline]
    pub fn get(&self, id: SignalId) -> Option<Value> {
        let cell = self.cells[id.0 as usize];
        cell.valid.then_some(cell.value)
    }

    /// The safe value while the signal is invalid.
    #[inline]
    pub fn get_or_safe(&self, id: SignalId) -> Value {
        self.cells[id.0 as usize].value
    }

    /// [Converts](Value::convert) to the signal's type. NaN and infinity make the signal invalid.
    #[inline]
    pub fn set(&mut self, id: SignalId, value: impl Into<Value>) {
        let cell = &mut self.cells[id.0 as usize];
        let value: Value = value.into();
        let is_finite = |value: &Value| match value {
            Value::F32(_) | Value::F64(_) => value.as_f64().is_finite(),
            _ => true,
        };
        let converted =
            Some(value).filter(is_finite).and_then(|v| v.convert(cell.value.scalar_type()));
        match converted.filter(is_finite) {
            Some(value) => *cell = Cell { value, valid: true },
            None => self.invalidate(id),
        }
    }

    #[inline]
    pub fn invalidate(&mut self, id: SignalId) {
        self.cells[id.0 as usize] = Cell { value: self.spec(id).safe, valid: false };
    }

    pub fn invalidate_all(&mut self, direction: Direction) {
        for (cell, spec) in self.cells.iter_mut().zip(&*self.specs) {
            if spec.direction == direction {
                *cell = Cell { value: spec.safe, valid: false };
            }
        }
    }

    /// Takes over the values of a clone, without allocating.
    pub fn copy_from(&mut self, clone: &Self) {
        self.cells.copy_from_slice(&clone.cells);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn valve() -> SignalSpec {
        SignalSpec { name: "valve".into(), direction: Direction::Output, safe: Value::U8(7) }
    }

    #[test]
    fn an_invalid_signal_shows_its_safe_value() {
        let mut image = ProcessImage::new(vec![valve()]).unwrap();
        let id = image.find("valve").unwrap();
        assert_eq!((image.get(id), image.get_or_safe(id)), (None, Value::U8(7)));
        for spoiled in [f64::NAN, f64::INFINITY] {
            image.set(id, 300.0);
            image.invalidate_all(Direction::Input);
            assert_eq!(image.get(id), Some(Value::U8(255)));
            image.set(id, spoiled);
            assert_eq!((image.get(id), image.get_or_safe(id)), (None, Value::U8(7)));
        }
    }

    #[test]
    fn a_name_is_used_once() {
        assert_eq!(ProcessImage::new(vec![valve(), valve()]).unwrap_err().0, "valve");
    }
}
