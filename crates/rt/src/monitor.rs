//! What an engine measures, and its hand-over to ordinary threads.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};

use tactum_core::histogram::{Histogram, HistogramReader};
use tactum_core::timeline::{Timeline, TimelineReader};
use tactum_core::{Instant, Nanos};

use crate::Timing;

/// Covers 40 ms in which every 10 µs cycle is late; a reader normally looks every 20 ms.
const QUEUED_SPIKES: usize = 4096;
/// Of the spikes that find the queue full, this many of the worst are kept.
const RESERVED_SPIKES: usize = 100;

/// Records one series on the real-time thread.
pub struct SeriesWriter {
    histogram: Histogram,
    timeline: Timeline,
}

#[derive(Clone)]
pub struct SeriesReader {
    pub histogram: HistogramReader,
    pub timeline: TimelineReader,
}

impl SeriesWriter {
    pub fn new(timing: &Timing) -> Self {
        let timeline = Timeline::new(timing.length.duration(timing.period), timing.period);
        let histogram = if timing.is_measured { Histogram::default() } else { Histogram::unused() };
        Self { histogram, timeline }
    }

    pub fn reader(&self) -> SeriesReader {
        SeriesReader { histogram: self.histogram.reader(), timeline: self.timeline.reader() }
    }

    /// `at` counts from the start of the run.
    #[inline]
    pub fn record(&mut self, at: Nanos, sample: Nanos) {
        self.histogram.record(sample);
        self.timeline.record(at, sample);
    }
}

/// A cycle that started too late. Times are readings of the engine's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LateCycle {
    // First, because it decides the order.
    pub lateness: Nanos,
    pub deadline: Instant,
    /// The planned and the actual end of the sleep before it, if the thread slept.
    pub sleep: Option<(Instant, Instant)>,
    /// When the task's previous call began, if that call lasted beyond this deadline.
    pub busy_since: Option<Instant>,
    pub cpu: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub cycles: u64,
    /// Deadlines that were skipped.
    pub missed: u64,
    /// Cycles whose work ended more than a period after their deadline.
    pub overruns: u64,
    pub spikes: u64,
    /// The lateness of all spikes together.
    pub spike_time: Nanos,
    /// The hybrid wait's present guard time.
    pub guard: Nanos,
}

#[derive(Default)]
struct Shared {
    steps: AtomicU64,
    cycles: AtomicU64,
    missed: AtomicU64,
    overruns: AtomicU64,
    spikes: AtomicU64,
    spike_time: AtomicI64,
    guard: AtomicI64,
    settled: AtomicI64,
    stop: AtomicBool,
}

/// The real-time thread's end.
pub(crate) struct Recorder {
    pub counts: Counts,
    pub lateness: SeriesWriter,
    pub wakeup: SeriesWriter,
    /// Execution and completion.
    pub work: Option<(SeriesWriter, SeriesWriter)>,
    shared: Arc<Shared>,
    spikes: rtrb::Producer<LateCycle>,
    reserve: BinaryHeap<Reverse<LateCycle>>,
}

/// An ordinary thread's view of a running engine. Nothing done here can hold up the cycle.
#[derive(Clone)]
pub struct Monitor {
    pub lateness: SeriesReader,
    pub wakeup: SeriesReader,
    /// Start of work to its end, if [`Timing::work`] is stated.
    pub execution: Option<SeriesReader>,
    /// Deadline to end of work, likewise.
    pub completion: Option<SeriesReader>,
    shared: Arc<Shared>,
}

/// The spikes, in the order in which they happened.
pub struct LateCycles(rtrb::Consumer<LateCycle>);

