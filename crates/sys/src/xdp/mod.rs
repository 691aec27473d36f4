//! An AF_XDP socket with its frame memory.
//!
//! The memory is cut into chunks: first those for sending, then those for receiving. Each is
//! either the kernel's or ours, and only ours are ever lent as slices.

mod ring;

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use libc::{SOL_XDP, xdp_desc};
use rustix::net::{RecvFlags, SendFlags};
use tactum_core::Instant;

use self::ring::Ring;
use crate::checked;
use crate::mapping::Mapping;
use crate::socket::SocketKind;
use crate::sockopt::{get, set};

pub const KIND: SocketKind = SocketKind::new(libc::AF_XDP, libc::SOCK_RAW, 0);
/// The kernel puts a received frame this far into its chunk.
const RECEIVE_HEADROOM: usize = 256;
/// A chunk may not be larger than a page.
pub const MAX_FRAME_LEN: usize = 4096 - RECEIVE_HEADROOM;
/// Room for the metadata in front of a frame to send, which then starts on a cache line.
const SEND_HEADROOM: usize = 64;
const TXMD_LAUNCH_TIME: u64 = 4;

/// `struct xsk_tx_metadata`: flags, the timestamp on completion, the launch time.
type Metadata = [u64; 3];

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub send_chunks: u32,
    pub receive_chunks: u32,
    pub max_frame_len: usize,
    /// Room for launch times and transmit timestamps. Linux 6.11 and later.
    pub metadata: bool,
}

/// A frame that has been written but not yet given to the kernel.
#[derive(Clone, Copy, Debug)]
struct Staged {
    chunk: u32,
    len: u32,
    with_metadata: bool,
}

#[derive(Debug)]
pub struct XdpSocket {
    socket: OwnedFd,
    receive: Ring<xdp_desc>,
    fill: Ring<u64>,
    send: Ring<xdp_desc>,
    completion: Ring<u64>,
    memory: Mapping,
    chunk_len: usize,
    metadata: bool,
    free: Vec<u32>,
    staged: Vec<Staged>,
    /// For each chunk to send, the token of the timestamp that it waits for.
    tokens: Vec<Option<u64>>,
}

impl XdpSocket {
    /// `socket` is a new one of [`KIND`].
    pub fn new(socket: OwnedFd, layout: Layout) -> io::Result<Self> {
        let Layout { send_chunks, receive_chunks, max_frame_len, metadata } = layout;
        let chunk_len = (RECEIVE_HEADROOM + max_frame_len).next_power_of_two().max(2048);
        let chunks = send_chunks as usize + receive_chunks as usize;
        let len = (chunks * chunk_len).next_multiple_of(rustix::param::page_size());
        let memory = Mapping::to_lend(len)?;
        let registration = libc::xdp_umem_reg {
            addr: memory.at::<u8>(0).expose_provenance() as u64,
            len: len as u64,
            chunk_size: chunk_len as u32,
            headroom: 0,
            flags: if metadata { libc::XDP_UMEM_TX_METADATA_LEN } else { 0 },
            tx_metadata_len: if metadata { size_of::<Metadata>() as u32 } else { 0 },
        };
        set(&socket, SOL_XDP, libc::XDP_UMEM_REG, &registration)?;
        let [incoming, outgoing] = [receive_chunks, send_chunks].map(u32::next_power_of_two);
        set(&socket, SOL_XDP, libc::XDP_RX_RING, &incoming)?;
        set(&socket, SOL_XDP, libc::XDP_UMEM_FILL_RING, &incoming)?;
        set(&socket, SOL_XDP, libc::XDP_TX_RING, &outgoing)?;
        set(&socket, SOL_XDP, libc::XDP_UMEM_COMPLETION_RING, &outgoing)?;
        let at: [u64; 16] = get(&socket, SOL_XDP, libc::XDP_MMAP_OFFSETS)?;
        let mut fill = Ring::map(&socket, libc::XDP_UMEM_PGOFF_FILL_RING, &at[8..], incoming)?;
        (send_chunks as usize..chunks).for_each(|chunk| fill.push((chunk * chunk_len) as u64));
        fill.publish();
        let completions = libc::XDP_UMEM_PGOFF_COMPLETION_RING;
        Ok(Self {
            receive: Ring::map(&socket, libc::XDP_PGOFF_RX_RING as u64, &at, incoming)?,
            send: Ring::map(&socket, libc::XDP_PGOFF_TX_RING as u64, &at[4..], outgoing)?,
            completion: Ring::map(&socket, completions, &at[12..], outgoing)?,
            fill,
            socket,
            memory,
            chunk_len,
            metadata,
            free: (0..send_chunks).rev().collect(),
            staged: Vec::with_capacity(send_chunks as usize),
            tokens: vec![None; send_chunks as usize],
        })
    }

    pub fn bind(&self, index: u32, queue: u32, zero_copy: bool, wakeup: bool) -> io::Result<()> {
        let address = libc::sockaddr_xdp {
            sxdp_family: libc::AF_XDP as u16,
            sxdp_flags: if zero_copy { libc::XDP_ZEROCOPY } else { libc::XDP_COPY }
                | if wakeup { libc::XDP_USE_NEED_WAKEUP } else { 0 },
            sxdp_ifindex: index,
            sxdp_queue_id: queue,
            sxdp_shared_umem_fd: 0,
        };
        let (socket, size) = (self.socket.as_raw_fd(), size_of_val(&address) as libc::socklen_t);
        // SAFETY: pointer and size describe `address`, which outlives the call.
        checked(unsafe { libc::bind(socket, (&raw const address).cast(), size) }).map(drop)
    }

