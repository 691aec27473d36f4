//! A node's part in the asynchronous phase.

use tactum_core::Instant;
use tactum_core::ethernet::{HEADER_LEN, MIN_FRAME_LEN};

use super::chain::Exchange;
use super::ip::{self, Host, Packet, UdpPeer};
use super::objects::{Watched, Writes};
use super::{Application, Node};
use crate::dictionary::Address;
use crate::queue::QueueError;
use crate::wire::{
    Body, Features, MAX_FRAME_LEN, Message, NmtCommand, NmtRequest, NmtState, NodeId, Pending, Sdo,
    Service, Soa, Status,
};

/// An SDO client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Peer {
    Node(NodeId),
    Udp(UdpPeer),
}

impl<A: Application> Node<A> {
    /// Asks the managing node to give a command, or to fetch a node's Ident or StatusResponse.
    pub fn request(&mut self, command: NmtCommand, target: NodeId) -> Result<(), QueueError> {
        let mut frame = [0; MIN_FRAME_LEN];
        let request = Body::NmtRequest(NmtRequest { command, target, data: &[] });
        let len = self.write(NodeId::MN, request, &mut frame).unwrap_or_default();
        self.outgoing.push(Pending::NMT, &frame[..len])
    }

    /// Queues an ordinary Ethernet frame, from a TAP device say, for the asynchronous slot.
    pub fn send_ethernet(&mut self, frame: &[u8]) -> Result<(), QueueError> {
        let max = HEADER_LEN + usize::from(self.active.mtu);
        let outcome = match frame.len() {
            len if len > max => Err(QueueError::TooLong { len, max }),
            _ => self.outgoing.push(Pending::GENERIC, frame),
        };
        outcome.inspect_err(|_| self.counters.dropped_frames += 1)
    }

    /// The oldest frame that has arrived for the TAP device.
    pub fn take_ethernet(&mut self) -> Option<&[u8]> {
        self.to_tap.pop()
    }

    #[inline]
    pub(super) fn pending(&self) -> Pending {
        let queued = self.outgoing.pending();
        let asks = self.client.as_ref().is_some_and(|client| client.wants_to_send());
        match usize::from(queued.count) + self.sdo.waiting() + usize::from(asks) {
            count if count == 0 || queued.priority > Pending::GENERIC => queued,
            count => Pending { priority: Pending::GENERIC, count: count.min(7) as u8 },
        }
    }

