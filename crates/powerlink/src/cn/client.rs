//! A node's own SDO client, for the objects of other nodes and of the managing node.

use tactum_core::Instant;

use super::{Application, Node};
use crate::sdo::{Client, Failure, Refusal, Settings};
use crate::wire::{AbortCode, Address, Connection, NodeId, Sdo};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClientError {
    #[error("the node has no SDO client\nfix: give it one in its configuration")]
    Absent,
    #[error("{0} is not the id of another node\nfix: give one from 1 to 240")]
    NoSuchNode(NodeId),
    #[error(transparent)]
    Sdo(#[from] Refusal),
}

/// Two nodes have one connection between them, so it is closed after each request.
#[derive(Debug)]
pub(super) struct OwnClient {
    client: Client,
    server: NodeId,
    asked: Address,
    outcome: Option<Result<(), Failure>>,
    answer: Vec<u8>,
}

impl OwnClient {
    pub fn new(capacity: usize) -> Self {
        Self {
            client: Client::new(Settings { capacity, ..Settings::default() }),
            server: NodeId::NONE,
            asked: Address::default(),
            outcome: None,
            // A client always has room for one frame.
            answer: Vec::with_capacity(capacity + 1500),
        }
    }

    #[inline]
    pub fn wants_to_send(&self) -> bool {
        self.client.wants_to_send()
    }

    pub fn next_frame(&mut self, now: Instant) -> Option<(NodeId, Sdo<'_>)> {
        Some((self.server, self.client.next_frame(now)?))
    }

    /// Says whether the frame was for the client.
    pub fn on_sdo(&mut self, now: Instant, from: NodeId, sdo: &Sdo) -> bool {
        if from != self.server || !self.client.is_busy() {
            return false;
        }
        // It gives way, so that it never holds up its own configuration.
        if (sdo.sequence.rcon, sdo.sequence.scon) == (Connection::Closed, Connection::Initialising)
        {
            self.interrupt();
            return false;
        }
        self.client.on_sdo(now, sdo);
        self.collect();
        true
    }

    pub fn interrupt(&mut self) {
        if self.client.is_busy() {
            self.outcome =
                Some(Err(Failure { address: self.asked, code: AbortCode::DEVICE_STATE }));
        }
        self.client.reset();
    }

    fn collect(&mut self) {
        if let Some(outcome) = self.client.take_outcome() {
            self.answer.clear();
            self.outcome = Some(outcome.map(|data| self.answer.extend_from_slice(data)));
            self.client.close();
        }
    }
}

impl<A: Application> Node<A> {
    /// Starts a read. There is one request at a time, and it fails if that node turns to this
    /// one's server meanwhile.
    pub fn sdo_read(
        &mut self,
        now: Instant,
        node: NodeId,
        address: Address,
    ) -> Result<(), ClientError> {
        Ok(self.client_for(node, address)?.read(now, address)?)
    }

    pub fn sdo_write(
        &mut self,
        now: Instant,
        node: NodeId,
        address: Address,
        value: &[u8],
    ) -> Result<(), ClientError> {
        Ok(self.client_for(node, address)?.write(now, address, value)?)
    }

    /// The end of the last request, once: what was read, or nothing for a write. Ask in every
    /// cycle, since this also repeats lost frames and keeps the timeout.
    pub fn take_sdo_outcome(&mut self, now: Instant) -> Option<Result<&[u8], Failure>> {
        let own = self.client.as_mut()?;
        own.client.on_time(now);
        own.collect();
        Some(own.outcome.take()?.map(|()| &own.answer[..]))
    }

    fn client_for(&mut self, node: NodeId, address: Address) -> Result<&mut Client, ClientError> {
        let own = self.client.as_mut().ok_or(ClientError::Absent)?;
        if node == self.config.id || !(node.is_cn() || node == NodeId::MN) {
            return Err(ClientError::NoSuchNode(node));
        } else if own.client.is_busy() {
            return Err(Refusal::Busy.into());
        }
        (own.server, own.asked, own.outcome) = (node, address, None);
        Ok(&mut own.client)
    }
}
