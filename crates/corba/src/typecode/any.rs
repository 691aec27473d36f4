//! A value with its type.

use super::{TypeCode, Typed};
use crate::cdr::{Decode, Decoder, Encode, Encoder, Encoding, Result};

/// IDL's `any`. The default holds nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Any {
    type_code: TypeCode,
    /// In [`Encoding::NATIVE`].
    value: Vec<u8>,
}

impl Any {
    /// Fails if the value breaks a bound or holds a NUL in a string.
    pub fn new<T: Typed + Encode + ?Sized>(value: &T) -> Result<Self> {
        Self::with_type(TypeCode::of::<T>(), |encoder| value.encode(encoder))
    }

    /// `write` has to write one value of that type; otherwise sending the `Any` fails.
    #[doc(hidden)]
    pub fn with_type(
        type_code: TypeCode,
        write: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
    ) -> Result<Self> {
        let mut value = Vec::new();
        write(&mut Encoder::new(&mut value, Encoding::NATIVE))?;
        Ok(Self { type_code, value })
    }

    /// `None` if it holds another type.
    pub fn get<'a, T: Typed + Decode<'a>>(&'a self) -> Option<T> {
        self.type_code.is_equivalent(&TypeCode::of::<T>()).then(|| self.value().read().ok())?
    }

    /// The type of what it holds.
    pub fn type_code(&self) -> &TypeCode {
        &self.type_code
    }

    #[doc(hidden)]
    pub fn value(&self) -> Decoder<'_> {
        Decoder::new(&self.value, Encoding::NATIVE)
    }
}

impl Encode for Any {
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.write(&self.type_code)?;
        self.type_code.copy_value(&mut self.value().paid_for(), encoder)
    }
}

impl<'a> Decode<'a> for Any {
    fn decode(decoder: &mut Decoder<'a>) -> Result<Self> {
        let type_code: TypeCode = decoder.read()?;
        Self::with_type(type_code.clone(), |encoder| type_code.copy_value(decoder, encoder))
    }
}
