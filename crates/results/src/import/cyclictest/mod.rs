//! cyclictest's output in all its layouts. Each reader fills a [`Recording`] in the file's own
//! unit, and `runs` makes a result of that.

mod command;
mod histogram;
mod json;
mod lines;
mod runs;
mod samples;
mod status;
mod transcript;

use super::{Options, Refusal, Unit};
use crate::{Host, Limitation, ResultFile};

/// No latency or count comes near it, and in nanoseconds it still fits 64 bits.
const VALUE_LIMIT: i64 = 1_000_000_000_000_000;
const THREAD_LIMIT: usize = tactum_core::CpuSet::LIMIT;
const BREAK: &str = "cyclictest stopped at a latency above the limit of -b";

pub(super) fn recognise(text: &str) -> bool {
    json::start(text).is_some() || transcript::recognise(text)
}

pub(super) fn import(text: &str, options: &Options) -> Result<ResultFile, Refusal> {
    let recording = match json::start(text) {
        Some(start) => json::read(text, start)?,
        None => transcript::read(text)?,
    };
    runs::result(recording, options)
}

/// What one invocation of cyclictest left behind.
#[derive(Default)]
struct Recording {
    threads: Vec<Thread>,
    /// With the line that shows it.
    unit: Option<(Unit, usize)>,
    version: Option<String>,
    command: Vec<String>,
    started: Option<String>,
    duration_ns: Option<i64>,
    node_name: Option<String>,
    host: Host,
    policy: Option<String>,
    memory_locked: Option<bool>,
    /// Why it ended before its time.
    interruption: Option<String>,
    /// Whether the threads' `spikes` are all that exceeded a threshold.
    lists_every_spike: bool,
    limitations: Vec<Limitation>,
}

/// Latencies are in the file's unit.
#[derive(Clone, Default)]
struct Thread {
    number: usize,
    /// Where its figures stand.
    line: usize,
    cpu: Option<usize>,
    priority: Option<i64>,
    realtime: Option<bool>,
    interval_us: Option<i64>,
    count: u64,
    min: Option<i64>,
    mean: Option<f64>,
    max: Option<i64>,
    bins: Option<Bins>,
    /// The file leaves out samples without counting them, perhaps the worst.
    samples_missing: bool,
    smis: Option<u64>,
    /// Latency and what else is known of it.
    spikes: Vec<(i64, String)>,
}

#[derive(Clone, Default)]
struct Bins {
    /// Latency and count, rising and without empty bins.
    counts: Vec<(i64, u64)>,
    overflows: u64,
    /// No overflow is below this.
    end: i64,
    /// The cycle numbers of the first overflows.
    overflow_cycles: Vec<u64>,
}

impl Bins {
    fn binned(&self) -> u64 {
        self.counts.iter().fold(0, |sum, (_, count)| sum.saturating_add(*count))
    }
}

impl Recording {
    fn limit(&mut self, cause: impl Into<String>, fix: &str) {
        self.limitations.push(Limitation { cause: cause.into(), fix: fix.into() });
    }
}

fn truncated(line: usize, how: &str) -> Refusal {
    let fix = "copy the whole output again, or repeat the run and let cyclictest end by itself or \
               by Ctrl-C";
    Refusal::new(format!("is truncated: {how}"), fix).at(line)
}

fn damaged(line: usize, how: impl AsRef<str>) -> Refusal {
    let fix = "import the output as cyclictest wrote it, with no line changed or left out";
    Refusal::new(format!("is damaged: {}", how.as_ref()), fix).at(line)
}

fn second_run(line: usize) -> Refusal {
    let fix = "split the file here and import each part";
    Refusal::new("a second run of cyclictest begins here", fix).at(line)
}

fn too_many_threads(line: usize) -> Refusal {
    damaged(line, format!("it has more than {THREAD_LIMIT} threads"))
}
