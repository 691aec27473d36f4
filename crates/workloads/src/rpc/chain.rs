//! An edge on an input becomes a call, and the call an output.
//!
//! The supplier is the `irq` workload's answering thread, with the call in the place of its pin.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::json;
use tactum_corba::client::{Object, Options};
use tactum_corba::ior::Ior;
use tactum_core::{Instant, Nanos};
use tactum_io::{DigitalOutput, Failsafe};
use tactum_results::{Limitation, Run, Series, Workload};
use tactum_rt::{
    Cycle, Length, Placement, Process, SeriesReader, SeriesWriter, Task, Timing, Wake,
};
use tactum_sys::clock::Clock;

use super::bench::WarmUp;
use super::receiver::{EDGE_PORT, Receiver};
use super::rival::Rivalry;
use super::site::{self, Carried, Carrier, Sender, Site};
use super::{LOOPBACK, cpus_of_ends};
use crate::pins::{IrqJob, Pin, Wiring};
use crate::rig::limitation;
use crate::{End, Job, Probe};

const WARM_UP_PORT: i16 = 0;
/// The edges wait this long at most for the calls that warm up.
const LONGEST_WARM_UP: Nanos = Nanos::from_secs(2);

#[derive(Clone)]
pub enum Way {
    Call,
    Events(Carrier),
    /// A call, beside another to a busy receiver of low priority. All share the supplier's CPU.
    Rivals {
        lanes: bool,
        judged: bool,
    },
    /// A call to another process, whose output cannot be timed from here.
    Remote {
        ior: Ior,
        armed: bool,
    },
}

#[derive(Clone)]
pub struct ChainJob {
    /// The pins, threads and timing. Its answering pin is the receiver's.
    pub edges: IrqJob,
    pub way: Way,
    /// Of `data`.
    pub size: usize,
    pub options: Options,
    pub role: String,
}

impl ChainJob {
    fn receiver_cpu(&self) -> usize {
        let (supplier, other) = cpus_of_ends(&self.edges.threads, &self.edges.cpus);
        if matches!(self.way, Way::Rivals { .. }) { supplier } else { other }
    }

    fn carry(
        &self,
        receiver: &Arc<Receiver>,
        rivalry: &Arc<Rivalry>,
    ) -> Result<Carried, Limitation> {
        let IrqJob { threads, cpus, timing, .. } = &self.edges;
        let (scheduler, priority, clock) = (threads.scheduler, threads.priority, threads.clock);
        let site = Site {
            process: Process::ordinary(cpus.clone()),
            placement: Placement { cpu: self.receiver_cpu(), scheduler, priority, clock },
            wait: timing.wait,
            options: Options { wait: timing.wait, ..self.options.clone() },
        };
        let receiver = Arc::clone(receiver);
        match &self.way {
            Way::Call => site::call(&site, Arc::new(move |port| receiver.deliver(port))),
            Way::Events(carrier) => carrier(&site, Arc::new(move |port| receiver.deliver(port))),
            Way::Rivals { lanes, .. } => rivalry.start(site, receiver, *lanes),
            Way::Remote { ior, armed } => {
                let send = site::sender(Object::new(ior.clone(), site.options), *armed);
                Ok(Carried { send, servers: Vec::new(), kept: Box::new(()) })
            }
        }
    }
}

impl Job for ChainJob {
    fn outline(&self) -> Run {
        let workload = if let Way::Events(_) = self.way { Workload::Events } else { Workload::Rpc };
        let mut run = Run { workload, role: Some(self.role.clone()), ..self.edges.outline() };
        run.settings.remove("width_ns");
        run.settings.insert("size_bytes".into(), json!(self.size));
        if !matches!(self.way, Way::Remote { .. }) {
            run.settings.insert("receiver_cpu".into(), json!(self.receiver_cpu()));
            run.simulated.push(LOOPBACK.into());
        }
        run
    }

