//! Real and virtual time.

use std::os::fd::OwnedFd;

use tactum_core::{Instant, Nanos};
use tactum_sys::clock::Clock;
use tactum_sys::poll::PollSet;

/// A clock and the ways to wait on it. The waits return the index of a descriptor that is ready.
pub trait Timebase {
    fn now(&mut self) -> Instant;

    /// Gives up the CPU from `now` until `until` or until a descriptor is ready. May end early.
    fn block(&mut self, now: Instant, until: Instant) -> Option<usize>;

    fn check_descriptors(&mut self) -> Option<usize>;

    /// Of those that are heeded.
    fn has_descriptors(&self) -> bool;

    fn heed_descriptors(&mut self, _heed: bool) {}

    /// Keeps the CPU, and returns the first reading that is not before `until`; or one before
    /// `now`, if the clock is set back.
    fn spin(&mut self, now: Instant, until: Instant) -> Instant;

    /// One turn of a loop that polls until `until`.
    fn turn(&mut self, until: Instant) -> Instant;

    /// The CPU that the caller is on.
    fn cpu(&self) -> usize;
}

pub struct RealTime {
    clock: Clock,
    descriptors: PollSet,
    heeded: bool,
}

impl RealTime {
    pub fn new(clock: Clock, descriptors: Vec<OwnedFd>) -> Self {
        Self { clock, descriptors: PollSet::new(descriptors), heeded: true }
    }
}

impl Timebase for RealTime {
    #[inline]
    fn now(&mut self) -> Instant {
        self.clock.now()
    }

    #[inline]
    fn block(&mut self, now: Instant, until: Instant) -> Option<usize> {
        if self.has_descriptors() {
            return self.descriptors.wait(until - now);
        }
        if self.clock == Clock::Monotonic {
            self.clock.sleep_until(until);
        } else {
            // On a clock that is set back, the sleep would last that much longer.
            let start = Clock::Monotonic.now();
            Clock::Monotonic.sleep_until(start + (until - self.clock.now().max(now)));
        }
        None
    }

    fn check_descriptors(&mut self) -> Option<usize> {
        self.has_descriptors().then(|| self.descriptors.wait(Nanos::ZERO)).flatten()
    }

    #[inline]
    fn has_descriptors(&self) -> bool {
        self.heeded && !self.descriptors.is_empty()
    }

    fn heed_descriptors(&mut self, heed: bool) {
        self.heeded = heed;
    }

    // No `spin_loop` hint: it doubles the time between readings, and hypervisors take a run of
    // them for a contended lock and give the CPU away.
    #[inline]
    fn spin(&mut self, now: Instant, until: Instant) -> Instant {
        loop {
            let reading = self.clock.now();
            if !(now..until).contains(&reading) {
                return reading;
            }
        }
    }

    #[inline]
    fn turn(&mut self, _until: Instant) -> Instant {
        self.clock.now()
    }

    fn cpu(&self) -> usize {
        tactum_sys::sched::current_cpu()
    }
}

/// Time that passes only by waiting, so a run takes no longer than its computation and repeats
/// exactly. It has no descriptors; simulated sources are polled.
#[derive(Default)]
pub struct VirtualTime {
    now: Instant,
    wake_delay: Option<Box<dyn FnMut(Instant) -> Nanos + Send>>,
    stalls: Vec<(Instant, Nanos)>,
    spun: Nanos,
}

impl VirtualTime {
    /// How far one turn of a polling loop advances the time.
    pub const TURN: Nanos = Nanos::from_micros(1);

    /// Makes every sleep end late, by what `delay` says for its planned end.
    pub fn with_wake_delay(self, delay: impl FnMut(Instant) -> Nanos + Send + 'static) -> Self {
        Self { wake_delay: Some(Box::new(delay)), ..self }
    }

    /// Takes the CPU away for a while, whatever the engine is doing then.
    pub fn with_stall(mut self, from: Instant, length: Nanos) -> Self {
        self.stalls.push((from, length));
        self.stalls.sort_unstable();
        self
    }

    /// The time spent spinning and polling so far.
    pub fn spun(&self) -> Nanos {
        self.spun
    }

    fn advance_to(&mut self, then: Instant) -> Instant {
        self.now = self.now.max(then);
        for &(from, length) in &self.stalls {
            if (from..from + length).contains(&self.now) {
                self.now = from + length;
            }
        }
        self.now
    }
}

impl Timebase for VirtualTime {
    fn now(&mut self) -> Instant {
        self.now
    }

    fn block(&mut self, _now: Instant, until: Instant) -> Option<usize> {
        let delay = self.wake_delay.as_mut().map_or(Nanos::ZERO, |delay| delay(until));
        self.advance_to(until + delay);
        None
    }

    fn check_descriptors(&mut self) -> Option<usize> {
        None
    }

    fn has_descriptors(&self) -> bool {
        false
    }

    fn spin(&mut self, _now: Instant, until: Instant) -> Instant {
        self.spun += (until - self.now).max(Nanos::ZERO);
        self.advance_to(until)
    }

    fn turn(&mut self, until: Instant) -> Instant {
        self.spin(self.now, until.min(self.now + Self::TURN))
    }

    fn cpu(&self) -> usize {
        0
    }
}
