//! Whether a device would take a node's configuration.

use std::sync::Arc;

use tactum_config::{Diagnostic, Diagnostics, Place};
use tactum_core::{Nanos, Refused, text};

use super::layout::{ChannelSetting, configured_number};
use crate::dictionary::{Address, DataType, Device, Dictionary, Entry, Write};
use crate::network::{Draft, Network, Node, Schedule};
use crate::pdo::{Flow, MAX_PAYLOAD, Mapping};
use crate::wire::{AbortCode, NodeId};

/// Gives each node of a CDC's network the device file that takes its configuration. A file made
/// for the node's id or with its identity comes first. If none fits, the problems are those of the
/// one that comes closest.
pub fn match_devices(
    network: &mut Network,
    place: &Place,
    devices: &[(String, Arc<Device>)],
) -> Diagnostics {
    let mut found = Diagnostics::default();
    for at in 0..network.nodes.len() {
        let node = &network.nodes[at];
        let tried = devices.iter().map(|(name, device)| {
            let mut problems = identity_problems(node, device);
            let rank = (device.node_id != Some(node.id.0), problems.len());
            problems.extend(cycle_problem(network.cycle, device));
            problems.extend(schedule_problem(node.schedule, device));
            problems.extend(configuration_problems(network, node, device));
            ((rank, problems.len()), name, device, problems)
        });
        let Some((_, name, device, problems)) = tried.min_by_key(|(rank, ..)| *rank) else { break };
        let error = |Refused { cause, fix }| {
            place.error(format!("node {}, as {name}: {cause}", node.id), fix)
        };
        found.extend(problems.into_iter().map::<Diagnostic, _>(error));
        network.nodes[at].device = Some(device.clone());
    }
    found
}

/// Whether a device would take the mappings and actual values in its own file.
pub fn check_device(device: &Device, place: &Place) -> Diagnostics {
    let mut problems = Vec::new();
    for flow in [Flow::Transmit, Flow::Receive] {
        for channel in ChannelSetting::all(flow, |address| configured_number(device, address)) {
            problems.extend(
                channel.plain().filter_map(|mapping| mapping_problem(device, mapping, flow)),
            );
        }
    }
    for write in &device.configured {
        // Tools also note what they have read from a device as actual values.
        let entry = device.entry(write.address).ok().filter(|entry| entry.access.is_writable());
        let refusal = entry.and_then(|entry| entry.accepts(&write.data).err());
        problems.extend(refusal.and_then(|code| write_problem(entry, write, code)));
    }
    let mut found = Diagnostics::default();
    found.extend(problems.into_iter().map(|Refused { cause, fix }| place.error(cause, fix)));
    found
}

fn identity_problems(node: &Node, device: &Device) -> Vec<Refused> {
    let expected = [
        ("device type", Address::DEVICE_TYPE, node.identity.device_type),
        ("vendor", Address::VENDOR, node.identity.vendor),
        ("product code", Address::PRODUCT, node.identity.product),
    ];
    let differs = |(what, address, wanted): (&str, Address, u32)| {
        let stated =
            device.default_number(address).filter(|s| wanted != 0 && *s != u64::from(wanted))?;
        let cause = format!("the {what} must be {wanted:#010X}, but is {stated:#010X}");
        Some(Refused::new(cause, "give the file of the device that is meant"))
    };
    expected.into_iter().filter_map(differs).collect()
}

pub fn cycle_problem(cycle: Nanos, device: &Device) -> Option<Refused> {
    let (limit, side, way) = match (device.shortest_cycle, device.longest_cycle) {
        (Some(shortest), _) if cycle < shortest => (shortest, "shorter", "more"),
        (_, Some(longest)) if cycle > longest => (longest, "longer", "less"),
        _ => return None,
    };
    let cause = format!("a cycle of {} µs is {side} than the device allows", cycle.0 / 1000);
    Some(Refused::new(cause, format!("use a cycle of {} µs or {way}", limit.0 / 1000)))
}

pub fn schedule_problem(schedule: Schedule, device: &Device) -> Option<Refused> {
    let lacking = match schedule {
        Schedule::Chained if !device.can_chain => "PollResponse Chaining",
        Schedule::Multiplexed(_) if !device.can_multiplex => "multiplexing",
        _ => return None,
    };
    Some(Refused::new(
        format!("the device lacks {lacking}"),
        "have this node polled in every cycle",
    ))
}

