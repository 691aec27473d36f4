//! CosNaming: a service, its client, and finding the object that a user's text means.

mod client;
mod name;
mod resolve;
mod service;
mod store;
mod tree;

pub use client::{Binding, Context, MAX_LISTED, NamingError};
pub use name::{Component, Name};
pub use resolve::{ResolveError, read_reference, resolve};
pub use service::{Service, serve};
pub use store::StoreError;

/// Where every ORB looks for the root context.
pub const KEY: &str = "NameService";

const CONTEXT: &str = "IDL:omg.org/CosNaming/NamingContext:1.0";
const CONTEXT_EXT: &str = "IDL:omg.org/CosNaming/NamingContextExt:1.0";
const ITERATOR: &str = "IDL:omg.org/CosNaming/BindingIterator:1.0";
const NOT_FOUND: &str = "IDL:omg.org/CosNaming/NamingContext/NotFound:1.0";
const CANNOT_PROCEED: &str = "IDL:omg.org/CosNaming/NamingContext/CannotProceed:1.0";
const INVALID_NAME: &str = "IDL:omg.org/CosNaming/NamingContext/InvalidName:1.0";
const ALREADY_BOUND: &str = "IDL:omg.org/CosNaming/NamingContext/AlreadyBound:1.0";
const NOT_EMPTY: &str = "IDL:omg.org/CosNaming/NamingContext/NotEmpty:1.0";
const INVALID_ADDRESS: &str = "IDL:omg.org/CosNaming/NamingContextExt/InvalidAddress:1.0";

/// Why a name was not found, in the order of `NotFoundReason`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    Node,
    NotContext,
    NotObject,
}
