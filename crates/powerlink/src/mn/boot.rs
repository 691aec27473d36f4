//! One node's way to Operational and back. It moves on what the node reports, not on timers, so
//! that a node is never given up because the managing node was too busy to ask.

use tactum_core::ethernet::MacAddress;
use tactum_core::{Instant, Nanos};

use super::peer::{Goal, Step};
use super::poll::Poll;
use super::{EventKind, Found, ManagingNode, Reason};
use crate::network::{Node, Schedule, Stamp};
use crate::wire::NmtState::{
    Operational, PreOperational1, PreOperational2, ReadyToOperate, Stopped,
};
use crate::wire::{ErrorCode, Features, Ident, NmtCommand, NmtState, Pending, Status};

/// Cycles that a node gets to carry out a command, and that it must run cleanly before it starts.
pub(super) const SETTLING_CYCLES: u32 = 5;
/// StatusResponses within which EC must follow ER.
const MIRROR_REPORTS: u32 = 100;
const ACTIVATIONS: u8 = 3;

impl ManagingNode {
    pub(super) fn on_ident(&mut self, index: usize, mac: MacAddress, ident: &Ident) {
        let peer = &mut self.peers[index];
        if !std::mem::take(&mut peer.ident_asked) {
            return;
        }
        (peer.ident_due, peer.pending) = (Instant::NEVER, ident.pending);
        if peer.step != Step::Searching {
            return;
        }
        (peer.mac, peer.found) = (Some(mac), Some(Found::new(mac, ident)));
        (peer.heard, peer.statuses_missed, peer.watch_due) = (self.now, 0, self.now);
        if peer.activations == 0 && !peer.restored {
            self.emit(
                index,
                EventKind::Found { mac, vendor: ident.vendor, product: ident.product },
            );
        }
        self.note_state(index, ident.state);
        let peer = &self.peers[index];
        if let Some(reason) = mismatch(&peer.node, ident) {
            return self.fail(index, reason);
        } else if peer.goal == Goal::Identified {
            return self.set_step(index, Step::Identified);
        }
        let stamp = Stamp { date: ident.configuration_date, time: ident.configuration_time };
        let is_current = peer.node.stamp == Some(stamp) || !self.startup.configures_nodes;
        let is_kept = peer.node.keep_alive && is_current && peer.node.schedule != Schedule::Chained;
        match (ident.state, peer.activations) {
            (Operational, _) if is_kept => self.set_step(index, Step::Running),
            (PreOperational1 | PreOperational2, 1..ACTIVATIONS)
                if peer.is_stamped && !is_current =>
            {
                self.activate(index);
            }
            (PreOperational1 | PreOperational2, ACTIVATIONS) if peer.is_stamped && !is_current => {
                self.fail(index, Reason::StampNotTaken);
            }
            (PreOperational1 | PreOperational2, _) => {
                self.peers[index].activations |= u8::from(is_current);
                self.set_step(index, Step::RaisingEr);
            }
            (state, _) => self.fail(index, Reason::WrongState(state)),
        }
    }

    pub(super) fn on_status(&mut self, index: usize, status: &Status) {
        let peer = &mut self.peers[index];
        if !std::mem::take(&mut peer.status_asked) {
            return;
        }
        (peer.heard, peer.statuses_missed, peer.status_due) = (self.now, 0, Instant::NEVER);
        (peer.pending, peer.error_register) = (status.pending, status.static_errors[0]);
        match (peer.step, status.exception_clear) {
            (Step::RaisingEr, true) => self.set_step(index, Step::LoweringEr),
            (Step::LoweringEr, false) => {
                let next =
                    if peer.activations > 0 { Step::Configured } else { Step::Downloading(0) };
                self.set_step(index, next);
            }
            (Step::RaisingEr | Step::LoweringEr, _) if peer.reports >= MIRROR_REPORTS => {
                self.fail(index, Reason::ErrorSignalling);
            }
            (Step::RaisingEr | Step::LoweringEr, _) => {
                peer.reports += 1;
                self.peers[index].status_due = self.now + self.tick();
            }
            (step, _) if step.is_configured() && status.exception_new != peer.acknowledged => {
                // A node without a PReq learns of EA only from another StatusRequest.
                (peer.acknowledged, peer.status_due) = (status.exception_new, self.now);
                peer.counters.error_entries += status.entries.len() as u64;
                for &entry in status.entries {
                    self.emit(index, EventKind::ErrorEntry(entry));
                }
            }
            _ => {}
        }
        let peer = &self.peers[index];
        // Only a clean PRes counts towards the start of a node that has one.
        if peer.mac.is_some() && !(peer.is_isochronous() && status.state == peer.state) {
            self.on_report(index, status.state);
        }
    }

