//! How a call can fail. Only a user exception takes memory from the heap.

use std::sync::Arc;
use std::{fmt, io};

use super::Route;
use crate::cdr::{self, Decode, Decoder, Encoding, MarshalError};
use crate::exception::{Completed, ExceptionKind, OMG, SystemException};
use crate::giop::ProtocolError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    System(#[from] Failure),
    #[error("the operation raised {}", .0.repository_id)]
    User(UserException),
}

impl Error {
    /// `None` for a user exception.
    pub fn kind(&self) -> Option<ExceptionKind> {
        match self {
            Self::System(failure) => Some(failure.exception.kind),
            Self::User(_) => None,
        }
    }
}

/// One that the operation declares, not yet decoded.
#[derive(Clone, Debug)]
pub struct UserException {
    pub repository_id: String,
    message: Vec<u8>,
    start: usize,
    encoding: Encoding,
}

impl UserException {
    pub(super) fn read(message: &[u8], body: &mut Decoder<'_>) -> cdr::Result<Self> {
        let repository_id = body.read()?;
        Ok(Self {
            repository_id,
            message: message.into(),
            start: body.position(),
            encoding: body.encoding,
        })
    }

    /// Stands at the first member.
    pub fn decoder(&self) -> Decoder<'_> {
        let mut decoder = Decoder::new(&self.message, self.encoding);
        decoder.take(self.start).expect("this much has been read before");
        decoder
    }

    pub fn members<'a, T: Decode<'a>>(&'a self) -> cdr::Result<T> {
        self.decoder().read()
    }
}

/// A system exception, and what led to it.
#[derive(Clone, Debug)]
pub struct Failure {
    pub exception: SystemException,
    pub cause: Cause,
    pub route: Option<Arc<Route>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("the server raised it")]
    Raised,
    #[error(
        "the reference is nil, or has no IIOP address\nfix: take the reference from the server again"
    )]
    NoAddress,
    #[error(
        "the host's name cannot be resolved\nfix: have the server advertise a number, or add the name to /etc/hosts"
    )]
    UnknownHost,
    #[error(
        "cannot connect: {0}\nfix: start the server, or have it advertise an address that can be reached from here"
    )]
    Connect(io::ErrorKind),
    #[error(
        "the reference offers no shared memory to this user on this host\nfix: use TCP; or call a tactum server as its user, and by its IOR, since a corbaloc names only TCP"
    )]
    NoSharedMemory,
    #[error("the socket priority is not permitted\nfix: give one up to 6, or grant CAP_NET_ADMIN")]
    Marking,
    #[error("{0} is no DiffServ code point\nfix: give one from 0 to 63")]
    CodePoint(u8),
    #[error("the connection was lost: {0}")]
    Lost(io::ErrorKind),
    #[error("the deadline passed\nfix: see that the server runs, or allow more time")]
    Deadline,
    #[error("{0}")]
    Protocol(ProtocolError),
    #[error(
        "the server refused the message\nfix: see whether it passes the server's limit on size"
    )]
    Refused,
    #[error("the arguments cannot be sent: {}", .0.problem)]
    Arguments(MarshalError),
    #[error("the reply cannot be read {0}\nfix: see that both ends have the same IDL")]
    Results(MarshalError),
    #[error("priority {0} lies in no band\nfix: call at a priority that a band covers")]
    NoBand(i16),
    #[error(
        "the server has no lane for priority {0}\nfix: call at a lane's priority, or give bands"
    )]
    NoLane(i16),
    #[error("the server keeps forwarding the call or closing the connection")]
    Runaround,
    #[error("the server wants to be addressed by more than its key, which we do not do")]
    AddressingMode,
}

impl Failure {
    pub fn new(cause: Cause, completed: Completed) -> Self {
        use ExceptionKind::*;
        let (kind, minor) = match cause {
            Cause::Arguments(error) | Cause::Results(error) => {
                let exception = SystemException::of_marshalling(error, completed);
                (exception.kind, exception.minor)
            }
            Cause::NoAddress => (InvObjref, 0),
            Cause::UnknownHost | Cause::Connect(_) | Cause::NoSharedMemory | Cause::NoLane(_) => {
                (Transient, OMG | 2)
            }
            Cause::Marking => (NoPermission, 0),
            Cause::Runaround => (Transient, 0),
            Cause::Protocol(ProtocolError::TooLarge { .. }) => (Marshal, 0),
            Cause::Lost(_) | Cause::Protocol(_) | Cause::Refused => (CommFailure, 0),
            Cause::Deadline => (Timeout, 0),
            Cause::NoBand(_) | Cause::CodePoint(_) => (InvPolicy, 0),
            Cause::AddressingMode => (NoImplement, 0),
            Cause::Raised => (Unknown, 0),
        };
        Self { exception: SystemException { kind, minor, completed }, cause, route: None }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.exception)?;
        if let Some(route) = &self.route {
            write!(f, " from {route}")?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl std::error::Error for Failure {}
