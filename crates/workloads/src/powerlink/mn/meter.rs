//! The times of the SoC and of the responses.

use tactum_core::port::{Port, StampKind};
use tactum_core::{Instant, Nanos};
use tactum_powerlink::mn::ManagingNode;
use tactum_rt::{Length, SeriesWriter, Timing};

use super::handle::Series;

pub struct Meter {
    period: Nanos,
    soc_jitter: SeriesWriter,
    soc_interval: SeriesWriter,
    polled_response: SeriesWriter,
    chained_response: SeriesWriter,
    /// The number of the first SoC that counts, and of the last one with its timestamp.
    first: u64,
    previous: Option<(u64, Instant, StampKind)>,
    pub stamps: Option<StampKind>,
    /// How many responses of each node have been seen.
    responses: Vec<u64>,
}

impl Meter {
    pub fn new(mn: &ManagingNode) -> (Self, Series) {
        let series = || SeriesWriter::new(&Timing::new(mn.period(), Length::Open));
        let meter = Self {
            period: mn.period(),
            soc_jitter: series(),
            soc_interval: series(),
            polled_response: series(),
            chained_response: series(),
            first: 0,
            previous: None,
            stamps: None,
            responses: vec![0; mn.nodes().len()],
        };
        let series = Series {
            soc_jitter: meter.soc_jitter.reader(),
            soc_interval: meter.soc_interval.reader(),
            polled_response: meter.polled_response.reader(),
            chained_response: meter.chained_response.reader(),
        };
        (meter, series)
    }

    /// No interval is to begin with any of the first `cycles` SoC frames.
    pub fn pass_over(&mut self, cycles: u64) {
        self.first = cycles + 1;
    }

    pub fn read_stamps(&mut self, at: Nanos, port: &mut dyn Port) {
        port.transmit_stamps(&mut |number, stamp| {
            let previous = self.previous.replace((number, stamp.at, stamp.kind));
            let Some((earlier, then, kind)) = previous else { return };
            if earlier >= self.first && earlier + 1 == number && kind == stamp.kind {
                let interval = stamp.at - then;
                self.soc_interval.record(at, interval);
                self.soc_jitter.record(at, Nanos((interval - self.period).0.abs()));
                self.stamps = Some(self.stamps.map_or(kind, |worst| worst.min(kind)));
            }
        });
    }

    #[inline]
    pub fn read_responses(&mut self, at: Nanos, mn: &ManagingNode) {
        for (seen, (times, is_chained)) in self.responses.iter_mut().zip(mn.response_times()) {
            if std::mem::replace(seen, times.count) != times.count {
                let all =
                    if is_chained { &mut self.chained_response } else { &mut self.polled_response };
                all.record(at, times.last);
            }
        }
    }
}
