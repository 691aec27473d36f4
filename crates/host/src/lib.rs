//! The machine under test: facts, audit, loads and tracing.

pub mod audit;
pub mod changes;
pub mod facts;
pub mod free_memory;
pub mod load;
pub mod machine;
pub mod ptp;
pub mod trace;
pub mod tune;
pub mod watch;
