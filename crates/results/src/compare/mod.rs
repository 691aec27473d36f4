//! Two results side by side.

mod differences;
mod pairing;
#[cfg(test)]
mod tests;
mod tolerance;

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;
use tactum_core::Share;

use crate::{ResultFile, Run, Status, Verdict};
pub use differences::Difference;
pub(crate) use differences::{setting_label, setting_text, settings_of};
pub use pairing::Conditions;
use pairing::Group;
pub use tolerance::{Change, Figure, Statistic, Tolerance};

/// How result B differs from result A.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    pub a: Side,
    pub b: Side,
    pub tolerance: Tolerance,
    /// How many figures, checks, searches and verdicts became worse.
    pub regressions: usize,
    pub pairs: Vec<Pair>,
    pub searches: Vec<SearchChange>,
    pub host_differences: Vec<Difference>,
    pub audit_differences: Vec<Difference>,
    pub setting_differences: Vec<Difference>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Side {
    pub name: String,
    pub verdict: Verdict,
    /// False if any paired run was not real-time.
    pub realtime: Option<bool>,
    pub unpaired: Vec<Unpaired>,
}

/// Runs that were left out of the comparison.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unpaired {
    pub conditions: Conditions,
    pub skipped: bool,
}

/// The same measurement on both sides. Each figure is that of the side's worst thread.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pair {
    pub conditions: Conditions,
    /// The `id` of each run.
    pub a_runs: Vec<String>,
    pub b_runs: Vec<String>,
    /// The series that both sides have.
    pub series: Vec<SeriesChange>,
    /// Null unless both sides counted their missed cycles.
    pub missed: Option<MissedChange>,
    /// Checks that passed in A and fail in B.
    pub broken_checks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SeriesChange {
    pub name: String,
    pub figures: Vec<FigureChange>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FigureChange {
    pub statistic: Statistic,
    pub a: Option<Figure>,
    pub b: Option<Figure>,
    pub change: Change,
}

/// Shares of all deadlines, from 0 to 1.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MissedChange {
    pub a: f64,
    pub b: f64,
    pub change: Change,
}

/// The shortest cycle found under one load; null where none held.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SearchChange {
    pub load: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<String>,
    pub a_cycle_ns: Option<i64>,
    pub b_cycle_ns: Option<i64>,
    pub change: Change,
}

/// Each result comes with the name by which the user knows it. A is the baseline.
pub fn compare(
    a: (&str, &ResultFile),
    b: (&str, &ResultFile),
    tolerance: &Tolerance,
) -> Comparison {
    let pairing = pairing::pair(a.1, b.1);
    let groups = || pairing.pairs.iter().map(|&(i, j)| (&pairing.a[i], &pairing.b[j]));
    let a_runs: Vec<_> = groups().flat_map(|(a, _)| a.runs.iter().copied()).collect();
    let b_runs: Vec<_> = groups().flat_map(|(_, b)| b.runs.iter().copied()).collect();
    let (host_differences, audit_differences) = differences::of_hosts(a.1, b.1);
    let mut comparison = Comparison {
        a: Side::new(a, &a_runs),
        b: Side::new(b, &b_runs),
        tolerance: tolerance.clone(),
        regressions: 0,
        pairs: groups().map(|(a, b)| Pair::new(a, b, tolerance)).collect(),
        searches: searches(a.1, b.1, tolerance),
        host_differences,
        audit_differences,
        setting_differences: differences::of_settings(&a_runs, &b_runs),
    };
    comparison.regressions = comparison.count(Change::Worse)
        + comparison.pairs.iter().map(|pair| pair.broken_checks.len()).sum::<usize>()
        + usize::from(comparison.pass_became_fail());
    comparison
}

impl Comparison {
    pub fn regressed(&self) -> bool {
        self.regressions > 0
    }

    /// Without a pair, the absence of a regression means nothing.
    pub fn has_pairs(&self) -> bool {
        !self.pairs.is_empty() || !self.searches.is_empty()
    }

    pub fn pass_became_fail(&self) -> bool {
        (self.a.verdict, self.b.verdict) == (Verdict::Pass, Verdict::Fail)
    }

    /// Whether the tolerance lets this statistic regress.
    pub fn judges(&self, statistic: Statistic) -> bool {
        self.tolerance.statistics.contains(&statistic)
    }

