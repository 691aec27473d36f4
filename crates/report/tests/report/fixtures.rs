//! Made-up results of each kind that the reports meet.

use serde_json::{Value, json};
use tactum_core::Nanos;
use tactum_core::histogram::Histogram;
use tactum_results::{Bucket, ResultFile, Run, Series, Status, Timeline};

pub const LOADS: [&str; 8] =
    ["idle", "cpu", "disk", "network", "scheduler", "build", "memory", "all"];

pub fn series(samples: &[i64]) -> Series {
    let mut histogram = Histogram::default();
    samples.iter().for_each(|&ns| histogram.record(Nanos(ns)));
    let buckets = histogram.reader().read().buckets;
    let mut sorted = samples.to_vec();
    sorted.sort_unstable();
    let at = |share: f64| Some(sorted[((sorted.len() - 1) as f64 * share) as usize]);
    let max_ns = samples.chunks(18).map(|stretch| stretch.iter().copied().max()).collect();
    Series {
        count: samples.len() as u64,
        min_ns: at(0.0),
        mean_ns: Some(samples.iter().sum::<i64>() / samples.len() as i64),
        p50_ns: at(0.5),
        p99_ns: at(0.99),
        p999_ns: at(0.999),
        max_ns: at(1.0),
        lower_bounds: Vec::new(),
        histogram: buckets.iter().map(|&(low, high, n)| Bucket(low.0, high.0, n)).collect(),
        timeline: Some(Timeline { step_ns: 9_000_000, max_ns }),
    }
}

/// Wake-ups with a heavy tail, up to 20 ms.
fn wakeups(seed: u64, typical_ns: f64) -> Vec<i64> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut uniform = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((state >> 40) + 1) as f64 / f64::from(1 << 24)
    };
    let mut sample = || typical_ns * (0.4 + uniform() * 0.5) / uniform().powf(0.62);
    (0..7000).map(|_| (sample() as i64).min(20_000_000)).collect()
}

fn parse<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn timer_run(load: &str, wait: &str, seed: u64, typical_ns: f64) -> Run {
    let wakeup = wakeups(seed, typical_ns);
    let guard = if wait == "hybrid" { 110_000 } else { 0 };
    let late = |ns: &i64| if *ns > guard { ns - guard } else { 10 + ns % 37 };
    let lateness = series(&Vec::from_iter(wakeup.iter().map(late)));
    let worst = lateness.max_ns.unwrap();
    let load_work = json!([{ "load": load, "amount": if load == "network" { 0 } else { 81_000_000 + seed },
        "unit": if load == "disk" { "bytes" } else { "operations" } }]);
    parse(json!({
        "id": format!("{load}-{wait}"), "host": "cell-7", "cpu": 1, "group": format!("{load}-{wait}"),
        "workload": "timer", "status": "complete", "load": load, "realtime": true,
        "settings": { "wait": wait, "policy": "fifo", "priority": 90, "trace": "on",
            "budget_ns": 2_000_000, "guard_ns": (guard > 0).then_some(guard), "memory_locked": true },
        "duration_ns": 3_500_000_000u64, "cycle_ns": 500_000, "cycles": 7000,
        "missed": worst / 500_000, "cpu_percent": if guard > 0 { 21.4 } else { 1.2 },
        "counters": { "overruns": 0, "spikes": 12, "page_faults": 0, "allocations": 0 },
        "series": { "lateness": lateness, "wakeup": series(&wakeup) },
        "checks": [{ "name": "worst lateness", "limit": 2_000_000, "measured": worst, "unit": "ns",
            "passed": worst <= 2_000_000 }],
        "spikes": [{ "at_ns": 1_200_000_000, "latency_ns": worst, "cause": "late-timer",
            "detail": "the timer interrupt came late while the CPU was idle" }],
        "causes": [
            { "cause": "late-timer", "count": 9, "total_ns": 2 * worst, "max_ns": worst },
            { "cause": "task", "source": format!("kworker/1:{}", seed % 7), "count": 3,
                "total_ns": 600_000, "max_ns": 310_000 }],
        "load_work": if load == "idle" { json!([]) } else { load_work },
        "environment": { "temperature_start_c": 44.0, "temperature_max_c": 61.0, "smis": 0,
            "steal_ns": seed % 2 * 10_000_000, "kernel_warnings": u8::from(seed == 5), "kernel_faults": 0,
            "kernel_messages": Vec::from_iter((seed == 5).then(|| json!(
                { "at_ns": 900_000_000, "text": "hrtimer: interrupt took 2104332 ns", "fault": false }))) },
    }))
}

