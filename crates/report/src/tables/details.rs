//! What explains the figures: spikes, loads, the environment, counters and settings.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tactum_core::units::{counted, grouped, three_digits};
use tactum_core::{Bytes, Nanos, Share};
use tactum_results::{Cause, CauseTotal, Environment, LoadWork, ResultFile, Run, Status};

use super::{Cell, Row, Table, Tone, cell, known};
use crate::case::{Case, Naming, grouped_by, total};

const MOST_SPIKES: usize = 15;
const MOST_SOURCES: usize = 5;
/// More counters than this do not fit across a page.
const MOST_COUNTER_COLUMNS: usize = 7;

/// Each cause with its meaning and remedy, and below it its largest sources.
pub fn causes(result: &ResultFile) -> Table {
    let numbers = ["spikes", "time lost", "share", "worst"];
    let mut table = Table::default().text(&["cause", "source"]).numbers(&numbers);
    let totals = Case { runs: result.runs.iter().collect() }.causes();
    let lost = |sources: &[&CauseTotal]| sources.iter().map(|s| Nanos(s.total_ns)).sum::<Nanos>();
    let all = lost(&Vec::from_iter(&totals)).0.unsigned_abs();
    let figures = |sources: &[&CauseTotal]| {
        [
            cell(grouped(total(sources.iter().map(|source| source.count)))),
            cell(lost(sources)),
            cell(format!("{:.1} %", 100.0 * Share::of(lost(sources).0.unsigned_abs(), all).0)),
            known(sources.iter().map(|source| Nanos(source.max_ns)).max()),
        ]
    };
    let mut causes = grouped_by(&totals, |&total| &total.cause);
    causes.sort_by_key(|sources| std::cmp::Reverse(lost(sources)));
    for sources in causes {
        let source = match sources.as_slice() {
            [only] => known(only.source.as_ref()),
            several => cell(counted(several.len() as u64, "source")),
        };
        let mut cells = vec![Tone::Strong.cell(&sources[0].cause), source];
        cells.extend(figures(&sources).map(|cell| cell.toned_if(true, Tone::Strong)));
        let note = Cause::from_name(&sources[0].cause).map(|cause| {
            Tone::Quiet.cell(format!("Late because {}. {}", cause.meaning(), cause.remedy()))
        });
        table.rows.push(Row { cells, note });
        if sources.len() > 1 {
            let (named, rest) = sources.split_at(sources.len().min(MOST_SOURCES));
            for source in named {
                let name = cell(source.source.as_deref().unwrap_or("not named"));
                table.row([cell(""), name].into_iter().chain(figures(&[source])));
            }
            if !rest.is_empty() {
                let others = Tone::Quiet.cell(counted(rest.len() as u64, "other"));
                table.row([cell(""), others].into_iter().chain(figures(rest)));
            }
        }
    }
    table
}

pub fn worst_spikes(result: &ResultFile) -> Table {
    let table = Table::default().numbers(&["latency"]).text(&["run"]).numbers(&["at"]);
    let (mut table, naming) = (table.text(&["cause", "detail"]), Naming::of(result));
    let mut spikes: Vec<_> =
        result.runs.iter().flat_map(|run| run.spikes.iter().map(move |s| (run, s))).collect();
    spikes.sort_by_key(|(_, spike)| std::cmp::Reverse(spike.latency_ns));
    for (run, spike) in spikes.iter().take(MOST_SPIKES) {
        let source = spike.source.as_ref().map(|name| format!(": {name}")).unwrap_or_default();
        table.row([
            Tone::Strong.cell(Nanos(spike.latency_ns)),
            cell(naming.run(run)),
            known(spike.at_ns.map(Nanos)),
            cell(format!("{}{source}", spike.cause)),
            known(Some(&spike.detail).filter(|detail| !detail.is_empty())),
        ]);
    }
    if spikes.len() > MOST_SPIKES {
        let kept = grouped(spikes.len() as u64);
        table.footnotes.push(format!("The worst {MOST_SPIKES} of {kept} kept in the result file."));
    }
    table.pruned()
}

