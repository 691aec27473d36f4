//! What generated code calls. Programs do not use it themselves.

mod macros;
mod shape;

pub use shape::Shape::{Alias, Array, Sequence, String, WString};
pub use shape::{Shape, enumeration, interface, of, structure, union};

use super::{Error, Interface, Object, SystemError};
pub use crate::cdr::{Decode, Decoder, Encode, Encoder, Result};
use crate::cdr::{MarshalError, Problem};
use crate::client::{self, Cause, Failure};
use crate::exception::{Completed, ExceptionKind, OMG, SystemException};
use crate::server::Servant;
pub use crate::server::Upcall;
pub use crate::typecode::{TypeBuilder, TypeId, Typed};
pub use crate::{
    idl_exceptions as exceptions, idl_reference as reference, idl_widening as widening,
};

pub type Answered = std::result::Result<(), SystemException>;

pub trait Skeleton: Send + Sync + 'static {
    type Interface: Interface;
    const BASES: &'static [&'static str];

    fn dispatch(&self, _call: &mut Upcall<'_, '_>) -> Answered {
        Err(Upcall::unknown_operation())
    }
}

pub(super) struct Served<S>(pub S);

impl<S: Skeleton> Servant for Served<S> {
    fn type_id(&self) -> &str {
        S::Interface::ID
    }

    fn has_base(&self, repository_id: &str) -> bool {
        S::BASES.contains(&repository_id)
    }

    #[inline]
    fn dispatch(&self, call: &mut Upcall<'_, '_>) -> Answered {
        self.0.dispatch(call)
    }
}

/// For an argument that cannot be read.
impl From<MarshalError> for SystemException {
    fn from(error: MarshalError) -> Self {
        Upcall::bad_arguments(error)
    }
}

pub trait Exception: Encode + for<'a> Decode<'a> {
    const ID: &'static str;
}

/// The exceptions of one operation.
pub trait Raises: Sized {
    /// `None` if it is none of them.
    fn read(repository_id: &str, decoder: &mut Decoder<'_>) -> Option<Result<Self>>;
    fn raise(&self, call: &mut Upcall<'_, '_>) -> Answered;
}

impl<E: Exception> Raises for E {
    fn read(repository_id: &str, decoder: &mut Decoder<'_>) -> Option<Result<Self>> {
        (repository_id == E::ID).then(|| decoder.read())
    }

    fn raise(&self, call: &mut Upcall<'_, '_>) -> Answered {
        call.raise(E::ID, self)
    }
}

pub trait CallError {
    fn from_call(error: client::Error) -> Self;
    fn answer(self, call: &mut Upcall<'_, '_>) -> Answered;
}

impl CallError for SystemError {
    fn from_call(error: client::Error) -> Self {
        match error {
            client::Error::System(failure) => Self(failure),
            // The standard's code for a user exception that the operation does not declare.
            client::Error::User(_) => Self::new(ExceptionKind::Unknown, OMG | 1, Completed::Yes),
        }
    }

    fn answer(self, _: &mut Upcall<'_, '_>) -> Answered {
        let Failure { exception, cause, route, .. } = self.0;
        // A call that the servant made has failed, and this one has begun whatever that one did.
        let is_own = cause == Cause::Raised && route.is_none();
        Err(if is_own {
            exception
        } else {
            SystemException { completed: Completed::Maybe, ..exception }
        })
    }
}

impl<E: Raises> CallError for Error<E> {
    fn from_call(error: client::Error) -> Self {
        let client::Error::User(raised) = &error else {
            return SystemError::from_call(error).into();
        };
        match E::read(&raised.repository_id, &mut raised.decoder()) {
            Some(Ok(exception)) => Self::User(exception),
            Some(Err(error)) => {
                SystemError(Failure::new(Cause::Results(error), Completed::Yes)).into()
            }
            None => SystemError::from_call(error).into(),
        }
    }

    fn answer(self, call: &mut Upcall<'_, '_>) -> Answered {
        match self {
            Self::User(exception) => exception.raise(call),
            Self::System(error) => error.answer(call),
        }
    }
}

#[inline]
pub fn call<R, E: CallError>(
    object: &Object,
    operation: &str,
    arguments: impl Fn(&mut Encoder<'_>) -> Result<()>,
    results: impl FnOnce(&mut Decoder<'_>) -> Result<R>,
) -> std::result::Result<R, E> {
    object.0.call(operation, arguments, results).map_err(E::from_call)
}

#[inline]
pub fn oneway(
    object: &Object,
    operation: &str,
    arguments: impl Fn(&mut Encoder<'_>) -> Result<()>,
) -> std::result::Result<(), SystemError> {
    object.0.oneway(operation, arguments).map_err(SystemError::from_call)
}

#[inline]
pub fn answer<R>(
    call: &mut Upcall<'_, '_>,
    outcome: std::result::Result<R, impl CallError>,
    results: impl FnOnce(&mut Encoder<'_>, R) -> Result<()>,
) -> Answered {
    match outcome {
        Ok(returned) => call.reply_with(|encoder| results(encoder, returned)),
        Err(error) => error.answer(call),
    }
}

#[inline]
pub fn base<I: Interface>(object: &Object) -> I {
    I::unchecked(object.clone())
}

pub fn wrong_label(encoder: &Encoder<'_>) -> MarshalError {
    encoder.error(Problem::Unsupported("a discriminator that belongs to another case of its union"))
}
