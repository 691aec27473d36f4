//! A loop that runs.
//!
//! A [`Panel`] is the ordinary threads' side of it, and starts one [`Runner`] for each thread. A
//! runner does no waiting: a [`LoopTask`] puts it on the cycle engine, and anything else that has
//! a cycle of its own may call it instead.

mod crossing;
mod launch;
mod log;
mod orders;
mod outlet;
mod outputs;
mod panel;
mod points;
mod program;
mod replay;
mod runner;
mod saved;
mod sequencer;
mod status;
mod task;
mod tuning;
mod watch;

pub use launch::{Launch, RecordTo, Started};
pub use log::{Entry, Kind};
pub use panel::{Panel, Totals};
pub use replay::Replay;
pub use runner::{Beat, Runner};
pub use task::{LoopTask, simulate};
pub use watch::{Rescue, Watch};
