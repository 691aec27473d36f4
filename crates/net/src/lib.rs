//! Interfaces, ports on AF_PACKET, AF_XDP and UDP, and the virtual wire.

mod interface;
mod netlink;
mod port;
mod refusal;
pub mod setup;
mod tap;
mod wire;

pub use interface::Interface;
pub use port::{
    Capture, CaptureTotals, Captured, Obstacle, OpenError, PacketPort, PortConfig, SocketPort,
    UdpPort, XdpConfig, XdpPort,
};

pub use tactum_sys::socket::SocketKind;
pub use tap::{Tap, TapConfig};
pub use wire::{EndConfig, VirtualWire, WireConfig, WireEnd};
