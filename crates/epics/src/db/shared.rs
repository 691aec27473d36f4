//! What all threads of a database share.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use tactum_core::Nanos;
use tactum_core::sync::lock;
use tactum_sys::bell::Bell;

use super::link::Link;
use super::record::Record;
use super::requests::{Request, Sender};
use super::schema::Field;
use super::schema::slots::*;
use super::wiring::Wiring;
use crate::ca::Events;

pub struct Shared {
    /// Relays follow the records that have names.
    pub records: Vec<Record>,
    pub names: HashMap<Box<str>, u32>,
    pub scan_names: Vec<String>,
    /// Of each of those scans that is periodic.
    pub periods: Vec<Option<Nanos>>,
    pub doors: Vec<Door>,
    pub events: Events,
    /// The lists of CP links. An entry packs the holder, its link's slot, and the next entry.
    pub listeners: Box<[AtomicU64]>,
    pub event_records: EventRecords,
    /// No real-time thread takes this lock.
    pub wiring: Mutex<Wiring>,
}

/// The ways to a scanner.
pub struct Door {
    /// The newest of the records that wait to be processed, plus one. They are chained by NEXT.
    inbox: AtomicU64,
    /// A scanner whose next cycle is never far off has none, and is not disturbed.
    pub bell: Option<Bell>,
    /// No real-time thread takes this lock.
    requests: Mutex<Sender>,
    /// Whether requests have been sent since the last hand-over.
    has_news: AtomicBool,
}

impl Door {
    pub fn new(bell: Option<Bell>, requests: Sender) -> Self {
        Self { inbox: 0.into(), bell, requests: requests.into(), has_news: false.into() }
    }

    pub fn is_roomy(&self) -> bool {
        lock(&self.requests).is_roomy()
    }

    /// False if there is no room. The scanner may sleep until [`hand_over`](Self::hand_over).
    pub fn send(&self, request: Request) -> bool {
        let sent = lock(&self.requests).send(request);
        self.has_news.store(true, Release); // Pairs with the swap in `hand_over`.
        sent
    }

    /// Wakes the scanner once for all that has been sent, since that costs far more than a write.
    pub fn hand_over(&self) {
        if self.has_news.load(Relaxed) && self.has_news.swap(false, Acquire) {
            self.ring();
            lock(&self.requests).free_spent();
        }
    }

    fn ring(&self) {
        if let Some(bell) = &self.bell {
            bell.ring();
        }
    }

    pub fn has_mail(&self) -> bool {
        self.inbox.load(Relaxed) != 0
    }
}

/// The records that have ever waited for an event. It only grows.
pub struct EventRecords {
    ids: Box<[AtomicU32]>,
    length: AtomicUsize,
}

impl EventRecords {
    pub fn new(records: usize) -> Self {
        Self { ids: (0..records).map(|_| AtomicU32::new(0)).collect(), length: AtomicUsize::new(0) }
    }

    pub fn add(&self, record: &Record) {
        if !record.is(LISTED) {
            record.set_int(LISTED, true);
            self.ids[self.length.fetch_add(1, Relaxed)].store(record.id + 1, Relaxed);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let listed = self.ids[..self.length.load(Relaxed)].iter();
        listed.filter_map(|id| (id.load(Relaxed) as usize).checked_sub(1))
    }
}

impl Shared {
    pub fn find(&self, record: &str, field: &str) -> Option<(&Record, &'static Field)> {
        let record = &self.records[*self.names.get(record)? as usize];
        Some((record, record.schema.named(field)?))
    }

    #[inline]
    pub fn target(&self, link: Link) -> (&Record, &'static Field) {
        let record = &self.records[link.target as usize];
        (record, &record.schema.fields[usize::from(link.field)])
    }

    /// Has the scanner `owner` process the record soon. Any thread may call it; `caller` is its
    /// scanner, if it has one. A record is in an inbox at most once, so none can overflow.
    pub fn trigger(&self, record: &Record, owner: u16, caller: Option<u16>) {
        if record.cell(TRIGGERS).fetch_add(1, AcqRel) > 0 {
            return;
        }
        let door = &self.doors[usize::from(owner)];
        // Pairs with the swap in `take_mail`.
        let pushed = door.inbox.fetch_update(Release, Relaxed, |newest| {
            record.set_bits(NEXT, newest);
            Some(u64::from(record.id) + 1)
        });
        if pushed == Ok(0) && caller != Some(owner) {
            door.ring();
        }
    }

    /// Empties the inbox. Returns the oldest of its records plus one, the rest chained by NEXT.
    pub fn take_mail(&self, owner: u16) -> u64 {
        let (mut rest, mut oldest) = (self.doors[usize::from(owner)].inbox.swap(0, Acquire), 0);
        while rest != 0 {
            let record = &self.records[rest as usize - 1];
            let older = record.bits(NEXT);
            record.set_bits(NEXT, oldest);
            (oldest, rest) = (rest, older);
        }
        oldest
    }

    /// Each link that listens to the record, or once did: its holder and its slot.
    pub fn listeners(&self, record: &Record) -> impl Iterator<Item = (&Record, Slot)> {
        let entry =
            |number: u64| Some(self.listeners[(number as usize).checked_sub(1)?].load(Relaxed));
        // Pairs with the store in `listen`.
        let first = entry(record.cell(LISTENERS).load(Acquire));
        let entries = std::iter::successors(first, move |packed| entry(packed & 0xff_ffff));
        entries
            .map(|packed| (&self.records[(packed >> 36) as usize], (packed >> 24 & 0xfff) as Slot))
    }

    /// Fills in the entry with this index. Only who holds the wiring may call it.
    pub fn listen(&self, index: usize, source: &Record, holder: &Record, slot: Slot) -> Option<()> {
        let packed = u64::from(holder.id) << 36 | (slot as u64) << 24 | source.bits(LISTENERS);
        self.listeners.get(index)?.store(packed, Relaxed);
        source.cell(LISTENERS).store(index as u64 + 1, Release);
        Some(())
    }
}
