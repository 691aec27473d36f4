//! What happened, from the real-time threads to words.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use tactum_core::Nanos;

use super::status::{Shared, Status};
use crate::file::Loop;

const QUEUED: usize = 256;
/// The places in a queue that only a fault may take, so that a flood of changes does not hide it.
const FOR_FAULTS: usize = 16;
const KEPT: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    Part {
        part: usize,
        reason: &'static str,
        code: Option<i64>,
    },
    /// The signal of the output that it reached.
    Invalid(usize),
    Condition(usize),
    Overruns(u64),
    Hang,
    Other(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub enum Note {
    Fault(Cause),
    /// With the position of the transition, if a condition caused it.
    State {
        from: usize,
        to: usize,
        transition: Option<usize>,
    },
    Triggered,
    StopTimedOut,
}

/// A real-time thread's way to change the status and to say so.
pub struct Reporter {
    pub shared: Arc<Shared>,
    /// Of the present cycle, since the start of the run.
    pub at: Nanos,
    queue: rtrb::Producer<(Nanos, Note)>,
}

impl Reporter {
    pub fn note(&mut self, note: Note) {
        let has_room = matches!(note, Note::Fault(_)) || self.queue.slots() > FOR_FAULTS;
        if !has_room || self.queue.push((self.at, note)).is_err() {
            self.shared.unlogged.fetch_add(1, Relaxed);
        }
    }

    /// Only the first cause is kept, since those that follow are mostly its effects.
    #[cold]
    pub fn fault(&mut self, cause: Cause) {
        if !self.shared.status().is(Status::FAULT) {
            let (before, _) =
                self.shared.change(|it| it.with(Status::FAULT, true).with(Status::ARMED, false));
            if !before.is(Status::FAULT) {
                self.shared.faults.fetch_add(1, Relaxed);
                self.note(Note::Fault(cause));
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Fault,
    State,
    Parameter,
    Command,
    Recording,
    Error,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub number: u64,
    /// Since the start of the run.
    pub at: Nanos,
    pub time: SystemTime,
    pub kind: Kind,
    pub text: String,
}

#[derive(Default)]
pub struct Log {
    pub entries: VecDeque<Entry>,
    /// The cause of the latest fault.
    pub fault: String,
    queues: Vec<rtrb::Consumer<(Nanos, Note)>>,
    next: u64,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["fault", "state", "parameter", "command", "recording", "error"][self as usize]
    }
}

impl Log {
    /// One for each thread, in place of those of an earlier run.
    pub fn reporters(&mut self, threads: usize, shared: &Arc<Shared>) -> Vec<Reporter> {
        let (producers, consumers): (Vec<_>, _) =
            (0..threads).map(|_| rtrb::RingBuffer::new(QUEUED + FOR_FAULTS)).unzip();
        self.queues = consumers;
        let reporter = |queue| Reporter { shared: Arc::clone(shared), at: Nanos::ZERO, queue };
        producers.into_iter().map(reporter).collect()
    }

    pub fn add(&mut self, at: Nanos, kind: Kind, text: String) {
        if self.entries.len() == KEPT {
            self.entries.pop_front();
        }
        self.entries.push_back(Entry {
            number: self.next,
            at,
            time: SystemTime::now(),
            kind,
            text,
        });
        self.next += 1;
    }

    /// Puts into words what the threads have noted.
    pub fn collect(&mut self, plan: &Loop) {
        let mut notes = Vec::new();
        for (thread, queue) in self.queues.iter_mut().enumerate() {
            notes
                .extend((0..queue.slots()).filter_map(|_| queue.pop().ok()).map(|it| (it, thread)));
        }
        notes.sort_by_key(|((at, _), _)| *at);
        for ((at, note), thread) in notes {
            let (kind, text) = match note {
                Note::Fault(cause) => {
                    self.fault = explain(plan, cause, &plan.threads[thread].name);
                    (Kind::Fault, format!("FAULT: {}", self.fault))
                }
                Note::State { from, to, transition } => {
                    let (from, to) = (&plan.states.all[from], &plan.states.all[to]);
                    let why = transition
                        .map(|index| format!(", since {}", from.transitions[index].1.text));
                    (
                        Kind::State,
                        format!("state {} → {}{}", from.name, to.name, why.unwrap_or_default()),
                    )
                }
                Note::Triggered => (Kind::Recording, "the trigger fired".into()),
                Note::StopTimedOut => {
                    let timeout = plan.policy.stop_timeout;
                    (
                        Kind::Error,
                        format!("a block had not come to rest after {timeout} (`stop_timeout`)"),
                    )
                }
            };
            self.add(at, kind, text);
        }
    }
}

fn explain(plan: &Loop, cause: Cause, thread: &str) -> String {
    match cause {
        Cause::Part { part, reason, code } => {
            let code = code.map(|code| format!(" {code} ({code:#x})")).unwrap_or_default();
            format!("{}: {reason}{code}", plan.parts[part].name)
        }
        Cause::Invalid(output) => {
            format!("an invalid signal reached the output {}", plan.layout.signals[output].name)
        }
        Cause::Condition(index) => {
            format!("{}: {}", plan.faults[index].0, plan.faults[index].1.text)
        }
        Cause::Overruns(count) => format!("the thread {thread} had {count} overruns in a row"),
        Cause::Hang => "the loop hung, and the supervisor made the outputs safe".into(),
        Cause::Other(reason) => reason.into(),
    }
}