/// Eight loads and two waits, with a budget that some of them miss.
pub fn qualification(typical_ns: f64) -> ResultFile {
    let cases = LOADS.iter().flat_map(|load| ["sleep", "hybrid"].map(|wait| (load, wait)));
    let runs = (1..).zip(cases).map(|(seed, (load, wait))| timer_run(load, wait, seed, typical_ns));
    parse(json!({
        "format": 1, "verdict": "fail", "producer": "tactum 0.1.0", "started": "2026-03-02T09:30:00Z",
        "command": ["tactum", "qualify", "--budget", "2 ms"],
        "summary": {
            "headline": "This machine misses the budget of 2 ms under load.",
            "asked": "Every cycle of 500 µs starts at most 2 ms late.",
            "seen": ["With the sleep wait, the worst lateness was 20 ms.",
                "With the hybrid wait, half of the cycles started within 28 ns."],
            "proof": "7,000 cycles per load cannot show an event rarer than 1 in 2,300.",
            "caveats": ["The network load did no work."],
            "advice": ["Forbid deep idle states.", "Use a PREEMPT_RT kernel."],
            "holds": [
                { "wait": "sleep", "worst_ns": 20_000_000, "worst_load": "build", "cycle_p999_ns": 2_000_000 },
                { "wait": "hybrid", "worst_ns": 4_100_000, "worst_load": "all", "cycle_ns": 10_000_000,
                    "cycle_p999_ns": 1_000_000 }] },
        "hosts": { "cell-7": { "kernel": "6.12.0-amd64", "preempt_rt": false, "cpus": 4, "audit": [
            { "id": "clock", "title": "Clock source", "status": "good", "found": "tsc",
                "read": { "current_clocksource": "tsc" }, "why": "Others are slow to read.", "fix": "Boot with clocksource=tsc." },
            { "id": "smi", "title": "Firmware interrupts", "status": "unknown", "found": "not readable",
                "read": { "/dev/cpu/0/msr": "permission denied" }, "why": "They stop every CPU.", "fix": "Run as root." },
            { "id": "governor", "title": "CPU governor", "status": "warn", "found": "powersave",
                "read": { "scaling_governor": "powersave" }, "why": "A change of frequency stalls the CPU.",
                "fix": "cpupower frequency-set -g performance" },
            { "id": "preemption", "title": "Preemption", "status": "bad", "found": "voluntary",
                "read": { "/sys/kernel/realtime": "absent" }, "why": "Kernel code cannot be interrupted.",
                "fix": "Install a PREEMPT_RT kernel." }] } },
        "runs": Vec::from_iter(runs),
    }))
}

/// One run skipped, one interrupted and one without privileges.
pub fn troubled() -> ResultFile {
    let mut result = qualification(9_000.0);
    result.runs.truncate(4);
    result.runs.iter_mut().for_each(|run| run.checks.iter_mut().for_each(|c| c.passed = true));
    result.verdict = tactum_results::Verdict::Measured;
    result.runs[1].realtime = Some(false);
    result.runs[1].limitations =
        parse(json!([{ "cause": "SCHED_FIFO was refused", "fix": "run as root" }]));
    result.runs[2].status = Status::Interrupted;
    result.runs[3] = parse(json!({ "id": "usb", "host": "cell-7", "workload": "timer",
        "status": "skipped", "reason": "the folder is read-only", "load": "usb:/media/stick" }));
    result
}

/// Buckets of 1 µs, and overflows that hide the higher percentiles.
pub fn imported() -> ResultFile {
    parse(json!({ "format": 1, "verdict": "measured", "hosts": { "imported": {} }, "runs": [{
        "id": "0", "host": "imported", "workload": "timer", "status": "complete", "cycles": 10_000,
        "series": { "wakeup": { "count": 10_000, "min_ns": 0, "p50_ns": 2_999, "p99_ns": 100_000,
            "p999_ns": 100_000, "max_ns": 812_000, "lower_bounds": ["p99_ns", "p999_ns"],
            "histogram": [[0, 999, 40], [1_000, 1_999, 2_000], [2_000, 2_999, 7_000],
                [3_000, 3_999, 759], [41_000, 41_999, 1], [100_000, 812_000, 200]] } } }] }))
}

pub fn network() -> ResultFile {
    let jitter: Vec<_> = wakeups(3, 4_000.0).iter().map(|ns| ns - 4_000).collect();
    parse(json!({ "format": 1, "verdict": "pass", "hosts": { "cell-7": {} }, "runs": [{
        "id": "reference", "host": "cell-7", "workload": "tsn", "role": "reference", "load": "idle",
        "status": "complete", "simulated": ["virtual wire"], "cycles": 7000, "cycle_ns": 1_000_000,
        "counters": { "Rtc.sent": 7000, "Rtc.lost": 3 },
        "checks": [{ "name": "Rtc.lost", "limit": 5, "measured": 3, "unit": "frames", "passed": true }],
        "series": { "Rtc.rtt": series(&wakeups(2, 90_000.0)), "offset": series(&jitter) } }] }))
}

pub fn search() -> ResultFile {
    let trials = [(100_000, 0), (25_000, 900), (50_000, 1), (50_000, 2)];
    let (mut result, mut listed) = (qualification(9_000.0), Vec::new());
    result.runs.truncate(trials.len());
    for (run, (cycle_ns, misses)) in result.runs.iter_mut().zip(trials) {
        (run.load, run.cycle_ns, run.checks) = (Some("cpu".into()), Some(cycle_ns), Vec::new());
        run.settings.insert("wait".into(), "hybrid".into());
        listed.push(json!({ "group": run.group, "cycle_ns": cycle_ns, "deadlines": 7000,
            "misses": misses, "held": misses < 7 }));
    }
    result.searches =
        parse(json!([{ "load": "cpu", "miss_rate": 0.001, "cycle_ns": 50_000, "trials": listed }]));
    result
}

/// Two cases of 64 threads, of which CPU 17 is the worst.
pub fn many_cpus() -> ResultFile {
    let mut result = qualification(9_000.0);
    let threads = result.runs[..2].iter().flat_map(|run| {
        (0..64).map(|cpu| {
            let mut run = Run { id: format!("{}-{cpu}", run.id), cpu: Some(cpu), ..run.clone() };
            if cpu == 17 {
                run.series.get_mut("lateness").unwrap().max_ns = Some(77_000_000);
            }
            run
        })
    });
    result.runs = threads.collect();
    result
}

pub fn every_kind() -> Vec<ResultFile> {
    vec![qualification(14_000.0), troubled(), imported(), network(), search(), many_cpus()]
}
