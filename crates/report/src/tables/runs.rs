//! The figures of the runs.

use tactum_core::Nanos;
use tactum_core::units::grouped;
use tactum_results::compare::Statistic::{Max, Mean, P50, P99, P999};
use tactum_results::{CauseTotal, ResultFile, Run, Status};

use super::{Cell, Row, Table, Times, Tone, cell, explain_lower_bounds, known};
use crate::case::{self, CYCLE_SERIES, Case, Naming, grouped_by, total};

/// Beyond this many runs, the threads of a case share a row.
pub const MOST_ROWS: usize = 72;

/// What the rows of a table of runs stand for.
pub fn rows(result: &ResultFile) -> Vec<Case<'_>> {
    let cases = Case::all(result);
    if result.runs.len() > MOST_ROWS {
        return cases;
    }
    cases.iter().flat_map(|case| &case.runs).map(|run| Case { runs: vec![run] }).collect()
}

pub fn overview(result: &ResultFile, times: Times) -> Table {
    let (naming, rows) = (Naming::of(result), rows(result));
    let mut table = Table::default()
        .text(&["workload", "beside", "host", "stage", "load", "wait"])
        .numbers(&["cycle", "nodes", "thread", "CPU", "cycles", "missed"]);
    for name in CYCLE_SERIES {
        table = table.numbers_under(&times.heading(name), &["p50", "p99", "max"]);
    }
    table = table.numbers(&["CPU %"]).text(&["main cause"]);

    let ran = || rows.iter().filter(|case| case.first().status != Status::Skipped);
    let mut shared = ran().next().map(remarks).unwrap_or_default();
    shared.retain(|remark| ran().all(|case| remarks(case).contains(remark)));
    for case in &rows {
        let run = case.first();
        let workload = case::subject(run);
        let load = run.load.as_deref().unwrap_or("unknown");
        let mut cells = vec![
            known(naming.workload.then_some(workload)),
            known(case::company(run)),
            known(naming.host.then_some(&run.host)),
            known(run.purpose().filter(|_| naming.stage)),
            if case.failed() { Tone::Bad.cell(format!("✗ {load}")) } else { cell(load) },
            known(run.wait()),
        ];
        let mut notes = Vec::new();
        if run.status != Status::Complete {
            notes.push(case::status_with_reason(run));
        }
        if run.status != Status::Skipped {
            cells.push(known(case.cycle().filter(|_| naming.cycle)));
            cells.push(known(run.settings.get("nodes").filter(|_| naming.nodes)));
            cells.extend(figures(case, times));
            notes.extend(remarks(case).into_iter().filter(|remark| !shared.contains(remark)));
        }
        let note = (!notes.is_empty()).then(|| Tone::Warn.cell(notes.join("; ")));
        table.rows.push(Row { cells, note });
    }

    let cycle = ran().next().and_then(Case::cycle).filter(|_| !naming.cycle);
    let mut common = Vec::from_iter(cycle.map(|cycle| format!("a cycle of {cycle}")));
    common.extend(shared);
    if !common.is_empty() {
        table.footnotes.push(format!("Every run: {}.", common.join("; ")));
    }
    explain_shared_rows(&mut table, ran());
    if rows.iter().any(Case::failed) {
        table.footnotes.push("✗ marks a run that failed a check.".into());
    }
    explain_lower_bounds(&mut table);
    table.pruned()
}

/// What a reader must know beside a run's figures.
pub fn remarks(case: &Case) -> Vec<String> {
    let ordinary = case.runs.iter().filter(|run| run.realtime == Some(false)).count();
    let simulated = &case.first().simulated;
    let remarks = [
        (ordinary > 0).then(|| match case.runs.len() {
            all if all == ordinary => "not real-time".to_owned(),
            all => format!("{ordinary} of {all} threads not real-time"),
        }),
        (!simulated.is_empty()).then(|| format!("simulated: {}", simulated.join(", "))),
    ];
    remarks.into_iter().flatten().collect()
}

