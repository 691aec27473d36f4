//! Process data for nodes without a plant, and the check that it arrives.
//!
//! The managing node changes every output in every cycle. Each controlled node computes its inputs
//! from the outputs that it has just received, so a bit that is wrong, misplaced or old in either
//! direction shows in the same cycle.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tactum_core::signal::SignalId;
use tactum_powerlink::cn::Application;
use tactum_powerlink::dictionary::Dictionary;
use tactum_powerlink::mn::ManagingNode;
use tactum_powerlink::network::{Network, NetworkImage, Schedule};
use tactum_powerlink::pdo::{Channel, Flow, SignalPlan};
use tactum_powerlink::wire::{MAX_PAYLOAD, NmtState, NodeId};

use super::Program;

/// What controlled nodes without a plant put in their inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Their defaults.
    Safe,
    /// The bytes of their outputs, one after the other.
    Mirror,
    /// What the managing node on the virtual wire checks.
    Checked,
}

/// Bytes that are zero do not count, and any one that changes changes it.
fn key(payload: &[u8], range: Range<usize>) -> u8 {
    let weighted = range.map(|at| payload[at].wrapping_mul((2 * at + 1) as u8));
    weighted.fold(0, u8::wrapping_add)
}

fn input_byte(node: NodeId, key: u8, at: usize) -> u8 {
    key.wrapping_add((at * 31 + node.index() * 7) as u8)
}

/// The application of a controlled node.
pub struct Echo {
    id: NodeId,
    answer: Answer,
    receive: Vec<Channel>,
    transmit: Option<Channel>,
    /// The bytes of the first mapped output and after the last.
    outputs: Range<usize>,
    compiled: bool,
    payload: Box<[u8; MAX_PAYLOAD]>,
}

impl Echo {
    pub fn new(id: NodeId, dictionary: &Dictionary, answer: Answer) -> Self {
        Self {
            id,
            answer,
            receive: Channel::all(dictionary, Flow::Receive),
            transmit: Channel::all(dictionary, Flow::Transmit).into_iter().next(),
            outputs: 0..0,
            compiled: false,
            payload: Box::new([0; MAX_PAYLOAD]),
        }
    }

    /// Puts the channel with the managing node's data first.
    fn compile(&mut self, dictionary: &Dictionary) {
        for channel in self.receive.iter_mut().chain(&mut self.transmit) {
            // A channel that is refused stays empty, and the node itself reports it.
            let _ = channel.compile(dictionary);
        }
        let is_own = |c: &Channel| !c.is_empty() && matches!(c.node(), NodeId::NONE | NodeId::MN);
        self.outputs = self.receive.iter().position(is_own).map_or(0..0, |own| {
            self.receive.swap(0, own);
            self.receive[0].start()..self.receive[0].size().min(MAX_PAYLOAD)
        });
    }
}

impl Application for Echo {
    fn inputs(&mut self, dictionary: &mut Dictionary) -> bool {
        if self.answer == Answer::Safe {
            return true;
        } else if !std::mem::replace(&mut self.compiled, true) {
            self.compile(dictionary);
        }
        let Some(transmit) = &self.transmit else { return true };
        let (payload, outputs) = (&mut self.payload[..], self.outputs.clone());
        if !outputs.is_empty() && self.receive[0].pack(dictionary, payload).is_err() {
            return false;
        }
        let size = transmit.size().min(MAX_PAYLOAD);
        if self.answer == Answer::Mirror {
            payload.copy_within(outputs.clone(), 0);
            payload[outputs.len().min(size)..size].fill(0);
        } else {
            let key = key(payload, outputs);
            (0..size).for_each(|at| payload[at] = input_byte(self.id, key, at));
        }
        transmit.unpack(payload, dictionary).is_ok()
    }

    fn state_changed(&mut self, _: NmtState) {
        self.compiled = false;
    }
}

/// How many answers of nodes were compared with what they had to be, and how many differed.
#[derive(Default)]
pub struct Tally {
    pub checked: AtomicU64,
    pub wrong: AtomicU64,
    /// Right for another cycle. Nodes drop old requests, so it takes a stall between reading a
    /// request and answering it, in two cycles running.
    pub stale: AtomicU64,
}

