//! Ports on the kernel's sockets, and their capture.

mod capture;
mod checks;
mod classic;
mod config;
mod error;
mod packet;
mod sender;
mod stamps;
mod udp;
mod xdp;

use std::os::fd::AsFd;

pub use capture::{Capture, CaptureTotals, Captured};
pub use config::PortConfig;
pub use error::{Obstacle, OpenError};
pub use packet::PacketPort;
use tactum_core::port::Port;
pub use udp::UdpPort;
pub use xdp::{XdpConfig, XdpPort};

/// A port with a descriptor that is ready while [`Port::receive`] has something to tell.
pub trait SocketPort: Port + AsFd {}

impl<P: Port + AsFd> SocketPort for P {}
