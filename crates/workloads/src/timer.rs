//! The timer workload: wake up on time, and optionally compute.

use serde_json::json;
use tactum_core::Nanos;
use tactum_results::{Limitation, Run, Workload};
use tactum_rt::{Cycle, Task, Timing, Wake};

use crate::work::Computation;
use crate::{End, Job, Probe, StandIn, ThreadOptions};

/// One thread on each of the chosen CPUs.
#[derive(Clone)]
pub struct TimerJob {
    pub threads: ThreadOptions,
    pub timing: Timing,
    pub work: Option<StandIn>,
    /// Whether the work must end within its cycle. A search judges that by itself.
    pub judge_work: bool,
}

impl Job for TimerJob {
    fn outline(&self) -> Run {
        let mut run = Run {
            workload: Workload::Timer,
            cycle_ns: Some(self.timing.period.0),
            ..Run::default()
        };
        run.settings.insert("wait".into(), json!(self.timing.wait.name()));
        if let Some(work) = &self.work {
            run.settings.insert("work_ns".into(), json!(work.time.0));
            run.settings.insert("working_set_bytes".into(), json!(work.working_set.0));
        }
        run
    }

    fn duration(&self) -> Nanos {
        self.timing.length.duration(self.timing.period)
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let timing = Timing { work: self.work.as_ref().map(|work| work.time), ..self.timing };
        let limit = (self.work.is_some() && self.judge_work).then_some(timing.period);
        let end = |cpu| {
            let task = Timer(self.work.as_ref().map(|work| work.computation(cpu)));
            self.threads.end(cpu, timing, task, CompletionLimit(limit))
        };
        Ok(self.threads.cpus.iter().map(end).collect())
    }
}

struct Timer(Option<Computation>);

impl Task for Timer {
    fn run(&mut self, _wake: Wake, _cycle: &mut Cycle<'_>) {
        if let Some(computation) = &mut self.0 {
            computation.run();
        }
    }
}

struct CompletionLimit(Option<Nanos>);

impl Probe for CompletionLimit {
    fn fill(&mut self, run: &mut Run) {
        if let Some(limit) = self.0 {
            run.require_at_most("completion", limit);
        }
    }
}
