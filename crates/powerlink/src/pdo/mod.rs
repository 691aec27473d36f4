//! Process data: what lies where in a payload, and plans that copy it in the cycle.
//!
//! A controlled node's [`Channel`]s copy between payloads and its dictionary. A managing node's
//! [`SignalPlan`]s copy between payloads and its process image.

pub(crate) mod bits;
mod channel;
mod signals;

pub(crate) use channel::check_write;
pub use channel::{Channel, MappingError};
pub use signals::{Signal, SignalPlan};

use crate::dictionary::{Address, Device};
use crate::wire::AbortCode;

/// The most bytes of process data in a frame.
pub const MAX_PAYLOAD: u16 = crate::wire::MAX_PAYLOAD as u16;
/// What the shortest Ethernet frame has room for.
pub const MIN_PAYLOAD_LIMIT: u16 = 36;

/// As the node that owns the dictionary sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Receive,
    Transmit,
}

/// An entry's place in a payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub address: Address,
    pub bit_offset: u16,
    pub bit_len: u16,
}

/// Nothing was copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the payload has {present} bytes, but {mapped} are mapped")]
pub struct TooShort {
    pub present: usize,
    pub mapped: usize,
}

impl TooShort {
    #[inline]
    fn check(payload: &[u8], mapped: usize) -> Result<(), Self> {
        if payload.len() < mapped { Err(Self { present: payload.len(), mapped }) } else { Ok(()) }
    }
}

impl Flow {
    const fn first_index(self) -> u16 {
        match self {
            Self::Receive => 0x1400,
            Self::Transmit => 0x1800,
        }
    }

    /// The entry that names the channel's other end.
    pub const fn node_address(self, channel: u8) -> Address {
        Address::new(self.first_index() + channel as u16, 1)
    }

    pub const fn version_address(self, channel: u8) -> Address {
        Address::new(self.first_index() + channel as u16, 2)
    }

    /// Sub-index 0 holds the number of mappings in use.
    pub const fn mapping_address(self, channel: u8, sub: u8) -> Address {
        Address::new(self.first_index() + 0x200 + channel as u16, sub)
    }

    /// The channel that a mapping object belongs to.
    pub const fn of_mapping(index: u16) -> Option<(Self, u8)> {
        match index >> 8 {
            0x16 => Some((Self::Receive, index as u8)),
            0x1A => Some((Self::Transmit, index as u8)),
            _ => None,
        }
    }

    /// The channels that a device has.
    pub fn channels(self, device: &Device) -> impl Iterator<Item = u8> {
        (0..=u8::MAX).filter(move |channel| device.entry(self.mapping_address(*channel, 0)).is_ok())
    }
}

impl Mapping {
    pub const fn new(address: Address, bit_offset: u16, bit_len: u16) -> Self {
        Self { address, bit_offset, bit_len }
    }

    pub const fn from_bits(bits: u64) -> Self {
        let address = Address::new(bits as u16, (bits >> 16) as u8);
        Self::new(address, (bits >> 32) as u16, (bits >> 48) as u16)
    }

    pub const fn to_bits(self) -> u64 {
        self.address.index as u64
            | (self.address.sub as u64) << 16
            | (self.bit_offset as u64) << 32
            | (self.bit_len as u64) << 48
    }

    /// An entry without an object, or with a data type's index in its place, only leaves a gap.
    pub const fn is_gap(self) -> bool {
        self.address.index < 0x1000 || self.bit_len == 0
    }

    /// The payload bytes needed to hold it.
    pub const fn end(self) -> usize {
        (self.bit_offset as usize + self.bit_len as usize).div_ceil(8)
    }

    /// Whether a device takes it, with the code by which a node refuses it.
    pub fn check(self, device: &Device, flow: Flow) -> Result<(), AbortCode> {
        if self.is_gap() {
            return Ok(());
        }
        let entry = device.entry(self.address)?;
        if !entry.mappable.allows(flow) || u32::from(self.bit_len).div_ceil(8) > entry.capacity {
            Err(AbortCode::NOT_MAPPABLE)
        } else if self.end() > MAX_PAYLOAD.into() {
            Err(AbortCode::PDO_TOO_LONG)
        } else {
            Ok(())
        }
    }
}
