//! Socket options for real-time traffic.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use libc::{SOL_SOCKET, c_int};

use crate::checked;

pub(crate) const SO_RCVPRIORITY: c_int = 82;

pub(crate) fn set<T: ?Sized>(
    socket: impl AsFd,
    level: c_int,
    name: c_int,
    value: &T,
) -> io::Result<()> {
    let (socket, len) = (socket.as_fd().as_raw_fd(), size_of_val(value) as libc::socklen_t);
    // SAFETY: pointer and length describe `value`, which the kernel only reads.
    checked(unsafe { libc::setsockopt(socket, level, name, (&raw const *value).cast(), len) })
        .map(drop)
}

/// An option that is an array of integers. What the kernel leaves out stays zero.
pub(crate) fn get<T: Copy + From<u32> + Into<u64>, const N: usize>(
    socket: impl AsFd,
    level: c_int,
    name: c_int,
) -> io::Result<[T; N]> {
    let mut words = [T::from(0); N];
    let (socket, mut len) = (socket.as_fd().as_raw_fd(), size_of_val(&words) as libc::socklen_t);
    // SAFETY: pointer and length describe `words`, and any bits are a valid integer.
    checked(unsafe {
        libc::getsockopt(socket, level, name, words.as_mut_ptr().cast(), &raw mut len)
    })?;
    Ok(words)
}

pub fn set_priority(socket: impl AsFd, priority: u8) -> io::Result<()> {
    set(socket, SOL_SOCKET, libc::SO_PRIORITY, &c_int::from(priority))
}

/// Whether a message may name a priority other than its socket's. The option that is asked for
/// came with that, in Linux 6.14.
pub fn takes_priority_per_message(socket: impl AsFd) -> bool {
    get::<u32, 1>(socket, SOL_SOCKET, SO_RCVPRIORITY).is_ok()
}

/// Raises the buffers to at least these sizes. Without CAP_NET_ADMIN the sysctls
/// `net.core.wmem_max` and `net.core.rmem_max` cap them.
pub fn grow_buffers(socket: impl AsFd, send: usize, receive: usize) -> io::Result<()> {
    for (bytes, forced, capped) in [
        (send, libc::SO_SNDBUFFORCE, libc::SO_SNDBUF),
        (receive, libc::SO_RCVBUFFORCE, libc::SO_RCVBUF),
    ] {
        let [present]: [u32; 1] = get(&socket, SOL_SOCKET, capped)?;
        if bytes > present as usize {
            let bytes = c_int::try_from(bytes).unwrap_or(c_int::MAX);
            set(&socket, SOL_SOCKET, forced, &bytes)
                .or_else(|_| set(&socket, SOL_SOCKET, capped, &bytes))?;
        }
    }
    Ok(())
}

pub fn bind_to_device(socket: impl AsFd, name: &str) -> io::Result<()> {
    set(socket, SOL_SOCKET, libc::SO_BINDTODEVICE, name.as_bytes())
}

/// Launch times are on CLOCK_TAI, and missed ones are reported on the error queue.
pub fn enable_launch_time(socket: impl AsFd) -> io::Result<()> {
    let option =
        libc::sock_txtime { clockid: libc::CLOCK_TAI, flags: libc::SOF_TXTIME_REPORT_ERRORS };
    set(socket, SOL_SOCKET, libc::SO_TXTIME, &option)
}

/// Transmit timestamps come back without the frame, numbered from zero in the order asked for.
pub fn enable_stamps(socket: impl AsFd, on_receive: bool) -> io::Result<()> {
    let receive = libc::SOF_TIMESTAMPING_RX_SOFTWARE | libc::SOF_TIMESTAMPING_RX_HARDWARE;
    let flags = libc::SOF_TIMESTAMPING_SOFTWARE
        | libc::SOF_TIMESTAMPING_RAW_HARDWARE
        | libc::SOF_TIMESTAMPING_OPT_ID
        | libc::SOF_TIMESTAMPING_OPT_TSONLY
        | if on_receive { receive } else { 0 };
    set(socket, SOL_SOCKET, libc::SO_TIMESTAMPING, &flags)
}

/// Makes each receive or send call run the driver's poll routine for up to `budget` frames.
pub fn prefer_busy_polling(socket: impl AsFd, micros: u16, budget: u16) -> io::Result<()> {
    set(&socket, SOL_SOCKET, libc::SO_PREFER_BUSY_POLL, &1)?;
    set(&socket, SOL_SOCKET, libc::SO_BUSY_POLL, &c_int::from(micros))?;
    set(&socket, SOL_SOCKET, libc::SO_BUSY_POLL_BUDGET, &c_int::from(budget))
}

/// Datagrams that found the receive buffer full. The count wraps.
pub fn drops(socket: impl AsFd) -> io::Result<u32> {
    get(socket, SOL_SOCKET, libc::SO_MEMINFO).map(|[.., drops]: [u32; 9]| drops)
}

/// Returns and clears a pending error, which would keep the descriptor ready for ever.
pub fn take_error(socket: impl AsFd) -> io::Result<()> {
    match get::<u32, 1>(socket, SOL_SOCKET, libc::SO_ERROR)? {
        [0] => Ok(()),
        [errno] => Err(io::Error::from_raw_os_error(errno as i32)),
    }
}
