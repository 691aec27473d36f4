//! Writing messages, never in fragments. Each is appended to a buffer whole, or not at all.

use super::header::MAGIC;
use super::{LocateReply, MessageType, Reply, Request, Response};
use crate::cdr::{Encoder, Encoding, Result, Version};

impl Request<'_> {
    #[inline]
    pub fn write(
        &self,
        buffer: &mut Vec<u8>,
        encoding: Encoding,
        arguments: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
    ) -> Result<()> {
        message(buffer, encoding, MessageType::Request, |encoder| {
            self.write_fields(encoder)?;
            body(encoder, arguments)
        })
    }

    fn write_fields(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        if encoder.encoding.version < Version::V1_2 {
            encoder.write(&(self.contexts, self.id, self.response != Response::None))?;
            key(encoder, self.key)?;
            encoder.raw_string(self.operation.as_bytes())?;
            return encoder.octets(&[]);
        }
        let flags: u8 = match self.response {
            Response::None => 0,
            Response::Receipt => 1,
            Response::Result => 3,
        };
        encoder.write(&(self.id, [flags, 0, 0, 0]))?;
        key(encoder, self.key)?;
        encoder.raw_string(self.operation.as_bytes())?;
        encoder.write(&self.contexts)
    }
}

impl Reply {
    #[inline]
    pub fn write(
        &self,
        buffer: &mut Vec<u8>,
        encoding: Encoding,
        results: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
    ) -> Result<()> {
        message(buffer, encoding, MessageType::Reply, |encoder| {
            let Self { id, status, contexts } = *self;
            match encoding.version {
                Version::V1_2 => encoder.write(&(id, status as u32, contexts))?,
                _ => encoder.write(&(contexts, id, status as u32))?,
            }
            body(encoder, results)
        })
    }
}

impl LocateReply {
    /// Without a body, since revisions of GIOP 1.2 disagree on where one starts.
    pub fn write(&self, buffer: &mut Vec<u8>, encoding: Encoding) -> Result<()> {
        let fields = (self.id, self.status as u32);
        message(buffer, encoding, MessageType::LocateReply, |encoder| encoder.write(&fields))
    }
}

pub fn write_cancel(buffer: &mut Vec<u8>, encoding: Encoding, id: u32) -> Result<()> {
    message(buffer, encoding, MessageType::CancelRequest, |encoder| encoder.write(&id))
}

/// For CloseConnection and MessageError.
pub fn write_empty(buffer: &mut Vec<u8>, version: Version, message_type: MessageType) {
    buffer.extend_from_slice(MAGIC);
    buffer.extend_from_slice(&[1, version.minor(), 0, message_type as u8, 0, 0, 0, 0]);
}

#[inline]
fn message(
    buffer: &mut Vec<u8>,
    encoding: Encoding,
    message_type: MessageType,
    write: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
) -> Result<()> {
    let mut encoder = Encoder::new(buffer, encoding);
    let start = encoder.position();
    encoder.put(MAGIC);
    encoder.put(&[1, encoding.version.minor(), encoding.order.flag(), message_type as u8]);
    encoder.sized(write).inspect_err(|_| encoder.truncate(start))
}

#[inline]
fn key(encoder: &mut Encoder<'_>, key: &[u8]) -> Result<()> {
    if encoder.encoding.version == Version::V1_2 {
        encoder.write(&0_i16)?;
    }
    encoder.octets(key)
}

/// An empty body gets no padding: omniORB closes a connection over bytes that it did not read.
#[inline]
fn body(
    encoder: &mut Encoder<'_>,
    write: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
) -> Result<()> {
    let unpadded = encoder.position();
    if encoder.encoding.version == Version::V1_2 {
        encoder.align(8);
    }
    let start = encoder.position();
    write(encoder)?;
    if encoder.position() == start {
        encoder.truncate(unpadded);
    }
    Ok(())
}