    #[inline]
    fn frame_offset(&self, chunk: u32) -> usize {
        chunk as usize * self.chunk_len + SEND_HEADROOM
    }

    #[inline]
    fn metadata(&self, chunk: u32) -> *mut Metadata {
        self.memory.at(self.frame_offset(chunk) - size_of::<Metadata>())
    }

    /// Lends the buffer of a new frame, unless no chunk is free or it is too long for one.
    /// `launch` is on the card's clock.
    #[inline]
    pub fn stage(
        &mut self,
        len: usize,
        launch: Option<Instant>,
        token: Option<u64>,
    ) -> Option<&mut [u8]> {
        let chunk = self.free.pop_if(|_| len <= self.chunk_len - SEND_HEADROOM)?;
        self.tokens[chunk as usize] = token;
        let flags = launch.map_or(0, |_| TXMD_LAUNCH_TIME)
            | token.map_or(0, |_| libc::XDP_TXMD_FLAGS_TIMESTAMP.into());
        let with_metadata = self.metadata && flags != 0;
        self.staged.push(Staged { chunk, len: len as u32, with_metadata });
        // SAFETY: the chunk was free, so it is ours, and it holds both metadata and frame.
        unsafe {
            if flags != 0 {
                self.metadata(chunk).write([flags, 0, launch.map_or(0, |at| at.0 as u64)]);
            }
            Some(std::slice::from_raw_parts_mut(self.memory.at(self.frame_offset(chunk)), len))
        }
    }

    pub fn staged(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.staged.iter().map(|frame| {
            let start = self.memory.at(self.frame_offset(frame.chunk));
            // SAFETY: a staged chunk is ours, and `stage` checked the length.
            unsafe { std::slice::from_raw_parts(start, frame.len as usize) }
        })
    }

    pub fn discard_staged(&mut self) {
        self.free.extend(self.staged.drain(..).map(|frame| frame.chunk));
    }

    /// Gives the staged frames to the kernel, which may need [`Self::kick`] to notice.
    pub fn submit(&mut self) {
        for &Staged { chunk, len, with_metadata } in &self.staged {
            let options = if with_metadata { libc::XDP_TX_METADATA } else { 0 };
            self.send.push(xdp_desc { addr: self.frame_offset(chunk) as u64, len, options });
        }
        self.staged.clear();
        self.send.publish();
        // The driver sets its flag and then looks at the ring; we do the reverse.
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }

    pub fn needs_kick(&self) -> bool {
        self.send.needs_wakeup()
    }

    /// In copy mode this sends up to 32 frames. It then fails with EAGAIN if more are waiting,
    /// and stops with EBUSY at a frame that the driver dropped.
    pub fn kick(&self) -> io::Result<()> {
        Ok(rustix::net::send(&self.socket, &[], SendFlags::DONTWAIT).map(drop)?)
    }

    /// Frees the chunks of frames that have left, and reports each token with its timestamp, if
    /// one was taken: by the card with zero-copy, or else by the kernel on CLOCK_TAI.
    pub fn complete(&mut self, mut each: impl FnMut(u64, Option<Instant>)) {
        while let Some(address) = self.completion.pop() {
            let chunk = (address >> self.chunk_len.trailing_zeros()) as u32;
            if let Some(token) = self.tokens[chunk as usize].take() {
                // SAFETY: the kernel has returned the chunk, and its number is in range.
                let [_, stamp, _] = unsafe { self.metadata(chunk).read() };
                each(token, (stamp != 0).then_some(Instant(stamp as i64)));
            }
            self.free.push(chunk);
        }
        self.completion.release();
    }

    /// Whether the driver sleeps until [`Self::wake_receiver`], for want of buffers.
    pub fn receiver_sleeps(&self) -> bool {
        self.fill.needs_wakeup()
    }

    /// With busy polling, this is what runs the driver.
    pub fn wake_receiver(&self) -> io::Result<()> {
        Ok(rustix::net::recv(&self.socket, &mut [0u8; 0], RecvFlags::DONTWAIT).map(drop)?)
    }

    /// Hands over frames until none is left or `each` returns false. Each comes with the eight
    /// bytes that the XDP program put in front of it, which are zero if it put none.
    #[inline]
    pub fn receive(&mut self, mut each: impl FnMut(&[u8], u64) -> bool) {
        while let Some(xdp_desc { addr, len, .. }) = self.receive.pop() {
            // SAFETY: the kernel has handed us this chunk, with the frame behind its headroom.
            let (frame, note) = unsafe {
                let start = self.memory.at::<u8>(addr as usize);
                let front = start.cast::<u64>().sub(1);
                let note = front.read_unaligned();
                if note != 0 {
                    front.write_unaligned(0);
                }
                (std::slice::from_raw_parts(start, len as usize), note)
            };
            let more = each(frame, note);
            self.fill.push(addr & !(self.chunk_len as u64 - 1));
            if !more {
                break;
            }
        }
        self.receive.release();
        self.fill.publish();
    }

    /// Frames that found no buffer, a full ring, or were too long for a chunk.
    pub fn drops(&self) -> io::Result<u64> {
        let [dropped, _, _, ring_full, _, _]: [u64; 6] =
            get(&self.socket, SOL_XDP, libc::XDP_STATISTICS)?;
        Ok(dropped + ring_full)
    }
}

impl AsFd for XdpSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Whether this is at least Linux `major.minor`, for features that an older one ignores silently.
pub fn kernel_is_at_least(major: u32, minor: u32) -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|n| n.parse().unwrap_or(0));
    (numbers.next(), numbers.next()) >= (Some(major), Some(minor))
}
