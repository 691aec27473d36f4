//! The managing node's PDO channels in a CDC, as signals.

use tactum_config::Diagnostics;
use tactum_core::signal::ScalarType::{self, F32, I8, I16, I32, I64, U8, U16, U32, U64};

use super::REGENERATE;
use super::entries::Settings;
use super::xap::Names;
use crate::dictionary::{Address, Field, Write};
use crate::files::layout::{ChannelSetting, make_unique, signal, unsigned_fields};
use crate::network::{Network, Node, Schedule};
use crate::pdo::{Flow, MAX_PAYLOAD, MIN_PAYLOAD_LIMIT, Mapping, Signal};
use crate::wire::NodeId;

const SENDS_PRES: u32 = 1 << 12;
const SUB_INDICES: usize = 252;
const FIRST_SENT: u16 = 0xA000;
const FIRST_RECEIVED: u16 = 0xA480;
/// Where each type's view of a process image starts, from the first index of the image.
const VIEWS: [(u16, ScalarType); 9] = [
    (0x000, I8),
    (0x040, U8),
    (0x0C0, I16),
    (0x100, U16),
    (0x1C0, I32),
    (0x200, U32),
    (0x240, F32),
    (0x400, I64),
    (0x440, U64),
];

pub fn add(
    network: &mut Network,
    settings: &Settings,
    names: Option<&Names>,
    found: &mut Diagnostics,
) {
    let channels = |flow| ChannelSetting::all(flow, |address| settings.number(address));
    let is_chained = |node: &Node| node.schedule == Schedule::Chained;
    let (sent, received) = (channels(Flow::Transmit), channels(Flow::Receive));
    let is_pres_mn = |channel: &ChannelSetting| matches!(channel.node, None | Some(0 | 240));
    let announced =
        settings.word(0x1F81, NodeId::MN.0).is_some_and(|flags| flags & SENDS_PRES != 0);
    if announced || network.nodes.iter().any(is_chained) {
        let mapped = sent.iter().filter(|c| is_pres_mn(c)).map(|c| c.size() as u64).max();
        let limit = settings.number(Address::PRES_LIMIT).or(mapped).unwrap_or(0);
        network.pres_mn_limit =
            Some(limit.clamp(MIN_PAYLOAD_LIMIT.into(), MAX_PAYLOAD.into()) as u16);
    }
    let mut reader = Reader { settings, names, found, named: 0 };
    for channel in &received {
        reader.add_inputs(network, channel);
    }
    for channel in &sent {
        match is_pres_mn(channel) {
            true => reader.add_pres_mn(network, channel),
            false => reader.add_preq(network, channel),
        }
    }
    if let Some(names) = names.filter(|_| reader.named == 0 && !received.is_empty()) {
        let fix = "put the xap.xml that was generated with this CDC beside it";
        found.push(names.file.warning("names none of the CDC's signals", fix));
    }
    for at in 0..network.nodes.len() {
        check_listening(network, at, settings, found);
    }
    for node in &mut network.nodes {
        number_unnamed(&mut node.inputs, &format!("{}.in", node.name));
        number_unnamed(&mut node.outputs, &format!("{}.out", node.name));
    }
    number_unnamed(&mut network.broadcast, "mn.out");
    let of_nodes =
        network.nodes.iter_mut().flat_map(|node| node.inputs.iter_mut().chain(&mut node.outputs));
    make_unique(of_nodes.chain(&mut network.broadcast));
}

struct Reader<'a> {
    settings: &'a Settings<'a>,
    names: Option<&'a Names>,
    found: &'a mut Diagnostics,
    /// How many mappings `names` knew.
    named: usize,
}

