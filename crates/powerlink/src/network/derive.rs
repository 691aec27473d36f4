//! From what a user wants to payload limits, chaining settings and SDO writes.

use tactum_core::Nanos;
use tactum_core::signal::Value;

use super::fallback::Fallback;
use super::{Network, Node, Schedule};
use crate::dictionary::{Address, GenericData, Write};
use crate::pdo::{Flow, MAX_PAYLOAD, MIN_PAYLOAD_LIMIT, Mapping, Signal};
use crate::wire::{LEAST_MTU, NodeId};

/// In 1F81: valid, sends a PRes, exists.
const MN_SENDS_PRES: u32 = 0x8000_1001;
/// In 1F81: valid, is a controlled node, exists.
const IS_CN: u32 = 0x8000_0003;

/// A node with its data laid out as if it were polled, and its name not yet in its signals'.
#[derive(Clone, Debug)]
pub(crate) struct Draft {
    pub node: Node,
    pub transmit: Vec<Mapping>,
    pub receive: Vec<Mapping>,
    /// What it takes from the PRes of other nodes.
    pub cross_traffic: Vec<(NodeId, Vec<Mapping>)>,
    /// They follow the derived settings and precede the mappings.
    pub parameters: Vec<Write>,
    pub soc_tolerance: Option<Nanos>,
    /// For lost SoC, SoA and PReq.
    pub threshold: u32,
    /// It has no device file, but is said to be a CiA 401 device.
    pub is_generic: bool,
}

/// What a listener has to know about a PRes.
struct Sender {
    id: NodeId,
    limit: u16,
    version: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UniformError {
    #[error("a network has 1 to 239 controlled nodes, not {0}\nfix: choose a number in that range")]
    Nodes(u8),
    #[error("{0} bytes do not fit in a frame, which holds 1490\nfix: use fewer bytes or nodes")]
    Payload(usize),
    #[error(
        "a cycle is a whole number of microseconds up to 4 s, which {0} is not\n\
         fix: give one such as `500us`"
    )]
    Cycle(Nanos),
}

impl Draft {
    pub fn new(node: Node) -> Self {
        let (transmit, receive, cross_traffic, parameters) = Default::default();
        Self {
            node,
            transmit,
            receive,
            cross_traffic,
            parameters,
            soc_tolerance: None,
            threshold: 80,
            is_generic: false,
        }
    }

    /// Maps the bytes of a generic device, as the signals `in1`, `out1` and so on.
    pub fn map_bytes(&mut self, data: GenericData) {
        self.is_generic |= data.flow == Flow::Receive;
        let (word, mappings, signals) = match data.flow {
            Flow::Transmit => ("in", &mut self.transmit, &mut self.node.inputs),
            Flow::Receive => ("out", &mut self.receive, &mut self.node.outputs),
        };
        *mappings = data.mappings();
        let signal = |byte: u16| Signal {
            name: format!("{word}{}", byte + 1),
            safe: Value::U8(0),
            bit_offset: byte * 8,
            bit_len: 8,
            object: mappings.get(usize::from(byte)).or(mappings.first()).map(|m| m.address),
        };
        *signals = (0..data.bytes).map(signal).collect();
    }

