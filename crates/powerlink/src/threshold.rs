//! The error counter that every symptom has.

use tactum_core::Nanos;

/// How long outputs outlast their data where no threshold limits that.
const BACKSTOP: Nanos = Nanos::from_millis(100);

/// How long a node may go without new outputs, which come once in `round`. It is a little longer
/// than its `thresholds` for lost SoC and PReq take to trip, and holds also where those are off.
pub fn longest_gap(thresholds: [u32; 2], round: Nanos, soc_tolerance: Nanos) -> Nanos {
    let gap = |threshold: u32| match threshold.div_ceil(ThresholdCounter::STEP) {
        0 => BACKSTOP.max(round * 10),
        losses => Nanos(round.0.saturating_mul(i64::from(losses) + 1).min(i64::MAX / 4)),
    };
    gap(thresholds[0]).max(gap(thresholds[1])) + soc_tolerance
}

/// Rises by eight with each error and falls by one with each clean cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThresholdCounter {
    /// Zero means that it never trips.
    pub threshold: u32,
    level: u32,
    total: u32,
}

impl ThresholdCounter {
    /// Tolerates one error, but not two in a row.
    pub const DEFAULT_THRESHOLD: u32 = 15;
    const STEP: u32 = 8;

    pub const fn new(threshold: u32) -> Self {
        Self { threshold, level: 0, total: 0 }
    }

    /// Counts an error and says whether the threshold is reached. The level then starts again.
    #[must_use]
    pub const fn error(&mut self) -> bool {
        self.total = self.total.wrapping_add(1);
        if self.threshold == 0 {
            return false;
        }
        self.level = self.level.saturating_add(Self::STEP);
        let tripped = self.level >= self.threshold;
        if tripped {
            self.level = 0;
        }
        tripped
    }

    /// Counts a cycle without the error.
    #[inline]
    pub const fn clean(&mut self) {
        self.level = self.level.saturating_sub(1);
    }

    /// Forgets the level and keeps the total.
    pub const fn reset(&mut self) {
        self.level = 0;
    }

    /// Whether it is at least half of the way to tripping.
    pub const fn is_halfway(&self) -> bool {
        self.threshold != 0 && self.level >= self.threshold / 2
    }

    pub const fn level(&self) -> u32 {
        self.level
    }

    /// All errors so far. It wraps, as the dictionary's cumulative counters do.
    pub const fn total(&self) -> u32 {
        self.total
    }
}

impl Default for ThresholdCounter {
    fn default() -> Self {
        Self::new(Self::DEFAULT_THRESHOLD)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_in_a_row_trip_at_an_eighth_of_the_threshold() {
        for (threshold, errors) in [(15, Some(2)), (40, Some(5)), (80, Some(10)), (0, None)] {
            let mut counter = ThresholdCounter::new(threshold);
            assert_eq!((1..100).find(|_| counter.error()), errors);
        }
    }

    #[test]
    fn clean_cycles_make_up_for_an_error() {
        let mut counter = ThresholdCounter::default();
        for _ in 0..10 {
            assert!(!counter.error());
            (0..8).for_each(|_| counter.clean());
        }
        assert_eq!((counter.level(), counter.total()), (0, 10));
    }
}
