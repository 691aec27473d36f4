//! Many messages in one system call: `sendmmsg` and `recvmmsg`, which never block here.

use std::io;
use std::net::SocketAddr;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};

use libc::c_int;
use rustix::net::SocketAddrAny;
use tactum_core::Instant;

use crate::checked;

/// Room for the control messages of one message, aligned as they must be.
type Control = [usize; 192 / size_of::<usize>()];

const SO_EE_ORIGIN_TXTIME: u8 = 6;

/// Equal buffers, and the headers that point at them. None of the vectors ever grows.
struct Messages {
    bytes: Vec<u8>,
    slot_len: usize,
    controls: Vec<Control>,
    vectors: Vec<libc::iovec>,
    headers: Vec<libc::mmsghdr>,
}

// SAFETY: the pointers lead only into heap memory that the same value owns.
unsafe impl Send for Messages {}

impl Messages {
    fn new(count: usize, slot_len: usize) -> Self {
        // SAFETY: both are plain data, for which all zeroes are valid.
        let (vector, header) = unsafe { std::mem::zeroed() };
        Self {
            bytes: vec![0; count * slot_len],
            slot_len,
            controls: vec![Control::default(); count],
            vectors: vec![vector; count],
            headers: vec![header; count],
        }
    }

    /// Points the headers at their buffers. Done before each call, since lending a buffer in
    /// between ends the validity of older pointers.
    #[inline]
    fn link(&mut self, range: Range<usize>) -> *mut libc::mmsghdr {
        let (bytes, controls) = (self.bytes.as_mut_ptr(), self.controls.as_mut_ptr());
        for index in range.clone() {
            self.vectors[index].iov_base = bytes.wrapping_add(index * self.slot_len).cast();
            let header = &mut self.headers[index].msg_hdr;
            header.msg_iov = self.vectors.as_mut_ptr().wrapping_add(index);
            header.msg_iovlen = 1;
            header.msg_control = controls.wrapping_add(index).cast();
        }
        self.headers[range].as_mut_ptr()
    }
}

/// What is asked of the kernel for one message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// On CLOCK_TAI.
    pub launch: Option<Instant>,
    pub stamp: Option<Stamper>,
    /// In place of the socket's, if that [takes one](crate::sockopt::takes_priority_per_message).
    pub priority: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamper {
    Kernel,
    Card,
}

pub struct SendBatch {
    messages: Messages,
    len: usize,
    destination: Option<SocketAddrAny>,
}

impl SendBatch {
    /// Without a destination, the socket must be bound to a link or connected.
    pub fn new(capacity: usize, max_len: usize, destination: Option<SocketAddr>) -> Self {
        let destination = destination.map(SocketAddrAny::from);
        Self { messages: Messages::new(capacity, max_len), len: 0, destination }
    }

    /// Lends the buffer of a new message, unless the batch is full or `len` is too long.
    #[inline]
    pub fn push(&mut self, len: usize, request: Request) -> Option<&mut [u8]> {
        let Messages { bytes, slot_len, controls, vectors, headers } = &mut self.messages;
        let control = controls.get_mut(self.len).filter(|_| len <= *slot_len)?;
        let mut used = 0;
        if let Some(launch) = request.launch {
            used += put_control(&mut control[used..], libc::SCM_TXTIME, launch.0);
        }
        if let Some(stamper) = request.stamp {
            let flag = match stamper {
                Stamper::Kernel => libc::SOF_TIMESTAMPING_TX_SOFTWARE,
                Stamper::Card => libc::SOF_TIMESTAMPING_TX_HARDWARE,
            };
            used += put_control(&mut control[used..], libc::SO_TIMESTAMPING, flag);
        }
        if let Some(priority) = request.priority {
            used += put_control(&mut control[used..], libc::SO_PRIORITY, u32::from(priority));
        }
        headers[self.len].msg_hdr.msg_controllen = (used * size_of::<usize>()) as _;
        vectors[self.len].iov_len = len;
        self.len += 1;
        Some(&mut bytes[(self.len - 1) * *slot_len..][..len])
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let Messages { bytes, slot_len, vectors, .. } = &self.messages;
        (0..self.len).map(move |index| &bytes[index * slot_len..][..vectors[index].iov_len])
    }

