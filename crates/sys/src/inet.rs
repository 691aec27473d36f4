//! What IPv4 servers and clients need beyond the standard library.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, TcpStream, UdpSocket};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

/// A non-blocking socket on a port that others may bind too. All of them get a broadcast, but
/// only one gets a datagram to the host's own address.
pub fn shared_udp(address: SocketAddrV4) -> io::Result<UdpSocket> {
    let socket = net::socket_with(AddressFamily::INET, SocketType::DGRAM, FLAGS, None)?;
    sockopt::set_socket_reuseaddr(&socket, true)?;
    net::bind(&socket, &address)?;
    Ok(socket.into())
}

/// A non-blocking stream, which becomes writable once it is connected or has failed.
pub fn begin_connecting(address: SocketAddrV4) -> io::Result<TcpStream> {
    let socket = net::socket_with(AddressFamily::INET, SocketType::STREAM, FLAGS, None)?;
    match net::connect(&socket, &address) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket.into()),
        Err(error) => Err(error.into()),
    }
}

/// Has the kernel find out, at its own pace, if the other end has vanished.
pub fn keep_alive(stream: &TcpStream) -> io::Result<()> {
    Ok(sockopt::set_socket_keepalive(stream, true)?)
}

/// The address and the broadcast address of each interface that is up and has both.
pub fn broadcast_networks() -> io::Result<Vec<(Ipv4Addr, Ipv4Addr)>> {
    let mut first = std::ptr::null_mut();
    // SAFETY: `first` outlives the call.
    crate::checked(unsafe { libc::getifaddrs(&raw mut first) })?;
    let ipv4 = |address: *mut libc::sockaddr| {
        // SAFETY: the list holds null or whole addresses, each of the size that its family says.
        let raw = unsafe {
            address.as_ref().filter(|any| i32::from(any.sa_family) == libc::AF_INET)?;
            address.cast::<libc::sockaddr_in>().read_unaligned()
        };
        Some(Ipv4Addr::from(u32::from_be(raw.sin_addr.s_addr)))
    };
    let wanted = (libc::IFF_UP | libc::IFF_BROADCAST) as libc::c_uint;
    let (mut networks, mut next) = (Vec::new(), first);
    // SAFETY: each link is null or an entry of the list, which is not freed before the loop ends.
    while let Some(entry) = unsafe { next.as_ref() } {
        if entry.ifa_flags & wanted == wanted {
            networks.extend(ipv4(entry.ifa_addr).zip(ipv4(entry.ifa_ifu)));
        }
        next = entry.ifa_next;
    }
    // SAFETY: it came from `getifaddrs`, and nothing refers to it any more.
    unsafe { libc::freeifaddrs(first) };
    networks.retain(|(own, broadcast)| own != broadcast && !broadcast.is_unspecified());
    Ok(networks)
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The effective user's name, or else its number.
pub fn user_name() -> String {
    let user = crate::socket::own_user();
    let mut entry = std::mem::MaybeUninit::<libc::passwd>::uninit();
    let (mut texts, mut found) = ([0; 4096], std::ptr::null_mut());
    // SAFETY: the buffers are as large as stated and outlive their use. `found` is null, or
    // points to the filled `entry`, whose name is a C string in `texts`.
    unsafe {
        libc::getpwuid_r(user, entry.as_mut_ptr(), texts.as_mut_ptr(), texts.len(), &raw mut found);
        match found.as_ref() {
            Some(found) => std::ffi::CStr::from_ptr(found.pw_name).to_string_lossy().into_owned(),
            None => user.to_string(),
        }
    }
}
