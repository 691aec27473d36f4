//! Reading a whole message's own fields.

use super::{
    HEADER_LEN, Header, LocateReply, LocateRequest, LocateStatus, MessageType, ProtocolError,
    Reply, ReplyStatus, Request, Response,
};
use crate::cdr::{CharSet, Decoder, Encoding, Problem, Result, Version};
use crate::ior::IiopProfile;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message<'a> {
    Request(Request<'a>),
    Reply(Reply),
    /// The id of a request whose reply is no longer wanted.
    Cancel(u32),
    LocateRequest(LocateRequest<'a>),
    LocateReply(LocateReply),
    Close,
    Error,
}

impl<'a> Message<'a> {
    /// Takes what [`Inbox`](super::Inbox) gives, without allocating. The decoder stands at the
    /// body and assumes Latin-1 until the caller sets the connection's code set.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> std::result::Result<(Self, Decoder<'a>), ProtocolError> {
        let header = Header::parse(bytes)?.ok_or(ProtocolError::NotGiop)?;
        let Header { version, order, .. } = header;
        let mut decoder = Decoder::new(bytes, Encoding { version, order, chars: CharSet::Latin1 });
        decoder.take(HEADER_LEN)?;
        let message = match header.message_type {
            MessageType::Request => Self::Request(request(&mut decoder)?),
            MessageType::Reply => Self::Reply(reply(&mut decoder)?),
            MessageType::CancelRequest => Self::Cancel(decoder.read()?),
            MessageType::LocateRequest => {
                Self::LocateRequest(LocateRequest { id: decoder.read()?, key: key(&mut decoder)? })
            }
            MessageType::LocateReply => Self::LocateReply(locate_reply(&mut decoder)?),
            MessageType::CloseConnection => Self::Close,
            MessageType::MessageError => Self::Error,
            MessageType::Fragment => return Err(ProtocolError::StrayFragment),
        };
        Ok((message, decoder))
    }
}

#[inline]
fn request<'a>(decoder: &mut Decoder<'a>) -> Result<Request<'a>> {
    if decoder.encoding.version < Version::V1_2 {
        let (contexts, id, expected) = decoder.read::<(_, _, u8)>()?;
        let response = if expected == 0 { Response::None } else { Response::Result };
        // The reserved bytes of 1.1 are where 1.0 has padding.
        let (key, operation) = (key(decoder)?, operation(decoder)?);
        let _principal = decoder.octets()?;
        return Ok(Request { id, response, key, operation, contexts });
    }
    let id = decoder.read()?;
    let response = match decoder.take(4)?[0] & 3 {
        0 => Response::None,
        1 => Response::Receipt,
        _ => Response::Result,
    };
    let (key, operation, contexts) = (key(decoder)?, operation(decoder)?, decoder.read()?);
    decoder.align(8);
    Ok(Request { id, response, key, operation, contexts })
}

#[inline]
fn operation<'a>(decoder: &mut Decoder<'a>) -> Result<&'a str> {
    str::from_utf8(decoder.raw_string()?).map_err(|_| decoder.error(Problem::Conversion))
}

/// GIOP 1.2 may name the target by key, by profile, or by a whole reference.
#[inline]
fn key<'a>(decoder: &mut Decoder<'a>) -> Result<&'a [u8]> {
    if decoder.encoding.version < Version::V1_2 {
        return decoder.octets();
    }
    let (tag, profile): (u32, &[u8]) = match decoder.read::<i16>()? {
        0 => return decoder.octets(),
        1 => decoder.read()?,
        2 => {
            let (chosen, _type_id) = (decoder.read::<u32>()?, decoder.raw_string()?);
            let mut found = None;
            for index in 0..decoder.count(8)? {
                found = found.or(Some(decoder.read()?).filter(|_| index == chosen as usize));
            }
            found.ok_or_else(|| decoder.invalid("profile index", chosen))?
        }
        other => return Err(decoder.invalid("addressing mode", other)),
    };
    if tag != IiopProfile::TAG {
        return Err(decoder.invalid("profile to address a request by", tag));
    }
    let mut profile = Decoder::encapsulated(profile)?;
    let (_version, _host) = (profile.take(2)?, profile.raw_string()?);
    profile.read::<(u16, _)>().map(|(_port, key)| key)
}

#[inline]
fn reply(decoder: &mut Decoder<'_>) -> Result<Reply> {
    use ReplyStatus::*;
    let all = [Ok, UserException, SystemException, Forward, PermanentForward, NeedsAddressingMode];
    let early = decoder.encoding.version < Version::V1_2;
    let mut contexts = if early { decoder.read()? } else { Default::default() };
    let (id, status) = (decoder.read()?, decoder.choice("reply status", &all)?);
    if !early {
        contexts = decoder.read()?;
        decoder.align(8);
    }
    Result::Ok(Reply { id, status, contexts })
}

fn locate_reply(decoder: &mut Decoder<'_>) -> Result<LocateReply> {
    use LocateStatus::*;
    let all = [Unknown, Here, Forward, PermanentForward, SystemException, NeedsAddressingMode];
    Ok(LocateReply { id: decoder.read()?, status: decoder.choice("locate status", &all)? })
}