/// Plays the download to the device's dictionary, and looks at the mappings that result.
pub fn configuration_problems(
    network: &Network,
    node: &Node,
    device: &Arc<Device>,
) -> Vec<Refused> {
    let mut dictionary = Dictionary::new(device.clone());
    let mut problems = Vec::new();
    for write in &node.writes {
        let Err(code) = dictionary.write(write.address, &write.data) else { continue };
        let entry = device.entry(write.address).ok();
        problems.extend(match (Flow::of_mapping(write.address.index), entry) {
            (Some((flow, _)), Some(entry))
                if write.address.sub > 0 && entry.accepts(&write.data).is_ok() =>
            {
                mapping_problem(device, Mapping::from_bits(write.number()), flow)
            }
            _ => write_problem(entry, write, code),
        });
    }
    let takes_pres_mn = |channel| {
        dictionary.number(Flow::Receive.node_address(channel)) == Some(NodeId::MN.0.into())
    };
    if node.schedule == Schedule::Chained
        && !node.outputs.is_empty()
        && !Flow::Receive.channels(device).any(takes_pres_mn)
    {
        let cause = "none of the device's receive channels can be set to PResMN";
        problems.push(Refused::new(cause, "have this node polled"));
    }
    for flow in [Flow::Transmit, Flow::Receive] {
        for channel in ChannelSetting::all(flow, |address| dictionary.number(address)) {
            let (frame, limit) = match (flow, channel.node.unwrap_or(0)) {
                (Flow::Transmit, _) => ("PRes", Some(node.pres_limit)),
                (_, 0) => ("PReq", Some(node.preq_limit)),
                (_, 240) => ("PResMN", network.pres_mn_limit),
                (_, id) => ("cross traffic", network.node(NodeId(id)).map(|n| n.pres_limit)),
            };
            let (size, limit, most) =
                (channel.size(), limit.unwrap_or(0), most_bytes(device, flow));
            if size > limit.into() {
                let cause = format!("{size} bytes of the {frame} are mapped, but it has {limit}");
                problems.push(Refused::new(cause, "raise the payload limit, or map less"));
            } else if size > most || (frame == "PResMN" && usize::from(limit) > most.max(36)) {
                let cause = format!("the {frame} has {limit} bytes, but the device takes {most}");
                problems.push(Refused::new(cause, "map less into that frame"));
            }
        }
    }
    problems
}

/// Names the outputs that are not at their safe values when the managing node is gone.
pub fn fallback_warning(draft: &Draft) -> Option<Refused> {
    let fallbacks = draft.fallbacks();
    let mut differing =
        fallbacks.iter().filter_map(|each| Some((&each.safe, each.instead.as_ref()?)));
    let ((safe, instead), others) = (differing.next()?, differing.count());
    let entry = draft.node.device.as_ref().and_then(|device| device.entry(safe.address).ok());
    let shown = |data: &[u8]| match entry {
        Some(entry) => text::excerpt(&entry.data_type.show(data)).to_string(),
        None => crate::dictionary::little_endian(data).to_string(),
    };
    let what = entry.map_or(safe.address.to_string(), describe);
    let instead = if instead.is_empty() { "its own value".into() } else { shown(instead) };
    let more = if others > 0 { format!(", and {others} more differ") } else { String::new() };
    let cause = format!(
        "node {}: when it is stopped or gets no data, {what} falls back to {instead}, not to the \
         safe value {}{more}",
        draft.node.id,
        shown(&safe.data)
    );
    let fix =
        "set the device's own fallback under `parameters` if it has one, or make `safe` agree";
    Some(Refused::new(cause, fix))
}

/// The largest payload that a device sends or receives.
pub fn most_bytes(device: &Device, flow: Flow) -> usize {
    let address = match flow {
        Flow::Transmit => Address::MAX_TRANSMIT_PAYLOAD,
        Flow::Receive => Address::MAX_RECEIVE_PAYLOAD,
    };
    let stated = device.default_number(address).filter(|bytes| *bytes > 0);
    stated.unwrap_or(u64::MAX).min(MAX_PAYLOAD.into()) as usize
}

pub fn mapping_problem(device: &Device, mapping: Mapping, flow: Flow) -> Option<Refused> {
    let code = mapping.check(device, flow).err()?;
    let address = mapping.address;
    let Ok(entry) = device.entry(address) else {
        return Some(Refused::new(
            format!("{address} is mapped, but the device lacks it"),
            "map an object that it has",
        ));
    };
    let what = describe(entry);
    let (way, other, other_way) = match flow {
        Flow::Transmit => ("an input", Flow::Receive, "an output"),
        Flow::Receive => ("an output", Flow::Transmit, "an input"),
    };
    Some(if code == AbortCode::PDO_TOO_LONG {
        Refused::new(
            format!("{what} would end at byte {}, but a frame holds {MAX_PAYLOAD}", mapping.end()),
            "map less",
        )
    } else if entry.mappable.allows(flow) {
        let cause = format!(
            "{what} is mapped with {} bits, but has {}",
            mapping.bit_len,
            entry.capacity * 8
        );
        Refused::new(cause, "map it with its own length")
    } else if entry.mappable.allows(other) {
        Refused::new(format!("{what} cannot be mapped as {way}"), format!("make it {other_way}"))
    } else {
        Refused::new(format!("{what} cannot be mapped"), "set it as a parameter, or read it by SDO")
    })
}

pub fn write_problem(entry: Option<&Entry>, write: &Write, code: AbortCode) -> Option<Refused> {
    let Some(entry) = entry else {
        let cause = format!("{} is written, but the device lacks it", write.address);
        return Some(Refused::new(cause, "remove the write, or give the right device file"));
    };
    let limits = entry.limits.as_deref();
    let fix = match (code, limits.and_then(|l| l.low), limits.and_then(|l| l.high)) {
        // Device files do not say how long a string or domain may be.
        (AbortCode::TOO_LONG, ..) => return None,
        (AbortCode::TOO_LOW, Some(low), _) => format!("write {low} or more"),
        (AbortCode::TOO_HIGH, _, Some(high)) => format!("write {high} or less"),
        (AbortCode::WRONG_LENGTH, ..) => format!("write a {}", entry.data_type),
        _ => "remove the write, or give the right device file".into(),
    };
    let shown = if write.data.len() > 64 {
        DataType::Domain.show(&write.data[..64])
    } else {
        entry.data_type.show(&write.data)
    };
    Some(Refused::new(
        format!("{} would refuse {}: {code}", describe(entry), text::excerpt(&shown)),
        fix,
    ))
}

fn describe(entry: &Entry) -> String {
    format!("{} (`{}`)", entry.address, text::excerpt(&entry.full_name()))
}