fn figures(case: &Case, times: Times) -> Vec<Cell> {
    let missed = case.runs.iter().filter_map(|run| run.missed).reduce(u64::saturating_add);
    let cycles = total(case.runs.iter().map(|run| run.cycles));
    // RTC-Testbench's files count neither the cycles that ran nor those that did not.
    let cycles = (cycles > 0 || missed.is_some()).then(|| grouped(cycles));
    // Only its number tells an imported thread from the next if it was not pinned.
    let unpinned = case.runs.len() == 1 && case.first().cpu.is_none();
    let thread = case.first().settings.get("thread").filter(|_| unpinned);
    let mut cells = vec![
        known(thread),
        known(case.cpus()),
        known(cycles),
        known(missed.map(grouped)).toned_if(missed > Some(0), Tone::Warn),
    ];
    for name in CYCLE_SERIES {
        let figure = |statistic| times.figure(case.worst(name, statistic));
        let judged = case.first().main_series().is_some_and(|(main, _)| main == name);
        cells.extend([figure(P50), figure(P99), figure(Max).toned_if(judged, Tone::Strong)]);
    }
    let busiest = case.runs.iter().filter_map(|run| run.cpu_percent).reduce(f64::max);
    cells.push(known(busiest.map(|percent| format!("{percent:.1}"))));
    cells.push(known(main_cause(&case.causes(), times)));
    cells
}

/// The cause that cost the most time, with its largest source where there is room for it.
fn main_cause(causes: &[CauseTotal], times: Times) -> Option<String> {
    let cost = |same: &Vec<&CauseTotal>| same.iter().map(|c| Nanos(c.total_ns)).sum::<Nanos>();
    let main = grouped_by(causes, |&cause| &cause.cause).into_iter().max_by_key(cost)?[0];
    Some(match &main.source {
        Some(source) if times == Times::WithUnit => format!("{}: {source}", main.cause),
        _ => main.cause.clone(),
    })
}

/// A row for each wanted series of each case.
pub fn series(
    cases: &[Case],
    naming: Naming,
    times: Times,
    wanted: fn(&Run, &str) -> bool,
) -> Table {
    let heading = if times == Times::WithUnit { String::new() } else { times.heading("time") };
    let mut table = Table::default()
        .text(&["run", "series"])
        .numbers(&["samples"])
        .numbers_under(&heading, &["min", "mean", "p50", "p99", "p99.9", "max"]);
    for case in cases {
        let names = case.series_names().into_iter().filter(|name| wanted(case.first(), name));
        for (index, name) in names.enumerate() {
            let series = case.series(name);
            let min = series.iter().filter_map(|series| series.min_ns).min();
            let mut cells = vec![
                cell(if index == 0 { naming.case(case) } else { String::new() }),
                cell(name),
                cell(grouped(total(series.iter().map(|series| series.count)))),
                times.exact(min),
            ];
            cells.extend([Mean, P50, P99, P999, Max].map(|s| times.figure(case.worst(name, s))));
            table.row(cells);
        }
    }
    explain_shared_rows(&mut table, cases.iter());
    explain_lower_bounds(&mut table);
    table
}

/// The series for which the overview has no column.
pub fn other_series(result: &ResultFile, times: Times) -> Table {
    series(&rows(result), Naming::of(result), times, |run, name| {
        !CYCLE_SERIES.contains(&name) && !super::traffic::shows(run, name)
    })
}

fn explain_shared_rows<'a>(table: &mut Table, mut rows: impl Iterator<Item = &'a Case<'a>>) {
    if rows.any(|case| case.runs.len() > 1) {
        let note =
            "A row of several threads adds up their counts and shows the extreme of each time.";
        table.footnotes.push(note.into());
    }
}

/// Says which CPU is the bad one where the overview has no row for each.
pub fn by_cpu(result: &ResultFile) -> Table {
    let mut table = Table::default().text(&["host"]).numbers(&["CPU", "missed", "worst"]);
    table = table.text(&["series", "in run"]);
    let naming = Naming::of(result);
    let pinned = result.runs.iter().filter(|run| run.cpu.is_some());
    if result.runs.len() <= MOST_ROWS || !naming.cpu {
        return table;
    }
    for runs in grouped_by(pinned, |&run| (&run.host, run.cpu)) {
        let maxima = runs.iter().filter_map(|run| {
            let (name, series) = run.main_series()?;
            Some((Nanos(series.max_ns?), name, run))
        });
        let Some((worst, name, run)) = maxima.max_by_key(|(worst, ..)| *worst) else { continue };
        let missed = runs.iter().filter_map(|run| run.missed).reduce(u64::saturating_add);
        table.row([
            known(naming.host.then_some(&run.host)),
            known(run.cpu),
            known(missed.map(grouped)),
            cell(worst),
            cell(name),
            cell(Naming { cpu: false, ..naming }.run(run)),
        ]);
    }
    table.pruned()
}