    fn finish(self, network: &Network, senders: &[Sender]) -> Node {
        let Self { node, transmit, receive, cross_traffic, parameters, .. } = &self;
        let own = NodeId(if node.schedule == Schedule::Chained { NodeId::MN.0 } else { 0 });
        let mut sources =
            std::iter::once((own, receive)).chain(cross_traffic.iter().map(|(id, m)| (*id, m)));
        let numbers: Vec<u8> = match &node.device {
            Some(device) => Flow::Receive.channels(device).collect(),
            None => (0..=cross_traffic.len() as u8).collect(),
        };
        let unused = Vec::new();
        let mut channels = Vec::new();
        for number in numbers {
            let (source, mappings) = sources.next().unwrap_or((NodeId(0), &unused));
            channels.push((Flow::Receive, number, source, mappings));
        }
        channels.push((Flow::Transmit, 0, NodeId(0), transmit));

        let (mut disable, mut map, mut enable) = (Vec::new(), Vec::new(), Vec::new());
        for (flow, number, source, mappings) in channels {
            if flow == Flow::Receive && !mappings.is_empty() {
                map.push(Write::new(flow.node_address(number), [source.0]));
                if let Some(sender) = senders.iter().find(|sender| sender.id == source) {
                    map.push(Write::new(flow.version_address(number), [sender.version]));
                }
            }
            if node.has_fixed_mapping(flow, number) {
                continue;
            }
            let count = flow.mapping_address(number, 0);
            disable.push(Write::new(count, [0]));
            for (sub, mapping) in (1..=u8::MAX).zip(mappings) {
                map.push(Write::new(
                    flow.mapping_address(number, sub),
                    mapping.to_bits().to_le_bytes(),
                ));
            }
            if !mappings.is_empty() {
                enable.push(Write::new(count, [mappings.len() as u8]));
            }
        }
        let settings = self.settings(network, senders);
        let (mut error_values, mut untold_safe_values) = (Vec::new(), Vec::new());
        for Fallback { safe, writes, instead } in self.fallbacks() {
            error_values.extend(writes);
            untold_safe_values.extend(instead.map(|_| safe));
        }
        // Only a device file can tell whether it has them.
        let guessed = error_values.iter().filter(|_| node.device.is_none());
        let optional_writes = guessed.map(|write| write.address).collect();
        let all = [disable, settings, parameters.clone(), error_values, map, enable].concat();
        let writes = all.into_iter().filter(|write| node.can_write(write.address)).collect();
        let listens_to = cross_traffic.iter().map(|(id, _)| *id).collect();
        let mut node =
            Node { writes, optional_writes, untold_safe_values, listens_to, ..self.node };
        node.renew_stamp();
        node
    }

    fn settings(&self, network: &Network, senders: &[Sender]) -> Vec<Write> {
        let node = &self.node;
        let word = |address, value: i64| Write::new(address, (value as u32).to_le_bytes());
        let half = |address, value: u16| Write::new(address, value.to_le_bytes());
        // A node that is never polled must not wait for a PReq.
        let preq_threshold = if node.schedule == Schedule::AsyncOnly { 0 } else { self.threshold };
        let mut writes = vec![
            word(Address::CYCLE, network.cycle.0 / 1000),
            word(Address::LOST_SOC_THRESHOLD, self.threshold.into()),
            word(Address::LOST_PREQ_THRESHOLD, preq_threshold.into()),
            word(Address::SOC_TOLERANCE, self.soc_tolerance.unwrap_or(network.cycle).0),
            half(Address::PREQ_LIMIT, node.preq_limit),
            half(Address::PRES_LIMIT, node.pres_limit),
        ];
        // Not every device has this counter, so only a description can tell.
        if node.device.is_some() {
            writes.push(word(Address::LOST_SOA_THRESHOLD, self.threshold.into()));
        }
        for (write, usual) in [
            (half(Address::ASYNC_MTU, network.async_mtu), LEAST_MTU.into()),
            (half(Address::PRESCALER, network.prescaler), 2),
            (Write::new(Address::MULTIPLEX_CYCLES, [network.multiplex_cycles]), 0),
        ] {
            let default =
                node.device.as_ref().and_then(|device| device.default_number(write.address));
            if write.number() != default.unwrap_or(usual) {
                writes.push(write);
            }
        }
        match (node.schedule, network.pres_mn_limit) {
            (Schedule::Multiplexed(cycle), _) => {
                writes.push(Write::new(Address::multiplex_cycle_of(node.id.0), [cycle]));
            }
            (Schedule::Chained, Some(limit)) => {
                writes.push(word(Address::assignment_of(NodeId::MN.0), MN_SENDS_PRES.into()));
                writes.push(half(Address::pres_limit_of(NodeId::MN.0), limit));
            }
            _ => {}
        }
        for Sender { id, limit, .. } in senders {
            if self.cross_traffic.iter().any(|(source, _)| source == id) {
                writes.push(word(Address::assignment_of(id.0), IS_CN.into()));
                writes.push(half(Address::pres_limit_of(id.0), *limit));
            }
        }
        writes
    }
}

