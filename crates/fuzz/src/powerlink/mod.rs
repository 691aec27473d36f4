//! POWERLINK's files and frames, and captures.

mod files;
mod frames;
mod ip;
mod line;

pub use files::*;
pub use frames::*;
pub use ip::*;
