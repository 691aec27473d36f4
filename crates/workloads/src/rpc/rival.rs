//! A second receiver at a low priority, and whether it ever runs ahead of the first.
//!
//! All threads share one CPU. If priorities hold from end to end, the low receiver cannot run at
//! all between an edge's call and its output. So it is the witness itself, and needs no clock: a
//! stall of the machine stops it too.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use tactum_corba::benchmark;
use tactum_corba::client::{Object, Options};
use tactum_corba::priority::Mapping;
use tactum_corba::server::{Config, Lane, Pool};
use tactum_core::Nanos;
use tactum_results::{Check, Limitation, Run};
use tactum_rt::{Cycle, CycleThread, Length, Placement, Task, Timing, Wait, Wake};
use tactum_sys::clock::Clock;

use super::cannot;
use super::receiver::Receiver;
use super::site::{Carried, Site, sender};

const LOW_PORT: i16 = 2;
const LOW_CYCLE: Nanos = Nanos::from_millis(1);
const LOW_WORK: Nanos = Nanos::from_micros(400);

#[derive(Default)]
pub(super) struct Rivalry {
    /// Whether every thread got the priority that it asked for.
    ranked: AtomicBool,
    low_is_working: AtomicBool,
    low_calls: AtomicU64,
    /// Edges that came while the low receiver was at work.
    contended: AtomicU64,
    /// Edges that were still on their way when it ran again.
    inversions: AtomicU64,
    last_overtaken: AtomicU64,
}

impl Rivalry {
    /// Without `lanes`, one thread at the low priority serves both, as in an ordinary ORB.
    pub fn start(
        self: &Arc<Self>,
        mut site: Site,
        receiver: Arc<Receiver>,
        lanes: bool,
    ) -> Result<Carried, Limitation> {
        let low = (site.placement.priority / 2).max(1);
        let high = site.placement.priority.max(low + 1);
        site.placement = Placement { priority: low, ..site.placement };
        let lane = |priority: u8| Lane { priority: priority.into(), pool: Pool::default() };
        let lanes = if lanes { vec![lane(low), lane(high)] } else { Vec::new() };
        let config = Config { lanes, mapping: Mapping::Direct, ..Config::loopback() };
        let rivalry = Arc::clone(self);
        let deliver = move |port| match port {
            LOW_PORT => rivalry.work(&receiver),
            port => receiver.deliver(port),
        };
        let (server, ior) = site.host(config, Arc::new(deliver))?;
        let at = |priority: u8| {
            let options = Options { priority: Some(priority.into()), ..site.options.clone() };
            Object::new(ior.clone(), options)
        };

        let timing = Timing::new(LOW_CYCLE, Length::Open);
        let timing = Timing { wait: Wait::Sleep, spike_threshold: Nanos::MAX, ..timing };
        let task = LowCaller(at(low));
        let caller =
            CycleThread::prepare(&site.process, "tactum-low", site.placement, timing, task);
        let (mut caller, _) = caller.map_err(|error| cannot("start the low caller", error))?;
        caller.start(Clock::Monotonic.now());
        let is_realtime = server.threads.iter().all(|it| it.granted.refusals.is_empty());
        self.ranked.store(is_realtime && caller.granted.policy.is_realtime(), Relaxed);
        let send = sender(at(high), true);
        Ok(Carried { send, servers: vec![server], kept: Box::new(caller) })
    }

    fn work(&self, receiver: &Receiver) {
        self.low_is_working.store(true, Relaxed);
        let end = Clock::Monotonic.now() + LOW_WORK;
        loop {
            let is_done = Clock::Monotonic.now() >= end;
            let edge = receiver.awaited.load(Relaxed);
            if edge != 0 && self.last_overtaken.swap(edge, Relaxed) != edge {
                self.inversions.fetch_add(1, Relaxed);
            }
            if is_done {
                break;
            }
        }
        self.low_is_working.store(false, Relaxed);
        self.low_calls.fetch_add(1, Relaxed);
    }

    pub fn note_edge(&self) {
        self.contended.fetch_add(self.low_is_working.load(Relaxed).into(), Relaxed);
    }

    pub fn fill(&self, run: &mut Run, judged: bool) {
        let (contended, inversions) = (self.contended.load(Relaxed), self.inversions.load(Relaxed));
        run.set_counter("low_calls", self.low_calls.load(Relaxed));
        run.set_counter("contended", contended);
        run.set_counter("inversions", inversions);
        let has_priority = run.settings.contains_key("priority");
        let (why, fix) = match (has_priority && self.ranked.load(Relaxed), contended) {
            _ if !judged => return,
            (false, _) => ("the threads did not get their priorities", "run as root"),
            (true, 0) => ("no edge came while the low receiver worked", "run for longer"),
            (true, _) => {
                let measured = inversions.try_into().ok();
                return run.checks.push(Check::at_most(
                    "priority inversions",
                    0,
                    measured,
                    "calls",
                ));
            }
        };
        let cause = format!("inversion is not judged, because {why}");
        run.limitations.push(Limitation { cause, fix: fix.into() });
    }
}

struct LowCaller(Object);

impl Task for LowCaller {
    fn run(&mut self, _wake: Wake, _cycle: &mut Cycle<'_>) {
        // A failure shows as edges that nothing contended with.
        let _ = benchmark::port(&self.0, LOW_PORT, 0, "");
    }
}
