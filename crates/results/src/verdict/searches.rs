//! What a summary says of searches for the shortest cycle.

use tactum_core::units::counted;
use tactum_core::{Nanos, Share};

use super::{distinct, listed};
use crate::{CycleSearch, ResultFile, Run, Status};

/// The tests that a study makes before it searches.
pub(super) fn runs_before(result: &ResultFile) -> Vec<&Run> {
    let first = result.searches.iter().flat_map(|search| &search.trials).next();
    let first = first.map(|trial| &trial.group);
    let before = result.measured_runs().take_while(|run| run.group.as_ref() != first);
    // A trial that was cut short is in no search.
    before.filter(|run| run.status == Status::Complete).collect()
}

pub(super) fn headline(result: &ResultFile, proviso: &str) -> String {
    let sentences = worst_in_real_time(&runs_before(result)).into_iter();
    Vec::from_iter(sentences.chain([outcome(result, proviso)])).join(" ")
}

fn worst_in_real_time(tests: &[&Run]) -> Option<String> {
    let real_time = || tests.iter().filter(|run| run.realtime == Some(true));
    let worst = |workload: crate::Workload| {
        let runs = real_time().filter(|run| run.workload == workload);
        let worst = runs.filter_map(|run| run.series.get("lateness")?.max_ns).max()?;
        Some(format!("{} for {}", Nanos(worst), workload.name()))
    };
    let workloads = distinct(real_time().map(|run| run.workload));
    let figures: Vec<_> = workloads.into_iter().filter_map(worst).collect();
    (!figures.is_empty())
        .then(|| format!("The worst lateness in real time was {}.", listed(&figures)))
}

/// For each wait, the load under which the cycle is longest counts.
fn outcome(result: &ResultFile, proviso: &str) -> String {
    let longest = |wait: &Option<String>| {
        let searches = result.searches.iter().filter(|search| search.wait == *wait);
        searches.max_by_key(|search| search.cycle_ns.unwrap_or(i64::MAX))
    };
    let waits = distinct(result.searches.iter().map(|search| &search.wait));
    let searches: Vec<_> = waits.into_iter().filter_map(longest).collect();
    let allowed = Share(searches.first().map_or(0.0, |search| search.miss_rate));
    let found = |search: &&CycleSearch| {
        Some(format!("{} (load {})", Nanos(search.cycle_ns?), search.conditions()))
    };
    match searches.iter().find(|search| search.cycle_ns.is_none()) {
        None => format!(
            "The shortest cycle held with at most {allowed} of deadlines missed is {}{proviso}.",
            listed(&Vec::from_iter(searches.iter().filter_map(found)))
        ),
        Some(_) if result.is_cut_short() => {
            "The search was cut short before it found the shortest cycle.".into()
        }
        Some(search) => format!(
            "None of the cycles tried held with at most {allowed} of deadlines missed (load {}).",
            search.conditions()
        ),
    }
}

pub(super) fn seen(search: &CycleSearch) -> String {
    let cycle = search.cycle_ns.map_or("none".into(), |cycle| Nanos(cycle).to_string());
    let trials = counted(search.trials.len() as u64, "trial");
    format!("Load {}: {cycle}, after {trials}.", search.conditions())
}
