//! One thread of a loop, cycle by cycle.

use std::sync::{Arc, Mutex};

use tactum_core::sync::lock;
use tactum_core::{Instant, Nanos};
use tactum_sys::signal::Interrupt;

use super::crossing::Receiver;
use super::log::{Cause, Note, Reporter};
use super::orders::{Inbox, Order};
use super::outlet::Outlet;
use super::outputs::Devices;
use super::program::Program;
use super::sequencer::Sequencer;
use super::status::Status;
use super::watch::Pulse;
use crate::cycle::seconds;
use crate::file::{Policy, own};
use crate::{Cycle, Device, Mode, Signals};

/// What begins a cycle.
#[derive(Clone, Copy, Debug, Default)]
pub struct Beat {
    /// Missed cycles count too.
    pub number: u64,
    /// On the monotonic clock.
    pub due: Instant,
    /// Deadlines that were missed or overrun since the previous cycle.
    pub overruns: u64,
}

/// Call [`cycle`](Self::cycle) and then [`publish`](Self::publish) for each cycle; neither
/// allocates, locks or blocks. Dropping it makes the outputs safe.
pub struct Runner {
    pub(super) signals: Signals,
    pub(super) cycle: Cycle,
    pub(super) program: Program,
    pub(super) devices: Devices,
    pub(super) receivers: Vec<Receiver>,
    pub(super) sequencer: Option<Sequencer>,
    pub(super) inbox: Inbox,
    pub(super) outlet: Outlet,
    pub(super) reporter: Reporter,
    pub(super) pulse: Option<Pulse>,
    pub(super) interrupt: Interrupt,
    pub(super) policy: Policy,
    /// Its position among the open devices.
    pub(super) pacer: Option<usize>,
    /// Takes the devices' counters at the end, each with its part.
    pub(super) counters: Arc<Mutex<Vec<(usize, String, u64)>>>,
    pub(super) memory: Memory,
}

#[derive(Default)]
pub(super) struct Memory {
    /// `None` before the first cycle.
    seen: Option<Status>,
    due: Instant,
    entered: Nanos,
    next_edge: Nanos,
    overruns: u64,
    /// Still set if a cycle panicked.
    computing: bool,
    ended: bool,
}

impl Runner {
    pub fn period(&self) -> Nanos {
        self.cycle.period
    }

    pub(super) fn due(&self) -> Instant {
        self.memory.due
    }

    /// The device that paces this thread.
    pub fn pacer(&mut self) -> Option<&mut dyn Device> {
        Some(&mut *self.devices.open[self.pacer?].1)
    }

    /// Reads the devices, runs the blocks and writes the devices.
    #[inline(always)]
    pub fn cycle(&mut self, beat: Beat) {
        self.begin(beat);
        self.compute();
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, Beat { number, due, overruns }: Beat) {
        let at = self.cycle.period * number as i64;
        (self.cycle.number, self.memory.due, self.reporter.at) = (number, due, at);
        self.memory.overruns = if overruns == 0 { 0 } else { self.memory.overruns + overruns };
        if self.memory.overruns > self.policy.tolerated_overruns {
            self.reporter.fault(Cause::Overruns(self.memory.overruns));
        }
        // Before the status is read, so that no signal is of a later state than this thread's.
        self.receivers.iter_mut().for_each(|receiver| receiver.receive(&mut self.signals));
        self.attend();
        let cells = &mut self.signals.cells[..=own::HEARTBEAT];
        (cells[own::TIME], cells[own::CYCLE]) = (seconds(at), number as f64);
        cells[own::STATE_TIME] = seconds(at - self.memory.entered);
        if at >= self.memory.next_edge {
            cells[own::HEARTBEAT] = f64::from(cells[own::HEARTBEAT] != 1.0);
            self.memory.next_edge = at + self.policy.heartbeat;
        }
    }

    #[inline(always)]
    pub(super) fn compute(&mut self) {
        let Self { signals, cycle, reporter, .. } = self;
        self.memory.computing = true;
        cycle.lingers.set(false);
        self.devices.read(cycle, signals, reporter);
        self.program.step(cycle, signals, reporter);
        if let Some(sequencer) = &self.sequencer {
            sequencer.check_faults(signals, reporter);
        }
        if self.pulse.as_ref().is_some_and(Pulse::take_alarm) {
            reporter.fault(Cause::Hang);
        }
        self.devices.write(cycle, signals, reporter);
        self.program.update(cycle, signals, reporter);
        (cycle.acknowledged, self.memory.computing) = (false, false);
    }

    /// Hands the cycle's signals to the other threads, the servers and the recording.
    #[inline]
    pub fn publish(&mut self) {
        let Self { signals, reporter, .. } = self;
        let mut triggered = false;
        if let (Some(sequencer), Some(seen)) = (&mut self.sequencer, self.memory.seen) {
            sequencer.advance(seen, signals, reporter);
            triggered = sequencer.triggers(seen, signals, reporter);
        }
        self.outlet.record(signals, self.cycle.number, reporter.at, triggered);
        self.show();
    }

