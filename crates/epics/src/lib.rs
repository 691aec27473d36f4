//! EPICS: Channel Access, and record databases.
