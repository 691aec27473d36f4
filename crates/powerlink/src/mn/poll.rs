//! What a PRes is worth, and what follows when there is none.

use tactum_core::{Instant, Nanos};

use super::cycle::Phase;
use super::peer::{Goal, Peer, Step};
use super::{EventKind, ManagingNode, Reason};
use crate::wire::{NmtState, Pres};

/// After this many requests without an answer, a StatusRequest asks what became of the node.
const SUSPICIOUS: u32 = 3;

/// The latest request for a node's PRes.
///
/// A PRes does not say which cycle it belongs to, so requests and answers are counted. While more
/// than one answer is owed, the one that comes may be old and its data is not used. If it stays
/// the only one until the next request, the others were lost.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Poll {
    pub asked: Instant,
    pub until: Instant,
    pub open: bool,
    owed: u32,
    /// Since the request.
    answers: u32,
    doubted: bool,
    missed_in_a_row: u32,
    /// What is wrong with the answers, if there are any.
    flaw: Option<Reason>,
}

impl Poll {
    #[inline]
    pub fn is_suspicious(&self) -> bool {
        self.missed_in_a_row >= SUSPICIOUS
    }

    #[inline]
    pub fn ask(&mut self, now: Instant, until: Instant) {
        if self.doubted && self.answers == 1 {
            self.owed = 0;
        }
        if self.answers == 0 {
            self.flaw = None;
        }
        (self.asked, self.until, self.open) = (now, until, true);
        (self.owed, self.answers, self.doubted) = (self.owed.saturating_add(1), 0, false);
    }
}

impl ManagingNode {
    /// Ends the wait for those that have not answered.
    pub(super) fn close_polls(&mut self, blame: bool) {
        let waiting = match self.phase {
            _ if self.cycle.awaited == 0 => return,
            Phase::Chain { .. } => 0..self.peers.len(),
            Phase::Polling { index, .. } => index..index + 1,
            Phase::Idle | Phase::AfterSoc { .. } | Phase::Async { .. } => return,
        };
        for index in waiting {
            if self.withdraw(index) {
                self.peers[index].invalidate(&mut self.image);
                if blame {
                    self.lose(index);
                }
            }
        }
    }

    /// Stops waiting for a node, and says whether it was waited for.
    #[inline]
    pub(super) fn withdraw(&mut self, index: usize) -> bool {
        let was_open = std::mem::take(&mut self.peers[index].poll.open);
        self.cycle.awaited -= usize::from(was_open);
        was_open
    }

    fn lose(&mut self, index: usize) {
        self.cycle.excused = true;
        let peer = &mut self.peers[index];
        peer.counters.pres_lost += 1;
        peer.poll.missed_in_a_row = peer.poll.missed_in_a_row.saturating_add(1);
        if peer.poll.is_suspicious() {
            peer.watch_due = peer.watch_due.min(self.now);
        }
        let has_tripped = peer.losses.error();
        // Its start waits for clean cycles, but not for the sake of losses that it may well have.
        if peer.losses.is_halfway() {
            peer.reports = 0;
        }
        if has_tripped {
            let reason = peer.poll.flaw.unwrap_or(Reason::PresLost);
            self.fail(index, reason);
        } else if peer.poll.missed_in_a_row == 1 {
            self.emit(index, EventKind::PresLost);
        }
    }

    pub(super) fn on_pres(&mut self, index: usize, received: Instant, pres: &Pres) {
        self.take_pres(index, received, pres);
        // Its listeners have heard this one even if it came too late for us.
        if !pres.ready {
            self.hold_listeners(index);
        }
    }

    #[inline]
    fn take_pres(&mut self, index: usize, received: Instant, pres: &Pres) {
        let peer = &mut self.peers[index];
        if !peer.is_isochronous() {
            return;
        }
        let poll = &mut peer.poll;
        let (owed, response) = (poll.owed, received - poll.asked);
        (poll.owed, poll.answers) = (owed.saturating_sub(1), poll.answers.saturating_add(1));
        if owed == 1 && response >= Nanos::ZERO {
            peer.response.record(response);
        }
        if owed == 0 || response < Nanos::ZERO || received > poll.until {
            peer.counters.pres_late += 1;
            if owed == 1 && received > poll.until {
                poll.flaw = Some(Reason::PresLate { response, timeout: peer.node.pres_timeout });
            }
            return;
        }
        (poll.doubted, peer.heard) = (owed > 1, received);
        let is_first = self.withdraw(index);
        let peer = &mut self.peers[index];
        peer.poll.flaw = flaw(peer, pres);
        if peer.poll.flaw.is_some() {
            peer.invalidate(&mut self.image);
            if is_first {
                self.lose(index);
            }
            return;
        }
        if is_first {
            peer.counters.pres_received += 1;
            peer.losses.clean();
            (peer.poll.missed_in_a_row, peer.statuses_missed) = (0, 0);
            peer.watch_due = Instant::NEVER;
            if peer.link.time.is_some() {
                self.cycle.chain_took = self.cycle.chain_took.max(response);
            }
        }
        if owed > 1 {
            peer.counters.pres_doubted += 1;
            return peer.invalidate(&mut self.image);
        }
        peer.pending = pres.pending;
        if pres.exception_new != peer.acknowledged {
            peer.status_due = self.now;
        }
        let is_operational = pres.state == NmtState::Operational;
        if !(is_operational && peer.step == Step::Running && peer.aim() == Goal::Operational) {
            self.on_report(index, pres.state);
        }
        let peer = &mut self.peers[index];
        if pres.ready && is_operational && peer.step == Step::Running {
            peer.inputs_valid = peer.plans.inputs.unpack(pres.payload, &mut self.image).is_ok();
            (peer.was_ready, peer.called_invalid) = (true, false);
        } else {
            peer.invalidate(&mut self.image);
            self.hold_listeners(index);
        }
    }
}

/// From ReadyToOperate on, a PRes has its final shape.
#[inline]
fn flaw(peer: &Peer, pres: &Pres) -> Option<Reason> {
    let (size, mapped) = (pres.payload.len() as u16, peer.plans.inputs.size() as u16);
    let (found, expected) = (pres.pdo_version, peer.node.pres_version);
    let (least, most) = (if pres.ready { mapped } else { 0 }, peer.node.pres_limit);
    if !matches!(pres.state, NmtState::ReadyToOperate | NmtState::Operational) {
        None
    } else if !(least..=most).contains(&size) {
        Some(Reason::PresSize { size, least: mapped, most })
    } else {
        (least > 0 && found >> 4 != expected >> 4)
            .then_some(Reason::PresVersion { found, expected })
    }
}
