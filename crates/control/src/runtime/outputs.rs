//! The devices of one thread, and the gates before them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use super::log::{Cause, Reporter};
use super::program::blame;
use crate::assembly::gather;
use crate::file::{Loop, OnInvalid};
use crate::gate::Gate;
use crate::{Cycle, Device, Input, Mode, Output, Signals};

pub struct Devices {
    /// One that is real is left out of a simulation.
    pub open: Vec<(usize, Box<dyn Device>)>,
    gathers: Vec<(Input, Output)>,
    gates: Vec<Guarded>,
    on_invalid: OnInvalid,
}

struct Guarded {
    gate: Gate,
    /// Whether a valid value has gone through. Until then, an invalid one is only early.
    has_passed: bool,
    /// The states in which every block that feeds it runs. Empty for all of them.
    states: Vec<usize>,
    /// In the present state. A block of another thread may not have learnt of that yet.
    rests: bool,
}

impl Devices {
    pub fn new(plan: &Loop, thread: usize, open: Vec<(usize, Box<dyn Device>)>) -> Self {
        let parts = plan.parts.iter().zip(&plan.links);
        let links = parts
            .filter(|(part, _)| part.thread == thread && !part.is_block())
            .map(|(_, links)| links);
        let guard = |gate: &Gate| {
            let feeder = gate.from_signal.and_then(|signal| plan.layout.signals[signal].part);
            let states = feeder.map(|part| plan.states.of_part[part].clone()).unwrap_or_default();
            Guarded { gate: gate.clone(), has_passed: false, states, rests: false }
        };
        Self {
            open,
            gathers: links.clone().flat_map(|links| links.gathers.clone()).collect(),
            gates: links.flat_map(|links| &links.gates).map(guard).collect(),
            on_invalid: plan.policy.on_invalid,
        }
    }

    #[inline]
    pub fn read(&mut self, cycle: &Cycle, signals: &mut Signals, reporter: &mut Reporter) {
        for (part, device) in &mut self.open {
            device.read(cycle, signals);
            blame(*part, cycle, reporter);
        }
    }

    /// An output whose block does not run in this state is safe without that being a fault.
    pub fn enter(&mut self, state: usize) {
        for guarded in &mut self.gates {
            guarded.rests = !guarded.states.is_empty() && !guarded.states.contains(&state);
            guarded.has_passed &= !guarded.rests;
        }
    }

    #[inline]
    pub fn write(&mut self, cycle: &Cycle, signals: &mut Signals, reporter: &mut Reporter) {
        gather(&self.gathers, signals);
        // Read afresh, since a block or another thread may have raised a fault in this cycle.
        let armed = cycle.is_armed() && reporter.shared.status().mode() == Mode::Armed;
        if !(armed && self.pass(signals, reporter)) {
            self.close(signals);
        }
        for (part, device) in &mut self.open {
            device.write(cycle, signals);
            blame(*part, cycle, reporter);
        }
    }

    /// False after a fault. Nothing has gone through then, so `hold` holds a value that went out.
    #[inline]
    fn pass(&mut self, signals: &mut Signals, reporter: &mut Reporter) -> bool {
        let mut spoiled =
            self.gates.iter().filter(|it| it.has_passed && !it.gate.can_pass(signals));
        if let Some(Guarded { gate, .. }) = spoiled.next() {
            reporter.shared.invalid.fetch_add(1, Relaxed);
            if self.on_invalid == OnInvalid::Fault {
                reporter.fault(Cause::Invalid(gate.to_signal));
                return false;
            }
        }
        for Guarded { gate, has_passed, rests, .. } in &mut self.gates {
            if !*rests && gate.pass(signals) {
                *has_passed = true;
            } else if !(*has_passed && self.on_invalid == OnInvalid::Hold) {
                gate.close(signals);
            }
        }
        true
    }

    pub fn close(&mut self, signals: &mut Signals) {
        self.gates.iter().for_each(|guarded| guarded.gate.close(signals));
    }

    /// Writes the safe values, and says whether every device took them. A device that panics does
    /// not keep the others from it.
    pub fn make_safe(
        &mut self,
        cycle: &Cycle,
        signals: &mut Signals,
        reporter: &mut Reporter,
    ) -> bool {
        self.close(signals);
        let mut all_safe = true;
        for (part, device) in &mut self.open {
            if catch_unwind(AssertUnwindSafe(|| device.write(cycle, signals))).is_err() {
                cycle.fault("it panicked while it was being made safe");
            }
            all_safe &= cycle.fault.get().is_none();
            blame(*part, cycle, reporter);
        }
        all_safe
    }
}