pub fn loads(cases: &[Case], naming: Naming) -> Table {
    let table = Table::default().text(&["run", "load"]);
    let mut table = table.numbers(&["work done", "per second"]).text(&["remark"]);
    // Simultaneous threads share their loads.
    for case in cases {
        let Some(run) = case.runs.iter().find(|run| !run.load_work.is_empty()) else { continue };
        for LoadWork { load, amount, unit, problem } in &run.load_work {
            let show = |amount: f64| match unit.as_str() {
                "bytes" => Bytes(amount as u64).to_string(),
                _ if amount < 100.0 => format!("{} {unit}", three_digits(amount)),
                _ => format!("{} {unit}", grouped(amount as u64)),
            };
            let seconds = run.duration_ns.filter(|ns| *ns > 0).map(|ns| Nanos(ns).as_secs_f64());
            let idle = (*amount == 0).then_some("did no work, so it was no load");
            let remarks: Vec<_> = idle.into_iter().chain(problem.as_deref()).collect();
            let remark = (!remarks.is_empty()).then(|| format!("⚠ {}", remarks.join("; ")));
            table.row([
                cell(naming.case(case)),
                cell(load),
                cell(show(*amount as f64)).toned_if(*amount == 0, Tone::Warn),
                known(seconds.map(|seconds| show(*amount as f64 / seconds))),
                known(remark).toned_if(!remarks.is_empty(), Tone::Warn),
            ]);
        }
    }
    table.pruned()
}

/// The worst that any thread of a case saw.
pub fn environment(cases: &[Case], naming: Naming) -> Table {
    let numbers = [
        "start temperature",
        "peak temperature",
        "thermal throttles",
        "SMIs",
        "steal time",
        "kernel warnings",
        "kernel faults",
    ];
    let mut table = Table::default().text(&["run"]).numbers(&numbers);
    for case in cases {
        let seen: Vec<_> = case.runs.iter().filter_map(|run| run.environment.as_ref()).collect();
        let degrees = |read: fn(&Environment) -> Option<f64>| {
            known(
                seen.iter().filter_map(|e| read(e)).reduce(f64::max).map(|c| format!("{c:.0} °C")),
            )
        };
        let count = |read: fn(&Environment) -> Option<u64>, tone| {
            let most = seen.iter().filter_map(|e| read(e)).max();
            known(most.map(grouped)).toned_if(most > Some(0), tone)
        };
        let steal = seen.iter().filter_map(|e| e.steal_ns).max();
        let cells = vec![
            cell(naming.case(case)),
            degrees(|e| e.temperature_start_c),
            degrees(|e| e.temperature_max_c),
            count(|e| e.thermal_throttles, Tone::Warn),
            count(|e| e.smis, Tone::Warn),
            known(steal.map(Nanos)).toned_if(steal > Some(0), Tone::Warn),
            count(|e| e.kernel_warnings, Tone::Warn),
            count(|e| e.kernel_faults, Tone::Bad),
        ];
        let source = seen.iter().find_map(|e| e.clock_source_changed_to.as_ref());
        let note = source.map(|to| Tone::Warn.cell(format!("The clock source changed to {to}.")));
        if !seen.is_empty() {
            table.rows.push(Row { cells, note });
        }
    }
    let mut table = table.pruned();
    let missing =
        numbers.into_iter().filter(|title| table.columns.iter().all(|c| c.title != *title));
    let missing = Vec::from_iter(missing).join(", ");
    if !missing.is_empty() {
        table.footnotes.push(format!("Could not be read: {missing}."));
    }
    table
}

