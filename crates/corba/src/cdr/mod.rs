//! The Common Data Representation: how IDL values lie in a message.

mod decoder;
mod encoder;
mod values;

pub use decoder::Decoder;
pub use encoder::Encoder;
pub use values::{Decode, Encode, WChar, WString};

/// How deep values and TypeCodes may nest.
pub const MAX_DEPTH: u32 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Big,
    Little,
}

impl ByteOrder {
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };

    pub const fn from_flag(flag: u8) -> Self {
        if flag & 1 == 0 { Self::Big } else { Self::Little }
    }

    pub const fn flag(self) -> u8 {
        self as u8
    }
}

/// A version of GIOP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Version {
    V1_0,
    V1_1,
    V1_2,
}

impl Version {
    pub const ALL: [Self; 3] = [Self::V1_0, Self::V1_1, Self::V1_2];

    pub const fn minor(self) -> u8 {
        self as u8
    }

    /// The newest that we speak and that is no newer than 1.`minor`.
    pub fn at_most(minor: u8) -> Self {
        Self::ALL[usize::from(minor.min(2))]
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "1.{}", self.minor())
    }
}

/// The code set of `char` and `string`. Wide characters are always UTF-16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CharSet {
    Latin1,
    Utf8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub order: ByteOrder,
    pub version: Version,
    pub chars: CharSet,
}

impl Encoding {
    /// Loses nothing, so values are kept in this form.
    pub const NATIVE: Self =
        Self { order: ByteOrder::NATIVE, version: Version::V1_2, chars: CharSet::Utf8 };

    /// What holds in IORs and service contexts, and on a connection that chose no code set.
    pub const PLAIN: Self = Self { chars: CharSet::Latin1, ..Self::NATIVE };
}

/// A value cannot be written or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at byte {offset}: {problem}")]
pub struct MarshalError {
    #[doc(hidden)]
    pub offset: usize,
    #[doc(hidden)]
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("the data ends too early")]
    Truncated,
    #[error("a count of {0} is more than the data that follows can hold")]
    Count(u32),
    #[error("a length of {length} exceeds the bound of {bound}")]
    Bound { length: usize, bound: u32 },
    #[error("{value} is not a valid {what}")]
    Invalid { what: &'static str, value: i64 },
    #[error("a string does not end in NUL")]
    Unterminated,
    #[error("a string holds a NUL")]
    InnerNul,
    #[error("text cannot be read or written in the connection's code set")]
    Conversion,
    #[error("GIOP 1.0 has no wide characters")]
    NoWideChars,
    #[error("values are nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("the values would take far more memory or time than their encoding")]
    TooCostly,
    #[error("{0} is not supported")]
    Unsupported(&'static str),
}

pub type Result<T> = std::result::Result<T, MarshalError>;
