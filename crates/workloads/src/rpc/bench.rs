//! Calling `benchmark::Put`, back to back or once in each cycle.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use serde_json::json;
use tactum_corba::benchmark;
use tactum_corba::client::{Error, Object, Options, Transport};
use tactum_corba::exception::ExceptionKind;
use tactum_corba::ior::Ior;
use tactum_core::{CpuSet, Instant, Nanos};
use tactum_results::{Check, Limitation, Run, Series, Status, Workload};
use tactum_rt::{
    Cpus, Cycle, Pace, Placement, Refusal, Scheduler, SeriesReader, SeriesWriter, Task, Timing,
    Wait, Wake,
};
use tactum_sys::allocator::allocations_in;
use tactum_sys::sched;

use super::own_server::OwnServer;
use super::{LOOPBACK, count_memory, cpus_of_ends};
use crate::rig::limitation;
use crate::{End, Job, Probe, ThreadOptions};

const WARM_UP_CALLS: usize = 3;
/// `allocations_in` tries the allocator out, with one block that it takes and frees.
const COST_OF_COUNTING: u64 = 2;

#[derive(Clone)]
pub enum Callee {
    /// A process that is started for each run, on another CPU.
    OwnServer,
    Reference(Ior),
}

#[derive(Clone)]
pub struct BenchJob {
    pub threads: ThreadOptions,
    pub cpus: Cpus,
    /// Under [`Pace::Events`] the calls are back to back, and the budget is for their round trip.
    pub timing: Timing,
    pub callee: Callee,
    /// Of `data`.
    pub size: usize,
    pub options: Options,
    /// The loads that it suits, unless it suits all.
    pub loads: Option<&'static [&'static str]>,
}

impl BenchJob {
    fn is_back_to_back(&self) -> bool {
        self.timing.pace == Pace::Events
    }

    fn start_server(&self) -> Result<(OwnServer, Ior), Limitation> {
        let (client, cpu) = cpus_of_ends(&self.threads, &self.cpus);
        let ThreadOptions { scheduler, priority, clock, .. } = self.threads;
        let wait = self.timing.wait;
        // Calls back to back keep even the hybrid wait polling, and the client has the first claim.
        let polls = wait == Wait::Spin || (wait == Wait::Hybrid && self.is_back_to_back());
        let both: CpuSet = [client, cpu].into_iter().collect();
        let is_last = self.cpus.inherited.without(&self.cpus.isolated).without(&both).is_empty();
        let yields = polls && is_last && scheduler != Scheduler::Other;
        let scheduler = match scheduler {
            _ if yields => Scheduler::Other,
            Scheduler::Deadline => Scheduler::Fifo,
            scheduler => scheduler,
        };
        let placement = Placement { cpu, scheduler, priority, clock };
        let (mut server, ior) = OwnServer::start(placement, wait)?;
        server.limitations.extend(yields.then(|| limitation(&Refusal::NoSeat { cpu })));
        Ok((server, ior))
    }
}

impl Job for BenchJob {
    fn outline(&self) -> Run {
        let cycle_ns = (!self.is_back_to_back()).then_some(self.timing.period.0);
        let role = Some("client".into());
        let mut run = Run { workload: Workload::Rpc, role, cycle_ns, ..Run::default() };
        let shares_memory = self.options.transport == Transport::SharedMemory;
        if matches!(self.callee, Callee::OwnServer) && !shares_memory {
            run.simulated.push(LOOPBACK.into());
        }
        let settings = [
            ("wait", json!(self.timing.wait.name())),
            ("size_bytes", json!(self.size)),
            ("transport", json!(if shares_memory { "shm" } else { "tcp" })),
            ("corba_priority", json!(self.options.priority)),
            ("timeout_ns", json!(self.options.timeout.as_nanos() as u64)),
        ];
        let given = settings.into_iter().filter(|(_, value)| !value.is_null());
        run.settings.extend(given.map(|(name, value)| (name.into(), value)));
        run
    }

    fn duration(&self) -> Nanos {
        self.timing.length.duration(self.timing.period)
    }

    fn suits(&self, load: &str) -> bool {
        self.loads.is_none_or(|loads| loads.contains(&load))
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let (server, ior) = match &self.callee {
            Callee::Reference(ior) => (None, ior.clone()),
            Callee::OwnServer => self.start_server().map(|(server, ior)| (Some(server), ior))?,
        };
        let (wait, back_to_back) = (self.timing.wait, self.is_back_to_back());
        let caller = Caller {
            put: Object::new(ior, Options { wait, ..self.options.clone() }),
            data: "x".repeat(self.size),
            back_to_back,
            period: self.timing.period,
            warm: false,
            origin: Instant::NEVER,
            uncounted: None,
            round_trip: SeriesWriter::new(&self.timing),
            tally: Arc::default(),
        };
        let probe = Client {
            round_trip: caller.round_trip.reader(),
            tally: Arc::clone(&caller.tally),
            budget: self.threads.budget,
            back_to_back,
            wait,
            server,
        };
        // To the engine, a client that always polls is one that spins; and a call is work, so that
        // a spike for which nothing else is to blame counts as an overrun.
        let wait = if back_to_back && wait == Wait::Hybrid { Wait::Spin } else { wait };
        let timing = Timing { wait, work: Some(Nanos::ZERO), ..self.timing };
        let end =
            self.threads.end(cpus_of_ends(&self.threads, &self.cpus).0, timing, caller, probe);
        Ok(vec![End { budget: end.budget.filter(|_| !back_to_back), ..end }])
    }
}

