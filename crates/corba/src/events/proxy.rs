//! What the channel knows of one supplier or consumer. Lanes touch only its atomics.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU8, AtomicU64};

use arc_swap::ArcSwapOption;
use tactum_core::text::excerpt;

use super::{Counts, Dialect};
use crate::client::Route;
use crate::ior::Ior;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Supplier,
    Consumer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Departure {
    Disconnected = 1,
    Unreachable,
    Vanished,
    Displaced,
    Closed,
}

pub(super) struct Proxy {
    pub number: u64,
    pub key: Vec<u8>,
    /// Of whoever holds it.
    pub side: Side,
    /// Set when it connects. A supplier's reference may be nil.
    pub peer: OnceLock<(Dialect, Ior)>,
    pub suspended: AtomicBool,
    /// When it was made, last pushed, or was last given an event.
    pub last_used: AtomicI64,
    pub tally: Tally,
    /// One for each lane.
    pub lines: Box<[Line]>,
    pub departure: AtomicU8,
}

#[derive(Default)]
pub(super) struct Line {
    /// Where the lane wants a connection to.
    pub wanted: ArcSwapOption<Route>,
    pub last_dialled: AtomicI64,
}

#[derive(Default)]
pub(super) struct Tally {
    pub received: AtomicU64,
    pub delivered: AtomicU64,
    pub overflowed: AtomicU64,
    pub lost: AtomicU64,
}

impl Tally {
    pub fn counts(&self) -> Counts {
        Counts {
            received: self.received.load(Relaxed),
            delivered: self.delivered.load(Relaxed),
            overflowed: self.overflowed.load(Relaxed),
            lost: self.lost.load(Relaxed),
        }
    }
}

impl Proxy {
    /// Only the first reason counts.
    pub fn depart(&self, reason: Departure) {
        let _ = self.departure.compare_exchange(0, reason as u8, SeqCst, SeqCst);
    }

    #[inline]
    pub fn departure(&self) -> Option<Departure> {
        use Departure::*;
        let index = usize::from(self.departure.load(SeqCst).checked_sub(1)?);
        Some([Disconnected, Unreachable, Vanished, Displaced, Closed][index])
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let side = if self.side == Side::Supplier { "supplier" } else { "consumer" };
        write!(f, "{side} {}", self.number)?;
        let profile = self.peer.get().and_then(|(_, ior)| ior.iiop_profiles().flatten().next());
        profile.map_or(Ok(()), |it| write!(f, " at {}", excerpt(&it.address.to_string())))
    }
}

impl fmt::Display for Departure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Disconnected => "disconnected",
            Self::Unreachable => "cannot be reached, and was given up",
            Self::Vanished => "says that it no longer exists",
            Self::Displaced => "was idle, and made room for a new one",
            Self::Closed => "was disconnected",
        })
    }
}
