//! From mappings to signals.

use std::collections::{HashMap, HashSet};

use tactum_core::signal::ScalarType;

use crate::dictionary::{Address, Device, Entry, Field, Write};
use crate::pdo::{Flow, Mapping, Signal};

/// A PDO channel as some configuration leaves it.
pub struct ChannelSetting {
    pub number: u8,
    /// The node at the other end, if one is named.
    pub node: Option<u8>,
    pub version: u8,
    /// With their sub-indices, and without gaps.
    pub mappings: Vec<(u8, Mapping)>,
}

impl ChannelSetting {
    /// The channels with mappings. `value` looks up an entry.
    pub fn all(flow: Flow, value: impl Fn(Address) -> Option<u64>) -> Vec<Self> {
        let channel = |number| {
            let count = value(flow.mapping_address(number, 0))? as u8;
            let mapping =
                |sub| Some((sub, Mapping::from_bits(value(flow.mapping_address(number, sub))?)));
            let mappings: Vec<_> =
                (1..=count).filter_map(mapping).filter(|(_, m)| !m.is_gap()).collect();
            (!mappings.is_empty()).then(|| Self {
                number,
                node: value(flow.node_address(number)).map(|node| node as u8),
                version: value(flow.version_address(number)).unwrap_or(0) as u8,
                mappings,
            })
        };
        (0..=u8::MAX).filter_map(channel).collect()
    }

    pub fn of_writes(flow: Flow, writes: &[Write]) -> Vec<Self> {
        let last: HashMap<_, _> =
            writes.iter().map(|write| (write.address, write.number())).collect();
        Self::all(flow, |address| last.get(&address).copied())
    }

    pub fn plain(&self) -> impl Iterator<Item = Mapping> {
        self.mappings.iter().map(|(_, mapping)| *mapping)
    }

    pub fn size(&self) -> usize {
        self.plain().map(Mapping::end).max().unwrap_or(0)
    }
}

/// An XDC's actual value, or else the default.
pub fn configured_number(device: &Device, address: Address) -> Option<u64> {
    match device.configured.binary_search_by_key(&address, |write| write.address) {
        Ok(at) => Some(device.configured[at].number()),
        Err(_) => device.default_number(address),
    }
}

/// What a device file maps between the node and its managing node.
pub fn own_mappings(device: &Device, flow: Flow) -> Vec<Mapping> {
    let mut all = Vec::new();
    for channel in ChannelSetting::all(flow, |address| configured_number(device, address)) {
        // In PResMN, the offsets leave room for the other nodes of the file's old network.
        let start = match (flow, channel.node.unwrap_or(0)) {
            (Flow::Transmit, _) | (_, 0) => 0,
            (_, 240) => {
                channel.plain().map(|mapping| mapping.bit_offset / 8 * 8).min().unwrap_or(0)
            }
            _ => continue,
        };
        all.extend(channel.plain().map(|m| Mapping { bit_offset: m.bit_offset - start, ..m }));
    }
    all
}

/// The signals that a device file maps by itself. Mappings that it cannot take give none.
pub fn device_signals(device: &Device, flow: Flow) -> Vec<Signal> {
    let valid = own_mappings(device, flow).into_iter().filter(|m| m.check(device, flow).is_ok());
    let mut signals: Vec<_> = valid.flat_map(|mapping| signals_of(device, mapping)).collect();
    make_unique(signals.iter_mut());
    signals
}

/// For a mapping that the device takes. Members that only fill a structure are left out.
pub fn signals_of(device: &Device, mapping: Mapping) -> Vec<Signal> {
    let Ok(entry) = device.entry(mapping.address) else { return Vec::new() };
    let (name, len) = (entry_name(device, entry), u32::from(mapping.bit_len));
    let fields = match (device.fields.get(&mapping.address), entry.data_type.scalar()) {
        (Some(fields), _) => {
            let is_filler = |field: &Field| field.name.to_lowercase().contains("unused");
            let wanted =
                |field: &&Field| field.bit_offset + field.bit_len <= len && !is_filler(field);
            let named = |field: &Field| match field.name.starts_with(char::is_alphabetic) {
                true => field.clone(),
                false => Field { name: format!("{name}{}", field.name), ..field.clone() },
            };
            fields.iter().filter(wanted).map(named).collect()
        }
        (None, Some(scalar_type)) => vec![Field { name, scalar_type, bit_offset: 0, bit_len: len }],
        (None, None) => unsigned_fields(&name, 0, len),
    };
    fields.iter().map(|field| signal(field, mapping.bit_offset, Some(mapping.address))).collect()
}

/// A field of something that starts at `start` in a payload.
pub fn signal(field: &Field, start: u16, object: Option<Address>) -> Signal {
    Signal {
        name: identifier(&field.name),
        safe: field.scalar_type.zero(),
        bit_offset: start + field.bit_offset as u16,
        bit_len: field.bit_len as u8,
        object,
    }
}

/// Bits of no stated type: one number if they fit in one, and otherwise a byte each.
pub fn unsigned_fields(name: &str, bit_offset: u32, bit_len: u32) -> Vec<Field> {
    use ScalarType::{Bool, U8, U16, U32, U64};
    match [Bool, U8, U16, U32, U64].into_iter().find(|scalar_type| scalar_type.bits() >= bit_len) {
        _ if bit_len == 0 => Vec::new(),
        Some(scalar_type) => vec![Field { name: name.into(), scalar_type, bit_offset, bit_len }],
        None => {
            let byte = |at: u32| Field {
                name: format!("{name}_{}", at + 1),
                scalar_type: U8,
                bit_offset: bit_offset + 8 * at,
                bit_len: (bit_len - 8 * at).min(8),
            };
            (0..bit_len.div_ceil(8)).map(byte).collect()
        }
    }
}

/// The elements of an array share a name, and get their sub-index after it.
fn entry_name(device: &Device, entry: &Entry) -> String {
    let namesakes = device.object(entry.address.index).iter().filter(|e| e.name == entry.name);
    match (&*entry.name, namesakes.count()) {
        ("", _) => entry.object.to_string(),
        (name, 1) => name.into(),
        (name, _) => format!("{name}{}", entry.address.sub),
    }
}

pub fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || "_-".contains(c)
}

fn identifier(name: &str) -> String {
    name.trim().chars().map(|c| if is_name_character(c) || c == '.' { c } else { '_' }).collect()
}

/// Namesakes get their object's index after the name, and if that is not enough a number.
pub fn make_unique<'a>(signals: impl Iterator<Item = &'a mut Signal>) {
    let signals: Vec<_> = signals.collect();
    let mut uses = HashMap::<String, usize>::new();
    signals.iter().for_each(|signal| *uses.entry(signal.name.clone()).or_default() += 1);
    let mut taken: HashSet<_> =
        uses.iter().filter(|(_, n)| **n == 1).map(|(name, _)| name.clone()).collect();
    let mut last_number = HashMap::<String, usize>::new();
    for signal in signals.into_iter().filter(|signal| uses[&signal.name] > 1) {
        if let Some(object) = signal.object {
            signal.name = format!("{}_{:04X}", signal.name, object.index);
        }
        let stem = signal.name.clone();
        let number = last_number.entry(stem.clone()).or_insert(1);
        while !taken.insert(signal.name.clone()) {
            *number += 1;
            signal.name = format!("{stem}_{number}");
        }
    }
}
