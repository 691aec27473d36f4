//! The cycle engine.
