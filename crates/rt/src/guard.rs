//! How long before a deadline the hybrid wait stops sleeping.

use tactum_core::Nanos;

/// Follows the worst recent wake-up: it rises at once, sinks slowly, and never exceeds the
/// allowance, which all wake-ups of a cycle share.
pub(crate) struct Guard {
    allowance: Nanos,
    limit: Nanos,
    wanted: f64,
    wakes: i64,
}

/// Enough for nearly any machine, until its own wake-ups are known.
const FIRST: Nanos = Nanos::from_micros(200);
/// Nothing ends the last spin, so one long stall must not make it long in a cycle of seconds.
const LONGEST: Nanos = Nanos::from_millis(50);
const HEADROOM: f64 = 1.5;
const MARGIN: Nanos = Nanos::from_micros(5);
/// Halves the guard in 45,000 wake-ups, so it still covers what happens once in 10,000.
const DECAY: f64 = 1.0 - 1.0 / 65_536.0;

impl Guard {
    pub fn new(allowance: Nanos) -> Self {
        let allowance = allowance.min(LONGEST);
        Self { allowance, limit: allowance, wanted: FIRST.min(allowance).0 as f64, wakes: 0 }
    }

    #[inline]
    pub fn time(&self) -> Nanos {
        Nanos(self.wanted as i64).min(self.limit)
    }

    /// Notes one more stretch of spinning or polling in this cycle.
    #[inline]
    pub fn count_spin(&mut self) {
        self.wakes += 1;
    }

    #[inline]
    pub fn observe(&mut self, wakeup: Nanos) {
        let needed = (wakeup.0 as f64 * HEADROOM + MARGIN.0 as f64).min(self.allowance.0 as f64);
        self.wanted = (self.wanted * DECAY).max(needed);
    }

    /// Expects the next cycle to have as many wake-ups as the one that ended.
    #[inline]
    pub fn end_cycle(&mut self) {
        self.limit = if self.wakes > 1 { self.allowance / self.wakes } else { self.allowance };
        self.wakes = 0;
    }
}
