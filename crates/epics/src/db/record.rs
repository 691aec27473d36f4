//! A record: cells that one thread writes and any thread may read.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::link::Link;
use super::schema::slots::*;
use super::schema::{RecordType, Schema};
use crate::ca::{Alarm, Severity, Text, Timestamp, Watch};

/// In this order, what is written lies far from the next record, which may be another thread's.
#[repr(C)]
pub struct Record {
    /// The cells that every pass touches. Here they need no pointer and no check of bounds.
    head: [AtomicU64; HEAD],
    rest: Box<[AtomicU64]>,
    pub watch: Watch,
    pub id: u32,
    /// The scanner whose thread alone changes it.
    pub owner: u16,
    pub kind: RecordType,
    pub schema: &'static Schema,
    pub name: Box<str>,
}

impl Record {
    pub fn new(kind: RecordType, name: &str) -> Self {
        let schema = kind.schema();
        let head = std::array::from_fn(|slot| AtomicU64::new(schema.defaults[slot]));
        let rest = schema.defaults[HEAD..].iter().copied().map(AtomicU64::new).collect();
        let (watch, name) = (Watch::default(), name.into());
        Self { head, rest, watch, id: 0, owner: 0, kind, schema, name }
    }

    /// Adds cells, and says where they begin.
    pub fn grow(&mut self, words: usize) -> Slot {
        let start = self.end();
        let mut rest = std::mem::take(&mut self.rest).into_vec();
        rest.reserve_exact(words);
        rest.resize_with(rest.len() + words, AtomicU64::default);
        self.rest = rest.into();
        start
    }

    /// A record of the same type and size, for [`copy_to`](Self::copy_to).
    pub fn blank(&self) -> Self {
        let mut blank = Self::new(self.kind, &self.name);
        blank.grow(self.end() - blank.end());
        blank
    }

    /// Makes the copy's version odd when all is there.
    pub fn copy_to(&self, blank: &Self) {
        (VERSION + 1..HEAD).for_each(|slot| blank.set_bits(slot, self.bits(slot)));
        for (to, from) in blank.rest.iter().zip(&self.rest) {
            to.store(from.load(Relaxed), Relaxed);
        }
        blank.cell(VERSION).store(1, Release);
    }

    fn end(&self) -> Slot {
        HEAD + self.rest.len()
    }

    /// Of its cells, in bytes.
    pub fn size(&self) -> usize {
        self.end() * 8
    }

    #[inline]
    pub fn cell(&self, slot: Slot) -> &AtomicU64 {
        if slot < HEAD { &self.head[slot] } else { &self.rest[slot - HEAD] }
    }

    /// Those of one field or series, which never lies across [`HEAD`].
    #[inline]
    pub fn cells(&self, first: Slot, count: usize) -> &[AtomicU64] {
        if first < HEAD {
            &self.head[first..][..count]
        } else {
            &self.rest[first - HEAD..][..count]
        }
    }

    #[inline]
    pub fn bits(&self, slot: Slot) -> u64 {
        self.cell(slot).load(Relaxed)
    }

    #[inline]
    pub fn set_bits(&self, slot: Slot, bits: u64) {
        self.cell(slot).store(bits, Relaxed);
    }

    #[inline]
    pub fn int(&self, slot: Slot) -> i64 {
        self.bits(slot) as i64
    }

    #[inline]
    pub fn set_int(&self, slot: Slot, value: impl Into<i64>) {
        self.set_bits(slot, value.into() as u64);
    }

    #[inline]
    pub fn count(&self, slot: Slot) -> usize {
        self.bits(slot) as usize
    }

    #[inline]
    pub fn is(&self, slot: Slot) -> bool {
        self.bits(slot) != 0
    }

    #[inline]
    pub fn float(&self, slot: Slot) -> f64 {
        f64::from_bits(self.bits(slot))
    }

    #[inline]
    pub fn set_float(&self, slot: Slot, value: f64) {
        self.set_bits(slot, value.to_bits());
    }

    #[inline]
    pub fn link(&self, slot: Slot) -> Link {
        Link::unpack(self.bits(slot))
    }

    /// True if that changed it.
    #[inline]
    pub fn follow(&self, follower: Slot, leader: Slot) -> bool {
        let differs = self.bits(follower) != self.bits(leader);
        self.set_bits(follower, self.bits(leader));
        differs
    }

    /// The bytes of a text of at most `size`, up to its NUL.
    pub fn bytes(&self, first: Slot, size: usize) -> impl Iterator<Item = u8> + Clone {
        let words = self.cells(first, size.div_ceil(8)).iter();
        words
            .flat_map(|word| word.load(Relaxed).to_le_bytes())
            .take(size - 1)
            .take_while(|b| *b != 0)
    }

    pub fn text(&self, first: Slot, size: usize) -> Text {
        short_text(self.bytes(first, size))
    }

    /// Cuts off what does not fit.
    pub fn set_text(&self, first: Slot, size: usize, bytes: impl IntoIterator<Item = u8>) {
        let mut bytes = bytes.into_iter().take(size - 1).take_while(|byte| *byte != 0).fuse();
        for cell in self.cells(first, size.div_ceil(8)) {
            let word = u64::from_le_bytes([0; 8].map(|_| bytes.next().unwrap_or(0)));
            let ends = cell.load(Relaxed) | word == 0;
            cell.store(word, Relaxed);
            if ends {
                break;
            }
        }
    }

    pub fn alarm(&self) -> Alarm {
        Alarm {
            status: self.int(STAT) as u8,
            severity: Severity::from_number(self.int(SEVR) as u16),
        }
    }

    pub fn time(&self) -> Timestamp {
        Timestamp::from_nanos(self.bits(TIME))
    }

    /// Begins a change that other threads shall see as a whole. False if one has begun already.
    #[inline]
    pub fn open(&self) -> bool {
        let version = self.bits(VERSION);
        self.set_bits(VERSION, version | 1);
        fence(Release); // Pairs with the fence in `consistent`.
        version & 1 == 0
    }

    #[inline]
    pub fn close(&self) {
        self.cell(VERSION).store((self.bits(VERSION) + 1) & !1, Release);
    }

    /// What `look` returns, unless the record changed meanwhile.
    #[inline]
    pub fn consistent<T>(&self, look: impl FnOnce() -> T) -> Option<T> {
        let version = self.cell(VERSION).load(Acquire); // Pairs with the store in `close`.
        let seen = (version & 1 == 0).then(look)?;
        fence(Acquire);
        (self.bits(VERSION) == version).then_some(seen)
    }
}

pub fn short_text(bytes: impl IntoIterator<Item = u8>) -> Text {
    let mut text = [0; Text::SIZE];
    text.iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte);
    Text::new(&text)
}
