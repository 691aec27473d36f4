//! Sequences of runs, and the session that carries them out and keeps the result.

mod checkpoint;
mod search;
mod session;
pub mod study;

pub use search::Search;
pub use session::{Observer, Session, SessionError, Step};