    pub(super) fn message<'a>(&self, to: NodeId, body: Body<'a>) -> Message<'a> {
        Message { to, from: self.config.id, body }
    }

    fn write(&self, to: NodeId, body: Body, buffer: &mut [u8]) -> Option<usize> {
        self.message(to, body).write_frame(body.multicast(), self.config.mac, buffer).ok()
    }

    /// Writes the answer to an invitation, if there is one, and returns its length.
    pub(super) fn on_invitation(
        &mut self,
        now: Instant,
        soa: &Soa,
        overheard: Exchange,
        buffer: &mut [u8],
    ) -> Option<usize> {
        self.sdo.on_time(now);
        let body = match soa.service {
            Service::IdentRequest => Body::Ident(self.ident()),
            Service::StatusRequest => {
                self.signalling.on_status_request(soa.exception_reset, soa.exception_acknowledge);
                Body::Status(self.status())
            }
            Service::SyncRequest => {
                let is_ours = soa.sync.target_mac.is_none_or(|mac| mac == self.config.mac);
                if !is_ours || !self.active.features.contains(Features::CHAINING) {
                    return None;
                }
                let may_join = !matches!(self.state, NmtState::PreOperational1 | NmtState::Stopped);
                self.chain.on_request(&soa.sync, may_join);
                if self.state == NmtState::PreOperational2 {
                    self.deadline =
                        self.chain.fall_back().map_or(Instant::NEVER, |time| now + time);
                }
                Body::SyncResponse(self.chain.response(self.active.latency_ns, overheard))
            }
            Service::NmtRequestInvite if self.outgoing.pending().priority != Pending::NMT => {
                return None;
            }
            Service::NmtRequestInvite | Service::UnspecifiedInvite => {
                return self.write_waiting(now, buffer);
            }
            Service::NoService | Service::Other(_) => return None,
        };
        self.write(NodeId::BROADCAST, body, buffer)
    }

    fn status(&self) -> Status<'_> {
        Status {
            exception_new: self.signalling.new,
            exception_clear: self.signalling.clear,
            pending: self.pending(),
            state: self.state,
            static_errors: u64::from(self.number(Address::ERROR_REGISTER) as u8).to_le_bytes(),
            entries: self.signalling.shown.as_slice(),
        }
    }

    /// Writes the frame whose turn it is, and returns its length.
    pub(super) fn write_waiting(&mut self, now: Instant, buffer: &mut [u8]) -> Option<usize> {
        let queued = self.outgoing.pending();
        // The client sends little before it waits for an answer, so it shuts nothing out.
        if queued.priority <= Pending::GENERIC
            && let Some((to, sdo)) = self.client.as_mut().and_then(|client| client.next_frame(now))
        {
            let message = Message { to, from: self.config.id, body: Body::Sdo(sdo) };
            return message.write_frame(message.body.multicast(), self.config.mac, buffer).ok();
        }
        let queue_first = queued.priority > Pending::GENERIC || self.sdo_sent_last;
        self.sdo_sent_last = self.sdo.waiting() > 0 && !(queue_first && queued.count > 0);
        if !self.sdo_sent_last {
            let frame = self.outgoing.pop()?;
            let padded = buffer.get_mut(..frame.len().max(MIN_FRAME_LEN))?;
            padded.fill(0);
            padded[..frame.len()].copy_from_slice(frame);
            return Some(padded.len());
        }
        let host = self.host();
        let len = match self.sdo.next_frame(now)? {
            (Peer::Node(to), sdo) => {
                let message = Message { to, from: self.config.id, body: Body::Sdo(sdo) };
                message.write_frame(message.body.multicast(), host.mac, buffer).ok()
            }
            (Peer::Udp(peer), sdo) => {
                let message =
                    Message { to: NodeId::NONE, from: NodeId::NONE, body: Body::Sdo(sdo) };
                ip::write_udp(host, peer, buffer, |room| message.write(room).ok())
            }
        };
        if let Some(reset) = self.reset_due.take_if(|_| self.sdo.waiting() == 0) {
            self.reset(now, reset);
        }
        len
    }

    pub(super) fn on_sdo(&mut self, now: Instant, peer: Peer, sdo: &Sdo) {
        if self.state == NmtState::NotActive {
            return;
        } else if let (Peer::Node(from), Some(client)) = (peer, &mut self.client)
            && client.on_sdo(now, from, sdo)
        {
            return;
        }
        self.sdo.on_time(now);
        if sdo.command.is_some() {
            self.publish_status();
        }
        let is_running = matches!(self.state, NmtState::ReadyToOperate | NmtState::Operational);
        let mut objects =
            Watched { dictionary: &mut self.dictionary, is_running, writes: Writes::default() };
        self.sdo.on_sdo(now, peer, sdo, &mut objects);
        let writes = objects.writes;
        self.reset_due = writes.reset.or(self.reset_due);
        if writes.any {
            self.read_live_parameters();
        }
        if writes.mapping {
            self.remap();
        }
        if writes.storage {
            self.counters.stores += 1;
            self.application.parameters_stored(&self.dictionary);
        }
    }

    fn host(&self) -> Host {
        Host { mac: self.config.mac, ip: self.config.id.ip_address() }
    }

    /// Takes a packet for the node's IP address, and says whether that is the end of it.
    pub(super) fn on_packet(&mut self, now: Instant, packet: &Packet) -> bool {
        if let Packet::Sdo { from, datagram } = *packet {
            if let Ok(Message { body: Body::Sdo(sdo), .. }) = Message::parse(datagram) {
                self.on_sdo(now, Peer::Udp(from), &sdo);
            }
            return true;
        }
        if self.config.tap {
            return false;
        }
        let mut reply = [0; MAX_FRAME_LEN];
        if let Some(len) = packet.write_reply(self.host(), &mut reply) {
            // A refusal is counted, and the sender will ask again.
            let _ = self.send_ethernet(&reply[..len]);
        }
        true
    }

    pub(super) fn pass_to_tap(&mut self, frame: &[u8]) {
        if self.to_tap.push(Pending::GENERIC, frame).is_err() {
            self.counters.dropped_frames += 1;
        }
    }
}
