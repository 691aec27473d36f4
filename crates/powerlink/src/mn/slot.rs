//! The asynchronous slot, and who gets it.
//!
//! Of the classes that want it, the one whose wait times its weight is greatest wins. Within a
//! class the nodes take turns. So what is urgent goes first, and nothing waits for ever.

use tactum_core::port::{Port, SendOptions};
use tactum_core::{Instant, Nanos};

use super::ManagingNode;
use super::boot::SETTLING_CYCLES;
use super::cycle::Phase;
use super::peer::Step;
use crate::wire::{
    BYTE_TIME, Body, Command, ErrorCode, NmtCommand, NodeId, Pending, Service, Soa, SyncRequest,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Command,
    NmtRequest,
    Sync,
    /// A StatusRequest that something waits for.
    Status,
    /// A frame of one of our SDO clients.
    Client,
    Invite,
    Server,
    Ethernet,
    Ident,
    /// A StatusRequest to a node that has no PRes to show that it is there.
    Watch,
    Survey,
}

const WEIGHTS: [(Class, u64); 11] = [
    (Class::Command, 16),
    (Class::NmtRequest, 16),
    (Class::Sync, 8),
    (Class::Status, 4),
    (Class::Client, 4),
    (Class::Invite, 4),
    (Class::Server, 4),
    (Class::Ethernet, 3),
    (Class::Ident, 1),
    (Class::Watch, 1),
    (Class::Survey, 1),
];
pub(super) const CLASSES: usize = WEIGHTS.len();
/// The slots that each step of a node's own priority puts it ahead by.
const PRIORITY_LEAD: i64 = 4;
/// In the reduced cycle, what nodes get to take in a frame of ours before the next SoA.
const OWN_FRAME_PAUSE: Nanos = Nanos::from_micros(50);

#[derive(Debug, Default)]
pub(super) struct Rota {
    slot: u64,
    served: [u64; CLASSES],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Invited {
    pub index: usize,
    pub service: Service,
}

/// By class, the node whose turn it is and its rank, the lowest first.
#[derive(Default)]
struct Candidates([Option<(i64, usize)>; CLASSES]);

impl Candidates {
    #[inline]
    fn offer(&mut self, class: Class, rank: i64, index: usize) {
        let best = &mut self.0[class as usize];
        if best.is_none_or(|(best, _)| rank < best) {
            *best = Some((rank, index));
        }
    }
}

impl ManagingNode {
    pub(super) fn next_reduced_slot(&mut self, out: &mut dyn Port) {
        self.close_slot();
        if !self.leave_reduced_cycle() {
            self.give_slot(out);
        }
    }

    /// Takes note of an invitation that has had no answer.
    pub(super) fn close_slot(&mut self) {
        let phase = std::mem::replace(&mut self.phase, Phase::Idle);
        let Phase::Async { invited: Some(Invited { index, service }), .. } = phase else { return };
        let peer = &mut self.peers[index];
        match service {
            Service::IdentRequest => peer.idents_missed = peer.idents_missed.saturating_add(1),
            Service::StatusRequest => self.on_silence(index),
            _ => {}
        }
    }

    /// Ends the slot early if `answers` says that a frame is the one that was invited.
    pub(super) fn on_answer(&mut self, answers: impl FnOnce(Invited) -> bool) {
        if matches!(self.phase, Phase::Async { invited: Some(invited), .. } if answers(invited)) {
            self.phase = Phase::Async { until: self.now, invited: None };
        }
    }

    pub(super) fn give_slot(&mut self, out: &mut dyn Port) {
        self.phase = Phase::Async { until: self.now + self.tick(), invited: None };
        self.serve_transfers();
        self.retry_unanswered_join();
        let choice = if self.opening > 0 { None } else { self.choose() };
        let Some((class, index)) = choice else {
            self.send_soa(Soa::new(self.state, Service::NoService, NodeId::NONE), out);
            if self.opening > 0 {
                self.open();
            }
            return;
        };
        let (now, again) = (self.now, self.now + self.tick());
        let settled = now + self.tick() * SETTLING_CYCLES.into();
        let peer = &mut self.peers[index];
        match class {
            Class::Command => self.send_command(index, out),
            Class::Sync => {
                let request = self.sync_request(index);
                self.invite(index, Service::SyncRequest, request, out);
            }
            Class::NmtRequest | Class::Invite => {
                peer.pending.count = peer.pending.count.saturating_sub(1);
                let is_nmt = class == Class::NmtRequest;
                let service =
                    if is_nmt { Service::NmtRequestInvite } else { Service::UnspecifiedInvite };
                self.invite(index, service, SyncRequest::default(), out);
            }
            Class::Status | Class::Watch => {
                peer.status_asked = true;
                // Only a node that has been identified is asked until it answers.
                if peer.mac.is_none() {
                    peer.status_due = Instant::NEVER;
                } else {
                    peer.watch_due = settled;
                    if class == Class::Status {
                        peer.status_due = again;
                    }
                }
                self.invite(index, Service::StatusRequest, SyncRequest::default(), out);
            }
            Class::Ident => {
                if peer.step == Step::Resting {
                    peer.step = Step::Searching;
                }
                peer.ident_asked = true;
                peer.ident_due =
                    if peer.step == Step::Searching { settled } else { Instant::NEVER };
                self.invite(index, Service::IdentRequest, SyncRequest::default(), out);
            }
            Class::Survey => self.ask_next_stranger(out),
            Class::Client => {
                self.invite_self(Service::UnspecifiedInvite, out);
                self.send_client_frame(index, out);
            }
            Class::Server => {
                self.invite_self(Service::UnspecifiedInvite, out);
                if let Some((to, sdo)) = self.transfers.server.next_frame(now) {
                    self.sender.send(out, to, Body::Sdo(sdo));
                }
            }
            Class::Ethernet => {
                self.invite_self(Service::UnspecifiedInvite, out);
                let queued =
                    self.ethernet_out.pop().map(|f| out.queue_copy(f, SendOptions::default()));
                self.sender.refused += u64::from(queued != Some(Ok(())));
            }
        }
    }

