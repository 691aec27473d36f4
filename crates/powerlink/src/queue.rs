//! Frames that wait for the asynchronous slot.

use crate::wire::Pending;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueueError {
    #[error("the asynchronous queue is full")]
    Full,
    #[error("a frame of {len} bytes is longer than the {max} that the asynchronous slot takes")]
    TooLong { len: usize, max: usize },
}

/// The highest priority leaves first, and within a priority the oldest frame.
#[derive(Clone, Debug)]
pub struct FrameQueue {
    /// The first `used` wait, in the order of leaving.
    slots: Box<[Slot]>,
    used: usize,
}

#[derive(Clone, Debug)]
struct Slot {
    priority: u8,
    len: usize,
    bytes: Box<[u8]>,
}

impl FrameQueue {
    pub fn new(frames: usize, max_len: usize) -> Self {
        let slot = Slot { priority: 0, len: 0, bytes: vec![0; max_len].into() };
        Self { slots: vec![slot; frames].into(), used: 0 }
    }

    pub fn push(&mut self, priority: u8, frame: &[u8]) -> Result<(), QueueError> {
        let slot = self.slots.get_mut(self.used).ok_or(QueueError::Full)?;
        let too_long = QueueError::TooLong { len: frame.len(), max: slot.bytes.len() };
        slot.bytes.get_mut(..frame.len()).ok_or(too_long)?.copy_from_slice(frame);
        (slot.priority, slot.len) = (priority, frame.len());
        let place = self.slots[..self.used].partition_point(|slot| slot.priority >= priority);
        self.used += 1;
        self.slots[place..self.used].rotate_right(1);
        Ok(())
    }

    pub fn pop(&mut self) -> Option<&[u8]> {
        let left = self.used.checked_sub(1)?;
        self.slots[..self.used].rotate_left(1);
        self.used = left;
        let slot = &self.slots[left];
        Some(&slot.bytes[..slot.len])
    }

    /// The highest priority that waits, and how many frames have it.
    #[inline]
    pub fn pending(&self) -> Pending {
        let waiting = &self.slots[..self.used];
        let priority = waiting.first().map_or(0, |slot| slot.priority);
        let count = waiting.iter().take(7).take_while(|slot| slot.priority == priority).count();
        Pending { priority, count: count as u8 }
    }

    pub const fn is_empty(&self) -> bool {
        self.used == 0
    }

    pub const fn clear(&mut self) {
        self.used = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_leave_by_priority_then_age_and_limits_hold() {
        let mut queue = FrameQueue::new(4, 2);
        assert_eq!(queue.push(3, &[0; 3]), Err(QueueError::TooLong { len: 3, max: 2 }));
        for (priority, byte) in [(3, 1), (7, 2), (3, 3), (7, 4)] {
            queue.push(priority, &[byte]).unwrap();
        }
        assert_eq!(queue.push(7, &[5]), Err(QueueError::Full));
        assert_eq!(queue.pending(), Pending { priority: 7, count: 2 });
        let order: Vec<u8> = std::iter::from_fn(|| queue.pop().map(|frame| frame[0])).collect();
        assert_eq!(order, [2, 4, 1, 3]);
        assert_eq!(queue.pending(), Pending::default());
    }
}
