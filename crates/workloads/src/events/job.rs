//! The events workload: one event in each cycle, timed from its supplier to its consumer.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::json;
use tactum_corba::client::{Error, Options, Transport};
use tactum_corba::events::{Dialect, Event, Header, RunningChannel, Supplier, kind};
use tactum_corba::ior::{Address, Ior};
use tactum_corba::server::Config;
use tactum_corba::typecode::Any;
use tactum_core::{Instant, Nanos};
use tactum_results::{Check, Limitation, Run, Series, Status, Workload};
use tactum_rt::{
    Cpus, Cycle, Granted, Placement, Process, Scheduler, SeriesReader, SeriesWriter, Task, Timing,
    Wait, Wake,
};
use tactum_sys::clock::Clock;

use super::relay::{Relay, start_channel};
use crate::rig::limitation;
use crate::rpc::{LOOPBACK, Site, WarmUp, cpus_of_ends};
use crate::{End, Job, Probe, ThreadOptions};

/// How long events that are on their way are waited for, after the warm-up and at the end.
const GRACE: Nanos = Nanos::from_secs(2);
/// An event's data begins with the time at which it was pushed, or with 0 in the warm-up.
const STAMP: usize = size_of::<i64>();

#[derive(Clone)]
pub struct EventsJob {
    pub threads: ThreadOptions,
    pub cpus: Cpus,
    pub timing: Timing,
    /// Without one, a channel of our own runs on another CPU.
    pub channel: Option<Ior>,
    /// Where the channel reaches the consumer.
    pub listen: Address,
    pub dialect: Dialect,
    /// Of the octets in each event's `any`.
    pub size: usize,
    pub options: Options,
    /// The loads that it suits, unless it suits all.
    pub loads: Option<&'static [&'static str]>,
}

impl EventsJob {
    fn site(&self, cpu: usize, priority: u8, wait: Wait) -> Site {
        let scheduler = match self.threads.scheduler {
            Scheduler::Other => Scheduler::Other,
            _ => Scheduler::Fifo,
        };
        Site {
            process: Process::ordinary(self.cpus.clone()),
            placement: Placement { cpu, scheduler, priority, clock: Clock::Monotonic },
            wait,
            options: Options { wait: Wait::Sleep, ..self.options.clone() },
        }
    }
}

impl Job for EventsJob {
    fn outline(&self) -> Run {
        let cycle_ns = Some(self.timing.period.0);
        let mut run = Run { workload: Workload::Events, cycle_ns, ..Run::default() };
        let shares_memory = self.options.transport == Transport::SharedMemory;
        let settings = [
            ("wait", json!(self.timing.wait.name())),
            ("size_bytes", json!(self.size.max(STAMP))),
            ("transport", json!(if shares_memory { "shm" } else { "tcp" })),
            ("interface", json!(if self.dialect == Dialect::Cos { "cos" } else { "rt" })),
        ];
        run.settings.extend(settings.map(|(name, value)| (name.into(), value)));
        if self.channel.is_none() {
            let (_, cpu) = cpus_of_ends(&self.threads, &self.cpus);
            run.settings.insert("channel_cpu".into(), json!(cpu));
            run.simulated.extend((!shares_memory).then(|| LOOPBACK.into()));
        }
        run
    }

    fn duration(&self) -> Nanos {
        self.timing.length.duration(self.timing.period)
    }

    fn suits(&self, load: &str) -> bool {
        self.loads.is_none_or(|loads| loads.contains(&load))
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let ((cpu, other_cpu), priority) =
            (cpus_of_ends(&self.threads, &self.cpus), self.threads.priority);
        // On one CPU, whoever polled would keep the next in line waiting.
        let wait = if cpu == other_cpu { Wait::Sleep } else { self.timing.wait };
        let above = (priority + 1).min(99);
        let own = self.channel.is_none().then(|| start_channel(&self.site(other_cpu, above, wait)));
        let own = own.transpose()?;
        let ior = own.as_ref().map(|it| &it.channel.ior).or(self.channel.as_ref());

        // Others may be using the channel, so our events have a source of their own.
        let header = Header::new(kind::FIRST_FREE, std::process::id() as i32);
        let (tally, series) = (Arc::<Tally>::default(), SeriesWriter::new(&self.timing));
        let (one_way, size) = (series.reader(), self.size.max(STAMP));
        let relay = Relay::connect(
            &self.site(cpu, above, Wait::Sleep),
            Config::new(self.listen.clone()),
            (ior.expect("there is one or the other"), self.dialect),
            header,
            timekeeper(series, size, Arc::clone(&tally)),
        )?;
        let (mut event, data) = (Event::new(header), vec![0; size]);
        event.set_any(&Any::new(&data).expect("octets can be encoded"));
        let supplier = Arc::clone(&relay.supplier);
        let task = Pusher {
            supplier,
            event,
            data,
            period: self.timing.period,
            warm: false,
            tally: tally.clone(),
        };
        let probe = Way { one_way, tally, judged: self.threads.budget.is_some(), relay, own };
        Ok(vec![self.threads.end(cpu, self.timing, task, probe)])
    }
}

