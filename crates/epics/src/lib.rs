//! EPICS: Channel Access, and record databases.

pub mod ca;
