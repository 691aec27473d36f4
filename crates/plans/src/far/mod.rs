//! An end of a workload on another machine, reached through the user's own `ssh`.
//!
//! The near end logs in once, and starts this program there with [`AGENT_ARGUMENT`]. The two then
//! exchange lines on its standard input and output: a greeting with the version, an [`Order`],
//! and a start and a stop for each run. Each also sends heartbeats, and gives the other up when
//! those stay away.

mod agent;
mod channel;
pub mod fuzzing;
mod job;
mod link;
mod messages;
mod ssh;

pub use agent::Agent;
pub use job::{Far, FarLoads, Summons};
pub use messages::{FarError, Order, Ready, SentFile};
pub use ssh::Ssh;

/// The hidden first argument that makes the program a far end. Every version must know it.
pub const AGENT_ARGUMENT: &str = "--far-end";
/// The check that fails if a far end did not last as long as the near one.
pub const LOST_CHECK: &str = "far ends lost";
const VERSION: &str = env!("CARGO_PKG_VERSION");
