//! Sockets that the standard library cannot make or bind.
//!
//! They are plain descriptors: wrap one in a `UdpSocket`, or in a `File` to read and write frames.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;

use rustix::net::sockopt;

use crate::checked;

/// The three arguments of `socket(2)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SocketKind {
    pub domain: i32,
    pub style: i32,
    pub protocol: i32,
}

impl SocketKind {
    pub const UDP: Self = Self::new(libc::AF_INET, libc::SOCK_DGRAM, 0);
    /// Configures links, addresses and queueing.
    pub const ROUTE: Self = Self::new(libc::AF_NETLINK, libc::SOCK_RAW, libc::NETLINK_ROUTE);
    /// The netlink families that are looked up by name, such as `ethtool` and `netdev`.
    pub const GENERIC: Self = Self::new(libc::AF_NETLINK, libc::SOCK_RAW, libc::NETLINK_GENERIC);
    /// Whole Ethernet frames. It receives nothing until [`bind_to_link`].
    pub const PACKET: Self = Self::new(libc::AF_PACKET, libc::SOCK_RAW, 0);

    pub const fn new(domain: i32, style: i32, protocol: i32) -> Self {
        Self { domain, style, protocol }
    }

    /// ICMP: a raw socket, or else the echo-only kind that `net.ipv4.ping_group_range` permits.
    pub const fn icmp(ipv6: bool, raw: bool) -> Self {
        let style = if raw { libc::SOCK_RAW } else { libc::SOCK_DGRAM };
        if ipv6 {
            Self::new(libc::AF_INET6, style, libc::IPPROTO_ICMPV6)
        } else {
            Self::new(libc::AF_INET, style, libc::IPPROTO_ICMP)
        }
    }

    /// Opens a socket in the calling thread's network namespace. Async-signal-safe.
    pub fn open(self) -> io::Result<OwnedFd> {
        let Self { domain, style, protocol } = self;
        // SAFETY: the call takes no pointers.
        let socket =
            checked(unsafe { libc::socket(domain, style | libc::SOCK_CLOEXEC, protocol) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(socket as _) })
    }
}

pub fn bind(socket: impl AsFd, address: SocketAddr) -> io::Result<()> {
    Ok(rustix::net::bind(socket, &address)?)
}

/// Ties a packet socket to an interface, and to one EtherType or else to all.
pub fn bind_to_link(socket: impl AsFd, index: u32, ether_type: Option<u16>) -> io::Result<()> {
    let address = libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: ether_type.unwrap_or(libc::ETH_P_ALL as u16).to_be(),
        sll_ifindex: index as i32,
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 0,
        sll_addr: [0; 8],
    };
    let (socket, size) = (socket.as_fd().as_raw_fd(), size_of_val(&address) as libc::socklen_t);
    // SAFETY: pointer and size describe `address`, which outlives the call.
    checked(unsafe { libc::bind(socket, (&raw const address).cast(), size) }).map(drop)
}

/// After this time without data, a read fails with `WouldBlock`.
pub fn set_receive_timeout(socket: impl AsFd, timeout: Duration) -> io::Result<()> {
    Ok(sockopt::set_socket_timeout(socket, sockopt::Timeout::Recv, Some(timeout))?)
}

/// Has the kernel add its reason in words to a refusal on a netlink socket.
pub fn ask_for_reasons(socket: impl AsFd) -> io::Result<()> {
    crate::sockopt::set(socket, libc::SOL_NETLINK, libc::NETLINK_EXT_ACK, &1_i32)
}

/// Whether an error only means that a queue on the way to the wire is full.
pub fn is_congestion(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::ENOBUFS)
}

/// The user whose process is at the other end of a Unix socket.
pub fn peer_user(socket: impl AsFd) -> io::Result<u32> {
    // The process id is zero for a peer in another PID namespace, which `rustix` cannot hold.
    let [_process, user, _group] =
        crate::sockopt::get(socket, libc::SOL_SOCKET, libc::SO_PEERCRED)?;
    Ok(user)
}

/// The user that a peer sees.
pub fn own_user() -> u32 {
    rustix::process::geteuid().as_raw()
}
