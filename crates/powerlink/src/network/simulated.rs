//! A stand-in for any node of a network.

use std::sync::Arc;

use super::{Identity, Node, Schedule};
use crate::dictionary::{Access, Address, DataType, Device, Dictionary, Entry, Mappable, Write};
use crate::pdo::{Flow, Mapping};
use crate::wire::Features;

impl Node {
    /// The dictionary of a controlled node that passes for this one, before it is configured.
    /// Without a device file, its objects are those that the configuration writes and maps.
    pub fn simulated_dictionary(&self) -> Dictionary {
        let mut device = self.device.as_deref().cloned().unwrap_or_else(|| self.inferred_device());
        device.complete();
        // What an XDC gives for entries that nobody can write is the device's own doing.
        for Write { address, data } in device.configured.clone() {
            if !self.can_write(address) {
                device.set_default(address, &data);
            }
        }
        for Write { address, data } in &self.untold_safe_values {
            device.set_default(*address, data);
        }
        let Identity { device_type, vendor, product, revision, serial } = self.identity;
        let mut features = device.default_number(Address::FEATURES).unwrap_or(0) as u32;
        features |= match self.schedule {
            Schedule::Chained => Features::CHAINING.0,
            Schedule::Multiplexed(_) => Features::MULTIPLEXING.0,
            Schedule::Polled | Schedule::AsyncOnly => 0,
        };
        for (address, value) in [
            (Address::DEVICE_TYPE, device_type),
            (Address::VENDOR, vendor),
            (Address::PRODUCT, product),
            (Address::REVISION, revision),
            (Address::SERIAL, serial),
            (Address::FEATURES, features),
            (Address::NODE_ID, self.id.0.into()),
        ] {
            if value != 0 {
                device.set_default(address, &value.to_le_bytes());
            }
        }
        Dictionary::new(Arc::new(device))
    }

    fn inferred_device(&self) -> Device {
        let mut device = Device::generic(0, 0);
        for write in &self.writes {
            let Some((flow, channel)) = Flow::of_mapping(write.address.index) else { continue };
            if device.entry(write.address).is_err() {
                device.add_channel(flow, channel, write.address.sub.max(25));
            }
            let mapping = Mapping::from_bits(write.number());
            if write.address.sub != 0 && !mapping.is_gap() {
                add_mapped(&mut device, flow, mapping);
            }
        }
        for Write { address, data } in &self.writes {
            let is_mapped = |entry: &Entry| entry.mappable != Mappable::No;
            match device.entry(*address) {
                Ok(entry) if is_mapped(entry) => {
                    device.insert(Entry { access: Access::ReadWrite, ..entry.clone() });
                }
                Ok(_) => {}
                Err(_) => device.insert(plain(*address, data.len())),
            }
        }
        device
    }
}

fn add_mapped(device: &mut Device, flow: Flow, mapping: Mapping) {
    if mapping.check(device, flow).is_ok() {
        return;
    }
    let mappable = match (device.entry(mapping.address).is_ok(), flow) {
        (true, _) => Mappable::Both,
        (false, Flow::Receive) => Mappable::Receive,
        (false, Flow::Transmit) => Mappable::Transmit,
    };
    device.insert(Entry { mappable, ..plain(mapping.address, mapping.bit_len.div_ceil(8).into()) });
}

fn plain(address: Address, size: usize) -> Entry {
    let data_type =
        if (1..=8).contains(&size) { DataType::Unsigned(size as u8) } else { DataType::Domain };
    let entry = Entry::new(
        address,
        &format!("Object_{:04X}h", address.index),
        data_type,
        Access::ReadWrite,
    );
    entry.with_default(&vec![0; size])
}
