//! The distribution of one measured time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tactum_core::Nanos;
use tactum_core::histogram::HistogramReader;
use tactum_core::timeline::TimelineReader;

/// Minimum and maximum are exact. Percentiles cover every sample and are the upper end of the
/// bucket that they fall in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Series {
    pub count: u64,
    pub min_ns: Option<i64>,
    pub mean_ns: Option<i64>,
    pub p50_ns: Option<i64>,
    pub p99_ns: Option<i64>,
    pub p999_ns: Option<i64>,
    pub max_ns: Option<i64>,
    /// Figures, such as `p999_ns`, that fell among the overflows of an imported file: the true
    /// value is at least the one given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lower_bounds: Vec<String>,
    /// The buckets that hold samples, in rising order. Empty if the distribution is unknown.
    #[serde(default)]
    pub histogram: Vec<Bucket>,
    pub timeline: Option<Timeline>,
}

/// `[low_ns, high_ns, count]`. Both ends belong to the bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bucket(pub i64, pub i64, pub u64);

/// The worst sample of each stretch of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    /// The length of a stretch. The first begins at the start of the run.
    pub step_ns: i64,
    /// Null for a stretch without a sample.
    pub max_ns: Vec<Option<i64>>,
}

impl Series {
    /// What has been recorded so far.
    pub fn read(histogram: &HistogramReader, timeline: &TimelineReader) -> Self {
        let worst = timeline.read().into_iter().map(|worst| worst.map(|worst| worst.0));
        let timeline = Timeline { step_ns: timeline.step().0, max_ns: worst.collect() };
        Self { timeline: Some(timeline), ..Self::of(histogram) }
    }

    /// The same without a timeline.
    pub fn of(histogram: &HistogramReader) -> Self {
        let samples = histogram.read();
        let bucket = |&(low, high, count): &(Nanos, Nanos, u64)| Bucket(low.0, high.0, count);
        let mut series = Self {
            count: samples.count,
            min_ns: samples.range.map(|(min, _)| min.0),
            mean_ns: samples
                .range
                .map(|(min, max)| (samples.sum / samples.count as i64).clamp(min, max).0),
            max_ns: samples.range.map(|(_, max)| max.0),
            histogram: samples.buckets.iter().map(bucket).collect(),
            ..Self::default()
        };
        [series.p50_ns, series.p99_ns, series.p999_ns] =
            [500, 990, 999].map(|parts| series.bucket_at(parts, 1000).map(|bucket| bucket.1));
        series
    }

    /// The bucket that holds the sample below or at which `parts` in `whole` of all samples lie.
    pub fn bucket_at(&self, parts: u64, whole: u64) -> Option<Bucket> {
        let total: u128 = self.histogram.iter().map(|bucket| u128::from(bucket.2)).sum();
        let rank = (total * u128::from(parts)).div_ceil(whole.into());
        let mut seen = 0;
        self.histogram.iter().copied().find(|bucket| {
            seen += u128::from(bucket.2);
            seen >= rank
        })
    }
}
