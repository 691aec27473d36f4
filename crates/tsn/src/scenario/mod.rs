//! What one end of a test sends and expects: RTC-Testbench's settings as plain data.

mod class;
mod global;
mod kind;
mod security;

pub use class::{Class, Protocol, Threads, Udp, Workload, Xdp};
pub use global::{
    ClockId, Debugging, HistogramFile, JsonExport, Log, LogLevel, MqttExport, Placement, Role,
    Scenario,
};
pub use kind::Kind;
pub use security::{Cipher, Secret, Security, SecurityMode};
