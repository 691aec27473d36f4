//! Questions from ordinary threads to the cycle, which never waits for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rtrb::{Consumer, Producer, RingBuffer};
use tactum_powerlink::cn::ClientError;
use tactum_powerlink::mn::RequestError;
use tactum_powerlink::sdo::Failure;
use tactum_powerlink::wire::{Address, NodeId};

/// The capacity of [`Settings::new`](tactum_powerlink::mn::Settings::new), and the four bytes that
/// its client has room for besides.
const LONGEST_VALUE: usize = 65_536 + 4;
const BETWEEN_LOOKS: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AskError {
    #[error(transparent)]
    Refused(#[from] RequestError),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Sdo(#[from] Failure),
    #[error("the managing node has stopped")]
    Ended,
}

/// It travels there and back, so that the cycle neither allocates nor frees its buffer.
pub struct Transfer {
    pub client: NodeId,
    pub node: NodeId,
    pub address: Address,
    pub writes: bool,
    pub data: Vec<u8>,
    pub outcome: Result<(), AskError>,
}

impl Transfer {
    pub fn read(client: NodeId, node: NodeId, address: Address) -> Self {
        let data = Vec::with_capacity(LONGEST_VALUE);
        Self { client, node, address, writes: false, data, outcome: Ok(()) }
    }

    pub fn write(client: NodeId, node: NodeId, address: Address, data: &[u8]) -> Self {
        Self { client, node, address, writes: true, data: data.into(), outcome: Ok(()) }
    }

    /// Takes the client's outcome, and says whether there was one.
    pub fn ends_with(&mut self, outcome: Option<Result<&[u8], Failure>>) -> bool {
        let Some(outcome) = outcome else { return false };
        // The response to a write may carry data too, for which there is no room.
        if let (Ok(value), false) = (outcome, self.writes) {
            self.data.extend(value);
        }
        self.outcome = outcome.map(drop).map_err(AskError::from);
        true
    }
}

/// One end of a way there and back, with room for one thing.
pub struct Lane<Out, In> {
    outgoing: Producer<Out>,
    incoming: Consumer<In>,
    closed: Arc<AtomicBool>,
}

pub fn lane<A, B>() -> (Lane<A, B>, Lane<B, A>) {
    let (there, back, closed) = (RingBuffer::new(1), RingBuffer::new(1), Arc::default());
    let near = Lane { outgoing: there.0, incoming: back.1, closed: Arc::clone(&closed) };
    (near, Lane { outgoing: back.0, incoming: there.1, closed })
}

impl<Out, In> Lane<Out, In> {
    pub fn call(&mut self, question: Out) -> Result<In, AskError> {
        self.outgoing.push(question).map_err(|_| AskError::Ended)?;
        loop {
            let ended = self.incoming.is_abandoned() || self.closed.load(Ordering::Acquire);
            match self.take() {
                Some(answer) => return Ok(answer),
                None if ended => return Err(AskError::Ended),
                None => std::thread::sleep(BETWEEN_LOOKS),
            }
        }
    }

    #[inline]
    pub fn take(&mut self) -> Option<In> {
        self.incoming.pop().ok()
    }

    /// A caller waits for its answer before the next may ask, so every answer finds room.
    pub fn answer(&mut self, answer: Out) {
        let _ = self.outgoing.push(answer);
    }

    pub fn close(&self) {
        self.closed.store(true, Ordering::Release);
    }
}

impl Lane<Transfer, Transfer> {
    /// Waits for its end, and returns what was read.
    pub fn transfer(&mut self, transfer: Transfer) -> Result<Vec<u8>, AskError> {
        let Transfer { data, outcome, .. } = self.call(transfer)?;
        outcome.map(|()| data)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_response_makes_the_cycle_allocate() {
        let read = Transfer::read(NodeId::MN, NodeId(1), Address::CYCLE);
        let write = Transfer::write(NodeId::MN, NodeId(1), Address::CYCLE, &[0; 4]);
        for mut transfer in [read, write] {
            let room = transfer.data.capacity();
            assert!(transfer.ends_with(Some(Ok(&vec![0; 65_540]))));
            assert_eq!(transfer.data.capacity(), room);
        }
    }
}
