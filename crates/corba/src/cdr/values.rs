//! The Rust types that stand for IDL's basic types, sequences and arrays.

use std::borrow::Cow;

use super::{ByteOrder, Decoder, Encoder, Problem, Result};

pub trait Encode {
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()>;

    /// The elements of a sequence or array. Numbers do this in one step.
    #[doc(hidden)]
    fn encode_all(elements: &[Self], encoder: &mut Encoder<'_>) -> Result<()>
    where
        Self: Sized,
    {
        elements.iter().try_for_each(|element| element.encode(encoder))
    }
}

/// A value that may borrow from the message `'a`.
pub trait Decode<'a>: Sized {
    fn decode(decoder: &mut Decoder<'a>) -> Result<Self>;

    /// The elements of a sequence. Numbers do this in one step.
    #[doc(hidden)]
    fn decode_all(count: usize, decoder: &mut Decoder<'a>) -> Result<Vec<Self>> {
        decoder.charge(count.saturating_mul(size_of::<Self>()))?;
        decoder.nested(|decoder| (0..count).map(|_| decoder.read()).collect())
    }
}

/// IDL's `wchar`. Rust's `char` stands for IDL's `char`, which ends at U+00FF.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WChar(pub char);

/// IDL's `wstring`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WString(pub String);

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Encode for $type {
            #[inline]
            fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
                encoder.number(self.to_ne_bytes());
                Ok(())
            }

            #[inline]
            fn encode_all(elements: &[Self], encoder: &mut Encoder<'_>) -> Result<()> {
                if elements.is_empty() || encoder.encoding.order != ByteOrder::NATIVE {
                    return elements.iter().try_for_each(|element| element.encode(encoder));
                }
                encoder.align(size_of::<Self>());
                encoder.put(zerocopy::IntoBytes::as_bytes(elements));
                Ok(())
            }
        }

        impl<'a> Decode<'a> for $type {
            #[inline]
            fn decode(decoder: &mut Decoder<'a>) -> Result<Self> {
                decoder.number().map(Self::from_ne_bytes)
            }

            fn decode_all(count: usize, decoder: &mut Decoder<'a>) -> Result<Vec<Self>> {
                if count > 0 {
                    decoder.align(size_of::<Self>());
                }
                let bytes = decoder.take(count.saturating_mul(size_of::<Self>()))?;
                let numbers = bytes.as_chunks().0.iter().copied();
                Ok(match decoder.encoding.order {
                    ByteOrder::Big => numbers.map(Self::from_be_bytes).collect(),
                    ByteOrder::Little => numbers.map(Self::from_le_bytes).collect(),
                })
            }
        }
    )*};
}
numbers!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

macro_rules! simple {
    ($($type:ty: |$value:ident, $encoder:ident| $encode:expr, |$decoder:ident| $decode:expr;)*) => {$(
        impl<'a> Encode for $type {
            #[inline]
            fn encode(&self, $encoder: &mut Encoder<'_>) -> Result<()> {
                let $value = self;
                $encode
            }
        }

        impl<'a> Decode<'a> for $type {
            #[inline]
            fn decode($decoder: &mut Decoder<'a>) -> Result<Self> {
                $decode
            }
        }
    )*};
}
simple! {
    (): |_nothing, _encoder| Ok(()), |_decoder| Ok(());
    bool: |value, encoder| encoder.write(&u8::from(*value)), |decoder| match decoder.read::<u8>()? {
        value @ 0..=1 => Ok(value == 1),
        value => Err(decoder.invalid("boolean", value)),
    };
    char: |value, encoder| match u8::try_from(*value) {
        Ok(byte) => encoder.write(&byte),
        Err(_) => Err(encoder.error(Problem::Conversion)),
    }, |decoder| decoder.read::<u8>().map(char::from);
    String: |text, encoder| encoder.string(text), |decoder| decoder.string().map(Cow::into_owned);
    Cow<'a, str>: |text, encoder| encoder.string(text), |decoder| decoder.string();
    WChar: |char, encoder| encoder.wchar(char.0), |decoder| decoder.wchar().map(WChar);
    WString: |text, encoder| encoder.wstring(&text.0), |decoder| decoder.wstring().map(WString);
}

impl Encode for str {
    #[inline]
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.string(self)
    }
}

impl<T: Encode + ?Sized> Encode for &T {
    #[inline]
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        T::encode(self, encoder)
    }
}

impl<T: Encode> Encode for [T] {
    #[inline]
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.count(self.len())?;
        T::encode_all(self, encoder)
    }
}

impl<'a> Decode<'a> for &'a [u8] {
    #[inline]
    fn decode(decoder: &mut Decoder<'a>) -> Result<Self> {
        decoder.octets()
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        self.as_slice().encode(encoder)
    }
}

impl<'a, T: Decode<'a>> Decode<'a> for Vec<T> {
    fn decode(decoder: &mut Decoder<'a>) -> Result<Self> {
        let count = decoder.count(1)?;
        T::decode_all(count, decoder)
    }
}

impl<T: Encode, const N: usize> Encode for [T; N] {
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        T::encode_all(self, encoder)
    }
}

impl<'a, T: Decode<'a>, const N: usize> Decode<'a> for [T; N] {
    fn decode(decoder: &mut Decoder<'a>) -> Result<Self> {
        let mut elements = [const { None }; N];
        for element in &mut elements {
            *element = Some(decoder.read()?);
        }
        Ok(elements.map(|element| element.expect("every element has been read")))
    }
}

/// A tuple is its members in order, like a struct or a list of arguments.
macro_rules! tuples {
    ($(($($member:ident $index:tt),*))*) => {$(
        impl<$($member: Encode),*> Encode for ($($member,)*) {
            #[inline]
            fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
                $(self.$index.encode(encoder)?;)*
                Ok(())
            }
        }

        impl<'a, $($member: Decode<'a>),*> Decode<'a> for ($($member,)*) {
            #[inline]
            fn decode(decoder: &mut Decoder<'a>) -> Result<Self> {
                Ok(($($member::decode(decoder)?,)*))
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
