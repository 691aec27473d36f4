//! Finding a servant by its key, in constant time and without a lock.
//!
//! Each thread has its own table, and brings it up to date from one list of changes that only
//! grows at its end. So no lane waits for one that is activating an object, though each has to
//! enter that object, and may allocate, before its next request.

use std::sync::{Arc, Mutex, OnceLock};

use tactum_core::sync::lock;

use super::entries::{Entries, Entry};
use crate::key::Key;

/// The place of a change, which readers watch until it is filled.
#[derive(Default)]
struct Place(OnceLock<Change>);

struct Change {
    key: Key,
    entry: Option<Entry>,
    next: Arc<Place>,
}

impl Drop for Place {
    /// In a loop, since the list may be far longer than a stack is deep.
    fn drop(&mut self) {
        let mut change = self.0.take();
        while let Some(Change { next, .. }) = change {
            change = Arc::into_inner(next).and_then(|mut place| place.0.take());
        }
    }
}

#[derive(Default)]
pub(super) struct Log {
    end: Mutex<Arc<Place>>,
}

impl Log {
    pub fn push(&self, key: &[u8], entry: Option<Entry>) {
        let next = Arc::<Place>::default();
        let change = Change { key: key.into(), entry, next: Arc::clone(&next) };
        let mut end = lock(&self.end);
        let filled = std::mem::replace(&mut *end, next);
        filled.0.get_or_init(|| change);
        // Before `filled`, whose servant may be dropped with it and may use the adapter then.
        drop(end);
    }

    /// It sees the changes from now on.
    pub fn reader(&self) -> Table {
        let unread = Arc::clone(&lock(&self.end));
        Table { entries: Entries::default(), unread }
    }
}

pub(super) struct Table {
    entries: Entries,
    unread: Arc<Place>,
}

impl Table {
    #[inline]
    pub fn catch_up(&mut self) {
        while let Some(Change { key, entry, next }) = self.unread.0.get() {
            self.entries.remove(key);
            if let Some(entry) = entry {
                self.entries.add(key, entry.clone());
            }
            self.unread = Arc::clone(next);
        }
    }

    #[inline]
    pub fn find(&mut self, key: &[u8]) -> Option<&Entry> {
        self.catch_up();
        self.entries.get(key)
    }
}
