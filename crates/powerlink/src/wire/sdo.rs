//! The two layers of an SDO frame: sequence and command.

use std::fmt;

use zerocopy::little_endian::U16;

use super::{AbortCode, WireError, Writer, bit, take, view};

const RESPONSE: u8 = 0x80;
const ABORT: u8 = 0x40;

/// `rcon` and `scon`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Connection {
    #[default]
    Closed = 0,
    Initialising = 1,
    Valid = 2,
    /// As `scon`: acknowledge now. As `rcon`: resend everything after the number received.
    Attention = 3,
}

/// The sequence layer. Numbers are written modulo [`Sequence::MODULUS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sequence {
    /// The number last received in order.
    pub received: u8,
    pub rcon: Connection,
    /// The sender's own number.
    pub sent: u8,
    pub scon: Connection,
}

impl Sequence {
    pub const MODULUS: u8 = 64;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Segmentation {
    #[default]
    Expedited = 0,
    First = 1,
    Middle = 2,
    Last = 3,
}

byte_codes! {
    #[derive(Default)]
    SdoCommandId, "SDO command" {
        #[default]
        Nil = 0x00,
        WriteByIndex = 0x01,
        ReadByIndex = 0x02,
        WriteAllByIndex = 0x03,
        ReadAllByIndex = 0x04,
        WriteByName = 0x05,
        ReadByName = 0x06,
        FileWrite = 0x20,
        FileRead = 0x21,
        WriteMultiple = 0x31,
        ReadMultiple = 0x32,
        MaxSegmentSize = 0x70,
    }
}

/// An object's index and sub-index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub index: u16,
    pub sub: u8,
}

impl Address {
    pub const fn new(index: u16, sub: u8) -> Self {
        Self { index, sub }
    }

    /// As a request begins.
    pub const fn to_bytes(self) -> [u8; 4] {
        let [low, high] = self.index.to_le_bytes();
        [low, high, self.sub, 0]
    }

    pub const fn from_bytes([low, high, sub, _]: [u8; 4]) -> Self {
        Self { index: u16::from_le_bytes([low, high]), sub }
    }

    /// The address that a request begins with, and the value after it.
    pub fn split(data: &[u8]) -> Result<(Self, &[u8]), WireError> {
        view(data, "SDO index").map(|(&bytes, value)| (Self::from_bytes(bytes), value))
    }

    /// The addresses that a ReadMultiple request asks for.
    pub fn list(data: &[u8]) -> impl Iterator<Item = Self> + '_ {
        data.as_chunks().0.iter().copied().map(Self::from_bytes)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#06X}/{}", self.index, self.sub)
    }
}

/// The command layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SdoCommand<'a> {
    pub transaction: u8,
    pub response: bool,
    pub abort: bool,
    pub segmentation: Segmentation,
    pub id: SdoCommandId,
    /// All that the segment size counts, so a first segment's begins with the total.
    pub data: &'a [u8],
}

layout! {
    struct CommandLayout {
        _reserved: u8,
        transaction: u8,
        flags: u8,
        id: u8,
        size: U16,
        _reserved_too: [u8; 2],
    }
}

impl<'a> SdoCommand<'a> {
    pub(super) const HEADER_LEN: usize = size_of::<CommandLayout>();

    /// A first segment's total, which counts its own four bytes, and the data after it.
    pub fn split_total(&self) -> Result<(Option<u32>, &'a [u8]), WireError> {
        if self.segmentation != Segmentation::First {
            return Ok((None, self.data));
        }
        let (&total, rest) = view(self.data, "SDO total size")?;
        Ok((Some(u32::from_le_bytes(total)), rest))
    }

    /// The code of an abort. An answer to WriteMultiple may hold
    /// [`WriteFailure`](super::WriteFailure)s under the same flag, and then has none.
    pub fn abort_code(&self) -> Option<AbortCode> {
        let failures =
            self.id == SdoCommandId::WriteMultiple || self.id == SdoCommandId::ReadMultiple;
        let whole = self.abort && !(failures && self.data.len() > 4);
        self.data.first_chunk().filter(|_| whole).map(|&code| AbortCode(u32::from_le_bytes(code)))
    }

    fn parse(bytes: &'a [u8]) -> Result<Option<Self>, WireError> {
        use Segmentation::{Expedited, First, Last, Middle};
        let Ok((head, rest)) = view::<CommandLayout>(bytes, "SDO command") else { return Ok(None) };
        let command = Self {
            transaction: head.transaction,
            response: head.flags & RESPONSE != 0,
            abort: head.flags & ABORT != 0,
            segmentation: [Expedited, First, Middle, Last][usize::from(head.flags >> 4 & 3)],
            id: SdoCommandId::from_code(head.id),
            data: take(rest, head.size.get().into(), "SDO data")?.0,
        };
        Ok((command != Self::default()).then_some(command))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sdo<'a> {
    pub sequence: Sequence,
    /// `None` if absent or all zero, as padding is. Only the sequence number tells whether a
    /// command is new.
    pub command: Option<SdoCommand<'a>>,
}

impl<'a> Sdo<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, WireError> {
        use Connection::{Attention, Closed, Initialising, Valid};
        let (&[receive, send, _, _], rest) = view::<[u8; 4]>(bytes, "SDO sequence layer")?;
        let con = |byte: u8| [Closed, Initialising, Valid, Attention][usize::from(byte & 3)];
        let sequence = Sequence {
            received: receive >> 2,
            rcon: con(receive),
            sent: send >> 2,
            scon: con(send),
        };
        Ok(Self { sequence, command: SdoCommand::parse(rest)? })
    }

    pub(super) fn write_headers(&self, size: u16, out: &mut Writer) -> Result<(), WireError> {
        let Sequence { received, rcon, sent, scon } = self.sequence;
        out.put(&[received << 2 | rcon as u8, sent << 2 | scon as u8, 0, 0], "SDO sequence layer")?;
        let Some(command) = self.command else { return Ok(()) };
        let flags = bit(command.response, RESPONSE) | bit(command.abort, ABORT);
        let layout = CommandLayout {
            _reserved: 0,
            transaction: command.transaction,
            flags: flags | (command.segmentation as u8) << 4,
            id: command.id.code(),
            size: size.into(),
            _reserved_too: [0; 2],
        };
        out.put(&layout, "SDO command")
    }
}
