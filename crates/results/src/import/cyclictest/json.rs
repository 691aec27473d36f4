//! The file that `--json` writes.

use std::collections::BTreeMap;

use jiff::Zoned;
use serde::Deserialize;

use super::command::Command;
use super::{BREAK, Bins, Recording, Refusal, THREAD_LIMIT, Thread, Unit};
use super::{damaged, second_run, too_many_threads, truncated};
use crate::Host;
use crate::import::json_fault;
use crate::store::RFC_3339;

const MARK: &str = "\"file_version\"";

/// The other programs of rt-tests, whose files begin alike.
const SIBLINGS: [&str; 10] = [
    "cyclicdeadline",
    "oslat",
    "pi_stress",
    "pmqtest",
    "ptsematest",
    "rt-migrate-test",
    "signaltest",
    "sigwaittest",
    "ssdd",
    "svsematest",
];

#[derive(Deserialize)]
struct Header {
    file_version: u64,
    #[serde(rename = "cmdline:", alias = "cmdline")]
    command: Option<String>,
    #[serde(rename = "rt_test_version:", alias = "rt_test_version")]
    version: Option<String>,
}

#[derive(Deserialize)]
struct Body {
    start_time: Option<String>,
    #[serde(alias = "finished")]
    end_time: Option<String>,
    return_code: Option<i64>,
    #[serde(default)]
    sysinfo: System,
    num_threads: usize,
    resolution_in_ns: u8,
    thread: BTreeMap<usize, Figures>,
}

#[derive(Default, Deserialize)]
struct System {
    nodename: Option<String>,
    release: Option<String>,
    version: Option<String>,
    machine: Option<String>,
    realtime: Option<u8>,
}

#[derive(Deserialize)]
struct Figures {
    #[serde(default)]
    histogram: BTreeMap<u32, u64>,
    cycles: u64,
    min: i64,
    max: i64,
    avg: Option<f64>,
    cpu: Option<i64>,
}

/// Where the JSON begins: at the first line that opens an object, since a title may stand above.
pub fn start(text: &str) -> Option<usize> {
    let before = &text[..text.find(MARK)?];
    let begins_line = |at: &usize| {
        let indent = before[..*at].trim_end_matches([' ', '\t']);
        indent.is_empty() || indent.ends_with('\n')
    };
    before.match_indices('{').map(|(at, _)| at).find(begins_line)
}

pub fn read(text: &str, start: usize) -> Result<Recording, Refusal> {
    let line_at = |offset: usize| text[..offset].matches('\n').count() + 1;
    let line_of = |key: &str| line_at(text[start..].find(key).map_or(start, |at| start + at));
    if let Some((offset, _)) = text.match_indices(MARK).nth(1) {
        return Err(second_run(line_at(offset)));
    }
    // The mean of no samples is printed as C prints it, which is not JSON.
    let json = text[start..].replace("\": -nan", "\": null").replace("\": nan", "\": null");
    let header: Header = first_value(&json, line_at(start))?;
    let words: Vec<String> =
        header.command.iter().flat_map(|line| line.split_whitespace()).map(Into::into).collect();
    let program = words.first().and_then(|path| path.rsplit('/').next());
    if let Some(sibling) = program.filter(|program| SIBLINGS.contains(program)) {
        let cause =
            format!("was written by {sibling}, which does not measure what cyclictest does");
        return Err(
            Refusal::new(cause, "name a file that cyclictest wrote").at(line_of("\"cmdline"))
        );
    }
    if header.file_version != 1 {
        let cause = format!("has file_version {}; this tactum reads 1", header.file_version);
        let fix = "use a newer tactum, or import cyclictest's histogram instead";
        return Err(Refusal::new(cause, fix).at(line_of(MARK)));
    }

    let body: Body = first_value(&json, line_at(start))?;
    if body.thread.len() > THREAD_LIMIT {
        return Err(too_many_threads(line_of("\"thread\"")));
    }
    if body.thread.is_empty() || !body.thread.keys().copied().eq(0..body.num_threads) {
        let how =
            format!("`thread` does not hold the {} threads of `num_threads`", body.num_threads);
        return Err(damaged(line_of("\"num_threads\""), how));
    }
    let command = program.map(|_| Command::parse(words[1..].iter().map(String::as_str)));
    let mut figure_lines = (1..).zip(text.lines()).filter(|(_, line)| line.contains("\"cycles\""));
    let fallback_line = line_of("\"thread\"");
    let threads = body.thread.into_iter().map(|(number, figures)| {
        let line = figure_lines.next().map_or(fallback_line, |(line, _)| line);
        thread(number, line, figures, command.as_ref())
    });
    let threads = threads.collect::<Result<Vec<_>, _>>()?;

    let break_limit = command.as_ref().and_then(|command| command.break_limit);
    let interruption = match body.return_code {
        Some(code) if code != 0 => Some(format!("cyclictest ended with status {code}")),
        _ => None,
    };
    let tripped = break_limit.is_some() && threads.iter().any(|thread| thread.max > break_limit);
    let (started, ended) = (time(body.start_time), time(body.end_time));
    let duration = started.as_ref().zip(ended).map(|(start, end)| start.duration_until(&end));
    let unit = if body.resolution_in_ns == 0 { Unit::Micros } else { Unit::Nanos };
    Ok(Recording {
        threads,
        unit: Some((unit, line_of("\"resolution_in_ns\""))),
        version: header.version,
        started: started.map(|time| time.strftime(RFC_3339).to_string()),
        duration_ns: duration.and_then(|time| time.as_nanos().try_into().ok()).filter(|ns| *ns > 0),
        node_name: body.sysinfo.nodename.clone(),
        host: host(body.sysinfo),
        policy: command.as_ref().map(|command| command.policy().to_owned()),
        memory_locked: command.as_ref().map(|command| command.memory_locked),
        interruption: tripped.then(|| BREAK.into()).or(interruption),
        command: words,
        ..Recording::default()
    })
}