    fn choose(&mut self) -> Option<(Class, usize)> {
        let mut candidates = Candidates::default();
        let mut first_joining = None;
        for (index, peer) in self.peers.iter().enumerate() {
            let mut offer = |class: Class, lead: i64| {
                candidates.offer(class, peer.served[class as usize] as i64 - lead, index);
            };
            // Nothing else is asked of it until it has been told.
            if peer.command.is_some() || peer.link.leaving {
                offer(Class::Command, 0);
                continue;
            }
            match peer.pending {
                Pending { count: 0, .. } if self.now >= peer.status_due => offer(Class::Status, 0),
                Pending { count: 0, .. } => {}
                Pending { priority, .. } => {
                    let class =
                        if priority == Pending::NMT { Class::NmtRequest } else { Class::Invite };
                    offer(class, i64::from(priority) * PRIORITY_LEAD);
                    if self.now >= peer.status_due && peer.step.is_configured() {
                        offer(Class::Status, 0);
                    }
                }
            }
            if self.now >= peer.watch_due {
                offer(Class::Watch, 0);
            }
            if self.now >= peer.ident_due {
                offer(Class::Ident, 0);
            }
            if first_joining.is_none() && peer.is_about_to_join() {
                first_joining = Some(index);
            }
        }
        for index in self.transfers.wanting_to_send() {
            let rank = self.peers[index].served[Class::Client as usize];
            candidates.offer(Class::Client, rank as i64, index);
        }
        if let Some(index) = self.sync_target(first_joining) {
            candidates.offer(Class::Sync, 0, index);
        }
        for (class, wanted) in [
            (Class::Command, !self.commands.is_empty()),
            (Class::Server, self.transfers.server.waiting() > 0),
            (Class::Ethernet, !self.ethernet_out.is_empty()),
            (Class::Survey, self.survey.is_under_way()),
        ] {
            if wanted {
                // The visitor has no command of its own, and so takes the turns of the others.
                let index = self.visitor();
                candidates.offer(class, self.peers[index].served[class as usize] as i64, index);
            }
        }

        let rota = &mut self.rota;
        rota.slot += 1;
        let claim = |&(class, weight): &(Class, u64)| {
            let Some((_, index)) = candidates.0[class as usize] else {
                rota.served[class as usize] = rota.slot;
                return None;
            };
            Some(((rota.slot - rota.served[class as usize]) * weight, class, index))
        };
        let (_, class, index) = WEIGHTS.iter().rev().filter_map(claim).max_by_key(|c| c.0)?;
        rota.served[class as usize] = rota.slot;
        self.peers[index].served[class as usize] = rota.slot;
        Some((class, index))
    }

    fn send_command(&mut self, index: usize, out: &mut dyn Port) {
        let settled = self.now + self.tick() * SETTLING_CYCLES.into();
        let peer = &mut self.peers[index];
        if std::mem::take(&mut peer.link.leaving) {
            peer.link.may_answer = false;
            let leave = SyncRequest { chaining: Some(false), ..SyncRequest::default() };
            self.invite(index, Service::SyncRequest, leave, out);
        } else if let Some((command, reason)) = peer.command.take() {
            peer.commanded = Some((peer.commanded.map_or(self.now, |(first, _)| first), self.now));
            if command.is_reset() {
                peer.ident_due = peer.ident_due.max(settled);
            }
            let to = peer.node.id;
            self.command_now(to, command, reason, out);
        } else if let Some((to, command)) = self.commands.pop_front() {
            self.command_now(to, command, None, out);
        }
    }

    pub(super) fn command_now(
        &mut self,
        to: NodeId,
        command: NmtCommand,
        reason: Option<ErrorCode>,
        out: &mut dyn Port,
    ) {
        self.invite_self(Service::NmtRequestInvite, out);
        let data = &reason.map_or(0, |code| code.0).to_le_bytes();
        self.sender.send(out, to, Body::Command(Command { command, data }));
    }

    fn invite(&mut self, index: usize, service: Service, sync: SyncRequest, out: &mut dyn Port) {
        let peer = &self.peers[index];
        let soa = Soa {
            exception_acknowledge: peer.acknowledged,
            exception_reset: peer.step == Step::RaisingEr,
            sync,
            ..Soa::new(self.state, service, peer.node.id)
        };
        self.send_soa(soa, out);
        let until = self.now + self.async_timeout + self.longest_frame();
        self.phase = Phase::Async { until, invited: Some(Invited { index, service }) };
    }

    fn invite_self(&mut self, service: Service, out: &mut dyn Port) {
        self.send_soa(Soa::new(self.state, service, NodeId::MN), out);
        let until = self.now + OWN_FRAME_PAUSE + self.longest_frame();
        self.phase = Phase::Async { until, invited: None };
    }

    pub(super) fn longest_frame(&self) -> Nanos {
        BYTE_TIME * self.transfers.mtu.into()
    }

    pub(super) fn send_soa(&mut self, soa: Soa, out: &mut dyn Port) {
        self.sender.send(out, NodeId::BROADCAST, Body::Soa(soa));
    }
}
