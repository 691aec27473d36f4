//! The object dictionary of a node.
//!
//! A [`Device`] describes the entries, from a device file or from [`Device::generic`]. Its
//! [`Dictionary`] holds their values, and never allocates once it is built.

mod address;
mod data_type;
mod device;
mod entry;
mod error_values;
mod standard;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

pub(crate) use address::hexadecimal;
pub use data_type::DataType;
pub use device::{Device, Field, Write};
pub use entry::{Access, Entry, Limits, Mappable};
pub use error_values::ErrorValue;
pub use standard::GenericData;

use crate::pdo;
use crate::wire::AbortCode;
pub use crate::wire::Address;

/// Reaches an entry without a search. It is good for its dictionary and clones of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(u32);

#[derive(Clone, Debug)]
pub struct Dictionary {
    device: Arc<Device>,
    /// Where each entry starts in [`Values::bytes`], and where the last one ends.
    starts: Box<[u32]>,
    present: Values,
    /// What a reset loads: the defaults, until something is saved. For an output, its safe value.
    stored: Values,
}

#[derive(Clone, Debug)]
struct Values {
    bytes: Box<[u8]>,
    lengths: Box<[u32]>,
}

impl Values {
    fn put(&mut self, at: usize, room: Range<usize>, data: &[u8], length: usize) {
        let (used, rest) = self.bytes[room].split_at_mut(data.len());
        used.copy_from_slice(data);
        rest.fill(0);
        self.lengths[at] = length as u32;
    }

    fn put_default(&mut self, at: usize, room: Range<usize>, entry: &Entry) {
        let length = entry.data_type.size().unwrap_or(entry.default.len());
        self.put(at, room, &entry.default, length);
    }
}

impl Dictionary {
    /// What ResetCommunication reloads.
    pub const COMMUNICATION: RangeInclusive<u16> = 0x1000..=0x1FFF;
    /// What ResetNode reloads as well.
    pub const APPLICATION: RangeInclusive<u16> = 0x2000..=0xFFFF;

