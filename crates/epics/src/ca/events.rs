//! From real-time threads to the server: updates, and the end of writes.
//!
//! Nothing on the posting side allocates, frees, locks or waits.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use tactum_core::signal::{ScalarType, Value};

use super::waker::Waker;
use super::{Alarm, Mask, Scalar, Severity, Text, Timestamp};

/// A field of a record, numbered as the provider likes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Topic {
    pub record: u32,
    pub field: u16,
}

/// Eight bytes that a provider keeps with each record, which say whether posting is worth while.
#[derive(Debug, Default)]
pub struct Watch {
    /// One bit for all fields whose numbers are equal modulo 32.
    pub(super) wanted: AtomicU32,
    /// The same bits, for updates that found the queue full.
    pub(super) lost: AtomicU32,
}

impl Watch {
    /// Whether anybody subscribes to any field.
    #[inline]
    pub fn any(&self) -> bool {
        self.wanted.load(Relaxed) != 0
    }

    #[inline]
    pub fn wants(&self, field: u16) -> bool {
        self.wanted.load(Relaxed) & Self::bit(field) != 0
    }

    pub(super) const fn bit(field: u16) -> u32 {
        1 << (field % 32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Update {
    pub topic: Topic,
    /// If it is [`Mask::PROPERTY`] alone, the update is for all fields of the record.
    pub mask: Mask,
    pub alarm: Alarm,
    pub time: Timestamp,
    /// Without one, as for arrays and long strings, the server reads the channel when it sends.
    pub value: Option<Scalar>,
}

const NO_VALUE: u64 = 15;
const TEXT: u64 = 14;

/// A queue from any number of threads to one server. Updates arrive in the order of posting.
#[derive(Clone)]
pub struct Events(Arc<Queue>);

struct Queue {
    slots: Box<[Slot]>,
    head: AtomicU64,
    overflowed: AtomicBool,
    tickets_changed: AtomicBool,
    waker: Waker,
}

#[repr(align(64))]
struct Slot {
    /// The position that may be written next, or one more once it has been.
    turn: AtomicU64,
    words: [AtomicU64; 7],
}

impl Events {
    /// Room for `capacity` updates of 64 bytes; a few thousand are plenty. When it is full,
    /// subscribers miss intermediate values, but not the latest.
    pub fn new(capacity: usize) -> io::Result<Self> {
        let slot = |turn| Slot { turn: AtomicU64::new(turn), words: Default::default() };
        Ok(Self(Arc::new(Queue {
            slots: (0..capacity.max(2).next_power_of_two() as u64).map(slot).collect(),
            head: AtomicU64::new(0),
            overflowed: AtomicBool::new(false),
            tickets_changed: AtomicBool::new(false),
            waker: Waker::new()?,
        })))
    }

    /// Call it once a read would see the new value, and only if [`Watch::wants`] the field. The
    /// first update after a quiet spell makes one system call, which cannot block.
    pub fn post(&self, watch: &Watch, update: &Update) {
        if !self.0.push(update) {
            let whole_record = update.mask == Mask::PROPERTY;
            let fields = if whole_record { u32::MAX } else { Watch::bit(update.topic.field) };
            watch.lost.fetch_or(fields, Release);
            self.0.overflowed.store(true, Release);
        }
        self.0.waker.wake();
    }

    /// For the one reader, who keeps the position.
    pub(super) fn take(&self, position: &mut u64) -> Option<Update> {
        let slot = self.0.slot(*position);
        if slot.turn.load(Acquire) != *position + 1 {
            return None;
        }
        let update = slot.load();
        slot.turn.store(*position + self.0.slots.len() as u64, Release);
        *position += 1;
        Some(update)
    }

    /// The position of the next update to be posted.
    pub(super) fn head(&self) -> u64 {
        self.0.head.load(Acquire)
    }

    pub(super) fn take_overflow(&self) -> bool {
        self.0.overflowed.swap(false, AcqRel)
    }

    pub(super) fn note_ticket_change(&self) {
        self.0.tickets_changed.store(true, Release);
        self.0.waker.wake();
    }

    pub(super) fn take_ticket_changes(&self) -> bool {
        self.0.tickets_changed.swap(false, AcqRel)
    }

    pub(super) fn has_news(&self, position: u64) -> bool {
        let queued = self.0.slot(position).turn.load(Relaxed) == position + 1;
        queued || self.0.overflowed.load(Relaxed) || self.0.tickets_changed.load(Relaxed)
    }

    pub(super) fn waker(&self) -> &Waker {
        &self.0.waker
    }
}

impl Queue {
    fn slot(&self, position: u64) -> &Slot {
        &self.slots[position as usize & (self.slots.len() - 1)]
    }

    fn push(&self, update: &Update) -> bool {
        let mut position = self.head.load(Relaxed);
        loop {
            let slot = self.slot(position);
            // Pairs with the reader's release of the slot in `take`.
            if slot.turn.load(Acquire) < position {
                return false;
            }
            match self.head.compare_exchange_weak(position, position + 1, AcqRel, Relaxed) {
                Ok(_) => {
                    slot.store(update);
                    slot.turn.store(position + 1, Release);
                    return true;
                }
                Err(moved) => position = moved,
            }
        }
    }
}

impl Slot {
    fn store(&self, Update { topic, mask, alarm, time, value }: &Update) {
        let tag = match value {
            None => NO_VALUE,
            Some(Scalar::Number(number)) => {
                self.words[2].store(number.to_bits(), Relaxed);
                number.scalar_type() as u64
            }
            Some(Scalar::Text(text)) => {
                for (word, bytes) in self.words[2..].iter().zip(text.0.as_chunks().0) {
                    word.store(u64::from_ne_bytes(*bytes), Relaxed);
                }
                TEXT
            }
        };
        let alarm = u64::from(alarm.status & 63) << 2 | alarm.severity as u64;
        let topic = u64::from(topic.record) << 16 | u64::from(topic.field);
        self.words[0].store(topic << 16 | alarm << 8 | u64::from(mask.0 & 15) << 4 | tag, Relaxed);
        self.words[1].store(u64::from(time.seconds) << 32 | u64::from(time.nanos), Relaxed);
    }

    fn load(&self) -> Update {
        let [head, time, bits] = [0, 1, 2].map(|index| self.words[index].load(Relaxed));
        let value = match head & 15 {
            NO_VALUE => None,
            TEXT => {
                let mut text = [0; Text::SIZE];
                for (word, bytes) in self.words[2..].iter().zip(text.as_chunks_mut().0) {
                    *bytes = word.load(Relaxed).to_ne_bytes();
                }
                Some(Scalar::Text(Text(text)))
            }
            tag => Some(Scalar::Number(Value::from_bits(ScalarType::ALL[tag as usize], bits))),
        };
        let severity = Severity::from_number((head >> 8) as u16 & 3);
        Update {
            topic: Topic { record: (head >> 32) as u32, field: (head >> 16) as u16 },
            mask: Mask(head as u8 >> 4),
            alarm: Alarm { status: (head >> 10) as u8 & 63, severity },
            time: Timestamp { seconds: (time >> 32) as u32, nanos: time as u32 },
            value,
        }
    }
}
