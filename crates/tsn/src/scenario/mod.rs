//! What one end of a test sends and expects: RTC-Testbench's settings as plain data.

mod class;
mod combine;
mod global;
mod keys;
mod kind;
mod read;
mod security;
mod setting;
mod validate;

pub use class::{Class, Protocol, Threads, Udp, Workload, Xdp};
pub use global::{
    ClockId, Debugging, HistogramFile, JsonExport, Log, LogLevel, MqttExport, Placement, Role,
    Scenario,
};
pub use kind::Kind;
pub use read::{Origin, ScenarioFile};
pub use security::{Cipher, Secret, Security, SecurityMode};
