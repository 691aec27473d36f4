//! The messages of the protocol. Nothing here does I/O.

use super::data::until_nul;

/// The minor version that we speak.
pub const MINOR_VERSION: u16 = 13;
/// The oldest that we accept.
pub const OLDEST_MINOR_VERSION: u16 = 4;
/// What every peer can take in one message.
pub const SMALL_PAYLOAD: usize = 16_384;
/// What a datagram should not exceed.
pub const DATAGRAM: usize = 1024;
/// In a search reply: the server is at the address that the reply came from.
pub const SENDERS_ADDRESS: u32 = u32::MAX;
/// In a search's type: the client wants to hear of failure too.
pub const WANTS_NOT_FOUND: u16 = 10;
const WANTS_SILENCE: u16 = 5;
/// In the payload of EVENT_ADD, which has 16 bytes: where the low byte of the mask lies.
pub const MASK_AT: usize = 13;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Command(pub u16);

impl Command {
    pub const VERSION: Self = Self(0);
    pub const EVENT_ADD: Self = Self(1);
    pub const EVENT_CANCEL: Self = Self(2);
    pub const READ: Self = Self(3);
    pub const WRITE: Self = Self(4);
    pub const SEARCH: Self = Self(6);
    pub const EVENTS_OFF: Self = Self(8);
    pub const EVENTS_ON: Self = Self(9);
    pub const READ_SYNC: Self = Self(10);
    pub const ERROR: Self = Self(11);
    pub const CLEAR_CHANNEL: Self = Self(12);
    pub const BEACON: Self = Self(13);
    pub const NOT_FOUND: Self = Self(14);
    pub const READ_NOTIFY: Self = Self(15);
    pub const CREATE_CHANNEL: Self = Self(18);
    pub const WRITE_NOTIFY: Self = Self(19);
    pub const CLIENT_NAME: Self = Self(20);
    pub const HOST_NAME: Self = Self(21);
    pub const ACCESS_RIGHTS: Self = Self(22);
    pub const ECHO: Self = Self(23);
    pub const REPEATER_REGISTER: Self = Self(24);
    pub const CREATE_CHANNEL_FAILED: Self = Self(26);
    pub const CHANNEL_GONE: Self = Self(27);

    /// A header without type and count.
    pub const fn with(self, p1: u32, p2: u32) -> Header {
        Header { command: self, data_type: 0, count: 0, p1, p2 }
    }
}

/// The `ECA_` codes.
pub mod status {
    pub const OK: u32 = 1;
    pub const NO_MEMORY: u32 = 48;
    pub const TOO_LARGE: u32 = 72;
    pub const BAD_TYPE: u32 = 114;
    pub const INTERNAL: u32 = 142;
    pub const READ_FAILED: u32 = 152;
    pub const WRITE_FAILED: u32 = 160;
    pub const BAD_COUNT: u32 = 176;
    pub const BAD_SUBSCRIPTION: u32 = 242;
    pub const DEFUNCT: u32 = 278;
    pub const WRITE_IN_PROGRESS: u32 = 362;
    pub const NO_READ_ACCESS: u32 = 368;
    pub const NO_WRITE_ACCESS: u32 = 376;
    pub const CLIENT_TOO_OLD_FOR_ARRAY: u32 = 464;
}

/// What the last four fields mean depends on the command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub command: Command,
    pub data_type: u16,
    pub count: u32,
    pub p1: u32,
    pub p2: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message<'a> {
    pub header: Header,
    /// With its padding.
    pub payload: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("a payload of {size} bytes is no multiple of 8")]
    Misaligned { header: Header, size: usize },
    #[error("a payload of {size} bytes is over the limit of {limit}")]
    TooLarge { header: Header, size: usize, limit: usize },
}

impl Header {
    /// On a circuit, or with a sequence number at the head of a datagram.
    pub const fn version(sequence: Option<u32>) -> Self {
        let (data_type, p1) = if let Some(number) = sequence { (1, number) } else { (0, 0) };
        Self { command: Command::VERSION, data_type, count: MINOR_VERSION as u32, p1, p2: 0 }
    }

