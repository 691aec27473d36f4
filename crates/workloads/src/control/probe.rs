//! What a loop adds to its runs, and tells while it runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use tactum_control::file::Loop;
use tactum_control::record::Recording;
use tactum_control::runtime::{Entry, Kind, Panel, RecordTo};
use tactum_control::{Mode, Problem};
use tactum_core::live::Live;
use tactum_core::units::counted;
use tactum_results::{Check, Event, Limitation, Run, Workload};

use super::operate::Server;
use super::supervisor::Supervisor;
use crate::{Board, Probe};

/// Of each kind, in a result.
const EVENTS_KEPT: u64 = 500;
/// A state that changes every cycle must not flood the terminal.
const NEWS_AT_A_TIME: usize = 10;

pub fn limitation(problem: &Problem) -> Limitation {
    Limitation { cause: problem.cause().into(), fix: problem.fix().into() }
}

pub fn outline(plan: &Loop) -> Run {
    let simulated = plan.devices().filter(|(_, simulated)| *simulated);
    Run {
        workload: Workload::Control,
        cycle_ns: Some(plan.threads[0].period.0),
        simulated: simulated.map(|(name, _)| name.into()).collect(),
        settings: [
            ("loop".into(), plan.name.clone().into()),
            ("blocks".into(), plan.block_count().into()),
        ]
        .into(),
        ..Run::default()
    }
}

/// Follows the loop as a whole.
pub struct LoopProbe {
    pub supervisor: Option<Supervisor>,
    pub server: Option<Server>,
    pub limitations: Vec<Limitation>,
    panel: Arc<Panel>,
    recording: Option<(Recording, RecordTo)>,
    recording_failed: bool,
    /// Until the supervisor's death has been noticed.
    supervised: bool,
    next_entry: u64,
    events: Vec<Event>,
    /// Of each kind.
    counts: BTreeMap<&'static str, u64>,
    news: Vec<String>,
}

impl LoopProbe {
    pub fn new(panel: &Arc<Panel>, recording: Option<(Recording, RecordTo)>) -> Self {
        Self {
            supervisor: None,
            server: None,
            limitations: Vec::new(),
            next_entry: panel.entries(0).last().map_or(0, |entry| entry.number + 1),
            panel: Arc::clone(panel),
            recording,
            recording_failed: false,
            supervised: true,
            events: Vec::new(),
            counts: BTreeMap::new(),
            news: Vec::new(),
        }
    }

    /// Takes in what has happened since the previous call.
    pub fn follow(&mut self) {
        if self.supervisor.as_ref().is_some_and(Supervisor::has_died)
            && (self.supervised || self.panel.mode() == Mode::Armed)
        {
            self.supervised = false;
            self.panel.disable("the supervisor process has died");
        }
        if let Some((recording, _)) = self.recording.as_ref().filter(|_| !self.recording_failed)
            && let Some(failure) = recording.tally().failure
        {
            self.recording_failed = true;
            self.panel.remark(Kind::Recording, format!("{}; the loop goes on", failure.cause));
            self.limitations.push(limitation(&failure.into()));
        }
        for Entry { number, at, kind, text, .. } in self.panel.entries(self.next_entry) {
            self.next_entry = number + 1;
            if self.news.len() < NEWS_AT_A_TIME || kind == Kind::Fault {
                self.news.push(format!("{:9.3} s  {text}", at.as_secs_f64()));
            }
            let count = self.counts.entry(kind.name()).or_default();
            *count += 1;
            if *count <= EVENTS_KEPT {
                let (subject, kind) = (self.panel.plan().name.clone(), kind.name().into());
                self.events.push(Event { at_ns: at.0, frame: None, subject, kind, text });
            }
        }
    }

    pub fn fill(&mut self, run: &mut Run) {
        let has_ended = !self.panel.is_running();
        if let Some((recording, to)) = &mut self.recording {
            let tally = if has_ended { recording.finish() } else { recording.tally() };
            run.set_counter("recorded_rows", tally.written);
            run.set_counter("dropped_rows", tally.dropped);
            if has_ended {
                let (rows, path) = (counted(tally.written, "row"), to.path.display());
                self.panel.remark(
                    Kind::Recording,
                    format!("{rows} in {path}, {} dropped", tally.dropped),
                );
            }
        }
        self.follow();
        let totals = self.panel.totals();
        run.set_counter("faults", totals.faults);
        run.set_counter("invalid_outputs", totals.invalid);
        totals.devices.iter().for_each(|(name, count)| run.set_counter(name, *count));
        run.events.clone_from(&self.events);
        let excess =
            self.counts.iter().map(|(kind, count)| (*kind, count.saturating_sub(EVENTS_KEPT)));
        let dropped = excess.chain([("unlogged", totals.unlogged)]).filter(|(_, count)| *count > 0);
        run.events_dropped = dropped.map(|(kind, count)| (kind.into(), count)).collect();
        run.limitations.extend(self.limitations.iter().cloned());
        if self.panel.fault().is_some() {
            run.checks.push(Check::at_most("latched faults", 0, Some(1), "faults"));
        }
    }
}

pub struct ThreadProbe {
    pub panel: Arc<Panel>,
    pub thread: usize,
    /// The main thread's has it.
    pub whole: Option<LoopProbe>,
    pub lacks_timestamps: bool,
}

/// The engine counts from the timestamp of the device that paces it. A device that has none gives
/// the time of the wake-up, and nothing is then known to be late. Says whether it has them.
pub fn count_from_the_device(run: &mut Run) -> bool {
    let response = run.series.remove("completion");
    if run.series.get("lateness").is_some_and(|lateness| lateness.max_ns != Some(0)) {
        run.series.extend(response.map(|series| ("response".into(), series)));
        return true;
    }
    run.series.retain(|name, _| name == "execution");
    for check in run.checks.iter_mut().filter(|check| check.name.contains("lateness")) {
        (check.measured, check.passed) = (None, false);
        run.limitations.push(Limitation {
            cause: "the pacing device gives no timestamps, so the budget cannot be judged".into(),
            fix: "leave out --budget".into(),
        });
    }
    false
}

impl Probe for ThreadProbe {
    fn fill(&mut self, run: &mut Run) {
        let threads = &self.panel.plan().threads;
        run.role = (threads.len() > 1).then(|| threads[self.thread].name.clone());
        if threads[self.thread].is_paced_by_a_device() {
            self.lacks_timestamps = !count_from_the_device(run);
        }
        self.whole.iter_mut().for_each(|whole| whole.fill(run));
    }

    fn attend(&mut self) -> Option<String> {
        self.whole.as_mut()?.follow();
        let mode = match self.panel.mode() {
            Mode::Fault => Some("FAULT"),
            Mode::Disarmed => Some("not armed"),
            Mode::Armed => self.panel.plan().has_real_outputs().then_some("armed"),
            _ => None,
        };
        let words: Vec<_> = self.panel.state().into_iter().chain(mode).collect();
        (!words.is_empty()).then(|| words.join(", "))
    }

    fn post(&mut self, board: &mut Board) {
        self.whole.iter_mut().for_each(|whole| board.news.append(&mut whole.news));
    }

    fn knows_lateness(&self) -> bool {
        !self.lacks_timestamps
    }

    fn live(&self) -> Option<Arc<dyn Live>> {
        Some(self.panel.clone())
    }

    fn limitations(&self) -> Vec<Limitation> {
        self.whole.iter().flat_map(|whole| whole.limitations.clone()).collect()
    }
}
