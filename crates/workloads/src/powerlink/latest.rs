//! Hands the newest value of something large to an ordinary thread, without a lock or an allocation.

use rtrb::{Consumer, Producer, RingBuffer};

/// Beside the one that is being read and the one that is kept for the end.
const IN_TRANSIT: usize = 3;

pub struct Writer<T> {
    empty: Consumer<Box<T>>,
    full: Producer<Box<T>>,
    last: Option<Box<T>>,
}

pub struct Reader<T> {
    empty: Producer<Box<T>>,
    full: Consumer<Box<T>>,
    newest: Box<T>,
}

pub fn channel<T: Clone>(first: T) -> (Writer<T>, Reader<T>) {
    let ((mut returned, empty), (full, filled)) =
        (RingBuffer::new(IN_TRANSIT + 2), RingBuffer::new(IN_TRANSIT + 2));
    for _ in 0..IN_TRANSIT {
        let _ = returned.push(Box::new(first.clone()));
    }
    let writer = Writer { empty, full, last: Some(Box::new(first.clone())) };
    (writer, Reader { empty: returned, full: filled, newest: Box::new(first) })
}

impl<T> Writer<T> {
    /// `update` gets an older value to overwrite. Nothing happens while the reader is behind.
    pub fn publish(&mut self, update: impl FnOnce(&mut T)) {
        let value = self.last.is_some().then(|| self.empty.pop().ok()).flatten();
        self.send(value, update);
    }

    /// This one always arrives, and none follows it.
    pub fn publish_last(&mut self, update: impl FnOnce(&mut T)) {
        let value = self.last.take();
        self.send(value, update);
    }

    fn send(&mut self, value: Option<Box<T>>, update: impl FnOnce(&mut T)) {
        let Some(mut value) = value else { return };
        update(&mut value);
        // Each ring has room for all values.
        let _ = self.full.push(value);
    }
}

impl<T> Reader<T> {
    pub fn read(&mut self) -> &T {
        while let Ok(newer) = self.full.pop() {
            let _ = self.empty.push(std::mem::replace(&mut self.newest, newer));
        }
        &self.newest
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_value_reaches_a_reader_that_was_behind() {
        let (mut writer, mut reader) = super::channel(0);
        (1..=10).for_each(|number| writer.publish(|value| *value = number));
        writer.publish_last(|value| *value = 99);
        assert_eq!(*reader.read(), 99);
        writer.publish(|value| *value = 100);
        assert_eq!(*reader.read(), 99);
    }
}