/// Ignores what follows the value, such as a shell's prompt.
fn first_value<'a, T: Deserialize<'a>>(json: &'a str, first_line: usize) -> Result<T, Refusal> {
    T::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        let line = first_line + error.line().saturating_sub(1);
        match error.is_eof() {
            true => truncated(line, "the JSON stops before its end"),
            false => damaged(line, json_fault(&error)),
        }
    })
}

fn thread(
    number: usize,
    line: usize,
    figures: Figures,
    command: Option<&Command>,
) -> Result<Thread, Refusal> {
    let size = command.and_then(|command| command.histogram);
    let filled = figures.histogram.into_iter().filter(|(_, count)| *count > 0);
    let counts: Vec<_> = filled.map(|(latency, count)| (i64::from(latency), count)).collect();
    let end = counts.last().map(|(latency, _)| latency + 1).max(size);
    let mut bins = end.map(|end| Bins { counts, end, ..Bins::default() });
    if let Some(bins) = &mut bins {
        let (cycles, binned) = (figures.cycles, bins.binned());
        bins.overflows = cycles.checked_sub(binned).ok_or_else(|| {
            damaged(
                line,
                format!("thread {number} has {cycles} cycles, but {binned} in its histogram"),
            )
        })?;
    }
    // An unpinned thread is given a CPU too, so only the command line proves the number.
    let cpu = figures.cpu.filter(|_| command.is_some_and(|command| command.pinned));
    Ok(Thread {
        number,
        line,
        cpu: cpu.and_then(|cpu| cpu.try_into().ok()),
        priority: command.and_then(Command::priority),
        realtime: command.map(Command::realtime),
        interval_us: command.map(|command| command.interval_us(number)),
        count: figures.cycles,
        min: Some(figures.min),
        mean: figures.avg,
        max: Some(figures.max),
        bins,
        ..Thread::default()
    })
}

fn host(system: System) -> Host {
    // Not every real-time kernel has the file that `realtime` is read from.
    let build = system.version.as_deref().unwrap_or_default();
    let built_rt = build.contains("PREEMPT_RT") || build.contains("PREEMPT RT");
    Host {
        preempt_rt: if built_rt { Some(true) } else { system.realtime.map(|flag| flag != 0) },
        kernel: system.release,
        kernel_build: system.version,
        architecture: system.machine,
        ..Host::default()
    }
}

fn time(text: Option<String>) -> Option<Zoned> {
    jiff::fmt::rfc2822::parse(&text?).ok()
}