    /// Returns how many of these messages left. An error is that of the first one; an error of
    /// a later one only ends the call.
    pub fn send(&mut self, socket: BorrowedFd<'_>, range: Range<usize>) -> io::Result<usize> {
        if let Some(destination) = &mut self.destination {
            for header in &mut self.messages.headers[range.clone()] {
                header.msg_hdr.msg_namelen = destination.addr_len();
                header.msg_hdr.msg_name = destination.as_ptr().cast_mut().cast();
            }
        }
        let (socket, count) = (socket.as_raw_fd(), range.len() as _);
        let headers = self.messages.link(range);
        // SAFETY: `count` headers were just pointed at buffers that hold their stated lengths.
        checked(unsafe { libc::sendmmsg(socket, headers, count, libc::MSG_DONTWAIT as _) })
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }
}

/// The kernel refuses it on a packet socket, but only after most of its work for a frame. One that
/// follows finds that code and memory in the processor's caches.
pub fn send_empty_frame(socket: BorrowedFd<'_>) {
    // SAFETY: the header is plain data, and with all zeroes it points at nothing.
    unsafe {
        let mut header: libc::mmsghdr = std::mem::zeroed();
        libc::sendmmsg(socket.as_raw_fd(), &raw mut header, 1, libc::MSG_DONTWAIT as _);
    }
}

/// Writes one control message, and returns the words that it takes.
fn put_control<T: Copy>(room: &mut [usize], kind: c_int, value: T) -> usize {
    let len = size_of::<libc::cmsghdr>() + size_of::<T>();
    let room = &mut room[..len.div_ceil(size_of::<usize>())];
    let header = room.as_mut_ptr().cast::<libc::cmsghdr>();
    // SAFETY: `room` is aligned for the header, and holds it and the value.
    unsafe {
        (*header).cmsg_len = len as _;
        (*header).cmsg_level = libc::SOL_SOCKET;
        (*header).cmsg_type = kind;
        header.add(1).cast::<T>().write_unaligned(value);
    }
    room.len()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Message<'a> {
    pub bytes: &'a [u8],
    pub truncated: bool,
    /// On CLOCK_REALTIME.
    pub kernel_stamp: Option<Instant>,
    /// On the card's own clock.
    pub card_stamp: Option<Instant>,
    pub report: Option<Report>,
}

/// What a message of the error queue says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    Stamp { number: u32 },
    LaunchMissed,
}

pub struct ReceiveBatch {
    messages: Messages,
    control_len: usize,
}

impl ReceiveBatch {
    /// Timestamps and reports are only seen `with_control`.
    pub fn new(capacity: usize, max_len: usize, with_control: bool) -> Self {
        let mut messages = Messages::new(capacity, max_len);
        messages.vectors.iter_mut().for_each(|vector| vector.iov_len = max_len);
        Self { messages, control_len: if with_control { size_of::<Control>() } else { 0 } }
    }

    pub fn capacity(&self) -> usize {
        self.messages.headers.len()
    }

    /// Up to `limit` of the waiting messages.
    pub fn receive(
        &mut self,
        socket: BorrowedFd<'_>,
        limit: usize,
    ) -> io::Result<impl ExactSizeIterator<Item = Message<'_>> + use<'_>> {
        self.read(socket, limit, 0)
    }

    /// Reads the error queue.
    pub fn reports(
        &mut self,
        socket: BorrowedFd<'_>,
    ) -> io::Result<impl ExactSizeIterator<Item = Message<'_>> + use<'_>> {
        self.read(socket, usize::MAX, libc::MSG_ERRQUEUE)
    }

