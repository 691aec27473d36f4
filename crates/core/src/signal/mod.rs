//! Named, typed signals: what a fieldbus, a device and a control loop hand to each other.

mod image;
mod value;

pub use image::{Direction, DuplicateSignal, ProcessImage, SignalId, SignalSpec};
pub use value::{ScalarType, Value, ValueError};
