//! A stream of bytes each way between two processes, in memory that they share.
//!
//! The other process may write anything there at any time. So bytes are only ever copied, and
//! every position that it states is checked.
//!
//! A call's time goes into moving cache lines between two processors. So each side fetches early
//! the lines that it will need next, and their journeys overlap.

use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering, fence};
use std::{io, ptr};

use crate::cache::{Purpose, prefetch};
use crate::mapping::SharedWords;

/// Bytes that can be under way in each direction.
pub const CAPACITY: usize = 64 << 10;

/// In words. Each lies in a pair of cache lines of its own, as processors fetch them in pairs.
const WRITTEN: usize = 0;
/// In the same line: where the latest short write began, and its bytes.
const SHORT_START: usize = 1;
const SHORT_BYTES: usize = 2;
const READ: usize = 16;
/// Set while the side that reads this direction wants to be woken for any progress.
const SLEEPING: usize = 32;
const DATA: usize = 48;
const DIRECTION: usize = DATA + CAPACITY / 8;

/// A write of up to this many bytes is repeated beside `WRITTEN`, and so arrives with the news of it.
const SHORT: usize = 48;
/// Beyond this, the processor sees by itself what a copy will need.
const MOST_PREFETCHED: usize = 4 << 10;

type Short = [[u8; 8]; SHORT / 8];

#[derive(Debug)]
pub struct Rings {
    words: SharedWords,
    /// Where each direction starts.
    outgoing: usize,
    incoming: usize,
    written: u64,
    read: u64,
    /// What the peer had read when we last looked.
    peer_read: u64,
    last_write_len: usize,
}

impl Rings {
    /// Also returns the file, for the other process to [`join`](Self::join).
    pub fn create() -> io::Result<(Self, File)> {
        let words = SharedWords::create(2 * DIRECTION)?;
        // The first message is rung in, wherever the peer has got to.
        words[SLEEPING].store(1, Ordering::Relaxed);
        let file = words.share()?;
        Ok((Self::new(words, 0, DIRECTION), file))
    }

    pub fn join(file: File) -> io::Result<Self> {
        Ok(Self::new(SharedWords::open(file, 2 * DIRECTION)?, DIRECTION, 0))
    }

    fn new(words: SharedWords, outgoing: usize, incoming: usize) -> Self {
        // Takes the page faults now.
        words.iter().step_by(512).for_each(|word| _ = word.fetch_or(0, Ordering::Relaxed));
        Self { words, outgoing, incoming, written: 0, read: 0, peer_read: 0, last_write_len: 0 }
    }

    #[inline]
    fn word(&self, direction: usize, field: usize) -> &AtomicU64 {
        &self.words[direction + field]
    }

    #[inline]
    fn data(&self, direction: usize) -> *mut u8 {
        self.words[direction + DATA..direction + DIRECTION].as_ptr().cast_mut().cast()
    }

    #[inline]
    pub fn has_input(&self) -> bool {
        let written = self.word(self.incoming, WRITTEN).load(Ordering::SeqCst);
        let waiting = written.wrapping_sub(self.read) as usize;
        if waiting > SHORT {
            self.prefetch(self.incoming, self.read, waiting, Purpose::Read);
        }
        waiting != 0
    }

    #[inline]
    fn prefetch(&self, direction: usize, position: u64, count: usize, purpose: Purpose) {
        let (at, first) = split(position, count.min(MOST_PREFETCHED));
        prefetch(self.data(direction).wrapping_add(at), first, purpose);
    }

    /// Input is mostly followed by a write like the last. Right after that one it would be too
    /// early, as the peer's processor reads on beyond the end of a message.
    #[inline]
    fn expect_write(&self) {
        if self.last_write_len > SHORT {
            self.prefetch(self.outgoing, self.written, self.last_write_len, Purpose::Write);
        }
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        let peer_read = self.word(self.outgoing, READ).load(Ordering::SeqCst);
        self.written.wrapping_sub(peer_read) != CAPACITY as u64
    }

