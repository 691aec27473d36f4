//! Mitschang's comparison of RTAI and RT-Preempt: a square wave, and an interrupt answered.

use tactum_core::{Nanos, Share};
use tactum_host::load::Mix;
use tactum_results::{CycleSearch, ResultFile, Run, Study, StudyRow, StudyTable, Workload};
use tactum_rt::{Length, Scheduler, Timing, Wait};
use tactum_workloads::pins::{IrqJob, PulseJob};
use tactum_workloads::{Job, ThreadOptions};

use super::{measured, micros, table};
use crate::{Search, Session, SessionError};

pub const CYCLE: Nanos = Nanos::from_micros(250);
/// The report's load is `dd` to a disk.
pub const LOADS: &str = "idle,disk";

const REAL_TIME: &str = "real-time";
const ORDINARY: &str = "ordinary";
const RELATIVE: &str = "relative";
const TRIAL: &str = "trial";
/// RTAI's shortest period was exact only on average, so some misses are allowed here too.
const MISS_RATE: Share = Share(0.05);
/// The published shortest periods in µs, each with the wait that comes nearest to it.
const SHORTEST: [(&str, f64, Wait); 2] =
    [("RT-Preempt; here sleeping", 30.0, Wait::Sleep), ("RTAI; here spinning", 3.0, Wait::Spin)];
/// RTAI's interrupt latency and jitter in µs.
const INTERRUPT: [Option<f64>; 3] = [Some(10.2), Some(1.65), None];

/// The two tests as the user has set them up. The study varies their scheduling and wait.
pub struct Plan {
    pub pulse: PulseJob,
    pub irq: IrqJob,
}

impl Plan {
    fn jobs(&self) -> Vec<Box<dyn Job>> {
        let threads = |role| match role {
            ORDINARY => ThreadOptions { scheduler: Scheduler::Other, ..self.pulse.threads.clone() },
            _ => self.pulse.threads.clone(),
        };
        let pulse = |role| -> Box<dyn Job> {
            let timing = Timing { wait: Wait::Sleep, ..self.pulse.timing };
            let (threads, relative, pin) =
                (threads(role), role == RELATIVE, self.pulse.pin.clone());
            Box::new(PulseJob { threads, timing, pin, relative, role: Some(role) })
        };
        let irq = |(role, wait)| -> Box<dyn Job> {
            let (threads, timing) = (threads(role), Timing { wait, ..self.irq.timing });
            Box::new(IrqJob { threads, timing, role: Some(role), ..self.irq.clone() })
        };
        let answers = [(REAL_TIME, Wait::Sleep), (REAL_TIME, Wait::Spin), (ORDINARY, Wait::Sleep)];
        [REAL_TIME, ORDINARY, RELATIVE].map(pulse).into_iter().chain(answers.map(irq)).collect()
    }

    /// The longest that it can take.
    pub fn duration(&self, loads: usize) -> Nanos {
        let tests: Nanos = self.jobs().iter().map(|job| job.duration()).sum();
        tests * loads as i64 + search(self.pulse.duration()).duration() * SHORTEST.len() as i64
    }

    /// The shortest period is searched under the first load.
    pub fn run(&self, session: &mut Session, loads: &[Mix]) -> Result<(), SessionError> {
        session.run_all(loads, &mut self.jobs())?;
        let threads = ThreadOptions { budget: None, ..self.pulse.threads.clone() };
        let job = PulseJob { threads, role: Some(TRIAL), ..self.pulse.clone() };
        for (_, _, wait) in SHORTEST {
            let trial = |period, length| {
                let timing = Timing { wait, ..Timing::new(period, Length::Time(length)) };
                PulseJob { timing, ..job.clone() }
            };
            let earlier = session.result.searches.len();
            search(self.pulse.duration()).run(session, &loads[..loads.len().min(1)], trial)?;
            for search in &mut session.result.searches[earlier..] {
                search.wait = Some(wait.name().into());
            }
        }
        Ok(())
    }
}

fn search(test_length: Nanos) -> Search {
    let trial_length = (test_length / 5).max(Nanos::from_millis(10));
    let longest = Search::LONGEST.min(trial_length / 10);
    Search { miss_rate: MISS_RATE, above: Nanos::ZERO, longest, trial_length, spikes_miss: false }
}

