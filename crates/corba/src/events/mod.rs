//! An event channel, and the suppliers and consumers of any channel.
//!
//! The lane that receives an event filters it and sends it on, without ever waiting. Each lane has
//! its own filter, queue and connection for each consumer, so lanes share nothing but counters.

mod channel;
mod client;
mod event;
mod filter;
mod keeper;
mod lane;
mod outlet;
mod proxy;
mod queue;
mod servants;
mod subscription;
mod types;

use std::time::Duration;

pub use channel::{Channel, Counts, RunningChannel};
pub use client::{Consumer, Supplier};
pub use event::{Event, Header};
pub use lane::ChannelTask;
pub use subscription::{Grouping, kind};

/// The two interfaces. Their operations have the same names, and differ in their arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// The OMG's event service: an event is an `any`, and every consumer gets all of them.
    Cos,
    /// TAO's real-time event channel.
    RealTime,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The most events that wait for one consumer in one lane,
    pub queue_events: usize,
    /// and the most bytes. A single event may be larger.
    pub queue_bytes: usize,
    pub overflow: Overflow,
    pub grouping: Grouping,
    pub consumers: usize,
    pub suppliers: usize,
    /// A consumer that cannot be reached for this long is given up.
    pub patience: Duration,
    /// A proxy that has been unused for this long makes room for a new one, if there is no other.
    pub idle: Duration,
}

/// Which event a full queue drops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    DropOldest,
    DropNewest,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            queue_events: 1024,
            queue_bytes: 256 << 10,
            overflow: Overflow::DropOldest,
            grouping: Grouping::Basic,
            consumers: 128,
            suppliers: 1024,
            patience: Duration::from_secs(10),
            idle: Duration::from_secs(60),
        }
    }
}
