//! The log: a line of cumulative statistics for each interval, and a warning for each bad frame.

use std::collections::BTreeMap;

use tactum_core::text;

use super::{CLASS_LIMIT, COUNT_LIMIT, Recording, Refusal, TIME_LIMIT, count, damaged, limit};
use crate::{Run, Series};

const PROFINET: [&str; 8] = ["TsnHigh", "TsnLow", "Rtc", "Rta", "Dcp", "Lldp", "UdpHigh", "UdpLow"];
const SERIES: [(&str, &str); 8] = [
    ("Rtt", "rtt"),
    ("Oneway", "one_way"),
    ("ProcFirst", "proc_first"),
    ("ProcBatch", "proc_batch"),
    ("Rx", "rx"),
    ("RxHw2Xdp", "rx_hw_to_xdp"),
    ("RxXdp2App", "rx_xdp_to_app"),
    ("Tx", "tx"),
];

/// The time in nanoseconds, the level and the message.
pub fn split(line: &str) -> Option<(i64, &str, &str)> {
    let (stamp, rest) = line.trim().strip_prefix('[')?.split_once("]: [")?;
    let (level, message) = rest.split_once("]:")?;
    let (seconds, nanos) = stamp.split_once('.').filter(|(_, nanos)| nanos.len() == 9)?;
    let time = i64::from(seconds.parse::<u32>().ok()?) * 1_000_000_000;
    let time = time + i64::from(nanos.parse::<u32>().ok()?);
    matches!(level, "DEBUG" | "INFO" | "WARNING" | "ERROR").then(|| (time, level, message.trim()))
}

/// One class's fields in one line, by name without the class.
#[derive(Clone, Default)]
struct Snapshot<'a>(BTreeMap<&'a str, f64>);

#[derive(Default)]
struct Class<'a> {
    /// The last snapshot before each SIGUSR1, which clears the statistics.
    cleared: Vec<Snapshot<'a>>,
    last: Snapshot<'a>,
    /// Frames sent in the intervals at the end in which none came back.
    sent_into_silence: i64,
}

/// What the warnings about one class tell.
#[derive(Default)]
struct Warnings {
    all: i64,
    lost: i64,
    damaged: i64,
    unauthentic: i64,
    /// How far the receiver's expectation still lags behind the sender.
    behind: i64,
}

#[derive(Default)]
struct Log<'a> {
    classes: BTreeMap<&'a str, Class<'a>>,
    warnings: BTreeMap<&'a str, Warnings>,
    errors: i64,
    fields_per_line: usize,
    /// The times of the first and the last line of statistics in which frames had moved.
    busy: Option<(i64, i64)>,
}

pub fn read(file: &str) -> Result<Recording, Refusal> {
    let mut recording = Recording::default();
    let mut log = Log::default();
    let last_line = file.trim_end().lines().count();
    let lines = (1..).zip(file.lines()).skip_while(|(_, line)| split(line).is_none());
    for (number, line) in lines {
        // A writer that is killed leaves its last line unfinished.
        let may_be_cut = number == last_line && !file.ends_with('\n');
        match log.line(line.trim(), may_be_cut) {
            Err(_) if may_be_cut => {
                let cause = "the last line is cut short and was left out";
                limit(&mut recording.run, cause, "stop RTC-Testbench before copying its log");
            }
            outcome => outcome.map_err(|cause| damaged(number, cause))?,
        }
        if log.classes.len().max(log.warnings.len()) > CLASS_LIMIT {
            return Err(damaged(number, format!("names more than {CLASS_LIMIT} classes")));
        }
    }
    if log.classes.is_empty() {
        let fix = "run RTC-Testbench with `LogLevel: Info` for at least two intervals";
        return Err(Refusal::new("is an RTC-Testbench log without a line of statistics", fix));
    }
    log.fill(&mut recording.run);
    Ok(recording)
}

impl<'a> Log<'a> {
    fn line(&mut self, line: &'a str, may_be_cut: bool) -> Result<(), String> {
        match split(line) {
            Some((time, "INFO", message)) if message.contains("Sent=") => {
                return self.statistics(time, message, may_be_cut);
            }
            Some((_, "WARNING", message)) => {
                let (class, message) = message.split_once("Rx: ").unwrap_or(("", message));
                self.warnings.entry(class).or_default().add(message);
            }
            Some((_, "ERROR", _)) => self.errors += 1,
            // Figures without their prefix would otherwise be passed over in silence.
            None if line.contains(" [us]") && !line.starts_with('#') => {
                return Err(format!("`{}` is not a whole log line", text::excerpt(line)));
            }
            _ => {}
        }
        Ok(())
    }

