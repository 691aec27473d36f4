//! From what cyclictest recorded to a result, one run per thread.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::Value;
use tactum_core::Nanos;

use super::{Bins, Options, Recording, Refusal, Thread, Unit, VALUE_LIMIT, damaged};
use crate::{Bucket, Cause, CauseTotal, Environment, FORMAT, Limitation, ResultFile, Run, Series};
use crate::{Spike, Status, Workload};

/// cyclictest's minimum starts here, and stays here if no sample is smaller.
const UNSET_MIN: i64 = 1_000_000;
const SPIKES_KEPT: usize = 100;

pub fn result(mut recording: Recording, options: &Options) -> Result<ResultFile, Refusal> {
    let known_unit = unit(&recording, options)?;
    check_cycle(&recording, options)?;
    if known_unit.is_none() {
        let cause = "the file does not record its unit, so microseconds were assumed";
        recording.limit(cause, "import it with --unit us, or --unit ns if cyclictest ran with -N");
    }
    if recording.memory_locked == Some(false) {
        let cause = "cyclictest did not lock its memory, so page faults may be among the latencies";
        recording.limit(cause, "run it with -m");
    }
    let named = options.host.iter().chain(&recording.node_name).find(|name| !name.is_empty());
    let host = named.map_or("unknown", String::as_str).to_owned();
    let shared = Run {
        host: host.clone(),
        group: Some("cyclictest".into()),
        workload: Workload::Timer,
        load: options.load.clone(),
        cycle_ns: options.cycle.map(|cycle| cycle.0),
        started: recording.started.clone(),
        duration_ns: recording.duration_ns,
        limitations: recording.limitations.clone(),
        ..Run::default()
    };
    let threads = std::mem::take(&mut recording.threads);
    let runs =
        threads.into_iter().map(|thread| run(thread, &recording, known_unit, shared.clone()));
    let runs = runs.collect::<Result<_, _>>()?;
    let version = recording.version.map(|version| format!(" {version}")).unwrap_or_default();
    Ok(ResultFile {
        format: FORMAT,
        producer: Some(format!("cyclictest{version}")),
        command: recording.command,
        started: recording.started,
        hosts: [(host, recording.host)].into(),
        runs,
        ..ResultFile::default()
    })
}

fn unit(recording: &Recording, options: &Options) -> Result<Option<Unit>, Refusal> {
    match (recording.unit, options.unit) {
        (Some((shown, line)), Some(given)) if shown != given => {
            let cause = format!("is in {}, but --unit says {}", shown.name(), given.name());
            Err(Refusal::new(cause, "leave out --unit").at(line))
        }
        (shown, given) => Ok(shown.map(|(unit, _)| unit).or(given)),
    }
}

/// `--cycle` stands for `-i`, the period of the first thread.
fn check_cycle(recording: &Recording, options: &Options) -> Result<(), Refusal> {
    let Some(given) = options.cycle else { return Ok(()) };
    if given <= Nanos::ZERO {
        let fix = "give the period that cyclictest ran with, such as --cycle 200us";
        return Err(Refusal::new(format!("cannot have a cycle of {given}"), fix));
    }
    let Some(first) = recording.threads.first() else { return Ok(()) };
    match first.interval_us.map(Nanos::from_micros) {
        Some(shown) if shown != given => {
            let cause = format!("has a cycle of {shown}, but --cycle says {given}");
            Err(Refusal::new(cause, "leave out --cycle").at(first.line))
        }
        _ => Ok(()),
    }
}

fn run(
    mut thread: Thread,
    recording: &Recording,
    known_unit: Option<Unit>,
    mut run: Run,
) -> Result<Run, Refusal> {
    let unit = known_unit.unwrap_or(Unit::Micros);
    settle(&mut thread)
        .map_err(|how| damaged(thread.line, format!("thread {} {how}", thread.number)))?;
    run.id = format!("thread-{}", thread.number);
    run.cpu = thread.cpu;
    run.realtime = thread.realtime;
    run.cycles = thread.count;
    run.cycle_ns = thread.interval_us.filter(|us| *us > 0).map(|us| us * 1000).or(run.cycle_ns);
    run.settings = settings(&thread, recording, known_unit);
    run.environment =
        thread.smis.map(|smis| Environment { smis: Some(smis), ..Environment::default() });
    (run.status, run.reason) = match &recording.interruption {
        _ if thread.count == 0 => (Status::Skipped, Some("cyclictest shows no sample".into())),
        Some(reason) => (Status::Interrupted, Some(reason.clone())),
        None => (Status::Complete, None),
    };
    if thread.samples_missing {
        let (cause, fix) = match thread.bins {
            Some(_) => (
                "this version of cyclictest drops samples beyond its histogram without counting them",
                "repeat the run with a newer cyclictest, or without -q",
            ),
            None => (
                "the file lists only some of the cycles, as with -o, so only their maximum is used",
                "run cyclictest -v without -o, or with -h",
            ),
        };
        run.limitations.push(Limitation { cause: cause.into(), fix: fix.into() });
    } else if let Some(bins) = &thread.bins {
        run.counters.insert("overflows".into(), bins.overflows as i64);
    }
    run.series.insert("wakeup".into(), series(&thread, unit.nanos()));
    run.spikes = spikes(&thread, unit.nanos());
    if recording.lists_every_spike && !thread.spikes.is_empty() {
        run.causes = vec![CauseTotal {
            cause: Cause::Unexplained.name().into(),
            source: None,
            count: run.spikes.len() as u64,
            total_ns: run.spikes.iter().fold(0, |sum, spike| sum.saturating_add(spike.latency_ns)),
            max_ns: run.spikes[0].latency_ns,
        }];
    }
    run.spikes.truncate(SPIKES_KEPT);
    Ok(run)
}

