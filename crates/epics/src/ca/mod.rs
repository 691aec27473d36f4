//! Channel Access 4.13.
//!
//! A [`Provider`] offers [`Channel`]s, and tells of their changes through [`Events`].

pub mod convert;
mod data;
mod events;
mod provider;

pub use data::{Alarm, Kind, Mask, Metadata, Scalar, Severity, Snapshot, Text, Timestamp, Values};
pub use events::{Events, Topic, Update, Watch, WriteTicket};
pub use provider::{Access, Channel, Provider, Shape};
