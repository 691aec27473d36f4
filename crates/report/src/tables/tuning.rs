//! What tuning changed, and the evidence for each group.

use tactum_core::{Nanos, Share};
use tactum_results::compare::Statistic::{Max, P50, P99};
use tactum_results::{GroupOutcome, ResultFile, Run, Tuning};

use super::{Table, Times, Tone, cell, known};
use crate::case::grouped_by;

pub fn all(result: &ResultFile, times: Times) -> Vec<(&'static str, Table)> {
    let Some(tuning) = &result.tuning else { return Vec::new() };
    vec![("Before and after", before_and_after(result, times)), ("Groups", groups(tuning, times))]
}

fn before_and_after(result: &ResultFile, times: Times) -> Table {
    let mut table = Table::default().text(&["load"]);
    for figure in ["p50", "p99", "max"] {
        let heading = times.heading(&format!("lateness {figure}"));
        table = table.numbers_under(&heading, &["before", "after"]);
    }
    table = table.numbers_under("missed", &["before", "after"]);
    for runs in grouped_by(&result.runs, |run| run.load_name()) {
        let stages = [Tuning::BEFORE, Tuning::AFTER].map(|stage| -> Vec<&Run> {
            runs.iter().copied().filter(|run| run.purpose() == Some(stage)).collect()
        });
        let mut cells = vec![cell(runs[0].load_name())];
        for statistic in [P50, P99, Max] {
            cells.extend(stages.iter().map(|runs| {
                times.figure(
                    statistic.worst(runs.iter().filter_map(|run| run.series.get("lateness"))),
                )
            }));
        }
        let missed =
            |runs: &Vec<&Run>| runs.iter().filter_map(|run| run.missed).reduce(u64::saturating_add);
        cells.extend(stages.iter().map(|runs| known(missed(runs))));
        table.row(cells);
    }
    let note = "These are single runs, and differ by chance too. The evidence is in the groups. \
                The audit is that from before.";
    table.footnotes.push(note.into());
    table
}

fn groups(tuning: &Tuning, times: Times) -> Table {
    let heading = times.heading(&format!("median {}", tuning.statistic));
    let mut table = Table::default()
        .text(&["group", "outcome", "load"])
        .numbers(&["pairs"])
        .numbers_under(&heading, &["without", "with"])
        .numbers(&["change", "p"]);
    let median = |values: &[i64]| {
        let mut sorted = values.to_vec();
        sorted.sort_unstable();
        times.exact(sorted.get(sorted.len() / 2).copied())
    };
    for group in &tuning.groups {
        let tone = match group.outcome {
            GroupOutcome::Kept => Tone::Good,
            GroupOutcome::Worse | GroupOutcome::Refused => Tone::Warn,
            _ => Tone::Quiet,
        };
        let mut label = [cell(&group.name), tone.cell(group.outcome.words())];
        let evidence: Vec<_> = group.evidence.iter().filter(|it| !it.with_ns.is_empty()).collect();
        if evidence.is_empty() {
            table.row(label.clone().into_iter().chain((0..6).map(|_| known(None::<u8>))));
        }
        for trials in evidence {
            let figures = [
                cell(&trials.load),
                cell(trials.with_ns.len()),
                median(&trials.without_ns),
                median(&trials.with_ns),
                cell(format!("{:+.0} %", trials.change * 100.0)),
                cell(format!("{:.4}", trials.p_value))
                    .toned_if(trials.p_value <= tuning.significance, Tone::Strong),
            ];
            table.row(
                std::mem::replace(&mut label, [cell(""), cell("")]).into_iter().chain(figures),
            );
        }
        table.footnotes.extend(group.refused.iter().map(|what| format!("Refused: {what}.")));
    }
    table.footnotes.push(format!(
        "Pairs of trials of {}, in random order; the change is the median over the pairs. A group \
         is kept if under some load it gains {} with p at most {:.4}, and under none looks worse.",
        Nanos(tuning.trial_ns),
        Share(tuning.least_gain),
        tuning.significance
    ));
    table
}