    /// How many of the judged figures changed in this way.
    pub fn count(&self, change: Change) -> usize {
        let times = self.pairs.iter().flat_map(|pair| &pair.series).flat_map(|s| &s.figures);
        let missed = self.pairs.iter().filter_map(|pair| pair.missed.as_ref());
        times
            .map(|figure| (figure.statistic, figure.change))
            .chain(missed.map(|missed| (Statistic::Missed, missed.change)))
            .filter_map(|(statistic, change)| self.judges(statistic).then_some(change))
            .chain(self.searches.iter().map(|search| search.change))
            .filter(|seen| *seen == change)
            .count()
    }
}

impl Side {
    fn new((name, result): (&str, &ResultFile), paired: &[&Run]) -> Self {
        let realtime = paired.iter().filter_map(|run| run.realtime).min();
        let paired: HashSet<_> = paired.iter().map(|run| std::ptr::from_ref(*run)).collect();
        let mut unpaired = Vec::new();
        for run in result.runs.iter().filter(|run| !paired.contains(&std::ptr::from_ref(*run))) {
            let skipped = run.status == Status::Skipped;
            let entry = Unpaired { conditions: Conditions::of(run), skipped };
            if !unpaired.contains(&entry) {
                unpaired.push(entry);
            }
        }
        Self { name: name.into(), verdict: result.verdict, realtime, unpaired }
    }
}

impl Pair {
    fn new(a: &Group, b: &Group, tolerance: &Tolerance) -> Self {
        let [a_names, b_names] = [a, b].map(|group| BTreeSet::from_iter(group.series_names()));
        let series = a_names.intersection(&b_names).map(|&name| {
            let times = Statistic::ALL.into_iter().filter(|&s| s != Statistic::Missed);
            let figures = times.map(|statistic| {
                let [a, b] = [a, b].map(|group| {
                    statistic.worst(group.runs.iter().filter_map(|run| run.series.get(name)))
                });
                FigureChange { statistic, a, b, change: tolerance.judge_times(a, b) }
            });
            SeriesChange { name: name.clone(), figures: figures.collect() }
        });
        let missed = missed_share(a).zip(missed_share(b));
        let [a_runs, b_runs] = [a, b].map(|g| g.runs.iter().map(|run| run.id.clone()).collect());
        let passed_in_a = &checks(a, true) - &checks(a, false);
        Self {
            conditions: a.conditions.joined(&b.conditions),
            a_runs,
            b_runs,
            series: series.collect(),
            missed: missed.map(|(a, b)| MissedChange {
                a,
                b,
                change: tolerance.judge_shares(a, b),
            }),
            broken_checks: passed_in_a.intersection(&checks(b, false)).cloned().collect(),
        }
    }
}

fn missed_share(group: &Group) -> Option<f64> {
    let share = |run: &&Run| run.missed.map(|n| Share::of(n, run.cycles.saturating_add(n)).0);
    group.runs.iter().filter_map(share).reduce(f64::max)
}

fn checks(group: &Group, passed: bool) -> BTreeSet<String> {
    let checks = group.runs.iter().flat_map(|run| &run.checks);
    checks.filter(|check| check.passed == passed).map(|check| check.name.clone()).collect()
}

fn searches(
    a_result: &ResultFile,
    b_result: &ResultFile,
    tolerance: &Tolerance,
) -> Vec<SearchChange> {
    let is_open = |result: &ResultFile, found: Option<i64>| result.unfinished && found.is_none();
    let changes = a_result.searches.iter().filter_map(|a| {
        let asked = (&a.load, &a.wait, a.miss_rate);
        let b = b_result.searches.iter().find(|b| (&b.load, &b.wait, b.miss_rate) == asked)?;
        let exact = |ns| Figure { ns, lower_bound: false };
        let change = match (a.cycle_ns.map(exact), b.cycle_ns.map(exact)) {
            // A search that was cut short might still have found a cycle.
            _ if is_open(a_result, a.cycle_ns) || is_open(b_result, b.cycle_ns) => Change::Unknown,
            (Some(_), None) => Change::Worse,
            (None, Some(_)) => Change::Better,
            (a, b) => tolerance.judge_times(a, b),
        };
        let (load, wait) = (a.load.clone(), a.wait.clone());
        Some(SearchChange { load, wait, a_cycle_ns: a.cycle_ns, b_cycle_ns: b.cycle_ns, change })
    });
    changes.collect()
}
