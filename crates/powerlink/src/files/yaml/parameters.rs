//! A node's `parameters`, and those of its XDC.

use tactum_config::{Diagnostic, Diagnostics, Entry, Node as Yaml, Place, Value};
use tactum_core::{Refused, text};

use crate::dictionary::{Address, DataType, Device, Write};
use crate::files::conformance::write_problem;
use crate::files::placed;

/// The XDC's values by address, and then the file's in its order.
pub fn read(
    written: Option<&Yaml>,
    device: Option<&Device>,
    found: &mut Diagnostics,
) -> Vec<Write> {
    // The IP address follows from the node id, and an XDC may serve another node than its own.
    let is_kept = |write: &&Write| {
        derived_from(write.address).is_none() && write.address != Address::IP_ADDRESS
    };
    let configured = device.map_or(&[][..], |device| &device.configured);
    let mut own = Vec::new();
    for entry in written.map(|written| written.entries(found)).unwrap_or_default() {
        if found.is_full() {
            break;
        }
        let outcome = parameter(entry, device, found);
        own.extend(found.keep(outcome));
    }
    let is_replaced = |old: &Write| own.iter().any(|new: &Write| new.address == old.address);
    let kept: Vec<_> =
        configured.iter().filter(is_kept).filter(|old| !is_replaced(old)).cloned().collect();
    [kept, own].concat()
}

fn parameter(
    entry: &Entry,
    device: Option<&Device>,
    found: &mut Diagnostics,
) -> Result<Write, Diagnostic> {
    let place = &entry.key_place;
    let described = device.map(|device| device.find(&entry.key)).transpose();
    let described = described.map_err(|error| place.error(error.cause, error.fix))?;
    let address = match described {
        Some(described) => described.address,
        None => read_address(&entry.key, place)?,
    };
    if let Some(source) = derived_from(address) {
        return Err(
            place.error(format!("{address} is derived from {source}"), "set that, and remove this")
        );
    }
    let (value, data_type) = match (described, &entry.node.value) {
        (Some(described), _) => (&entry.node, described.data_type),
        (None, Value::Map(_)) => {
            let fields = entry.node.fields(&["type", "value"], found);
            (fields.require("value")?, read_type(fields.require("type")?, true)?)
        }
        (None, _) => {
            let fix = "name the node's XDD under `device`, or write `{ type: u16, value: 5 }`";
            return Err(entry
                .node
                .place
                .error("without a device file, a parameter needs a type", fix));
        }
    };
    let data = data_type
        .encode(value.text()?)
        .map_err(|error| placed(&value.place, &address.to_string(), error))?;
    let write = Write { address, data };
    let refusal = described.and_then(|described| described.accepts(&write.data).err());
    match refusal.and_then(|code| write_problem(described, &write, code)) {
        Some(Refused { cause, fix }) => Err(value.place.error(cause, fix)),
        None => Ok(write),
    }
}

fn derived_from(address: Address) -> Option<&'static str> {
    Some(match (address.index, address.sub) {
        (0x1006, _) => "`cycle`",
        (0x1020, _) => "the rest of the configuration",
        // Only the mapping versions of the node's own frames are the user's.
        (0x1400 | 0x1800, 2) => return None,
        (0x1400..=0x1AFF, _) | (0x1F98, 4 | 5) => "`inputs` and `outputs`",
        (0x1C0B..=0x1C0D, 3) => "`threshold`",
        (0x1C14, _) => "`soc_tolerance`",
        (0x1F81 | 0x1F8D, _) => "`chained` and `cross_traffic`",
        (0x1F98, 7) | (0x1F9B, _) => "`multiplex` and `multiplexed`",
        (0x1F98, 8) => "`mtu`",
        (0x1F98, 9) => "`prescaler`",
        _ => return None,
    })
}

pub fn read_address(written: &str, place: &Place) -> Result<Address, Diagnostic> {
    Address::parse(written).ok_or_else(|| {
        let fix = "write one such as `0x6000/1`, or name the node's XDD under `device`";
        place.error(format!("`{}` is not an address", text::excerpt(written)), fix)
    })
}

pub fn read_type(written: &Yaml, with_text: bool) -> Result<DataType, Diagnostic> {
    let sizes = [1, 2, 3, 4, 8];
    let numbers = sizes.map(DataType::Unsigned).into_iter().chain(sizes.map(DataType::Signed));
    let texts = [DataType::VisibleString, DataType::Domain].into_iter().filter(|_| with_text);
    let types = numbers.chain([DataType::F32, DataType::F64, DataType::Bool]).chain(texts);
    let named: Vec<_> = types.map(|data_type| (data_type.to_string(), data_type)).collect();
    written.choice(
        &named.iter().map(|(name, data_type)| (name.as_str(), *data_type)).collect::<Vec<_>>(),
    )
}
