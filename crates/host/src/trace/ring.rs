//! The pages of the kernel's trace buffer, as `trace_pipe_raw` delivers them.

use std::io::{self, Read};
use std::ops::Range;

use tactum_core::Instant;

use super::format::{Field, Format, missing};

#[derive(Clone, Copy)]
pub(super) struct PageLayout {
    timestamp: Field,
    commit: Field,
    data: Field,
}

impl PageLayout {
    pub fn parse(header_page: &str) -> io::Result<Self> {
        let format = Format(header_page);
        let data = format.field("data")?;
        if data.offset + data.size > 1 << 20 {
            return Err(missing("data"));
        }
        Ok(Self { timestamp: format.field("timestamp")?, commit: format.field("commit")?, data })
    }
}

pub(super) enum Entry<'a> {
    Record(&'a [u8]),
    /// The kernel overwrote records before this point.
    Loss,
}

// The five bits of a record's header that are otherwise its length in words.
const LONG: u32 = 0;
const PADDING: u32 = 29;
const TIME_EXTEND: u32 = 30;
const TIME_STAMP: u32 = 31;
const DELTA_BITS: u32 = 27;
// The upper bits of a page's `commit`.
const LOST_RECORDS: i64 = 1 << 31;
const LENGTH: i64 = (1 << 30) - 1;

/// Reads one CPU's records in order, holding one page at a time.
pub(super) struct Ring<R> {
    pipe: R,
    layout: PageLayout,
    page: Vec<u8>,
    unread: Range<usize>,
    time: i64,
    after_loss: bool,
}

impl<R: Read> Ring<R> {
    pub fn new(pipe: R, layout: PageLayout) -> Self {
        let page = vec![0; layout.data.offset + layout.data.size];
        Self { pipe, layout, page, unread: 0..0, time: 0, after_loss: false }
    }

    /// The next entry, unless it is later than `horizon`. Such a one stays for the next call.
    pub fn next(&mut self, horizon: Instant) -> Option<(Instant, Entry<'_>)> {
        loop {
            if self.unread.is_empty() {
                self.read_page()?;
            }
            // Reported at once, because what was lost lies before the page's own time.
            if std::mem::take(&mut self.after_loss) {
                return Some((Instant(self.time), Entry::Loss));
            }
            let Some((time, record, end)) = self.peek() else {
                self.unread = 0..0;
                continue;
            };
            if record.is_some() && time > horizon.0 {
                return None;
            }
            (self.time, self.unread.start) = (time, end);
            if let Some(record) = record {
                return Some((Instant(time), Entry::Record(&self.page[record])));
            }
        }
    }

    fn read_page(&mut self) -> Option<()> {
        let length = self.pipe.read(&mut self.page).ok()?;
        let page = &self.page[..length];
        let commit = self.layout.commit.number(page)?;
        let start = self.layout.data.offset;
        self.time = self.layout.timestamp.number(page)?;
        self.after_loss = commit & LOST_RECORDS != 0;
        self.unread = start..length.min(start + (commit & LENGTH) as usize);
        Some(())
    }

    /// The time after the next item, its record if it is one, and where it ends.
    fn peek(&self) -> Option<(i64, Option<Range<usize>>, usize)> {
        let start = self.unread.start;
        let word = |index: usize| {
            let bytes = self.page.get(self.unread.clone())?.get(index * 4..)?.first_chunk()?;
            Some(u32::from_ne_bytes(*bytes))
        };
        let header = word(0)?;
        let (kind, delta) = if cfg!(target_endian = "little") {
            (header & 31, i64::from(header >> 5))
        } else {
            (header >> DELTA_BITS, i64::from(header & ((1 << DELTA_BITS) - 1)))
        };
        let wide = || Some(i64::from(word(1)?) << DELTA_BITS | delta);
        let counted_end = || (start + 4).checked_add(word(1)? as usize);
        let later = |delta| self.time.saturating_add(delta);
        let (time, payload, end) = match kind {
            PADDING if delta == 0 => return None,
            // A record that a filter discarded. The kernel's own reader ignores its delta too.
            PADDING => (self.time, None, counted_end()?),
            TIME_EXTEND => (later(wide()?), None, start + 8),
            TIME_STAMP => (self.time >> 59 << 59 | wide()?, None, start + 8),
            LONG => (later(delta), Some(start + 8), counted_end()?),
            words => (later(delta), Some(start + 4), start + 4 + words as usize * 4),
        };
        let fits = end <= self.unread.end && payload.is_none_or(|payload| payload <= end);
        fits.then_some((time, payload.map(|payload| payload..end), end))
    }
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const HEADER: &str = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;
\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;
\tfield: char data;\toffset:16;\tsize:112;\tsigned:0;";

    fn page(time: i64, flags: i64, words: &[u32]) -> Vec<u8> {
        let mut page =
            [time.to_le_bytes(), ((words.len() as i64 * 4) | flags).to_le_bytes()].concat();
        page.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        page.resize(128, 0);
        page
    }

    fn read(ring: &mut Ring<&[u8]>, horizon: i64) -> Vec<(i64, Option<usize>)> {
        let next = || match ring.next(Instant(horizon))? {
            (at, Entry::Record(record)) => Some((at.0, Some(record.len()))),
            (at, Entry::Loss) => Some((at.0, None)),
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn every_kind_of_item_is_read_and_the_horizon_holds_the_rest_back() {
        let item = |kind: u32, delta: u32| delta << 5 | kind;
        let first = [
            &[item(1, 10), 0][..],
            &[item(PADDING, 1), 8, 0],
            &[item(TIME_EXTEND, 5), 1],
            &[item(LONG, 0), 12, 0, 0],
            &[item(PADDING, 0), 0, 0],
        ];
        let second = [item(TIME_STAMP, 7), 4, item(2, 1), 0, 0];
        let pages =
            [page(1_000, 0, &first.concat()), page(1 << 28, LOST_RECORDS, &second)].concat();
        let mut ring = Ring::new(pages.as_slice(), PageLayout::parse(HEADER).unwrap());
        assert_eq!(read(&mut ring, 2_000), [(1_010, Some(4))]);
        let rest = [(1_015 + (1 << 27), Some(8)), (1 << 28, None), ((4 << 27) + 8, Some(8))];
        assert_eq!(read(&mut ring, i64::MAX), rest);
    }

    proptest! {
        #![proptest_config(tactum_testkit::seeded(512))]

        #[test]
        fn no_page_yields_more_than_it_holds(
            words in prop::collection::vec(prop_oneof![0u32..64, any::<u32>()], 0..28),
            time: i64,
        ) {
            let page = page(time, 0, &words);
            let mut ring = Ring::new(page.as_slice(), PageLayout::parse(HEADER).unwrap());
            let bytes: usize = read(&mut ring, i64::MAX).iter().filter_map(|entry| entry.1).sum();
            prop_assert!(bytes <= words.len() * 4);
        }
    }
}