    /// A StatusRequest went unanswered.
    pub(super) fn on_silence(&mut self, index: usize) {
        let peer = &mut self.peers[index];
        peer.statuses_missed = peer.statuses_missed.saturating_add(1);
        let tolerated = self.period * i64::from(peer.node.loss_threshold / 8);
        let is_gone = self.now - peer.heard >= tolerated.max(Nanos::from_millis(100));
        if peer.mac.is_some() && peer.statuses_missed >= SETTLING_CYCLES && is_gone {
            self.fail(index, Reason::Silent);
        }
    }

    /// The node has said which state it is in.
    pub(super) fn on_report(&mut self, index: usize, state: NmtState) {
        self.note_state(index, state);
        let (starts, cycling) = (self.state == Operational, self.is_cycling());
        let peer = &mut self.peers[index];
        let goal = peer.aim();
        match (peer.step, state) {
            (Step::Running, Operational) | (Step::Stopped, Stopped) => self.pursue_goal(index),
            (Step::Configured, PreOperational2) if cycling => self.pursue_goal(index),
            (Step::Configured, PreOperational1 | PreOperational2) => {
                peer.reports = peer.reports.saturating_add(cycling.into());
            }
            (Step::Joining, PreOperational2) => {}
            (Step::Ready, ReadyToOperate) => {
                peer.reports = peer.reports.saturating_add(1);
                self.pursue_goal(index);
            }
            (Step::Entering(wanted), _) if state == wanted => {
                let step = match wanted {
                    Operational => Step::Running,
                    ReadyToOperate => Step::Ready,
                    Stopped => Step::Stopped,
                    _ => Step::Configured,
                };
                self.set_step(index, step);
                self.pursue_goal(index);
            }
            // A StartNode to all has reached it.
            (Step::Ready | Step::Entering(ReadyToOperate), Operational)
                if starts && goal == Goal::Operational =>
            {
                self.set_step(index, Step::Running);
            }
            (Step::Entering(wanted @ ReadyToOperate), PreOperational2)
            | (Step::Entering(wanted @ Operational), ReadyToOperate)
            | (Step::Entering(wanted @ Stopped), PreOperational2 | ReadyToOperate | Operational)
            | (Step::Entering(wanted @ PreOperational2), Stopped | Operational) => {
                self.insist(index, wanted);
            }
            (step, _) if step.is_configured() => self.fail(index, Reason::WrongState(state)),
            _ => {}
        }
    }

    /// Takes the next step from one in which the node rests.
    pub(super) fn pursue_goal(&mut self, index: usize) {
        let peer = &self.peers[index];
        let is_proven = peer.reports >= SETTLING_CYCLES || !peer.is_isochronous();
        match (peer.step, peer.aim()) {
            (Step::Identified, goal) if goal != Goal::Identified => self.search(index, Nanos::ZERO),
            (Step::Configured, _) if peer.state != PreOperational2 => {}
            (Step::Configured | Step::Joining | Step::Ready | Step::Running, Goal::Stopped)
            | (Step::Entering(ReadyToOperate | Operational), Goal::Stopped)
            // The only way back from ReadyToOperate.
            | (Step::Ready, Goal::PreOperational2) => self.enter(index, Stopped),
            (Step::Running | Step::Stopped, Goal::PreOperational2 | Goal::ReadyToOperate)
            | (Step::Stopped, Goal::Operational) => self.enter(index, PreOperational2),
            (Step::Configured, Goal::ReadyToOperate | Goal::Operational) => match peer.node.schedule {
                Schedule::Chained => self.set_step(index, Step::Joining),
                _ => self.enter(index, ReadyToOperate),
            },
            (Step::Ready, Goal::Operational) if is_proven && self.state == Operational => {
                self.enter(index, Operational);
            }
            _ => {}
        }
    }

    pub(super) fn enter(&mut self, index: usize, state: NmtState) {
        self.set_step(index, Step::Entering(state));
        self.peers[index].command = Some((command_for(state), None));
    }

    /// Repeats a command that may have been lost, until its time is up.
    fn insist(&mut self, index: usize, wanted: NmtState) {
        let limit = match wanted {
            ReadyToOperate => self.startup.pre_operational_2_timeout,
            _ => self.startup.ready_to_operate_timeout,
        };
        let peer = &mut self.peers[index];
        let Some((first, last)) = peer.commanded.filter(|_| peer.command.is_none()) else { return };
        // The pauses double, since a drive may take seconds.
        if self.now - last < (last - first).max(self.period * SETTLING_CYCLES.into()) {
            return;
        }
        if last > first && self.now - first > limit {
            self.fail(index, Reason::NotInTime(wanted));
        } else {
            peer.command = Some((command_for(wanted), None));
        }
    }

    /// Makes the node take on the configuration that it was given.
    pub(super) fn activate(&mut self, index: usize) {
        let activations = self.peers[index].activations + 1;
        self.reset(index, NmtCommand::ResetConfiguration);
        self.peers[index].activations = activations;
    }

