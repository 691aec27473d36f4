//! What only the main thread does: commands, conditions and the trigger.

use std::sync::Arc;

use tactum_core::Nanos;

use super::log::{Cause, Note, Reporter};
use super::orders::Commands;
use super::status::Status;
use crate::file::{Condition, Loop, Trigger};
use crate::{Mode, Signals};

pub struct Sequencer {
    plan: Arc<Loop>,
    /// A copy of the plan's, which saves a cache miss before the outputs are written.
    faults: Vec<Condition>,
    /// Whether acknowledging a fault leaves the loop disarmed.
    needs_arming: bool,
    trigger: Option<Trigger>,
    forced: bool,
    /// When the capture under way is over, if another may follow.
    rearms_at: Nanos,
}

impl Sequencer {
    pub fn new(plan: &Arc<Loop>, needs_arming: bool) -> Self {
        let trigger = plan.record.trigger.clone();
        let faults = plan.faults.iter().map(|(_, condition)| condition.clone()).collect();
        Self {
            plan: Arc::clone(plan),
            faults,
            needs_arming,
            trigger,
            forced: false,
            rearms_at: Nanos::MAX,
        }
    }

    pub fn obey(&mut self, commands: Commands, reporter: &mut Reporter) {
        if let Some(reason) = commands.fault {
            reporter.fault(Cause::Other(reason));
        }
        self.forced |= commands.trigger;
        let (before, after) = reporter.shared.change(|mut status| {
            if commands.acknowledge {
                let resumes = status.is(Status::FAULT) && !self.needs_arming;
                status =
                    status.acknowledged().with(Status::ARMED, resumes || status.is(Status::ARMED));
            }
            if status.is(Status::FAULT) {
                return status;
            }
            let status = commands.state.map_or(status, |state| status.in_state(state));
            commands.arm.map_or(status, |arm| status.with(Status::ARMED, arm))
        });
        note_change(before, after, None, reporter);
    }

    /// Before the outputs are written, so that they never show what a condition forbids.
    #[inline]
    pub fn check_faults(&self, signals: &Signals, reporter: &mut Reporter) {
        if let Some(index) = self.faults.iter().position(|condition| condition.holds(signals)) {
            reporter.fault(Cause::Condition(index));
        }
    }

    /// Chooses the next cycle's state.
    #[inline]
    pub fn advance(&self, seen: Status, signals: &Signals, reporter: &mut Reporter) {
        let (states, now) = (&self.plan.states, reporter.shared.status());
        let transitions = &states.all[seen.state()].transitions;
        let (to, transition) = match now.mode() {
            Mode::Stopping => return,
            Mode::Fault => (states.on_fault.unwrap_or(now.state()), None),
            _ => match transitions.iter().position(|(_, condition)| condition.holds(signals)) {
                Some(index) => (transitions[index].0, Some(index)),
                None => return,
            },
        };
        if to != now.state() {
            let (before, after) = reporter.shared.change(|status| status.in_state(to));
            note_change(before, after, transition, reporter);
        }
    }

    /// Whether a capture begins in this cycle.
    #[inline]
    pub fn triggers(&mut self, seen: Status, signals: &Signals, reporter: &mut Reporter) -> bool {
        let Some(Trigger { source, crossing, window }) = &mut self.trigger else { return false };
        let fires = crossing.fires(Some(source.value(signals))) | std::mem::take(&mut self.forced);
        if seen.is(Status::TRIGGERED) {
            if reporter.at >= self.rearms_at {
                reporter.shared.change(|status| status.with(Status::TRIGGERED, false));
            }
            return false;
        }
        if fires {
            self.rearms_at = if window.repeats { reporter.at + window.after } else { Nanos::MAX };
            reporter.shared.change(|status| status.with(Status::TRIGGERED, true));
            reporter.note(Note::Triggered);
        }
        fires
    }
}

fn note_change(before: Status, after: Status, transition: Option<usize>, reporter: &mut Reporter) {
    if before.state() != after.state() {
        reporter.note(Note::State { from: before.state(), to: after.state(), transition });
    }
}
