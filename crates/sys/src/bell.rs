//! One thread waking another, without a lock.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{EventfdFlags, eventfd};

/// Its descriptor is ready from a ring until the answer. Neither ever blocks.
pub struct Bell(OwnedFd);

impl Bell {
    pub fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub fn ring(&self) {
        // It fails only after 2^64 rings without an answer.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    /// How often it has rung since the last answer.
    pub fn answer(&self) -> u64 {
        let mut rings = [0; 8];
        rustix::io::read(&self.0, &mut rings).map_or(0, |_| u64::from_ne_bytes(rings))
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
