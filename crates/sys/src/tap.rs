//! TAP devices: network interfaces whose wire is a descriptor.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::fs::{Mode, OFlags};

use crate::checked;

/// A descriptor for [`create`], in the calling thread's network namespace. It never blocks.
/// Async-signal-safe.
pub fn open() -> io::Result<OwnedFd> {
    let flags = OFlags::RDWR | OFlags::CLOEXEC | OFlags::NONBLOCK;
    Ok(rustix::fs::open(c"/dev/net/tun", flags, Mode::empty())?)
}

/// Makes a new interface, which lasts as long as the descriptor. It never takes over an old one.
pub fn create(descriptor: &OwnedFd, name: &str) -> io::Result<()> {
    // The kernel would cut a long name short, and choose one for an empty name or a pattern.
    if !(1..libc::IFNAMSIZ).contains(&name.len()) || name.contains(['\0', '%']) {
        return Err(io::Error::from_raw_os_error(libc::EINVAL));
    }
    // SAFETY: `ifreq` is plain data, for which all zeroes are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name.iter_mut().zip(name.bytes()).for_each(|(room, byte)| *room = byte as _);
    request.ifr_ifru.ifru_flags = (libc::IFF_TAP | libc::IFF_NO_PI | libc::IFF_TUN_EXCL) as _;
    // SAFETY: the command takes an `ifreq`, which outlives the call.
    checked(unsafe { libc::ioctl(descriptor.as_raw_fd(), libc::TUNSETIFF as _, &raw mut request) })
        .map(drop)
}
