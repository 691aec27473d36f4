//! PollResponse Chaining: a node's place in the chain, and the measuring that finds it.

use tactum_core::{Instant, Nanos};

use crate::wire::{NodeId, SyncRequest, SyncResponse};

/// When the chained nodes of a group answer the managing node's PRes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChainTiming {
    /// Each at its PResTime, as a wire shared with other devices requires.
    Timed,
    /// All in one batch, in chain order, for a wire without collisions. They report `delay` as
    /// the response time that they measured of each other.
    AtOnce { delay: Nanos },
}

impl ChainTiming {
    /// For the virtual wire: about the gap that Ethernet leaves.
    pub const MODELLED_DELAY: Nanos = Nanos::from_micros(1);
    pub const MODELLED: Self = Self::AtOnce { delay: Self::MODELLED_DELAY };
}

/// What the managing node has told one node.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chain {
    pub joined: bool,
    pub first_ns: Option<u32>,
    pub second_ns: Option<u32>,
    pub mn_delays_ns: [u32; 2],
    fall_back_ns: u32,
}

impl Chain {
    pub fn on_request(&mut self, request: &SyncRequest, may_join: bool) {
        self.first_ns = request.pres_time_first_ns.or(self.first_ns);
        self.second_ns = request.pres_time_second_ns.or(self.second_ns);
        self.mn_delays_ns = [
            request.mn_delay_first_ns.unwrap_or(self.mn_delays_ns[0]),
            request.mn_delay_second_ns.unwrap_or(self.mn_delays_ns[1]),
        ];
        self.fall_back_ns = request.fall_back_ns.unwrap_or(self.fall_back_ns);
        match request.chaining {
            Some(true) => self.joined = may_join && self.first_ns.is_some(),
            Some(false) => *self = Self::default(),
            None => {}
        }
    }

    pub fn response(&self, latency_ns: u32, overheard: Exchange) -> SyncResponse {
        SyncResponse {
            chaining: self.joined,
            latency_ns,
            sync_node: overheard.node,
            sync_delay_ns: overheard.delay_ns,
            pres_time_first_ns: self.first_ns,
            pres_time_second_ns: self.second_ns,
        }
    }

    #[inline]
    pub fn pres_time(&self) -> Option<Nanos> {
        self.first_ns.filter(|_| self.joined).map(|ns| Nanos(ns.into()))
    }

    pub fn fall_back(&self) -> Option<Nanos> {
        (self.joined && self.fall_back_ns != 0).then_some(Nanos(self.fall_back_ns.into()))
    }
}

/// A SyncRequest and its response.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Exchange {
    pub node: NodeId,
    pub delay_ns: u32,
}

/// The exchanges on the wire, which all nodes of a group hear alike.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Overheard {
    request: Option<(NodeId, Instant)>,
    /// The newest first, of two different nodes.
    last: [Exchange; 2],
}

impl Overheard {
    pub fn on_request(&mut self, node: NodeId, at: Instant) {
        // Without a response to the one before, nothing older may pass for a measurement.
        if self.request.replace((node, at)).is_some() {
            self.last = Default::default();
        }
    }

    pub fn on_response(&mut self, node: NodeId, at: Instant) {
        let Some((_, asked)) = self.request.take_if(|(asked, _)| *asked == node) else { return };
        if self.last[0].node != node {
            self.last[1] = self.last[0];
        }
        self.last[0] = Exchange { node, delay_ns: (at - asked).0.clamp(0, u32::MAX.into()) as u32 };
    }

    /// The last exchange of a node other than `listener`.
    pub fn by(&self, listener: NodeId) -> Exchange {
        self.last[usize::from(self.last[0].node == listener)]
    }
}
