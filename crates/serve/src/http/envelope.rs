//! The recent past of one value in bounded memory. Each stretch keeps its lowest and its highest
//! sample, so a spike of one cycle shows at every scale.

use std::collections::VecDeque;

/// The length of a stretch at each scale, in microseconds.
const STEPS: [i64; 4] = [1_000, 10_000, 60_000, 600_000];
const STRETCHES: i64 = 1000;
/// In seconds.
pub const LONGEST_SPAN: f64 = (STEPS[3] * STRETCHES / 1_000_000) as f64;

#[derive(Default)]
pub struct Envelope {
    scales: [VecDeque<Stretch>; STEPS.len()],
    /// The time of the latest sample, in microseconds.
    pub latest: i64,
}

/// Without a valid sample, `low` is above `high`.
#[derive(Clone, Copy)]
struct Stretch {
    start: i64,
    low: f64,
    high: f64,
    has_invalid: bool,
}

/// Start in seconds, lowest and highest value, and whether all samples were valid.
pub type Row = (f64, Option<f64>, Option<f64>, bool);

/// The finest scale that covers `span` seconds, and its step in seconds.
pub fn scale_for(span: f64) -> (usize, f64) {
    let covers = |step: &i64| (step * STRETCHES) as f64 >= span * 1e6;
    let scale = STEPS.iter().position(covers).unwrap_or(STEPS.len() - 1);
    (scale, STEPS[scale] as f64 / 1e6)
}

impl Envelope {
    pub fn add(&mut self, time: i64, value: Option<f64>) {
        // The clock was set back, or a new run has its own idea of the time.
        if time < self.latest - STEPS[3] {
            *self = Self::default();
        }
        self.latest = self.latest.max(time);
        for (stretches, step) in self.scales.iter_mut().zip(STEPS) {
            if stretches.back().is_none_or(|last| time >= last.start + step) {
                while stretches.front().is_some_and(|old| old.start <= time - step * STRETCHES) {
                    stretches.pop_front();
                }
                let (low, high) = (f64::INFINITY, f64::NEG_INFINITY);
                let start = time - time % step;
                stretches.push_back(Stretch { start, low, high, has_invalid: false });
            }
            let Some(last) = stretches.back_mut() else { continue };
            match value.filter(|value| value.is_finite()) {
                Some(value) => (last.low, last.high) = (last.low.min(value), last.high.max(value)),
                None => last.has_invalid = true,
            }
        }
    }

    /// The stretches that end after `since`.
    pub fn rows(&self, scale: usize, since: i64) -> Vec<Row> {
        let recent = self.scales[scale].iter().filter(|one| one.start + STEPS[scale] > since);
        let row = |&Stretch { start, low, high, has_invalid }: &Stretch| {
            let valid = |value| (low <= high).then_some(value);
            (start as f64 / 1e6, valid(low), valid(high), !has_invalid)
        };
        recent.map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_cycle_shows_at_every_scale_and_memory_is_bounded() {
        let mut envelope = Envelope::default();
        (0..700_000).for_each(|milli| envelope.add(milli * 1000, Some(1.0)));
        for (micro, value) in [(0, Some(1.0)), (10, Some(9.0)), (20, None), (30, Some(1.0))] {
            envelope.add(700_000_000 + micro, value);
        }
        for scale in 0..STEPS.len() {
            let rows = envelope.rows(scale, 0);
            assert!((999..=1001).contains(&rows.len()), "{}", rows.len());
            let (_, low, high, valid) = rows[rows.len() - 1];
            assert_eq!((low, high, valid), (Some(1.0), Some(9.0), false));
        }
    }
}
