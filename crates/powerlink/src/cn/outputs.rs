//! When a node's outputs follow the network, and when they turn safe.
//!
//! Outputs that have lost their data never come back by themselves: the node leaves Operational,
//! which every managing node notices.

use tactum_core::Instant;

use super::data::Payload;
use super::{Application, Node, Outputs};
use crate::threshold::longest_gap;
use crate::wire::{ErrorCode, NmtState, NodeId};

impl<A: Application> Node<A> {
    /// Whether a frame has waited so long that its cycle is over. An answer to it would pass for
    /// that of a later cycle.
    #[inline]
    pub(super) fn is_stale(&self, received: Instant, present: Instant) -> bool {
        // Before that state the node may not know the cycle.
        matches!(self.state, NmtState::ReadyToOperate | NmtState::Operational)
            && present - received > self.active.cycle
    }

    #[inline]
    pub(super) fn watch_outputs(&mut self, now: Instant) {
        let thresholds = [self.supervision.soc.threshold, self.supervision.preq.threshold];
        let longest = |round: u32| {
            longest_gap(thresholds, self.active.cycle * round.into(), self.soc_tolerance)
        };
        match self.data.starved(now, self.round(), longest) {
            None => {}
            Some(NodeId::NONE | NodeId::MN) => self.fall_back(ErrorCode::LOSS_OF_PREQ),
            Some(_) => self.fall_back(ErrorCode::LOSS_OF_PRES),
        }
    }

    #[inline]
    pub(super) fn on_payload(&mut self, present: Instant, payload: Payload) {
        self.watch_outputs(present);
        if self.state != NmtState::Operational {
            return;
        } else if payload.ready && self.is_stale(payload.received, present) {
            self.counters.stale_data += 1;
            return;
        }
        let effect = self.data.receive(payload, &mut self.dictionary);
        self.counters.invalid_data += u64::from(effect.invalid);
        if effect.made_safe {
            self.tell_safe();
        }
        if let Some(code) = effect.broke_off {
            return self.fall_back(code);
        } else if let Some(code) = effect.new_fault {
            self.report_own(code);
        }
        if effect.applied {
            self.application.outputs(&self.dictionary, Outputs::Received(payload.source));
        }
    }

    pub(super) fn make_safe(&mut self) {
        if self.data.make_safe(&mut self.dictionary) {
            self.tell_safe();
        }
    }

    fn tell_safe(&mut self) {
        self.counters.made_safe += 1;
        self.application.outputs(&self.dictionary, Outputs::Safe);
    }
}
