//! Connected sockets that never block: TCP, and Unix sockets without a file.

use std::io;
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketFlags, SocketType, sockopt,
};
use tactum_core::Nanos;

use crate::handover;

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
const SEND: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);

#[inline]
fn or_later(outcome: rustix::io::Result<usize>) -> io::Result<usize> {
    match outcome {
        Err(Errno::AGAIN | Errno::INTR) => Ok(0),
        outcome => Ok(outcome?),
    }
}

/// 0 if there is no room now.
#[inline]
pub fn send(socket: impl AsFd, bytes: &[u8]) -> io::Result<usize> {
    or_later(net::send(socket, bytes, SEND))
}

/// 0 if there is nothing now. The end of the stream is an error.
#[inline]
pub fn receive(socket: impl AsFd, room: &mut [u8]) -> io::Result<usize> {
    match net::recv(socket, room, RecvFlags::DONTWAIT) {
        Ok((0, _)) => Err(io::ErrorKind::UnexpectedEof.into()),
        outcome => or_later(outcome.map(|(count, _)| count)),
    }
}

/// Returns when the socket has input, room if that is asked for, or an error; or after `timeout`.
pub fn wait(socket: BorrowedFd<'_>, for_room: bool, timeout: Nanos) {
    let wanted = if for_room { PollFlags::IN | PollFlags::OUT } else { PollFlags::IN };
    let timeout = Timespec::try_from(std::time::Duration::from_nanos(timeout.0.max(0) as u64));
    let _ =
        rustix::event::poll(&mut [PollFd::from_borrowed_fd(socket, wanted)], timeout.ok().as_ref());
}

/// `None` if nobody waits.
pub fn accept(listener: impl AsFd) -> io::Result<Option<OwnedFd>> {
    match net::accept_with(listener, FLAGS) {
        Err(Errno::AGAIN | Errno::INTR | Errno::CONNABORTED) => Ok(None),
        // Linux reports here what has already befallen the new connection: see accept(2).
        Err(Errno::NETDOWN | Errno::NETUNREACH | Errno::HOSTDOWN | Errno::HOSTUNREACH)
        | Err(Errno::PROTO | Errno::NOPROTOOPT | Errno::NONET | Errno::OPNOTSUPP) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

/// Connects to an abstract name, which is seen only within one network namespace.
pub fn connect_locally(name: &str) -> io::Result<OwnedFd> {
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None)?;
    net::connect(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
    Ok(socket)
}

/// Sends one byte, and the descriptor with it, on a socket from [`connect_locally`].
pub fn send_descriptor(socket: impl AsFd, descriptor: BorrowedFd<'_>) -> io::Result<()> {
    handover::send(socket.as_fd(), &[0], Some(descriptor))
}

/// On a socket from [`accept`]. `None` if nothing has come yet.
pub fn receive_descriptor(socket: impl AsFd) -> io::Result<Option<OwnedFd>> {
    match handover::receive(socket.as_fd(), &mut [0]) {
        Ok((_, None)) => Err(io::ErrorKind::InvalidData.into()),
        Ok((_, descriptor)) => Ok(descriptor),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        Err(error) => Err(error),
    }
}

/// Sets the DiffServ code point. That also resets the socket's priority, so it comes first.
pub fn set_code_point(socket: &TcpStream, code_point: u8) -> io::Result<()> {
    if socket.local_addr()?.is_ipv6() {
        sockopt::set_ipv6_tclass(socket, u32::from(code_point) << 2)?;
    }
    Ok(sockopt::set_ip_tos(socket, code_point << 2)?)
}