impl Reader<'_> {
    fn add_inputs(&mut self, network: &mut Network, channel: &ChannelSetting) {
        let own = |node: &Node| ChannelSetting::of_writes(Flow::Transmit, &node.writes);
        let address = Flow::Receive.node_address(channel.number);
        let node = network.nodes.iter_mut().find(|node| match channel.node {
            Some(id) => node.id.0 == id,
            // Old files rely on defaults that were compiled into their managing node.
            None => {
                node.inputs.is_empty() && own(node).iter().any(|sent| sent.size() == channel.size())
            }
        });
        let Some(node) = node else { return self.no_node(Flow::Receive, channel) };
        if channel.node.is_none() {
            let cause = format!(
                "{address} is not set; the channel is taken for node {}, whose PRes has the same {} bytes",
                node.id,
                channel.size()
            );
            let fix = format!("set {address} if another node is meant");
            self.found.push(self.settings.warning(
                Flow::Receive.mapping_address(channel.number, 0),
                cause,
                fix,
            ));
        }
        let mut signals = self.signals(Flow::Receive, channel, node.pres_limit);
        let sent = own(node);
        signals.iter_mut().for_each(|signal| signal.object = object_at(sent.iter(), signal));
        node.inputs.extend(signals);
        node.pres_version = channel.version;
    }

    fn add_preq(&mut self, network: &mut Network, channel: &ChannelSetting) {
        let is_target = |node: &&mut Node| Some(node.id.0) == channel.node;
        let Some(node) = network.nodes.iter_mut().find(is_target) else {
            return self.no_node(Flow::Transmit, channel);
        };
        if matches!(node.schedule, Schedule::Chained | Schedule::AsyncOnly) {
            let cause =
                format!("outputs are mapped into a PReq for node {}, which gets none", node.id);
            let address = Flow::Transmit.node_address(channel.number);
            return self.found.push(self.settings.error(address, cause, REGENERATE));
        }
        let mut signals = self.signals(Flow::Transmit, channel, node.preq_limit);
        let taken = receiving(node, 0);
        signals.iter_mut().for_each(|signal| signal.object = object_at(taken.iter(), signal));
        node.outputs.extend(signals);
        node.preq_version = channel.version;
    }

    fn add_pres_mn(&mut self, network: &mut Network, channel: &ChannelSetting) {
        let Some(limit) = network.pres_mn_limit else {
            return self.no_node(Flow::Transmit, channel);
        };
        network.pres_mn_version = channel.version;
        let chained = network.nodes.iter_mut().filter(|node| node.schedule == Schedule::Chained);
        let mut takers: Vec<_> =
            chained.map(|node| (receiving(node, NodeId::MN.0), node)).collect();
        for signal in self.signals(Flow::Transmit, channel, limit) {
            let taker = takers
                .iter_mut()
                .find_map(|(taken, node)| Some((object_at(taken.iter(), &signal)?, node)));
            match taker {
                Some((object, node)) => {
                    node.outputs.push(Signal { object: Some(object), ..signal })
                }
                None => network.broadcast.push(signal),
            }
        }
    }

    fn no_node(&mut self, flow: Flow, channel: &ChannelSetting) {
        let (mapping, node) =
            (flow.mapping_address(channel.number, 0), flow.node_address(channel.number));
        let cause = format!("{mapping} maps data, but {node} names no node of the network");
        self.found.push(self.settings.error(mapping, cause, REGENERATE));
    }

    /// Signals that `xap.xml` does not name have an empty name for now.
    fn signals(&mut self, flow: Flow, channel: &ChannelSetting, limit: u16) -> Vec<Signal> {
        let mut signals = Vec::new();
        let mut bits = 0;
        for (sub, mapping) in &channel.mappings {
            bits += usize::from(mapping.bit_len);
            if mapping.end().max(bits / 8) > limit.into() {
                let at = flow.mapping_address(channel.number, *sub);
                let end = mapping.end().max(bits / 8);
                let cause = format!(
                    "the mapping in {at} needs {end} bytes, but the payload limit is {limit}"
                );
                self.found.push(self.settings.error(
                    at,
                    cause,
                    "raise the payload limit, or map less",
                ));
                break;
            }
            let fields = self.fields(*mapping);
            signals.extend(fields.iter().map(|field| signal(field, mapping.bit_offset, None)));
        }
        signals
    }

    fn fields(&mut self, mapping: Mapping) -> Vec<Field> {
        let bit_len = u32::from(mapping.bit_len);
        let variable = variable(mapping.address);
        let named = self
            .names
            .zip(variable)
            .map(|(names, (is_sent, _, byte))| names.within(is_sent, byte * 8, bit_len));
        match (named.filter(|fields| !fields.is_empty()), variable) {
            (Some(fields), _) => {
                self.named += 1;
                fields
            }
            (None, Some((_, scalar_type, _))) if bit_len <= scalar_type.bits() => {
                vec![Field { name: String::new(), scalar_type, bit_offset: 0, bit_len }]
            }
            _ => {
                let unnamed = |field| Field { name: String::new(), ..field };
                unsigned_fields("", 0, bit_len).into_iter().map(unnamed).collect()
            }
        }
    }
}

