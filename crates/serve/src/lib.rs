//! The [HTTP server](http), and exporters that never hold up their caller.
//!
//! Each exporter has a thread, which inherits the policy and CPUs of the one that starts it, and a bounded
//! queue. A receiver that is absent or slow costs messages and gives a warning, nothing more.

pub mod http;
mod mqtt;
mod progress;
mod udp;

pub use mqtt::{Broker, MqttPublisher};
pub use progress::Delivery;
pub use udp::UdpSender;

use std::time::Duration;

/// Messages that may wait. Further ones are dropped.
pub const QUEUE_LENGTH: usize = 256;

pub trait Exporter: Send {
    /// Queues a message and returns at once. It allocates, so it is not for a real-time thread.
    fn send(&mut self, message: String);

    /// What went wrong since the last call, as "cause\nfix: …". An outage is reported once.
    fn warnings(&mut self) -> Vec<String>;

    /// Waits up to `patience` for the queue to empty, unless the receiver is known to be absent.
    fn flush(&mut self, patience: Duration) -> Delivery;
}
