//! Frames against RTC-Testbench's captures, and endpoints over the simulated wire.

mod bench;
mod captures;
mod faults;
mod schedule;
