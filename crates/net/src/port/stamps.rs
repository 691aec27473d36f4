//! Bringing the kernel's and the card's timestamps onto the port's clock.

use tactum_core::port::{StampKind, Timestamp};
use tactum_core::{Instant, Nanos};
use tactum_sys::clock::Clock;

/// Far below the 37 s between TAI and UTC, and far above a stall.
const PLAUSIBLE: Nanos = Nanos::from_secs(2);

/// How far the port's clock is ahead of another. The kernel's clocks tick together, so this only
/// changes when one is stepped.
#[derive(Debug)]
pub(super) struct Offset {
    clock: Clock,
    other: Clock,
    ahead: Nanos,
}

impl Offset {
    pub fn new(clock: Clock, other: Clock) -> Self {
        let mut offset = Self { clock, other, ahead: Nanos::ZERO };
        offset.measure();
        offset
    }

    fn measure(&mut self) {
        if self.clock != self.other {
            self.ahead = self.clock.offset() - self.other.offset();
        }
    }

    /// Keeps the known value unless a reading contradicts it, so that being preempted between
    /// two clock reads adds no noise.
    pub fn current(&mut self) -> Nanos {
        if self.clock != self.other {
            let (before, own, after) = (self.other.now(), self.clock.now(), self.other.now());
            let slack = Nanos(200);
            if !(own - after - slack..=own - before + slack).contains(&self.ahead) {
                self.measure();
            }
        }
        self.ahead
    }
}

#[derive(Debug)]
pub(super) struct Clocks {
    pub port: Clock,
    pub tai: Offset,
    kernel: Offset,
}

impl Clocks {
    /// `kernel` is the clock of the kernel's timestamps.
    pub fn new(port: Clock, kernel: Clock) -> Self {
        Self { port, tai: Offset::new(port, Clock::Tai), kernel: Offset::new(port, kernel) }
    }

    pub fn for_batch(&mut self, best: StampKind) -> Converter {
        Converter {
            now: self.port.now(),
            kernel: (best >= StampKind::Kernel).then(|| self.kernel.current()),
            card: (best == StampKind::Hardware).then(|| self.tai.current()),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Converter {
    now: Instant,
    kernel: Option<Nanos>,
    card: Option<Nanos>,
}

impl Converter {
    /// The best that is both wanted and there. A card's clock counts only if it follows TAI.
    #[inline]
    pub fn best(&self, kernel: Option<Instant>, card: Option<Instant>) -> Timestamp {
        let shifted = |at: Option<Instant>, offset: Option<Nanos>, kind| {
            Some(Timestamp { at: at? + offset?, kind })
        };
        shifted(card, self.card, StampKind::Hardware)
            .filter(|stamp| (self.now - PLAUSIBLE..self.now + PLAUSIBLE).contains(&stamp.at))
            .or_else(|| shifted(kernel, self.kernel, StampKind::Kernel))
            .unwrap_or(Timestamp { at: self.now, kind: StampKind::User })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_whose_clock_is_astray_is_not_believed() {
        let now = Instant(1000);
        let converter = Converter { now, kernel: Some(Nanos(-10)), card: Some(Nanos(-20)) };
        let best = |kernel, card| {
            let stamp = converter.best(kernel, Some(card));
            (stamp.at.0, stamp.kind)
        };
        let astray = now - Nanos::from_secs(37);
        assert_eq!(best(Some(Instant(900)), Instant(800)), (780, StampKind::Hardware));
        assert_eq!(best(Some(Instant(900)), astray), (890, StampKind::Kernel));
        assert_eq!(best(None, astray), (1000, StampKind::User));
    }

    #[test]
    fn a_step_of_either_clock_is_followed() {
        let mut offset = Offset::new(Clock::Monotonic, Clock::Realtime);
        let truth = offset.current();
        offset.ahead += Nanos::from_secs(3600);
        assert!((offset.current() - truth).0.abs() < Nanos::from_secs(1).0);
    }
}
