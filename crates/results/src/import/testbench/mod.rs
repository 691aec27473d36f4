//! RTC-Testbench's log files and histogram files.

mod histogram;
mod log;

use std::borrow::Cow;

use super::{Options, Refusal, Unit, without_escapes};
use crate::{FORMAT, Host, Limitation, ResultFile, Run, Workload};

/// In microseconds: about a year, so that sums and nanoseconds stay in range.
const TIME_LIMIT: i64 = 1 << 45;
const COUNT_LIMIT: i64 = 1 << 50;
const CLASS_LIMIT: usize = 1024;
/// How far down a title or other preamble may push the first line of the tool's own.
const PREAMBLE_LIMIT: usize = 200;

/// What one file holds.
#[derive(Default)]
struct Recording {
    run: Run,
    version: Option<String>,
    node_name: Option<String>,
    host: Host,
}

pub fn recognise(text: &str) -> bool {
    let mut start = text.lines().take(PREAMBLE_LIMIT).map(plain);
    start.any(|line| log::split(&line).is_some() || histogram::class_names(&line).is_some())
}

/// Without what a terminal, a web page or a power cut leaves in a file.
fn plain(text: &str) -> Cow<'_, str> {
    if !text.contains(['\x1b', '\u{a0}', '\0']) {
        return text.into();
    }
    let lines = text.split_inclusive('\n').map(without_escapes);
    lines.map(|line| line.replace('\u{a0}', " ").replace('\0', "")).collect()
}

fn is_histogram(text: &str) -> bool {
    text.lines().take(PREAMBLE_LIMIT).any(|line| histogram::class_names(line).is_some())
}

pub fn import(text: &str, options: &Options) -> Result<ResultFile, Refusal> {
    if options.unit == Some(Unit::Nanos) {
        return Err(Refusal::new("is in us, but --unit says ns", "leave out --unit"));
    }
    let text = &*plain(text);
    let Recording { run, version, node_name, host } =
        if is_histogram(text) { histogram::read(text)? } else { log::read(text)? };
    let name = options.host.clone().or(node_name).unwrap_or("unknown".into());
    let run = Run {
        id: run.role.as_ref().map_or("tsn".into(), |role| format!("tsn-{role}")),
        host: name.clone(),
        workload: Workload::Tsn,
        load: options.load.clone(),
        cycle_ns: options.cycle.map(|cycle| cycle.0),
        ..run
    };
    let version = version.map(|version| format!(" {version}")).unwrap_or_default();
    Ok(ResultFile {
        format: FORMAT,
        producer: Some(format!("RTC-Testbench{version}")),
        hosts: [(name, host)].into(),
        runs: vec![run],
        ..ResultFile::default()
    })
}

/// Adds to `CLASS.name` and to the total `name`.
fn count(run: &mut Run, class: &str, name: &str, amount: i64) {
    for key in [format!("{class}.{name}"), name.to_owned()] {
        let counter = run.counters.entry(key).or_default();
        *counter = counter.saturating_add(amount);
    }
}

fn limit(run: &mut Run, cause: impl Into<String>, fix: &str) {
    run.limitations.push(Limitation { cause: cause.into(), fix: fix.into() });
}

fn damaged(line: usize, cause: impl Into<String>) -> Refusal {
    Refusal::new(cause, "import the file as RTC-Testbench wrote it, or remove this line").at(line)
}
