//! Putting nodes into the PollResponse chain, one at a time: measure, compute, shift, add, verify.

use tactum_core::{Instant, Nanos};

use super::cycle::wire_time;
use super::peer::{Peer, Step};
use super::{EventKind, ManagingNode, Reason};
use crate::wire::{NmtState, SyncRequest, SyncResponse};

/// For clocks that do not run alike.
const MARGIN: Nanos = Nanos(50);
/// The first node cannot answer at its time of zero, and its successor's delay shows that twice.
const HEAD_START: Nanos = Nanos(500);
const ATTEMPTS: u8 = 8;

/// A node's place in the chain.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Link {
    /// What it has been told; `None` while it is outside.
    pub time: Option<Nanos>,
    /// From the request to join until the request to leave, the wire is kept free for it.
    pub may_answer: bool,
    /// It is to be told to leave.
    pub leaving: bool,
    /// Its SyncDelay to its predecessor.
    delay: Nanos,
    planned: Nanos,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Join {
    newcomer: usize,
    stage: Stage,
    /// Those of the newcomer and of its successor, until the chain is known to fit.
    delays: [Nanos; 2],
    attempts: u8,
    /// Until when the answer to the last request is waited for.
    asked: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// `second` times the answer of `first`.
    Overhear {
        first: usize,
        second: usize,
    },
    Measure {
        first: usize,
        second: usize,
    },
    /// Shifts a member, or adds the newcomer.
    Set(usize),
    Verify(usize),
}

impl Stage {
    const fn target(self) -> usize {
        match self {
            Self::Overhear { first: target, .. }
            | Self::Measure { second: target, .. }
            | Self::Set(target)
            | Self::Verify(target) => target,
        }
    }
}

impl ManagingNode {
    /// The node that the next SyncRequest goes to, if one is due.
    pub(super) fn sync_target(&mut self, first_joining: Option<usize>) -> Option<usize> {
        if self.join.is_none() {
            let newcomer = first_joining.filter(|&n| self.peers[n].step == Step::Joining)?;
            let delays = [Nanos::ZERO; 2];
            let join =
                Join { newcomer, stage: Stage::Set(newcomer), delays, attempts: 0, asked: None };
            match self.peers[..newcomer].iter().rposition(is_member) {
                Some(first) => self.go_on(join, Stage::Overhear { first, second: newcomer }),
                None => self.measure_successor(join),
            }
        }
        self.join.filter(|join| join.asked.is_none()).map(|join| join.stage.target())
    }

    pub(super) fn sync_request(&mut self, target: usize) -> SyncRequest {
        let peer = &mut self.peers[target];
        let mut request = SyncRequest { target_mac: peer.mac, ..SyncRequest::default() };
        let Some(join) = &mut self.join else { return request };
        join.asked = Some(self.now + self.async_timeout);
        if join.stage == Stage::Set(target) {
            request.pres_time_first_ns = Some(nanoseconds(peer.link.planned));
            if target == join.newcomer {
                request.fall_back_ns = Some(nanoseconds(self.period + peer.soc_tolerance));
                (request.chaining, peer.link.may_answer) = (Some(true), true);
            }
        }
        request
    }

    pub(super) fn on_sync_response(&mut self, index: usize, response: &SyncResponse) {
        let is_awaited = |join: &Join| join.asked.is_some() && join.stage.target() == index;
        let Some(mut join) = self.join.filter(is_awaited) else { return };
        let planned = self.peers[index].link.planned;
        match join.stage {
            Stage::Overhear { first, second } => {
                self.join =
                    Some(Join { stage: Stage::Measure { first, second }, asked: None, ..join });
            }
            Stage::Measure { first, second } if response.sync_node == self.peers[first].node.id => {
                let is_newcomer = second == join.newcomer;
                join.delays[usize::from(!is_newcomer)] = Nanos(response.sync_delay_ns.into());
                if is_newcomer { self.measure_successor(join) } else { self.compute(join) }
            }
            Stage::Set(_) => {
                self.join = Some(Join { stage: Stage::Verify(index), asked: None, ..join })
            }
            Stage::Verify(_)
                if response.chaining
                    && response.pres_time_first_ns == Some(nanoseconds(planned)) =>
            {
                self.peers[index].link.time = Some(planned);
                if index == join.newcomer {
                    self.join = None;
                    self.emit(index, EventKind::Chained { time: planned });
                    self.enter(index, NmtState::ReadyToOperate);
                } else {
                    self.shift_or_add(join);
                }
            }
            // It is tried again when the slot is next given out.
            Stage::Measure { .. } | Stage::Verify(_) => {
                self.join = Some(Join { asked: Some(self.now), ..join });
            }
        }
    }

