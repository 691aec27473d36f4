//! A network interface of this host or of the virtual wire.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use tactum_core::ethernet::{HEADER_LEN, MacAddress, TAG_LEN};
use tactum_sys::device::{Device, Timestamping};
use tactum_sys::socket::SocketKind;

use crate::port::{Obstacle, OpenError};
use crate::wire::WireEnd;

/// Name, index, address and MTU are as they were when it was looked up.
#[derive(Clone, Debug)]
pub struct Interface {
    name: String,
    index: u32,
    mac: MacAddress,
    mtu: u32,
    device: Arc<Device>,
    wire: Option<WireEnd>,
}

impl Interface {
    /// Needs no privilege, and changes nothing.
    pub fn host(name: &str) -> Result<Self, OpenError> {
        Self::look_up(name, SocketKind::UDP.open(), None)
    }

    /// Every Ethernet interface of this host.
    pub fn of_host() -> impl Iterator<Item = Self> {
        Self::host_names().into_iter().filter_map(|name| Self::host(&name).ok())
    }

    /// Of every kind. Unlike /sys/class/net, this follows the network namespace.
    pub fn host_names() -> Vec<String> {
        let table = std::fs::read("/proc/self/net/dev").unwrap_or_default();
        let name = |line: &str| line.split_once(':').map(|(name, _)| name.trim().to_owned());
        String::from_utf8_lossy(&table).lines().filter_map(name).collect()
    }

    pub fn wire(end: &WireEnd) -> Result<Self, OpenError> {
        Self::look_up(end.name(), end.socket(SocketKind::UDP), Some(end.clone()))
    }

    fn look_up(
        name: &str,
        socket: io::Result<OwnedFd>,
        wire: Option<WireEnd>,
    ) -> Result<Self, OpenError> {
        let read = || {
            let device = Device::new(socket?, name)?;
            io::Result::Ok((device.index()?, device.mac()?, device.mtu()?, Arc::new(device)))
        };
        match read() {
            Ok((index, Some(mac), mtu, device)) => {
                Ok(Self { name: name.into(), index, mac, mtu, device, wire })
            }
            Ok(_) => Err(OpenError::new(
                Obstacle::Unsupported,
                format!("{name} does not carry Ethernet frames"),
                "name an Ethernet interface; `ip link` shows them as `link/ether`",
            )),
            Err(error) if error.raw_os_error() == Some(libc::ENODEV) => Err(OpenError::new(
                Obstacle::Absent,
                format!("this host has no network interface {name:?}"),
                format!("name one of its interfaces: {}", Self::host_names().join(", ")),
            )),
            Err(error) => Err(OpenError::of_system(&format!("look up {name:?}"), &error, "")),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn index(&self) -> u32 {
        self.index
    }

    pub fn mac(&self) -> MacAddress {
        self.mac
    }

    pub fn mtu(&self) -> u32 {
        self.mtu
    }

    /// Of a frame with a VLAN tag, without the checksum.
    pub fn max_frame_len(&self) -> usize {
        self.mtu as usize + HEADER_LEN + TAG_LEN
    }

    pub fn wire_end(&self) -> Option<&WireEnd> {
        self.wire.as_ref()
    }

    /// Up, and with a carrier. One system call, which does not block.
    pub fn is_up(&self) -> bool {
        self.device.is_running().unwrap_or(false)
    }

    /// In Mbit/s. Unknown without a carrier; the virtual wire claims 10000.
    pub fn speed(&self) -> Option<u32> {
        self.device.speed().ok().flatten()
    }

    pub fn driver(&self) -> Option<String> {
        self.device.driver().ok()
    }

    pub fn timestamping(&self) -> Timestamping {
        self.device.timestamping().unwrap_or_default()
    }

    /// A new, unbound socket in the interface's namespace.
    pub fn socket(&self, kind: SocketKind) -> io::Result<OwnedFd> {
        self.wire.as_ref().map_or_else(|| kind.open(), |end| end.socket(kind))
    }

    pub(crate) fn namespace(&self) -> Option<BorrowedFd<'_>> {
        self.wire.as_ref().map(WireEnd::namespace)
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }
}

impl WireEnd {
    /// Takes this end down, so that the other loses its carrier, or brings it up again.
    pub fn set_link_up(&self, up: bool) -> io::Result<()> {
        Device::new(self.socket(SocketKind::UDP)?, self.name())?.set_up(up)
    }
}
