//! The worst sample over time, in constant memory however long the run.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::Nanos;

const STRETCHES: i64 = 400;
const FIRST_STEP: Nanos = Nanos::from_millis(10);
const EMPTY: i64 = i64::MIN;

/// The writing end. The stretches are laid out for the planned length of the run. Only a run
/// without one has them merged as it grows, which is a little work for the real-time thread.
pub struct Timeline {
    reader: TimelineReader,
    stretch: usize,
    stretch_end: Nanos,
    grows: bool,
}

#[derive(Clone)]
pub struct TimelineReader {
    step: Arc<AtomicI64>,
    worst: Arc<[AtomicI64]>,
}

impl Timeline {
    /// A stretch is at least `shortest` long. Samples beyond `length` go into the last one.
    /// A length of [`Nanos::MAX`] stands for an unknown one.
    pub fn new(length: Nanos, shortest: Nanos) -> Self {
        let grows = length == Nanos::MAX;
        let length = if grows { shortest.max(FIRST_STEP) * STRETCHES } else { length };
        let step = (length / STRETCHES).max(shortest).max(Nanos(1));
        let stretches = (length.0.max(1) - 1) / step.0 + 1;
        let worst = (0..stretches).map(|_| AtomicI64::new(EMPTY)).collect();
        let reader = TimelineReader { step: Arc::new(step.0.into()), worst };
        Self { reader, stretch: 0, stretch_end: step, grows }
    }

    pub fn reader(&self) -> TimelineReader {
        self.reader.clone()
    }

    /// `at` counts from the start of the run and does not go backwards.
    #[inline]
    pub fn record(&mut self, at: Nanos, sample: Nanos) {
        let worst = &self.reader.worst;
        if at >= self.stretch_end {
            while self.grows && at.0 / self.reader.step().0 >= STRETCHES {
                self.reader.merge_pairs();
            }
            let step = self.reader.step();
            let stretch = at.0 / step.0;
            self.stretch = (stretch as usize).min(worst.len() - 1);
            self.stretch_end = step * (stretch + 1);
        }
        if sample.0 > worst[self.stretch].load(Relaxed) {
            worst[self.stretch].store(sample.0, Relaxed);
        }
    }
}

impl TimelineReader {
    pub fn step(&self) -> Nanos {
        Nanos(self.step.load(Relaxed))
    }

    /// Doubles the step. A reader in this very microsecond may see a sample in the wrong place.
    #[cold]
    fn merge_pairs(&self) {
        let old = |index: usize| self.worst.get(index).map_or(EMPTY, |worst| worst.load(Relaxed));
        for (index, worst) in self.worst.iter().enumerate() {
            worst.store(old(2 * index).max(old(2 * index + 1)), Relaxed);
        }
        self.step.store((self.step() * 2).0, Relaxed);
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
    fn a_run_without_a_planned_end_keeps_each_spike_in_its_place() {
        let mut timeline = Timeline::new(Nanos::MAX, Nanos::from_secs(1));
        for second in 0..3_000 {
            timeline.record(Nanos::from_secs(second), Nanos(if second == 100 { 9 } else { 1 }));
        }
        let (reader, mut expected) = (timeline.reader(), vec![Some(Nanos(1)); 375]);
        expected[100 / 8] = Some(Nanos(9));
        assert_eq!((reader.step(), reader.read()), (Nanos::from_secs(8), expected));
    }

    #[test]
    fn a_year_takes_no_more_memory_than_a_minute() {
        let stretches =
            |seconds| Timeline::new(Nanos::from_secs(seconds), Nanos(1)).reader.worst.len();
        assert_eq!(stretches(365 * 86_400), stretches(60));
    }
}
