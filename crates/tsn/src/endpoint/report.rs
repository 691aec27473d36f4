//! What an endpoint counts and tells.

use tactum_core::ethernet::VlanTag;
use tactum_core::port::PortError;
use tactum_core::{Instant, Nanos};

use crate::peer::Warning;

/// Of one class. Once a reference has finished, each frame that it sent is one of `received`,
/// `lost`, `damaged`, `unauthentic`, `unanswered` and `in_flight`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub sent: u64,
    /// Intact and for the first time. `late` and `reordered` frames are among these.
    pub received: u64,
    pub lost: u64,
    /// Of a real-time class: back after more than two cycles or, at a mirror, read more than one
    /// cycle after they arrived.
    pub late: u64,
    pub duplicated: u64,
    pub reordered: u64,
    pub damaged: u64,
    pub unauthentic: u64,
    /// Sent before the mirror was there.
    pub unanswered: u64,
    pub in_flight: u64,
    /// Times that a mirror saw the reference begin anew.
    pub restarts: u64,
    /// Of an AF_XDP class, but received by the network stack.
    pub bypassed_xdp: u64,
    /// Received without a timestamp of their arrival.
    pub unstamped: u64,
    /// Frames that did not follow the one before.
    pub sequence_errors: u64,
    /// Those of the `damaged` that had the wrong frame id.
    pub frame_id_errors: u64,
    pub tx_stamps_missing: u64,
    pub last_received: Instant,
    pub clues: Clues,
}

/// What was wrong with frames that looked like a class's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clues {
    pub tag: Option<Option<VlanTag>>,
    pub length: Option<usize>,
    pub pattern: bool,
    /// One more than the highest index in any burst.
    pub burst_size: u64,
}

/// Of a whole end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Frames of no class, and answers to nothing that is still awaited.
    pub foreign: u64,
    /// Frames that this host could not send.
    pub unsent: u64,
    /// Frames that this host's ports had no room for.
    pub dropped: u64,
    pub launch_missed: u64,
    pub link_losses: u64,
    /// `None` if there were no two classes whose order could be told.
    pub inversions: Option<u64>,
    /// Whether there were two whose order could not be told.
    pub order_has_gaps: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// From the reference's sending to its reading the answer.
    RoundTrip,
    /// From the other end's sending, by its clock, to this end's reading.
    OneWay,
    /// From a frame's arrival to the last receive slot at which it is in time. At a mirror this
    /// rests on the reference's clock. Where the arrival is not known, it is what the round trip
    /// leaves of two cycles or, at a mirror, what the way there leaves of one.
    Margin,
    /// From the card's receive stamp to the reading.
    Rx,
    /// From sending to the card's transmit stamp.
    Tx,
    /// At a mirror, from the cycle's first receive stamp to its first transmit stamp.
    ProcFirst,
    /// The same, to its last transmit stamp.
    ProcBatch,
}

impl Measure {
    pub const ALL: [Self; 7] = [
        Self::RoundTrip,
        Self::OneWay,
        Self::Margin,
        Self::Rx,
        Self::Tx,
        Self::ProcFirst,
        Self::ProcBatch,
    ];

    /// What follows the class's name in that of a series.
    pub const fn name(self) -> &'static str {
        match self {
            Self::RoundTrip => "rtt",
            Self::OneWay => "one_way",
            Self::Margin => "margin",
            Self::Rx => "rx",
            Self::Tx => "tx",
            Self::ProcFirst => "proc_first",
            Self::ProcBatch => "proc_batch",
        }
    }
}

/// Classes and links are given by their position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Frame {
        class: usize,
        warning: Warning,
    },
    /// Told once, until the link works again or fails in another way.
    Failure {
        link: usize,
        error: PortError,
    },
    LinkUp {
        link: usize,
    },
}

/// Called on the real-time thread.
pub trait Observer {
    fn sample(&mut self, class: usize, measure: Measure, time: Nanos, sequence: u64);
    fn event(&mut self, event: Event);
    /// The time by now, in a pass that `began` then.
    fn time(&mut self, began: Instant) -> Instant;
}
