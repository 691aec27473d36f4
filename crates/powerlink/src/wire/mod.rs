//! The frames of POWERLINK V2.
//!
//! A [`Message`] holds the header fields as plain values and borrows everything of variable
//! length. Reading and writing neither allocate nor panic. Reserved bits and bytes are ignored
//! when read and written as zero; a code without a name is kept as `Other`.
//!
//! ```
//! use tactum_core::ethernet::MacAddress;
//! use tactum_powerlink::wire::{Body, Message, NmtState, NodeId, Pres};
//!
//! let pres = Pres { state: NmtState::Operational, ready: true, ..Pres::default() };
//! let message = Message { to: NodeId::BROADCAST, from: NodeId(1), body: Body::Pres(pres) };
//! let (own, mut buffer) = (MacAddress([2, 0, 0, 0, 0, 1]), [0; 1514]);
//! let fill = |payload: &mut [u8]| payload.copy_from_slice(&[7, 9]);
//! let len = message.write_frame_with(message.body.multicast(), own, &mut buffer, 2, fill)?;
//!
//! let (_, read) = Message::parse_frame(&buffer[..len])?;
//! assert_eq!(read.body, Body::Pres(Pres { payload: &[7, 9], ..pres }));
//! # Ok::<(), tactum_powerlink::wire::WireError>(())
//! ```

#[macro_use]
mod codes;
mod abort;
mod cyclic;
mod errors;
mod message;
mod multiple;
mod nmt;
mod node;
mod responses;
mod sdo;
mod sync;

use tactum_core::Nanos;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

pub use abort::AbortCode;
pub use cyclic::{NetTime, Pending, Preq, Pres, Service, Soa, Soc};
pub use errors::{EntryMode, ErrorCode, ErrorEntry, error_register_names};
pub use message::{Body, Kind, Message};
pub use multiple::{Record, RecordWriter, Records, WriteFailure};
pub use nmt::{Command, NmtCommand, NmtRequest, NmtState};
pub use node::{Features, NodeId, NodeList};
pub use responses::{Ident, Status};
pub use sdo::{Address, Connection, Sdo, SdoCommand, SdoCommandId, Segmentation, Sequence};
pub use sync::{SyncRequest, SyncResponse};

pub const ETHER_TYPE: u16 = 0x88ab;
/// The port of SDO over UDP.
pub const UDP_PORT: u16 = 3819;
/// POWERLINK 2.0, as SoA and IdentResponse state it.
pub const VERSION: u8 = 0x20;
/// The most process data in a PReq or PRes.
pub const MAX_PAYLOAD: usize = 1490;
/// The bytes of a PReq or PRes before its payload, with the Ethernet header.
pub const BEFORE_PAYLOAD: usize = 24;
/// The asynchronous MTU that every node has room for.
pub const LEAST_MTU: u16 = 300;
pub const LARGEST_MTU: u16 = 1500;
pub const PREAMBLE_AND_CHECKSUM: usize = 12;
/// At 100 Mbit/s.
pub const BYTE_TIME: Nanos = Nanos(80);
/// The longest untagged frame, without its checksum.
pub const MAX_FRAME_LEN: usize = 1514;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("EtherType {0:#06x} is not POWERLINK")]
    Foreign(u16),
    #[error("message type {0:#04x} is not one of POWERLINK V2")]
    UnknownType(u8),
    #[error("the {part} needs {needed} bytes, but the frame has only {left} left")]
    Truncated { part: &'static str, needed: usize, left: usize },
    #[error("the {part} needs {needed} bytes, but there is room for only {left}")]
    NoRoom { part: &'static str, needed: usize, left: usize },
    #[error("an SDO record at offset {at} says that the next one is at {next}")]
    RecordOffset { at: usize, next: u32 },
}

/// Splits `len` bytes off the front.
fn take<'a>(
    bytes: &'a [u8],
    len: usize,
    part: &'static str,
) -> Result<(&'a [u8], &'a [u8]), WireError> {
    bytes.split_at_checked(len).ok_or(WireError::Truncated { part, needed: len, left: bytes.len() })
}

/// Views the front as a layout.
fn view<'a, T: FromBytes + KnownLayout + Immutable>(
    bytes: &'a [u8],
    part: &'static str,
) -> Result<(&'a T, &'a [u8]), WireError> {
    let short = WireError::Truncated { part, needed: size_of::<T>(), left: bytes.len() };
    T::ref_from_prefix(bytes).map_err(|_| short)
}

/// Fills a buffer from the front.
struct Writer<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl<'a> Writer<'a> {
    fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    /// The next `needed` bytes, zeroed.
    fn room(&mut self, needed: usize, part: &'static str) -> Result<&mut [u8], WireError> {
        let rest = &mut self.buffer[self.len..];
        let left = rest.len();
        let room = rest.get_mut(..needed).ok_or(WireError::NoRoom { part, needed, left })?;
        room.fill(0);
        self.len += needed;
        Ok(room)
    }

    fn put<T: IntoBytes + Immutable + ?Sized>(
        &mut self,
        value: &T,
        part: &'static str,
    ) -> Result<(), WireError> {
        let bytes = value.as_bytes();
        self.room(bytes.len(), part).map(|room| room.copy_from_slice(bytes))
    }

    fn pad_to(&mut self, len: usize) -> Result<(), WireError> {
        self.room(len.saturating_sub(self.len), "padding").map(|_| ())
    }
}

/// `mask` if `set`, else nothing.
const fn bit(set: bool, mask: u8) -> u8 {
    if set { mask } else { 0 }
}
