use serde_json::json;
use tactum_core::Nanos;

use super::*;
use crate::{Check, CycleSearch, Finding, Host, Series, Standing};

fn run(load: &str, wait: &str, ns: i64) -> Run {
    let ns = Some(ns);
    let series = Series { count: 1000, p50_ns: ns, p99_ns: ns, max_ns: ns, ..Series::default() };
    Run {
        id: format!("{load}-{wait}"),
        load: Some(load.into()),
        settings: [("wait".into(), wait.into())].into(),
        cycle_ns: Some(500_000),
        cycles: 1000,
        missed: Some(0),
        series: [("lateness".into(), series.clone()), ("wakeup".into(), series)].into(),
        ..Run::default()
    }
}

fn import(ns: i64, cycle_ns: Option<i64>) -> Run {
    let mut run = Run { load: None, missed: None, cycle_ns, ..run("", "sleep", ns) };
    run.series.remove("lateness");
    run
}

fn file(runs: impl Into<Vec<Run>>) -> ResultFile {
    ResultFile { runs: runs.into(), ..ResultFile::default() }
}

fn between(a: &ResultFile, b: &ResultFile) -> Comparison {
    compare(("a", a), ("b", b), &Tolerance::default())
}

fn of_runs(a: impl Into<Vec<Run>>, b: impl Into<Vec<Run>>) -> Comparison {
    between(&file(a), &file(b))
}

fn partners(comparison: &Comparison) -> Vec<String> {
    comparison.pairs.iter().map(|pair| pair.b_runs.join("+")).collect()
}

#[test]
fn a_regression_exceeds_both_tolerances() {
    let regressed = |a, b| of_runs([run("cpu", "sleep", a)], [run("cpu", "sleep", b)]).regressed();
    assert!(regressed(20_000, 22_001) && regressed(30, 1_031) && regressed(i64::MIN, i64::MAX));
    assert!(!regressed(20_000, 22_000) && !regressed(30, 1_030) && !regressed(20_000, 5_000));
    assert!(regressed(-20_000, -17_000) && !regressed(-20_000, -19_000));
}

#[test]
fn only_chosen_statistics_regress() {
    let (a, mut b) = (file([run("cpu", "sleep", 9_000)]), file([run("cpu", "sleep", 9_000)]));
    b.runs[0].series.get_mut("wakeup").unwrap().max_ns = Some(90_000);
    let on = |name: &str| {
        let tolerance =
            Tolerance { statistics: vec![name.parse().unwrap()], ..Tolerance::default() };
        compare(("a", &a), ("b", &b), &tolerance).regressions
    };
    assert_eq!([on("p99"), on("p999"), on("p99.9"), on("missed"), on("MAX")], [0, 0, 0, 0, 1]);
    assert!("p90".parse::<Statistic>().unwrap_err().to_string().contains("fix: choose from p50"));
}

#[test]
fn a_lower_bound_proves_only_one_direction() {
    let judge = |a: (i64, bool), b: (i64, bool)| {
        let [a, b] = [a, b].map(|(ns, lower_bound)| Some(Figure { ns, lower_bound }));
        Tolerance::default().judge_times(a, b)
    };
    assert_eq!(judge((10_000, false), (50_000, true)), Change::Worse);
    assert_eq!(judge((50_000, true), (10_000, false)), Change::Better);
    assert_eq!(judge((10_000, true), (50_000, false)), Change::Unknown);
    assert_eq!(judge((50_000, false), (10_000, true)), Change::Unknown);
    assert_eq!(judge((10_000, false), (10_000, true)), Change::Unknown);
}

#[test]
fn missed_cycles_compare_as_a_share() {
    let missing = |missed, cycles| [Run { missed: Some(missed), cycles, ..run("cpu", "sleep", 1) }];
    assert!(!of_runs(missing(1, 1_000), missing(10, 10_000)).regressed());
    assert!(of_runs(missing(1, 10_000), missing(1, 1_000)).regressed());
    assert!(of_runs(missing(0, 1_000), missing(1, 1_000)).regressed());
}

#[test]
fn runs_pair_by_conditions_and_the_rest_is_listed() {
    let skipped = Run { status: Status::Skipped, ..run("disk", "sleep", 1) };
    let comparison = of_runs(
        [run("idle", "sleep", 1), run("cpu", "hybrid", 1), run("disk", "sleep", 1)],
        [run("cpu", "hybrid", 1), run("cpu", "sleep", 1), run("idle", "sleep", 1), skipped],
    );
    assert_eq!(partners(&comparison), ["idle-sleep", "cpu-hybrid"]);
    assert_eq!(comparison.a.unpaired[0].conditions.load.as_deref(), Some("disk"));
    assert_eq!(Vec::from_iter(comparison.b.unpaired.iter().map(|run| run.skipped)), [false, true]);
    assert!(!of_runs([run("idle", "sleep", 1)], [run("cpu", "sleep", 1)]).has_pairs());
}

