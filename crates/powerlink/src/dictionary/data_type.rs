//! The data types of entries, and their values as text.

use std::fmt;
use std::net::Ipv4Addr;

use tactum_core::ethernet::MacAddress;
use tactum_core::signal::{ScalarType, Value};
use tactum_core::{Refused, text};

use crate::pdo::bits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataType {
    Bool,
    /// Of 1 to 8 bytes.
    Signed(u8),
    /// Of 1 to 8 bytes.
    Unsigned(u8),
    F32,
    F64,
    VisibleString,
    OctetString,
    UnicodeString,
    TimeOfDay,
    TimeDifference,
    Domain,
    MacAddress,
    IpAddress,
    NetTime,
}

impl DataType {
    pub const U8: Self = Self::Unsigned(1);
    pub const U16: Self = Self::Unsigned(2);
    pub const U32: Self = Self::Unsigned(4);
    pub const U64: Self = Self::Unsigned(8);

    /// From the number that device files use.
    pub const fn from_code(code: u16) -> Option<Self> {
        Some(match code {
            0x01 => Self::Bool,
            0x02..=0x04 => Self::Signed(1 << (code - 2)),
            0x05..=0x07 => Self::Unsigned(1 << (code - 5)),
            0x08 => Self::F32,
            0x09 => Self::VisibleString,
            0x0A => Self::OctetString,
            0x0B => Self::UnicodeString,
            0x0C => Self::TimeOfDay,
            0x0D => Self::TimeDifference,
            0x0F => Self::Domain,
            0x10 => Self::Signed(3),
            0x11 => Self::F64,
            0x12..=0x15 => Self::Signed(code as u8 - 0x0D),
            0x16 => Self::Unsigned(3),
            0x18..=0x1B => Self::Unsigned(code as u8 - 0x13),
            0x401 => Self::MacAddress,
            0x402 => Self::IpAddress,
            0x403 => Self::NetTime,
            _ => return None,
        })
    }

