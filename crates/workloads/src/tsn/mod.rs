//! The TSN workload: a reference, a mirror or both, each on one real-time thread.

mod clocks;
mod figures;
mod output;
mod ports;
mod probe;
mod recorder;
mod task;
mod tripwire;
mod worker;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::json;
use tactum_core::{Bytes, CpuSet, Nanos};
use tactum_host::ptp;
use tactum_net::{Capture, Interface};
use tactum_results::{Limitation, Run, Workload};
use tactum_rt::{Length, Pace, Timing};
use tactum_tsn::endpoint::{Endpoint, Schedule, Start, backlog};
use tactum_tsn::scenario::{Role, Scenario};

pub use output::Output;
pub use ports::xdp_works_on;

use crate::{End, Job, ThreadOptions};
use clocks::ClockWatch;
use probe::TrafficProbe;
use task::{Handshake, Traffic};
use tripwire::Tripwire;

/// One end of a test.
pub struct Side {
    pub role: Role,
    pub scenario: Scenario,
    /// Its end of the virtual wire. Without one, it uses the interfaces that its classes name.
    pub wire: Option<Interface>,
    pub cpu: usize,
    pub priority: u8,
    /// Without it, nothing is written in RTC-Testbench's formats.
    pub output: Option<Rc<RefCell<Output>>>,
    pub capture: Option<Rc<Capture>>,
    /// Its offsets are recorded, and decide whether one-way times are trusted.
    pub ptp: Option<ptp::Service>,
}

pub struct TsnJob {
    /// The first leads. If there are two, they start together.
    pub sides: Vec<Side>,
    pub threads: ThreadOptions,
    /// Period and pace are taken from each side's scenario.
    pub timing: Timing,
    /// Whether the scenarios' requirements are checks.
    pub judged: bool,
    /// Whether the two ends' clocks are known to be the same or synchronised.
    pub clocks_agree: bool,
    /// What differs from the user's files.
    pub adapted: Vec<String>,
}

/// What a waiting frame of the usual sizes takes at most.
const FRAME_BUFFER: usize = 2048;

impl Side {
    pub fn new(role: Role, scenario: Scenario, cpu: usize, priority: u8) -> Self {
        Self { role, scenario, wire: None, cpu, priority, output: None, capture: None, ptp: None }
    }
}

impl TsnJob {
    /// Every CPU that gets a real-time thread.
    pub fn cpus(&self) -> CpuSet {
        let classes = self.sides.iter().flat_map(|side| &side.scenario.classes);
        let workers =
            classes.filter(|class| class.workload.enabled).flat_map(|class| &class.workload.cpus);
        self.sides.iter().map(|side| side.cpu).chain(workers.copied()).collect()
    }

    /// Roughly what the ports take.
    pub fn memory(&self) -> Bytes {
        let of_side = |Side { scenario, .. }: &Side| -> usize {
            scenario.classes.iter().map(|class| backlog(scenario, class) * FRAME_BUFFER).sum()
        };
        Bytes(self.sides.iter().map(of_side).sum::<usize>() as u64)
    }

    /// The traffic's thread, then those of its receive workloads.
    fn ends_of(
        &self,
        side: &Side,
        leads: bool,
        [halt, mirror_listens]: &[Arc<AtomicBool>; 2],
    ) -> Result<Vec<End>, Limitation> {
        let Side { role, scenario, .. } = side;
        let schedule = Schedule::of(scenario);
        let timing = Timing {
            period: schedule.cycle,
            pace: Pace::Aligned(schedule.send),
            length: if leads { self.timing.length } else { Length::Open },
            ..self.timing
        };
        let threads = ThreadOptions { priority: side.priority, ..self.threads.clone() };
        let (crews, workers) = worker::hire(side, &threads)?;
        let ports = ports::open(side, threads.clock)?;
        let start = if self.sides.len() > 1 { Start::Together } else { Start::Apart };
        let endpoint = Endpoint::new(scenario, *role, start, ports.links);

        let (tripwire, obstacles) = Tripwire::lay(side, self.clocks_agree, Arc::clone(halt));
        let (recorder, records) = recorder::channel(side, &timing, threads.clock, tripwire);
        let handshake = match (start, role) {
            (Start::Apart, _) => Handshake::Done,
            (Start::Together, Role::Mirror) => Handshake::Announce,
            (Start::Together, Role::Reference) => Handshake::Await { until: None },
        };
        let handshake = (handshake, Arc::clone(mirror_listens));
        let task = Traffic::new(endpoint, schedule, recorder, crews, ports.echoing, handshake);
        let mut probe = TrafficProbe::new(self, side, records, ports.names, leads);
        probe.limitations.extend(obstacles);
        let watch = |service| ClockWatch::start(service, self.duration());
        probe.ptp = side.ptp.as_ref().map(watch).transpose()?;
        let traffic = End { leads, ..threads.end(side.cpu, timing, task, probe) };
        Ok([traffic].into_iter().chain(workers).collect())
    }
}

impl Job for TsnJob {
    fn outline(&self) -> Run {
        let mut run =
            Run { workload: Workload::Tsn, cycle_ns: Some(self.timing.period.0), ..Run::default() };
        run.settings.insert("wait".into(), json!(self.timing.wait.name()));
        if !self.adapted.is_empty() {
            run.settings.insert("adapted".into(), json!(self.adapted.join("\n")));
        }
        if self.sides.iter().any(|side| side.wire.is_some()) {
            run.simulated.push("virtual wire".into());
        }
        run
    }

    fn duration(&self) -> Nanos {
        self.timing.length.duration(self.timing.period)
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let (mut ends, flags) = (Vec::new(), Default::default());
        for side in &self.sides {
            ends.extend(self.ends_of(side, ends.is_empty(), &flags)?);
        }
        Ok(ends)
    }
}
