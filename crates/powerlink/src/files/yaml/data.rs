//! A node's `inputs`, `outputs` and `safe` values.

use tactum_config::{
    Diagnostic, Diagnostics, Fields, Node as Yaml, Place, Value, closest, suggest,
};
use tactum_core::{Refused, text};

use super::nodes::name;
use super::parameters::{read_address, read_type};
use crate::dictionary::{Access, Address, Device, Entry, GenericData, Mappable};
use crate::files::conformance::{mapping_problem, most_bytes};
use crate::files::layout::{
    ChannelSetting, configured_number, make_unique, own_mappings, signals_of,
};
use crate::files::placed;
use crate::network::{Draft, Schedule, extent};
use crate::pdo::{Flow, MAX_PAYLOAD, Mapping, Signal};

/// One direction of a node's data, as far as it is laid out.
struct Layout<'a> {
    device: Option<&'a Device>,
    flow: Flow,
    is_fixed: bool,
    mappings: Vec<Mapping>,
    signals: Vec<Signal>,
}

pub fn read(draft: &mut Draft, fields: &Fields, place: &Place, found: &mut Diagnostics) {
    let device = draft.node.device.clone();
    for (flow, key, bytes_key) in
        [(Flow::Transmit, "inputs", "input_bytes"), (Flow::Receive, "outputs", "output_bytes")]
    {
        let (listed, bytes) = (fields.get(key), fields.get(bytes_key));
        if draft.node.schedule == Schedule::AsyncOnly {
            let error = |n: &Yaml| {
                n.place
                    .error("an async-only node has no process data", "remove this, or `async_only`")
            };
            found.extend(listed.or(bytes).map(error));
        } else if let Some(bytes) = bytes {
            if listed.is_some() || device.is_some() {
                let cause = format!("`{bytes_key}` is for a node without `device` and `{key}`");
                found.push(bytes.place.error(cause, format!("list the objects under `{key}`")));
            } else if let Some(bytes) = found.keep(bytes.integer(0..=MAX_PAYLOAD)) {
                draft.map_bytes(GenericData { flow, bytes });
            }
        } else {
            let is_fixed = draft.node.has_fixed_mapping(flow, 0);
            let mut layout = Layout {
                device: device.as_deref(),
                flow,
                is_fixed,
                mappings: Vec::new(),
                signals: Vec::new(),
            };
            layout.read(listed, place, found);
            match flow {
                Flow::Transmit => {
                    (draft.transmit, draft.node.inputs) = (layout.mappings, layout.signals)
                }
                Flow::Receive => {
                    (draft.receive, draft.node.outputs) = (layout.mappings, layout.signals)
                }
            }
        }
    }
    check_names(fields, found);
    make_unique(draft.node.inputs.iter_mut().chain(&mut draft.node.outputs));
    if let Some(safe) = fields.get("safe") {
        read_safe(safe, &mut draft.node.outputs, found);
    }
    let foreign = |channel: &ChannelSetting| !matches!(channel.node, None | Some(0 | 240));
    let had_cross_traffic = device.is_some_and(|device| {
        ChannelSetting::all(Flow::Receive, |address| configured_number(&device, address))
            .iter()
            .any(foreign)
    });
    if had_cross_traffic && fields.get("cross_traffic").is_none() {
        let cause = "the cross traffic in its device file is not taken over";
        found.push(place.warning(cause, "state it under `cross_traffic`"));
    }
}

