//! CORBA events: timing their way through a channel, and a loop's device for them.

mod bridge;
mod device;
mod job;
mod relay;

pub use bridge::serve_beside;
pub use device::device;
pub use job::EventsJob;
pub use relay::carrier;
