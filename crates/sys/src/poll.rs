//! Waiting for descriptors.

use std::os::fd::{AsRawFd, OwnedFd};

use tactum_core::Nanos;

/// A fixed set of descriptors, laid out once so that waiting does not allocate.
///
/// It uses `ppoll` rather than a timerfd: on PREEMPT_RT only the timer of a sleeping real-time
/// thread expires in the interrupt itself.
pub struct PollSet {
    entries: Vec<libc::pollfd>,
    _open: Vec<OwnedFd>,
    last_ready: usize,
}

impl PollSet {
    pub fn new(descriptors: Vec<OwnedFd>) -> Self {
        let entry = |descriptor: &OwnedFd| libc::pollfd {
            fd: descriptor.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        Self { entries: descriptors.iter().map(entry).collect(), _open: descriptors, last_ready: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The index of a descriptor that is readable, closed or in error, if there is one within
    /// `timeout`. Those that are ready take turns, so a flood on one cannot shut out the others.
    pub fn wait(&mut self, timeout: Nanos) -> Option<usize> {
        let count = self.entries.len();
        let timeout = crate::clock::timespec(timeout);
        let entries = self.entries.as_mut_ptr();
        // SAFETY: `entries` holds `count` elements, and `timeout` outlives the call.
        let ready =
            unsafe { libc::ppoll(entries, count as _, &raw const timeout, std::ptr::null()) };
        if ready <= 0 {
            return None;
        }
        let mut in_turn = (1..=count).map(|step| (self.last_ready + step) % count);
        self.last_ready = in_turn.find(|&index| self.entries[index].revents != 0)?;
        Some(self.last_ready)
    }
}
