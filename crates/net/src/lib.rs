//! The virtual wire.
