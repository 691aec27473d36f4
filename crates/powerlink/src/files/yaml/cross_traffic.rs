//! `cross_traffic`: objects of one node that take another node's inputs straight from its PRes.

use tactum_config::{Diagnostic, Diagnostics, Entry, closest};
use tactum_core::{Refused, text};

use super::data::channel_room;
use super::nodes::Listed;
use super::parameters::read_address;
use crate::files::conformance::mapping_problem;
use crate::network::{Draft, Schedule};
use crate::pdo::{Flow, Mapping, Signal};
use crate::wire::NodeId;

pub fn connect(listed: &mut [Listed], found: &mut Diagnostics) {
    for at in 0..listed.len() {
        for entry in std::mem::take(&mut listed[at].cross_traffic) {
            if found.is_full() {
                return;
            }
            let outcome = source(listed, &entry).and_then(|source| match source {
                Some((id, signal)) => take(&mut listed[at].draft, &entry, id, &signal),
                None => Ok(()),
            });
            // The nodes of a range would each repeat it.
            found.extend(outcome.err().filter(|error| !found.iter().any(|told| told == error)));
        }
    }
}

/// `None` where the fault lies with the sender, and has been told.
fn source(listed: &[Listed], entry: &Entry) -> Result<Option<(NodeId, Signal)>, Diagnostic> {
    let wanted = entry.node.text()?.trim();
    let (node, input) = wanted.split_once('.').unwrap_or((wanted, ""));
    let sender = listed.iter().find(|other| other.draft.node.name == node);
    let near = match sender {
        Some(Listed { draft: Draft { node, .. }, is_faulty, .. }) => {
            let signal = node.inputs.iter().find(|signal| signal.name == input);
            if signal.is_some() || *is_faulty {
                return Ok(signal.map(|signal| (node.id, signal.clone())));
            }
            closest(input, node.inputs.iter().map(|s| &*s.name))
                .map(|near| format!("{}.{near}", node.name))
        }
        None => closest(node, listed.iter().map(|other| &*other.draft.node.name))
            .map(|near| format!("{near}.{input}")),
    };
    let fix = near.map_or("write another node's input as `NODE.SIGNAL`".into(), |near| {
        format!("did you mean `{near}`?")
    });
    Err(entry.node.place.error(format!("there is no input `{}`", text::excerpt(wanted)), fix))
}

fn take(
    draft: &mut Draft,
    entry: &Entry,
    sender: NodeId,
    signal: &Signal,
) -> Result<(), Diagnostic> {
    let (place, node) = (&entry.key_place, &draft.node);
    if sender == node.id || node.schedule == Schedule::AsyncOnly {
        return Err(place.error(
            "a node can listen only to others, and not if it is async-only",
            "remove this",
        ));
    }
    let described = node.device.as_ref().map(|device| device.find(&entry.key)).transpose();
    let described = described.map_err(|error| place.error(error.cause, error.fix))?;
    let address = described.map_or_else(|| read_address(&entry.key, place), |e| Ok(e.address))?;
    let mapping = Mapping::new(address, signal.bit_offset, signal.bit_len.into());
    let mut taken =
        draft.cross_traffic.iter().flat_map(|(_, mappings)| mappings).chain(&draft.receive);
    if taken.any(|old| old.address == address) {
        return Err(place.error(
            format!("{address} already takes other data"),
            "leave it out of `outputs`, or choose another object",
        ));
    }
    let known = draft.cross_traffic.iter().position(|(id, _)| *id == sender);
    let at = known.unwrap_or(draft.cross_traffic.len());
    let used = draft.cross_traffic.get(at).map_or(0, |(_, mappings)| mappings.len());
    let mut room = 254;
    if let Some((device, described)) = node.device.as_ref().zip(described) {
        if described.data_type.scalar() != Some(signal.scalar_type()) {
            let cause = format!(
                "{address} is {}, but the signal is {}",
                described.data_type,
                signal.scalar_type()
            );
            return Err(place.error(cause, "connect objects of the same type"));
        }
        if let Some(Refused { cause, fix }) = mapping_problem(device, mapping, Flow::Receive) {
            return Err(place.error(cause, fix));
        }
        // The first channel is for the managing node's data.
        let channel = Flow::Receive.channels(device).nth(at + 1);
        let channel = channel.filter(|channel| !node.has_fixed_mapping(Flow::Receive, *channel));
        room = channel.map_or(0, |channel| channel_room(device, Flow::Receive, channel));
    }
    if used >= room {
        let cause =
            format!("the device has no receive channel with room for this data from node {sender}");
        return Err(place.error(cause, "pass the signal on through the managing node"));
    }
    match known {
        Some(at) => draft.cross_traffic[at].1.push(mapping),
        None => draft.cross_traffic.push((sender, vec![mapping])),
    }
    Ok(())
}
