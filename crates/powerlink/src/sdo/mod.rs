//! SDO client and server, for any transport.
//!
//! Both take the [`Sdo`](crate::wire::Sdo) of each frame from their peer, and give one whenever
//! the transport has room. Nothing is queued: a frame is made when it can leave, so it carries the
//! newest acknowledgement, and several acknowledgements become one.

mod assembly;
mod client;
mod sequence;
mod server;

use crate::wire::LEAST_MTU;
use tactum_core::Nanos;

pub use client::{Client, Failure, Refusal};
pub use server::{Objects, Server};

/// Bytes of IP, UDP and SDO headers that count towards the MTU.
const OVERHEAD: usize = 44;
/// The segment of the smallest MTU, which every device takes.
const MIN_SEGMENT: usize = 256;
const MAX_SEGMENT: usize = 1456;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The longest value, in bytes. A connection holds two buffers of about this size, and
    /// always has room for one full frame.
    pub capacity: usize,
    /// The asynchronous MTU of the network, 300 to 1500.
    pub mtu: u16,
    /// How long after a frame has left it is sent again. Allow for the peer's wait for the slot.
    pub resend: Nanos,
    /// How long a connection may make no progress.
    pub timeout: Nanos,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            capacity: MAX_SEGMENT,
            mtu: LEAST_MTU,
            resend: Nanos::from_millis(500),
            timeout: Nanos::from_secs(15),
        }
    }
}

impl Settings {
    fn segment(&self) -> usize {
        usize::from(self.mtu).saturating_sub(OVERHEAD).clamp(MIN_SEGMENT, MAX_SEGMENT)
    }

    /// For a value with its address, or a frame's data.
    fn room(&self) -> usize {
        (self.capacity + 4).max(1500)
    }
}
