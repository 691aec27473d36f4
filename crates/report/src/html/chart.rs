//! The geometry of the charts. The template turns it into SVG.

use serde::Serialize;
use tactum_core::Nanos;
use tactum_core::units::grouped;
use tactum_results::{Bucket, Series, Timeline};

use super::scale::Scale;
use crate::case::total;

// The plot within the template's 480 × 180 view.
const LEFT: f64 = 52.0;
const RIGHT: f64 = 464.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 156.0;

/// Few enough that a bar of one sample is plain to see.
const BINS: usize = 90;
const COLUMNS: usize = 200;
/// The count axis starts this many decades below one, so that one sample has a height.
const FOOT: f64 = 0.5;

/// One line of a chart: a series of all threads of a case.
pub struct Trace<'a> {
    pub name: String,
    pub series: Vec<&'a Series>,
}

/// A time to hold the samples against.
#[derive(Clone, Copy)]
pub struct Limit {
    pub name: &'static str,
    pub ns: i64,
}

#[derive(Serialize)]
pub struct Chart {
    title: String,
    description: String,
    plot: [f64; 4],
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
    /// From back to front: the first trace comes last, and is filled.
    shapes: Vec<Shape>,
    limit: Option<Rule>,
}

#[derive(Serialize)]
struct Tick {
    at: f64,
    label: String,
}

#[derive(Serialize)]
struct Shape {
    /// Of its trace, from 1.
    number: usize,
    outline: String,
    /// Where the maximum lies along the bottom.
    maximum: Option<f64>,
}

#[derive(Serialize)]
struct Rule {
    path: String,
    label: String,
    x: f64,
    y: f64,
    anchor: &'static str,
}

impl Trace<'_> {
    pub fn maximum(&self) -> Option<i64> {
        self.series.iter().filter_map(|series| series.max_ns).max()
    }

    fn buckets(&self) -> impl Iterator<Item = Bucket> {
        let buckets = self.series.iter().flat_map(|series| series.histogram.iter().copied());
        buckets.filter(|bucket| bucket.2 > 0)
    }

    fn timelines(&self) -> impl Iterator<Item = &Timeline> {
        let timelines = self.series.iter().filter_map(|series| series.timeline.as_ref());
        timelines.filter(|line| line.step_ns > 0 && line.max_ns.iter().any(Option::is_some))
    }
}

