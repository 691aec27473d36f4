use std::fmt;

use tactum_workloads::powerlink::AskError;

/// Its text names the cause and, where there is one, the fix.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What a program may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, name, type or argument is wrong.
    BadInput,
    /// The machine lacks a privilege, a device or a kernel feature.
    Machine,
    /// The network was not Operational in time.
    Timeout,
    /// An SDO transfer ended with this abort code. Silence is `0x0504_0000`.
    Aborted(u32),
    /// The node's cycle has ended, because the code in it panicked.
    Panicked,
}

impl Error {
    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(super) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(super) fn bad_input(message: impl ToString) -> Self {
        Self::new(ErrorKind::BadInput, message)
    }

    pub(super) fn machine(message: impl ToString) -> Self {
        Self::new(ErrorKind::Machine, message)
    }

    pub(super) fn panicked() -> Self {
        Self::new(ErrorKind::Panicked, "the code in the cycle panicked, and the node has stopped")
    }

    pub(super) fn of_request(error: AskError) -> Self {
        match error {
            AskError::Sdo(failure) => Self::new(ErrorKind::Aborted(failure.code.0), failure),
            AskError::Refused(refusal) => Self::bad_input(refusal),
            AskError::Client(refusal) => Self::bad_input(refusal),
            AskError::Ended => Self::panicked(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// As people read it, since this is what a `main` that fails prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl std::error::Error for Error {}
