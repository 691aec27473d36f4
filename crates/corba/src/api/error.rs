use std::fmt;

use super::stub::Raises;
use crate::cdr::MarshalError;
use crate::client::{Cause, Failure};
use crate::exception::{Completed, ExceptionKind, SystemException};

/// A system exception: any call may end in one, and any servant may raise one. Its text names the
/// cause and, where there is one, the fix. Making one takes no memory from the heap.
#[derive(Clone)]
pub struct SystemError(pub(super) Failure);

impl SystemError {
    /// For a servant to raise. The meaning of `minor` is the servant's own.
    pub fn new(kind: ExceptionKind, minor: u32, completed: Completed) -> Self {
        let exception = SystemException { kind, minor, completed };
        Self(Failure { exception, ..Failure::new(Cause::Raised, completed) })
    }

    /// Which of the standard's exceptions it is.
    pub fn kind(&self) -> ExceptionKind {
        self.0.exception.kind
    }

    /// The detail. Its upper 20 bits name the ORB's maker.
    pub fn minor(&self) -> u32 {
        self.0.exception.minor
    }

    /// Whether the operation ran, and so whether it is safe to call again.
    pub fn completed(&self) -> Completed {
        self.0.exception.completed
    }
}

/// With minor code 0, and not completed.
impl From<ExceptionKind> for SystemError {
    fn from(kind: ExceptionKind) -> Self {
        Self::new(kind, 0, Completed::No)
    }
}

impl From<MarshalError> for SystemError {
    fn from(error: MarshalError) -> Self {
        Self(Failure::new(Cause::Arguments(error), Completed::Maybe))
    }
}

/// How an operation with a `raises` clause fails.
#[derive(Clone, Debug)]
pub enum Error<E> {
    /// With one of the exceptions that it declares.
    User(E),
    /// As any call may.
    System(SystemError),
}

impl<E: Raises> From<E> for Error<E> {
    fn from(raised: E) -> Self {
        Self::User(raised)
    }
}

impl<E> From<SystemError> for Error<E> {
    fn from(error: SystemError) -> Self {
        Self::System(error)
    }
}

/// A reference, a name, an option or an IDL file cannot be used. Its text names cause and fix.
#[derive(Clone, PartialEq, Eq)]
pub struct SetupError(String);

impl SetupError {
    pub(super) fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }
}

impl<E: fmt::Debug> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(raised) => write!(f, "the operation raised {raised:?}"),
            Self::System(error) => write!(f, "{error}"),
        }
    }
}

impl<E: fmt::Debug> std::error::Error for Error<E> {}

/// `Debug` is as people read it too, since that is what a `main` that fails prints.
macro_rules! readable {
    ($($error:ty),*) => {$(
        impl fmt::Display for $error {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl fmt::Debug for $error {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl std::error::Error for $error {}
    )*};
}
readable!(SystemError, SetupError);
