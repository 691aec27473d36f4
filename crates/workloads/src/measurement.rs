//! One run, from its threads' set-up to its entries in the result.

use std::io;

use serde_json::json;
use tactum_core::{CpuSet, Instant, Nanos};
use tactum_host::trace::{SpikeWatch, Subject};
use tactum_host::watch::Watch;
use tactum_results::{Limitation, Run, Series, Status, store};
use tactum_rt::{CycleThread, Ended, Pace, Placement, Refusal, SeriesReader, Task, Timing, Wait};
use tactum_sys::clock::{Clock, process_cpu_time};

use crate::rig::limitation;
use crate::{Board, End, Probe, Rig};

const BETWEEN_HOST_SAMPLES: Nanos = Nanos::from_secs(1);
/// Time for every thread of a run to get its go signal.
const HEAD_START: Nanos = Nanos::from_millis(1);
/// A clock that moves against the monotonic one by more than this was stepped.
const STEP: Nanos = Nanos::from_micros(50);
/// The kernel steers an auxiliary clock by at most one part in this many, and the monotonic too.
const STEERING: i64 = 2000;

/// Followed by a number.
const THREAD_NAME: &str = "tactum-rt";

type AnyTask = Box<dyn Task + Send>;

/// The real-time threads of one run, and what observes them. Dropping it stops them.
pub struct Measurement<'a> {
    rig: &'a Rig,
    /// One for each workload.
    outlines: Vec<Run>,
    threads: Vec<Thread>,
    spikes: SpikeWatch,
    host: Watch,
    origin: Instant,
    cpu_time_before: Nanos,
    next_host_sample: Nanos,
}

struct Thread {
    /// Which of the outlines it belongs to.
    workload: usize,
    cycle: CycleThread<AnyTask>,
    placement: Placement,
    timing: Timing,
    budget: Option<Nanos>,
    leads: bool,
    probe: Box<dyn Probe>,
    clock_offset: Nanos,
}

/// A run so far, over its leading ends.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub elapsed: Nanos,
    pub cycles: u64,
    pub missed: u64,
    pub worst_lateness: Option<Nanos>,
    /// Of every thread, leading or not: see [`tactum_rt::Monitor::steps`].
    pub steps: Vec<u64>,
    /// What the workload has to add.
    pub notes: Vec<String>,
    pub board: Board,
}

impl<'a> Measurement<'a> {
    /// Every run that comes of it starts as a copy of `outline`, which needs a `group`.
    pub fn start(rig: &'a Rig, outline: Run, ends: Vec<End>) -> io::Result<Self> {
        Self::start_together(rig, vec![(outline, ends)])
    }

    /// Several workloads from the same instant on. It lasts until each of them has ended.
    pub fn start_together(rig: &'a Rig, workloads: Vec<(Run, Vec<End>)>) -> io::Result<Self> {
        let (mut threads, mut subjects) = (Vec::new(), Vec::new());
        let (mut outlines, ends): (Vec<_>, Vec<_>) = workloads.into_iter().unzip();
        let ends = ends.into_iter().enumerate();
        let ends =
            ends.flat_map(|(workload, ends)| ends.into_iter().map(move |end| (workload, end)));
        for (index, (workload, end)) in ends.enumerate() {
            let End { placement, timing, budget, leads, task, probe } = end;
            let name = format!("{THREAD_NAME}{index}");
            let (cycle, late_cycles) =
                CycleThread::prepare(&rig.process, &name, placement, timing, task)?;
            let (clock, clock_offset) = (placement.clock, placement.clock.offset());
            subjects.push(Subject {
                thread_id: cycle.granted.thread_id,
                name,
                cpu: cycle.granted.cpu,
                clock,
                has_work: timing.work.is_some(),
                monitor: cycle.monitor.clone(),
                late_cycles,
            });
            threads.push(Thread {
                workload,
                cycle,
                placement,
                timing,
                budget,
                leads,
                probe,
                clock_offset,
            });
        }
        let cpus: CpuSet = threads.iter().map(|thread| thread.placement.cpu).collect();
        let host = Watch::start(&rig.machine, &cpus);
        let spikes = SpikeWatch::start(&rig.evidence, subjects)?;
        for outline in &mut outlines {
            (outline.host, outline.started) = (rig.host_name.clone(), Some(store::now()));
        }

        let (origin, cpu_time_before) = (Clock::Monotonic.now() + HEAD_START, process_cpu_time());
        spikes.set_origin(origin);
        for thread in &mut threads {
            thread.cycle.start(origin + thread.clock_offset);
        }
        let next_host_sample = BETWEEN_HOST_SAMPLES;
        Ok(Self { rig, outlines, threads, spikes, host, origin, cpu_time_before, next_host_sample })
    }

    /// What the host refused this run's threads, and what has gone wrong since.
    pub fn limitations(&self) -> Vec<Limitation> {
        let since = self.threads.iter().flat_map(|thread| thread.probe.limitations());
        self.threads.iter().flat_map(Thread::refusals).chain(since).collect()
    }

