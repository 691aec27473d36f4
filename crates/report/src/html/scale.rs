//! Where a time lies on an axis.

use tactum_core::Nanos;

/// A signed logarithmic axis is close to linear within this many nanoseconds of zero.
const LINEAR_CORE: f64 = 200.0;
/// Values that span more than this factor need a logarithmic axis.
const WIDEST_LINEAR: f64 = 20.0;
/// With negative values there is no such factor, so the extent decides.
const WIDEST_SIGNED_LINEAR: f64 = 50_000.0;
const MOST_LABELS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Linear,
    Logarithmic,
    Signed,
}

/// `low` is below `high`. Values beyond either end are drawn at that end.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    kind: Kind,
    low: f64,
    high: f64,
}

impl Scale {
    pub fn covering(least: i64, most: i64) -> Self {
        let (least, most) = (least.min(most) as f64, most.max(least) as f64);
        let extent = most.max(-least);
        // The logarithmic axis ends at 10 ns, below which no clock resolves anything.
        let floor = least.max(10.0);
        if least < 0.0 && extent > WIDEST_SIGNED_LINEAR {
            Self { kind: Kind::Signed, low: least * 1.5, high: most.max(0.0) * 1.5 }
        } else if least >= 0.0 && most > floor * WIDEST_LINEAR {
            let low = 10f64.powf(floor.log10().floor());
            Self { kind: Kind::Logarithmic, low, high: most * 1.5 }
        } else {
            Self::linear(least.min(0.0) * 1.05, most.max(0.0) * 1.05)
        }
    }

    pub fn linear(low: f64, high: f64) -> Self {
        Self { kind: Kind::Linear, low, high: high.max(low + 10.0) }
    }

    pub fn is_linear(self) -> bool {
        self.kind == Kind::Linear
    }

    pub fn contains(self, ns: i64) -> bool {
        (self.low..=self.high).contains(&(ns as f64))
    }

    /// From 0 to 1.
    pub fn place(self, ns: f64) -> f64 {
        let bend = |ns: f64| match self.kind {
            Kind::Linear => ns,
            Kind::Logarithmic => ns.log10(),
            Kind::Signed => (ns / LINEAR_CORE).asinh(),
        };
        let (low, high) = (bend(self.low), bend(self.high));
        (bend(ns.clamp(self.low, self.high)) - low) / (high - low)
    }

    /// Round times, with their places.
    pub fn ticks(self) -> Vec<(f64, String)> {
        let decades = |from: u32| (from..=18).map(|power| 10i64.pow(power));
        let mut times: Vec<i64> = match self.kind {
            Kind::Linear => {
                let step = round_step((self.high - self.low) / 6.0);
                let steps = (self.low / step).ceil() as i64..=(self.high / step) as i64;
                steps.map(|n| (n as f64 * step) as i64).collect()
            }
            Kind::Logarithmic => decades(1).collect(),
            Kind::Signed => decades(3).rev().map(|ns| -ns).chain([0]).chain(decades(3)).collect(),
        };
        times.retain(|&ns| self.contains(ns));
        let stride = times.len().div_ceil(MOST_LABELS).max(1);
        let anchor = times.iter().position(|&ns| ns == 0).unwrap_or(0);
        let label = |ns| if ns == 0 { "0".into() } else { Nanos(ns).to_string() };
        let kept = times.into_iter().skip(anchor % stride).step_by(stride);
        kept.map(|ns| (self.place(ns as f64), label(ns))).collect()
    }
}

/// The smallest step of at least `rough` nanoseconds that people count in.
fn round_step(rough: f64) -> f64 {
    const CLOCK_SECONDS: [f64; 14] = [
        15., 30., 60., 120., 300., 600., 900., 1800., 3600., 7200., 14400., 21600., 43200., 86400.,
    ];
    let decimal = |rough: f64| {
        let decade = 10f64.powf(rough.log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * decade);
        steps.into_iter().find(|step| *step >= rough).unwrap_or(10.0 * decade)
    };
    if rough <= 10e9 {
        return decimal(rough);
    }
    let on_the_clock = CLOCK_SECONDS.into_iter().map(|s| s * 1e9).find(|step| *step >= rough);
    on_the_clock.unwrap_or_else(|| decimal(rough / 86400e9) * 86400e9)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale) -> Vec<String> {
        scale.ticks().into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn the_range_chooses_the_kind_of_axis() {
        let wide = labels(Scale::covering(25, 20_000_000));
        assert_eq!(wide, ["10 ns", "100 ns", "1 µs", "10 µs", "100 µs", "1 ms", "10 ms"]);
        assert_eq!(labels(Scale::covering(2_000, 17_000)), ["0", "5 µs", "10 µs", "15 µs"]);
        let signed = labels(Scale::covering(-8_000, 100_000));
        assert_eq!(signed, ["-10 µs", "-1 µs", "0", "1 µs", "10 µs", "100 µs"]);
    }

    #[test]
    fn long_runs_are_marked_in_hours() {
        assert_eq!(labels(Scale::linear(0.0, 8.0 * 3600e9)), ["0", "2 h", "4 h", "6 h", "8 h"]);
    }
}
