//! The kernel's descriptions of its trace records, which differ between versions.

use std::io;

/// Where a value lies in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Field {
    pub offset: usize,
    pub size: usize,
    /// The field holds only the position and length of the value.
    indirect: bool,
}

/// The text of a `format` or `header_page` file.
pub(super) struct Format<'a>(pub &'a str);

impl Format<'_> {
    pub fn heading(&self, key: &str) -> io::Result<&str> {
        let value = self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        value.map(str::trim).ok_or_else(|| missing(key))
    }

    pub fn field(&self, name: &str) -> io::Result<Field> {
        let describes = |line: &str| {
            let mut parts = line.trim().strip_prefix("field:")?.split(';');
            let declaration = parts.next()?;
            let declared = declaration.rsplit(' ').next()?.split('[').next()?;
            let mut number = |key| parts.next()?.trim().strip_prefix(key)?.parse::<u32>().ok();
            let (offset, size) = (number("offset:")? as usize, number("size:")? as usize);
            let indirect = declaration.contains("__data_loc");
            (declared == name).then_some(Field { offset, size, indirect })
        };
        self.0.lines().find_map(describes).ok_or_else(|| missing(name))
    }
}

pub(super) fn missing(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("a trace format has no usable `{what}`"))
}

impl Field {
    fn raw(self, record: &[u8]) -> Option<&[u8]> {
        record.get(self.offset..)?.get(..self.size)
    }

    /// Sign-extended.
    pub fn number(self, record: &[u8]) -> Option<i64> {
        Some(match *self.raw(record)? {
            [a, b] => i16::from_ne_bytes([a, b]).into(),
            [a, b, c, d] => i32::from_ne_bytes([a, b, c, d]).into(),
            ref bytes => i64::from_ne_bytes(bytes.try_into().ok()?),
        })
    }

    pub fn text(self, record: &[u8]) -> Option<&[u8]> {
        if !self.indirect {
            return self.raw(record);
        }
        let place = self.number(record)? as usize;
        record.get(place & 0xffff..)?.get(..place >> 16 & 0xffff)
    }
}