    fn duration(&self) -> Nanos {
        self.edges.duration()
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let output = &self.edges.wiring.pin;
        let (receiver, rivalry) = (Arc::new(Receiver::new(output)?), Arc::<Rivalry>::default());
        let carried = self.carry(&receiver, &rivalry)?;
        let receiver = (!matches!(self.way, Way::Remote { .. })).then_some(receiver);
        let written_at = receiver.as_ref().map(|it| Arc::clone(&it.written_at));
        let (data, round_trip) =
            ("x".repeat(self.size).into(), SeriesWriter::new(&self.edges.timing));
        let supplier = Supplier {
            send: Arc::clone(&carried.send),
            data: Arc::clone(&data),
            timeout: self.options.timeout,
            edges: 0,
            origin: None,
            receiver,
            rivalry: Arc::clone(&rivalry),
            round_trip,
        };
        let round_trip = supplier.round_trip.reader();
        let pin = Pin::relay(output, Box::new(supplier), written_at);
        let wiring = Wiring { pin, ..self.edges.wiring.clone() };
        let mut ends = IrqJob { wiring, ..self.edges.clone() }.ends()?;
        let end = ends.remove(0);

        let warm_up = Arc::<WarmUp>::default();
        let send = Arc::clone(&carried.send);
        let (length, is_warm) = (end.timing.length.duration(end.timing.period), Arc::default());
        let task = Prepared {
            task: end.task,
            first: Some((send, data)),
            warm_up: Arc::clone(&warm_up),
            is_warm: Arc::clone(&is_warm),
            length,
        };
        let threads = carried.servers.iter().flat_map(|server| &server.threads);
        let refusals = threads.flat_map(|thread| &thread.granted.refusals).map(limitation);
        let of_receiver = |Limitation { cause, fix }| Limitation {
            cause: format!("for the receiver: {cause}"),
            fix,
        };
        let probe = Chain {
            edges: end.probe,
            way: self.way.clone(),
            warnings: refusals.map(of_receiver).chain(output.unarmed()).collect(),
            round_trip,
            rivalry,
            warm_up,
            is_warm,
            carried,
        };
        let timing = Timing { length: Length::Time(length + LONGEST_WARM_UP), ..end.timing };
        Ok(vec![End { task: Box::new(task), probe: Box::new(probe), timing, ..end }])
    }
}

/// An output that is set by a call.
struct Supplier {
    send: Sender,
    data: Arc<str>,
    timeout: Duration,
    edges: u64,
    origin: Option<Instant>,
    receiver: Option<Arc<Receiver>>,
    rivalry: Arc<Rivalry>,
    round_trip: SeriesWriter,
}

impl DigitalOutput for Supplier {
    fn set(&mut self, active: bool) -> io::Result<()> {
        if !active {
            return Ok(());
        }
        self.edges += 1;
        self.rivalry.note_edge();
        self.receiver.iter().for_each(|receiver| receiver.awaited.store(self.edges, Relaxed));
        let began = Clock::Monotonic.now();
        (self.send)(EDGE_PORT, &self.data).map_err(io::Error::other)?;
        let at = began - *self.origin.get_or_insert(began);
        self.round_trip.record(at, Clock::Monotonic.now() - began);
        self.receiver.as_ref().map_or(Ok(()), |receiver| receiver.wait(self.timeout))
    }

    fn failsafe(&self) -> io::Result<Option<Failsafe>> {
        Ok(None)
    }
}

/// Connects, and lets the buffers grow, before the first edge.
struct Prepared {
    task: Box<dyn Task + Send>,
    first: Option<(Sender, Arc<str>)>,
    warm_up: Arc<WarmUp>,
    is_warm: Arc<AtomicBool>,
    /// Of the run, from then on.
    length: Nanos,
}

impl Task for Prepared {
    fn run(&mut self, wake: Wake, cycle: &mut Cycle<'_>) {
        if let Some((send, data)) = self.first.take() {
            // If it fails, so will the first edge's call, which reports that.
            self.warm_up.run(|| send(WARM_UP_PORT, &data).is_ok());
            self.is_warm.store(true, Relaxed);
            let end = cycle.now() + self.length;
            cycle.wake_at(end);
        } else if wake == Wake::Alarm {
            return cycle.finish();
        }
        self.task.run(wake, cycle);
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.task.descriptors()
    }

    fn wakes_at_start(&self) -> bool {
        true
    }

    fn stop(&mut self) {
        self.task.stop();
    }
}

struct Chain {
    edges: Box<dyn Probe>,
    way: Way,
    warnings: Vec<Limitation>,
    round_trip: SeriesReader,
    rivalry: Arc<Rivalry>,
    warm_up: Arc<WarmUp>,
    is_warm: Arc<AtomicBool>,
    carried: Carried,
}

impl Probe for Chain {
    fn fill(&mut self, run: &mut Run) {
        self.edges.fill(run);
        self.warm_up.fill(run);
        let one_way = run.series.remove("thread_to_output");
        if !matches!(self.way, Way::Remote { .. }) {
            run.series.extend(one_way.map(|series| ("one_way".into(), series)));
        }
        if run.workload == Workload::Rpc {
            let SeriesReader { histogram, timeline } = &self.round_trip;
            run.series.insert("round_trip".into(), Series::read(histogram, timeline));
        }
        if let Way::Rivals { judged, .. } = self.way {
            self.rivalry.fill(run, judged);
        }
        let mut receivers = self.carried.servers.iter().flat_map(|server| &server.threads);
        if receivers.any(|thread| !thread.granted.policy.is_realtime()) {
            run.realtime = Some(false);
        }
        run.limitations.extend(self.warnings.iter().cloned());
    }

    fn attend(&mut self) -> Option<String> {
        // The first call of this lets the stimulus begin.
        let limit = Clock::Monotonic.now() + LONGEST_WARM_UP;
        while !self.is_warm.load(Relaxed) && Clock::Monotonic.now() < limit {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.edges.attend()
    }

    fn limitations(&self) -> Vec<Limitation> {
        self.edges.limitations().into_iter().chain(self.warnings.iter().cloned()).collect()
    }
}