/// Whether an object lies in the image that is meant to be sent, its type, and its byte in there.
fn variable(address: Address) -> Option<(bool, ScalarType, usize)> {
    let is_sent = address.index < FIRST_RECEIVED;
    let within = address.index.checked_sub(if is_sent { FIRST_SENT } else { FIRST_RECEIVED })?;
    let (start, scalar_type) =
        VIEWS.iter().find(|(start, _)| (*start..start + 0x40).contains(&within))?;
    let element =
        usize::from(within - start) * SUB_INDICES + usize::from(address.sub.checked_sub(1)?);
    Some((is_sent, *scalar_type, element * scalar_type.bits() as usize / 8))
}

/// The channels in which a node takes data from `source`.
fn receiving(node: &Node, source: u8) -> Vec<ChannelSetting> {
    let mut channels = ChannelSetting::of_writes(Flow::Receive, &node.writes);
    channels.retain(|channel| channel.node.unwrap_or(0) == source);
    channels
}

fn object_at<'a>(
    channels: impl Iterator<Item = &'a ChannelSetting>,
    signal: &Signal,
) -> Option<Address> {
    let covers =
        |m: &Mapping| signal.bit_offset.checked_sub(m.bit_offset).is_some_and(|at| at < m.bit_len);
    channels.flat_map(ChannelSetting::plain).find(covers).map(|mapping| mapping.address)
}

/// A node drops a PRes that is longer than it was told, or shorter than its mapping, for ever.
fn check_listening(network: &mut Network, at: usize, settings: &Settings, found: &mut Diagnostics) {
    let node = &network.nodes[at];
    let configuration = Address::new(0x1F22, node.id.0);
    let mut listens_to = Vec::new();
    for channel in ChannelSetting::of_writes(Flow::Receive, &node.writes) {
        let source = NodeId(channel.node.unwrap_or(0));
        let (frame, limit) = match source {
            NodeId::NONE => (
                "its PReq".into(),
                Some(node.preq_limit).filter(|_| node.schedule != Schedule::Chained),
            ),
            NodeId::MN => ("PResMN".into(), network.pres_mn_limit),
            _ => (
                format!("the PRes of node {source}"),
                network.node(source).map(|node| node.pres_limit),
            ),
        };
        let (id, size, own_limit) = (node.id, channel.size(), Address::pres_limit_of(source.0));
        let told = node.written(own_limit).map_or(0, Write::number).max(MIN_PAYLOAD_LIMIT.into());
        let (cause, fix) = match limit {
            None => (
                format!("node {id} takes data from {frame}, which is never sent"),
                REGENERATE.into(),
            ),
            Some(limit) if size > limit.into() => (
                format!("node {id} maps {size} bytes of {frame}, which has {limit}"),
                REGENERATE.into(),
            ),
            Some(limit) if source != NodeId::NONE && told < limit.into() => (
                format!("node {id} expects at most {told} bytes in {frame}, which has {limit}"),
                format!("set {own_limit} to {limit} in the node's configuration"),
            ),
            Some(_) => {
                listens_to.extend(source.is_cn().then_some(source));
                continue;
            }
        };
        found.push(settings.error(configuration, cause, fix));
    }
    network.nodes[at].listens_to = listens_to;
}

fn number_unnamed(signals: &mut [Signal], stem: &str) {
    for (number, signal) in (1..).zip(signals).filter(|(_, signal)| signal.name.is_empty()) {
        signal.name = format!("{stem}{number}");
    }
}
