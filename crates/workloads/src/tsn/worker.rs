//! Receive workloads, each on a real-time thread and engine of its own.

use std::cell::RefCell;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use tactum_core::Instant;
use tactum_results::{Limitation, Run, Series};
use tactum_rt::{Cycle, Length, Pace, SeriesReader, SeriesWriter, Task, Timing, Wait, Wake};
use tactum_sys::bell::Bell;
use tactum_sys::library::{Calls, Instance};
use tactum_tsn::peer::Times;
use tactum_tsn::scenario::{Class, Role};

use super::{Output, Side};
use crate::{End, Probe, ThreadOptions};

/// The bell's system calls order the accesses to the times.
struct Shared {
    bell: Bell,
    called: AtomicI64,
    /// The send slot by which the work should be done.
    deadline: AtomicI64,
    overruns: AtomicU64,
    failures: AtomicU64,
}

/// The traffic's hold on the workers of one class.
pub struct Crew {
    pub class: usize,
    prewarm: bool,
    received: u64,
    workers: Vec<Arc<Shared>>,
}

impl Crew {
    /// After each receive pass, with the class's count so far.
    pub fn call(&mut self, received: u64, now: Instant, deadline: Instant) {
        if std::mem::replace(&mut self.received, received) != received || self.prewarm {
            for worker in &self.workers {
                worker.called.store(now.0, Relaxed);
                worker.deadline.store(deadline.0, Relaxed);
                worker.bell.ring();
            }
        }
    }
}

pub fn hire(side: &Side, threads: &ThreadOptions) -> Result<(Vec<Crew>, Vec<End>), Limitation> {
    let (mut crews, mut ends) = (Vec::new(), Vec::new());
    let classes = side.scenario.classes.iter().enumerate();
    for (number, class) in classes.filter(|(_, class)| class.workload.enabled) {
        let hired =
            (0..class.workload.cpus.len()).map(|thread| worker(side, number, thread, threads));
        let (workers, their_ends): (_, Vec<_>) = hired.collect::<Result<_, _>>()?;
        crews.push(Crew { class: number, prewarm: class.workload.prewarm, received: 0, workers });
        ends.extend(their_ends);
    }
    Ok((crews, ends))
}

fn worker(
    side: &Side,
    class: usize,
    thread: usize,
    threads: &ThreadOptions,
) -> Result<(Arc<Shared>, End), Limitation> {
    let (cycle, Class { name, kind, workload, .. }) =
        (side.scenario.cycle, &side.scenario.classes[class]);
    let (file, cpu) = (workload.file.as_deref().unwrap_or(Path::new("")), workload.cpus[thread]);
    let refused = |cause: String| Limitation {
        cause: format!("cannot start the workload {}: {cause}", file.display()),
        fix: format!("check `{kind}RxWorkloadFile`, and the functions and arguments beside it"),
    };
    let calls = Calls {
        setup: workload.setup_function.as_deref(),
        setup_arguments: workload.setup_arguments.as_deref(),
        run: workload.function.as_deref().unwrap_or_default(),
        arguments: workload.arguments.as_deref(),
        teardown: workload.teardown_function.as_deref(),
    };
    let instance = Instance::set_up(file, calls, thread, cpu).map_err(refused)?;
    let shared = Arc::new(Shared {
        bell: Bell::new().map_err(|error| refused(error.to_string()))?,
        called: 0.into(),
        deadline: 0.into(),
        overruns: 0.into(),
        failures: 0.into(),
    });
    // Foreign code might never return, so it is announced as filling the cycle.
    let timing = Timing {
        pace: Pace::Events,
        wait: Wait::Sleep,
        work: Some(cycle),
        ..Timing::new(cycle, Length::Open)
    };
    let (series, (reports, times)) = (SeriesWriter::new(&timing), rtrb::RingBuffer::new(2));
    let probe = WorkerProbe {
        role: side.role,
        name: name.clone(),
        place: (class, thread),
        shared: Arc::clone(&shared),
        series: series.reader(),
        times,
        output: side.output.clone(),
    };
    let task = Worker {
        instance,
        shared: Arc::clone(&shared),
        to_skip: workload.skip_count,
        origin: None,
        series,
        times: Times::default(),
        reports,
    };
    let threads = ThreadOptions { priority: workload.priority, budget: None, ..threads.clone() };
    Ok((shared, End { leads: false, ..threads.end(cpu, timing, task, probe) }))
}

struct Worker {
    instance: Instance,
    shared: Arc<Shared>,
    /// Runs that only warm the caches.
    to_skip: u64,
    origin: Option<Instant>,
    series: SeriesWriter,
    /// Not yet reported.
    times: Times,
    reports: rtrb::Producer<Times>,
}

impl Task for Worker {
    fn run(&mut self, _wake: Wake, cycle: &mut Cycle<'_>) {
        let Shared { bell, called, deadline, overruns, failures } = &*self.shared;
        let Some(missed) = bell.answer().checked_sub(1) else { return };
        let (called, deadline) = (Instant(called.load(Relaxed)), Instant(deadline.load(Relaxed)));
        cycle.count_event(called.min(cycle.woke), missed);
        let began = cycle.now();
        failures.fetch_add((!self.instance.run()).into(), Relaxed);
        let (ended, origin) = (cycle.now(), *self.origin.get_or_insert(began));
        if self.to_skip > 0 {
            return self.to_skip -= 1;
        }
        self.series.record(began - origin, ended - began);
        self.times.record(ended - began);
        self.times.outliers += u64::from(ended > deadline);
        overruns.fetch_add((ended > deadline).into(), Relaxed);
        // One slot is kept for `stop`.
        if self.reports.slots() > 1 {
            let _ = self.reports.push(std::mem::take(&mut self.times));
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.shared.bell.as_fd()]
    }

    fn stop(&mut self) {
        let _ = self.reports.push(self.times);
    }
}

struct WorkerProbe {
    role: Role,
    name: String,
    /// Its class, and its number among that class's workers.
    place: (usize, usize),
    shared: Arc<Shared>,
    series: SeriesReader,
    times: rtrb::Consumer<Times>,
    output: Option<Rc<RefCell<Output>>>,
}

impl Probe for WorkerProbe {
    fn fill(&mut self, run: &mut Run) {
        let Self { role, name, shared, series, .. } = &*self;
        run.role = Some(format!("{role} workload"));
        run.series
            .insert(format!("{name}.workload"), Series::read(&series.histogram, &series.timeline));
        run.set_counter("workload_overruns", shared.overruns.load(Relaxed));
        run.set_counter("workload_failures", shared.failures.load(Relaxed));
    }

    fn attend(&mut self) -> Option<String> {
        while let (Ok(times), Some(output)) = (self.times.pop(), &self.output) {
            output.borrow_mut().add_workload(self.place, &times);
        }
        None
    }
}
