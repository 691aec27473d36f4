//! An event, in both dialects.

use std::sync::{Arc, LazyLock};

use super::types::{KnownType, TypeCache};
use super::{Dialect, kind};
use crate::cdr::{Decode, Decoder, Encode, Encoder, Encoding, Result};
use crate::typecode::{Any, Basic, Kind, TypeCode};

/// An event with no payload and an empty `any` takes this many bytes, and padding.
pub(super) const SMALLEST: usize = 48;

static NOTHING: LazyLock<Arc<KnownType>> = LazyLock::new(|| KnownType::new(TypeCode::default()));
static OCTETS: LazyLock<Arc<KnownType>> = LazyLock::new(|| KnownType::new(TypeCode::of::<[u8]>()));

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The IDL's `type`. Here and in `source`, 0 matches everything.
    pub kind: i32,
    pub source: i32,
    pub ttl: i32,
    /// In units of 100 ns, like the next two. In the subscription to a timeout, its period.
    pub creation_time: u64,
    pub receive_time: u64,
    pub send_time: u64,
}

/// It keeps its buffers, so reading or copying into it allocates only to grow.
#[derive(Clone, Debug)]
pub struct Event {
    pub header: Header,
    pub payload: Vec<u8>,
    pad: i32,
    value_type: Arc<KnownType>,
    /// In [`Encoding::NATIVE`].
    value: Vec<u8>,
}

impl Header {
    /// What a CosEvent gets. Neither is 0, or every subscription would match it.
    pub const OF_COS: Self = Self::new(kind::FIRST_FREE, -1);

    pub const fn new(kind: i32, source: i32) -> Self {
        Self { kind, source, ttl: 1, creation_time: 0, receive_time: 0, send_time: 0 }
    }
}

impl Event {
    pub fn new(header: Header) -> Self {
        LazyLock::force(&OCTETS);
        let value_type = Arc::clone(&NOTHING);
        Self { header, payload: Vec::new(), pad: 0, value_type, value: Vec::new() }
    }

    /// So that one of this size can be read into it without allocating.
    pub(super) fn with_room(bytes: usize) -> Self {
        let (payload, value) = (Vec::with_capacity(bytes), Vec::with_capacity(bytes));
        Self { payload, value, ..Self::new(Header::default()) }
    }

    pub fn set_any(&mut self, any: &Any) {
        self.value_type = KnownType::new(any.type_code().clone());
        self.value = any.value().rest().into();
    }

    /// Replaces the value with another of the same type, without allocating.
    #[inline]
    pub fn set_value(&mut self, value: &(impl Encode + ?Sized)) -> Result<()> {
        self.value.clear();
        Encoder::new(&mut self.value, Encoding::NATIVE).write(value)
    }

    pub fn type_code(&self) -> &TypeCode {
        &self.value_type.type_code
    }

    pub fn value(&self) -> Decoder<'_> {
        Decoder::new(&self.value, Encoding::NATIVE)
    }

    #[inline]
    pub(super) fn copy_from(&mut self, other: &Self) {
        (self.header, self.pad) = (other.header, other.pad);
        self.payload.clone_from(&other.payload);
        self.value_type.clone_from(&other.value_type);
        self.value.clone_from(&other.value);
    }

    /// Reads the arguments of a `push`, one event after the other into `self`.
    #[inline]
    pub(super) fn read_each(
        &mut self,
        dialect: Dialect,
        decoder: &mut Decoder<'_>,
        types: &mut TypeCache,
        mut take: impl FnMut(&Self),
    ) -> Result<()> {
        let count = if dialect == Dialect::Cos { 1 } else { decoder.count(SMALLEST)? };
        for _ in 0..count {
            let (header, pad, payload): (_, _, &[u8]) = match dialect {
                Dialect::Cos => (Header::OF_COS, 0, &[]),
                Dialect::RealTime => decoder.read()?,
            };
            (self.header, self.pad) = (header, pad);
            payload.clone_into(&mut self.payload);
            self.value_type = types.read(decoder)?;
            self.value.clear();
            let mut value = Encoder::new(&mut self.value, Encoding::NATIVE);
            self.value_type.type_code.copy_value(decoder, &mut value)?;
            take(self);
        }
        Ok(())
    }

    /// Writes the arguments of a `push`. CosEvent has no sets, so it takes just one event.
    #[inline]
    pub(super) fn write_all<'a>(
        mut events: impl ExactSizeIterator<Item = &'a Self>,
        dialect: Dialect,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        if dialect == Dialect::RealTime {
            encoder.count(events.len())?;
        }
        events.try_for_each(|event| match dialect {
            Dialect::RealTime => encoder.write(event),
            Dialect::Cos if event.has_only_payload() => encoder.write(&(&**OCTETS, &event.payload)),
            Dialect::Cos => event.write_any(encoder),
        })
    }

    fn has_only_payload(&self) -> bool {
        let root = self.type_code().resolved(self.type_code().root());
        !self.payload.is_empty() && matches!(root, Kind::Basic(Basic::Null | Basic::Void))
    }

    #[inline]
    fn write_any(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.write(&*self.value_type)?;
        self.type_code().copy_value(&mut self.value(), encoder)
    }
}

/// As `RtecEventComm::Event`.
impl Encode for Event {
    #[inline]
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.write(&(self.header, self.pad, &self.payload))?;
        self.write_any(encoder)
    }
}

impl Encode for Header {
    #[inline]
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        let times = [self.creation_time, self.receive_time, self.send_time];
        encoder.write(&(self.kind, self.source, self.ttl, times))
    }
}

impl<'a> Decode<'a> for Header {
    #[inline]
    fn decode(decoder: &mut Decoder<'a>) -> Result<Self> {
        let (kind, source, ttl, [creation_time, receive_time, send_time]) = decoder.read()?;
        Ok(Self { kind, source, ttl, creation_time, receive_time, send_time })
    }
}