impl Layout<'_> {
    fn read(&mut self, listed: Option<&Yaml>, node: &Place, found: &mut Diagnostics) {
        if let Some(device) = self.device.filter(|_| self.is_fixed || listed.is_none()) {
            for mapping in own_mappings(device, self.flow) {
                match mapping_problem(device, mapping, self.flow) {
                    Some(Refused { cause, fix }) => {
                        found.push(node.error(format!("in its device file, {cause}"), fix))
                    }
                    None => self.mappings.push(mapping),
                }
            }
            if listed.is_none() {
                self.signals = self.mappings.iter().flat_map(|m| signals_of(device, *m)).collect();
            }
        }
        let wanted: Vec<_> = match listed {
            Some(map @ Yaml { value: Value::Map(_), .. }) => {
                let entries = map.entries(found).into_iter();
                entries
                    .map(|entry| (found.keep(name(&entry.key, &entry.key_place)), &entry.node))
                    .collect()
            }
            Some(list) => list.items().iter().map(|item| (None, item)).collect(),
            None => Vec::new(),
        };
        for (name, written) in wanted {
            let outcome = self.add(name, written, found);
            found.keep(outcome);
            if extent(&self.mappings) > MAX_PAYLOAD.into() || found.is_full() {
                break;
            }
        }
        let (size, count) = (extent(&self.mappings), self.mappings.len());
        let most = self.device.map_or(MAX_PAYLOAD.into(), |device| most_bytes(device, self.flow));
        let room = self.device.map_or(254, |device| channel_room(device, self.flow, 0));
        let place = listed.map_or(node, |listed| &listed.place);
        if size > most {
            found.push(place.error(
                format!("the mapping does not fit: {size} bytes, where there is room for {most}"),
                "map less",
            ));
        } else if count > room && !self.is_fixed {
            found.push(place.error(
                format!(
                    "the mapping does not fit: {count} objects, where there is room for {room}"
                ),
                "map fewer",
            ));
        }
    }

    fn add(
        &mut self,
        name: Option<String>,
        written: &Yaml,
        found: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let (object, typed) = match written.value {
            Value::Map(_) => {
                let fields = written.fields(&["object", "type"], found);
                (fields.require("object")?, fields.get("type"))
            }
            _ => (written, None),
        };
        let stand_in;
        let (device, (entries, member)) = match (self.device, typed) {
            (Some(_), Some(typed)) => {
                return Err(typed
                    .place
                    .error("the type comes from the device file", "remove `type`"));
            }
            (Some(device), None) => (device, select(device, object)?),
            (None, _) => {
                stand_in = undescribed(object, typed)?;
                (&stand_in, (stand_in.entries().iter().collect(), None))
            }
        };
        let mut signals = Vec::new();
        for entry in entries {
            signals.extend(signals_of(device, self.place(device, entry, &object.place)?));
        }
        signals
            .retain(|signal| member.is_none_or(|member| signal.name.eq_ignore_ascii_case(member)));
        let is_taken =
            |new: &Signal| self.signals.iter().any(|old| old.bit_offset == new.bit_offset);
        if signals.iter().any(is_taken) {
            return Err(object.place.error("this is listed twice", "remove one"));
        }
        match (name, &mut signals[..]) {
            (Some(name), [one]) => one.name = name,
            (Some(name), several) => {
                several.iter_mut().for_each(|s| s.name = format!("{name}.{}", s.name))
            }
            (None, _) => {}
        }
        self.signals.extend(signals);
        Ok(())
    }

    /// Maps an entry after the others, unless it is mapped already.
    fn place(
        &mut self,
        device: &Device,
        entry: &Entry,
        place: &Place,
    ) -> Result<Mapping, Diagnostic> {
        let address = entry.address;
        if let Some(mapping) = self.mappings.iter().find(|mapping| mapping.address == address) {
            return Ok(*mapping);
        }
        let bytes = entry.data_type.size().unwrap_or(entry.default.len()).min(0x1FFF);
        let mapping =
            Mapping::new(address, extent(&self.mappings) as u16 * 8, (bytes as u16 * 8).max(8));
        if let Some(Refused { cause, fix }) = mapping_problem(device, mapping, self.flow) {
            Err(place.error(cause, fix))
        } else if self.is_fixed {
            Err(place.error(
                format!("the device's mapping is fixed, and {address} is not in it"),
                "remove it",
            ))
        } else if bytes == 0 {
            let fix = "use an XDC that maps it, and leave out this list";
            Err(place.error(format!("the device file does not give the size of {address}"), fix))
        } else {
            self.mappings.push(mapping);
            Ok(mapping)
        }
    }
}

/// The number of mappings that can be written to a channel.
pub fn channel_room(device: &Device, flow: Flow, channel: u8) -> usize {
    let is_free = |entry: &Entry| entry.access.is_writable();
    (1..=254)
        .take_while(|sub| device.entry(flow.mapping_address(channel, *sub)).is_ok_and(is_free))
        .count()
}

