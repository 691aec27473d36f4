//! The memory through which a supervisor process watches a loop, and how it makes outputs safe.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::thread::ScopedJoinHandle;

use tactum_sys::mapping::SharedWords;

use crate::assembly::Built;
use crate::file::Loop;
use crate::gate::Gate;
use crate::{DevicePlan, Input, Opening, Problem, Safe, Signals, Value};

/// The words of a cache line. The alarm has the first, and each thread one of the next.
const LINE: usize = 8;
/// It has a bit for each thread that has hung.
const ALARM: usize = 0;
const BEGUN: u64 = u64::MAX - 1;
const ENDED: u64 = u64::MAX;

#[derive(Clone)]
pub struct Watch(Arc<SharedWords>);

/// A real-time thread's side of the watch.
pub(super) struct Pulse {
    words: Arc<SharedWords>,
    thread: usize,
    at: usize,
    beats: u64,
    moving: Vec<Moving>,
}

/// An element on which a safe value depends. Its two words are a flag and the value's bits.
struct Moving {
    thread: usize,
    element: Input,
    at: usize,
}

fn real_gates(plan: &Loop) -> impl Iterator<Item = (usize, &Gate)> {
    let real = plan.links.iter().enumerate().filter(|(_, links)| !links.simulated);
    real.flat_map(|(part, links)| links.gates.iter().map(move |gate| (part, gate)))
}

fn moving(plan: &Loop) -> Vec<Moving> {
    let mut all = Vec::new();
    for (part, gate) in real_gates(plan) {
        let source = match gate.safe {
            Safe::Hold => gate.to.as_input(),
            Safe::Follow(other) => other,
            Safe::Value(_) | Safe::Values(_) => continue,
        };
        for index in 0..source.len() {
            let at = LINE * (1 + plan.threads.len()) + 2 * all.len();
            all.push(Moving {
                thread: plan.parts[part].thread,
                element: source.element(index),
                at,
            });
        }
    }
    all
}

fn words(plan: &Loop) -> usize {
    LINE * (1 + plan.threads.len()) + 2 * moving(plan).len()
}

impl Watch {
    pub fn create(plan: &Loop) -> io::Result<Self> {
        Ok(Self(SharedWords::create(words(plan))?.into()))
    }

    /// In the supervisor, from what [`share`](Self::share) gave.
    pub fn open(file: File, plan: &Loop) -> io::Result<Self> {
        Ok(Self(SharedWords::open(file, words(plan))?.into()))
    }

    pub fn share(&self) -> io::Result<File> {
        self.0.share()
    }

    /// A number that changes while the thread runs, and is 0 before it has begun. `None` once it
    /// has made its outputs safe and ended.
    pub fn beats(&self, thread: usize) -> Option<u64> {
        Some(self.0[LINE * (1 + thread)].load(Acquire)).filter(|beats| *beats != ENDED)
    }

    /// Latches a fault in every cycle of every thread, until the one that hangs has run again.
    pub fn raise_alarm(&self, thread: usize) {
        self.0[ALARM].fetch_or(1 << thread, Release);
    }

    pub(super) fn pulse(&self, plan: &Loop, thread: usize) -> Pulse {
        let moving = moving(plan).into_iter().filter(|it| it.thread == thread).collect();
        Pulse { words: Arc::clone(&self.0), thread, at: LINE * (1 + thread), beats: 0, moving }
    }
}

impl Pulse {
    /// The first cycle may drive outputs, and then hang.
    pub fn begin(&self) {
        self.words[self.at].store(BEGUN, Release);
    }

    #[inline]
    pub fn beat(&mut self, signals: &Signals) {
        for Moving { element, at, .. } in &self.moving {
            if let Some(value) = signals.value(*element) {
                self.words[at + 1].store(value.to_bits(), Relaxed);
                self.words[*at].store(1, Release);
            }
        }
        self.beats += 1;
        self.words[self.at].store(self.beats, Release);
    }

    #[inline]
    pub fn take_alarm(&self) -> bool {
        let alarm = &self.words[ALARM];
        alarm.load(Relaxed) != 0 && alarm.fetch_and(!(1 << self.thread), AcqRel) != 0
    }

    /// A thread that leaves a device unsafe counts as one that never began: it cannot hang, and
    /// the supervisor writes the safe values once the loop has let go of its devices.
    pub fn end(&self, is_safe: bool) {
        self.words[self.at].store(if is_safe { ENDED } else { 0 }, Release);
    }
}

/// The real outputs of a loop, as the supervisor holds them.
pub struct Rescue<'a> {
    plan: &'a Loop,
    devices: Vec<Lent>,
}

/// A device with its part, and the descriptors that it has lent.
type Lent = (usize, Arc<dyn DevicePlan>, Vec<OwnedFd>);

/// Small, since the supervisor's memory is locked.
const RESCUE_STACK: usize = 512 << 10;

impl<'a> Rescue<'a> {
    pub fn new(plan: &'a Loop) -> Result<Self, Problem> {
        let drives =
            |part: usize| !plan.links[part].simulated && !plan.links[part].gates.is_empty();
        let built = plan.build(plan.parts.clone())?.into_iter().enumerate();
        let devices = built.filter_map(|(part, built)| match built {
            Built::Device(device) if drives(part) => Some((part, device, Vec::new())),
            _ => None,
        });
        Ok(Self { plan, devices: devices.collect() })
    }

    /// Keeps one of the descriptors that [`Started::lent`](super::Started::lent) lists.
    pub fn keep(&mut self, part: usize, descriptor: OwnedFd) {
        if let Some((.., lent)) = self.devices.iter_mut().find(|(device, ..)| *device == part) {
            lent.push(descriptor);
        }
    }

    /// Returns what went wrong, with the name of each device.
    pub fn make_safe(&self, watch: &Watch) -> Vec<(&str, Problem)> {
        let mut safe = self.plan.layout.initial_signals();
        for Moving { element, at, .. } in moving(self.plan) {
            if watch.0[at].load(Acquire) != 0 {
                let value = Value::from_bits(element.scalar_type, watch.0[at + 1].load(Relaxed));
                safe.set_value(crate::Output(element), value);
            }
        }
        real_gates(self.plan).for_each(|(_, gate)| gate.close(&mut safe));
        let rescue = |(part, device, lent): &Lent| {
            let period = self.plan.threads[self.plan.parts[*part].thread].period;
            let (opening, safe) = (Opening { period, paces: false, virtual_time: false }, &safe);
            catch_unwind(AssertUnwindSafe(|| device.make_safe(&opening, safe, lent)))
                .unwrap_or_else(|_| Err(Problem::new("it panicked", "make the plant safe by hand")))
        };
        // All at once, so that a device that blocks, or waits for a network, delays no other.
        let outcomes = std::thread::scope(|scope| {
            let start = |device| {
                let thread = std::thread::Builder::new().stack_size(RESCUE_STACK);
                thread.spawn_scoped(scope, move || rescue(device)).ok()
            };
            let threads: Vec<_> = self.devices.iter().map(start).collect();
            let finish = |(thread, device): (Option<ScopedJoinHandle<'_, _>>, _)| {
                thread.and_then(|thread| thread.join().ok()).unwrap_or_else(|| rescue(device))
            };
            threads.into_iter().zip(&self.devices).map(finish).collect::<Vec<_>>()
        });
        let names = self.devices.iter().map(|(part, ..)| &*self.plan.parts[*part].name);
        names.zip(outcomes).filter_map(|(name, outcome)| Some((name, outcome.err()?))).collect()
    }
}