pub fn kernel_messages(cases: &[Case], naming: Naming) -> Table {
    let mut table = Table::default().text(&["run"]).numbers(&["at"]).text(&["kind", "message"]);
    for case in cases {
        let seen = case.runs.iter().filter_map(|run| run.environment.as_ref());
        let messages = seen.map(|seen| &seen.kernel_messages).max_by_key(|messages| messages.len());
        for message in messages.into_iter().flatten() {
            let kind =
                if message.fault { Tone::Bad.cell("fault") } else { Tone::Warn.cell("warning") };
            let at = known(message.at_ns.map(Nanos));
            table.row([cell(naming.case(case)), at, kind, cell(&message.text)]);
        }
    }
    table
}

/// Summed over the threads of each case.
pub fn counters(cases: &[Case], naming: Naming) -> Table {
    let sums = cases.iter().map(|case| {
        let mut sums = BTreeMap::<&str, i64>::new();
        let counters = case.runs.iter().flat_map(|run| &run.counters);
        for (name, count) in counters.filter(|(name, _)| !super::traffic::shows(case.first(), name))
        {
            let sum = sums.entry(name).or_default();
            *sum = sum.saturating_add(*count);
        }
        (naming.case(case), sums)
    });
    let sums: Vec<_> = sums.filter(|(_, sums)| !sums.is_empty()).collect();
    let names: BTreeSet<_> = sums.iter().flat_map(|(_, sums)| sums.keys().copied()).collect();
    let signed =
        |n: &i64| format!("{}{}", if *n < 0 { "-" } else { "" }, grouped(n.unsigned_abs()));
    let mut table = Table::default().text(&["run"]);
    if names.len() <= MOST_COUNTER_COLUMNS {
        for name in &names {
            table = table.numbers(&[&name.replace('_', " ")]);
        }
        for (run, sums) in &sums {
            let counts = names.iter().map(|name| known(sums.get(name).map(signed)));
            table.row([cell(run)].into_iter().chain(counts));
        }
    } else {
        table = table.text(&["counters"]);
        for (run, sums) in &sums {
            let (zeros, others): (Vec<_>, Vec<_>) =
                sums.iter().partition(|(_, count)| **count == 0);
            let counts = others
                .into_iter()
                .chain(zeros)
                .map(|(name, count)| format!("{name} {}", signed(count)));
            let note = Some(cell(Vec::from_iter(counts).join(" · ")));
            table.rows.push(Row { cells: vec![cell(run)], note });
        }
    }
    table
}

/// Each setting with every value that it took; times as a range.
pub fn settings(result: &ResultFile) -> Vec<(String, Cell)> {
    let ran: Vec<&Run> = result.runs.iter().filter(|run| run.status != Status::Skipped).collect();
    let range = |times: BTreeSet<Nanos>| {
        let (least, most) = (times.first()?.to_string(), times.last()?.to_string());
        Some(if least == most { least } else { format!("{least} to {most}") })
    };
    let mut settings = vec![
        ("cycle".into(), range(ran.iter().filter_map(|run| run.cycle_ns.map(Nanos)).collect())),
        (
            "length of a run".into(),
            range(ran.iter().filter_map(|r| r.duration_ns.map(Nanos)).collect()),
        ),
    ];
    for name in BTreeSet::from_iter(ran.iter().flat_map(|run| run.settings.keys())) {
        let values = ran.iter().filter_map(|run| match run.settings.get(name)? {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            Value::Bool(yes) => Some(if *yes { "yes" } else { "no" }.into()),
            other => Some(other.to_string()),
        });
        let values = Vec::from_iter(BTreeSet::from_iter(values));
        settings.push(match name.strip_suffix("_ns") {
            Some(stem) => {
                (stem.into(), range(ran.iter().filter_map(|r| r.time_setting(name)).collect()))
            }
            None => (name.clone(), (!values.is_empty()).then(|| values.join(", "))),
        });
    }
    let stated =
        |(name, value): (String, Option<String>)| Some((name.replace('_', " "), cell(value?)));
    settings.into_iter().filter_map(stated).collect()
}
