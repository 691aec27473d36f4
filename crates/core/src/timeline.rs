//! The worst sample over time, in constant memory however long the run.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::Nanos;

const STRETCHES: i64 = 400;
const EMPTY: i64 = i64::MIN;

/// The writing end. The stretches are laid out for the planned length of the run, since merging
/// them as it grows would be work for the real-time thread.
pub struct Timeline {
    reader: TimelineReader,
    stretch: usize,
    stretch_end: Nanos,
}

#[derive(Clone)]
pub struct TimelineReader {
    step: Nanos,
    worst: Arc<[AtomicI64]>,
}

impl Timeline {
    /// A stretch is at least `shortest` long. Samples beyond `length` go into the last one.
    pub fn new(length: Nanos, shortest: Nanos) -> Self {
        let step = (length / STRETCHES).max(shortest).max(Nanos(1));
        let stretches = (length.0.max(1) - 1) / step.0 + 1;
        let worst = (0..stretches).map(|_| AtomicI64::new(EMPTY)).collect();
        Self { reader: TimelineReader { step, worst }, stretch: 0, stretch_end: step }
    }

    pub fn reader(&self) -> TimelineReader {
        self.reader.clone()
    }

    /// `at` counts from the start of the run and does not go backwards.
    #[inline]
    pub fn record(&mut self, at: Nanos, sample: Nanos) {
        let TimelineReader { step, worst } = &self.reader;
        if at >= self.stretch_end {
            let stretch = at.0 / step.0;
            self.stretch = (stretch as usize).min(worst.len() - 1);
            self.stretch_end = *step * (stretch + 1);
        }
        if sample.0 > worst[self.stretch].load(Relaxed) {
            worst[self.stretch].store(sample.0, Relaxed);
        }
    }
}

impl TimelineReader {
    pub fn step(&self) -> Nanos {
        self.step
    }

    /// Up to the last stretch that has a sample.
    pub fn read(&self) -> Vec<Option<Nanos>> {
        let sample = |worst: &AtomicI64| Some(Nanos(worst.load(Relaxed))).filter(|n| n.0 != EMPTY);
        let mut stretches: Vec<_> = self.worst.iter().map(sample).collect();
        stretches.truncate(stretches.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        stretches
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stretch_keeps_its_worst_sample() {
        let mut timeline = Timeline::new(Nanos(40), Nanos(10));
        for (at, sample) in [(0, 1), (5, 7), (9, 2), (25, 3), (1_000, 9)] {
            timeline.record(Nanos(at), Nanos(sample));
        }
        assert_eq!(
            timeline.reader().read(),
            [Some(Nanos(7)), None, Some(Nanos(3)), Some(Nanos(9))]
        );
    }

    #[test]
    fn a_year_takes_no_more_memory_than_a_minute() {
        let stretches =
            |seconds| Timeline::new(Nanos::from_secs(seconds), Nanos(1)).reader.worst.len();
        assert_eq!(stretches(365 * 86_400), stretches(60));
    }
}