    /// Takes as many bytes as there is room for.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if span(self.peer_read, self.written)? + bytes.len() > CAPACITY {
            // Pairs with the store in the peer's `read`.
            self.peer_read = self.word(self.outgoing, READ).load(Ordering::Acquire);
        }
        let count = bytes.len().min(CAPACITY - span(self.peer_read, self.written)?);
        let (at, first) = split(self.written, count);
        let data = self.data(self.outgoing);
        // SAFETY: `at + first` and `count - first` are within `CAPACITY`, the size of `data`, and
        // `count` within `bytes`. The words are atomics, so they may be written while shared.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), data.add(at), first);
            ptr::copy_nonoverlapping(bytes.as_ptr().add(first), data, count - first);
        }
        if (1..=SHORT).contains(&count) {
            self.repeat_short(&bytes[..count]);
        }
        self.written += count as u64;
        self.last_write_len = count;
        self.word(self.outgoing, WRITTEN).store(self.written, Ordering::SeqCst);
        Ok(count)
    }

    /// Fills `room` as far as there is input.
    #[inline]
    pub fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        // Pairs with the store in the peer's `write`.
        let written = self.word(self.incoming, WRITTEN).load(Ordering::Acquire);
        let waiting = span(self.read, written)?;
        let count = room.len().min(waiting);
        if count == 0 {
            return Ok(0);
        }
        match (waiting <= SHORT).then(|| self.repeated_short()).flatten() {
            Some(short) => room[..count].copy_from_slice(&short.as_flattened()[..count]),
            None => self.copy_input(&mut room[..count]),
        }
        self.read += count as u64;
        self.word(self.incoming, READ).store(self.read, Ordering::SeqCst);
        self.expect_write();
        Ok(count)
    }

    #[inline]
    fn copy_input(&self, room: &mut [u8]) {
        let count = room.len().min(CAPACITY);
        let (at, first) = split(self.read, count);
        let data = self.data(self.incoming);
        // SAFETY: the bounds are as in `write`. A peer that writes meanwhile spoils only the copy.
        unsafe {
            ptr::copy_nonoverlapping(data.add(at), room.as_mut_ptr(), first);
            ptr::copy_nonoverlapping(data, room.as_mut_ptr().add(first), count - first);
        }
    }

    #[inline]
    fn repeat_short(&self, bytes: &[u8]) {
        let mut short = Short::default();
        short.as_flattened_mut()[..bytes.len()].copy_from_slice(bytes);
        self.word(self.outgoing, SHORT_START).store(self.written, Ordering::Relaxed);
        // Pairs with the fence in `repeated_short`: who sees a new byte sees the new start.
        fence(Ordering::Release);
        for (field, word) in (SHORT_BYTES..).zip(short) {
            self.word(self.outgoing, field).store(u64::from_ne_bytes(word), Ordering::Relaxed);
        }
    }

    /// The short input, unless it is the rest of a write or another has begun since.
    #[inline]
    fn repeated_short(&self) -> Option<Short> {
        let load = |field| self.word(self.incoming, field).load(Ordering::Relaxed);
        let short = std::array::from_fn(|index| load(SHORT_BYTES + index).to_ne_bytes());
        fence(Ordering::Acquire);
        (load(SHORT_START) == self.read).then_some(short)
    }

    /// Says what the peer is to wake us for. Look for input or room once more after this: all
    /// these accesses are sequentially consistent, so one side or the other sees the change.
    #[inline]
    pub fn ask_for_bell(&self, for_room: bool) {
        self.word(self.incoming, SLEEPING).store(1 + u64::from(for_room), Ordering::SeqCst);
    }

    /// After a write, or else after a read: whether to ring. It is true once for each asking.
    #[inline]
    pub fn peer_wants_bell(&self, wrote: bool) -> bool {
        let sleeping = self.word(self.outgoing, SLEEPING);
        sleeping.load(Ordering::SeqCst) > u64::from(!wrote)
            && sleeping.swap(0, Ordering::SeqCst) > 0
    }
}

#[inline]
fn span(from: u64, to: u64) -> io::Result<usize> {
    let span = to.wrapping_sub(from);
    if span > CAPACITY as u64 { Err(io::ErrorKind::InvalidData.into()) } else { Ok(span as usize) }
}

/// Where `count` bytes at this position start, and how many lie before the end of the ring.
#[inline]
fn split(position: u64, count: usize) -> (usize, usize) {
    let at = (position % CAPACITY as u64) as usize;
    (at, count.min(CAPACITY - at))
}

#[cfg(test)]
mod tests {
    use tactum_core::random::Dice;

    use super::*;

    fn pair() -> (Rings, Rings) {
        let (maker, file) = Rings::create().unwrap();
        (maker, Rings::join(file).unwrap())
    }

    #[test]
    fn bytes_pass_in_order_around_the_end() {
        let (mut writer, mut reader) = pair();
        let sent: Vec<_> = (0..5 * CAPACITY).map(|at| (at % 251) as u8).collect();
        let (mut rest, mut received) = (&sent[..], Vec::new());
        while received.len() < sent.len() {
            rest = &rest[writer.write(rest).unwrap()..];
            assert!(rest.is_empty() || !writer.has_room());
            let mut room = [0; 30_001];
            let count = reader.read(&mut room).unwrap();
            received.extend_from_slice(&room[..count]);
        }
        assert!(received == sent && !reader.has_input() && !writer.has_input());
    }

    #[test]
    fn short_and_long_writes_mix_whatever_the_reader_has_room_for() {
        let (mut writer, mut reader) = pair();
        let mut dice = Dice(1);
        let sent: Vec<_> = (0..3 * CAPACITY).map(|at| (at % 251) as u8).collect();
        let (mut rest, mut received) = (&sent[..], Vec::new());
        while received.len() < sent.len() {
            let len = dice.index(2 * SHORT);
            if dice.below(3) == 0 {
                rest = &rest[writer.write(&rest[..len.min(rest.len())]).unwrap()..];
            } else {
                let mut room = vec![0; len];
                let count = reader.read(&mut room).unwrap();
                received.extend_from_slice(&room[..count]);
            }
        }
        assert!(received == sent);
    }

    #[test]
    fn a_short_write_that_overtakes_the_reader_spoils_nothing() {
        const LEN: usize = 1 << 20;
        let (mut writer, mut reader) = pair();
        let sent: Vec<_> = (0..LEN).map(|at| (at % 251) as u8).collect();
        let mut received = vec![0; LEN];
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut rest = &sent[..];
                while !rest.is_empty() {
                    rest = &rest[writer.write(&rest[..rest.len().min(40)]).unwrap()..];
                }
            });
            let mut filled = 0;
            while filled < LEN {
                filled += reader.read(&mut received[filled..]).unwrap();
            }
        });
        assert!(received == sent);
    }

    #[test]
    fn impossible_positions_are_refused() {
        let (mut one, other) = pair();
        other.word(other.outgoing, WRITTEN).store(CAPACITY as u64 + 1, Ordering::SeqCst);
        assert!(one.read(&mut [0; 8]).is_err());
        other.word(other.incoming, READ).store(7, Ordering::SeqCst);
        assert!(one.write(&[0; CAPACITY + 1]).is_err());
    }
}