#[test]
fn the_worst_thread_counts() {
    let threads = [9_000, 80_000, 9_000].map(|ns| run("cpu", "sleep", ns));
    let comparison = of_runs([run("cpu", "sleep", 9_000)], threads);
    assert_eq!(comparison.pairs.len(), 1);
    assert_eq!(comparison.pairs[0].series[0].figures[4].b.unwrap().ns, 80_000);
}

#[test]
fn an_import_pairs_with_imports_and_with_every_sleep_run() {
    assert!(of_runs([import(5_000, None)], [import(9_000, Some(1_000_000))]).regressed());
    let ours = [run("idle", "sleep", 1), run("idle", "hybrid", 1), run("cpu", "sleep", 1)];
    let comparison = of_runs([import(5_000, None)], ours.clone());
    assert_eq!(partners(&comparison), ["idle-sleep", "cpu-sleep"]);
    assert_eq!(Vec::from_iter(comparison.pairs[0].series.iter().map(|s| &s.name)), ["wakeup"]);
    assert_eq!(partners(&of_runs([import(5_000, None)], &ours[1..2])), ["idle-hybrid"]);
}

#[test]
fn different_cycles_pair_only_as_a_last_resort_and_are_named() {
    let at = |cycle| Run { cycle_ns: Some(cycle), ..run("cpu", "sleep", 1) };
    let comparison = of_runs([at(500_000), at(250_000)], [at(500_000), at(100_000)]);
    assert_eq!((comparison.pairs.len(), comparison.b.unpaired.len()), (1, 1));
    let comparison = of_runs([at(500_000)], [at(1_000_000)]);
    assert_eq!(comparison.pairs.len(), 1);
    assert_eq!(
        json!(comparison.setting_differences),
        json!([{ "name": "cycle", "a": "500 µs", "b": "1 ms" }])
    );
}

#[test]
fn a_pass_that_became_a_fail_regresses_within_any_tolerance() {
    let with = |verdict| ResultFile { verdict, ..file([run("cpu", "sleep", 1)]) };
    assert!(between(&with(Verdict::Pass), &with(Verdict::Fail)).regressed());
    assert!(!between(&with(Verdict::Fail), &with(Verdict::Pass)).regressed());
    let checked = |ns| {
        [Run {
            checks: vec![Check::at_most("worst", 100, Some(ns), "ns")],
            ..run("cpu", "sleep", ns)
        }]
    };
    assert_eq!(of_runs(checked(100), checked(101)).regressions, 1);
    assert_eq!(of_runs(checked(101), checked(102)).regressions, 0);
}

#[test]
fn a_longer_shortest_cycle_regresses() {
    let found = |micros: Option<i64>| {
        let cycle_ns = micros.map(|micros| Nanos::from_micros(micros).0);
        ResultFile {
            searches: vec![CycleSearch { cycle_ns, ..CycleSearch::default() }],
            ..file([])
        }
    };
    assert!(between(&found(Some(50)), &found(Some(100))).regressed());
    assert!(between(&found(Some(50)), &found(None)).regressed());
    let better = between(&found(Some(50)), &found(Some(25)));
    assert!(better.has_pairs() && !better.regressed());
    let cut_short = ResultFile { unfinished: true, ..found(None) };
    for (a, b) in [(&found(Some(50)), &cut_short), (&cut_short, &found(Some(50)))] {
        assert_eq!(between(a, b).searches[0].change, Change::Unknown);
    }
}

#[test]
fn hosts_and_settings_list_only_what_differs() {
    let side = |name: &str, realtime: bool, status, guard: i64| {
        let (id, title) = ("preemption".into(), "Preemption".into());
        let audit = vec![Finding { id, title, status, found: name.into(), ..Finding::default() }];
        let host = Host { preempt_rt: Some(realtime), cpus: Some(4), audit, ..Host::default() };
        let mut run = Run { realtime: Some(realtime), ..run("cpu", "hybrid", 1) };
        run.settings.insert("guard_ns".into(), guard.into());
        run.duration_ns = Some(3_500_000_000 + guard);
        ResultFile { hosts: [(name.into(), host)].into(), ..file([run]) }
    };
    let comparison =
        between(&side("old", false, Standing::Bad, 9), &side("new", true, Standing::Good, 7));
    let json = json!(comparison);
    let facts = json!([{ "name": "Name", "a": "old", "b": "new" }, { "name": "PREEMPT_RT", "a": "no", "b": "yes" }]);
    assert_eq!(json["host_differences"], facts);
    assert_eq!(
        json["audit_differences"],
        json!([{ "name": "Preemption", "a": "bad: old", "b": "good: new" }])
    );
    assert_eq!(
        json["setting_differences"],
        json!([{ "name": "real-time", "a": "no", "b": "yes" }])
    );
}
