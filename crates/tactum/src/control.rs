//! Your own blocks and devices for control loops.
//!
//! Declare each type with a [`Schema`], add it to the [`registry`], and hand that to [`main`]. Your
//! program is then the whole `tactum` command, and its loop files may name your types:
//!
//! ```no_run
//! use tactum::control::{self, Block, BlockType, Cycle, Input, Output, Parameter, Port};
//! use tactum::control::{Schema, Shape, Signals};
//!
//! struct Power(Input, Output);
//!
//! impl Block for Power {
//!     type Tuning = f64;
//!
//!     fn step(&mut self, exponent: &f64, _: &Cycle, signals: &mut Signals) {
//!         match signals.get(self.0) {
//!             Some(base) => signals.set(self.1, base.powf(*exponent)),
//!             None => signals.invalidate(self.1),
//!         }
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     let schema = Schema::new("power", "Raises a signal to a power.")
//!         .input(Port::new("input", "The base."))
//!         .parameter(Parameter::number("exponent", "The power.").default(2).tunable())
//!         .output("", "The result.");
//!     let power = BlockType::new(
//!         schema,
//!         |parameters| Ok(parameters.number("exponent")),
//!         |setup, _| Ok(Power(setup.input("input"), setup.output("", Shape::NUMBER))),
//!     );
//!     control::main(control::registry().add_block(power))
//! }
//! ```
//!
//! A [`Bench`] steps blocks in a unit test. `examples/control.rs` adds a device too.

use std::process::ExitCode;

pub use tactum_control::{
    Bench, Block, BlockType, Cycle, DefaultValue, Device, DevicePlan, DeviceType, Input, Mode,
    Opening, Output, Parameter, Parameters, Port, Problem, Registry, Safe, ScalarType, Schema,
    Setup, Shape, Signals, Value, Wakeup, Wire,
};
pub use tactum_core::Instant;
/// As the program's global allocator, it makes every result count the allocations in the cycle.
pub use tactum_sys::allocator::CountingAllocator;

/// The built-in blocks and devices.
pub fn registry() -> Registry {
    tactum_workloads::control::registry()
}

/// The `tactum` command, with these types of blocks and devices.
///
/// Call it at the start of `main`, and always with the same types: the supervisor and the other
/// child processes are your program again.
pub fn main(registry: &Registry) -> ExitCode {
    crate::cli::entry::main(registry)
}