    pub fn has_ended(&self) -> bool {
        self.threads.iter().filter(|thread| thread.leads).all(|thread| thread.cycle.has_ended())
            || self.threads.iter().any(|thread| thread.probe.gives_up())
    }

    /// Call it about ten times a second.
    pub fn attend(&mut self) -> Progress {
        let mut progress = Progress { elapsed: self.elapsed(), ..Progress::default() };
        if progress.elapsed >= self.next_host_sample {
            self.next_host_sample = progress.elapsed + BETWEEN_HOST_SAMPLES;
            self.host.sample();
        }
        for thread in &mut self.threads {
            progress.steps.push(thread.cycle.monitor.steps());
            progress.notes.extend(thread.probe.attend());
            thread.probe.post(&mut progress.board);
            if thread.leads {
                let (monitor, counts) = (&thread.cycle.monitor, thread.cycle.monitor.counts());
                progress.cycles += counts.cycles;
                progress.missed += counts.missed;
                let worst = monitor.lateness.histogram.max();
                let worst = worst.filter(|_| thread.probe.knows_lateness());
                progress.worst_lateness = progress.worst_lateness.max(worst);
            }
        }
        progress
    }

    pub(crate) fn probes(&mut self) -> impl Iterator<Item = &mut Box<dyn Probe>> {
        self.threads.iter_mut().map(|thread| &mut thread.probe)
    }

    /// The runs as they would have to stand if the process died now.
    pub fn checkpoint(&mut self) -> Vec<Run> {
        let reason = "this is a checkpoint: the run was still going when it was written";
        let indexes = 0..self.threads.len();
        let run = |index| {
            let mut run = self.common_fields(index, Some(reason), self.elapsed());
            self.threads[index].judge(&mut run);
            run
        };
        indexes.map(run).collect()
    }

    /// Stops whatever still runs.
    pub fn finish(mut self) -> Vec<Run> {
        self.threads.iter().for_each(|thread| thread.cycle.monitor.request_stop());
        let ends: Vec<_> = self.threads.iter_mut().map(|thread| thread.cycle.join()).collect();
        let unqueued = |end: &Option<Ended<_>>| {
            end.iter().flat_map(|end| end.unqueued_spikes.clone()).collect()
        };
        self.spikes.finish(&ends.iter().map(unqueued).collect::<Vec<_>>());
        let ordinary_cpu_time = process_cpu_time()
            - self.cpu_time_before
            - ends.iter().flatten().map(|end| end.whole.cpu_time).sum();
        let overhead = ordinary_cpu_time.max(Nanos::ZERO) / ends.len().max(1) as i64;
        self.host.finish();

        let mut complete = vec![true; self.outlines.len()];
        for (thread, end) in self.threads.iter().zip(&ends).filter(|(thread, _)| thread.leads) {
            complete[thread.workload] &= end.as_ref().is_some_and(|end| end.complete);
        }
        let run = |(index, end): (usize, Option<Ended<AnyTask>>)| {
            let crashed = end.as_ref().is_none_or(|end| end.panicked);
            let reason = match (crashed, complete[self.threads[index].workload]) {
                (true, _) => Some("the real-time thread panicked"),
                (false, false) => Some("it was ended early"),
                (false, true) => None,
            };
            let elapsed = end.as_ref().map_or_else(|| self.elapsed(), |end| end.whole.elapsed);
            let mut run = self.common_fields(index, reason, elapsed);
            if let Some(end) = end {
                self.threads[index].add_ending(&mut run, end, overhead);
            }
            if crashed {
                run.checks.push(tactum_results::Check::at_most("panics", 0, Some(1), "panics"));
            }
            self.threads[index].judge(&mut run);
            let mut others = self.threads[index].probe.other_ends(&run);
            for other in &mut others {
                (other.name, other.beside) = (run.name.clone(), run.beside.clone());
            }
            std::iter::once(run).chain(others)
        };
        ends.into_iter().enumerate().flat_map(run).collect()
    }

    fn elapsed(&self) -> Nanos {
        (Clock::Monotonic.now() - self.origin).max(Nanos::ZERO)
    }

    /// A spike that another workload's thread caused gets that workload's name as its source.
    fn name_neighbours(&self, run: &mut Run, own: usize) {
        let spikes = run.spikes.iter_mut().map(|spike| &mut spike.source);
        for source in spikes.chain(run.causes.iter_mut().map(|total| &mut total.source)).flatten() {
            let number = source.strip_prefix(THREAD_NAME).and_then(|number| number.parse().ok());
            let thread = number.and_then(|number: usize| self.threads.get(number));
            let neighbour = thread.filter(|thread| thread.workload != own);
            if let Some(name) = neighbour.and_then(|it| self.outlines[it.workload].name.as_ref()) {
                source.clone_from(name);
            }
        }
    }

