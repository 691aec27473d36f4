//! Channel Access 4.13.
//!
//! A [`Server`] offers the [`Channel`]s of a [`Provider`], which tells of their changes through
//! [`Events`]. A [`Client`] keeps [`Input`]s and [`Output`]s connected to other servers' channels.
//! Each has one ordinary thread, and real-time threads never wait for either. [`wire`], [`dbr`]
//! and [`convert`] are the codec, and do no I/O.

use tactum_core::Refused;

mod access;
mod alarm;
mod client;
pub mod convert;
mod data;
pub mod dbr;
mod events;
mod live;
mod name;
mod provider;
mod server;
mod settings;
mod stream;
mod ticket;
mod waker;
pub mod wire;

pub use access::AccessRules;
pub use alarm::{Alarm, Severity, Status};
pub use client::{Client, Input, Output, Want, fuzzing};
pub use data::{Kind, Mask, Metadata, Scalar, Snapshot, Text, Timestamp, Values};
pub use events::{Events, Topic, Update, Watch};
pub use live::{LiveServer, LiveSettings};
pub use provider::{Access, Channel, Provider, Shape};
pub use server::{Listener, Server};
pub use settings::{ClientConfig, ServerConfig};
pub use ticket::WriteTicket;

/// Where memory is locked, the whole of a stack is resident.
const SMALL_STACK: usize = 256 << 10;

/// An ordinary thread, even if the caller's is not.
fn spawn(
    name: &str,
    stack: usize,
    work: impl FnOnce() + Send + 'static,
) -> Result<std::thread::JoinHandle<()>, Refused> {
    let ordinary = || {
        // Giving up a priority needs no privilege.
        let _ = tactum_sys::sched::set_policy(tactum_sys::sched::Policy::Other);
        work();
    };
    let thread = std::thread::Builder::new().name(name.into()).stack_size(stack);
    thread.spawn(ordinary).map_err(lacking_resources)
}

fn lacking_resources(error: std::io::Error) -> Refused {
    let fix = "raise the limits on open files and threads (`ulimit -n`, `ulimit -u`)";
    Refused::new(format!("cannot start Channel Access: {error}"), fix)
}
