//! A port of the simulated wire.

use std::collections::VecDeque;

use tactum_core::Instant;
use tactum_core::port::{
    Filter, Port, PortCounters, PortError, Received, SendOptions, StampKind, Timestamp, Unsent,
};

use crate::hub::Hub;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SimConfig {
    pub filter: Filter,
    pub max_frame_len: usize,
    /// Frames in one flush.
    pub batch: usize,
    /// Frames on their way to the port or waiting to be read.
    pub backlog: usize,
}

impl Default for SimConfig {
    fn default() -> Self {
        Self { filter: Filter::All, max_frame_len: 1518, batch: 512, backlog: 4096 }
    }
}

/// Its timestamps are exact, and so of the kind `Hardware`. It keeps launch times as the `etf`
/// queueing discipline does, and drops a frame whose time has passed.
#[derive(Debug)]
pub struct SimPort {
    hub: Hub,
    number: usize,
    max_frame_len: usize,
    batch: usize,
    queued: Vec<(usize, SendOptions)>,
    outgoing: Vec<u8>,
    /// A copy, so that the hub is free while the receiver looks at it.
    incoming: Vec<u8>,
    stamps: VecDeque<(u64, Instant)>,
    counters: PortCounters,
}

impl SimPort {
    pub(crate) fn new(hub: Hub, number: usize, config: &SimConfig) -> Self {
        Self {
            hub,
            number,
            max_frame_len: config.max_frame_len,
            batch: config.batch,
            queued: Vec::with_capacity(config.batch),
            outgoing: vec![0; config.batch * config.max_frame_len],
            incoming: vec![0; config.max_frame_len],
            stamps: VecDeque::with_capacity(4 * config.batch),
            counters: PortCounters::default(),
        }
    }

    /// What the hub knows this port by.
    pub fn number(&self) -> usize {
        self.number
    }

    /// When the first unread frame arrives, or arrived.
    pub fn next_arrival(&self) -> Option<Instant> {
        self.hub.medium().taps[self.number].inbox.next_arrival()
    }

    fn take_arrived(&mut self) -> Option<Received<'_>> {
        let mut medium = self.hub.medium();
        let now = medium.now;
        let (at, frame) = medium.taps[self.number].inbox.pop(now)?;
        let copy = &mut self.incoming[..frame.len()];
        copy.copy_from_slice(frame);
        self.counters.received += 1;
        Some(Received { frame: copy, stamp: exact(at) })
    }
}

fn exact(at: Instant) -> Timestamp {
    Timestamp { at, kind: StampKind::Hardware }
}

impl Port for SimPort {
    fn queue(&mut self, len: usize, options: SendOptions) -> Result<&mut [u8], PortError> {
        PortError::check_len(len, self.max_frame_len)?;
        let index = self.queued.len();
        if index == self.batch {
            return Err(PortError::Full);
        }
        self.queued.push((len, options));
        Ok(&mut self.outgoing[index * self.max_frame_len..][..len])
    }

    fn for_each_queued(&self, each: &mut dyn FnMut(&[u8])) {
        for (index, &(len, _)) in self.queued.iter().enumerate() {
            each(&self.outgoing[index * self.max_frame_len..][..len]);
        }
    }

    fn flush(&mut self) -> Result<(), Unsent> {
        let mut medium = self.hub.medium();
        let frames = self.queued.len();
        if frames > 0 && !medium.taps[self.number].plugged {
            self.queued.clear();
            self.counters.unsent += frames as u64;
            return Err(Unsent { frames, cause: PortError::LinkDown });
        }
        self.counters.sent += frames as u64;
        for (index, (len, options)) in self.queued.drain(..).enumerate() {
            let departure = options.launch.unwrap_or(medium.now);
            if departure < medium.now {
                self.counters.launch_missed += 1;
                continue;
            }
            let frame = &self.outgoing[index * self.max_frame_len..][..len];
            medium.transmit(self.number, departure, frame);
            if self.stamps.len() < self.stamps.capacity() {
                self.stamps.extend(options.stamp.map(|token| (token, departure)));
            }
        }
        Ok(())
    }

    fn discard(&mut self) {
        self.queued.clear();
    }

    fn receive(
        &mut self,
        limit: usize,
        each: &mut dyn FnMut(Received<'_>),
    ) -> Result<usize, PortError> {
        Ok((0..limit).map_while(|_| self.take_arrived().map(&mut *each)).count())
    }

    fn transmit_stamps(&mut self, each: &mut dyn FnMut(u64, Timestamp)) {
        let now = self.hub.now();
        self.stamps.retain(|&(token, departure)| {
            if departure <= now {
                each(token, exact(departure));
            }
            departure > now
        });
    }

    fn counters(&mut self) -> PortCounters {
        PortCounters { dropped: self.hub.medium().taps[self.number].dropped, ..self.counters }
    }

    fn link_is_up(&mut self) -> bool {
        self.hub.medium().taps[self.number].plugged
    }
}

impl Drop for SimPort {
    fn drop(&mut self) {
        self.hub.medium().taps[self.number].close();
    }
}
