//! The state and mode that all threads of a loop share, in one word.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::Mode;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status(u64);

impl Status {
    pub const ARMED: u64 = 1;
    pub const FAULT: u64 = 2;
    pub const TRIGGERED: u64 = 4;
    /// The outputs are safe for good.
    pub const STOPPING: u64 = 8;
    /// A thread has ended, so all must.
    pub const ENDING: u64 = 16;

    #[inline]
    pub fn is(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    #[must_use]
    pub fn with(self, flag: u64, set: bool) -> Self {
        Self(if set { self.0 | flag } else { self.0 & !flag })
    }

    #[inline]
    pub fn state(self) -> usize {
        usize::from((self.0 >> 16) as u16)
    }

    #[must_use]
    pub fn in_state(self, state: usize) -> Self {
        Self(self.0 & !(0xffff << 16) | (state as u64) << 16)
    }

    /// A count, so that a slow thread misses none.
    pub fn acknowledgements(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[must_use]
    pub fn acknowledged(self) -> Self {
        Self(self.0.wrapping_add(1 << 32)).with(Self::FAULT, false)
    }

    pub fn mode(self) -> Mode {
        match self {
            _ if self.is(Self::STOPPING) => Mode::Stopping,
            _ if self.is(Self::FAULT) => Mode::Fault,
            _ if self.is(Self::ARMED) => Mode::Armed,
            _ => Mode::Disarmed,
        }
    }
}

/// On a cache line of its own, which stays with its readers until something happens.
#[derive(Debug, Default)]
#[repr(align(64))]
pub struct Shared {
    status: AtomicU64,
    pub faults: AtomicU64,
    /// Cycles in which an invalid signal reached an output.
    pub invalid: AtomicU64,
    /// Events that found their queue full.
    pub unlogged: AtomicU64,
}

impl Shared {
    #[inline]
    pub fn status(&self) -> Status {
        Status(self.status.load(Acquire))
    }

    /// Returns the status before and after.
    pub fn change(&self, change: impl Fn(Status) -> Status) -> (Status, Status) {
        let changed =
            self.status.fetch_update(AcqRel, Acquire, |word| Some(change(Status(word)).0));
        let before = Status(changed.unwrap_or_else(|word| word));
        (before, change(before))
    }
}
