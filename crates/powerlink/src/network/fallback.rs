//! Telling a node the safe values, so that it keeps to them when no managing node sends them.

use tactum_core::signal::SignalId;

use super::Draft;
use crate::dictionary::{Address, Device, ErrorValue, Write};
use crate::pdo::{MAX_PAYLOAD, Mapping, SignalPlan, bits};

/// What one mapped entry is to hold without valid data.
pub(crate) struct Fallback {
    pub safe: Write,
    /// They make the device take it.
    pub writes: Vec<Write>,
    /// What the device takes instead, if it cannot be told. It is empty where nobody knows.
    pub instead: Option<Vec<u8>>,
}

impl Draft {
    /// Of each entry that its own outputs lie in.
    pub fn fallbacks(&self) -> Vec<Fallback> {
        let mut payload = [0; MAX_PAYLOAD as usize];
        // What does not fit in a frame has been refused.
        let _ = SignalPlan::new(&self.node.outputs, SignalId(0)).pack_safe(&mut payload);
        let fits = |mapping: &&Mapping| !mapping.is_gap() && mapping.end() <= MAX_PAYLOAD.into();
        let fallback = |mapping: &Mapping| {
            let mut safe = vec![0; mapping.bit_len.div_ceil(8).into()];
            bits::copy(&payload, mapping.bit_offset.into(), &mut safe, 0, mapping.bit_len.into());
            let safe = Write::new(mapping.address, safe);
            match &self.node.device {
                Some(device) => self.described(device, safe),
                None => self.undescribed(safe),
            }
        };
        self.receive.iter().filter(fits).map(fallback).collect()
    }

    fn described(&self, device: &Device, safe: Write) -> Fallback {
        let objects = ErrorValue::of_output(safe.address).filter(|_| device.has_error_values());
        let entry = objects.and_then(|objects| device.entry(objects.value).ok());
        let Some((objects, entry)) = objects.zip(entry) else {
            let default = device.entry(safe.address).map_or(&[][..], |entry| &entry.default);
            return Fallback::kept(safe, default);
        };
        // Vendors disagree on how an error value is scaled that is wider than its output.
        let size = entry.capacity as usize;
        let value = if is_zero(&safe.data) { vec![0; size] } else { safe.data.clone() };
        let chosen = self.parameter(objects.value);
        if chosen.is_some() || entry.accepts(&value).is_err() {
            return Fallback::kept(safe, chosen.unwrap_or(&entry.default));
        }
        let mode = device.entry(objects.mode).ok();
        let mode =
            mode.map(|mode| Write::new(mode.address, objects.mode_on(mode.capacity as usize)));
        let mode = mode.filter(|mode| self.parameter(mode.address).is_none());
        let writes = [Write::new(objects.value, value)].into_iter().chain(mode).collect();
        Fallback { safe, writes, instead: None }
    }

    /// Zero is the profile's default, and most devices'.
    fn undescribed(&self, safe: Write) -> Fallback {
        let objects = ErrorValue::of_output(safe.address).filter(|_| self.is_generic);
        let write = objects.map(|objects| Write::new(objects.value, safe.data.clone()));
        match write.as_ref().and_then(|write| self.parameter(write.address)) {
            Some(chosen) => Fallback::kept(safe, chosen),
            None if is_zero(&safe.data) => Fallback::kept(safe, &[]),
            None => {
                let instead = write.is_none().then(Vec::new);
                Fallback { safe, writes: write.into_iter().collect(), instead }
            }
        }
    }

    /// What the user has chosen for an entry.
    fn parameter(&self, address: Address) -> Option<&[u8]> {
        let chosen = self.parameters.iter().rfind(|write| write.address == address);
        chosen.map(|write| &write.data[..])
    }
}

impl Fallback {
    /// The device keeps `own`, which zeros follow.
    fn kept(safe: Write, own: &[u8]) -> Self {
        let mut own = own.to_vec();
        own.resize(safe.data.len(), 0);
        Self { instead: (own != safe.data).then_some(own), safe, writes: Vec::new() }
    }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}
