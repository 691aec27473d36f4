//! A TAP device that stands in for an interface on which the kernel must not send by itself.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, BorrowedFd};

use tactum_sys::device::Device;
use tactum_sys::socket::SocketKind;
use tactum_sys::tap;

use crate::netlink::Netlink;
use crate::{Interface, Obstacle, OpenError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TapConfig<'a> {
    pub name: &'a str,
    pub address: Ipv4Addr,
    pub prefix_len: u8,
    pub mtu: u16,
}

/// It vanishes with this value, and so at the latest with the process. No call blocks.
#[derive(Debug)]
pub struct Tap(File);

impl Tap {
    /// In the namespace of `interface`, and with its MAC address. An end of the virtual wire
    /// gives up its own IP address.
    pub fn create(interface: &Interface, config: &TapConfig) -> Result<Self, OpenError> {
        let name = config.name;
        if interface.wire_end().is_none() {
            check_kernel_keeps_out(interface.name())?;
        }
        Self::set_up(interface, config).map_err(|error| match error.raw_os_error() {
            Some(libc::EBUSY) => OpenError::new(
                Obstacle::Invalid,
                format!("there is an interface {name:?} already"),
                "choose another name for the TAP device",
            ),
            Some(libc::EINVAL) => OpenError::new(
                Obstacle::Invalid,
                format!("a TAP device cannot be called {name:?}"),
                "choose a name of up to 15 letters and digits",
            ),
            Some(libc::ENOENT | libc::ENODEV) => OpenError::new(
                Obstacle::Unsupported,
                "this host has no /dev/net/tun for a TAP device".into(),
                "`sudo modprobe tun`; give a container `--device /dev/net/tun`",
            ),
            _ => OpenError::of_system(
                &format!("make the TAP device {name}"),
                &error,
                "cap_net_admin",
            ),
        })
    }

    fn set_up(interface: &Interface, config: &TapConfig) -> io::Result<Self> {
        let descriptor = interface.wire_end().map_or_else(tap::open, |end| end.open_tap())?;
        tap::create(&descriptor, config.name)?;
        let index = Device::new(interface.socket(SocketKind::UDP)?, config.name)?.index()?;
        let netlink = Netlink::new(interface.socket(SocketKind::ROUTE)?);
        if interface.wire_end().is_some() {
            netlink.ignore_ipv4(interface.index())?;
        }
        netlink.set_mac_and_mtu(index, interface.mac().0, config.mtu.into())?;
        netlink.silence_ipv6(index)?;
        netlink.add_address(index, config.address, config.prefix_len)?;
        netlink.set_up(index)?;
        Ok(Self(descriptor.into()))
    }

    /// The next frame that the kernel wants sent. An error means that the device was deleted.
    pub fn receive<'a>(&self, buffer: &'a mut [u8]) -> io::Result<Option<&'a [u8]>> {
        match (&self.0).read(buffer) {
            Ok(len) => Ok(buffer.get(..len)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Gives the kernel a frame. While the device is down, it is lost as on any other.
    pub fn deliver(&self, frame: &[u8]) {
        let _ = (&self.0).write(frame);
    }
}

impl AsFd for Tap {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The kernel answers for any of its addresses on any interface, unless it checks the way back.
fn check_kernel_keeps_out(interface: &str) -> Result<(), OpenError> {
    let is_off = |name| {
        let setting = std::fs::read_to_string(format!("/proc/sys/net/ipv4/conf/{name}/rp_filter"));
        setting.is_ok_and(|value| value.trim() == "0")
    };
    if is_off("all") && is_off(interface) {
        return Err(OpenError::new(
            Obstacle::Unsupported,
            format!("the kernel would answer ARP for the TAP device on {interface}, out of turn"),
            format!("`sudo sysctl net/ipv4/conf/{interface}/rp_filter=1`"),
        ));
    }
    Ok(())
}
