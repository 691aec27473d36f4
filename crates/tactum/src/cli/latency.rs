//! `tactum latency`

use clap::Args;
use tactum_core::{Nanos, Share};
use tactum_plans::Search;
use tactum_rt::{Length, Timing};
use tactum_workloads::TimerJob;

use super::failure::{Failure, Outcome};
use super::measure::{Measure, MeasureFlags};
use super::timer::{DEFAULT_CYCLE, TimerFlags};

const DEFAULT_DURATION: Nanos = Nanos::from_secs(10);
const DEFAULT_TRIAL: Nanos = Nanos::from_secs(2);
const DEFAULT_MISS_RATE: Share = Share(0.001);

#[derive(Args)]
#[command(
    after_help = "Without flags: a cycle of 500us for 10s on one CPU, idle, with the hybrid wait."
)]
pub struct Arguments {
    /// Search the shortest cycle that this machine holds. --cycle is then the longest to try,
    /// --duration the length of a trial, and a cycle later than --budget a miss
    #[arg(long, conflicts_with_all = ["cycles", "spike"])]
    find_cycle: bool,
    /// The share of deadlines that a cycle may miss and still count as held [default: 0.1%]
    #[arg(long, value_name = "SHARE", requires = "find_cycle")]
    miss_rate: Option<Share>,
    /// Afterwards, time the timer interrupt itself, look for gaps by firmware or a hypervisor, and
    /// find out whether idle is worse than loaded and why
    #[arg(long, conflicts_with = "find_cycle")]
    diagnose: bool,
    #[command(flatten)]
    measure: MeasureFlags,
    #[command(flatten)]
    timer: TimerFlags,
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let mut measure = Measure::check(arguments.measure, "idle")?;
    if arguments.find_cycle {
        return find_cycle(
            measure,
            &arguments.timer,
            arguments.miss_rate.unwrap_or(DEFAULT_MISS_RATE),
        );
    }
    let cycle = measure.flags.run.cycle.unwrap_or(DEFAULT_CYCLE);
    let length = measure.flags.run.length(cycle, DEFAULT_DURATION)?;
    let job = arguments.timer.job(&mut measure, cycle, length)?;
    if arguments.diagnose {
        measure.add_diagnosis(cycle, length.duration(cycle));
    }
    measure.run_all(vec![Box::new(job)])
}

fn find_cycle(
    mut measure: Measure,
    timer: &TimerFlags,
    miss_rate: Share,
) -> Result<Outcome, Failure> {
    let flags = measure.flags.run.clone();
    let trial_length = flags.duration.unwrap_or(DEFAULT_TRIAL);
    // A trial of fewer than ten cycles would say nothing.
    let longest =
        flags.cycle.unwrap_or(Search::LONGEST.min(trial_length / 10).max(Nanos::from_micros(1)));
    let length = flags.length(longest, trial_length)?;
    let above = timer.work.unwrap_or_default();
    let search =
        Search { miss_rate, above, longest, trial_length, spikes_miss: flags.budget.is_some() };

    let mut job = timer.job(&mut measure, longest, length)?;
    (job.threads.spike_threshold, job.judge_work) = (job.threads.budget.take(), false);
    let trial = |period, length| {
        let spike_threshold = Timing::usual_spike_threshold(period);
        let timing = Timing { period, length: Length::Time(length), spike_threshold, ..job.timing };
        TimerJob { timing, ..job.clone() }
    };
    let plan = format!(
        "This takes at most {}, and usually half of that: trials of {trial_length} on CPU {}.",
        search.duration() * measure.loads.len() as i64,
        measure.threads.cpus
    );
    measure.carry_out(&plan, None, |session, loads| search.run(session, loads, trial))
}
