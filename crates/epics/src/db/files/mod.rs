//! The files that describe a database: macros, `.db` and template files, substitution files and
//! start-up scripts. Nothing here knows a record type.

mod database;
mod file;
mod lines;
mod macros;
mod script;
mod substitutions;

pub use database::{Parser, Statement, Word};
pub use file::{File, Files, Spot};
pub use lines::Lines;
pub use macros::Macros;
pub use script::words;
pub use substitutions::rows;
