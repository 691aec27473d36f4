//! The frames on their way to one port, in memory that is reserved once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tactum_core::Instant;

/// Ordered by arrival, and then by the order of sending.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    arrival: Instant,
    serial: u64,
    slot: usize,
    len: usize,
}

#[derive(Debug)]
pub(crate) struct Inbox {
    bytes: Vec<u8>,
    slot_len: usize,
    free: Vec<usize>,
    entries: BinaryHeap<Reverse<Entry>>,
    serial: u64,
}

impl Inbox {
    pub fn new(slots: usize, slot_len: usize) -> Self {
        Self {
            bytes: vec![0; slots * slot_len],
            slot_len,
            free: (0..slots).collect(),
            entries: BinaryHeap::with_capacity(slots),
            serial: 0,
        }
    }

    /// Returns the stored copy, or `None` if there is no room for it.
    pub fn push(&mut self, arrival: Instant, frame: &[u8]) -> Option<&mut [u8]> {
        let len = frame.len();
        let slot = self.free.pop_if(|_| len <= self.slot_len)?;
        self.serial += 1;
        self.entries.push(Reverse(Entry { arrival, serial: self.serial, slot, len }));
        let copy = &mut self.bytes[slot * self.slot_len..][..len];
        copy.copy_from_slice(frame);
        Some(copy)
    }

    pub fn next_arrival(&self) -> Option<Instant> {
        self.entries.peek().map(|Reverse(entry)| entry.arrival)
    }

    pub fn pop(&mut self, now: Instant) -> Option<(Instant, &[u8])> {
        self.next_arrival().filter(|&arrival| arrival <= now)?;
        let Reverse(entry) = self.entries.pop()?;
        self.free.push(entry.slot);
        Some((entry.arrival, &self.bytes[entry.slot * self.slot_len..][..entry.len]))
    }
}
