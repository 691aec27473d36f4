//! Control loops: blocks, their wiring, and the files that describe them.
//!
//! A [`BlockType`] or [`DeviceType`] is declared once, with a [`Schema`], and kept in a
//! [`Registry`]. A [`Bench`] builds some of them from YAML text and steps them, without a loop.

mod assembly;
mod bench;
mod block;
pub mod blocks;
mod by_state;
mod cycle;
pub mod describe;
mod device;
mod devices;
pub mod expression;
pub mod file;
pub mod marte;
pub mod plugin;
pub mod runtime;

mod gate;
mod parameters;
mod problem;
pub mod record;
mod registry;
mod schema;
mod setup;
mod signal;

pub use bench::Bench;
pub use block::{Block, BlockType};
pub use cycle::{Cycle, Mode};
pub use device::{Device, DevicePlan, DeviceType, Opening, Wakeup};
pub use gate::Safe;
pub use parameters::Parameters;
pub use problem::Problem;
pub use registry::Registry;
pub use schema::{DefaultValue, Parameter, Port, Schema};
pub use setup::{Setup, Wire};
pub use signal::{Input, Output, Shape, Signals};
pub use tactum_core::signal::{ScalarType, Value};
