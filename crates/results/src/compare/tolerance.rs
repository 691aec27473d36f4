//! How much worse a figure may become before it counts.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};
use tactum_core::units::UnitError;
use tactum_core::{Nanos, Share, text};

use crate::Series;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Statistic {
    Mean,
    P50,
    P99,
    P999,
    Max,
    /// The share of deadlines missed, so that runs of different lengths compare.
    Missed,
}

/// A time has changed if it moved by more than `relative` and also by more than `absolute`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tolerance {
    #[serde(serialize_with = "share")]
    pub relative: Share,
    /// Keeps a step from 30 ns to 40 ns from counting as a third worse.
    #[serde(rename = "absolute_ns", serialize_with = "nanos")]
    pub absolute: Nanos,
    /// Only these can regress.
    pub statistics: Vec<Statistic>,
}

/// A time, or the least that it can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Figure {
    pub ns: i64,
    pub lower_bound: bool,
}

/// From A to B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Better,
    Same,
    Worse,
    /// A figure is missing, or a lower bound leaves the answer open.
    Unknown,
}

impl Statistic {
    pub const ALL: [Self; 6] =
        [Self::Mean, Self::P50, Self::P99, Self::P999, Self::Max, Self::Missed];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::P50 => "p50",
            Self::P99 => "p99",
            Self::P999 => "p99.9",
            Self::Max => "max",
            Self::Missed => "missed",
        }
    }

    /// The highest value among several threads' series. `None` for what is not a time.
    pub fn worst<'a>(self, series: impl IntoIterator<Item = &'a Series>) -> Option<Figure> {
        series.into_iter().filter_map(|series| self.of(series)).reduce(|one, other| Figure {
            ns: one.ns.max(other.ns),
            lower_bound: one.lower_bound || other.lower_bound,
        })
    }

    fn of(self, series: &Series) -> Option<Figure> {
        let (field, value) = match self {
            Self::Mean => ("mean_ns", series.mean_ns),
            Self::P50 => ("p50_ns", series.p50_ns),
            Self::P99 => ("p99_ns", series.p99_ns),
            Self::P999 => ("p999_ns", series.p999_ns),
            Self::Max => ("max_ns", series.max_ns),
            Self::Missed => return None,
        };
        let lower_bound = series.lower_bounds.iter().any(|name| name == field);
        Some(Figure { ns: value?, lower_bound })
    }
}

impl FromStr for Statistic {
    type Err = UnitError;

    fn from_str(name: &str) -> Result<Self, UnitError> {
        let lower = name.trim().to_lowercase().replace("p999", "p99.9");
        Self::ALL.into_iter().find(|statistic| statistic.name() == lower).ok_or_else(|| UnitError {
            text: text::excerpt(name),
            cause: "is not a statistic".into(),
            fix: "choose from p50, p99, p999, max, mean and missed".into(),
        })
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Default for Tolerance {
    fn default() -> Self {
        use Statistic::{Max, Missed, P50, P99, P999};
        Self {
            relative: Share(0.1),
            absolute: Nanos::from_micros(1),
            statistics: vec![P50, P99, P999, Max, Missed],
        }
    }
}

impl Tolerance {
    pub(super) fn judge_times(&self, a: Option<Figure>, b: Option<Figure>) -> Change {
        let (Some(a), Some(b)) = (a, b) else { return Change::Unknown };
        let allowed = (a.ns.unsigned_abs() as f64 * self.relative.0).max(self.absolute.0 as f64);
        match direction((i128::from(b.ns) - i128::from(a.ns)) as f64, allowed) {
            Change::Worse if !a.lower_bound => Change::Worse,
            Change::Better if !b.lower_bound => Change::Better,
            Change::Same if !a.lower_bound && !b.lower_bound => Change::Same,
            _ => Change::Unknown,
        }
    }

    pub(super) fn judge_shares(&self, a: f64, b: f64) -> Change {
        direction(b - a, a * self.relative.0)
    }
}

fn direction(rise: f64, allowed: f64) -> Change {
    match rise {
        _ if rise > allowed => Change::Worse,
        _ if -rise > allowed => Change::Better,
        _ => Change::Same,
    }
}

fn share<S: Serializer>(share: &Share, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(share.0)
}

fn nanos<S: Serializer>(time: &Nanos, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_i64(time.0)
}
