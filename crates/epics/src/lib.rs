//! EPICS: Channel Access, and record databases.

pub mod ca;
pub mod calc;
pub mod db;
mod quotes;
