//! The isochronous cycle: SoC, the chain, the polled nodes.

use tactum_core::port::Port;
use tactum_core::{Instant, Nanos};

use super::peer::Peer;
use super::slot::Invited;
use super::{EventKind, ManagingNode};
use crate::network::{Network, Schedule};
use crate::wire::{
    BEFORE_PAYLOAD, BYTE_TIME, Body, Kind, NetTime, NmtState, NodeId, PREAMBLE_AND_CHECKSUM, Preq,
    Pres, Service, Soa, Soc,
};

/// A pause after the SoC up to this long is the gap that Ethernet leaves anyway.
const NATURAL_GAP: Nanos = Nanos::from_micros(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Nothing happens before the next cycle.
    Idle,
    AfterSoc {
        until: Instant,
    },
    /// `asleep` is when all answers should be in. Until then they wait in the port.
    Chain {
        asleep: Option<Instant>,
        until: Instant,
    },
    Polling {
        index: usize,
        until: Instant,
    },
    Async {
        until: Instant,
        invited: Option<Invited>,
    },
}

#[derive(Debug)]
pub(super) struct Cycle {
    soc_to_preq: Nanos,
    prescaler: u16,
    multiplex_cycles: u8,
    /// Limit and version.
    pres_mn: Option<(u16, u8)>,
    /// With the skipped ones.
    elapsed: u64,
    /// When its frames were last queued, until the driver has flushed them.
    queued: Option<Instant>,
    /// If it overruns, then not because it holds too much.
    pub excused: bool,
    /// The last one did, and had no asynchronous slot. This one then waits only briefly for nodes
    /// that have been silent, or a long timeout would keep the slot from everybody for good.
    overran: bool,
    /// Requests of this phase that have had no answer.
    pub awaited: usize,
    chain_asked: Instant,
    /// The chain does not end before this, although all members have answered.
    wire_free: Instant,
    /// What the chain has taken in this cycle, and what it usually does.
    pub chain_took: Nanos,
    chain_takes: Nanos,
}

impl Cycle {
    pub fn new(network: &Network) -> Self {
        Self {
            soc_to_preq: network.soc_to_preq,
            prescaler: network.prescaler,
            multiplex_cycles: network.multiplex_cycles,
            pres_mn: network.pres_mn_limit.map(|limit| (limit, network.pres_mn_version)),
            elapsed: 0,
            queued: None,
            excused: false,
            overran: false,
            awaited: 0,
            chain_asked: Instant(0),
            wire_free: Instant(0),
            chain_took: Nanos::ZERO,
            chain_takes: Nanos::from_micros(20),
        }
    }

    pub fn multiplex_cycles(&self) -> u8 {
        self.multiplex_cycles
    }

    /// It rises quickly and falls slowly, so that one look at the port mostly finds all answers.
    /// A stall moves it only a little.
    fn learn(&mut self) {
        let took = self.chain_took.min(self.chain_takes * 2 + Nanos::from_micros(10));
        let error = took - self.chain_takes;
        self.chain_takes += if error > Nanos::ZERO { error / 2 + Nanos(1) } else { error / 32 };
    }
}

/// A PReq or PRes with preamble and checksum, at 100 Mbit/s.
pub(super) fn wire_time(payload_limit: u16) -> Nanos {
    BYTE_TIME * (BEFORE_PAYLOAD + usize::from(payload_limit) + PREAMBLE_AND_CHECKSUM) as i64
}

