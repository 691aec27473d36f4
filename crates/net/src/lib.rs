//! The virtual wire.

mod netlink;
mod refusal;
mod wire;

pub use refusal::WireError;
pub use tactum_sys::socket::SocketKind;
pub use wire::{EndConfig, VirtualWire, WireConfig, WireEnd};