pub(crate) fn channel(timing: &Timing) -> (Recorder, Monitor, LateCycles) {
    let queued = if timing.spike_threshold == Nanos::MAX { 1 } else { QUEUED_SPIKES };
    let (producer, consumer) = rtrb::RingBuffer::new(queued);
    let series = || SeriesWriter::new(timing);
    let recorder = Recorder {
        counts: Counts::default(),
        lateness: series(),
        wakeup: series(),
        work: timing.work.map(|_| (series(), series())),
        shared: Arc::default(),
        spikes: producer,
        reserve: BinaryHeap::with_capacity(RESERVED_SPIKES + 1),
    };
    let monitor = Monitor {
        lateness: recorder.lateness.reader(),
        wakeup: recorder.wakeup.reader(),
        execution: recorder.work.as_ref().map(|work| work.0.reader()),
        completion: recorder.work.as_ref().map(|work| work.1.reader()),
        shared: Arc::clone(&recorder.shared),
    };
    (recorder, monitor, LateCycles(consumer))
}

impl Recorder {
    #[cold]
    pub fn spike(&mut self, late: LateCycle) {
        self.counts.spikes += 1;
        self.counts.spike_time += late.lateness;
        if self.spikes.push(late).is_err() {
            self.reserve.push(Reverse(late));
            if self.reserve.len() > RESERVED_SPIKES {
                self.reserve.pop();
            }
        }
    }

    /// No spike that is still to come will concern the time before `settled`.
    #[inline]
    pub fn publish(&self, settled: Instant) {
        use Ordering::{Relaxed, Release};
        let (shared, counts) = (&*self.shared, &self.counts);
        shared.cycles.store(counts.cycles, Relaxed);
        shared.missed.store(counts.missed, Relaxed);
        shared.overruns.store(counts.overruns, Relaxed);
        shared.spikes.store(counts.spikes, Relaxed);
        shared.spike_time.store(counts.spike_time.0, Relaxed);
        shared.guard.store(counts.guard.0, Relaxed);
        // Pairs with the acquire in `Monitor::settled`: earlier spikes are in the queue by then.
        shared.settled.store(settled.0, Release);
    }

    /// As `publish`, if the counts are the same. It takes back nothing that was settled before.
    #[inline]
    pub fn settle(&self, settled: Instant) {
        if settled.0 > self.shared.settled.load(Ordering::Relaxed) {
            // Pairs with the acquire in `Monitor::settled`.
            self.shared.settled.store(settled.0, Ordering::Release);
        }
    }

    #[inline]
    pub fn count_step(&self) {
        // The only writer needs no locked instruction.
        let steps = &self.shared.steps;
        steps.store(steps.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
    }

    #[inline]
    pub fn stop_requested(&self) -> bool {
        self.shared.stop.load(Ordering::Relaxed)
    }

    pub fn reserved_spikes(&self) -> Vec<LateCycle> {
        self.reserve.iter().map(|late| late.0).collect()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.publish(Instant::NEVER);
    }
}

impl Monitor {
    pub fn counts(&self) -> Counts {
        use Ordering::Relaxed;
        let shared = &*self.shared;
        Counts {
            cycles: shared.cycles.load(Relaxed),
            missed: shared.missed.load(Relaxed),
            overruns: shared.overruns.load(Relaxed),
            spikes: shared.spikes.load(Relaxed),
            spike_time: Nanos(shared.spike_time.load(Relaxed)),
            guard: Nanos(shared.guard.load(Relaxed)),
        }
    }

    /// Waits that have ended, with the work that was due after them. Unless the thread hangs or
    /// starves, it grows at least every 250 ms, however long the cycle or quiet the source.
    /// It also stands still while a timer waits for a clock that was set back.
    pub fn steps(&self) -> u64 {
        self.shared.steps.load(Ordering::Relaxed)
    }

    /// Every spike that concerns the time before this has been queued.
    pub fn settled(&self) -> Instant {
        Instant(self.shared.settled.load(Ordering::Acquire))
    }

    /// The engine ends within 250 ms, however long its cycle.
    pub fn request_stop(&self) {
        self.shared.stop.store(true, Ordering::Relaxed);
    }
}

impl LateCycles {
    /// Those that are queued now.
    pub fn drain(&mut self) -> impl Iterator<Item = LateCycle> + '_ {
        (0..self.0.slots()).filter_map(|_| self.0.pop().ok())
    }
}