    fn statistics(&mut self, time: i64, message: &'a str, may_be_cut: bool) -> Result<(), String> {
        let fields = message.split('|').map(str::trim).filter(|field| !field.is_empty());
        let fields_here = fields.clone().count();
        if !message.ends_with('|') || (may_be_cut && fields_here < self.fields_per_line) {
            return Err("the line of statistics is cut short".into());
        }
        self.fields_per_line = fields_here;
        let mut snapshots: Vec<(&str, Snapshot)> = Vec::new();
        for field in fields {
            let refusal = || format!("`{}` is not a field of statistics", text::excerpt(field));
            let (name, value) = field.split_once('=').ok_or_else(refusal)?;
            let value = value.trim_end_matches("[us]").trim().parse::<f64>().ok();
            let value = value.filter(|value| value.is_finite()).ok_or_else(refusal)?;
            if let Some(class) = name.strip_suffix("Sent") {
                snapshots.push((class, Snapshot::default()));
            }
            let (class, snapshot) = snapshots.last_mut().ok_or_else(refusal)?;
            let name = name.strip_prefix(*class).ok_or_else(refusal)?;
            let is_count = matches!(name, "Sent" | "Received") || name.ends_with("Outliers");
            if is_count && !(value.fract() == 0.0 && (0.0..COUNT_LIMIT as f64).contains(&value)) {
                return Err(refusal());
            }
            snapshot.0.insert(name, value);
        }
        if let Some((class, _)) = snapshots.iter().find(|(_, s)| !s.0.contains_key("RttAvg")) {
            return Err(format!("the statistics of `{}` are incomplete", text::excerpt(class)));
        }
        for (name, snapshot) in snapshots {
            if self.classes.entry(name).or_default().advance(snapshot) {
                self.busy = Some((self.busy.map_or(time, |(first, _)| first), time));
            }
        }
        Ok(())
    }

    fn fill(mut self, run: &mut Run) {
        let all = |name| {
            self.classes.values().fold(0, |sum: i64, class| sum.saturating_add(class.total(name)))
        };
        let (sent, received) = (all("Sent"), all("Received"));
        // A mirror measures no round trip, and sends nothing that it has not received.
        let has_round_trip = self.classes.values().any(|class| class.series("Rtt").is_some());
        let is_reference = has_round_trip || (sent > 0 && received == 0);
        let role = if is_reference { "reference" } else { "mirror" };
        run.role = (sent > 0 || received > 0).then(|| role.into());
        run.duration_ns = self.busy.map(|(first, last)| last - first).filter(|span| *span > 0);

        for (name, class) in &self.classes {
            // Warnings ignore `GenericL2Name`.
            let generic = || self.warnings.contains_key("GenericL2") && !PROFINET.contains(name);
            let key = if generic() { "GenericL2" } else { name };
            class.fill(name, &self.warnings.remove(key).unwrap_or_default(), is_reference, run);
        }
        let other_warnings: i64 = self.warnings.values().map(|warnings| warnings.all).sum();
        *run.counters.entry("warnings".into()).or_default() += other_warnings;
        run.counters.insert("errors".into(), self.errors);

        let cause = "RTC-Testbench counts no losses: `lost` is read from its sequence warnings, \
                     which IgnoreRxErrors silences, and from a silence at the end";
        limit(run, cause, "compare `sent` with `received`; up to two cycles are still in flight");
        if run.series.keys().any(|name| name.ends_with(".one_way")) {
            let cause = "the log does not tell whether the clocks were synchronised";
            limit(run, cause, "trust one-way times only if PTP was locked");
        }
    }
}

impl Warnings {
    fn add(&mut self, message: &str) {
        self.all += 1;
        if let Some((sequence, expected)) = mismatch(message) {
            // After a mismatch the expectation gains one frame on the sender with each frame.
            let behind = sequence.saturating_sub(expected);
            self.lost = self.lost.saturating_add(behind.saturating_sub(self.behind).max(0));
            self.behind = behind.saturating_sub(1).max(0);
        } else if message.contains("Not authentificated") {
            self.unauthentic += 1;
        } else if ["mismatch", "wrong length", "Too small"].iter().any(|s| message.contains(s)) {
            self.damaged += 1;
        }
    }
}

