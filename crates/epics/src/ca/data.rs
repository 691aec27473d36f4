//! What a channel holds: values, their alarm and time, and what a display wants to know.

use std::ops::BitOr;
use std::time::{Duration, SystemTime};

use tactum_core::signal::{ScalarType, Value};

use super::{Alarm, Severity};

/// The type in which a provider keeps a channel. The server converts from and to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Number(ScalarType),
    /// A `u16` that clients may also read and write by [`Metadata::states`].
    Enum,
    /// `size` counts the closing NUL. Past 39 characters, clients need the `$` suffix.
    Text {
        size: usize,
    },
}

/// A string as the protocol carries it: up to 39 bytes, in no particular encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text(pub(super) [u8; Text::SIZE]);

impl Text {
    pub const SIZE: usize = 40;

    /// Ends at the first NUL, and cuts off what does not fit.
    pub fn new(bytes: &[u8]) -> Self {
        let bytes = until_nul(&bytes[..bytes.len().min(Self::SIZE - 1)]);
        let mut padded = [0; Self::SIZE];
        padded[..bytes.len()].copy_from_slice(bytes);
        Self(padded)
    }

    pub fn as_bytes(&self) -> &[u8] {
        until_nul(&self.0)
    }
}

pub(super) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len())]
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Number(Value),
    Text(Text),
}

/// Any number of numbers of one type, or of strings. Clearing keeps the memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values {
    scalar_type: Option<ScalarType>,
    /// The bits of each number, or where each string ends.
    words: Vec<u64>,
    text: Vec<u8>,
}

impl Values {
    /// With room for that many numbers or short strings.
    pub fn with_capacity(numbers: usize, texts: usize) -> Self {
        let words = Vec::with_capacity(numbers.max(texts));
        Self { scalar_type: None, words, text: Vec::with_capacity(texts * Text::SIZE) }
    }

    /// Empty, with the room that a clone would not keep.
    pub(super) fn with_same_capacity(&self) -> Self {
        Self::with_capacity(self.words.capacity(), self.text.capacity() / Text::SIZE)
    }

    pub fn clear(&mut self) {
        self.scalar_type = None;
        self.words.clear();
        self.text.clear();
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Must be of the type of those before it.
    #[inline]
    pub fn push(&mut self, number: Value) {
        debug_assert!(self.is_empty() || self.scalar_type == Some(number.scalar_type()));
        self.scalar_type = Some(number.scalar_type());
        self.words.push(number.to_bits());
    }

    /// Of any length, up to its first NUL. Must not follow a number.
    pub fn push_text(&mut self, text: &[u8]) {
        debug_assert!(self.scalar_type.is_none());
        self.text.extend_from_slice(until_nul(text));
        self.words.push(self.text.len() as u64);
    }

    pub fn push_scalar(&mut self, scalar: &Scalar) {
        match scalar {
            Scalar::Number(number) => self.push(*number),
            Scalar::Text(text) => self.push_text(text.as_bytes()),
        }
    }

    /// `None` past the end, and for strings.
    #[inline]
    pub fn number(&self, index: usize) -> Option<Value> {
        Some(Value::from_bits(self.scalar_type?, *self.words.get(index)?))
    }

    /// `None` past the end, and for numbers.
    pub fn text(&self, index: usize) -> Option<&[u8]> {
        let end = *self.words.get(index).filter(|_| self.scalar_type.is_none())?;
        let start = index.checked_sub(1).map_or(0, |before| self.words[before]);
        Some(&self.text[start as usize..end as usize])
    }

    pub fn scalar(&self, index: usize) -> Option<Scalar> {
        let text = || self.text(index).map(|text| Scalar::Text(Text::new(text)));
        self.number(index).map(Scalar::Number).or_else(text)
    }

    pub fn numbers(&self) -> impl Iterator<Item = Value> {
        (0..).map_while(|index| self.number(index))
    }
}

/// Counts from 1990-01-01 UTC. Zero stands for never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp {
    pub seconds: u32,
    pub nanos: u32,
}

impl Timestamp {
    /// From 1970 to 1990.
    pub const EPOCH: Duration = Duration::from_secs(631_152_000);

    pub const fn from_nanos(nanos: u64) -> Self {
        Self { seconds: (nanos / 1_000_000_000) as u32, nanos: (nanos % 1_000_000_000) as u32 }
    }

    pub const fn as_nanos(self) -> u64 {
        self.seconds as u64 * 1_000_000_000 + self.nanos as u64
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let since = time.duration_since(SystemTime::UNIX_EPOCH + Self::EPOCH).unwrap_or_default();
        Self { seconds: since.as_secs() as u32, nanos: since.subsec_nanos() }
    }
}

/// A channel's value at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub values: Values,
    pub alarm: Alarm,
    pub time: Timestamp,
}

/// What changes seldom. Pairs are `(low, high)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Metadata {
    pub units: String,
    /// Digits after the point. Without any, a float reads as a string with six.
    pub precision: Option<i16>,
    pub display: (f64, f64),
    pub control: (f64, f64),
    /// LOW and HIGH; NaN where there is no such limit.
    pub warning: (f64, f64),
    /// LOLO and HIHI, likewise.
    pub alarm: (f64, f64),
    /// The names of a [`Kind::Enum`]. Displays get the first 16.
    pub states: Vec<String>,
    /// A state below this that has no name reads as an empty string.
    pub blank_states: u64,
    /// What any other state reads as. Without it, that is its number.
    pub unnamed_state: Option<&'static str>,
    pub record_type: &'static str,
    /// ACKT and ACKS.
    pub acknowledge_transients: bool,
    pub unacknowledged: Severity,
}

impl Default for Metadata {
    fn default() -> Self {
        Self {
            units: String::new(),
            precision: None,
            display: (0.0, 0.0),
            control: (0.0, 0.0),
            warning: (f64::NAN, f64::NAN),
            alarm: (f64::NAN, f64::NAN),
            states: Vec::new(),
            blank_states: 0,
            unnamed_state: None,
            record_type: "",
            acknowledge_transients: true,
            unacknowledged: Severity::None,
        }
    }
}

/// The kinds of change that an update stands for, or that a subscriber wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mask(pub u8);

impl Mask {
    pub const NONE: Self = Self(0);
    pub const VALUE: Self = Self(1);
    pub const ARCHIVE: Self = Self(2);
    pub const ALARM: Self = Self(4);
    pub const PROPERTY: Self = Self(8);
    /// A new value, for displays and archivers alike.
    pub const CHANGE: Self = Self(Self::VALUE.0 | Self::ARCHIVE.0);

    pub const fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Mask {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
