//! A node's process data: which outputs are live, and when they turn safe.

use tactum_core::{Instant, Nanos};

use crate::dictionary::{Address, Dictionary};
use crate::pdo::{Channel, Flow};
use crate::wire::{ErrorCode, NodeId};

#[derive(Clone, Debug)]
pub(super) struct ProcessData {
    /// The first `used` are mapped.
    receivers: Box<[Receiver]>,
    used: usize,
    pub transmit: Option<Channel>,
    /// Every channel's mapping could be compiled.
    pub is_sound: bool,
}

#[derive(Clone, Debug)]
struct Receiver {
    channel: Channel,
    /// Cycles between its source's frames, by the dictionary.
    round: u32,
    /// When valid data last came, or `None` while its outputs are safe.
    fed: Option<Instant>,
    /// So that a lasting fault is reported once.
    faulty: bool,
}

/// The process data of a PReq or PRes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Payload<'a> {
    /// As a channel names it.
    pub source: NodeId,
    pub received: Instant,
    pub ready: bool,
    pub version: u8,
    pub bytes: &'a [u8],
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Effect {
    pub applied: bool,
    pub made_safe: bool,
    pub invalid: bool,
    pub new_fault: Option<ErrorCode>,
    /// The fault that has ended a run of valid data.
    pub broke_off: Option<ErrorCode>,
}

impl Receiver {
    fn make_safe(&mut self, dictionary: &mut Dictionary) -> bool {
        self.channel.make_safe(dictionary);
        self.fed.take().is_some()
    }
}

impl ProcessData {
    pub fn new(dictionary: &Dictionary) -> Self {
        let receiver = |channel| Receiver { channel, round: 1, fed: None, faulty: false };
        Self {
            receivers: Channel::all(dictionary, Flow::Receive).into_iter().map(receiver).collect(),
            used: 0,
            transmit: Channel::all(dictionary, Flow::Transmit).into_iter().next(),
            is_sound: true,
        }
    }

    /// Takes over the dictionary's mappings. The outputs must be safe.
    pub fn compile(&mut self, dictionary: &Dictionary) {
        let number = |address| dictionary.number(address).unwrap_or(0) as u32;
        self.is_sound = self.transmit.as_mut().is_none_or(|pres| pres.compile(dictionary).is_ok());
        self.used = 0;
        for at in 0..self.receivers.len() {
            let receiver = &mut self.receivers[at];
            self.is_sound &= receiver.channel.compile(dictionary).is_ok();
            receiver.faulty = false;
            receiver.round = match number(Address::multiplex_cycle_of(receiver.channel.node().0)) {
                0 => 1,
                _ => number(Address::MULTIPLEX_CYCLES).max(1),
            };
            if !receiver.channel.is_empty() {
                self.receivers.swap(self.used, at);
                self.used += 1;
            }
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = NodeId> {
        self.receivers[..self.used].iter().map(|receiver| receiver.channel.node())
    }

    /// Only in Operational.
    #[inline]
    pub fn receive(&mut self, payload: Payload, dictionary: &mut Dictionary) -> Effect {
        let mut effect = Effect::default();
        for receiver in &mut self.receivers[..self.used] {
            let channel = &receiver.channel;
            let fault = if channel.node() != payload.source {
                continue;
            } else if !payload.ready {
                None
            } else if !channel.accepts_version(payload.version) {
                Some(ErrorCode::PDO_VERSION)
            } else if channel.unpack(payload.bytes, dictionary).is_err() {
                Some(ErrorCode::PDO_TOO_SHORT)
            } else {
                (receiver.fed, receiver.faulty) = (Some(payload.received), false);
                effect.applied = true;
                continue;
            };
            let was_live = receiver.make_safe(dictionary);
            effect.made_safe |= was_live;
            effect.broke_off = effect.broke_off.or(fault.filter(|_| was_live));
            effect.invalid |= fault.is_some();
            effect.new_fault = effect.new_fault.or(fault.filter(|_| !receiver.faulty));
            receiver.faulty |= fault.is_some();
        }
        effect
    }

    /// The source of live outputs that has been silent for too long. `longest` says how long that
    /// is for one that sends once in so many cycles.
    #[inline]
    pub fn starved(
        &self,
        now: Instant,
        preq_round: u32,
        longest: impl Fn(u32) -> Nanos,
    ) -> Option<NodeId> {
        let is_starved = |receiver: &&Receiver| {
            let is_preq = receiver.channel.node() == NodeId::NONE;
            let round = if is_preq { preq_round } else { receiver.round };
            receiver.fed.is_some_and(|fed| now - fed > longest(round))
        };
        self.receivers[..self.used].iter().find(is_starved).map(|receiver| receiver.channel.node())
    }

    /// Says whether any output was live.
    pub fn make_safe(&mut self, dictionary: &mut Dictionary) -> bool {
        let used = self.receivers[..self.used].iter_mut();
        used.fold(false, |live, receiver| live | receiver.make_safe(dictionary))
    }
}
