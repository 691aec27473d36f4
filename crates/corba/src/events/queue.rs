//! The messages that wait for one consumer.

use std::collections::VecDeque;

use super::{Overflow, Settings};

/// All its memory is set aside at the start, except for a message that is larger than all of it.
pub(super) struct Queue {
    bytes: VecDeque<u8>,
    lengths: VecDeque<usize>,
    settings: Settings,
}

impl Queue {
    pub fn new(settings: &Settings) -> Self {
        Self {
            bytes: VecDeque::with_capacity(settings.queue_bytes),
            lengths: VecDeque::with_capacity(settings.queue_events),
            settings: *settings,
        }
    }

    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    /// Returns how many messages were dropped.
    pub fn push(&mut self, message: &[u8]) -> u64 {
        let mut dropped = 0;
        while let Some(&oldest) = self.lengths.front().filter(|_| !self.has_room(message.len())) {
            if self.settings.overflow == Overflow::DropNewest {
                return 1;
            }
            self.lengths.pop_front();
            self.bytes.drain(..oldest);
            dropped += 1;
        }
        self.lengths.push_back(message.len());
        self.bytes.extend(message);
        dropped
    }

    fn has_room(&self, length: usize) -> bool {
        self.len() < self.settings.queue_events
            && self.bytes.len() + length <= self.settings.queue_bytes
    }

    /// Puts the oldest in the place of `message`. False if there is none.
    #[inline]
    pub fn pop(&mut self, message: &mut Vec<u8>) -> bool {
        let Some(length) = self.lengths.pop_front() else { return false };
        let (front, back) = self.bytes.as_slices();
        message.clear();
        message.extend_from_slice(&front[..length.min(front.len())]);
        message.extend_from_slice(&back[..length - message.len()]);
        self.bytes.drain(..length);
        true
    }
}
