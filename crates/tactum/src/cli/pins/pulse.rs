//! `tactum pulse`

use clap::Args;
use tactum_core::Nanos;
use tactum_rt::{Timing, Wait};
use tactum_workloads::pins::PulseJob;

use super::{DEFAULT_DURATION, OutputPin};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::measure::{Measure, MeasureFlags};
use crate::cli::search::{self, SearchFlags};

const DEFAULT_CYCLE: Nanos = Nanos::from_micros(250);

#[derive(Args)]
#[command(after_help = "The pin changes once in each cycle. Without flags: every 250us for 10s, \
                        on the software loopback. --policy other runs without real-time scheduling.")]
pub struct Arguments {
    /// Sleep for a cycle after each edge, instead of until a deadline, to show how that drifts
    #[arg(long, conflicts_with = "find_cycle")]
    relative: bool,
    /// Afterwards, time the timer interrupt itself, and look for gaps by firmware or a hypervisor
    #[arg(long, conflicts_with = "find_cycle")]
    diagnose: bool,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    output: OutputPin,
    #[command(flatten)]
    measure: MeasureFlags,
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let Arguments { relative, diagnose, search, output, measure } = arguments;
    let mut measure = Measure::check(measure, "idle")?;
    let (flags, threads) = (&measure.flags, measure.threads.clone());
    if threads.cpus.len() > 1 {
        let cause = format!("one thread drives the pin, and --cpu names {}", threads.cpus);
        return Err(Failure::bad_input(cause, "name one CPU"));
    }
    let wait = match flags.threads.wait {
        None | Some(Wait::Sleep) if relative => Wait::Sleep,
        Some(wait) if relative => {
            let cause = format!("--relative sleeps, and --wait {} does not", wait.name());
            return Err(Failure::bad_input(cause, "leave out one of them"));
        }
        wait => wait.unwrap_or_default(),
    };
    let search = search.check(&measure, Nanos::ZERO)?;
    let cycle = search.as_ref().map(|search| search.longest).or(flags.run.cycle);
    let cycle = cycle.unwrap_or(DEFAULT_CYCLE);
    let timing =
        Timing { wait, ..flags.threads.timing(cycle, flags.run.length(cycle, DEFAULT_DURATION)?) };

    if diagnose {
        measure.add_diagnosis(cycle, timing.length.duration(cycle)).asks_why_idle = false;
    }

    let pin = output.open()?;
    let _guardian = output.guard([&pin])?;
    let job =
        |threads, timing| PulseJob { threads, timing, pin: pin.clone(), relative, role: None };
    match search {
        Some(search) => search::carry_out(&search, measure, timing, job),
        None => measure.run_all(vec![Box::new(job(threads, timing))]),
    }
}
