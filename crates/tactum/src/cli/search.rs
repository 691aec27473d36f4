//! `--find-cycle`, for `latency` and `pulse`.

use clap::Args;
use tactum_core::{Nanos, Share};
use tactum_plans::Search;
use tactum_rt::{Length, Timing};
use tactum_workloads::{Job, ThreadOptions};

use super::failure::{Failure, Outcome};
use super::measure::Measure;

const DEFAULT_TRIAL: Nanos = Nanos::from_secs(2);
const DEFAULT_MISS_RATE: Share = Share(0.001);

#[derive(Args)]
pub struct SearchFlags {
    /// Search the shortest cycle that this machine holds. --cycle is then the longest to try,
    /// --duration the length of a trial, and a cycle later than --budget a miss
    #[arg(long, conflicts_with_all = ["cycles", "spike"])]
    find_cycle: bool,
    /// The share of deadlines that a cycle may miss and still count as held [default: 0.1%]
    #[arg(long, value_name = "SHARE", requires = "find_cycle")]
    miss_rate: Option<Share>,
}

impl SearchFlags {
    /// The search, if one was asked for. No cycle up to `above` can hold.
    pub fn check(&self, measure: &Measure, above: Nanos) -> Result<Option<Search>, Failure> {
        if !self.find_cycle {
            return Ok(None);
        }
        let flags = &measure.flags.run;
        let trial_length = flags.duration.unwrap_or(DEFAULT_TRIAL);
        // A trial of fewer than ten cycles would say nothing.
        let usual = Search::LONGEST.min(trial_length / 10).max(Nanos::from_micros(1));
        let longest = flags.cycle.unwrap_or(usual);
        flags.length(longest, trial_length)?;
        let miss_rate = self.miss_rate.unwrap_or(DEFAULT_MISS_RATE);
        Ok(Some(Search {
            miss_rate,
            above,
            longest,
            trial_length,
            spikes_miss: flags.budget.is_some(),
        }))
    }
}

/// `job` makes a trial, whose timing is `timing` with another period and length.
pub fn carry_out<J: Job>(
    search: &Search,
    measure: Measure,
    timing: Timing,
    job: impl Fn(ThreadOptions, Timing) -> J,
) -> Result<Outcome, Failure> {
    let mut threads = measure.threads.clone();
    threads.spike_threshold = threads.budget.take();
    let trial = |period, length| {
        let spike_threshold = Timing::usual_spike_threshold(period);
        job(
            threads.clone(),
            Timing { period, length: Length::Time(length), spike_threshold, ..timing },
        )
    };
    let plan = format!(
        "This takes at most {}, and usually half of that: trials of {} on CPU {}.",
        search.duration() * measure.loads.len() as i64,
        search.trial_length,
        measure.threads.cpus
    );
    measure.carry_out(&plan, None, |session, loads| search.run(session, loads, trial))
}
