//! The managing node's own states.

use tactum_core::Nanos;
use tactum_core::ethernet::MacAddress;

use super::boot::SETTLING_CYCLES;
use super::chain::Link;
use super::cycle::Phase;
use super::peer::{Goal, Peer, Step};
use super::{EventKind, ManagingNode};
use crate::network::{MandatoryLoss, Schedule};
use crate::wire::{NmtCommand, NmtState, NodeId};

/// Empty SoA frames wake the nodes before they are reset.
const OPENING_SLOTS: u8 = 10;

impl ManagingNode {
    /// Tells it whether the port has a carrier. Without one it waits, and then listens first.
    pub fn set_link(&mut self, up: bool) {
        if std::mem::replace(&mut self.link_up, up) && !up {
            self.announce(EventKind::LinkDown);
            self.fall_silent();
        }
    }

    pub(super) fn on_rival(&mut self, mac: MacAddress) {
        if self.rival.is_none() {
            self.announce(EventKind::SecondMn(mac));
        }
        self.rival = Some(mac);
        self.fall_silent();
    }

    pub(super) fn fall_silent(&mut self) {
        if self.state != NmtState::NotActive {
            self.forget_nodes(Nanos::ZERO);
            self.set_state(NmtState::NotActive);
        }
        (self.since, self.phase) = (None, Phase::Idle);
    }

    pub(super) fn listen(&mut self) {
        // Two that have given way to each other must not start again together.
        let extra = match self.rival {
            Some(rival) if rival.0 < self.settings.mac.0 => self.startup.listen,
            _ => Nanos::ZERO,
        };
        if self.link_up
            && self.now - *self.since.get_or_insert(self.now) >= self.startup.listen + extra
        {
            self.rival = None;
            self.start_over();
        }
    }

    /// Begins the reduced cycle, with a reset of all nodes.
    pub(super) fn start_over(&mut self) {
        self.forget_nodes(Nanos::ZERO);
        self.set_state(NmtState::PreOperational1);
        (self.opening, self.overdue_reported) = (OPENING_SLOTS, false);
        self.overruns.reset();
        self.phase = Phase::Async { until: self.now, invited: None };
    }

    /// Counts an opening slot. The last resets all nodes that may be reset.
    pub(super) fn open(&mut self) {
        self.opening -= 1;
        if self.opening > 0 || self.scanning {
            return;
        }
        if self.peers.iter().any(|peer| peer.node.keep_alive) {
            for index in 0..self.visitor() {
                if !self.peers[index].node.keep_alive {
                    self.reset(index, NmtCommand::ResetNode);
                }
            }
        } else {
            self.forget_nodes(self.tick() * SETTLING_CYCLES.into());
            self.commands.push_back((NodeId::BROADCAST, NmtCommand::ResetNode));
        }
    }

    fn forget_nodes(&mut self, pause: Nanos) {
        self.commands.clear();
        for index in 0..self.visitor() {
            self.search(index, pause);
            self.peers[index].link = Link::default();
        }
    }

    /// Whether the reduced cycle has done its work. Optional nodes that have answered get the
    /// time to be configured in it, where that is much quicker.
    pub(super) fn leave_reduced_cycle(&mut self) -> bool {
        let elapsed = self.since.map_or(Nanos::ZERO, |since| self.now - since);
        if self.scanning || self.opening > 0 || elapsed < self.startup.pre_operational_1_minimum {
            return false;
        }
        let is_missing = |peer: &Peer| is_needed(peer) && !peer.step.is_configured();
        if elapsed >= self.startup.pre_operational_1_timeout && !self.overdue_reported {
            self.overdue_reported = true;
            for index in 0..self.visitor() {
                let peer = &self.peers[index];
                if is_missing(peer) && !is_under_way(peer) {
                    self.emit(index, EventKind::Overdue);
                }
            }
        }
        let patient = elapsed < self.startup.pre_operational_2_timeout;
        if self.configured().iter().any(|peer| is_missing(peer) || (patient && is_under_way(peer)))
        {
            return false;
        }
        self.set_state(NmtState::PreOperational2);
        true
    }

    /// Once a cycle, in PreOperational2 and ReadyToOperate.
    pub(super) fn rise(&mut self) {
        let all = |holds: fn(&Peer) -> bool| self.peers.iter().filter(|p| is_needed(p)).all(holds);
        let is_ready = |peer: &Peer| matches!(peer.step, Step::Ready | Step::Running);
        let is_proven = |peer: &Peer| match peer.step {
            Step::Ready => {
                peer.reports >= SETTLING_CYCLES || peer.node.schedule == Schedule::AsyncOnly
            }
            step => step == Step::Running,
        };
        match self.state {
            NmtState::PreOperational2 if all(is_ready) => self.set_state(NmtState::ReadyToOperate),
            NmtState::ReadyToOperate if self.startup.automatic && all(is_proven) => {
                self.set_state(NmtState::Operational);
                self.start_by_broadcast();
            }
            _ => {}
        }
    }

    fn start_by_broadcast(&mut self) {
        let all_may = self.configured().iter().all(|peer| peer.aim() == Goal::Operational);
        if self.startup.start_by_broadcast
            && all_may
            && self.queue_command(NodeId::BROADCAST, NmtCommand::StartNode).is_ok()
        {
            for index in 0..self.visitor() {
                if self.peers[index].step == Step::Ready {
                    self.set_step(index, Step::Entering(NmtState::Operational));
                    self.peers[index].commanded = Some((self.now, self.now));
                }
            }
        }
    }

    pub(super) fn on_mandatory_loss(&mut self) {
        match self.startup.on_mandatory_loss {
            MandatoryLoss::ResetThatNode => {}
            MandatoryLoss::ResetAll => self.start_over(),
            MandatoryLoss::StopAll => {
                (0..self.visitor()).for_each(|index| self.set_goal(index, Goal::Stopped));
            }
        }
    }

    pub(super) fn set_goal(&mut self, index: usize, goal: Goal) {
        self.peers[index].goal = goal;
        self.pursue_goal(index);
    }

    fn set_state(&mut self, to: NmtState) {
        let from = std::mem::replace(&mut self.state, to);
        self.since = Some(self.now);
        if from != to {
            self.transfers.objects.set_state(NodeId::MN, to);
            self.announce(EventKind::State { from, to });
        }
    }
}

/// A node that is held back by a command does not hold back the network.
fn is_needed(peer: &Peer) -> bool {
    peer.node.mandatory && peer.goal >= Goal::ReadyToOperate
}

/// It has not been asked yet, or it has answered and is being configured.
fn is_under_way(peer: &Peer) -> bool {
    let is_awaited = matches!(peer.step, Step::Resting | Step::Searching)
        && peer.failures == 0
        && (peer.idents_missed < 2 || peer.activations > 0 || peer.restored);
    is_awaited || peer.step.is_being_configured()
}