    /// From the name that it is shown by, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let mut all = (0x01..=0x1B).chain(0x401..=0x403).filter_map(Self::from_code);
        all.find(|known| known.to_string().eq_ignore_ascii_case(name.trim()))
    }

    /// In bytes; `None` for strings and domains.
    pub const fn size(self) -> Option<usize> {
        match self {
            Self::Bool => Some(1),
            Self::Signed(bytes) | Self::Unsigned(bytes) => Some(bytes as usize),
            Self::F32 | Self::IpAddress => Some(4),
            Self::TimeOfDay | Self::TimeDifference | Self::MacAddress => Some(6),
            Self::F64 | Self::NetTime => Some(8),
            Self::VisibleString | Self::OctetString | Self::UnicodeString | Self::Domain => None,
        }
    }

    /// The smallest type of signal that holds it, if it is a number.
    pub const fn scalar(self) -> Option<ScalarType> {
        Some(match self {
            Self::Bool => ScalarType::Bool,
            Self::Signed(1) => ScalarType::I8,
            Self::Signed(2) => ScalarType::I16,
            Self::Signed(3 | 4) => ScalarType::I32,
            Self::Signed(_) => ScalarType::I64,
            Self::Unsigned(1) => ScalarType::U8,
            Self::Unsigned(2) => ScalarType::U16,
            Self::Unsigned(3 | 4) => ScalarType::U32,
            Self::Unsigned(_) => ScalarType::U64,
            Self::F32 => ScalarType::F32,
            Self::F64 => ScalarType::F64,
            _ => return None,
        })
    }

    /// `None` unless this is a number and `bytes` has its size.
    pub fn number(self, bytes: &[u8]) -> Option<Value> {
        let scalar = self.scalar().filter(|_| self.size() == Some(bytes.len()))?;
        Some(bits::read_value(bytes, 0, bytes.len() * 8, scalar))
    }

    /// The bytes of a value as people and device files write it. Hexadecimal gives a number's
    /// bits, so `0xFF` is an i8 of -1.
    pub fn encode(self, written: &str) -> Result<Vec<u8>, Refused> {
        let word = written.trim();
        let digits = word.strip_prefix("0x").or(word.strip_prefix("0X"));
        let bytes = match self {
            Self::VisibleString => Some(written.into()),
            Self::UnicodeString => {
                Some(written.encode_utf16().flat_map(u16::to_le_bytes).collect())
            }
            Self::IpAddress if digits.is_none() => {
                word.parse().ok().map(|ip: Ipv4Addr| ip.to_bits().to_le_bytes().into())
            }
            Self::MacAddress if digits.is_none() => {
                word.parse().ok().map(|mac: MacAddress| mac.0.into())
            }
            Self::OctetString | Self::Domain | Self::MacAddress => octets(digits.unwrap_or(word))
                .filter(|bytes| self.size().is_none_or(|size| size == bytes.len())),
            _ => self.encode_number(word, digits),
        };
        bytes.ok_or_else(|| {
            let (word, spelling) = (text::excerpt(word), self.spelling());
            Refused::new(
                format!("`{word}` is not a value of type {self}"),
                format!("write {spelling}"),
            )
        })
    }

    fn encode_number(self, word: &str, digits: Option<&str>) -> Option<Vec<u8>> {
        let size = self.size()?;
        let scalar = self.scalar().unwrap_or(ScalarType::U64);
        let raw = match digits.filter(|_| self != Self::Bool) {
            Some(digits) => u64::from_str_radix(digits, 16).ok()?,
            None => scalar.parse(word).ok()?.to_bits(),
        };
        let bytes = raw.to_le_bytes()[..size].to_vec();
        let kept = if digits.is_some() { ScalarType::U64 } else { scalar };
        (bits::read_value(&bytes, 0, size * 8, kept).to_bits() == raw).then_some(bytes)
    }

    fn spelling(self) -> String {
        let span = 1_i128 << (8 * self.size().unwrap_or(0));
        match self {
            Self::Bool => "`true` or `false`".into(),
            Self::Signed(_) => format!("a whole number from {} to {}", -span / 2, span / 2 - 1),
            Self::F32 | Self::F64 => "a finite number, such as `1.5`".into(),
            Self::IpAddress => "an address such as `192.168.100.1`".into(),
            Self::MacAddress => "an address such as `02:00:00:00:00:01`".into(),
            Self::OctetString | Self::Domain => "pairs of hexadecimal digits: `0x01A2FF`".into(),
            _ => format!("a whole number from 0 to {}", span - 1),
        }
    }

    /// Text that [`encode`](Self::encode) reads back. Bytes of the wrong size are shown as bytes.
    pub fn show(self, bytes: &[u8]) -> String {
        match (self, bytes) {
            (Self::VisibleString, _) => {
                text::decode(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into()
            }
            (Self::UnicodeString, _) => {
                let units = bytes.as_chunks().0.iter().map(|unit| u16::from_le_bytes(*unit));
                String::from_utf16_lossy(&units.take_while(|unit| *unit != 0).collect::<Vec<_>>())
            }
            (Self::IpAddress, &[d, c, b, a]) => Ipv4Addr::new(a, b, c, d).to_string(),
            (Self::MacAddress, &[a, b, c, d, e, f]) => MacAddress([a, b, c, d, e, f]).to_string(),
            (Self::TimeOfDay | Self::TimeDifference | Self::NetTime, _)
                if self.size() == Some(bytes.len()) =>
            {
                format!("{:#X}", bits::read(bytes, 0, bytes.len() * 8))
            }
            _ => self.number(bytes).map_or_else(
                || format!("0x{}", text::hex(bytes).to_uppercase()),
                |number| number.to_string(),
            ),
        }
    }
}

fn octets(digits: &str) -> Option<Vec<u8>> {
    let digits = digits.chars().filter(|c| !c.is_whitespace()).map(|c| c.to_digit(16));
    let nibbles: Vec<u32> = digits.collect::<Option<_>>()?;
    let (pairs, odd) = nibbles.as_chunks();
    odd.is_empty().then(|| pairs.iter().map(|[high, low]| (high << 4 | low) as u8).collect())
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Signed(bytes) => return write!(f, "i{}", bytes * 8),
            Self::Unsigned(bytes) => return write!(f, "u{}", bytes * 8),
            Self::Bool => "bool",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::VisibleString => "string",
            Self::OctetString => "octets",
            Self::UnicodeString => "Unicode string",
            Self::TimeOfDay => "time of day",
            Self::TimeDifference => "time difference",
            Self::Domain => "domain",
            Self::MacAddress => "MAC address",
            Self::IpAddress => "IP address",
            Self::NetTime => "network time",
        })
    }
}
