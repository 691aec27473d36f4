//! The one way to the wire: a simulated link, AF_PACKET and AF_XDP all look like this.

mod filter;

pub use filter::{Field, Filter, Rule, Tagging};

use crate::Instant;
use crate::ethernet::HEADER_LEN;

/// Sends and receives whole Ethernet frames, without the checksum and with any VLAN tag in line.
///
/// Once a port is open, no method allocates, locks, blocks or panics.
pub trait Port: Send {
    /// Adds a frame of `len` bytes to the batch and lends its buffer. The buffer holds whatever
    /// an earlier frame left there: write all of it.
    fn queue(&mut self, len: usize, options: SendOptions) -> Result<&mut [u8], PortError>;

    /// Shows the frames that the next flush will send.
    fn for_each_queued(&self, each: &mut dyn FnMut(&[u8]));

    /// Sends the batch in the order queued. It is empty afterwards in any case: a frame that
    /// cannot leave now is dropped, since it would be stale in the next cycle.
    fn flush(&mut self) -> Result<(), Unsent>;

    /// Empties the batch without sending or counting it.
    fn discard(&mut self);

    /// Hands over up to `limit` waiting frames, oldest first, and returns how many. Fewer than
    /// `limit` means that no more were waiting. The port's own frames are never among them.
    fn receive(
        &mut self,
        limit: usize,
        each: &mut dyn FnMut(Received<'_>),
    ) -> Result<usize, PortError>;

    /// Hands over the transmit timestamps that have come back, each with the token of
    /// [`SendOptions::stamp`]. A device may lose some.
    fn transmit_stamps(&mut self, each: &mut dyn FnMut(u64, Timestamp));

    /// Totals since the port was opened. This may cost a system call.
    fn counters(&mut self) -> PortCounters;

    /// Whether the link has a carrier. This may cost a system call. A flush does not always
    /// fail without one, because a queueing discipline can discard frames silently.
    fn link_is_up(&mut self) -> bool;

    /// Makes a flush that follows at once take a steadier time. It sends nothing, and keeps the batch.
    fn warm_up(&mut self) {}

    /// Queues a copy of `frame`.
    fn queue_copy(&mut self, frame: &[u8], options: SendOptions) -> Result<(), PortError> {
        self.queue(frame.len(), options).map(|buffer| buffer.copy_from_slice(frame))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SendOptions {
    /// The socket priority, which selects the traffic class. An AF_XDP port ignores it: its
    /// frames leave by the queue that it is bound to.
    pub priority: u8,
    /// When the frame is to leave, on the port's clock.
    pub launch: Option<Instant>,
    /// Asks for a transmit timestamp, which comes back with this token.
    pub stamp: Option<u64>,
}

impl SendOptions {
    pub const fn priority(priority: u8) -> Self {
        Self { priority, launch: None, stamp: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Received<'a> {
    pub frame: &'a [u8],
    pub stamp: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamp {
    /// On the clock that the port was opened with.
    pub at: Instant,
    pub kind: StampKind,
}

/// Who read the clock, from the furthest from the wire to the nearest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StampKind {
    /// This program, when it handled the batch.
    #[default]
    User,
    /// The kernel, next to the driver.
    Kernel,
    /// The network card.
    Hardware,
}

impl StampKind {
    pub const fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Kernel => "kernel",
            Self::Hardware => "hardware",
        }
    }
}

/// None of these spoils the port: the next call may succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PortError {
    #[error("the link is down")]
    LinkDown,
    /// The batch, or a queue between it and the wire.
    #[error("the transmit queue is full")]
    Full,
    #[error("a frame of {len} bytes is longer than the {max} that the port takes")]
    TooLong { len: usize, max: usize },
    #[error("a frame of {len} bytes is shorter than an Ethernet header")]
    TooShort { len: usize },
    #[error("the port was opened without launch time")]
    NoLaunchTime,
    #[error("the kernel reports error {errno}")]
    Os { errno: i32 },
}

impl PortError {
    /// Checks the length of a frame that is to be queued.
    #[inline]
    pub fn check_len(len: usize, max: usize) -> Result<(), Self> {
        match len {
            ..HEADER_LEN => Err(Self::TooShort { len }),
            _ if len > max => Err(Self::TooLong { len, max }),
            _ => Ok(()),
        }
    }
}

/// The part of a batch that did not leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{frames} frames were not sent: {cause}")]
pub struct Unsent {
    pub frames: usize,
    /// Of the first.
    pub cause: PortError,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortCounters {
    pub sent: u64,
    /// Queued, but refused at the flush.
    pub unsent: u64,
    pub received: u64,
    /// Passed the filter but found no room, or were longer than the port takes.
    pub dropped: u64,
    /// Counted as sent, then discarded because their launch time had passed or was invalid.
    pub launch_missed: u64,
}

impl PortCounters {
    /// Counts a batch of `queued` frames by the outcome of its flush.
    #[inline]
    pub fn count_flush(&mut self, queued: usize, outcome: Result<(), Unsent>) {
        let unsent = outcome.err().map_or(0, |unsent| unsent.frames);
        self.sent += queued.saturating_sub(unsent) as u64;
        self.unsent += unsent as u64;
    }
}