fn settings(thread: &Thread, recording: &Recording, unit: Option<Unit>) -> BTreeMap<String, Value> {
    let policy = match recording.policy.as_deref() {
        Some("fifo" | "rr") if thread.realtime == Some(false) => Some("other"),
        policy => policy,
    };
    let settings = [
        ("wait", Some("sleep".into())),
        ("thread", Some(thread.number.into())),
        ("unit", Some(unit.unwrap_or(Unit::Micros).name().into())),
        ("unit_assumed", unit.is_none().then_some(true.into())),
        ("policy", policy.map(Value::from)),
        ("priority", thread.priority.map(Value::from)),
        ("memory_locked", recording.memory_locked.map(Value::from)),
    ];
    settings.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

/// Checks a thread's figures against its bins, and takes from the bins what the file leaves out.
fn settle(thread: &mut Thread) -> Result<(), String> {
    if thread.count == 0 {
        (thread.min, thread.mean, thread.max) = (None, None, None);
        return Ok(());
    }
    let absurd = |value: f64| value.abs() > VALUE_LIMIT as f64;
    let figures = [thread.min, thread.max].into_iter().flatten().map(|value| value as f64);
    if figures.chain(thread.mean).chain([thread.count as f64]).any(absurd) {
        return Err("has a figure beyond 10^15".into());
    }
    thread.min = thread.min.filter(|min| *min != UNSET_MIN);
    if let Some(bins) = &mut thread.bins {
        let (first, last) =
            (bins.counts.first().map(|bin| bin.0), bins.counts.last().map(|bin| bin.0));
        let (min, max) = (thread.min.or(first), thread.max.or(last));
        let (min_fits, max_fits) = (
            if first.is_some() { min == first } else { min.is_none_or(|min| min >= bins.end) },
            if bins.overflows == 0 { max == last } else { max >= Some(bins.end) },
        );
        for (name, value, fits) in [("minimum", min, min_fits), ("maximum", max, max_fits)] {
            if !fits {
                let (value, overflows) = (value.unwrap_or_default(), bins.overflows);
                return Err(format!(
                    "has a {name} of {value}, which its histogram and {overflows} overflows contradict"
                ));
            }
        }
        bins.end = bins.end.max(min.unwrap_or(0));
        (thread.min, thread.max) = (min, max);
        if thread.mean.is_none() && bins.overflows == 0 {
            let sum: f64 = bins.counts.iter().map(|&(bin, count)| bin as f64 * count as f64).sum();
            thread.mean = Some(sum / thread.count as f64);
        }
    }
    let figures = [thread.min.map(|min| min as f64), thread.mean, thread.max.map(|max| max as f64)];
    if !figures.into_iter().flatten().is_sorted() {
        return Err("has a minimum, mean and maximum that are out of order".into());
    }
    Ok(())
}

fn series(thread: &Thread, scale: i64) -> Series {
    let mut series = Series {
        count: thread.count,
        min_ns: thread.min.map(|min| min * scale),
        mean_ns: thread.mean.map(|mean| (mean * scale as f64).round() as i64),
        max_ns: thread.max.map(|max| max * scale),
        ..Series::default()
    };
    if let Some((bins, max_ns)) = thread.bins.as_ref().zip(series.max_ns) {
        series.histogram = buckets(bins, scale, max_ns);
        let mut lower_bounds = Vec::new();
        let mut percentile = |name: &str, parts| {
            let Bucket(low, ..) = series.bucket_at(parts, 1000)?;
            if thread.samples_missing || (bins.overflows > 0 && low == bins.end * scale) {
                lower_bounds.push(name.to_owned());
            }
            Some(low)
        };
        (series.p50_ns, series.p99_ns, series.p999_ns) =
            (percentile("p50_ns", 500), percentile("p99_ns", 990), percentile("p999_ns", 999));
        series.lower_bounds = lower_bounds;
    }
    if thread.samples_missing && series.max_ns.is_some() {
        series.lower_bounds.push("max_ns".into());
    }
    series
}

fn buckets(bins: &Bins, scale: i64, max_ns: i64) -> Vec<Bucket> {
    let bucket = |&(bin, count): &(i64, u64)| {
        Bucket(bin * scale, ((bin + 1) * scale - 1).min(max_ns), count)
    };
    let overflows = (bins.overflows > 0).then(|| Bucket(bins.end * scale, max_ns, bins.overflows));
    bins.counts.iter().map(bucket).chain(overflows).collect()
}

/// Worst first. None has a time: cyclictest neither records when it began nor counts the periods
/// that it slept through.
fn spikes(thread: &Thread, scale: i64) -> Vec<Spike> {
    let mut listed = thread.spikes.clone();
    if let Some(bins) = thread.bins.as_ref().filter(|_| listed.is_empty()) {
        let overflow = |cycle| match thread.max {
            Some(max) if bins.overflows == 1 => {
                (max, format!("histogram overflow in cycle {cycle}"))
            }
            _ => (bins.end, format!("at least this late: histogram overflow in cycle {cycle}")),
        };
        listed.extend(bins.overflow_cycles.iter().take(SPIKES_KEPT).map(overflow));
    }
    listed.sort_by_key(|(latency, _)| Reverse(*latency));
    let spike = |(latency, detail)| Spike {
        latency_ns: scale * latency,
        cause: Cause::Unexplained.name().into(),
        detail,
        ..Spike::default()
    };
    listed.into_iter().map(spike).collect()
}
