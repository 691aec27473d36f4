//! `tactum import`

use std::path::{Path, PathBuf};

use clap::Args;
use tactum_core::Nanos;
use tactum_results::import::{self, Options, Unit};
use tactum_results::{Run, Workload};

use super::console::Console;
use super::failure::{Failure, Outcome};
use super::flags;
use super::output::OutputFlags;

#[derive(Args)]
pub struct Arguments {
    /// cyclictest's status lines, samples, histogram or JSON; RTC-Testbench's log or histogram
    file: PathBuf,
    /// The unit of the latencies, where the file does not record it [default: us]
    #[arg(long, value_name = "us|ns")]
    unit: Option<Unit>,
    /// The period, where the file does not record it
    #[arg(long, value_name = "T", value_parser = flags::cycle_time)]
    cycle: Option<Nanos>,
    /// What to call the load that it ran under
    #[arg(long, value_name = "NAME")]
    load: Option<String>,
    /// What to call the machine
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// The requirement: the worst latency, or round trip of a real-time TSN class, allowed.
    /// Exit status 1 if it was missed
    #[arg(long, value_name = "T", value_parser = flags::positive_time)]
    budget: Option<Nanos>,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let Arguments { file, unit, cycle, load, host, budget, output } = arguments;
    let mut result = import::import(&file, &Options { unit, cycle, load, host })?;
    if let Some(budget) = budget {
        result.runs.iter_mut().try_for_each(|run| judge(run, budget, &file))?;
    }
    result.conclude();
    output.deliver(&result, &output.folder()?, &mut Console::new(output.json))
}

fn judge(run: &mut Run, budget: Nanos, file: &Path) -> Result<(), Failure> {
    let judged: Vec<_> = match run.workload {
        Workload::Tsn => run.real_time_round_trips().collect(),
        _ => run.main_series().map(|(name, _)| name.to_owned()).into_iter().collect(),
    };
    if judged.is_empty() && run.workload == Workload::Tsn {
        return Err(Failure::bad_input(
            format!("{} has no round trip of a real-time class to judge", file.display()),
            "import the reference's log or histogram, or leave out --budget",
        ));
    }
    for series in judged {
        run.settings.insert("budget_ns".into(), budget.0.into());
        run.require_at_most(&series, budget);
    }
    Ok(())
}
