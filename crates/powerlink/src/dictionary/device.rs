//! The description of a kind of device.

use std::collections::BTreeMap;

use tactum_config::suggest;
use tactum_core::signal::ScalarType;
use tactum_core::{Nanos, Refused, text};

use super::address::sub_index;
use super::{Address, Entry};
use crate::wire::AbortCode;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    pub vendor_name: String,
    pub product_name: String,
    pub shortest_cycle: Option<Nanos>,
    pub longest_cycle: Option<Nanos>,
    pub can_chain: bool,
    pub can_multiplex: bool,
    /// The node id that an XDC was made for.
    pub node_id: Option<u8>,
    /// An XDC's actual values, by address.
    pub configured: Vec<Write>,
    /// What lies inside structured domains.
    pub fields: BTreeMap<Address, Vec<Field>>,
    /// By address.
    entries: Vec<Entry>,
}

/// A value for an entry.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Write {
    pub address: Address,
    pub data: Vec<u8>,
}

/// A number or some bits within a domain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub scalar_type: ScalarType,
    pub bit_offset: u32,
    pub bit_len: u32,
}

impl Write {
    pub fn new(address: Address, data: impl Into<Vec<u8>>) -> Self {
        Self { address, data: data.into() }
    }

    /// The value as an unsigned number.
    pub fn number(&self) -> u64 {
        super::little_endian(&self.data)
    }
}

impl Device {
    /// In the order of their addresses.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn entry(&self, address: Address) -> Result<&Entry, AbortCode> {
        self.position(address).map(|at| &self.entries[at])
    }

    /// All sub-indices of an object.
    pub fn object(&self, index: u16) -> &[Entry] {
        let first = self.entries.partition_point(|entry| entry.address.index < index);
        let end = self.entries.partition_point(|entry| entry.address.index <= index);
        &self.entries[first..end]
    }

    /// An entry's default as an unsigned number.
    pub fn default_number(&self, address: Address) -> Option<u64> {
        self.entry(address).ok().map(Entry::default_number)
    }

    /// Adds an entry, or replaces the one at its address.
    pub fn insert(&mut self, mut entry: Entry) {
        let least = entry.data_type.size().unwrap_or(0).max(entry.default.len());
        entry.capacity = entry.capacity.max(least as u32);
        match self.entries.binary_search_by_key(&entry.address, |entry| entry.address) {
            Ok(at) => self.entries[at] = entry,
            Err(at) => self.entries.insert(at, entry),
        }
    }

    /// Changes the default of an entry, if there is one: a serial number, say.
    pub fn set_default(&mut self, address: Address, bytes: &[u8]) {
        if let Ok(entry) = self.entry(address) {
            self.insert(entry.clone().with_default(bytes));
        }
    }

    pub(super) fn position(&self, address: Address) -> Result<usize, AbortCode> {
        self.entries.binary_search_by_key(&address, |entry| entry.address).map_err(|_| {
            match self.object(address.index) {
                [] => AbortCode::NO_SUCH_OBJECT,
                _ => AbortCode::NO_SUCH_SUB_INDEX,
            }
        })
    }

    /// The one entry that a user means: see [`Self::select`].
    pub fn find(&self, name: &str) -> Result<&Entry, Refused> {
        match self.select(name)?[..] {
            [entry] => Ok(entry),
            ref several => Err(Refused {
                cause: format!("`{}` has {} entries", text::excerpt(name), several.len()),
                fix: format!("name one, such as `{}`", several[0].address),
            }),
        }
    }

    /// The entries, at least one, meant by an address (`1F98/8`), `Object.Name`, `Object/8`, a
    /// sub-index's name, or a whole object by index or name, without its count. Letter case does
    /// not matter.
    pub fn select(&self, name: &str) -> Result<Vec<&Entry>, Refused> {
        let name = name.trim();
        let parts = name.rsplit_once(['/', '.']);
        let address = self.address_in(name);
        let is_meant = |entry: &&Entry| {
            let is_count = entry.address.sub == 0 && !entry.name.is_empty();
            match (address, parts) {
                (Some(address), Some(_)) => entry.address == address,
                (Some(address), None) => entry.address.index == address.index && !is_count,
                (None, Some((object, sub))) if named(&entry.object, object) => {
                    named(&entry.name, sub) || sub_index(sub) == Some(entry.address.sub)
                }
                (None, _) => (named(&entry.object, name) && !is_count) || named(&entry.name, name),
            }
        };
        let found: Vec<_> = self.entries.iter().filter(is_meant).collect();
        let shown = text::excerpt(name);
        match found[..] {
            [] => Err(Refused {
                cause: format!("the device has no object `{shown}`"),
                fix: self.suggestion(name, address),
            }),
            [first, .., last] if first.address.index != last.address.index => Err(Refused {
                cause: format!("several objects have an entry `{shown}`"),
                fix: format!("give its address, such as `{}` or `{}`", first.address, last.address),
            }),
            _ => Ok(found),
        }
    }

    /// The address that `name` spells. `ADC1` spells none in a device that has that name and
    /// lacks that index.
    pub fn address_in(&self, name: &str) -> Option<Address> {
        let first = name.trim().split(['/', '.']).next()?;
        let has_name = |entry: &Entry| named(&entry.object, first) || named(&entry.name, first);
        Address::parse(name).filter(|address| {
            !self.object(address.index).is_empty() || !self.entries.iter().any(has_name)
        })
    }

    fn suggestion(&self, name: &str, address: Option<Address>) -> String {
        if let Some([.., last]) = address.map(|address| self.object(address.index)) {
            return format!(
                "the object ends at {}; a hexadecimal sub-index needs `0x`",
                last.address
            );
        }
        let mut names: Vec<String> = Vec::new();
        for entry in &self.entries {
            let spellings = [entry.object.to_string(), entry.name.to_string(), entry.full_name()];
            if !names.ends_with(&spellings) {
                names.extend(spellings);
            }
        }
        suggest(
            name,
            names.iter().map(String::as_str),
            "give a name from its device file, or an address such as `0x6000/1` or `0x2100/0x1E`",
        )
    }
}

fn named(known: &str, wanted: &str) -> bool {
    !known.is_empty() && known.eq_ignore_ascii_case(wanted)
}
