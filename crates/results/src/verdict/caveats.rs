//! Everything that weakens the figures of a result.

use tactum_core::units::counted;
use tactum_core::{Nanos, text};

use super::{distinct, listed, total};
use crate::{Environment, ResultFile, Run, Status};

pub(super) fn of(result: &ResultFile) -> Vec<String> {
    let runs = result.measured_runs();
    let mut caveats = Vec::new();
    let ordinary = runs.clone().filter(|run| run.realtime == Some(false)).count();
    if ordinary > 0 {
        let which = match runs.clone().count() {
            all if all == ordinary => "This was not".into(),
            all => format!("{ordinary} of {all} runs were not"),
        };
        caveats.push(format!(
            "{which} measured in real time: a real-time thread would see other figures."
        ));
    }
    if result.is_cut_short() {
        caveats.push("The command did not run to its end, so it cannot pass.".into());
    }
    if let Some(plan) = result.plan.as_ref().filter(|plan| !plan.overrides.is_empty()) {
        caveats.push(format!("The plan was changed by {}.", text::shell_line(&plan.overrides)));
    }
    if let Some(resumed) =
        result.plan.as_ref().map(|plan| &plan.resumed).filter(|it| !it.is_empty())
    {
        caveats.push(format!("The plan was interrupted, and resumed at {}.", listed(resumed)));
    }
    let limitations = runs.clone().flat_map(|run| &run.limitations);
    caveats.extend(limitations.map(|limitation| sentences(&limitation.to_string())));
    for run in result.runs.iter().filter(|run| run.status == Status::Skipped) {
        let reason = run.reason.as_deref().unwrap_or("no reason is recorded");
        caveats.push(sentences(&format!(
            "{} under load {} was skipped: {reason}",
            run.name_and_company().as_deref().unwrap_or(run.workload.name()),
            run.load_name()
        )));
    }
    for work in runs.clone().flat_map(|run| &run.load_work) {
        match &work.problem {
            Some(problem) => {
                caveats.push(sentences(&format!("load {} failed: {problem}", work.load)))
            }
            None if work.amount == 0 => {
                caveats.push(format!(
                    "Load {} did no work during a run, so that run was not under it.",
                    work.load
                ));
            }
            None => {}
        }
    }
    let simulated = distinct(runs.clone().flat_map(|run| &run.simulated));
    if !simulated.is_empty() {
        caveats.push(format!("Simulated, so not part of what was proved: {}.", listed(&simulated)));
    }
    caveats.extend(machine_events(result));
    distinct(caveats)
}

fn machine_events(result: &ResultFile) -> Vec<String> {
    // Simultaneous runs saw the same events.
    let mut runs: Vec<&Run> = result.measured_runs().collect();
    runs.dedup_by(|run, other| {
        run.group.is_some() && run.group == other.group && run.host == other.host
    });
    let environments = || runs.iter().filter_map(|run| run.environment.as_ref());
    let sum = |count: fn(&Environment) -> Option<u64>| {
        Some(total(environments().filter_map(count))).filter(|sum| *sum > 0)
    };
    let events = [
        sum(|seen| seen.kernel_faults)
            .map(|n| format!("The kernel reported {}.", counted(n, "fault"))),
        sum(|seen| seen.kernel_warnings)
            .map(|n| format!("The kernel logged {}.", counted(n, "warning"))),
        sum(|seen| seen.thermal_throttles)
            .map(|n| format!("Heat slowed the processor down {}.", counted(n, "time"))),
        sum(|seen| seen.smis)
            .map(|n| format!("Firmware stopped the CPUs {} (SMI).", counted(n, "time"))),
        sum(|seen| seen.steal_ns?.try_into().ok()).map(|n| {
            format!(
                "The hypervisor withheld the CPU for {} in all.",
                Nanos(n.try_into().unwrap_or(i64::MAX))
            )
        }),
        environments()
            .find_map(|seen| seen.clock_source_changed_to.as_ref())
            .map(|source| format!("The kernel changed its clock source to {source} during a run.")),
    ];
    events.into_iter().flatten().collect()
}

/// Turns the lines of a message, such as a cause and its fix, into sentences.
pub(super) fn sentences(message: &str) -> String {
    let sentence = |line: &str| {
        let mut letters = line.trim().trim_end_matches('.').chars();
        let first: String = letters.next()?.to_uppercase().collect();
        Some(format!("{first}{}.", letters.as_str()))
    };
    message.lines().filter_map(sentence).collect::<Vec<_>>().join(" ")
}
