//! GIOP 1.0 to 1.2: the messages that carry calls.

mod context;
mod header;
mod inbox;
mod read;
mod write;

pub use context::{CodeSetContext, Contexts};
pub use header::{HEADER_LEN, Header, MessageType};
pub use inbox::{Inbox, MAX_FRAGMENTS, MAX_UNFINISHED};
pub use read::Message;
pub use write::{write_cancel, write_empty};

use crate::cdr::MarshalError;

/// The usual limit on a message, with all its fragments.
pub const MAX_MESSAGE: usize = 4 << 20;
/// The usual size of a connection's buffers.
pub const BUFFER: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request<'a> {
    pub id: u32,
    pub response: Response,
    pub key: &'a [u8],
    pub operation: &'a str,
    pub contexts: Contexts,
}

/// What the caller waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Response {
    None,
    /// An empty reply before the operation runs. Before GIOP 1.2 it is sent as `Result`.
    Receipt,
    Result,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reply {
    pub id: u32,
    pub status: ReplyStatus,
    pub contexts: Contexts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyStatus {
    Ok,
    UserException,
    SystemException,
    Forward,
    PermanentForward,
    NeedsAddressingMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocateRequest<'a> {
    pub id: u32,
    pub key: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocateReply {
    pub id: u32,
    pub status: LocateStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocateStatus {
    Unknown,
    Here,
    Forward,
    PermanentForward,
    SystemException,
    NeedsAddressingMode,
}

/// After one of these, nothing more on the connection can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("the peer does not speak GIOP")]
    NotGiop,
    #[error("GIOP {0}.{1} is not supported")]
    Version(u8, u8),
    #[error("{0} is not a type of message in this version of GIOP")]
    Type(u8),
    #[error("a message of {size} bytes exceeds the limit of {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error("a fragment continues no message, or changes its version or byte order")]
    StrayFragment,
    #[error("more than {MAX_FRAGMENTS} fragments, or {MAX_UNFINISHED} unfinished messages")]
    EndlessFragments,
    #[error("the peer sent a type of message that is not its to send")]
    Unexpected,
    #[error("a message's header is damaged {0}")]
    Damaged(#[from] MarshalError),
}