fn mismatch(message: &str) -> Option<(i64, i64)> {
    let rest = message.strip_prefix("frame[")?;
    let (sequence, expected) = rest.split_once("] SequenceCounter mismatch: ")?;
    let number = |text: &str| text.parse::<u64>().ok().map(|n| n.min(COUNT_LIMIT as u64) as i64);
    Some((number(sequence)?, number(expected.trim_end_matches('!'))?))
}

impl Snapshot<'_> {
    fn count(&self, name: &str) -> i64 {
        self.0.get(name).map_or(0, |count| *count as i64)
    }

    /// Minimum, average and maximum in nanoseconds. `None` for the placeholders of "no sample".
    fn times(&self, stem: &str) -> Option<[f64; 3]> {
        let part = |part| self.0.get(format!("{stem}{part}").as_str()).copied();
        let times @ [min, _, max] = [part("Min")?, part("Avg")?, part("Max")?];
        let is_real = min <= max && times.iter().all(|time| time.abs() < TIME_LIMIT as f64);
        (is_real && self.count("Received") > 0).then(|| times.map(|micros| micros * 1000.0))
    }
}

impl<'a> Class<'a> {
    /// Whether any frame moved since the last line.
    fn advance(&mut self, next: Snapshot<'a>) -> bool {
        let growth = |last: &Snapshot| ["Sent", "Received"].map(|n| next.count(n) - last.count(n));
        if growth(&self.last).iter().any(|growth| *growth < 0) {
            self.cleared.push(std::mem::take(&mut self.last));
        }
        let [sent, received] = growth(&self.last);
        let silence = self.sent_into_silence.saturating_add(sent);
        self.sent_into_silence = if received > 0 { 0 } else { silence };
        self.last = next;
        sent > 0 || received > 0
    }

    fn snapshots(&self) -> impl Iterator<Item = &Snapshot<'a>> {
        self.cleared.iter().chain([&self.last])
    }

    fn total(&self, name: &str) -> i64 {
        self.snapshots().fold(0, |sum, snapshot| sum.saturating_add(snapshot.count(name)))
    }

    fn series(&self, stem: &str) -> Option<Series> {
        let parts = self.snapshots().filter_map(|s| Some((s.times(stem)?, s.count("Received"))));
        let parts: Vec<_> = parts.collect();
        let count = parts.iter().fold(0, |sum: i64, (_, count)| sum.saturating_add(*count));
        let sum: f64 = parts.iter().map(|(times, count)| times[1] * *count as f64).sum();
        Some(Series {
            count: count as u64,
            min_ns: Some(parts.iter().map(|(times, _)| times[0] as i64).min()?),
            mean_ns: Some((sum / count as f64).round() as i64),
            max_ns: parts.iter().map(|(times, _)| times[2] as i64).max(),
            ..Series::default()
        })
    }

    fn fill(&self, name: &str, warnings: &Warnings, is_reference: bool, run: &mut Run) {
        let outliers = if is_reference { "RttOutliers" } else { "OnewayOutliers" };
        let is_cyclic = self.last.0.contains_key("RttOutliers");
        // A rare burst may simply be under way when the line is written.
        let silence = if is_reference && is_cyclic { self.sent_into_silence } else { 0 };
        for (counter, amount) in [
            ("sent", self.total("Sent")),
            ("received", self.total("Received")),
            ("lost", warnings.lost.saturating_add(silence)),
            ("damaged", warnings.damaged),
            ("unauthentic", warnings.unauthentic),
            ("late", self.total(outliers)),
            ("warnings", warnings.all),
        ] {
            count(run, name, counter, amount);
        }
        for (stem, series_name) in SERIES {
            if let Some(mut series) = self.series(stem) {
                // Only these two have a sample for every frame received.
                if !matches!(stem, "Rtt" | "Oneway") {
                    series.count = 0;
                }
                run.series.insert(format!("{name}.{series_name}"), series);
            }
        }
        let stems = self.last.0.keys().filter_map(|field| field.strip_suffix("Outliers"));
        for (stem, thread) in
            stems.filter_map(|stem| Some((stem, stem.strip_prefix("RxWorkload")?)))
        {
            count(run, name, "workload_overruns", self.total(&format!("{stem}Outliers")));
            if let Some(series) = self.series(stem) {
                run.series
                    .insert(format!("{name}.workload{thread}"), Series { count: 0, ..series });
            }
        }
    }
}
