//! Control loops: blocks, their wiring, and the files that describe them.

pub mod expression;

pub mod record;
