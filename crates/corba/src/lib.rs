//! Real-time CORBA.
//!
//! The codec ([`cdr`], [`typecode`], [`giop`], [`ior`], [`exception`]) does no I/O.

pub mod cdr;
pub mod exception;
pub mod giop;
pub mod ior;
pub mod typecode;
