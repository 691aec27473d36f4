//! Traut's experiment: an edge on an input becomes a CORBA call, and the call an output.

use tactum_corba::client::Options;
use tactum_corba::ior::Ior;
use tactum_core::{Bytes, CpuSet, Nanos};
use tactum_results::{ResultFile, Run, Series, Study, StudyRow, StudyTable, Workload};
use tactum_rt::{Length, Timing, Wait};
use tactum_workloads::pins::IrqJob;
use tactum_workloads::rpc::{BenchJob, Callee, Carrier, ChainJob, Way, cpus_of_ends};
use tactum_workloads::{Job, ThreadOptions, TimerJob};

use super::{measured, micros, table};

pub const CYCLE: Nanos = Nanos::from_millis(1);
/// The paper's load is a disk, traffic on other interfaces, and CPU hogs of low priority.
pub const LOADS: &str = "idle,disk+network+cpu";
pub const SIZES: [usize; 5] = [0, 1 << 10, 16 << 10, 128 << 10, 1 << 20];

const CALL: &str = "call";
const EVENT: &str = "event";
const LANES: &str = "two priorities";
const ONE_THREAD: &str = "two priorities, one thread";
const EXAMPLE_SIZE: usize = 1 << 10;
/// An edge leaves the one before it at least this long for each byte.
const TIME_PER_BYTE: Nanos = Nanos(20);
/// cyclictest's worst case in µs.
const TIMER: [(&str, f64); 2] = [("with PREEMPT_RT", 26.0), ("without", 39_600.0)];

pub struct Plan {
    /// The pins, threads and timing as the user has set them up.
    pub edges: IrqJob,
    pub options: Options,
    /// A receiver elsewhere, and whether its output may change. Only calls are measured then.
    pub remote: Option<(Ior, bool)>,
    pub events: Option<Carrier>,
    /// Whether the two receivers that are judged have a lane each.
    pub lanes: bool,
}

impl Plan {
    pub fn jobs(&self) -> Vec<Box<dyn Job>> {
        let IrqJob { threads, cpus, timing, .. } = self.edges.clone();
        let call = self.remote.clone().map_or(Way::Call, |(ior, armed)| Way::Remote { ior, armed });
        let mut chains: Vec<_> = SIZES.map(|size| self.sized(CALL, call.clone(), size)).into();
        let own_cpu = CpuSet::one(cpus_of_ends(&threads, &cpus).0);
        let timer = TimerJob {
            threads: ThreadOptions { cpus: own_cpu, ..threads.clone() },
            timing: Timing { wait: Wait::Sleep, ..timing },
            work: None,
            judge_work: false,
        };
        let mut others: Vec<Box<dyn Job>> = vec![Box::new(timer)];
        if self.remote.is_none() {
            let event =
                |carrier| [0, EXAMPLE_SIZE].map(|it| self.sized(EVENT, Way::Events(carrier), it));
            chains.extend(self.events.into_iter().flat_map(event));
            chains.push(self.rivals(LANES, Way::Rivals { lanes: self.lanes, judged: true }));
            chains.push(self.rivals(ONE_THREAD, Way::Rivals { lanes: false, judged: false }));
            let (callee, size, options) = (Callee::OwnServer, EXAMPLE_SIZE, self.options.clone());
            let processes = BenchJob { threads, cpus, timing, callee, size, options, loads: None };
            others.push(Box::new(processes));
        }
        chains.into_iter().map(|chain| Box::new(chain) as _).chain(others).collect()
    }

    fn sized(&self, name: &str, way: Way, size: usize) -> ChainJob {
        let mut edges = self.edges.clone();
        let (Timing { period, length, .. }, needed) = (edges.timing, TIME_PER_BYTE * size as i64);
        edges.timing.period =
            period * needed.0.unsigned_abs().div_ceil(period.0 as u64).max(1) as i64;
        edges.timing.length = Length::Time(length.duration(period).max(edges.timing.period * 2));
        let role = format!("{name} of {}", Bytes(size as u64));
        ChainJob { edges, way, size, options: self.options.clone(), role }
    }

    fn rivals(&self, role: &str, way: Way) -> ChainJob {
        let mut chain = ChainJob { role: role.into(), ..self.sized(role, way, 0) };
        // On one CPU, a thread that polls keeps the other from answering.
        chain.edges.timing.wait = Wait::Sleep;
        if role == ONE_THREAD {
            chain.edges.threads.budget = None;
        }
        chain
    }
}