impl Node {
    /// Whether its device file says that a channel's mapping cannot be changed.
    pub(crate) fn has_fixed_mapping(&self, flow: Flow, channel: u8) -> bool {
        [0, 1].iter().any(|sub| !self.can_write(flow.mapping_address(channel, *sub)))
    }
}

impl Network {
    pub const LONGEST_CYCLE: Nanos = Nanos::from_secs(4);

    /// Mandatory [generic](crate::dictionary::Device::generic) nodes with the ids from 1, whose
    /// signals are `cn1.in1`, `cn1.out1` and so on, a byte each.
    pub fn uniform(
        nodes: u8,
        cycle: Nanos,
        chained: bool,
        input_bytes: u16,
        output_bytes: u16,
    ) -> Result<Self, UniformError> {
        let outputs = usize::from(output_bytes) * if chained { nodes.into() } else { 1 };
        let largest = outputs.max(input_bytes.into());
        if !(1..=239).contains(&nodes) {
            return Err(UniformError::Nodes(nodes));
        } else if largest > MAX_PAYLOAD.into() {
            return Err(UniformError::Payload(largest));
        } else if !Self::is_valid_cycle(cycle) {
            return Err(UniformError::Cycle(cycle));
        }
        let schedule = if chained { Schedule::Chained } else { Schedule::Polled };
        let draft = |id| {
            let mut draft = Draft::new(Node { schedule, ..Node::new(NodeId(id)) });
            draft.map_bytes(GenericData { flow: Flow::Transmit, bytes: input_bytes });
            draft.map_bytes(GenericData { flow: Flow::Receive, bytes: output_bytes });
            draft
        };
        Ok(Self::new(cycle).with_nodes((1..=nodes).map(draft).collect()))
    }

    pub fn is_valid_cycle(cycle: Nanos) -> bool {
        cycle > Nanos::ZERO && cycle <= Self::LONGEST_CYCLE && cycle.0 % 1000 == 0
    }

    /// The caller has made sure that every payload fits in a frame.
    pub(crate) fn with_nodes(mut self, mut drafts: Vec<Draft>) -> Self {
        drafts.sort_by_key(|draft| draft.node.id.0);
        let limit = |bytes: usize| (bytes as u16).max(MIN_PAYLOAD_LIMIT);
        let mut chained_bytes = 0;
        for Draft { node, transmit, receive, .. } in &mut drafts {
            for signal in node.inputs.iter_mut().chain(&mut node.outputs) {
                signal.name = format!("{}.{}", node.name, signal.name);
            }
            node.pres_limit = limit(extent(transmit));
            if node.schedule == Schedule::Chained {
                let shift = chained_bytes as u16 * 8;
                chained_bytes += extent(receive);
                receive.iter_mut().for_each(|mapping| mapping.bit_offset += shift);
                node.outputs.iter_mut().for_each(|signal| signal.bit_offset += shift);
                self.pres_mn_limit = Some(limit(chained_bytes));
                self.pres_mn_version = node.preq_version;
            } else {
                node.preq_limit = limit(extent(receive));
            }
        }
        let senders: Vec<_> = drafts
            .iter()
            .map(|d| Sender {
                id: d.node.id,
                limit: d.node.pres_limit,
                version: d.node.pres_version,
            })
            .collect();
        self.nodes = drafts.into_iter().map(|draft| draft.finish(&self, &senders)).collect();
        self
    }
}

/// The payload bytes that mappings need.
pub(crate) fn extent(mappings: &[Mapping]) -> usize {
    mappings.iter().map(|mapping| mapping.end()).max().unwrap_or(0)
}
