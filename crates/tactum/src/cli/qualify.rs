//! `tactum qualify`

use clap::{Args, ValueEnum};
use tactum_core::Nanos;
use tactum_rt::{Timing, Wait};
use tactum_workloads::{Job, TimerJob};

use super::control;
use super::failure::{Failure, Outcome};
use super::measure::{Measure, MeasureFlags};
use super::timer::{DEFAULT_CYCLE, TimerFlags};
use super::tsn::Builtin;
use super::{orb, powerlink};

const DEFAULT_LOADS: &str = "idle,cpu,disk,network,scheduler,build,memory,all";
const DEFAULT_DURATION: Nanos = Nanos::from_millis(3_500);
const LONGEST_DIAGNOSIS: Nanos = Nanos::from_secs(60);

#[derive(Args)]
#[command(
    after_help = "Without flags: a cycle of 500us for 3.5s under each built-in load, once with the sleep wait and once with the hybrid wait; on the virtual wire, light TSN traffic under four of those loads, and 10 chained POWERLINK nodes under three; a CORBA call, and an event through a channel, in each millisecond under those three; a control loop from a simulated ADC to a DAC under four loads."
)]
pub struct Arguments {
    /// Measure only these workloads
    #[arg(long, value_name = "WORKLOAD,…", value_delimiter = ',')]
    only: Vec<Workload>,
    #[command(flatten)]
    measure: MeasureFlags,
    #[command(flatten)]
    timer: TimerFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Workload {
    Timer,
    Tsn,
    Powerlink,
    Control,
    Rpc,
    Events,
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let mut measure =
        Measure { show_audit: true, ..Measure::check(arguments.measure, DEFAULT_LOADS)? };
    let wanted =
        |workload: &&Workload| arguments.only.is_empty() || arguments.only.contains(workload);
    let mut jobs = Vec::new();
    for workload in Workload::value_variants().iter().filter(wanted) {
        jobs.extend(match workload {
            Workload::Timer => timer_jobs(&mut measure, &arguments.timer)?,
            Workload::Powerlink => vec![Box::new(powerlink::builtin::for_qualify(&measure)?) as _],
            Workload::Control => {
                vec![Box::new(control::builtin::for_qualify(&measure, DEFAULT_CYCLE)?) as _]
            }
            Workload::Rpc => vec![Box::new(orb::bench::for_qualify(&measure)?) as _],
            Workload::Events => vec![Box::new(orb::bench_events::for_qualify(&measure)?) as _],
            Workload::Tsn => {
                vec![Box::new(Builtin::for_qualify(&mut measure, DEFAULT_DURATION)?) as _]
            }
        });
    }
    measure.run_all(jobs)
}

/// The user's own program may well just sleep, so both waits get an answer.
fn timer_jobs(measure: &mut Measure, flags: &TimerFlags) -> Result<Vec<Box<dyn Job>>, Failure> {
    let cycle = measure.flags.run.cycle.unwrap_or(DEFAULT_CYCLE);
    let length = measure.flags.run.length(cycle, DEFAULT_DURATION)?;
    let job = flags.job(measure, cycle, length)?;
    let diagnose = measure.add_diagnosis(cycle, (job.duration() / 4).min(LONGEST_DIAGNOSIS));
    // The timer interrupt is measured under the first load and the last.
    diagnose.loads.drain(1..diagnose.loads.len().max(2) - 1);
    let waits =
        measure.flags.threads.wait.map_or(vec![Wait::Sleep, Wait::Hybrid], |wait| vec![wait]);
    let with =
        |wait| Box::new(TimerJob { timing: Timing { wait, ..job.timing }, ..job.clone() }) as _;
    Ok(waits.into_iter().map(with).collect())
}
