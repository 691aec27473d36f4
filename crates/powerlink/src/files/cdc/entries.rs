//! The list of writes that a CDC is, and that each node's configuration in it is again.

use std::collections::BTreeMap;

use tactum_config::{Diagnostic, Place};

use crate::dictionary::{Address, little_endian};

const HEADER: usize = 7;

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub address: Address,
    /// Of its header, in the file.
    pub offset: usize,
    pub data: &'a [u8],
}

/// The managing node's dictionary after all the writes.
pub struct Settings<'a> {
    pub file: Place,
    pub last: BTreeMap<Address, Item<'a>>,
}

impl<'a> Item<'a> {
    /// The list that its data is.
    pub fn inner(&self, file: &Place) -> Result<Vec<Item<'a>>, Diagnostic> {
        let list = format!("the configuration of node {}", self.address.sub);
        parse(file, &list, self.data, self.offset + HEADER)
    }
}

/// `start` is where `bytes` lie in the file.
pub fn parse<'a>(
    file: &Place,
    list: &str,
    bytes: &'a [u8],
    start: usize,
) -> Result<Vec<Item<'a>>, Diagnostic> {
    let fail = |rest: &[u8], cause: String| {
        let fix = "the file is cut short, damaged or no CDC: copy or generate it again";
        file.error(format!("byte {}: {cause}", start + bytes.len() - rest.len()), fix)
    };
    let Some((count, mut rest)) = bytes.split_first_chunk() else {
        return Err(fail(bytes, format!("{list} ends before its count of entries")));
    };
    let count = u32::from_le_bytes(*count);
    let mut items = Vec::new();
    for number in 1..=count {
        let Some((&[low, high, sub, a, b, c, d], after)) = rest.split_first_chunk::<HEADER>()
        else {
            return Err(fail(rest, format!("{list} ends in entry {number} of {count}")));
        };
        let address = Address::new(u16::from_le_bytes([low, high]), sub);
        let size = u32::from_le_bytes([a, b, c, d]) as usize;
        let Some((data, after)) = after.split_at_checked(size) else {
            let left = after.len();
            return Err(fail(
                rest,
                format!("{address} announces {size} bytes, but {list} has only {left} more"),
            ));
        };
        if address.index < 0x1000 {
            return Err(fail(rest, format!("{address} is not the address of an object")));
        }
        items.push(Item { address, offset: start + bytes.len() - rest.len(), data });
        rest = after;
    }
    // Files from flash memory are padded.
    if rest.iter().any(|byte| ![0, 0xFF].contains(byte)) {
        return Err(fail(
            rest,
            format!("{} bytes follow the {count} entries of {list}", rest.len()),
        ));
    }
    Ok(items)
}

impl Settings<'_> {
    pub fn number(&self, address: Address) -> Option<u64> {
        self.last.get(&address).map(|item| little_endian(item.data))
    }

    pub fn word(&self, index: u16, sub: u8) -> Option<u32> {
        self.number(Address::new(index, sub)).map(|number| number as u32)
    }

    /// At the entry's byte, if the file has the entry.
    pub fn error(
        &self,
        address: Address,
        cause: impl AsRef<str>,
        fix: impl Into<String>,
    ) -> Diagnostic {
        let at =
            self.last.get(&address).map_or(String::new(), |item| format!("byte {}: ", item.offset));
        self.file.error(format!("{at}{}", cause.as_ref()), fix)
    }

    pub fn warning(
        &self,
        address: Address,
        cause: impl AsRef<str>,
        fix: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic { severity: tactum_config::Severity::Warning, ..self.error(address, cause, fix) }
    }
}