impl ManagingNode {
    /// `deadline` is when this cycle was due, and `skipped` how many were left out before it.
    /// Neither a late nor a skipped cycle restarts anything.
    pub fn begin_cycle(
        &mut self,
        deadline: Instant,
        now: Instant,
        skipped: u64,
        out: &mut dyn Port,
    ) {
        self.now = now;
        if self.is_cycling() {
            self.end_cycle(skipped > 0 || now - deadline > self.period / 4, out);
        }
        if self.wind_down(deadline, out) {
            return;
        }
        if self.state == NmtState::NotActive {
            self.serve_transfers();
            self.listen();
        } else if self.is_cycling() {
            self.count_skipped(deadline, now, skipped);
            self.send_soc(deadline, out);
            if self.state != NmtState::Operational {
                self.rise();
            }
            self.cycle.excused = now - deadline > self.period / 4;
            let pause = Some(self.cycle.soc_to_preq).filter(|pause| *pause > NATURAL_GAP);
            self.phase = Phase::AfterSoc { until: now + pause.unwrap_or_default() };
        }
        self.advance(out);
    }

    /// For a cycle that was begun ahead of its time, and whose first frames still wait in the port
    /// after a stall. They are taken back if their outputs may no longer be sent.
    pub fn resume_cycle(
        &mut self,
        deadline: Instant,
        now: Instant,
        skipped: u64,
        out: &mut dyn Port,
    ) {
        self.now = now;
        self.cycle.excused = true;
        if self.is_cycling() && self.count_skipped(deadline, now, skipped) {
            out.discard();
        }
    }

    /// Returns whether a node has been starved by them.
    fn count_skipped(&mut self, deadline: Instant, now: Instant, skipped: u64) -> bool {
        self.counters.skipped += skipped;
        self.cycle.elapsed = self.cycle.elapsed.wrapping_add(skipped);
        skipped > 0 && self.hold_starved(now - deadline + self.period * (skipped as i64 + 1))
    }

    /// The frames of the last call have left, as late as `now`. Timeouts run from here, so that
    /// a delay in sending is not blamed on a node.
    pub fn flushed(&mut self, now: Instant) {
        let Some(queued) = self.cycle.queued.take() else { return };
        let delay = (now - queued).max(Nanos::ZERO);
        self.cycle.excused |= delay > self.period / 4;
        let (until, waiting) = match &mut self.phase {
            Phase::Chain { until, .. } => (until, &mut self.peers[..]),
            Phase::Polling { index, until } => (until, &mut self.peers[*index..=*index]),
            Phase::Async { until, .. } => (until, &mut [][..]),
            Phase::Idle | Phase::AfterSoc { .. } => return,
        };
        *until = *until + delay;
        waiting.iter_mut().filter(|peer| peer.poll.open).for_each(|peer| peer.poll.until = *until);
    }

    /// Whether a frame should end the driver's sleep. If not, frames can wait in the port.
    pub fn wakes_on_frames(&self) -> bool {
        match self.phase {
            Phase::Polling { .. } | Phase::Chain { asleep: None, .. } => true,
            Phase::Async { invited, .. } => invited.is_some() && !self.is_cycling(),
            Phase::Idle | Phase::AfterSoc { .. } | Phase::Chain { .. } => false,
        }
    }

    /// The node whose answer to a PReq is being waited for, by its place in the network.
    #[inline]
    pub fn polled(&self) -> Option<usize> {
        match self.phase {
            Phase::Polling { index, .. } if self.cycle.awaited > 0 => Some(index),
            _ => None,
        }
    }

