//! Which frames of the latest bursts have arrived.

use tactum_core::Instant;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Burst {
    /// When it was sent or, at a mirror, first heard of.
    pub opened: Instant,
    /// The last receive slot at which it is in time. Only a reference knows it.
    pub due: Instant,
    pub missing: u32,
    /// Its first frames may have passed before this end was listening.
    pub joined_midway: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arrival {
    InOrder,
    /// A later frame came first.
    Reordered,
    Duplicate,
}

/// Bursts are numbered in 64 bits, whose lower half is what the wire carries.
pub(super) struct Window {
    frames: u32,
    words_per_burst: usize,
    bursts: Vec<Burst>,
    seen: Vec<u64>,
    oldest: u64,
    next: u64,
    /// The burst and index of the latest frame that has arrived.
    highest: Option<(u64, u32)>,
}

impl Window {
    pub fn new(bursts: usize, frames: u32) -> Self {
        let (bursts, words_per_burst) = (bursts.next_power_of_two(), frames.div_ceil(64) as usize);
        Self {
            frames,
            words_per_burst,
            bursts: vec![Burst::default(); bursts],
            seen: vec![0; bursts * words_per_burst],
            oldest: 0,
            next: 0,
            highest: None,
        }
    }

    pub fn capacity(&self) -> u64 {
        self.bursts.len() as u64
    }

    /// The number of the burst that is opened next.
    pub fn next(&self) -> u64 {
        self.next
    }

    /// Forgets everything.
    pub fn restart_at(&mut self, burst: u32) {
        (self.oldest, self.next, self.highest) = (burst.into(), burst.into(), None);
    }

    /// Returns the burst that had to make room.
    #[inline]
    pub fn open(&mut self, burst: Burst) -> Option<Burst> {
        let full = self.next - self.oldest == self.capacity();
        let evicted = self.close_oldest_if(|_, _| full);
        let slot = self.slot(self.next);
        self.bursts[slot] = Burst { missing: self.frames, ..burst };
        self.seen[slot * self.words_per_burst..][..self.words_per_burst].fill(0);
        self.next += 1;
        evicted
    }

    /// `condition` is also told whether a frame of a later burst has arrived.
    #[inline]
    pub fn close_oldest_if(&mut self, condition: impl Fn(&Burst, bool) -> bool) -> Option<Burst> {
        let burst = self.bursts[self.slot(self.oldest)];
        let overtaken = self.highest.is_some_and(|(highest, _)| highest > self.oldest);
        let closes = self.oldest < self.next && condition(&burst, overtaken);
        self.oldest += u64::from(closes);
        closes.then_some(burst)
    }

    /// The open burst that has this number on the wire.
    #[inline]
    pub fn find(&self, wire: u32) -> Option<u64> {
        let number = self.oldest + u64::from(wire.wrapping_sub(self.oldest as u32));
        (number < self.next).then_some(number)
    }

    /// For frames that have no number: the burst sent then, and a frame that it still misses.
    pub fn find_sent_at(&self, opened: Instant) -> Option<(u64, u32)> {
        let number = (self.oldest..self.next).rev().find(|&n| self.burst(n).opened == opened)?;
        Some((number, self.frames - self.burst(number).missing.max(1)))
    }

    #[inline]
    pub fn burst(&self, number: u64) -> &Burst {
        &self.bursts[self.slot(number)]
    }

    #[inline]
    pub fn has(&self, number: u64, index: u32) -> bool {
        let (word, bit) = self.bit(number, index);
        self.seen[word] & bit != 0
    }

    /// `number` must be open, and `index` within a burst.
    #[inline]
    pub fn mark(&mut self, number: u64, index: u32) -> Arrival {
        if self.has(number, index) {
            return Arrival::Duplicate;
        }
        let ((word, bit), slot) = (self.bit(number, index), self.slot(number));
        self.seen[word] |= bit;
        self.bursts[slot].missing -= 1;
        if self.highest > Some((number, index)) {
            return Arrival::Reordered;
        }
        self.highest = Some((number, index));
        Arrival::InOrder
    }

    #[inline]
    fn slot(&self, number: u64) -> usize {
        (number & (self.capacity() - 1)) as usize
    }

    #[inline]
    fn bit(&self, number: u64, index: u32) -> (usize, u64) {
        (self.slot(number) * self.words_per_burst + index as usize / 64, 1 << (index % 64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wrap_of_the_wire_s_counter_changes_nothing() {
        let mut window = Window::new(4, 70);
        window.restart_at(u32::MAX - 1);
        for _ in 0..4 {
            assert!(window.open(Burst::default()).is_none());
        }
        let mut mark = |wire| window.find(wire).map(|number| window.mark(number, 69));
        assert_eq!(mark(0), Some(Arrival::InOrder));
        assert_eq!(mark(u32::MAX), Some(Arrival::Reordered));
        assert_eq!(mark(1), Some(Arrival::InOrder));
        assert_eq!(mark(0), Some(Arrival::Duplicate));
        assert_eq!((mark(2), mark(u32::MAX - 2)), (None, None));
        let missing = [(); 2].map(|()| window.open(Burst::default()).map(|burst| burst.missing));
        assert_eq!(missing, [Some(70), Some(69)]);
    }
}
