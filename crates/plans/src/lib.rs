//! Sequences of runs, and the session that carries them out and keeps the result.

mod checkpoint;
mod diagnose;
pub mod far;
pub mod plan;
mod prove;
mod search;
mod session;
pub mod study;

pub use diagnose::Diagnose;
pub use prove::{Proof, ProofError};
pub use search::Search;
pub use session::{Observer, Session, SessionError, Step};