    /// With every entry at its default. Dictionaries of one device share its description.
    pub fn new(device: Arc<Device>) -> Self {
        let mut starts = vec![0];
        for entry in device.entries() {
            starts.push(starts[starts.len() - 1] + entry.capacity);
        }
        let count = starts.len() - 1;
        let stored = Values {
            bytes: vec![0; starts[count] as usize].into(),
            lengths: vec![0; count].into(),
        };
        let mut new = Self { device, starts: starts.into(), present: stored.clone(), stored };
        new.forget_stored();
        new.reload(0..=u16::MAX);
        new
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    pub fn handle(&self, address: Address) -> Result<Handle, AbortCode> {
        self.device.position(address).map(|at| Handle(at as u32))
    }

    pub fn entry(&self, handle: Handle) -> &Entry {
        &self.device.entries()[handle.0 as usize]
    }

    /// The value, whatever the entry's access.
    #[inline]
    pub fn bytes(&self, handle: Handle) -> &[u8] {
        let at = handle.0 as usize;
        &self.present.bytes[self.room(at)][..self.present.lengths[at] as usize]
    }

    /// The value, to be changed in place by the node itself.
    #[inline]
    pub fn bytes_mut(&mut self, handle: Handle) -> &mut [u8] {
        let at = handle.0 as usize;
        let room = self.room(at);
        &mut self.present.bytes[room][..self.present.lengths[at] as usize]
    }

    /// An SDO read.
    pub fn read(&self, address: Address) -> Result<&[u8], AbortCode> {
        let handle = self.handle(address)?;
        match self.entry(handle).access {
            Access::WriteOnly => Err(AbortCode::WRITE_ONLY),
            _ => Ok(self.bytes(handle)),
        }
    }

    /// An SDO write; a refused one changes nothing. It checks access, length, limits and PDO
    /// mappings, and carries out `save` in 1010/1 and `load` in 1011/1.
    pub fn write(&mut self, address: Address, data: &[u8]) -> Result<(), AbortCode> {
        self.entry(self.handle(address)?).accepts(data)?;
        pdo::check_write(self, address, data)?;
        match (address, data) {
            (Address::STORE, b"save") => self.save(),
            (Address::RESTORE_DEFAULTS, b"load") => self.forget_stored(),
            (Address::STORE | Address::RESTORE_DEFAULTS, _) => return Err(AbortCode::NOT_STORED),
            _ => self.set(address, data)?,
        }
        if let Ok(at) = self.device.position(address) {
            self.take_error_value(at);
        }
        Ok(())
    }

    /// The node's own write, which only has to fit.
    pub fn set(&mut self, address: Address, data: &[u8]) -> Result<(), AbortCode> {
        let at = self.device.position(address)?;
        self.device.entries()[at].fits(data)?;
        self.present.put(at, self.room(at), data, data.len());
        Ok(())
    }

    /// An unsigned number of any size, or `None` if the device lacks the entry.
    pub fn number(&self, address: Address) -> Option<u64> {
        self.handle(address).ok().map(|handle| little_endian(self.bytes(handle)))
    }

    /// The node's own write of an unsigned number, cut to the entry's size. Most status entries
    /// are optional, so one that the device lacks is passed over.
    pub fn set_number(&mut self, address: Address, number: u64) {
        if let Ok(handle) = self.handle(address) {
            self.bytes_mut(handle).iter_mut().zip(number.to_le_bytes()).for_each(|(a, b)| *a = b);
        }
    }

    /// What an output is without valid data: its CiA 401 error value, or else its default.
    pub fn safe_number(&self, address: Address) -> Option<u64> {
        let at = self.device.position(address).ok()?;
        Some(little_endian(&self.stored.bytes[self.room(at)]))
    }

    /// If this entry is an error value, it becomes its output's safe value.
    fn take_error_value(&mut self, at: usize) {
        let output = ErrorValue::at(self.device.entries()[at].address)
            .filter(|_| self.device.has_error_values())
            .and_then(|error_value| self.device.position(error_value.output).ok());
        let Some(output) = output else { return };
        let (from, to) = (self.room(at), self.room(output));
        if from.len() == to.len() {
            self.stored.bytes[to].copy_from_slice(&self.present.bytes[from]);
        }
    }

    /// Stores the parameters. Received process data is none, so no reset brings back an output.
    pub fn save(&mut self) {
        for (at, entry) in self.device.entries().iter().enumerate() {
            if is_parameter(entry) {
                let value = &self.present.bytes[self.room(at)];
                self.stored.put(at, self.room(at), value, self.present.lengths[at] as usize);
            }
        }
    }

    /// The stored parameters that differ from their defaults.
    pub fn stored(&self) -> impl Iterator<Item = (Address, &[u8])> {
        self.device.entries().iter().enumerate().filter_map(|(at, entry)| {
            let value = &self.stored.bytes[self.room(at)][..self.stored.lengths[at] as usize];
            let is_default = value.len() == entry.data_type.size().unwrap_or(entry.default.len())
                && value
                    .strip_prefix(&*entry.default)
                    .is_some_and(|rest| rest.iter().all(|b| *b == 0));
            (!is_default && is_parameter(entry)).then_some((entry.address, value))
        })
    }

    /// The most bytes that each parameter can have.
    pub fn parameter_sizes(&self) -> impl Iterator<Item = usize> {
        let entries = self.device.entries().iter().enumerate();
        entries.filter(|(_, entry)| is_parameter(entry)).map(|(at, _)| self.room(at).len())
    }

    /// Makes the next reset load the defaults.
    pub fn forget_stored(&mut self) {
        for (at, entry) in self.device.entries().iter().enumerate() {
            self.stored.put_default(at, self.room(at), entry);
        }
        (0..self.starts.len() - 1).for_each(|at| self.take_error_value(at));
    }

    /// Gives these objects their stored values, or else their defaults.
    pub fn reload(&mut self, objects: RangeInclusive<u16>) {
        let entries = self.device.entries();
        let first = entries.partition_point(|entry| entry.address.index < *objects.start());
        let end = entries.partition_point(|entry| entry.address.index <= *objects.end()).max(first);
        let bytes = self.starts[first] as usize..self.starts[end] as usize;
        self.present.bytes[bytes.clone()].copy_from_slice(&self.stored.bytes[bytes]);
        self.present.lengths[first..end].copy_from_slice(&self.stored.lengths[first..end]);
        (first..end).for_each(|at| self.take_error_value(at));
    }

    #[inline]
    fn room(&self, at: usize) -> Range<usize> {
        self.starts[at] as usize..self.starts[at + 1] as usize
    }

    /// Where an entry lies in [`Self::memory`].
    pub(crate) fn start(&self, handle: Handle) -> usize {
        self.starts[handle.0 as usize] as usize
    }

    pub(crate) fn memory(&self) -> &[u8] {
        &self.present.bytes
    }

    /// The present values, and those that a reset would load.
    pub(crate) fn memory_mut(&mut self) -> (&mut [u8], &[u8]) {
        (&mut self.present.bytes, &self.stored.bytes)
    }
}

fn is_parameter(entry: &Entry) -> bool {
    entry.access.is_writable()
        && entry.mappable == Mappable::No
        && entry.address != Address::RESET_COMMAND
}

/// Of the first eight bytes.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    pdo::bits::read(bytes, 0, bytes.len().min(8) * 8)
}
