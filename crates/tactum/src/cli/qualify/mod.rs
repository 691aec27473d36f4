//! `tactum qualify`

mod builtin;
mod member;
mod plan;
pub mod words;

use std::path::PathBuf;

use clap::Args;
use tactum_config::suggest;
use tactum_control::Registry;
use tactum_core::text::excerpt;

use super::failure::{Failure, Outcome};
use super::measure::MeasureFlags;
use super::timer::TimerFlags;

#[derive(Args)]
#[command(
    after_help = "Without a plan or flags: a cycle of 500us for 3.5s under each built-in load, once \
    with the sleep wait and once with the hybrid wait; on the virtual wire, light TSN traffic under \
    four of those loads, and 10 chained POWERLINK nodes under three; a CORBA call, and an event \
    through a channel, in each millisecond under those three; a control loop from a simulated ADC to \
    a DAC under four loads.\n\nWith a plan, a flag takes the place of that key in every workload, but \
    --cycle leaves alone one that has a file. An unfinished result in --out is resumed, unless --force is given."
)]
pub struct Arguments {
    /// An acceptance test: workloads, loads, durations and requirements
    #[arg(value_name = "PLAN.yaml", conflicts_with_all = ["work", "working_set", "align", "cycles"])]
    plan: Option<PathBuf>,
    /// Measure only these: timer, tsn, powerlink, control, rpc, events, or names from the plan
    #[arg(long, value_name = "WORKLOAD,…", value_delimiter = ',')]
    only: Vec<String>,
    /// Only check the plan and its files, and list its steps
    #[arg(long, requires = "plan", conflicts_with = "json")]
    check: bool,
    #[command(flatten)]
    measure: MeasureFlags,
    #[command(flatten)]
    timer: TimerFlags,
}

pub fn run(arguments: Arguments, registry: &Registry) -> Result<Outcome, Failure> {
    let Arguments { plan, only, check, measure, timer } = arguments;
    match plan {
        Some(path) => plan::run(&path, &only, check, measure, registry),
        None => builtin::run(&only, measure, &timer),
    }
}

/// For each workload, given the names that it goes by, whether `--only` leaves it in.
fn chosen(only: &[String], workloads: &[Vec<&str>]) -> Result<Vec<bool>, Failure> {
    let names = || workloads.iter().flatten().copied();
    if let Some(stray) = only.iter().find(|wanted| names().all(|name| name != *wanted)) {
        let first = Vec::from_iter(workloads.iter().map(|names| names[0]));
        let fix = suggest(stray, names(), &format!("choose from {}", first.join(", ")));
        return Err(Failure::bad_input(
            format!("--only: there is no workload `{}`", excerpt(stray)),
            fix,
        ));
    }
    let is_wanted = |names: &Vec<&str>| only.iter().any(|wanted| names.contains(&wanted.as_str()));
    Ok(workloads.iter().map(|names| only.is_empty() || is_wanted(names)).collect())
}