    /// In place of a cycle while the pacing device gives none. Once it has given one, that is a fault.
    pub fn starve(&mut self, now: Instant, is_fault: bool) {
        if let Some(part) = self.pacer.map(|pacer| self.devices.open[pacer].0).filter(|_| is_fault)
        {
            self.reporter.fault(Cause::Part {
                part,
                reason: "it has stopped pacing the loop",
                code: None,
            });
        }
        self.memory.due = now;
        self.attend();
        self.devices.make_safe(&self.cycle, &mut self.signals, &mut self.reporter);
        self.show();
    }

    /// Whether a block or device has asked for the end, or another thread has ended.
    #[inline]
    pub fn wants_to_end(&self) -> bool {
        self.cycle.finishes.get() || self.reporter.shared.status().is(Status::ENDING)
    }

    /// Makes the outputs safe for good, and runs the blocks once so that they learn of it. While
    /// [`lingers`](Self::lingers) is true after that, keep the cycles going.
    pub fn begin_stop(&mut self) {
        self.reporter.shared.change(|status| status.with(Status::STOPPING, true));
        self.cycle.mode = Mode::Stopping;
        self.cycle.lingers.set(false);
        self.devices.make_safe(&self.cycle, &mut self.signals, &mut self.reporter);
        if self.memory.computing {
            self.reporter.fault(Cause::Other("a block or device panicked"));
        } else if self.memory.seen.is_some() {
            let (number, due) = (self.cycle.number + 1, self.memory.due + self.cycle.period);
            self.cycle(Beat { number, due, overruns: 0 });
        }
    }

    /// Whether a block has asked for another cycle before the end.
    pub fn lingers(&self) -> bool {
        self.cycle.lingers.get()
    }

    /// Writes the safe values for the last time.
    pub fn end(&mut self) {
        if std::mem::replace(&mut self.memory.ended, true) {
            return;
        }
        if self.lingers() {
            self.reporter.note(Note::StopTimedOut);
        }
        self.reporter.shared.change(|status| status.with(Status::STOPPING | Status::ENDING, true));
        self.cycle.mode = Mode::Stopping;
        let is_safe = self.devices.make_safe(&self.cycle, &mut self.signals, &mut self.reporter);
        self.signals.cells[own::ARMED] = 0.0;
        self.show();
        self.pulse.iter().for_each(|pulse| pulse.end(is_safe));
        let mut counters = lock(&self.counters);
        for (part, device) in &self.devices.open {
            counters
                .extend(device.counters().into_iter().map(|(name, count)| (*part, name, count)));
        }
    }

    #[inline]
    fn show(&mut self) {
        self.outlet.show(&self.signals, self.cycle.number, self.memory.due);
        if let Some(pulse) = &mut self.pulse {
            pulse.beat(&self.signals);
        }
    }

    /// Takes in what has changed since the previous cycle.
    #[inline]
    fn attend(&mut self) {
        if !self.inbox.is_empty() {
            self.take_order();
        }
        let mut status = self.reporter.shared.status();
        if self.interrupt.is_requested() {
            status = status.with(Status::STOPPING, true);
        }
        if self.memory.seen != Some(status) {
            self.adopt(status);
        }
    }

    #[cold]
    fn take_order(&mut self) {
        self.inbox.serve(|order| {
            apply(order, &mut self.program, &mut self.outlet);
            order.at = self.reporter.at;
            if let Some(sequencer) = &mut self.sequencer {
                sequencer.obey(order.commands, &mut self.reporter);
            }
        });
    }

    #[cold]
    fn adopt(&mut self, status: Status) {
        let (state, mode) = (status.state(), status.mode());
        if let Some(seen) = self.memory.seen.replace(status) {
            let armed = mode == Mode::Armed && seen.mode() != Mode::Armed;
            if armed || state != seen.state() {
                self.program.enter(state, armed, &mut self.signals);
                self.devices.enter(state);
            }
            if state != seen.state() {
                self.memory.entered = self.reporter.at;
            }
            self.cycle.acknowledged |= status.acknowledgements() != seen.acknowledgements();
        } else {
            self.pulse.iter().for_each(Pulse::begin);
        }
        self.cycle.mode = mode;
        let cells = &mut self.signals.cells;
        cells[own::STATE] = state as f64;
        cells[own::ARMED] = f64::from(mode == Mode::Armed);
        cells[own::FAULT] = f64::from(status.is(Status::FAULT));
        cells[own::TRIGGERED] = f64::from(status.is(Status::TRIGGERED));
    }
}

pub(super) fn apply(order: &mut Order, program: &mut Program, outlet: &mut Outlet) {
    for (part, tuning) in &mut order.tunings {
        program.swap_tuning(*part, tuning);
    }
    if let Some(recorded) = &mut outlet.recorded {
        order.recorded.iter().for_each(|(point, numbers)| recorded.set_parameter(*point, numbers));
    }
    outlet.attach(&mut order.tap);
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.end();
    }
}
