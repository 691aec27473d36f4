//! A loop as ordinary threads see it.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use tactum_core::live::{Change, Event, Feed, GraphNode, Live, Point, Reading, Refused, Sample};
use tactum_core::sync::lock;
use tactum_core::{Instant, Nanos};
use tactum_sys::clock::Clock;

use super::log::{Entry, Kind, Log};
use super::orders::{self, Commands, Order, Outbox};
use super::outlet::{Latest, Snapshot, Tap};
use super::points::{Points, Target};
use super::status::{Shared, Status};
use crate::file::{Loop, own};
use crate::{Mode, Parameters, Signals, Value};

/// How long a client that follows every cycle may look away, and the most words that this may take.
const FOLLOWED: (Nanos, usize) = (Nanos::from_millis(500), 1 << 17);

/// It outlasts runs: parameters, state and a latched fault carry over from one to the next.
// Every reader writes to its locks, so it shares no cache line with what a cycle reads.
#[repr(align(128))]
pub struct Panel {
    pub(super) plan: Arc<Loop>,
    pub(super) points: Points,
    pub(super) shared: Arc<Shared>,
    pub(super) needs_arming: bool,
    /// Held for the whole of a write, so that writes take turns.
    pub(super) outboxes: Mutex<Vec<Outbox>>,
    /// For each part.
    pub(super) parameters: Mutex<Vec<Option<Parameters>>>,
    pub(super) snapshots: Mutex<Vec<Latest>>,
    pub(super) log: Mutex<Log>,
    pub(super) counters: Arc<Mutex<Vec<(usize, String, u64)>>>,
    /// Where changed parameters are kept.
    pub(super) store: Option<PathBuf>,
    /// Why the present run may not be armed again.
    pub(super) disabled: Mutex<Option<&'static str>>,
}

/// Counts over all runs so far.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub faults: u64,
    /// Cycles in which an invalid signal reached an output.
    pub invalid: u64,
    pub unlogged: u64,
    /// Those of the devices, once the run has ended.
    pub devices: Vec<(String, u64)>,
}

impl Panel {
    /// A loop that is `simulated`, or has no real outputs, is armed without being asked.
    pub fn new(plan: Loop, arm: bool, simulated: bool) -> Self {
        let needs_arming = plan.has_real_outputs() && !simulated;
        let shared = Arc::<Shared>::default();
        shared.change(|status| status.with(Status::ARMED, arm || !needs_arming));
        Self {
            points: Points::of(&plan),
            parameters: Mutex::new(plan.parts.iter().map(|part| part.parameters.clone()).collect()),
            plan: plan.into(),
            shared,
            needs_arming,
            outboxes: Mutex::default(),
            snapshots: Mutex::default(),
            log: Mutex::default(),
            counters: Arc::default(),
            store: None,
            disabled: Mutex::default(),
        }
    }

    pub fn plan(&self) -> &Loop {
        &self.plan
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.points.by_name.get(name).copied()
    }

    pub fn mode(&self) -> Mode {
        self.shared.status().mode()
    }

    /// Whether the main thread's runner exists.
    pub fn is_running(&self) -> bool {
        lock(&self.outboxes).first().is_some_and(Outbox::is_connected)
    }

    /// `None` for a loop without states.
    pub fn state(&self) -> Option<&str> {
        let states = &self.plan.states;
        states.are_named().then(|| states.all[self.shared.status().state()].name.as_str())
    }

    /// The cause of the fault that is latched.
    pub fn fault(&self) -> Option<String> {
        self.shared.status().is(Status::FAULT).then(|| self.current_log().fault.clone())
    }

    /// Latches a fault from outside the cycle, which cannot be acknowledged in this run.
    pub fn disable(&self, reason: &'static str) {
        *lock(&self.disabled) = Some(reason);
        let commands = Commands { fault: Some(reason), ..Commands::default() };
        let order = Order::with_commands(commands);
        orders::deliver(&mut lock(&self.outboxes), vec![(0, order)], self.patience());
    }

    /// From the one with this number on.
    pub fn entries(&self, from: u64) -> Vec<Entry> {
        self.current_log().entries.iter().filter(|entry| entry.number >= from).cloned().collect()
    }

    /// Adds a line to the log.
    pub fn remark(&self, kind: Kind, text: String) {
        let number = lock(&self.snapshots).first_mut().map_or(0, |main| main.0.read().number);
        self.current_log().add(self.plan.threads[0].period * number as i64, kind, text);
    }

    pub fn totals(&self) -> Totals {
        let named = |(part, name, count): &(usize, String, u64)| {
            (format!("{}.{name}", self.plan.parts[*part].name), *count)
        };
        Totals {
            faults: self.shared.faults.load(Relaxed),
            invalid: self.shared.invalid.load(Relaxed),
            unlogged: self.shared.unlogged.load(Relaxed),
            devices: lock(&self.counters).iter().map(named).collect(),
        }
    }