/// One axis for all these traces, so that their charts can be compared by eye.
pub fn shared_scale<'a>(
    traces: impl Iterator<Item = &'a Trace<'a>>,
    budgets: impl Iterator<Item = i64>,
) -> Scale {
    let times = traces.flat_map(|trace| {
        // A bucket that starts at zero says nothing about how close to zero its samples are.
        let edges = trace.buckets().flat_map(|b| [if b.0 == 0 { b.1 / 2 } else { b.0 }, b.1]);
        let stretches = trace.timelines().flat_map(|line| line.max_ns.iter().flatten().copied());
        edges.chain(stretches).chain(trace.maximum())
    });
    let range = times.chain(budgets).map(|ns| (ns, ns)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let (least, most) = range.unwrap_or_default();
    Scale::covering(least, most)
}

/// `None` if no trace has a distribution.
pub fn histogram(traces: &[Trace], scale: Scale, limit: Option<Limit>) -> Option<Chart> {
    // An axis as high as all samples together is the same for runs of the same length.
    let samples = traces.iter().map(|trace| total(trace.buckets().map(|bucket| bucket.2)));
    let decades = (samples.max().filter(|count| *count > 0)? as f64).log10().ceil().max(1.0);
    let height = |count: f64| (count.log10() + FOOT) / (decades + FOOT);
    let shapes = traces.iter().enumerate().rev().map(|(index, trace)| Shape {
        number: index + 1,
        outline: steps(
            &binned(trace, scale).map(|count| (count > 0).then(|| height(count as f64))),
        ),
        maximum: trace.maximum().map(|ns| x(scale.place(ns as f64))),
    });
    let powers = (0..=decades as u32).step_by((decades as usize).div_ceil(6));
    let count_tick =
        |power| Tick { at: y(height(10f64.powi(power as i32))), label: power_of_ten(power) };
    let limit = limit.filter(|limit| scale.contains(limit.ns)).map(|limit| {
        let at = x(scale.place(limit.ns as f64));
        let (anchor, offset) = if at > RIGHT - 100.0 { ("end", -5.0) } else { ("start", 5.0) };
        let path = format!("M{at} {TOP}V{BOTTOM}");
        Rule { path, label: limit.label(), x: at + offset, y: TOP + 13.0, anchor }
    });
    let axes = if scale.is_linear() { "logarithmic count" } else { "both axes logarithmic" };
    Some(Chart {
        title: format!("Histogram, {axes}"),
        description: describe("Histogram", traces),
        plot: [LEFT, TOP, RIGHT, BOTTOM],
        x_ticks: ticks(scale, x),
        y_ticks: powers.map(count_tick).collect(),
        shapes: shapes.collect(),
        limit,
    })
}

/// `None` if no trace has a timeline.
pub fn timeline(traces: &[Trace], scale: Scale, limit: Option<Limit>) -> Option<Chart> {
    let lines = || traces.iter().flat_map(Trace::timelines);
    let length =
        lines().map(|line| line.step_ns as f64 * line.max_ns.len() as f64).reduce(f64::max)?;
    let shapes = traces.iter().enumerate().rev().map(|(index, trace)| {
        let worst = thinned(trace, length).map(|ns| ns.map(|ns| scale.place(ns as f64).max(0.01)));
        Shape { number: index + 1, outline: steps(&worst), maximum: None }
    });
    let limit = limit.filter(|limit| scale.contains(limit.ns)).map(|limit| {
        let path = format!("M{LEFT} {}H{RIGHT}", y(scale.place(limit.ns as f64)));
        Rule {
            path, label: format!("┄ {}", limit.label()), x: RIGHT, y: TOP - 8.0, anchor: "end"
        }
    });
    Some(Chart {
        title: "Worst sample over time".into(),
        description: describe("Worst sample over time", traces),
        plot: [LEFT, TOP, RIGHT, BOTTOM],
        x_ticks: ticks(Scale::linear(0.0, length), x),
        y_ticks: ticks(scale, y),
        shapes: shapes.collect(),
        limit,
    })
}

/// A bucket that is wider than a bin is drawn as wide as it is, at its full count.
fn binned(trace: &Trace, scale: Scale) -> [u64; BINS] {
    let mut bins = [0u64; BINS];
    for Bucket(low, high, count) in trace.buckets() {
        let [from, to] = [low as f64, high as f64 + 1.0].map(|ns| scale.place(ns) * BINS as f64);
        let middle = (((from + to) / 2.0) as usize).min(BINS - 1);
        let covered = if to - from > 1.0 {
            from.round() as usize..to.round() as usize
        } else {
            middle..middle + 1
        };
        for bin in &mut bins[covered] {
            *bin = bin.saturating_add(count);
        }
    }
    bins
}

/// Keeps the worst of each column, so that no spike is lost.
fn thinned(trace: &Trace, length: f64) -> [Option<i64>; COLUMNS] {
    let mut columns = [None; COLUMNS];
    for line in trace.timelines() {
        let column = |n: usize| (n as f64 * line.step_ns as f64 / length * COLUMNS as f64) as usize;
        for (index, &worst) in line.max_ns.iter().enumerate() {
            let first = column(index).min(COLUMNS - 1);
            for column in &mut columns[first..column(index + 1).clamp(first + 1, COLUMNS)] {
                *column = worst.max(*column);
            }
        }
    }
    columns
}

/// The outline of bars of equal width, with heights from 0 to 1.
fn steps(heights: &[Option<f64>]) -> String {
    let (mut path, mut done, mut open) = (String::new(), 0, false);
    let edge = |bars: usize| x(bars as f64 / heights.len() as f64);
    let levels: Vec<_> = heights.iter().map(|height| height.map(y)).chain([None]).collect();
    for equal in levels.chunk_by(|a, b| a == b) {
        match (equal[0], open) {
            (Some(level), true) => path += &format!("V{level}H{}", edge(done + equal.len())),
            (Some(level), false) => {
                path += &format!("M{} {BOTTOM}V{level}H{}", edge(done), edge(done + equal.len()));
            }
            (None, true) => path += &format!("V{BOTTOM}"),
            (None, false) => {}
        }
        (done, open) = (done + equal.len(), equal[0].is_some());
    }
    path
}

fn ticks(scale: Scale, along: fn(f64) -> f64) -> Vec<Tick> {
    scale.ticks().into_iter().map(|(place, label)| Tick { at: along(place), label }).collect()
}

fn x(place: f64) -> f64 {
    ((LEFT + place * (RIGHT - LEFT)) * 10.0).round() / 10.0
}

fn y(place: f64) -> f64 {
    (BOTTOM - place * (BOTTOM - TOP)).round()
}

fn power_of_ten(power: u32) -> String {
    let digits = grouped(10u64.pow(power % 3));
    match ["", " k", " M", " G", " T", " P", " E"].get(power as usize / 3) {
        Some(prefix) => digits + prefix,
        None => format!("1e{power}"),
    }
}

fn describe(what: &str, traces: &[Trace]) -> String {
    let each = traces.iter().map(|trace| match trace.maximum() {
        Some(ns) => format!("{}, at most {}", trace.name, Nanos(ns)),
        None => trace.name.clone(),
    });
    format!("{what}: {}", Vec::from_iter(each).join("; "))
}

impl Limit {
    fn label(self) -> String {
        format!("{} {}", self.name, Nanos(self.ns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_outlier_among_a_billion_samples_keeps_a_visible_bar() {
        let histogram = vec![Bucket(20, 20, 1_000_000_000), Bucket(20_000_000, 20_100_000, 1)];
        let series = Series { histogram, ..Series::default() };
        let traces = [Trace { name: "lateness".into(), series: vec![&series] }];
        let scale = shared_scale(traces.iter(), std::iter::empty());
        let chart = super::histogram(&traces, scale, None).unwrap();
        let bar = chart.shapes[0].outline.rsplit('M').next().unwrap();
        let numbers: Vec<f64> = bar.split([' ', 'V', 'H']).map(|n| n.parse().unwrap()).collect();
        let [left, bottom, top, right, _] = numbers[..] else { panic!("not one bar: {bar}") };
        assert!(right - left >= 4.0 && bottom - top >= 6.0, "{bar}");
        assert!((left..=right).contains(&x(scale.place(20_050_000.0))), "{bar}");
    }

    #[test]
    fn thinning_keeps_a_spike_in_its_place_and_a_gap_empty() {
        let mut max_ns = vec![Some(10); 400];
        max_ns[301] = Some(9_000);
        max_ns[100..110].fill(None);
        let series =
            Series { timeline: Some(Timeline { step_ns: 5, max_ns }), ..Series::default() };
        let columns = thinned(&Trace { name: String::new(), series: vec![&series] }, 2_000.0);
        assert_eq!(columns[149..=151], [Some(10), Some(9_000), Some(10)]);
        assert_eq!(columns[52], None);
    }
}