pub fn beside(result: &ResultFile) -> Study {
    let ran = measured(result);
    let of = |prefix: &str| -> Vec<_> {
        let has_role = |run: &&Run| run.role.as_ref().is_some_and(|it| it.starts_with(prefix));
        ran.iter().copied().filter(has_role).collect()
    };
    let (calls, is_simulated) =
        (of(CALL), |what| ran.iter().flat_map(|run| &run.simulated).any(|it| it.contains(what)));
    let is_remote = calls.iter().any(|run| !run.settings.contains_key("receiver_cpu"));
    let remarks = [
        Some(
            "Published: ACE and TAO on 600 MHz machines. \
             The text gives no latencies, but findings: two receivers show no \
             inversion; the gap between best and worst case widens with the data; an event takes \
             about twice as long as a call; each program needs under 1 MB.",
        ),
        Some(if is_remote {
            "Here: the receiver is another process, so each time runs from the edge to the reply, \
             which comes after the output."
        } else {
            "Here: supplier and receiver are threads of one process, joined by TCP on the \
             loopback and timed by one clock. To include a network, give --receiver."
        }),
        (!is_remote).then_some(
            "Memory here includes what measures: the client is the whole study, and the server \
             keeps its histograms. `orb serve --bare` is a server without them.",
        ),
        Some("The load `cpu` is one hog on each CPU, where the paper had five on its one."),
        is_simulated("pin").then_some(
            "Pins were simulated by the software loopback, which involves no device and no \
             interrupt. For real ones, give --pin, --input, --stimulus and --arm.",
        ),
    ];
    let tables = [
        sizes(&calls),
        priorities(&of(LANES)),
        events(&of(EVENT), &calls),
        timer(ran.iter().copied().filter(|run| run.workload == Workload::Timer)),
        memory([of("client"), of("server")].concat()),
    ];
    Study {
        name: "corba".into(),
        source: "Traut, \"Real-time CORBA performance on Linux-RT_PREEMPT\", Linutronix".into(),
        remarks: remarks.into_iter().flatten().map(Into::into).collect(),
        tables: tables.into_iter().filter(|table| !table.rows.is_empty()).collect(),
    }
}

fn counter(run: &Run, name: &str) -> Option<f64> {
    Some(*run.counters.get(name)? as f64)
}

fn row(run: &Run, measured: Vec<Option<f64>>) -> StudyRow {
    let what = run.role.as_deref().unwrap_or(run.workload.name());
    let refused = if run.realtime == Some(true) { "" } else { ", not real-time" };
    StudyRow {
        name: format!("{what}, {}{refused}", run.load_name()),
        published: Vec::new(),
        measured,
    }
}

fn sizes(calls: &[&Run]) -> StudyTable {
    let figures: [fn(&Series) -> _; 5] = [
        |it| it.min_ns,
        |it| it.p50_ns,
        |it| it.p99_ns,
        |it| it.max_ns,
        |it| Some(it.max_ns? - it.min_ns?),
    ];
    let rows =
        calls.iter().map(|run| row(run, figures.map(|it| micros(run, "response", it)).into()));
    table("From edge to output, in µs", &["min", "p50", "p99", "max", "gap"], rows)
}

fn priorities(runs: &[&Run]) -> StudyTable {
    let rows = runs.iter().map(|run| {
        let times =
            [micros(run, "response", |it| it.p50_ns), micros(run, "response", |it| it.p99_ns)];
        row(run, [times, ["contended", "inversions"].map(|name| counter(run, name))].concat())
    });
    let title = "Beside a busy receiver of low priority: edge to output in µs, and edges";
    table(title, &["p50", "p99", "contended", "inversions"], rows)
}

fn events(events: &[&Run], calls: &[&Run]) -> StudyTable {
    let median = |run: &Run| micros(run, "response", |it| it.p50_ns);
    let rows = events.iter().map(|event| {
        let size = |run: &Run| run.settings.get("size_bytes").cloned();
        let call = calls.iter().find(|call| call.load == event.load && size(call) == size(event));
        let ratio = median(event).zip(call.and_then(|call| median(call))).map(|(a, b)| a / b);
        StudyRow { published: vec![Some(2.0)], ..row(event, vec![ratio]) }
    });
    table("Through the event channel: the median, as a ratio to the call's", &["ratio"], rows)
}

fn timer<'a>(runs: impl Iterator<Item = &'a Run>) -> StudyTable {
    let published = TIMER.map(|(kernel, worst)| StudyRow {
        name: format!("cyclictest, {kernel}"),
        published: vec![Some(worst)],
        measured: Vec::new(),
    });
    let measured = runs.map(|run| row(run, vec![micros(run, "wakeup", |it| it.max_ns)]));
    table("The worst timer latency, in µs", &["max"], published.into_iter().chain(measured))
}

fn memory(runs: Vec<&Run>) -> StudyTable {
    let rows = runs.iter().map(|run| {
        let megabytes = counter(run, "private_bytes").map(|bytes| bytes / 1e6);
        StudyRow { published: vec![Some(1.0)], ..row(run, vec![megabytes]) }
    });
    let title = "Private memory of a process, in MB";
    table(title, &["memory"], rows)
}
