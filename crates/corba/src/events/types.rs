//! Recognising a TypeCode by its bytes, so that relaying an `any` allocates nothing.

use std::sync::Arc;

use crate::cdr::{Decoder, Encode, Encoder, Encoding, Result, Version};
use crate::typecode::TypeCode;

const REMEMBERED: usize = 64;
/// In bytes. A longer TypeCode is decoded anew each time.
const LONGEST: usize = 32 << 10;

#[derive(Debug)]
pub(super) struct KnownType {
    pub type_code: TypeCode,
    /// As we write it, unless that depends on the version or code set.
    written: Option<Vec<u8>>,
}

impl KnownType {
    pub fn new(type_code: TypeCode) -> Arc<Self> {
        let oldest = Encoding { version: Version::V1_0, ..Encoding::PLAIN };
        let [old, new] = [oldest, Encoding::NATIVE].map(|encoding| {
            let mut bytes = Vec::new();
            Encoder::new(&mut bytes, encoding).write(&type_code).ok().map(|()| bytes)
        });
        Arc::new(Self { written: new.filter(|new| old.as_ref() == Some(new)), type_code })
    }
}

impl Encode for KnownType {
    #[inline]
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        match &self.written {
            Some(bytes) if encoder.encoding.order == Encoding::NATIVE.order => {
                encoder.align(4);
                encoder.put(bytes);
                Ok(())
            }
            _ => encoder.write(&self.type_code),
        }
    }
}

#[derive(Default)]
pub(super) struct TypeCache {
    entries: Vec<(Encoding, Box<[u8]>, Arc<KnownType>)>,
    next_to_go: usize,
}

impl TypeCache {
    /// A TypeCode says where it ends, so input that starts with a known one holds that one.
    #[inline]
    pub fn read(&mut self, decoder: &mut Decoder<'_>) -> Result<Arc<KnownType>> {
        decoder.align(4);
        let (encoding, rest) = (decoder.encoding, decoder.rest());
        let mut entries = self.entries.iter();
        if let Some((_, bytes, known)) =
            entries.find(|(its, bytes, _)| *its == encoding && rest.starts_with(bytes))
        {
            return decoder.take(bytes.len()).map(|_| Arc::clone(known));
        }
        let known = KnownType::new(decoder.read()?);
        let bytes = &rest[..rest.len() - decoder.rest().len()];
        if bytes.len() <= LONGEST {
            let entry = (encoding, bytes.into(), Arc::clone(&known));
            match self.entries.get_mut(self.next_to_go) {
                Some(old) => *old = entry,
                None => self.entries.push(entry),
            }
            self.next_to_go = (self.next_to_go + 1) % REMEMBERED;
        }
        Ok(known)
    }
}