    /// No more process data is exchanged in this cycle.
    pub fn inputs_are_in(&self) -> bool {
        matches!(self.phase, Phase::Idle | Phase::Async { .. })
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Idle => None,
            // The answer is looked at when the next cycle begins.
            Phase::Async { .. } if self.is_cycling() => None,
            Phase::Chain { .. } if self.cycle.awaited == 0 => Some(self.cycle.wire_free),
            Phase::Polling { .. } if self.cycle.awaited == 0 => Some(self.now),
            Phase::Chain { asleep: Some(until), .. }
            | Phase::Chain { until, .. }
            | Phase::AfterSoc { until }
            | Phase::Polling { until, .. }
            | Phase::Async { until, .. } => Some(until),
        }
    }

    pub(super) fn advance(&mut self, out: &mut dyn Port) {
        if self.deadline().is_none_or(|deadline| self.now < deadline) {
            return;
        }
        let next = match self.phase {
            Phase::Chain { until, .. } if self.cycle.awaited > 0 && self.now < until => {
                self.phase = Phase::Chain { asleep: None, until };
                return;
            }
            Phase::Chain { .. } if self.cycle.awaited == 0 => {
                self.cycle.learn();
                0
            }
            Phase::Polling { index, .. } => index + 1,
            _ => 0,
        };
        self.cycle.queued = Some(self.now);
        self.close_polls(true);
        match self.phase {
            Phase::AfterSoc { .. } => self.send_pres_mn(out),
            Phase::Chain { .. } | Phase::Polling { .. } => self.poll_from(next, Nanos::ZERO, out),
            Phase::Async { .. } => self.next_reduced_slot(out),
            Phase::Idle => {}
        }
    }

    pub(super) fn send_soc(&mut self, deadline: Instant, out: &mut dyn Port) {
        self.counters.cycles += 1;
        self.cycle.elapsed = self.cycle.elapsed.wrapping_add(1);
        // Nodes count the SoC frames of a round, so skipped cycles have no place in it.
        let number = self.counters.cycles - 1;
        let toggle = |cycles: u64| number.checked_div(cycles).is_some_and(|turn| turn % 2 == 1);
        let unix = (deadline + self.settings.epoch).0;
        let soc = Soc {
            multiplex_toggle: toggle(self.cycle.multiplex_cycles.into()),
            prescaler_toggle: toggle(self.cycle.prescaler.into()),
            net_time: NetTime {
                seconds: unix.div_euclid(1_000_000_000) as u32,
                nanoseconds: unix.rem_euclid(1_000_000_000) as u32,
            },
            relative_time_us: self.cycle.elapsed.wrapping_mul(self.period.0 as u64 / 1000),
        };
        let stamp = self.settings.stamp_soc.then_some(self.counters.cycles);
        self.sender.send_stamped(out, NodeId::BROADCAST, Body::Soc(soc), stamp);
    }

    fn send_pres_mn(&mut self, out: &mut dyn Port) {
        self.outputs.stage(&self.image);
        let mut ahead = wire_time(36);
        let Some((limit, pdo_version)) = self.cycle.pres_mn else {
            return self.poll_from(0, ahead, out);
        };
        let ready = self.state == NmtState::Operational;
        let pres = Body::Pres(Pres { state: self.state, ready, pdo_version, ..Pres::default() });
        let fill =
            |payload: &mut [u8]| self.outputs.fill_pres_mn(&self.peers, &self.image, payload);
        self.sender.send_payload(
            out,
            (NodeId::BROADCAST, Kind::Pres.multicast()),
            pres,
            limit,
            fill,
        );
        ahead += wire_time(limit);

        // The wait for members ends with their answers. Those on their way in or out get a pause.
        let (mut timeout, mut pause) = (None, None);
        let is_silent = |peer: &Peer| peer.link.time.is_some() && peer.poll.is_suspicious();
        let hurries = self.cycle.overran && self.peers.iter().any(is_silent);
        let most = if hurries { self.period / 4 } else { Nanos(i64::MAX) };
        for peer in &self.peers {
            let Some(start) = peer.link.latest() else { continue };
            let end = ahead + start + wire_time(peer.node.pres_limit);
            match peer.link.time {
                Some(_) => timeout = timeout.max(Some(end + peer.node.pres_timeout.min(most))),
                None => pause = pause.max(Some(end.min(self.period * 7 / 8))),
            }
        }
        let Some(longest) = timeout.max(pause) else { return self.poll_from(0, ahead, out) };
        let until = self.now + longest;
        self.cycle.wire_free = self.now + pause.unwrap_or_default();
        self.cycle.awaited = 0;
        for peer in self.peers.iter_mut().filter(|peer| peer.link.time.is_some()) {
            peer.poll.ask(self.now, until);
            self.cycle.awaited += 1;
        }
        (self.cycle.chain_asked, self.cycle.chain_took) = (self.now, Nanos::ZERO);
        let expected = self.now + self.cycle.chain_takes.min(self.period * 3 / 4);
        self.phase = Phase::Chain { asleep: Some(expected.min(until)), until };
    }

    /// `ahead` is the time on the wire of the frames already in the batch.
    fn poll_from(&mut self, first: usize, ahead: Nanos, out: &mut dyn Port) {
        let Some(index) = (first..self.peers.len()).find(|&index| self.is_polled_now(index)) else {
            return self.give_slot(out);
        };
        let share = self.period / 2 / self.peers.len() as i64;
        let peer = &mut self.peers[index];
        let hurries = self.cycle.overran && peer.poll.is_suspicious();
        let timeout =
            if hurries { share.min(peer.node.pres_timeout) } else { peer.node.pres_timeout };
        let preq = Preq {
            multiplexed: peer.node.schedule != Schedule::Polled,
            exception_acknowledge: peer.acknowledged,
            ready: self.state == NmtState::Operational && !peer.withheld,
            pdo_version: peer.node.preq_version,
            payload: &[],
        };
        let to = (peer.node.id, peer.mac.unwrap_or(Kind::Preq.multicast()));
        let fill = |payload: &mut [u8]| self.outputs.fill(peer, &self.image, payload);
        self.sender.send_payload(out, to, Body::Preq(preq), peer.node.preq_limit, fill);
        let frames = ahead + wire_time(peer.node.preq_limit) + wire_time(peer.node.pres_limit);
        let until = self.now + frames + timeout;
        peer.poll.ask(self.now, until);
        (self.phase, self.cycle.awaited) = (Phase::Polling { index, until }, 1);
    }

    #[inline]
    fn is_polled_now(&self, index: usize) -> bool {
        let peer = &self.peers[index];
        let round = u64::from(self.cycle.multiplex_cycles);
        match peer.node.schedule {
            Schedule::Chained | Schedule::AsyncOnly => false,
            Schedule::Polled => peer.step.exchanges_data(),
            Schedule::Multiplexed(cycle) => {
                peer.step.exchanges_data()
                    && (self.counters.cycles - 1) % round + 1 == u64::from(cycle)
            }
        }
    }

    /// Deals with what the last cycle left undone. `late` says that this one is.
    fn end_cycle(&mut self, late: bool, out: &mut dyn Port) {
        let (asked, until, next) = match self.phase {
            Phase::Idle | Phase::Async { .. } => {
                self.cycle.overran = false;
                self.overruns.clean();
                return self.close_slot();
            }
            Phase::AfterSoc { .. } => (self.now, Instant::NEVER, 0),
            Phase::Chain { until, .. } => (self.cycle.chain_asked, until, 0),
            Phase::Polling { index, until } => (self.peers[index].poll.asked, until, index + 1),
        };
        // A timeout longer than the cycle must still end in a loss.
        self.close_polls(self.now >= until || self.now - asked >= self.period * 3 / 4);
        let never_asked = matches!(self.phase, Phase::AfterSoc { .. });
        for index in next..self.peers.len() {
            if never_asked || self.is_polled_now(index) {
                self.peers[index].invalidate(&mut self.image);
            }
        }
        // Nodes commonly leave Operational after two cycles without one.
        self.send_soa(Soa::new(self.state, Service::NoService, NodeId::NONE), out);
        self.counters.overruns += 1;
        if !std::mem::replace(&mut self.cycle.overran, true) {
            self.announce(EventKind::Overrun);
        }
        if !late && !self.cycle.excused && self.overruns.error() {
            self.announce(EventKind::TooManyOverruns);
            self.start_over();
        }
    }
}
