//! Matches the spikes of running engines with the evidence for them.

use std::collections::VecDeque;
use std::fs::File;
use std::io;

use tactum_core::{CpuSet, Instant, Nanos};
use tactum_rt::{LateCycle, LateCycles, Monitor};
use tactum_sys::clock::Clock;

use super::backlog::Backlog;
use super::estimate::{Account, Accounts, Stops, Stretch};
use super::events::{Decoder, Event};
use super::instance::Recording;
use super::ledger::{Explanation, Ledger};
use super::replay::Replay;
use super::ring::{Entry, Ring};
use super::tasks::Identity;
use super::{Evidence, Tracer};

/// A real-time thread whose spikes are to be explained.
pub struct Subject {
    pub thread_id: i32,
    pub name: String,
    pub cpu: Option<usize>,
    pub clock: Clock,
    /// Whether its task does enough to overrun by itself.
    pub has_work: bool,
    pub monitor: Monitor,
    pub late_cycles: LateCycles,
}

pub(super) struct Case {
    subject: Subject,
    method: Method,
    ledger: Ledger,
    /// How far the subject's clock is ahead of the trace's.
    offset: Nanos,
    backlog: Backlog,
}

enum Method {
    Traced,
    Estimated(Accounts, Account),
    None(&'static str),
}

struct TracedCpu {
    number: usize,
    /// Of its threads, in order, as far as the replay has not reached them.
    wakes: VecDeque<(Instant, Event)>,
    /// Every spike that concerns the time before this is known.
    horizon: Instant,
    ring: Ring<File>,
    replay: Replay,
    /// For each thread of the replay, its case.
    cases: Vec<usize>,
}

pub(super) struct Inquiry {
    cases: Vec<Case>,
    cpus: Vec<TracedCpu>,
    wakes: Vec<(usize, Ring<File>)>,
    decoder: Decoder,
    recording: Option<Recording>,
    stops: Stops,
    /// The start of the run, on the trace's clock.
    pub origin: Instant,
}

impl Inquiry {
    pub fn open(evidence: &Evidence, subjects: Vec<Subject>) -> io::Result<Self> {
        let cases = subjects.into_iter().map(|subject| Case::open(evidence, subject)).collect();
        let (cpus, decoder) = (Vec::new(), Decoder::default());
        let mut inquiry = Self {
            cases,
            cpus,
            wakes: Vec::new(),
            decoder,
            recording: None,
            stops: Stops::default(),
            origin: Instant(0),
        };
        if let Evidence::Trace(tracer) = evidence {
            inquiry.start_tracing(tracer)?;
        }
        if !matches!(evidence, Evidence::None) {
            tactum_sys::signal::was_continued();
        }
        Ok(inquiry)
    }

    fn start_tracing(&mut self, tracer: &Tracer) -> io::Result<()> {
        let subjects: Vec<_> = self.cases.iter().map(|case| &case.subject).collect();
        let identity = |subject: &Subject| Identity::of(subject.thread_id, &subject.name);
        let cpus: CpuSet = subjects.iter().filter_map(|subject| subject.cpu).collect();
        if cpus.is_empty() {
            return Ok(());
        }
        self.recording =
            Some(tracer.record(&subjects.iter().map(|s| identity(s)).collect::<Vec<_>>())?);
        (self.decoder, self.wakes) = (tracer.decoder().clone(), tracer.wakes()?);
        for cpu in cpus.iter() {
            let cases: Vec<_> =
                (0..subjects.len()).filter(|&case| subjects[case].cpu == Some(cpu)).collect();
            let identities: Vec<_> = cases.iter().map(|&case| identity(subjects[case])).collect();
            self.cpus.push(TracedCpu {
                number: cpu,
                wakes: VecDeque::new(),
                horizon: Instant(0),
                ring: tracer.activity(cpu)?,
                replay: Replay::new(&identities),
                cases,
            });
        }
        Ok(())
    }

    /// Explains the spikes that have been handed over since the last call.
    pub fn pursue(&mut self) {
        for case in &mut self.cases {
            case.offset = case.subject.clock.offset();
        }
        // In this order, so that the events up to each horizon are there when they are read.
        self.cpus.iter_mut().for_each(|cpu| cpu.take_spikes(&mut self.cases));
        self.deal_out_wakes();
        for cpu in &mut self.cpus {
            cpu.replay_to_horizon(&mut self.cases, &self.decoder, self.origin);
        }
        let estimating = self.cases.iter().any(|case| matches!(case.method, Method::Estimated(..)));
        let continued = estimating && tactum_sys::signal::was_continued();
        self.stops.look(Clock::Monotonic.now(), continued);
        for case in &mut self.cases {
            case.pursue_untraced(self.origin, self.stops);
        }
    }

    fn deal_out_wakes(&mut self) {
        let horizon = self.cpus.iter().map(|cpu| cpu.horizon).max().unwrap_or_default();
        for (waker, ring) in &mut self.wakes {
            while let Some((at, entry)) = ring.next(horizon) {
                let woken = match entry {
                    Entry::Record(record) => self.decoder.decode(record),
                    Entry::Loss => Some(Event::Loss),
                };
                for cpu in &mut self.cpus {
                    cpu.wakes.extend(match woken {
                        Some(Event::Waking(task)) if !cpu.replay.follows(&task) => None,
                        Some(Event::Waking(task)) if cpu.number != *waker => {
                            Some((at, Event::WakingFrom(*waker, task)))
                        }
                        event => event.map(|event| (at, event)),
                    });
                }
            }
        }
        self.cpus.iter_mut().for_each(|cpu| cpu.wakes.make_contiguous().sort_by_key(|wake| wake.0));
    }