#[derive(Default)]
struct Tally {
    sent: AtomicU64,
    received: AtomicU64,
    /// Of the warm-up: sent, less received.
    in_warm_up: AtomicI64,
    warm_up: WarmUp,
    origin: AtomicI64,
    failure: OnceLock<Error>,
}

fn timekeeper(mut series: SeriesWriter, size: usize, tally: Arc<Tally>) -> impl FnMut(&Event) {
    move |event| {
        let now = Clock::Monotonic.now();
        let data = event.value().octets().ok().filter(|data| data.len() == size);
        let Some(stamp) = data.and_then(|data| data.first_chunk()) else { return };
        match (Instant(i64::from_ne_bytes(*stamp)), Instant(tally.origin.load(Relaxed))) {
            (Instant(0), _) => _ = tally.in_warm_up.fetch_sub(1, Relaxed),
            (pushed, origin) if (origin..=now).contains(&pushed) => {
                series.record(pushed - origin, now - pushed);
                tally.received.fetch_add(1, Relaxed);
            }
            _ => {}
        }
    }
}

struct Pusher {
    supplier: Arc<Supplier>,
    event: Event,
    data: Vec<u8>,
    period: Nanos,
    warm: bool,
    tally: Arc<Tally>,
}

impl Pusher {
    #[inline]
    fn push(&mut self, stamp: Instant) -> Result<(), Error> {
        self.data[..STAMP].copy_from_slice(&stamp.0.to_ne_bytes());
        self.event.set_value(&self.data).expect("octets can be encoded");
        self.supplier.push(&self.event)
    }

    fn wait_until(&self, condition: impl Fn(&Tally) -> bool) {
        let given_up = Clock::Monotonic.now() + GRACE;
        while !condition(&self.tally) && Clock::Monotonic.now() < given_up {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn warm_up(&mut self, cycle: &mut Cycle<'_>) {
        let tally = Arc::clone(&self.tally);
        tally.warm_up.run(|| {
            let is_sent = self.push(Instant(0)).is_ok();
            tally.in_warm_up.fetch_add(is_sent.into(), Relaxed);
            is_sent
        });
        self.wait_until(|tally| tally.in_warm_up.load(Relaxed) <= 0);
        tally.origin.store(Clock::Monotonic.now().0, Relaxed);
        let passed = (cycle.now() - cycle.deadline).0 / self.period.0;
        cycle.move_next_deadline(cycle.next + self.period * (passed + 1));
        self.warm = true;
    }
}

impl Task for Pusher {
    fn run(&mut self, _wake: Wake, cycle: &mut Cycle<'_>) {
        if !self.warm {
            return self.warm_up(cycle);
        }
        match self.push(Clock::Monotonic.now()) {
            Ok(()) => _ = self.tally.sent.fetch_add(1, Relaxed),
            Err(error) => {
                let _ = self.tally.failure.set(error);
                cycle.finish();
            }
        }
    }

    fn is_warming_up(&self) -> bool {
        !self.warm
    }

    fn stop(&mut self) {
        self.wait_until(|tally| tally.received.load(Relaxed) >= tally.sent.load(Relaxed));
    }
}

struct Way {
    one_way: SeriesReader,
    tally: Arc<Tally>,
    judged: bool,
    relay: Relay,
    own: Option<RunningChannel>,
}

impl Way {
    fn other_threads(&self) -> impl Iterator<Item = &Granted> {
        let channel = self.own.iter().flat_map(|it| &it.threads).map(|it| &it.granted);
        channel.chain(self.relay.receiver.threads.iter().map(|it| &it.granted))
    }
}

impl Probe for Way {
    fn fill(&mut self, run: &mut Run) {
        let SeriesReader { histogram, timeline } = &self.one_way;
        run.series.insert("one_way".into(), Series::read(histogram, timeline));
        self.tally.warm_up.fill(run);
        let (sent, received) = (self.tally.sent.load(Relaxed), self.tally.received.load(Relaxed));
        let lost = sent.saturating_sub(received);
        for (name, count) in [("sent", sent), ("received", received), ("lost", lost)] {
            run.set_counter(name, count);
        }
        if self.judged || (received == 0 && sent > 0) {
            run.checks.push(Check::at_most("lost events", 0, lost.try_into().ok(), "events"));
        }
        if let Some(error) = self.tally.failure.get() {
            (run.status, run.reason) =
                (Status::Interrupted, Some(format!("a push failed: {error}")));
            run.checks.push(Check::at_most("failed pushes", 0, Some(1), "pushes"));
        }
        if self.other_threads().any(|granted| !granted.policy.is_realtime()) {
            run.realtime = Some(false);
        }
        // What the host refuses to all threads alike has been said already.
        for limitation in self.limitations() {
            if !run.limitations.contains(&limitation) {
                run.limitations.push(limitation);
            }
        }
    }

    fn limitations(&self) -> Vec<Limitation> {
        let refusals = self.other_threads().flat_map(|granted| &granted.refusals);
        let is_deaf = self.tally.sent.load(Relaxed) > 0 && self.tally.in_warm_up.load(Relaxed) > 0;
        let deaf = is_deaf.then(|| Limitation {
            cause: "the channel does not pass the events on to the consumer".into(),
            fix: "if it is on another host, give --listen an address that it can reach".into(),
        });
        refusals.map(limitation).chain(deaf).collect()
    }
}
