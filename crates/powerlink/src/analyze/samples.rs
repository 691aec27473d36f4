//! A series over a time whose length is not known in advance.

use tactum_core::Nanos;
use tactum_core::histogram::Histogram;
use tactum_results::{Series, Timeline};

const MOST_STRETCHES: i64 = 400;

pub struct Samples {
    histogram: Histogram,
    timeline: Timeline,
}

impl Default for Samples {
    fn default() -> Self {
        let timeline = Timeline { step_ns: Nanos::from_micros(100).0, max_ns: Vec::new() };
        Self { histogram: Histogram::default(), timeline }
    }
}

impl Samples {
    pub fn record(&mut self, at: Nanos, sample: Nanos) {
        self.histogram.record(sample);
        while at.0 / self.timeline.step_ns >= MOST_STRETCHES {
            self.widen();
        }
        let (stretch, worst) =
            ((at.0 / self.timeline.step_ns).max(0) as usize, &mut self.timeline.max_ns);
        if worst.len() <= stretch {
            worst.resize(stretch + 1, None);
        }
        worst[stretch] = worst[stretch].max(Some(sample.0));
    }

    fn widen(&mut self) {
        let pairs = self.timeline.max_ns.chunks(2);
        self.timeline.max_ns = pairs.map(|pair| pair.iter().copied().max().flatten()).collect();
        self.timeline.step_ns = self.timeline.step_ns.saturating_mul(2);
    }

    /// A stretch shorter than the `cycle` would be empty for no reason.
    pub fn finish(mut self, cycle: Option<i64>) -> Option<Series> {
        while Some(self.timeline.step_ns) < cycle && self.timeline.max_ns.len() > 1 {
            self.widen();
        }
        let series = Series::of(&self.histogram.reader());
        (series.count > 0).then_some(Series { timeline: Some(self.timeline), ..series })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capture_that_claims_a_cycle_of_centuries_gets_one_stretch() {
        let mut samples = Samples::default();
        samples.record(Nanos(i64::MAX), Nanos(7));
        let timeline = samples.finish(Some(i64::MAX)).unwrap().timeline.unwrap();
        assert_eq!((timeline.step_ns, timeline.max_ns), (i64::MAX, vec![Some(7)]));
    }
}