pub fn beside(result: &ResultFile) -> Study {
    let ran = measured(result);
    let tests = || ran.iter().copied().filter(|run| run.role.as_deref() != Some(TRIAL));
    let of = |workload| tests().filter(move |run| run.workload == workload);
    let simulated = ran.iter().any(|run| !run.simulated.is_empty());
    let remarks = [
        Some(
            "Published: a Pentium 4 at 3 GHz and its parallel port, idle and under dd to a disk. \
             RTAI answered the interrupt in its own kernel. RT-Preempt's answer was not measured, \
             because user space had no way to it then.",
        ),
        Some(
            "Here: no co-kernel ran. Every figure of this machine is that of a user-space thread \
             under Linux, timed by its own clock and not by an oscilloscope.",
        ),
        simulated.then_some(
            "Pins were simulated by the software loopback, which involves no device and no \
             interrupt, so the published figures are context and no target. For real pins, give \
             --pin, --input, --stimulus and --arm.",
        ),
    ];
    Study {
        name: "rtai".into(),
        source: "Mitschang, \"Harte Echtzeit unter Linux: Fallstudie RTAI vs. RT-Preempt\", \
                 Fraunhofer IESE report 058.07/D, 2007"
            .into(),
        remarks: remarks.into_iter().flatten().map(Into::into).collect(),
        tables: vec![
            waves(of(Workload::Pulse)),
            shortest(&result.searches),
            answers(of(Workload::Irq)),
        ],
    }
}

fn in_micros(nanos: Option<i64>) -> Option<f64> {
    Some(nanos? as f64 / 1e3)
}

fn conditions(run: &Run) -> String {
    let scheduling = match (run.role.as_deref(), run.realtime) {
        (Some(ORDINARY), _) => ORDINARY,
        (_, Some(true)) => REAL_TIME,
        _ => "real time refused",
    };
    format!("{}, {scheduling}", run.load_name())
}

fn waves<'a>(runs: impl Iterator<Item = &'a Run>) -> StudyTable {
    let row = |run: &Run| {
        let relative = if run.role.as_deref() == Some(RELATIVE) { ", relative sleeps" } else { "" };
        StudyRow {
            name: conditions(run) + relative,
            published: Vec::new(),
            measured: vec![
                micros(run, "period", |period| period.mean_ns),
                micros(run, "jitter", |jitter| jitter.p99_ns),
                micros(run, "jitter", |jitter| jitter.max_ns),
                in_micros(run.counters.get("final_drift_ns").copied()),
            ],
        }
    };
    let columns = ["mean period", "jitter p99", "jitter max", "drift"];
    table("Test 1: the square wave, in µs", &columns, runs.map(row))
}

fn shortest(searches: &[CycleSearch]) -> StudyTable {
    let row = |(name, published, wait): (&str, f64, Wait)| {
        let search = searches.iter().find(|search| search.wait.as_deref() == Some(wait.name()));
        StudyRow {
            name: name.into(),
            published: vec![Some(published)],
            measured: vec![in_micros(search.and_then(|search| search.cycle_ns))],
        }
    };
    let title = format!("The shortest period, in µs, with at most {MISS_RATE} of deadlines missed");
    table(&title, &["period"], SHORTEST.map(row))
}

fn answers<'a>(runs: impl Iterator<Item = &'a Run>) -> StudyTable {
    let row = |run: &Run| {
        let response = run.series.get("response").cloned().unwrap_or_default();
        let jitter = response.p99_ns.zip(response.min_ns).map(|(p99, min)| p99 - min);
        let how = if run.wait() == Some(Wait::Spin.name()) { "polling" } else { "blocking" };
        StudyRow {
            name: format!("{}, {how}", conditions(run)),
            published: Vec::new(),
            measured: [response.p50_ns, jitter, response.max_ns].map(in_micros).into(),
        }
    };
    let rtai = StudyRow { name: "RTAI".into(), published: INTERRUPT.into(), measured: Vec::new() };
    let title = "Test 2: edge to answer, in µs; here the median, and p99 less the minimum";
    table(title, &["latency", "jitter", "max"], [rtai].into_iter().chain(runs.map(row)))
}
