//! What the traffic's thread measures, and its hand-over to the probe.

use std::sync::mpsc;

use tactum_core::{Instant, Nanos};
use tactum_rt::{SeriesReader, SeriesWriter, Timing};
use tactum_sys::clock::Clock;
use tactum_tsn::endpoint::{Counts, Endpoint, Event, Measure, Observer, Totals};
use tactum_tsn::peer::{Histogram, Times};
use tactum_tsn::scenario::{Class, Role};

use super::Side;
use super::tripwire::{Outlier, Tripwire};

const BETWEEN_REPORTS: Nanos = Nanos::from_millis(100);
/// How long the probe may stay away before statistics intervals run together.
const PROBE_ABSENCE: Nanos = Nanos::from_millis(500);
/// Further ones are only counted, which also limits how fast the log grows.
const QUEUED_EVENTS: usize = 256;
const MEASURES: usize = Measure::ALL.len();

/// Those of all classes, then the end's own.
#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "a box would be allocated in the cycle")]
pub enum Report {
    /// The counts so far, and the times since the last report, by [`Measure`].
    Class {
        class: usize,
        counts: Counts,
        times: [Times; MEASURES],
    },
    End {
        at: Instant,
        totals: Totals,
        closes_interval: bool,
    },
}

/// What is handed over once the cycle has stopped.
pub struct Remains {
    pub histograms: Vec<Histogram>,
    pub outlier: Option<Outlier>,
}

pub struct Recorder {
    classes: Vec<ClassRecord>,
    /// One for each class, if the scenario wants RTC-Testbench's file.
    histograms: Vec<Histogram>,
    tripwire: Tripwire,
    clock: Clock,
    now: Instant,
    origin: Option<Instant>,
    /// `now`, counted from the first wake-up.
    at: Nanos,
    interval: Nanos,
    next_interval: Nanos,
    next_report: Nanos,
    reports: rtrb::Producer<Report>,
    events: rtrb::Producer<(Instant, Event)>,
    remains: mpsc::Sender<Remains>,
}

struct ClassRecord {
    series: [Option<SeriesWriter>; MEASURES],
    times: [Times; MEASURES],
    /// Longer times are outliers.
    limits: [Nanos; MEASURES],
}

/// The probe's end.
pub struct Records {
    pub series: Vec<(usize, Measure, SeriesReader)>,
    pub reports: rtrb::Consumer<Report>,
    pub events: rtrb::Consumer<(Instant, Event)>,
    pub remains: mpsc::Receiver<Remains>,
}

fn is_measured(measure: Measure, class: &Class, role: Role) -> bool {
    match measure {
        Measure::RoundTrip => role == Role::Reference,
        Measure::OneWay => !class.is_ethercat(),
        Measure::Margin => role == Role::Reference || !class.is_ethercat(),
        Measure::Rx | Measure::Tx => class.hardware_tx_stamps,
        Measure::ProcFirst | Measure::ProcBatch => class.hardware_tx_stamps && role == Role::Mirror,
    }
}

