//! What an entry is, apart from its present value.

use std::sync::Arc;

use tactum_core::signal::Value;

use super::{Address, DataType};
use crate::pdo::Flow;
use crate::wire::AbortCode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Const,
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

/// In which PDOs of its node an entry may appear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mappable {
    No,
    Receive,
    Transmit,
    Both,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub address: Address,
    /// The name of the object, which all its sub-indices share.
    pub object: Arc<str>,
    /// The name of the sub-index; empty for a plain variable.
    pub name: Arc<str>,
    pub data_type: DataType,
    pub access: Access,
    pub mappable: Mappable,
    /// The most bytes that it holds.
    pub capacity: u32,
    /// Shorter than its type means that zeros follow.
    pub default: Box<[u8]>,
    pub limits: Option<Box<Limits>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub low: Option<Value>,
    pub high: Option<Value>,
}

impl Access {
    pub const fn is_writable(self) -> bool {
        matches!(self, Self::WriteOnly | Self::ReadWrite)
    }
}

impl Mappable {
    pub const fn allows(self, flow: Flow) -> bool {
        matches!(
            (self, flow),
            (Self::Both, _) | (Self::Receive, Flow::Receive) | (Self::Transmit, Flow::Transmit)
        )
    }
}

impl Entry {
    /// What a string or domain holds unless it is given a capacity.
    pub const USUAL_CAPACITY: u32 = 256;

    /// Zero or empty by default, without limits, and not mappable.
    pub fn new(address: Address, object: &str, data_type: DataType, access: Access) -> Self {
        Self {
            address,
            object: object.into(),
            name: Arc::default(),
            data_type,
            access,
            mappable: Mappable::No,
            capacity: data_type.size().map_or(Self::USUAL_CAPACITY, |size| size as u32),
            default: Box::default(),
            limits: None,
        }
    }

    /// The capacity of a string or domain grows to hold it.
    #[must_use]
    pub fn with_default(mut self, bytes: &[u8]) -> Self {
        let kept = bytes.len().min(self.data_type.size().unwrap_or(usize::MAX));
        self.capacity = self.capacity.max(kept as u32);
        // An empty box takes no memory, and most defaults are zero.
        let is_zero = self.data_type.size().is_some() && bytes[..kept].iter().all(|b| *b == 0);
        self.default = if is_zero { Box::default() } else { bytes[..kept].into() };
        self
    }

    /// The default as an unsigned number.
    pub fn default_number(&self) -> u64 {
        super::little_endian(&self.default)
    }

    /// `Object` or `Object.Name`.
    pub fn full_name(&self) -> String {
        match &*self.name {
            "" => self.object.to_string(),
            name => format!("{}.{name}", self.object),
        }
    }

    /// Whether an SDO may write this: access, length and limits.
    pub fn accepts(&self, data: &[u8]) -> Result<(), AbortCode> {
        if !self.access.is_writable() {
            return Err(AbortCode::READ_ONLY);
        }
        self.fits(data)?;
        let Some(value) = self.data_type.number(data) else { return Ok(()) };
        let Limits { low, high } =
            self.limits.as_deref().copied().unwrap_or(Limits { low: None, high: None });
        let is_below = |a: Value, b: Value| match (a.as_integer(), b.as_integer()) {
            (Some(a), Some(b)) => a < b,
            _ => a.as_f64() < b.as_f64(),
        };
        if self.limits.is_some() && value.as_f64().is_nan() {
            Err(AbortCode::OUT_OF_RANGE)
        } else if low.is_some_and(|low| is_below(value, low)) {
            Err(AbortCode::TOO_LOW)
        } else if high.is_some_and(|high| is_below(high, value)) {
            Err(AbortCode::TOO_HIGH)
        } else {
            Ok(())
        }
    }

    pub(super) fn fits(&self, data: &[u8]) -> Result<(), AbortCode> {
        match self.data_type.size() {
            Some(size) if size != data.len() => Err(AbortCode::WRONG_LENGTH),
            None if data.len() > self.capacity as usize => Err(AbortCode::TOO_LONG),
            _ => Ok(()),
        }
    }
}