/// The managing node's side. It acknowledges every return, so it is for simulated nodes only.
pub struct Checker {
    nodes: Vec<Checked>,
    tick: u8,
    has_been_late: bool,
    payload: Box<[u8; MAX_PAYLOAD]>,
    tally: Arc<Tally>,
}

struct Checked {
    id: NodeId,
    /// With the first bit and the number of bits.
    inputs: Vec<(SignalId, u16, u8)>,
    outputs: SignalPlan,
    bytes: Range<usize>,
    /// Of the outputs since the node was last polled at the earliest, the newest first.
    keys: Vec<u8>,
    /// For how many cycles it has been getting the image's outputs.
    served: usize,
}

impl Checker {
    pub fn new(network: &Network, image: NetworkImage, tally: Arc<Tally>) -> Self {
        let nodes = network.nodes.iter().zip(image.nodes).map(|(node, plans)| {
            let inputs = plans.inputs.signals().zip(&node.inputs);
            let first = node.outputs.iter().map(|signal| usize::from(signal.bit_offset) / 8).min();
            let is_multiplexed = matches!(node.schedule, Schedule::Multiplexed(_));
            Checked {
                id: node.id,
                inputs: inputs.map(|(id, input)| (id, input.bit_offset, input.bit_len)).collect(),
                bytes: first.unwrap_or(0)..plans.outputs.size(),
                outputs: plans.outputs,
                keys: vec![0; if is_multiplexed { network.multiplex_cycles.into() } else { 1 }],
                served: 0,
            }
        });
        Self {
            nodes: nodes.collect(),
            tick: 0,
            has_been_late: false,
            payload: Box::new([0; MAX_PAYLOAD]),
            tally,
        }
    }
}

impl Checked {
    fn agrees(&self, mn: &ManagingNode, key: u8) -> bool {
        self.inputs.iter().all(|&(id, offset, len)| {
            let bytes =
                usize::from(offset / 8)..(usize::from(offset) + usize::from(len)).div_ceil(8);
            let wide = bytes
                .rev()
                .fold(0, |wide, at| wide << 8 | u128::from(input_byte(self.id, key, at)));
            let (expected, mask) = ((wide >> (offset % 8)) as u64, u64::MAX >> (64 - len));
            // The bits of a float may stand for no number, which is invalid.
            mn.image().get(id).is_none_or(|value| (value.to_bits() ^ expected) & mask == 0)
        })
    }
}

impl Program for Checker {
    fn cycle(&mut self, mn: &mut ManagingNode) {
        let (mut checked, mut wrong, mut stale) = (0, 0, 0);
        self.has_been_late =
            self.has_been_late || !mn.inputs_are_in() || mn.counters().pres_lost > 0;
        let comparable = mn.acknowledge(NodeId::BROADCAST) == 0 && mn.sends_the_image();
        self.tick = self.tick.wrapping_add(1);
        for node in &mut self.nodes {
            let is_valid = node.inputs.iter().any(|input| mn.image().get(input.0).is_some());
            node.served = if comparable && is_valid { node.served.saturating_add(1) } else { 0 };
            if node.served > node.keys.len() && mn.inputs_are_in() {
                checked += 1;
                if !node.keys.iter().any(|key| node.agrees(mn, *key)) {
                    let is_stale =
                        self.has_been_late && (0..=u8::MAX).any(|key| node.agrees(mn, key));
                    *(if is_stale { &mut stale } else { &mut wrong }) += 1;
                }
            }
            let (payload, bytes) = (&mut self.payload[..], node.bytes.clone());
            // Only the first byte takes odd steps, so that the changes do not cancel out in the key.
            let step = |at: usize| (2 * at + usize::from(at == bytes.start)) as u8;
            bytes.clone().for_each(|at| payload[at] = self.tick.wrapping_mul(step(at)) ^ at as u8);
            let _ = node.outputs.unpack(payload, mn.image_mut());
            payload[bytes.clone()].fill(0);
            let _ = node.outputs.pack(mn.image(), payload);
            node.keys.rotate_right(1);
            node.keys[0] = key(payload, bytes);
        }
        self.tally.checked.fetch_add(checked, Relaxed);
        self.tally.wrong.fetch_add(wrong, Relaxed);
        self.tally.stale.fetch_add(stale, Relaxed);
    }
}
