//! A loop in real time.

use std::path::PathBuf;
use std::sync::Arc;

use tactum_control::runtime::{Launch, LoopTask, Panel, RecordTo, Started, Watch};
use tactum_core::Nanos;
use tactum_results::{Limitation, Run};
use tactum_rt::{Length, Timing, Wait};
use tactum_sys::clock::Clock;
use tactum_sys::signal::Interrupt;

use super::operate::Server;
use super::probe::{LoopProbe, ThreadProbe, limitation, outline};
use super::supervisor::Supervisor;
use crate::{End, Job, ThreadOptions};

/// Each thread of the loop is one end.
pub struct ControlJob {
    pub panel: Arc<Panel>,
    /// The priority is the main thread's.
    pub threads: ThreadOptions,
    /// For each thread.
    pub cpus: Vec<usize>,
    /// Its length and spin budget count, and its wait where neither `wait` nor the file gives one.
    pub timing: Timing,
    pub wait: Option<Wait>,
    pub record: Option<RecordTo>,
    /// Where `tactum loop` reaches it.
    pub socket: Option<PathBuf>,
    pub interrupt: Interrupt,
}

impl ControlJob {
    /// All threads on the first CPU, without recording or socket.
    pub fn new(panel: Arc<Panel>, threads: ThreadOptions, timing: Timing) -> Self {
        let cpus = vec![threads.cpus.iter().next().unwrap_or(0); panel.plan().threads.len()];
        let (wait, record, socket, interrupt) = Default::default();
        Self { panel, threads, cpus, timing, wait, record, socket, interrupt }
    }

    fn wait(&self, thread: usize) -> Wait {
        self.wait.or(self.panel.plan().threads[thread].wait).unwrap_or(self.timing.wait)
    }

    /// Unless the file says otherwise, the shorter a thread's cycle, the higher its priority.
    fn priority(&self, thread: usize) -> u8 {
        let threads = &self.panel.plan().threads;
        let slower = |than: usize| {
            threads.iter().filter(|it| it.period > threads[than].period).count() as i32
        };
        let by_rate = i32::from(self.threads.priority) + slower(thread) - slower(0);
        threads[thread].priority.filter(|_| thread > 0).unwrap_or(by_rate.clamp(1, 99) as u8)
    }
}

impl Job for ControlJob {
    fn outline(&self) -> Run {
        let mut run = outline(self.panel.plan());
        run.settings.insert("wait".into(), self.wait(0).name().into());
        run
    }

    fn duration(&self) -> Nanos {
        self.timing.length.duration(self.panel.plan().threads[0].period)
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let plan = self.panel.plan();
        let unsupervised = |error| Limitation {
            cause: format!("cannot start the supervisor, so no output is driven: {error}"),
            fix: "check the limits on processes and files (`ulimit -a`)".into(),
        };
        let watch = plan
            .has_real_outputs()
            .then(|| Watch::create(plan))
            .transpose()
            .map_err(unsupervised)?;
        let (record, interrupt) = (self.record.clone(), self.interrupt.clone());
        let launch = Launch { record, interrupt, watch: watch.clone(), ..Launch::default() };
        let Started { runners, recording, lent } =
            self.panel.start(&launch).map_err(|it| limitation(&it))?;
        let supervisor = watch.map(|watch| Supervisor::start(plan, &watch, &lent));

        let mut probe = LoopProbe::new(&self.panel, recording.zip(launch.record));
        probe.supervisor = supervisor.transpose().map_err(unsupervised)?;
        match self.socket.as_ref().map(|path| Server::open(path, &self.panel)).transpose() {
            Ok(server) => probe.server = server,
            Err(limitation) => probe.limitations.push(limitation),
        }
        let mut whole = Some(probe);
        let ends =
            runners.into_iter().zip(&plan.threads).enumerate().map(|(index, (runner, thread))| {
                // Devices give their timestamps on the monotonic clock.
                let clock = if thread.is_paced_by_a_device() {
                    Clock::Monotonic
                } else {
                    self.threads.clock
                };
                let task = LoopTask::new(runner, Some(clock));
                let timing = task.timing(Timing {
                    wait: self.wait(index),
                    length: if index == 0 { self.timing.length } else { Length::Open },
                    spike_threshold: Timing::usual_spike_threshold(thread.period),
                    ..self.timing
                });
                let probe = ThreadProbe {
                    panel: Arc::clone(&self.panel),
                    thread: index,
                    whole: whole.take(),
                    lacks_timestamps: false,
                };
                let options =
                    ThreadOptions { priority: self.priority(index), clock, ..self.threads.clone() };
                End { leads: index == 0, ..options.end(self.cpus[index], timing, task, probe) }
            });
        Ok(ends.collect())
    }
}
