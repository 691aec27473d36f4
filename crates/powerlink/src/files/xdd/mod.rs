//! XDD and XDC device descriptions.

mod objects;
mod structures;

use roxmltree::Node;
use tactum_config::{Diagnostic, Diagnostics, Source};
use tactum_core::Nanos;

use super::xml::{Xml, attribute, children};
use super::{Loaded, placed};
use crate::dictionary::{Address, DataType, Device, little_endian};
use crate::wire::Features;

pub fn read_device(source: &Source) -> Result<Loaded<Device>, Diagnostics> {
    let xml = Xml::parse(source)?;
    let first = |name: &str| xml.root().descendants().find(|node| node.tag_name().name() == name);
    let Some(list) = first("ObjectList") else {
        let cause = "this is no POWERLINK device description: it has no `ObjectList`";
        return Err(xml.place(xml.root()).error(cause, "give the device's XDD or XDC").into());
    };
    let mut found = Diagnostics::default();
    let mut device = objects::read(&xml, list, &mut found);
    if device.entries().is_empty() && !found.has_errors() {
        found
            .push(xml.place(list).error("the list has no objects", "give the device's XDD or XDC"));
    }

    let identity = |name| {
        let text = first("DeviceIdentity").and_then(|parent| children(parent, name).next()?.text());
        text.unwrap_or_default().trim().to_owned()
    };
    (device.vendor_name, device.product_name) = (identity("vendorName"), identity("productName"));
    let mut setting = |element, name, data_type| {
        let bytes = found.keep(value(&xml, first(element)?, name, data_type))??;
        Some(little_endian(&bytes))
    };
    let cycle = |micros: Option<u64>| {
        let stated = micros.filter(|micros| (1..u32::MAX.into()).contains(micros));
        stated.map(|micros| Nanos::from_micros(micros as i64))
    };
    device.shortest_cycle = cycle(setting("GeneralFeatures", "NMTCycleTimeMin", DataType::U32));
    device.longest_cycle = cycle(setting("GeneralFeatures", "NMTCycleTimeMax", DataType::U32));
    device.node_id = setting("deviceCommissioning", "nodeID", DataType::U8).map(|id| id as u8);
    let flags = Features(device.default_number(Address::FEATURES).unwrap_or(0) as u32);
    let mut feature = |name, flag| {
        setting("CNFeatures", name, DataType::Bool).map_or(flags.contains(flag), |yes| yes != 0)
    };
    device.can_chain = feature("DLLCNPResChaining", Features::CHAINING);
    device.can_multiplex = feature("DLLCNFeatureMultiplex", Features::MULTIPLEXING);
    if let Some(modular) = first("moduleManagement") {
        found.push(xml.place(modular).warning(
            "the objects of a modular device's modules are in other files, which are not read",
            "export an XDC of the assembled device from its configuration tool",
        ));
    }
    Loaded::unless_errors(device, found)
}

/// The bytes of an attribute, if it is there.
fn value(
    xml: &Xml,
    element: Node,
    name: &str,
    data_type: DataType,
) -> Result<Option<Vec<u8>>, Diagnostic> {
    let encoded = attribute(element, name).map(|text| data_type.encode(text)).transpose();
    encoded.map_err(|error| placed(&xml.place_of(element, name), &format!("`{name}`"), error))
}