    fn common_fields(&self, index: usize, cut_short: Option<&str>, elapsed: Nanos) -> Run {
        let (thread, process) = (&self.threads[index], &self.rig.process);
        let (granted, monitor) = (&thread.cycle.granted, &thread.cycle.monitor);
        let (counts, ledger) = (monitor.counts(), self.spikes.ledger(index));
        let read = |series: &SeriesReader| Series::read(&series.histogram, &series.timeline);
        let series = [
            ("lateness", Some(&monitor.lateness)),
            ("wakeup", Some(&monitor.wakeup)),
            ("execution", monitor.execution.as_ref()),
            ("completion", monitor.completion.as_ref()),
        ];
        let outline = &self.outlines[thread.workload];
        let before = self.threads[..index].iter().filter(|it| it.workload == thread.workload);
        let mut run = Run {
            id: format!("{}.{}", outline.id, before.count() + 1),
            cpu: granted.cpu,
            status: if cut_short.is_some() { Status::Interrupted } else { Status::Complete },
            reason: cut_short.map(Into::into),
            realtime: Some(
                granted.policy.is_realtime() && !granted.is_demoted() && process.memory_locked,
            ),
            duration_ns: Some(elapsed.0),
            cycle_ns: Some(thread.timing.period.0),
            cycles: counts.cycles,
            missed: Some(counts.missed),
            spikes: ledger.spikes,
            causes: ledger.causes,
            environment: Some(self.host.so_far(granted.cpu)),
            ..outline.clone()
        };
        self.name_neighbours(&mut run, thread.workload);
        run.series.extend(
            series.into_iter().filter_map(|(name, series)| Some((name.into(), read(series?)))),
        );
        run.limitations.extend(thread.refusals());
        run.limitations.extend(self.rig.limitations.iter().cloned());
        run.set_counter("overruns", counts.overruns);
        run.set_counter("spikes", counts.spikes);

        let (timing, hybrid) = (&thread.timing, thread.timing.wait == Wait::Hybrid);
        let aligned = if let Pace::Aligned(base) = timing.pace { Some(base.0) } else { None };
        let settings = [
            ("wait", json!(timing.wait.name())),
            ("policy", json!(granted.policy.name())),
            ("priority", json!(granted.policy.priority())),
            ("clock", json!(thread.placement.clock.name())),
            ("trace", json!(self.spikes.method(index))),
            ("memory_locked", json!(process.memory_locked)),
            ("idle_states_forbidden", json!(process.deep_idle_forbidden())),
            ("spike_threshold_ns", json!(timing.spike_threshold.0)),
            ("budget_ns", json!(thread.budget.map(|budget| budget.0))),
            ("aligned_to_ns", json!(aligned)),
            ("guard_ns", json!(hybrid.then_some(counts.guard.0))),
            ("spin_budget", json!(hybrid.then_some(timing.spin_budget.0))),
        ];
        let in_force = settings.into_iter().filter(|(_, value)| !value.is_null());
        run.settings.extend(in_force.map(|(name, value)| (name.into(), value)));
        run
    }
}

impl Thread {
    /// At its start, and since.
    fn refusals(&self) -> Vec<Limitation> {
        let granted = &self.cycle.granted;
        let demotion = granted.is_demoted().then_some(Refusal::NoSeat { cpu: self.placement.cpu });
        granted.refusals.iter().chain(&demotion).map(limitation).collect()
    }

    /// Drops the task, so that the probe sees all that it handed over.
    fn add_ending(&self, run: &mut Run, end: Ended<AnyTask>, overhead: Nanos) {
        let part = |used: Nanos, of: Nanos| used.as_secs_f64() / of.max(Nanos(1)).as_secs_f64();
        let Ended { whole, warm_up, .. } = end;
        let share = part(whole.cpu_time - warm_up.cpu_time, whole.elapsed - warm_up.elapsed)
            + part(overhead, whole.elapsed);
        run.cpu_percent = Some((share * 10_000.0).round() / 100.0);
        run.set_counter("page_faults", end.page_faults);
        if let Some(allocations) = end.allocations {
            run.set_counter("allocations", allocations);
        }
        let step = self.placement.clock.offset() - self.clock_offset;
        let drifts = matches!(self.placement.clock, Clock::Auxiliary(_));
        let drift = if drifts { whole.elapsed * 2 / STEERING } else { Nanos::ZERO };
        if step.0.abs() > (STEP + drift).0 {
            run.limitations.push(Limitation {
                cause: format!("the clock was stepped by {step} during the run, which distorts lateness and missed cycles"),
                fix: "use --clock monotonic, or let the time daemon settle first".into(),
            });
        }
    }

    fn judge(&mut self, run: &mut Run) {
        if let Some(budget) = self.budget {
            run.require_at_most("lateness", budget);
        }
        self.probe.fill(run);
        run.require_sound_kernel();
    }
}