/// The calls that connect and let buffers grow. A thread's connections are its own, so they are
/// made on the real-time thread, and what they cost is taken out of its counters.
#[derive(Default)]
pub(crate) struct WarmUp {
    allocations: AtomicU64,
    page_faults: AtomicU64,
}

impl WarmUp {
    /// Stops at the first call that fails.
    pub fn run(&self, mut call: impl FnMut() -> bool) {
        let faults = sched::thread_usage().page_faults;
        let allocations = allocations_in(|| _ = (0..WARM_UP_CALLS).all(|_| call()));
        self.allocations.store(allocations.map_or(0, |count| count + COST_OF_COUNTING), Relaxed);
        self.page_faults.store(sched::thread_usage().page_faults - faults, Relaxed);
    }

    pub fn fill(&self, run: &mut Run) {
        for (name, own) in [("allocations", &self.allocations), ("page_faults", &self.page_faults)]
        {
            if let Some(count) = run.counters.get_mut(name) {
                *count -= own.load(Relaxed) as i64;
            }
        }
    }
}

#[derive(Default)]
struct Tally {
    timeouts: AtomicU64,
    /// Any other failure, which ends the run.
    failure: OnceLock<Error>,
    warm_up: WarmUp,
}

struct Caller {
    put: Object,
    data: String,
    back_to_back: bool,
    period: Nanos,
    warm: bool,
    origin: Instant,
    /// Back to back: when the latest call began, and how long it took.
    uncounted: Option<(Instant, Nanos)>,
    round_trip: SeriesWriter,
    tally: Arc<Tally>,
}

impl Caller {
    /// The value stays 0, since the server may have an output behind it.
    #[inline]
    fn call(&self) -> Result<(), Error> {
        benchmark::port(&self.put, 1, 0, &self.data)
    }
}

impl Task for Caller {
    fn run(&mut self, _wake: Wake, cycle: &mut Cycle<'_>) {
        if !self.warm {
            self.tally.warm_up.run(|| self.call().is_ok());
            (self.warm, self.origin) = (true, cycle.deadline);
            if !self.back_to_back {
                // Whole periods later, which keeps the phase that avoids the kernel's tick.
                let overrun = (cycle.now() - cycle.deadline).0 / self.period.0;
                cycle.move_next_deadline(cycle.next + self.period * (overrun + 1));
            }
            return;
        }
        // Counted one turn after it began, a slow call is a spike, and the trace says why.
        if let Some((began, took)) = self.uncounted.take() {
            self.round_trip.record(began - self.origin, took);
            return cycle.count_event(began, 0);
        }
        let began = cycle.now();
        let outcome = self.call();
        let took = cycle.end_work() - began;
        match outcome {
            Ok(()) => {}
            Err(error) if error.kind() == Some(ExceptionKind::Timeout) => {
                self.tally.timeouts.fetch_add(1, Relaxed);
            }
            Err(error) => {
                let _ = self.tally.failure.set(error);
                return cycle.finish();
            }
        }
        if self.back_to_back {
            self.uncounted = Some((began, took));
        } else {
            self.round_trip.record(began - self.origin, took);
        }
    }

    fn poll_interval(&self) -> Option<Nanos> {
        self.back_to_back.then_some(Nanos::ZERO)
    }

    fn poll(&mut self, _now: Instant) -> bool {
        true
    }

    fn may_sleep(&mut self) -> bool {
        false
    }

    fn is_warming_up(&self) -> bool {
        !self.warm
    }
}

struct Client {
    round_trip: SeriesReader,
    tally: Arc<Tally>,
    budget: Option<Nanos>,
    back_to_back: bool,
    wait: Wait,
    server: Option<OwnServer>,
}

impl Probe for Client {
    fn fill(&mut self, run: &mut Run) {
        run.series.remove("execution");
        if self.back_to_back {
            run.series.clear();
            run.counters.remove("overruns");
            run.cycle_ns = None;
            run.settings.insert("wait".into(), json!(self.wait.name()));
        }
        let SeriesReader { histogram, timeline } = &self.round_trip;
        run.series.insert("round_trip".into(), Series::read(histogram, timeline));
        if let Some(budget) = self.budget.filter(|_| self.back_to_back) {
            run.settings.insert("budget_ns".into(), json!(budget.0));
            run.require_at_most("round_trip", budget);
        }
        self.tally.warm_up.fill(run);
        count_memory(run);

        let (timeouts, failure) = (self.tally.timeouts.load(Relaxed), self.tally.failure.get());
        run.set_counter("timeouts", timeouts);
        if let Some(error) = failure {
            run.status = Status::Interrupted;
            run.reason = Some(format!("a call failed: {error}"));
        }
        if let failed @ 1.. = timeouts + u64::from(failure.is_some()) {
            run.checks.push(Check::at_most("failed calls", 0, failed.try_into().ok(), "calls"));
        }
    }

    fn attend(&mut self) -> Option<String> {
        let timeouts = self.tally.timeouts.load(Relaxed);
        (timeouts > 0).then(|| format!("{timeouts} timed out"))
    }

    fn other_ends(&mut self, run: &Run) -> Vec<Run> {
        self.server.take().map(|server| server.finish(run)).into_iter().collect()
    }

    fn limitations(&self) -> Vec<Limitation> {
        self.server.iter().flat_map(|server| server.limitations.clone()).collect()
    }
}