/// The entries that are meant, and the member if only one of a structured domain is: by its name
/// alone, or as `OBJECT:NAME`.
fn select<'a>(
    device: &'a Device,
    written: &'a Yaml,
) -> Result<(Vec<&'a Entry>, Option<&'a str>), Diagnostic> {
    let text = written.text()?.trim();
    let unknown = |error: Refused| written.place.error(error.cause, error.fix);
    let (within, member, error) = match (text.rsplit_once(':'), device.select(text)) {
        (_, Ok(entries)) => return Ok((entries, None)),
        (Some((object, member)), Err(error)) => {
            let entries = device.select(object).map_err(unknown)?;
            (Some(entries.iter().map(|entry| entry.address).collect::<Vec<_>>()), member, error)
        }
        (None, Err(error)) => (None, text, error),
    };
    let domains = device
        .fields
        .iter()
        .filter(|(address, _)| within.as_ref().is_none_or(|w| w.contains(address)));
    let members = domains
        .flat_map(|(address, fields)| fields.iter().map(move |field| (*address, &*field.name)));
    let owners: Vec<Address> = members
        .clone()
        .filter(|(_, name)| name.eq_ignore_ascii_case(member))
        .map(|(at, _)| at)
        .collect();
    match (&owners[..], closest(member, members.map(|(_, name)| name))) {
        ([owner], _) => Ok((device.entry(*owner).into_iter().collect(), Some(member))),
        ([first, ..], _) => Err(written.place.error(
            format!("several objects have a member `{}`", text::excerpt(member)),
            format!("say which, such as `{first}:{member}`"),
        )),
        ([], Some(near)) => {
            Err(written.place.error(error.cause, format!("did you mean `{near}`?")))
        }
        ([], None) => Err(unknown(error)),
    }
}

/// A device with just the entry that the file speaks of.
fn undescribed(object: &Yaml, typed: Option<&Yaml>) -> Result<Device, Diagnostic> {
    let Some(typed) = typed else {
        let fix = "name the node's XDD under `device`, or write `{ object: 0x6000/1, type: u8 }`";
        return Err(object
            .place
            .error("without a device file, a signal needs an address and a type", fix));
    };
    let address = read_address(object.text()?, &object.place)?;
    let name = format!("{:04X}_{}", address.index, address.sub);
    let entry = Entry::new(address, &name, read_type(typed, false)?, Access::ReadWrite);
    let mut device = Device::default();
    device.insert(Entry { mappable: Mappable::Both, ..entry });
    Ok(device)
}

fn check_names(fields: &Fields, found: &mut Diagnostics) {
    let named = |key| match fields.get(key).map(|written| &written.value) {
        Some(Value::Map(entries)) => &entries[..entries.len().min(2000)],
        _ => &[],
    };
    for output in named("outputs") {
        if let Some(input) = named("inputs").iter().find(|input| input.key == output.key) {
            let cause = format!("an input is called `{}` too", text::excerpt(&output.key));
            found.push(output.key_place.error(cause, "rename one").against(&input.key_place));
        }
    }
}

fn read_safe(written: &Yaml, outputs: &mut [Signal], found: &mut Diagnostics) {
    for entry in written.entries(found) {
        if found.is_full() {
            break;
        }
        let Some(at) = outputs.iter().position(|output| *output.name == *entry.key) else {
            let names = outputs.iter().map(|output| &*output.name);
            let fix = suggest(&entry.key, names, "name one of its `outputs`");
            found.push(
                entry
                    .key_place
                    .error(format!("the node has no output `{}`", text::excerpt(&entry.key)), fix),
            );
            continue;
        };
        let (output, place) = (&mut outputs[at], &entry.node.place);
        let parsed = entry.node.text().and_then(|text| {
            output.scalar_type().parse(text).map_err(|error| placed(place, "safe value", error))
        });
        match found.keep(parsed) {
            Some(value) if output.holds(value) => output.safe = value,
            Some(value) => {
                let cause = format!("{value} does not fit in the output's {} bits", output.bit_len);
                found.push(place.error(cause, "write a value that does"));
            }
            None => {}
        }
    }
}
