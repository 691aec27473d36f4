//! The error counter that every symptom has.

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
