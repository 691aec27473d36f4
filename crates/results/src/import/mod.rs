//! Other tools' output as results.