    pub(super) fn current_log(&self) -> MutexGuard<'_, Log> {
        let mut log = lock(&self.log);
        log.collect(&self.plan);
        log
    }

    /// How long a change may wait for a cycle.
    pub(super) fn patience(&self) -> Duration {
        let slowest = self.plan.threads.iter().map(|thread| thread.period).max();
        (slowest.unwrap_or_default() * 2).clamp(Nanos::from_secs(3), Nanos::from_secs(30)).into()
    }

    pub(super) fn numbers_of(&self, parameters: &[Option<Parameters>], point: usize) -> Vec<f64> {
        let Target::Parameter { part, position } = self.points.targets[point] else {
            return Vec::new();
        };
        let setting = parameters[part].as_ref().and_then(|it| it.settings[position].as_ref());
        setting.map(|setting| setting.numbers.clone()).unwrap_or_default()
    }

    fn values_of(&self, point: usize, signals: &Signals) -> Vec<Option<Value>> {
        let scalar_type = self.points.points[point].scalar_type;
        let convert = |number: f64| Value::F64(number).convert(scalar_type);
        // These are known at once, so whoever has just changed one reads back the change.
        let status = self.shared.status();
        match self.points.targets[point] {
            Target::Signal(own::STATE) => vec![convert(status.state() as f64)],
            Target::Signal(own::ARMED) => vec![Some((status.mode() == Mode::Armed).into())],
            Target::Signal(own::FAULT) => vec![Some(status.is(Status::FAULT).into())],
            Target::Signal(signal) => {
                let slot = self.plan.layout.signals[signal].slot;
                let value = |index| {
                    (!signals.cells.is_empty()).then(|| signals.value(slot.element(index)))?
                };
                (0..slot.len()).map(value).collect()
            }
            Target::Parameter { .. } => {
                self.numbers_of(&lock(&self.parameters), point).into_iter().map(convert).collect()
            }
            Target::Acknowledge | Target::Trigger => vec![Some(false.into())],
            Target::Faults => vec![Some(self.shared.faults.load(Relaxed).into())],
        }
    }

    fn thread_of(&self, point: usize) -> usize {
        match self.points.targets[point] {
            Target::Signal(signal) => self.plan.thread_of(signal).unwrap_or(0),
            _ => 0,
        }
    }
}

/// Turns readings of the monotonic clock into the time of day.
fn calendar() -> impl Fn(Instant) -> SystemTime {
    let (today, now) = (SystemTime::now(), Clock::Monotonic.now());
    move |then| today.checked_sub((now - then).into()).unwrap_or(today)
}

impl Live for Panel {
    fn title(&self) -> String {
        self.plan.name.clone()
    }

    fn points(&self) -> &[Point] {
        &self.points.points
    }

    fn read(&self, points: &[usize]) -> Vec<Reading> {
        let (mut snapshots, none) = (lock(&self.snapshots), Snapshot::default());
        let latest: Vec<_> = snapshots.iter_mut().map(|latest| latest.0.read()).collect();
        let time_of = calendar();
        let reading = |&point: &usize| {
            let snapshot = latest.get(self.thread_of(point)).copied().unwrap_or(&none);
            let values = self.values_of(point, &snapshot.signals);
            let zero = self.points.points[point].scalar_type.zero();
            Reading {
                valid: values.iter().all(Option::is_some),
                values: values.into_iter().map(|value| value.unwrap_or(zero)).collect(),
                cycle: snapshot.number,
                time: time_of(snapshot.due.unwrap_or(Instant::NEVER)),
            }
        };
        points.iter().map(reading).collect()
    }

    fn write(&self, changes: &[Change], by: &str) -> Result<(), Refused> {
        self.change(changes, by)
    }

    fn follow(&self, points: &[usize]) -> Option<Box<dyn Feed>> {
        let (mut streams, mut orders) = (Vec::new(), Vec::new());
        for (index, thread) in self.plan.threads.iter().enumerate() {
            let own: Vec<_> =
                points.iter().copied().filter(|&it| self.thread_of(it) == index).collect();
            let input = |&point: &usize| match self.points.targets[point] {
                Target::Signal(signal) => Some(self.plan.layout.signals[signal].slot),
                _ => None,
            };
            let inputs = own.iter().map(input).collect::<Option<Vec<_>>>()?;
            if !inputs.is_empty() {
                let width = inputs.len() + 1;
                let rows =
                    ((FOLLOWED.0.0 / thread.period.0) as usize).min(FOLLOWED.1 / width).max(16);
                let (queue, rows) = rtrb::RingBuffer::new(rows * width);
                let dropped = Arc::<AtomicU64>::default();
                orders.push((
                    index,
                    Order::with_tap(Tap { inputs, queue, dropped: Arc::clone(&dropped) }),
                ));
                streams.push(Stream { points: own, rows, dropped });
            }
        }
        drop(orders::deliver(&mut lock(&self.outboxes), orders, self.patience())?);
        // A tap for which there was no room has come back, and has just been dropped.
        let attached = streams.iter().all(|stream| !stream.rows.is_abandoned());
        attached.then(|| Box::new(Streams(streams)) as Box<dyn Feed>)
    }

    fn graph(&self) -> &[GraphNode] {
        &self.points.graph
    }

    fn events(&self, from: u64) -> Vec<Event> {
        let event = |Entry { number, time, text, .. }| Event { number, time, text };
        self.entries(from).into_iter().map(event).collect()
    }
}

struct Stream {
    points: Vec<usize>,
    rows: rtrb::Consumer<u64>,
    dropped: Arc<AtomicU64>,
}

struct Streams(Vec<Stream>);

impl Feed for Streams {
    fn drain(&mut self, take: &mut dyn FnMut(Sample)) -> u64 {
        let time_of = calendar();
        for Stream { points, rows, .. } in &mut self.0 {
            let Ok(words) = rows.read_chunk(rows.slots()) else { continue };
            let mut words = words.into_iter();
            while let Some(due) = words.next() {
                let time = time_of(Instant(due as i64));
                for (&point, bits) in points.iter().zip(&mut words) {
                    let value = Some(f64::from_bits(bits)).filter(|number| !number.is_nan());
                    take(Sample { point, time, value });
                }
            }
        }
        self.0.iter().map(|stream| stream.dropped.swap(0, Relaxed)).sum()
    }
}