    fn read(
        &mut self,
        socket: BorrowedFd<'_>,
        limit: usize,
        flags: c_int,
    ) -> io::Result<impl ExactSizeIterator<Item = Message<'_>> + use<'_>> {
        let limit = limit.min(self.capacity());
        for header in &mut self.messages.headers[..limit] {
            header.msg_hdr.msg_controllen = self.control_len as _;
        }
        let (socket, flags) = (socket.as_raw_fd(), flags | libc::MSG_DONTWAIT);
        let headers = self.messages.link(0..limit);
        // SAFETY: `limit` headers were just pointed at buffers that hold their stated lengths.
        let outcome = checked(unsafe {
            libc::recvmmsg(socket, headers, limit as _, flags as _, std::ptr::null_mut())
        });
        let count = match outcome {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            outcome => outcome?,
        };
        let Messages { bytes, slot_len, headers, .. } = &self.messages;
        Ok(headers[..count].iter().enumerate().map(move |(index, header)| {
            let mut message = Message {
                bytes: &bytes[index * slot_len..][..(header.msg_len as usize).min(*slot_len)],
                truncated: header.msg_hdr.msg_flags & libc::MSG_TRUNC != 0,
                ..Message::default()
            };
            // SAFETY: the kernel has just filled this header and its control buffer.
            unsafe { read_controls(&header.msg_hdr, &mut message) };
            message
        }))
    }
}

/// # Safety
/// The control buffer of `header` must be as `recvmmsg` left it.
#[inline]
unsafe fn read_controls(header: &libc::msghdr, message: &mut Message<'_>) {
    let instant = |time| Some(Instant(crate::clock::nanos(time).0)).filter(|at| at.0 != 0);
    // SAFETY: the macros stay inside the buffer, and each read is checked against its length.
    unsafe {
        let mut next = libc::CMSG_FIRSTHDR(header);
        while let Some(control) = next.as_ref() {
            let data = libc::CMSG_DATA(next);
            let holds = |size: usize| control.cmsg_len >= libc::CMSG_LEN(size as _) as _;
            match (control.cmsg_level, control.cmsg_type) {
                (libc::SOL_SOCKET, libc::SCM_TIMESTAMPING)
                    if holds(size_of::<[libc::timespec; 3]>()) =>
                {
                    let [kernel, _, card] = data.cast::<[libc::timespec; 3]>().read_unaligned();
                    (message.kernel_stamp, message.card_stamp) = (instant(kernel), instant(card));
                }
                (libc::SOL_PACKET, libc::PACKET_TX_TIMESTAMP)
                | (libc::SOL_IP, libc::IP_RECVERR)
                | (libc::SOL_IPV6, libc::IPV6_RECVERR)
                    if holds(size_of::<libc::sock_extended_err>()) =>
                {
                    let error = data.cast::<libc::sock_extended_err>().read_unaligned();
                    message.report = match error.ee_origin {
                        libc::SO_EE_ORIGIN_TIMESTAMPING => {
                            Some(Report::Stamp { number: error.ee_data })
                        }
                        SO_EE_ORIGIN_TXTIME => Some(Report::LaunchMissed),
                        _ => None,
                    };
                }
                _ => {}
            }
            next = libc::CMSG_NXTHDR(header, next);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;
    use std::os::fd::AsFd;

    use super::*;
    use crate::sockopt::{self, SO_RCVPRIORITY};

    #[test]
    fn a_message_has_its_own_priority_where_the_kernel_is_said_to_take_one() {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let mut outgoing = SendBatch::new(2, 1, socket.local_addr().ok());
        for priority in [Some(5), None] {
            outgoing.push(1, Request { priority, ..Request::default() }).unwrap();
        }
        // Older kernels refuse it, so nothing can go out with the wrong priority unnoticed.
        if !sockopt::takes_priority_per_message(&socket) {
            return assert!(outgoing.send(socket.as_fd(), 0..2).is_err());
        }
        sockopt::set(&socket, libc::SOL_SOCKET, SO_RCVPRIORITY, &1).unwrap();
        sockopt::set_priority(&socket, 3).unwrap();
        assert_eq!(outgoing.send(socket.as_fd(), 0..2).unwrap(), 2);
        socket.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
        let mut priorities = [(); 2].map(|()| {
            let mut incoming = ReceiveBatch::new(1, 1, true);
            socket.peek(&mut [0]).unwrap();
            assert_eq!(incoming.receive(socket.as_fd(), 1).unwrap().len(), 1);
            let data =
                incoming.messages.controls[0][size_of::<libc::cmsghdr>() / size_of::<usize>()];
            u32::from_ne_bytes(*data.to_ne_bytes().first_chunk().unwrap())
        });
        priorities.sort_unstable();
        assert_eq!(priorities, [3, 5]);
    }
}
