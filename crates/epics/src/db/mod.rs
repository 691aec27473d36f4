//! Record databases.
//!
//! A [`Loader`] reads files into a [`Database`], which clients see, and its [`Scanner`]s, one for
//! each thread. Every record belongs to one scanner, together with all that it processes or writes
//! through links, so no record has a lock. Other threads read a record between two of its changes,
//! and leave writes in the scanner's queue.

mod channel;
mod files;
mod link;
mod load;
mod metadata;
pub(crate) mod number;
mod plant;
mod record;
mod records;
mod remote;
mod requests;
mod scan;
mod schema;
mod shared;
mod values;
mod wiring;

use std::sync::Arc;

use tactum_core::Nanos;

pub use load::{Findings, Lack, Loaded, Loader, StartError};
pub use plant::{Drivers, NoPlant, Plant, Routine, Signal, Wanted};
pub use scan::{Moment, Scanner};

use crate::ca::{Events, Kind, Provider, Snapshot, Values};
use channel::Opened;
use shared::Shared;

/// The records, as ordinary threads see them.
pub struct Database {
    shared: Arc<Shared>,
}

impl Drop for Database {
    /// The client's thread must not be the last to hold the database, and so have to end itself.
    fn drop(&mut self) {
        let remote = std::mem::take(&mut self.shared.wiring().remote);
        drop(remote);
    }
}

impl Database {
    /// What the server is to be started with.
    pub fn events(&self) -> Events {
        self.shared.events.clone()
    }

    /// A channel's first element as text, as a client reads it.
    pub fn get(&self, channel: &str) -> Option<String> {
        let (record, field) = link::record_and_field(channel);
        let (channel, mut snapshot) = (self.open(record, field)?, Snapshot::default());
        channel.read(&mut snapshot);
        Some(match (snapshot.values.number(0), channel.shape().kind) {
            (Some(state), Kind::Enum) => {
                channel.metadata().states.get(state.to_bits() as usize)?.clone()
            }
            (Some(number), _) => number.as_f64().to_string(),
            (None, _) => String::from_utf8_lossy(snapshot.values.text(0)?).into_owned(),
        })
    }

    /// Writes as a client does, without waiting. False if it is refused at once.
    pub fn put(&self, channel: &str, text: &str) -> bool {
        let (record, field) = link::record_and_field(channel);
        let mut values = Values::default();
        values.push_text(text.as_bytes());
        let opened = Opened::new(&self.shared, record, field);
        let is_queued = opened.is_some_and(|channel| channel.put(&values, None));
        self.hand_over_writes();
        is_queued
    }
}

/// A scan's period: `.1 second`, `2 minutes`, `10 Hz`, or a time such as `250us`.
pub fn period(text: &str) -> Option<Nanos> {
    let text = text.trim();
    let (amount, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let amount: f64 = amount.parse().ok()?;
    let seconds = match unit.trim() {
        "second" | "seconds" => amount,
        "minute" | "minutes" => amount * 60.0,
        "hour" | "hours" => amount * 3600.0,
        "Hz" | "Hertz" => 1.0 / amount,
        "kHz" => 1e-3 / amount,
        _ => text.parse::<Nanos>().ok()?.as_secs_f64(),
    };
    (1e-6..=86_400.0).contains(&seconds).then(|| Nanos((seconds * 1e9).round() as i64))
}
