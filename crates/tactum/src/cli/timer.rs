//! The timer workload's flags, for `latency` and `qualify`.

use clap::Args;
use tactum_core::{Bytes, Instant, Nanos};
use tactum_host::free_memory;
use tactum_rt::{Length, Pace, Timing};
use tactum_workloads::{StandIn, TimerJob};

use super::failure::Failure;
use super::flags::positive_time;
use super::measure::Measure;

pub const DEFAULT_CYCLE: Nanos = Nanos::from_micros(500);
const DEFAULT_WORKING_SET: Bytes = Bytes(32 << 10);
/// Work cannot be interrupted, so this is also the longest that Ctrl-C can take.
const LONGEST_WORK: Nanos = Nanos::from_secs(1);

#[derive(Args, Clone)]
#[command(next_help_heading = "Timer")]
pub struct TimerFlags {
    /// Compute for this long in each cycle, in place of your own program. It is a requirement
    /// that the work ends within the cycle
    #[arg(long, value_name = "T", value_parser = positive_time, allow_hyphen_values = true)]
    pub work: Option<Nanos>,
    /// The memory that the work reads and writes: 64KiB, 8MiB [default: 32KiB]
    #[arg(long, value_name = "SIZE", requires = "work")]
    pub working_set: Option<Bytes>,
    /// Put deadlines at whole cycles of the clock plus this offset, instead of away from the
    /// kernel's tick
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    pub align: Option<Nanos>,
}

impl TimerFlags {
    pub fn job(
        &self,
        measure: &mut Measure,
        cycle: Nanos,
        length: Length,
    ) -> Result<TimerJob, Failure> {
        let work = self.work.map(|time| self.stand_in(time, measure)).transpose()?;
        if let Some(work) = self.work.filter(|work| *work >= cycle) {
            measure
                .notes
                .push(format!("warning: {work} of work cannot end within a cycle of {cycle}"));
        }
        let pace = self.align.map_or(Pace::Free, |offset| Pace::Aligned(Instant(offset.0)));
        let timing = Timing { pace, ..measure.flags.threads.timing(cycle, length) };
        Ok(TimerJob { threads: measure.threads.clone(), timing, work, judge_work: true })
    }

    fn stand_in(&self, time: Nanos, measure: &mut Measure) -> Result<StandIn, Failure> {
        if time > LONGEST_WORK {
            return Err(Failure::bad_input(
                format!("--work {time} is too long"),
                format!("give at most {LONGEST_WORK}"),
            ));
        }
        let (each, cpus) = (self.working_set.unwrap_or(DEFAULT_WORKING_SET), &measure.threads.cpus);
        let needed = Bytes(each.0.saturating_mul(cpus.len() as u64));
        if let Some(free) = free_memory::now().filter(|free| needed.0 > free.0 / 2) {
            return Err(Failure::machine_cannot(
                format!(
                    "--working-set needs {needed} on CPU {cpus}, more than half of the {free} that are free"
                ),
                "give a smaller one, or fewer CPUs",
            ));
        }
        measure.memory.0 += needed.0;
        Ok(StandIn::calibrate(time, each, cpus))
    }
}