pub fn channel(
    side: &Side,
    timing: &Timing,
    clock: Clock,
    tripwire: Tripwire,
) -> (Recorder, Records) {
    let Side { role, scenario, output, .. } = side;
    let record = |class: &Class| ClassRecord {
        series: Measure::ALL
            .map(|m| is_measured(m, class, *role).then(|| SeriesWriter::new(timing))),
        times: Default::default(),
        limits: Measure::ALL.map(|measure| match measure {
            _ if class.kind.is_burst() => Nanos::MAX,
            Measure::RoundTrip => scenario.cycle * 2,
            Measure::OneWay | Measure::ProcFirst | Measure::ProcBatch => scenario.cycle,
            Measure::Margin | Measure::Rx | Measure::Tx => Nanos::MAX,
        }),
    };
    let classes: Vec<_> = scenario.classes.iter().map(record).collect();
    let mut series = Vec::new();
    for (class, record) in classes.iter().enumerate() {
        let writers = Measure::ALL.into_iter().zip(&record.series);
        series
            .extend(writers.filter_map(|(m, writer)| Some((class, m, writer.as_ref()?.reader()))));
    }

    let interval = scenario.stats_interval;
    let sets = (PROBE_ABSENCE.0 / interval.min(BETWEEN_REPORTS).0 + 4) as usize;
    let (report_producer, reports) = rtrb::RingBuffer::new(sets * (classes.len() + 1));
    let (event_producer, events) = rtrb::RingBuffer::new(QUEUED_EVENTS);
    let (remains_sender, remains) = mpsc::channel();
    let recorder = Recorder {
        classes,
        histograms: output
            .iter()
            .flat_map(|output| output.borrow_mut().lend_histograms())
            .collect(),
        tripwire,
        clock,
        now: Instant::default(),
        origin: None,
        at: Nanos::ZERO,
        interval,
        next_interval: interval,
        next_report: BETWEEN_REPORTS,
        reports: report_producer,
        events: event_producer,
        remains: remains_sender,
    };
    (recorder, Records { series, reports, events, remains })
}

impl Recorder {
    #[inline]
    pub fn set_time(&mut self, now: Instant) {
        (self.now, self.at) = (now, now - *self.origin.get_or_insert(now));
    }

    pub fn has_tripped(&self) -> bool {
        self.tripwire.has_tripped()
    }

    #[inline]
    pub fn publish_if_due(&mut self, endpoint: &mut Endpoint) {
        // Room for the last report is always kept.
        if self.at >= self.next_report.min(self.next_interval)
            && self.reports.slots() >= 2 * (self.classes.len() + 1)
        {
            self.publish(endpoint, self.at >= self.next_interval);
        }
    }

    pub fn publish_last(&mut self, endpoint: &mut Endpoint) {
        self.publish(endpoint, true);
        let histograms = std::mem::take(&mut self.histograms);
        // The probe outlives the task.
        let _ = self.remains.send(Remains { histograms, outlier: self.tripwire.outlier });
    }

    #[cold]
    fn publish(&mut self, endpoint: &mut Endpoint, closes_interval: bool) {
        endpoint.inspect(self);
        let classes = self.classes.iter_mut().enumerate().map(|(class, record)| Report::Class {
            class,
            counts: *endpoint.counts(class),
            times: std::mem::take(&mut record.times),
        });
        let end = Report::End { at: self.now, totals: endpoint.totals(), closes_interval };
        classes.chain([end]).for_each(|report| _ = self.reports.push(report));
        self.next_report = self.at + BETWEEN_REPORTS;
        if closes_interval {
            self.next_interval = self.interval * (self.at.0 / self.interval.0 + 1);
        }
    }
}

impl Observer for Recorder {
    #[inline]
    fn sample(&mut self, class: usize, measure: Measure, time: Nanos, sequence: u64) {
        let ClassRecord { series, times, limits } = &mut self.classes[class];
        if let Some(series) = &mut series[measure as usize] {
            series.record(self.at, time);
        }
        times[measure as usize].record(time);
        if measure == Measure::RoundTrip
            && let Some(histogram) = self.histograms.get_mut(class)
        {
            histogram.record(time);
        }
        if time > limits[measure as usize] {
            times[measure as usize].outliers += 1;
            self.tripwire.on_outlier(Outlier { class, measure, time, sequence });
        }
    }

    #[inline]
    fn time(&mut self, _began: Instant) -> Instant {
        self.clock.now()
    }

    fn event(&mut self, event: Event) {
        if let Event::Failure { .. } = event {
            self.tripwire.on_error();
        }
        // A flood of bad frames leaves room for what happens to the links.
        if !matches!(event, Event::Frame { .. }) || self.events.slots() > QUEUED_EVENTS / 8 {
            let _ = self.events.push((self.now, event));
        }
    }
}
