//! What `tactum::corba` makes public: narrow wrappers, so that the ORB behind them can change.

#![deny(missing_docs)]

mod array;
mod compiler;
mod error;
mod object;
mod server;
#[doc(hidden)]
pub mod stub;

pub use array::HeapArray;
pub use compiler::Compiler;
pub use error::{Error, SetupError, SystemError};
pub use object::{Interface, Object, Options, Wait, set_priority};
pub use server::{Adapter, Server, ServerOptions};

pub use crate::cdr::{MarshalError, WChar, WString};
pub use crate::exception::{Completed, ExceptionKind};
pub use crate::typecode::{Any, TypeCode};