    pub const fn search(channel: u32) -> Self {
        let (data_type, count) = (WANTS_SILENCE, MINOR_VERSION as u32);
        Self { command: Command::SEARCH, data_type, count, p1: channel, p2: channel }
    }

    pub const fn found(port: u16, channel: u32) -> Self {
        Self { data_type: port, ..Command::SEARCH.with(SENDERS_ADDRESS, channel) }
    }

    /// Appends the header alone, in the extended form if need be. `size` includes the padding.
    #[inline]
    pub fn begin(&self, size: usize, out: &mut Vec<u8>) {
        let extended = size >= 0xffff || self.count >= 0xffff;
        let (short_size, count) = if extended { (0xffff, 0) } else { (size as u64, self.count) };
        let first = u64::from(self.command.0) << 48
            | short_size << 32
            | u64::from(self.data_type) << 16
            | u64::from(count);
        out.extend_from_slice(&first.to_be_bytes());
        out.extend_from_slice(&(u64::from(self.p1) << 32 | u64::from(self.p2)).to_be_bytes());
        if extended {
            out.extend_from_slice(&((size as u64) << 32 | u64::from(self.count)).to_be_bytes());
        }
    }

    /// Appends a whole message.
    pub fn write(&self, payload: &[u8], out: &mut Vec<u8>) {
        self.write_padded(payload, payload.len(), out);
    }

    /// The same, with a NUL after the text.
    pub fn write_text(&self, text: &str, out: &mut Vec<u8>) {
        self.write_padded(text.as_bytes(), text.len() + 1, out);
    }

    /// The same, with zeros from the payload's end up to `size` at least.
    pub fn write_padded(&self, payload: &[u8], size: usize, out: &mut Vec<u8>) {
        let size = size.next_multiple_of(8);
        self.begin(size, out);
        let end = out.len() + size;
        out.extend_from_slice(payload);
        out.resize(end, 0);
    }

    /// The header at the start of `bytes`, its payload's size, and what follows the header.
    #[inline]
    pub fn read(bytes: &[u8]) -> Option<(Self, usize, &[u8])> {
        let word = |bytes: &[u8; 8]| u64::from_be_bytes(*bytes);
        let (first, rest) = bytes.split_first_chunk().map(|(head, rest)| (word(head), rest))?;
        let (second, rest) = rest.split_first_chunk().map(|(head, rest)| (word(head), rest))?;
        let header = Self {
            command: Command((first >> 48) as u16),
            data_type: (first >> 16) as u16,
            count: u32::from(first as u16),
            p1: (second >> 32) as u32,
            p2: second as u32,
        };
        match (first >> 32) as u16 {
            0xffff => {
                let (third, rest) = rest.split_first_chunk()?;
                let third = word(third);
                Some((Self { count: third as u32, ..header }, (third >> 32) as usize, rest))
            }
            size => Some((header, size.into(), rest)),
        }
    }
}

impl<'a> Message<'a> {
    /// The first message and what follows it, or `None` until it is all there. A payload over
    /// `limit` is refused as soon as its header is.
    #[inline]
    pub fn split(bytes: &'a [u8], limit: usize) -> Result<Option<(Self, &'a [u8])>, WireError> {
        let Some((header, size, rest)) = Header::read(bytes) else { return Ok(None) };
        if size % 8 != 0 {
            return Err(WireError::Misaligned { header, size });
        }
        if size > limit {
            return Err(WireError::TooLarge { header, size, limit });
        }
        Ok(rest.split_at_checked(size).map(|(payload, rest)| (Self { header, payload }, rest)))
    }

    /// The messages of a datagram, up to the first that is malformed.
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let (message, rest) = Self::split(bytes, usize::MAX).ok()??;
            bytes = rest;
            Some(message)
        })
    }

    pub fn text(&self) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(until_nul(self.payload))
    }
}
