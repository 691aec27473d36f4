//! Channel Access 4.13.
//!
//! A [`Server`] offers the [`Channel`]s of a [`Provider`], which tells of their changes through
//! [`Events`]. A [`Client`] keeps [`Input`]s and [`Output`]s connected to other servers' channels.
//! Each has one ordinary thread, and real-time threads never wait for either. [`wire`], [`dbr`]
//! and [`convert`] are the codec, and do no I/O.

mod access;
mod calc;
mod client;
pub mod convert;
mod data;
pub mod dbr;
mod events;
mod name;
mod provider;
mod server;
mod settings;
mod stream;
mod ticket;
mod waker;
pub mod wire;

pub use access::AccessRules;
pub use client::{Client, Input, Output, Want};
pub use data::{Alarm, Kind, Mask, Metadata, Scalar, Severity, Snapshot, Text, Timestamp, Values};
pub use events::{Events, Topic, Update, Watch};
pub use provider::{Access, Channel, Provider, Shape};
pub use server::Server;
pub use settings::{ClientConfig, ServerConfig, SetupError};
pub use ticket::WriteTicket;

fn spawn(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> Result<std::thread::JoinHandle<()>, SetupError> {
    // Where memory is locked, the whole stack is resident. Writes process records on it.
    let thread = std::thread::Builder::new().name(name.into()).stack_size(1 << 20);
    thread.spawn(work).map_err(SetupError::lacking_resources)
}
