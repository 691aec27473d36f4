//! The twelve bytes that start every message.

use super::ProtocolError;
use crate::cdr::{ByteOrder, Version};

pub const HEADER_LEN: usize = 12;
pub(super) const MAGIC: &[u8; 4] = b"GIOP";
pub(super) const MORE_FRAGMENTS: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageType {
    Request,
    Reply,
    CancelRequest,
    LocateRequest,
    LocateReply,
    CloseConnection,
    MessageError,
    Fragment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub version: Version,
    pub order: ByteOrder,
    pub more_fragments: bool,
    pub message_type: MessageType,
    /// Of the whole message, this header included.
    pub len: usize,
}

impl Header {
    /// `None` if `bytes` may yet become a header.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, ProtocolError> {
        use MessageType::*;
        let Some(&[g, i, o, p, major, minor, flags, kind, ref size @ ..]) =
            bytes.first_chunk::<HEADER_LEN>()
        else {
            let promising = bytes.iter().zip(MAGIC).all(|(byte, wanted)| byte == wanted);
            return if promising { Ok(None) } else { Err(ProtocolError::NotGiop) };
        };
        if [g, i, o, p] != *MAGIC {
            return Err(ProtocolError::NotGiop);
        }
        if major != 1 || minor > 2 {
            return Err(ProtocolError::Version(major, minor));
        }
        let message_type = match kind {
            0 => Request,
            1 => Reply,
            2 => CancelRequest,
            3 => LocateRequest,
            4 => LocateReply,
            5 => CloseConnection,
            6 => MessageError,
            7 if minor > 0 => Fragment,
            _ => return Err(ProtocolError::Type(kind)),
        };
        let order = ByteOrder::from_flag(flags);
        let size = match order {
            ByteOrder::Big => u32::from_be_bytes(*size),
            ByteOrder::Little => u32::from_le_bytes(*size),
        };
        Ok(Some(Self {
            version: Version::at_most(minor),
            order,
            more_fragments: minor > 0 && flags & MORE_FRAGMENTS != 0,
            message_type,
            len: HEADER_LEN.saturating_add(size as usize),
        }))
    }
}
