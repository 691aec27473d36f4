//! Puts each kind of work on the engine and fills a result.
//!
//! A workload implements [`Job`]: it supplies one [`End`] per real-time thread. The [`Rig`] does
//! the rest in the same way for all: threads, tracing, watching the host, and the common fields.

pub mod control;
mod epics_device;
pub mod events;
pub mod ioc;
mod job;
mod measurement;
pub mod pins;
pub mod powerlink;
mod rig;
pub mod rpc;
mod showcase;
mod socket;
mod timer;
pub mod tsn;
mod work;

pub use epics_device::epics_device;
pub use job::{Board, End, Job, Probe, ThreadOptions};
pub use measurement::{Measurement, Progress};
pub use rig::{Rig, RigOptions};
pub use showcase::{Exhibit, Showcase};
pub use timer::TimerJob;
pub use work::StandIn;
