//! Whether PROFINET's cyclic classes arrive in the order of their priority.
//!
//! Other classes have gates of their own, which may rightly open first.

use tactum_core::Instant;
use tactum_core::port::{StampKind, Timestamp};

use crate::scenario::Kind;

#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub sent: Instant,
    pub link: usize,
    pub arrived: Timestamp,
}

/// The latest frame of each rank.
#[derive(Default)]
pub(super) struct Order {
    latest: [Option<Sighting>; 3],
    /// Whether two frames of different rank could be compared at all.
    pub judged: bool,
    /// Whether two could not.
    pub has_gaps: bool,
}

impl Order {
    /// Whether this frame and an earlier one show a lower class arriving before a higher one
    /// that was sent no later. Between two ports, only the card's own stamps can tell.
    #[inline]
    pub fn is_inverted(&mut self, kind: Kind, frame: Sighting) -> bool {
        let rank = match kind {
            Kind::TsnHigh => 0,
            Kind::TsnLow => 1,
            Kind::Rtc => 2,
            _ => return false,
        };
        self.latest[rank] = Some(frame);
        let mut inverted = false;
        for (other_rank, other) in self.latest.iter().enumerate() {
            let Some(other) = other.filter(|_| other_rank != rank) else { continue };
            let (high, low) = if rank < other_rank { (frame, other) } else { (other, frame) };
            let low_came_first = if other.link == frame.link {
                rank < other_rank
            } else if frame.arrived.kind.min(other.arrived.kind) == StampKind::Hardware {
                low.arrived.at < high.arrived.at
            } else {
                self.has_gaps = true;
                continue;
            };
            self.judged = true;
            inverted |= low_came_first && high.sent <= low.sent;
        }
        inverted
    }
}
