//! Which cycle times a machine would hold, estimated from the one that was measured.

use crate::{Hold, ResultFile, Run, Series, Workload};

/// Cycle times that drives, fieldbuses and controllers offer, in nanoseconds.
const CUSTOMARY: [i64; 18] = [
    31_250,
    62_500,
    100_000,
    125_000,
    250_000,
    500_000,
    1_000_000,
    2_000_000,
    4_000_000,
    5_000_000,
    8_000_000,
    10_000_000,
    20_000_000,
    50_000_000,
    100_000_000,
    200_000_000,
    500_000_000,
    1_000_000_000,
];

pub(super) fn of(result: &ResultFile) -> Vec<Hold> {
    if !result.searches.is_empty() || result.tuning.is_some() {
        return Vec::new();
    }
    let worst = |run: &Run| run.main_series()?.1.max_ns;
    let timers = result
        .measured_runs()
        .filter(|run| run.workload == Workload::Timer && worst(run).is_some());
    // An imported run states no wait, and cyclictest sleeps.
    let wait_of = |run: &Run| run.wait().unwrap_or("sleep").to_owned();
    let hold = |wait: String| {
        let runs = timers.clone().filter(|run| wait_of(run) == wait);
        let shortest = |figure: fn(&Series) -> Option<i64>| {
            CUSTOMARY
                .into_iter()
                .find(|&cycle| runs.clone().all(|run| would_hold(run, cycle, figure)))
        };
        let cycle_ns = shortest(|series| exact(series, "max_ns", series.max_ns));
        let cycle_p999_ns = shortest(p999_or_max);
        let run = runs.clone().max_by_key(|run| worst(run))?;
        let (worst_ns, worst_load) = (worst(run)?, run.load_name().to_owned());
        Some(Hold { wait, worst_ns, worst_load, cycle_ns, cycle_p999_ns })
    };
    super::distinct(timers.clone().map(wait_of)).into_iter().filter_map(hold).collect()
}

fn exact(series: &Series, name: &str, value: Option<i64>) -> Option<i64> {
    value.filter(|_| !series.lower_bounds.iter().any(|bound| bound == name))
}

/// Without a percentile, the maximum is the only safe answer.
fn p999_or_max(series: &Series) -> Option<i64> {
    exact(series, "p999_ns", series.p999_ns).or(exact(series, "max_ns", series.max_ns))
}

fn would_hold(run: &Run, cycle: i64, figure: fn(&Series) -> Option<i64>) -> bool {
    let of = |name| run.series.get(name).and_then(figure);
    let Some(lateness) = run.main_series().and_then(|(_, series)| figure(series)) else {
        return false;
    };
    // A shorter cycle can afford only a shorter guard time, which hides less of the wake-up.
    let budget = run.settings.get("spin_budget").and_then(|budget| budget.as_f64());
    let unguarded = budget
        .zip(of("wakeup"))
        .map(|(budget, wakeup)| wakeup.saturating_sub((cycle as f64 * budget) as i64));
    let shorter = run.cycle_ns.is_some_and(|measured| cycle < measured);
    let added =
        unguarded.filter(|_| shorter).map_or(0, |late| late.saturating_sub(lateness).max(0));
    match of("completion") {
        Some(completion) => completion.saturating_add(added) <= cycle,
        None => lateness.saturating_add(added) <= cycle / 2,
    }
}
