//! CORBA clients and servers in your own program, from IDL.
//!
//! A build script turns the IDL into Rust:
//!
//! ```no_run
//! tactum::corba::Compiler::new().file("axis.idl").compile("axis.rs")?;
//! # Ok::<(), tactum::corba::SetupError>(())
//! ```
//!
//! The program takes it in with `include!(concat!(env!("OUT_DIR"), "/axis.rs"));`. An interface
//! `Axis` becomes the reference `Axis`, whose methods make calls, the trait `AxisServant`, which a
//! server implements, and `AxisSkeleton`, which wraps a servant for an [`Adapter`]:
//!
//! ```no_run
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/corba/axis.rs"));
//! use tactum::corba::{Interface, Options};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let axis = plant::Axis::from_reference("corbaname::localhost#plant/x", &Options::new())?;
//! axis.move_to(0.25)?;
//! println!("{:?}", axis.state()?);
//! # Ok(()) }
//! ```
//!
//! A thread's first call to a server connects. After that, neither end allocates for numbers,
//! enums, structs and arrays of them, or for `in` strings and octet sequences.

#[doc(hidden)]
pub use tactum_corba::api::stub;
pub use tactum_corba::api::{
    Adapter, Any, Compiler, Completed, Error, ExceptionKind, HeapArray, Interface, MarshalError,
    Object, Options, Server, ServerOptions, SetupError, SystemError, TypeCode, WChar, WString,
    Wait, set_priority,
};
