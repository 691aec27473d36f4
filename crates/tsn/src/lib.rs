//! The TSN traffic testbench, compatible with RTC-Testbench on the wire and in its files.

pub mod adapt;
pub mod check;
pub mod endpoint;
pub mod frame;
pub mod peer;
pub mod scenario;
mod security;
pub mod setup;
