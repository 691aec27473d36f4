//! Tells the managing node of errors: the ER/EC and EN/EA handshakes, and the history.

use crate::wire::ErrorEntry;

/// With the entry that ends the list, they fit the smallest MTU.
const ENTRIES: usize = 12;

/// Oldest first. When it is full, the oldest gives way.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Entries {
    entries: [ErrorEntry; ENTRIES],
    len: usize,
}

impl Entries {
    fn push(&mut self, entry: ErrorEntry) {
        if self.len == ENTRIES {
            self.entries.rotate_left(1);
            self.len -= 1;
        }
        self.entries[self.len] = entry;
        self.len += 1;
    }

    pub fn as_slice(&self) -> &[ErrorEntry] {
        &self.entries[..self.len]
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Signalling {
    /// EN.
    pub new: bool,
    /// EC. Nothing is signalled while it is set.
    pub clear: bool,
    /// What the StatusResponse shows until EA follows EN.
    pub shown: Entries,
    waiting: Entries,
    pub history: Entries,
}

impl Signalling {
    pub fn new(history: Entries) -> Self {
        let empty = Entries::default();
        Self { new: false, clear: true, shown: empty, waiting: empty, history }
    }

    pub fn report(&mut self, entry: ErrorEntry) {
        self.history.push(entry);
        self.waiting.push(entry);
        self.show_next();
    }

    pub fn on_status_request(&mut self, reset: bool, acknowledge: bool) {
        if reset {
            *self = Self::new(self.history);
        } else {
            self.on_acknowledge(acknowledge);
            self.clear = false;
            self.show_next();
        }
    }

    #[inline]
    pub fn on_acknowledge(&mut self, acknowledge: bool) {
        if self.shown.len > 0 && acknowledge == self.new {
            self.shown.len = 0;
            self.show_next();
        }
    }

    fn show_next(&mut self) {
        if !self.clear && self.shown.len == 0 && self.waiting.len > 0 {
            self.shown = std::mem::take(&mut self.waiting);
            self.new = !self.new;
        }
    }
}
