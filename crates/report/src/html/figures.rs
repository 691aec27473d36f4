//! The charts of a result, load by load.

use std::collections::BTreeMap;

use tactum_core::units::counted;
use tactum_results::{ResultFile, Status};

use super::chart::{self, Limit, Trace};
use super::page::{Block, Figure, headed, table};
use crate::case::{CYCLE_SERIES, Case, Naming, grouped_by, varies};
use crate::tables::{Times, runs};

/// The series of a case that share a chart.
struct Panel<'a> {
    /// Panels of one workload and subject share their axis.
    subject: (&'static str, &'a str),
    traces: Vec<Trace<'a>>,
    budget: Option<i64>,
}

pub fn by_load(result: &ResultFile) -> Vec<Block> {
    let mut cases = Case::all(result);
    cases.retain(|case| case.first().status != Status::Skipped && !is_mere_trial(result, case));
    let every_panel: Vec<_> = cases.iter().flat_map(panels).collect();
    let scales: BTreeMap<_, _> = grouped_by(&every_panel, |panel| panel.subject)
        .into_iter()
        .map(|alike| {
            let traces = alike.iter().flat_map(|panel| &panel.traces);
            let budgets = alike.iter().filter_map(|panel| panel.budget);
            (alike[0].subject, chart::shared_scale(traces, budgets))
        })
        .collect();

    let naming = Naming::of(result);
    let loads = grouped_by(cases, |case| &case.first().load);
    let blocks = loads.into_iter().map(|cases| {
        let mut blocks = Vec::new();
        for case in &cases {
            let one_cycle = !varies(case.runs.iter().map(|run| run.cycle_ns));
            let cycle =
                case.first().cycle_ns.filter(|_| one_cycle).map(|ns| Limit { name: "cycle", ns });
            for Panel { subject, traces, budget } in panels(case) {
                let limit = budget.map(|ns| Limit { name: "budget", ns }).or(cycle);
                let charts = [chart::histogram, chart::timeline]
                    .map(|draw| draw(&traces, scales[&subject], limit));
                let charts: Vec<_> = charts.into_iter().flatten().collect();
                if !charts.is_empty() {
                    let (mut title, legend) = (naming.case(case), Figure::legend(&traces));
                    if let [only] = traces.as_slice() {
                        title += &format!(": {}", only.name);
                    }
                    blocks.push(Block::Figure(Figure {
                        title,
                        remark: remark(case),
                        legend,
                        charts,
                    }));
                }
            }
        }
        blocks.extend(table(runs::series(&cases, naming, Times::WithUnit, |_, _| true)));
        let load = cases[0].first().load.as_ref();
        headed(&load.map_or("Unknown load".into(), |load| format!("Load: {load}")), blocks)
    });
    blocks.filter(|blocks| !blocks.is_empty()).map(Block::Together).collect()
}

/// Of a search, only the trial that settled it is worth a chart: the last at the cycle found.
fn is_mere_trial(result: &ResultFile, case: &Case) -> bool {
    let Some(group) = &case.first().group else { return false };
    result.searches.iter().any(|search| {
        let trials = || search.trials.iter();
        let settling = trials().rfind(|t| search.cycle_ns.is_none_or(|found| found == t.cycle_ns));
        trials().any(|t| t.group == *group) && settling.is_some_and(|t| t.group != *group)
    })
}

fn panels<'a>(case: &Case<'a>) -> Vec<Panel<'a>> {
    let run = case.first();
    let subject =
        |name: &&'a str| if CYCLE_SERIES.contains(name) { CYCLE_SERIES[0] } else { *name };
    let panels = grouped_by(case.series_names(), subject).into_iter().map(|names| {
        let trace = |name: &&str| Trace { name: (*name).into(), series: case.series(name) };
        let subject = subject(&names[0]);
        let budget = run.time_setting("budget_ns").filter(|_| subject == CYCLE_SERIES[0]);
        Panel {
            subject: (run.workload.name(), subject),
            traces: names.iter().map(trace).collect(),
            budget: budget.map(|budget| budget.0),
        }
    });
    panels.collect()
}

fn remark(case: &Case) -> String {
    let threads = case.runs.len() as u64;
    let mut remarks = runs::remarks(case);
    remarks.extend((case.first().status == Status::Interrupted).then(|| "interrupted".into()));
    remarks.extend((threads > 1).then(|| format!("{} together", counted(threads, "thread"))));
    remarks.join(" · ")
}
