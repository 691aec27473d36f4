//! The cycle engine.
//!
//! A [`Task`] is the work. An [`Engine`] wakes it as its [`Timing`] says, on a real or virtual
//! [`Timebase`], and measures it; ordinary threads follow through a [`Monitor`]. A [`CycleThread`]
//! gives an engine a real-time thread, and a [`Process`] may have any number of those.

mod cpus;
mod engine;
mod guard;
mod lockstep;
mod monitor;
mod placement;
mod process;
mod refusal;
mod task;
mod thread;
mod tick;
mod timebase;
mod timing;
mod waiter;

pub use cpus::Cpus;
pub use engine::Engine;
pub use lockstep::{Simulated, run_in_lockstep};
pub use monitor::{Counts, LateCycle, LateCycles, Monitor, SeriesReader, SeriesWriter};
pub use placement::{Granted, Placement, Scheduler};
pub use process::Process;
pub use refusal::Refusal;
pub use task::{Cycle, Task, Wake};
pub use thread::{CycleThread, Ended, Spent};
pub use timebase::{RealTime, Timebase, VirtualTime};
pub use timing::{Length, Pace, Timing, Wait};
