//! Puts frames into a port's batch.

use tactum_core::ethernet::MacAddress;
use tactum_core::port::{Port, SendOptions};

use crate::wire::{Body, MAX_FRAME_LEN, Message, NodeId};

#[derive(Debug)]
pub(super) struct Sender {
    mac: MacAddress,
    buffer: Box<[u8; MAX_FRAME_LEN]>,
    pub refused: u64,
}

impl Sender {
    pub fn new(mac: MacAddress) -> Self {
        Self { mac, buffer: Box::new([0; MAX_FRAME_LEN]), refused: 0 }
    }

    pub fn send(&mut self, out: &mut dyn Port, to: NodeId, body: Body) {
        self.send_stamped(out, to, body, None);
    }

    pub fn send_stamped(&mut self, out: &mut dyn Port, to: NodeId, body: Body, stamp: Option<u64>) {
        let message = Message { to, from: NodeId::MN, body };
        let written = message.write_frame(body.multicast(), self.mac, &mut *self.buffer);
        self.queue(out, written.ok(), SendOptions { stamp, ..SendOptions::default() });
    }

    pub fn send_payload(
        &mut self,
        out: &mut dyn Port,
        (to, mac): (NodeId, MacAddress),
        body: Body,
        size: u16,
        fill: impl FnOnce(&mut [u8]),
    ) {
        let message = Message { to, from: NodeId::MN, body };
        let written = message.write_frame_with(mac, self.mac, &mut *self.buffer, size.into(), fill);
        self.queue(out, written.ok(), SendOptions::default());
    }

    fn queue(&mut self, out: &mut dyn Port, len: Option<usize>, options: SendOptions) {
        let queued = len.is_some_and(|len| out.queue_copy(&self.buffer[..len], options).is_ok());
        self.refused += u64::from(!queued);
    }
}
