//! The machine under test: facts, audit, loads and tracing.
