//! The ends of channels that real-time threads hold. Nothing here allocates, locks or waits.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::Shared;
use crate::ca::{Snapshot, Values};

/// What a handle and the client's thread both know of a channel.
#[derive(Default)]
pub(super) struct Status {
    /// The number of the present connection, or 0 without one.
    pub connection: AtomicU64,
    pub writable: AtomicBool,
    pub refusals: AtomicU64,
}

#[derive(Clone, Default)]
pub(super) struct Received {
    pub valid: bool,
    pub snapshot: Snapshot,
}

pub(super) struct Outgoing {
    /// The connection that it is meant for. A later one must not get a stale value.
    pub connection: u64,
    pub values: Values,
}

impl Clone for Outgoing {
    fn clone(&self) -> Self {
        Self { connection: self.connection, values: self.values.with_same_capacity() }
    }
}

/// A subscription to another server's channel. Dropping it ends that.
pub struct Input {
    pub(super) received: triple_buffer::Output<Received>,
    /// Dropped last, after which the client's thread frees both.
    pub(super) status: Arc<Status>,
}

impl Input {
    /// `None` while disconnected, unreadable, or waiting for the first value.
    pub fn latest(&mut self) -> Option<&Snapshot> {
        let received = self.received.read();
        received.valid.then_some(&received.snapshot)
    }

    /// Whether anything has happened since the last [`Input::latest`].
    pub fn has_news(&self) -> bool {
        self.received.updated()
    }

    pub fn connected(&self) -> bool {
        self.status.connection.load(Acquire) != 0
    }
}

/// Another server's channel, to write to.
pub struct Output {
    pub(super) outgoing: triple_buffer::Input<Outgoing>,
    pub(super) shared: Arc<Shared>,
    /// Dropped last, after which the client's thread frees all three.
    pub(super) status: Arc<Status>,
}

impl Output {
    /// Whether it is connected, with the right to write.
    pub fn connected(&self) -> bool {
        self.connection().is_some()
    }

    /// A number that differs after each reconnection.
    pub fn connection(&self) -> Option<u64> {
        let connection = self.status.connection.load(Acquire);
        (connection != 0 && self.status.writable.load(Relaxed)).then_some(connection)
    }

    /// Sends what `fill` pushes, in place of any value not yet sent. False, and nothing is sent
    /// now or later, unless [`Output::connected`].
    pub fn put(&mut self, fill: impl FnOnce(&mut Values)) -> bool {
        let Some(connection) = self.connection() else { return false };
        let outgoing = self.outgoing.input_buffer_mut();
        outgoing.connection = connection;
        outgoing.values.clear();
        fill(&mut outgoing.values);
        self.outgoing.publish();
        self.shared.has_values.store(true, Release);
        self.shared.waker.wake();
        true
    }

    /// How many writes the server has refused.
    pub fn refusals(&self) -> u64 {
        self.status.refusals.load(Relaxed)
    }
}