    /// Call when the engines have ended, with the spikes that each could not hand over.
    pub fn close(&mut self, unqueued: &[Vec<LateCycle>]) {
        self.recording = None;
        self.pursue();
        for (case, unqueued) in self.cases.iter_mut().zip(unqueued) {
            for late in unqueued {
                let why =
                    Explanation::unexplained("spikes came faster than they could be examined");
                case.enter(self.origin, &case.on_trace_clock(late), why);
            }
            case.ledger.balance(&case.subject.monitor.counts());
        }
    }

    pub fn ledger(&self, case: usize) -> Ledger {
        self.cases[case].ledger.clone()
    }

    pub fn method(&self, case: usize) -> &'static str {
        match self.cases[case].method {
            Method::Traced => "on",
            Method::Estimated(..) => "limited",
            Method::None(_) => "off",
        }
    }
}

impl TracedCpu {
    fn take_spikes(&mut self, cases: &mut [Case]) {
        self.horizon = Clock::Monotonic.now();
        for (thread, &case) in self.cases.iter().enumerate() {
            let case = &mut cases[case];
            self.horizon = self.horizon.min(case.subject.monitor.settled() - case.offset);
            for late in case.take_spikes() {
                self.replay.expect(thread, late);
            }
        }
    }

    /// Later events wait in the kernel's buffer, so memory stays constant.
    fn replay_to_horizon(&mut self, cases: &mut [Case], decoder: &Decoder, origin: Instant) {
        let mut wake_until = |replay: &mut Replay, then| {
            let due = self.wakes.partition_point(|wake| wake.0 <= then);
            self.wakes.drain(..due).for_each(|(at, wake)| replay.apply(at, wake));
        };
        while let Some((at, entry)) = self.ring.next(self.horizon) {
            let event = match entry {
                Entry::Record(record) => decoder.decode(record),
                Entry::Loss => Some(Event::Loss),
            };
            match event {
                Some(Event::Loss) => self.replay.apply(at, Event::Loss),
                Some(event) => {
                    wake_until(&mut self.replay, at);
                    self.replay.apply(at, event);
                }
                None => {}
            }
        }
        wake_until(&mut self.replay, self.horizon);
        self.replay.advance(self.horizon);
        for (thread, late, shares) in self.replay.finished.drain(..) {
            let case = &mut cases[self.cases[thread]];
            case.enter(origin, &late, shares.explain(&late, case.subject.has_work));
        }
    }
}

impl Case {
    fn open(evidence: &Evidence, subject: Subject) -> Self {
        let estimated = || {
            let accounts = Accounts::open(subject.thread_id)?;
            let before = accounts.read(Nanos::ZERO)?;
            Some(Method::Estimated(accounts, before))
        };
        let method = match evidence {
            Evidence::None => Method::None("tracing was off"),
            // A thread that is not pinned leaves the traced CPUs.
            Evidence::Trace(_) if subject.cpu.is_some() => Method::Traced,
            _ => estimated().unwrap_or(Method::None("the kernel keeps no account of waiting")),
        };
        Self {
            subject,
            method,
            ledger: Ledger::default(),
            offset: Nanos::ZERO,
            backlog: Backlog::default(),
        }
    }

    fn on_trace_clock(&self, late: &LateCycle) -> LateCycle {
        let offset = self.offset;
        LateCycle {
            deadline: late.deadline - offset,
            sleep: late.sleep.map(|(planned, actual)| (planned - offset, actual - offset)),
            busy_since: late.busy_since.map(|since| since - offset),
            ..*late
        }
    }

    fn take_spikes(&mut self) -> Vec<LateCycle> {
        let spikes: Vec<_> = self.subject.late_cycles.drain().collect();
        spikes.iter().map(|late| self.on_trace_clock(late)).collect()
    }

    fn enter(&mut self, origin: Instant, late: &LateCycle, explanation: Explanation) {
        let explanation = self.backlog.explain(late, explanation);
        self.ledger.enter(late.deadline - origin, late.lateness, explanation);
    }

    fn pursue_untraced(&mut self, origin: Instant, stops: Stops) {
        if matches!(self.method, Method::Traced) {
            return;
        }
        let mut spikes = self.take_spikes();
        let mut unknown = "the thread ended before its accounts could be read";
        let stretch = match &mut self.method {
            Method::Estimated(accounts, before) => {
                let now = accounts.read(self.subject.monitor.wakeup.histogram.sum());
                now.map(|now| now.since(std::mem::replace(before, now)))
            }
            Method::None(why) => {
                unknown = why;
                None
            }
            Method::Traced => None,
        };
        // A spike that ended while the accounts were being read is in them already.
        spikes.extend(self.take_spikes());
        let stretch = stretch.map(|growth| Stretch::new(growth, &spikes, stops));
        for late in &spikes {
            let found =
                stretch.as_ref().map(|stretch| stretch.explain(late, self.subject.has_work));
            self.enter(origin, late, found.unwrap_or_else(|| Explanation::unexplained(unknown)));
        }
    }
}
