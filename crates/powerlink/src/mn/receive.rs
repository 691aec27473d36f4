//! Sorts the frames that come in.

use tactum_core::Instant;
use tactum_core::ethernet::{Header, MacAddress};

use super::{EventKind, ManagingNode};
use crate::wire::{Body, ETHER_TYPE, Message, NmtState, NodeId, Pending, Service};

impl ManagingNode {
    pub(super) fn receive(&mut self, received: Instant, frame: &[u8]) {
        let Some((header, payload)) = Header::parse(frame) else {
            self.counters.malformed += 1;
            return;
        };
        if header.source == self.settings.mac || self.is_stopped() {
            return;
        }
        self.now = self.now.max(received);
        if header.ether_type != ETHER_TYPE {
            return self.on_ethernet(header.destination, frame);
        }
        let Ok(Message { to, from, body }) = Message::parse(payload) else {
            self.counters.malformed += 1;
            return;
        };
        if from.is_mn() && matches!(body, Body::Soc(_) | Body::Soa(_) | Body::Preq(_) | Body::Amni)
        {
            return self.on_rival(header.source);
        }
        if let Body::Ident(ident) = &body {
            self.note_stranger(from, header.source, ident);
        }
        let Some(index) = self.index_of(from).filter(|_| self.state != NmtState::NotActive) else {
            return;
        };
        if let Some(first) = self.peers[index].mac.filter(|mac| *mac != header.source) {
            if !std::mem::replace(&mut self.peers[index].conflict_reported, true) {
                self.emit(index, EventKind::AddressConflict { first, second: header.source });
            }
            return;
        }
        if let Body::Pres(pres) = &body {
            return self.on_pres(index, received, pres);
        }
        self.on_answer(|invited| invited.index == index && answers(&body, invited.service));
        match body {
            Body::Ident(ident) => self.on_ident(index, header.source, &ident),
            Body::Status(status) => self.on_status(index, &status),
            Body::SyncResponse(response) => self.on_sync_response(index, &response),
            Body::Sdo(sdo) if to == NodeId::MN => self.on_sdo(index, &sdo),
            Body::NmtRequest(request) => self.on_nmt_request(index, &request),
            _ => {}
        }
    }

    fn on_ethernet(&mut self, destination: MacAddress, frame: &[u8]) {
        self.on_answer(|invited| invited.service == Service::UnspecifiedInvite);
        if destination == self.settings.mac || destination.is_multicast() {
            // Without a TAP device nobody takes them, and the queue stays full.
            let _ = self.ethernet_in.push(Pending::GENERIC, frame);
        }
    }
}

/// A late answer to an earlier invitation must not end the slot of the present one.
fn answers(body: &Body, service: Service) -> bool {
    match body {
        Body::Ident(_) => service == Service::IdentRequest,
        Body::Status(_) => service == Service::StatusRequest,
        Body::SyncResponse(_) => service == Service::SyncRequest,
        _ => matches!(service, Service::UnspecifiedInvite | Service::NmtRequestInvite),
    }
}
