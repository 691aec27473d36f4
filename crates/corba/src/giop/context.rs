//! The service contexts that we act on. Others are skipped.

use crate::cdr::{Decode, Decoder, Encode, Encoder, Result};

const CODE_SETS: u32 = 1;
const PRIORITY: u32 = 10;
const PRIORITY_RANGE: u32 = 11;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contexts {
    /// The client's choice, on the first request of a connection.
    pub code_sets: Option<CodeSetContext>,
    /// The caller's RT-CORBA priority.
    pub priority: Option<i16>,
    /// The lowest and highest priority that the connection is for.
    pub band: Option<(i16, i16)>,
}

/// Numbers from the OSF registry of code sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeSetContext {
    pub chars: u32,
    pub wide: u32,
}

impl Encode for Contexts {
    #[inline]
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        let present = [self.code_sets.is_some(), self.priority.is_some(), self.band.is_some()];
        encoder.count(present.into_iter().map(usize::from).sum())?;
        write_some(encoder, CODE_SETS, self.code_sets.map(|sets| (sets.chars, sets.wide)))?;
        write_some(encoder, PRIORITY, self.priority)?;
        write_some(encoder, PRIORITY_RANGE, self.band)
    }
}

#[inline]
fn write_some(encoder: &mut Encoder<'_>, id: u32, value: Option<impl Encode>) -> Result<()> {
    let Some(value) = value else { return Ok(()) };
    encoder.write(&id)?;
    encoder.encapsulation(|inner| inner.write(&value))
}

impl<'a> Decode<'a> for Contexts {
    #[inline]
    fn decode(decoder: &mut Decoder<'a>) -> Result<Self> {
        let mut contexts = Self::default();
        for _ in 0..decoder.count(8)? {
            match decoder.read()? {
                CODE_SETS => {
                    let (chars, wide) = decoder.encapsulation(Decoder::read)?;
                    contexts.code_sets = Some(CodeSetContext { chars, wide });
                }
                PRIORITY => contexts.priority = Some(decoder.encapsulation(Decoder::read)?),
                PRIORITY_RANGE => contexts.band = Some(decoder.encapsulation(Decoder::read)?),
                _ => _ = decoder.octets()?,
            }
        }
        Ok(contexts)
    }
}
