//! An engine on a real-time thread of its own.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread::JoinHandle;

use tactum_core::{Instant, Nanos};
use tactum_sys::allocator::allocations_in;
use tactum_sys::clock::{Clock, thread_cpu_time};
use tactum_sys::{memory, sched, signal};

use crate::placement::Restraint;
use crate::tick::Ticks;
use crate::{
    Engine, Granted, LateCycle, LateCycles, Monitor, Pace, Placement, Process, RealTime, Scheduler,
    Task, Timing,
};

/// All of it is locked and touched, so it is far smaller than the usual 2 MiB.
const STACK: usize = 256 << 10;
/// From the go signal to the first sleep.
const LEAD: Nanos = Nanos::from_micros(200);

/// Dropping it stops the cycle and waits for the thread.
pub struct CycleThread<K> {
    pub granted: Granted,
    pub monitor: Monitor,
    go: Option<mpsc::SyncSender<Instant>>,
    handle: Option<JoinHandle<Option<Ended<K>>>>,
}

/// How a thread's run went.
pub struct Ended<K> {
    pub task: K,
    /// False if the run was stopped or the task panicked.
    pub complete: bool,
    pub panicked: bool,
    /// From the go signal to the end.
    pub whole: Spent,
    /// The part of that before the task had warmed up, if it ever did.
    pub warm_up: Spent,
    pub page_faults: u64,
    /// Times that it slept or waited for a lock.
    pub blocked: u64,
    /// Calls of the allocator. Known only if the program uses the counting one.
    pub allocations: Option<u64>,
    /// The worst of the spikes that found the queue full.
    pub unqueued_spikes: Vec<LateCycle>,
}

/// A stretch of a thread's run.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    /// On the monotonic clock, whichever the engine has.
    pub elapsed: Nanos,
    pub cpu_time: Nanos,
}

impl<K: Task + Send + 'static> CycleThread<K> {
    /// Returns once the thread is set up and waits for [`start`](Self::start).
    pub fn prepare(
        process: &Process,
        name: &str,
        placement: Placement,
        timing: Timing,
        task: K,
    ) -> io::Result<(Self, LateCycles)> {
        let descriptors = task.descriptors().into_iter().map(|fd| fd.try_clone_to_owned());
        let time = RealTime::new(placement.clock, descriptors.collect::<io::Result<_>>()?);
        let stack = STACK + task.extra_stack();
        let (engine, monitor, late_cycles) = Engine::new(timing, time, task);
        let (report, reported) = mpsc::sync_channel(1);
        let (go, gone) = mpsc::sync_channel(1);
        let cpus = process.cpus.clone();
        let minds_faults = !process.is_ordinary || placement.scheduler != Scheduler::Other;

        let thread = std::thread::Builder::new().name(name.into()).stack_size(stack);
        let handle = thread.spawn(move || {
            signal::block_in_this_thread();
            let mut granted = Granted::pin(placement.cpu);
            let ticks = (timing.pace == Pace::Free).then(Ticks::of_this_cpu);
            if minds_faults {
                memory::touch_all();
            }
            let restraint = granted.raise(&placement, &timing, &cpus);
            report.send(granted).ok()?;
            let origin = gone.recv().ok()?;
            Some(run(engine, restraint, &placement, &timing, ticks, origin))
        })?;
        let granted = reported.recv().map_err(|_| io::Error::other("the thread died in set-up"))?;
        Ok((Self { granted, monitor, go: Some(go), handle: Some(handle) }, late_cycles))
    }
}

impl<K> CycleThread<K> {
    /// Lets the cycle begin. `origin` is the start of the run, on the thread's clock.
    pub fn start(&mut self, origin: Instant) {
        if let Some(go) = self.go.take() {
            // If the thread has gone, `join` says so.
            let _ = go.send(origin);
        }
    }

    pub fn has_ended(&self) -> bool {
        self.handle.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits for the end of the run. `None` if it never started, or was joined before.
    pub fn join(&mut self) -> Option<Ended<K>> {
        self.go = None;
        self.handle.take()?.join().ok().flatten()
    }
}

impl<K> Drop for CycleThread<K> {
    fn drop(&mut self) {
        self.monitor.request_stop();
        self.join();
    }
}

fn run<K: Task>(
    mut engine: Engine<RealTime, K>,
    mut restraint: Restraint,
    placement: &Placement,
    timing: &Timing,
    ticks: Option<Ticks>,
    origin: Instant,
) -> Ended<K> {
    let clock = placement.clock;
    let (began, cpu_before) = (Clock::Monotonic.now(), thread_cpu_time());
    let spent = || Spent {
        elapsed: Clock::Monotonic.now() - began,
        cpu_time: thread_cpu_time() - cpu_before,
    };
    let earliest = origin.max(clock.now() + timing.spin_allowance().min(LEAD) + LEAD);
    let first =
        ticks.map_or(earliest, |ticks| ticks.first_deadline(timing, earliest, clock.offset()));
    engine.start(origin, first);

    let before = sched::thread_usage();
    let mut panicked = false;
    let (mut warming_up, mut warm_up) = (engine.is_warming_up(), Spent::default());
    let allocations = allocations_in(|| {
        let cycle = AssertUnwindSafe(|| {
            while engine.step() {
                restraint.check(engine.last_active());
                if warming_up && !engine.is_warming_up() {
                    warming_up = false;
                    warm_up = spent();
                }
            }
        });
        panicked = catch_unwind(cycle).is_err();
    });
    let after = sched::thread_usage();
    engine.task().stop();
    let whole = spent();
    // Before the seat is given up.
    let _ = sched::set_policy(sched::Policy::Other);

    Ended {
        complete: engine.is_complete() && !panicked,
        panicked,
        whole,
        warm_up,
        page_faults: after.page_faults - before.page_faults,
        blocked: after.blocked - before.blocked,
        allocations,
        unqueued_spikes: engine.unqueued_spikes(),
        task: engine.into_task(),
    }
}
