//! The real-time thread's end of a recording.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::Thread;
use std::time::Duration;

use tactum_core::Nanos;
use tactum_core::signal::Value;

use super::layout::{CYCLE, Layout, TIME, TRIGGER};
use super::writer::Shared;

const BETWEEN_TRIES: Duration = Duration::from_micros(200);

/// Set the columns, then [commit](Self::commit) the row. A column starts invalid and keeps its
/// value from row to row. Nothing here allocates or locks, and only [`Settings::waits`] waits.
///
/// [`Settings::waits`]: super::Settings::waits
pub struct Recorder {
    pub(super) layout: Arc<Layout>,
    pub(super) row: Box<[u64]>,
    pub(super) queue: rtrb::Producer<u64>,
    pub(super) shared: Arc<Shared>,
    /// The writer, if a full queue is to be waited for.
    pub(super) awaited: Option<Thread>,
}

impl Recorder {
    /// `None` or too few values make the column invalid. A value of another type is converted.
    #[inline]
    pub fn set_array(&mut self, column: usize, values: Option<impl IntoIterator<Item = Value>>) {
        let scalar_type = self.layout.columns[column].scalar_type;
        let words = &mut self.row[self.layout.words(column)];
        let mut values = values.into_iter().flatten();
        let valid = words.iter_mut().all(|word| {
            let value = values.next().and_then(|value| value.convert(scalar_type));
            value.map(|value| *word = value.to_bits()).is_some()
        });
        Layout::mark(&mut self.row, column, valid);
    }

    /// The fastest way: each word is [`Value::to_bits`] of a value of the column's type.
    #[inline]
    pub fn set_bits(&mut self, column: usize, bits: &[u64], valid: bool) {
        self.row[self.layout.words(column)].copy_from_slice(bits);
        Layout::mark(&mut self.row, column, valid);
    }

    /// `time` counts from the start of the run. `triggered` matters only with a window; if this
    /// row is dropped, the next one that is not carries the trigger.
    #[inline]
    pub fn commit(&mut self, cycle: u64, time: Nanos, triggered: bool) {
        (self.row[CYCLE], self.row[TIME]) = (cycle, time.0 as u64);
        self.row[TRIGGER] |= u64::from(triggered);
        while self.is_open() {
            if self.queue.push_entire_slice(&self.row).is_ok() {
                self.row[TRIGGER] = 0;
                return;
            }
            let Some(writer) = &self.awaited else {
                self.shared.dropped.store(self.shared.dropped.load(Relaxed) + 1, Relaxed);
                return;
            };
            writer.unpark();
            std::thread::sleep(BETWEEN_TRIES);
        }
    }

    /// False once the file has failed or its only capture is complete.
    #[inline]
    pub fn is_open(&self) -> bool {
        !self.shared.closed.load(Relaxed)
    }
}