    /// Takes a node out. Whoever was joining starts again, since its neighbours may have changed.
    pub(super) fn unchain(&mut self, index: usize) {
        let is_newcomer = self.join.is_some_and(|join| join.newcomer == index);
        let link = &mut self.peers[index].link;
        link.leaving = link.may_answer;
        if link.time.take().is_some() || is_newcomer {
            self.join = None;
        }
    }

    fn go_on(&mut self, join: Join, stage: Stage) {
        self.join = Some(Join { stage, attempts: 0, asked: None, ..join });
    }

    pub(super) fn retry_unanswered_join(&mut self) {
        let is_over = |join: &Join| join.asked.is_some_and(|until| self.now >= until);
        let Some(join) = self.join.filter(is_over) else { return };
        let stage = match join.stage {
            Stage::Measure { first, second } => Stage::Overhear { first, second },
            Stage::Verify(target) => Stage::Set(target),
            again @ (Stage::Overhear { .. } | Stage::Set(_)) => again,
        };
        self.join = Some(Join { stage, attempts: join.attempts + 1, asked: None, ..join });
        if join.attempts >= ATTEMPTS {
            // A member that is merely measured against goes on running.
            let is_set = matches!(stage, Stage::Set(_));
            self.fail(if is_set { stage.target() } else { join.newcomer }, Reason::ChainSetUp);
        }
    }

    fn successor(&self, index: usize) -> Option<usize> {
        (index + 1..self.peers.len()).find(|&next| is_member(&self.peers[next]))
    }

    fn measure_successor(&mut self, join: Join) {
        match self.successor(join.newcomer) {
            Some(second) => self.go_on(join, Stage::Overhear { first: join.newcomer, second }),
            None => self.compute(join),
        }
    }

    /// The times of members only grow, so that no two ever answer at once while they are shifted.
    fn compute(&mut self, join: Join) {
        let (newcomer, successor) = (join.newcomer, self.successor(join.newcomer));
        let before = self.peers[..newcomer].iter().rfind(|peer| is_member(peer));
        let mut previous = before.and_then(|peer| Some((peer.link.time?, peer.node.pres_limit)));
        let mut needed = Nanos::ZERO;
        for (index, peer) in self.peers.iter_mut().enumerate().skip(newcomer) {
            let delay = match index {
                _ if index == newcomer => join.delays[0],
                _ if Some(index) == successor => join.delays[1],
                _ if is_member(peer) => peer.link.delay,
                _ => continue,
            };
            let earliest = previous.map_or(Nanos::ZERO, |(time, limit)| follow(time, limit, delay));
            peer.link.planned = earliest.max(peer.link.time.unwrap_or_default());
            previous = Some((peer.link.planned, peer.node.pres_limit));
            needed = peer.link.planned + wire_time(peer.node.pres_limit);
        }
        if needed >= self.period {
            for Peer { link, .. } in &mut self.peers[newcomer..] {
                link.planned = link.time.unwrap_or_default();
            }
            self.join = None;
            return self.fail(newcomer, Reason::ChainTooLong { needed, cycle: self.period });
        }
        self.peers[newcomer].link.delay = join.delays[0];
        if let Some(successor) = successor {
            self.peers[successor].link.delay = join.delays[1];
        }
        self.shift_or_add(join);
    }

    fn shift_or_add(&mut self, join: Join) {
        let must_move = |&index: &usize| {
            let link = self.peers[index].link;
            link.time.is_some_and(|time| time < link.planned)
        };
        let last = (join.newcomer + 1..self.peers.len()).rfind(must_move);
        self.go_on(join, Stage::Set(last.unwrap_or(join.newcomer)));
    }
}

impl Link {
    /// When its PRes may begin. One that is being shifted may already use its new time.
    pub fn latest(&self) -> Option<Nanos> {
        self.may_answer.then(|| self.time.unwrap_or_default().max(self.planned))
    }
}

fn is_member(peer: &Peer) -> bool {
    peer.link.time.is_some()
}

/// The time of a node whose predecessor answers at `time` with up to `limit` bytes.
fn follow(time: Nanos, limit: u16, delay: Nanos) -> Nanos {
    let head_start = if time == Nanos::ZERO { HEAD_START } else { Nanos::ZERO };
    time + wire_time(limit) + delay + MARGIN - head_start
}

fn nanoseconds(time: Nanos) -> u32 {
    time.0.try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_second_node_gets_the_time_that_openpowerlink_gives_it() {
        assert_eq!(follow(Nanos::ZERO, 36, Nanos(106_517)), Nanos(111_827));
    }
}
