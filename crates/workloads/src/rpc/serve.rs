//! A server's lanes, as the ends of a run.

use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tactum_corba::server::{LaneCounts, LaneTask};
use tactum_core::sync::lock;
use tactum_core::{Instant, Nanos};
use tactum_results::{Limitation, Run, Workload};
use tactum_rt::{Cycle, Length, Task, Timing, Wait, Wake};

use super::count_memory;
use crate::{End, Job, Probe, ThreadOptions};

const COUNTERS: [&str; 6] =
    ["requests", "system_exceptions", "panics", "connections", "refused", "faulty"];

type Home = Arc<Mutex<Option<LaneTask>>>;

/// The ports stay open from one run to the next.
pub struct ServeJob {
    threads: ThreadOptions,
    timing: Timing,
    /// The most urgent first, since it has the first claim to a CPU.
    tasks: Vec<Home>,
}

impl ServeJob {
    /// The tasks take the CPUs in turn. A lane's own priority takes the place of the threads'.
    pub fn new(
        mut tasks: Vec<LaneTask>,
        threads: ThreadOptions,
        wait: Wait,
        length: Length,
    ) -> Self {
        tasks.sort_by_key(|task| std::cmp::Reverse(task.lane_priority()));
        let timing = Timing { length, work: Some(Nanos::ZERO), ..LaneTask::timing(wait) };
        let tasks = tasks.into_iter().map(|task| Arc::new(Mutex::new(Some(task)))).collect();
        Self { threads, timing, tasks }
    }
}

impl Job for ServeJob {
    fn outline(&self) -> Run {
        let mut run =
            Run { workload: Workload::Rpc, role: Some("server".into()), ..Run::default() };
        run.settings.insert("wait".into(), json!(self.timing.wait.name()));
        run
    }

    fn duration(&self) -> Nanos {
        match self.timing.length {
            Length::Time(duration) => duration,
            Length::Cycles(_) | Length::Open => Nanos::MAX,
        }
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let cpus: Vec<_> = self.threads.cpus.iter().rev().collect();
        let (mut ends, mut counted) = (Vec::new(), Vec::new());
        for (home, cpu) in self.tasks.iter().zip(cpus.iter().cycle()) {
            let mut task = lock(home).take().expect("the run before has given it back");
            task.catch_up();
            let (priority, counts) = (task.lane_priority(), task.counts());
            // A lane's counters are those of all its threads, so only its first thread has them.
            let counts = (!counted.contains(&priority)).then(|| (read(&counts), counts));
            counted.push(priority);
            let native = task.native_priority().unwrap_or(self.threads.priority);
            let spike_threshold = Some(Nanos::MAX);
            let threads =
                ThreadOptions { priority: native, spike_threshold, ..self.threads.clone() };
            let lent = Lent { task: Some(task), home: Arc::clone(home) };
            ends.push(threads.end(*cpu, self.timing, lent, Lane { priority, counts }));
        }
        Ok(ends)
    }
}

/// Goes home when it is dropped, which is off the cycle.
struct Lent {
    task: Option<LaneTask>,
    home: Home,
}

impl Task for Lent {
    #[inline]
    fn run(&mut self, wake: Wake, cycle: &mut Cycle<'_>) {
        self.task.iter_mut().for_each(|task| task.run(wake, cycle));
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.task.iter().flat_map(Task::descriptors).collect()
    }

    fn poll_interval(&self) -> Option<Nanos> {
        self.task.as_ref()?.poll_interval()
    }

    #[inline]
    fn poll(&mut self, now: Instant) -> bool {
        self.task.as_mut().is_some_and(|task| task.poll(now))
    }

    fn may_sleep(&mut self) -> bool {
        self.task.as_mut().is_none_or(Task::may_sleep)
    }

    fn stop(&mut self) {
        self.task.iter_mut().for_each(Task::stop);
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        *lock(&self.home) = self.task.take();
    }
}

fn read(counts: &LaneCounts) -> [u64; COUNTERS.len()] {
    let LaneCounts { requests, system_exceptions, panics, connections, refused, faulty } = counts;
    [requests, system_exceptions, panics, connections, refused, faulty].map(|it| it.load(Relaxed))
}

struct Lane {
    priority: Option<i16>,
    /// With what they were before this run.
    counts: Option<([u64; COUNTERS.len()], Arc<LaneCounts>)>,
}

impl Probe for Lane {
    /// A request does not say when it was due, so nothing here is known to be late.
    fn fill(&mut self, run: &mut Run) {
        run.series.retain(|name, series| name == "execution" && series.count > 0);
        run.counters.retain(|name, _| name != "overruns" && name != "spikes");
        run.settings.remove("spike_threshold_ns");
        (run.cycle_ns, run.missed) = (None, None);
        if let Some(priority) = self.priority {
            run.role = Some(format!("lane {priority}"));
            run.settings.insert("corba_priority".into(), json!(priority));
        }
        if let Some((before, counts)) = &self.counts {
            for ((name, now), before) in COUNTERS.iter().zip(read(counts)).zip(before) {
                run.set_counter(name, now - before);
            }
        }
        count_memory(run);
    }

    fn knows_lateness(&self) -> bool {
        false
    }
}
