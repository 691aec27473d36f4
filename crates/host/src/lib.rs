//! The machine under test: facts, audit, loads and tracing.

pub mod audit;
pub mod facts;
pub mod free_memory;
pub mod machine;
pub mod watch;
pub mod load;
pub mod trace;