    pub(super) fn reset(&mut self, index: usize, command: NmtCommand) {
        self.search(index, self.tick() * SETTLING_CYCLES.into());
        self.peers[index].command = Some((command, None));
    }

    /// Gives a node up, and tries again after a pause that doubles with each failure in a row.
    pub(super) fn fail(&mut self, index: usize, reason: Reason) {
        let base = if reason.is_lasting() { Nanos::from_secs(1) } else { Nanos::from_millis(10) };
        let peer = &self.peers[index];
        let pause = (base * (1 << peer.failures.min(5))).max(self.tick() * SETTLING_CYCLES.into());
        let was_needed = peer.node.mandatory && peer.step == Step::Running;
        // A device that is not the one expected is not ours to reset.
        let is_foreign = matches!(reason, Reason::Identity { .. } | Reason::Lacks(_));
        self.search(index, pause);
        let peer = &mut self.peers[index];
        (peer.last_failure, peer.failures) = (Some(reason), peer.failures.saturating_add(1));
        peer.restored = false;
        if !is_foreign && peer.goal != Goal::Identified {
            peer.command = Some((NmtCommand::ResetNode, Some(reason.code())));
            peer.counters.resets += 1;
        }
        self.emit(index, EventKind::Failed { reason, pause });
        if was_needed {
            self.on_mandatory_loss();
        }
    }

    /// Forgets what is known about the node's present, and looks for it after a pause.
    pub(super) fn search(&mut self, index: usize, pause: Nanos) {
        self.cancel_transfer(index);
        self.set_step(index, Step::Resting);
        let peer = &mut self.peers[index];
        (peer.state, peer.mac, peer.command, peer.activations) = (NmtState::Off, None, None, 0);
        (peer.ident_due, peer.ident_asked, peer.idents_missed) = (self.now + pause, false, 0);
        (peer.watch_due, peer.status_due, peer.status_asked) =
            (Instant::NEVER, Instant::NEVER, false);
        (peer.pending, peer.acknowledged) = (Pending::default(), false);
        peer.conflict_reported = false;
        self.transfers.objects.set_state(peer.node.id, NmtState::NotActive);
    }

    pub(super) fn set_step(&mut self, index: usize, step: Step) {
        if !step.exchanges_data() && step != Step::Joining {
            self.unchain(index);
            self.withdraw(index);
            let peer = &mut self.peers[index];
            peer.poll = Poll::default();
            peer.losses.reset();
        }
        let peer = &mut self.peers[index];
        let is_barring = peer.barred && step == Step::Entering(PreOperational2);
        let has_left = peer.step == Step::Running && !is_barring;
        (peer.step, peer.reports, peer.commanded, peer.was_ready) = (step, 0, None, false);
        peer.invalidate(&mut self.image);
        if !peer.is_isochronous() {
            peer.watch_due = peer.watch_due.min(self.now);
        }
        match step {
            Step::RaisingEr | Step::LoweringEr => peer.status_due = self.now,
            Step::Downloading(_) => self.transfers.downloads_due = true,
            Step::Running => (peer.failures, peer.command) = (0, None),
            _ => {}
        }
        if has_left {
            self.hold(index);
        } else if self.peers[index].held && self.peers[index].is_up() {
            self.emit(index, EventKind::Rejoined);
        }
    }

    fn note_state(&mut self, index: usize, state: NmtState) {
        let from = std::mem::replace(&mut self.peers[index].state, state);
        if from != state {
            self.transfers.objects.set_state(self.peers[index].node.id, state);
            self.emit(index, EventKind::State { from, to: state });
        }
    }
}

fn command_for(state: NmtState) -> NmtCommand {
    match state {
        Operational => NmtCommand::StartNode,
        ReadyToOperate => NmtCommand::EnableReadyToOperate,
        Stopped => NmtCommand::StopNode,
        _ => NmtCommand::EnterPreOperational2,
    }
}

fn mismatch(node: &Node, ident: &Ident) -> Option<Reason> {
    let identity = [
        (ErrorCode::WRONG_DEVICE_TYPE, ident.device_type, node.identity.device_type),
        (ErrorCode::WRONG_VENDOR, ident.vendor, node.identity.vendor),
        (ErrorCode::WRONG_PRODUCT, ident.product, node.identity.product),
        (ErrorCode::WRONG_REVISION, ident.revision, node.identity.revision),
        (ErrorCode::WRONG_SERIAL, ident.serial, node.identity.serial),
    ];
    let needed = match node.schedule {
        Schedule::Chained => Features::CHAINING,
        Schedule::Multiplexed(_) => Features::MULTIPLEXING,
        Schedule::Polled | Schedule::AsyncOnly => Features::default(),
    };
    let wrong = identity.into_iter().find(|&(_, found, expected)| ![0, found].contains(&expected));
    wrong
        .map(|(what, found, expected)| Reason::Identity { what, found, expected })
        .or((!ident.features.contains(needed)).then_some(Reason::Lacks(needed)))
}
