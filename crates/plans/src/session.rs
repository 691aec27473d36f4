//! One command's runs, from the first load to the finished result.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tactum_core::{Instant, Nanos};
use tactum_host::load::{self, Loads, Mix};
use tactum_results::store::{self, OutDir};
use tactum_results::{FORMAT, Host, Limitation, ResultFile, Run, Status};
use tactum_sys::clock::Clock;
use tactum_sys::signal::Interrupt;
use tactum_workloads::{Job, Measurement, Progress, Rig, Showcase};

use crate::checkpoint::Checkpoints;
use crate::study::Beside;

const BETWEEN_LOOKS: Nanos = Nanos::from_millis(100);
const FIRST_CHECKPOINT: Nanos = Nanos::from_secs(1);
const BETWEEN_CHECKPOINTS: Nanos = Nanos::from_secs(5);

/// Shows a session to the user.
pub trait Observer {
    fn progress(&mut self, step: &Step, progress: &Progress);
    /// Also for a step that was skipped.
    fn finished(&mut self, step: &Step, runs: &[Run]);
    /// Each is reported once.
    fn limitation(&mut self, limitation: &Limitation);
    /// What is going on between the runs.
    fn note(&mut self, text: &str);
}

/// One job, or several at once, under one load.
pub struct Step {
    /// From 1.
    pub number: usize,
    /// Of its first workload.
    pub outline: Run,
    pub duration: Nanos,
}

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error(
        "cannot start a thread for the measurement: {0}\n\
         fix: check the limits on processes and memory (`ulimit -a`)"
    )]
    Thread(#[from] io::Error),
    #[error(
        "cannot read the finished runs back from {}: {error}\n\
         fix: check that disk; its result.json is the last checkpoint",
        folder.display()
    )]
    RunsUnreadable { folder: PathBuf, error: io::Error },
}

pub struct Session<'a> {
    pub(crate) rig: &'a Rig,
    out: Arc<OutDir>,
    interrupt: Interrupt,
    observer: &'a mut dyn Observer,
    /// Of the runs, only those that have finished since the last checkpoint, which has the others.
    pub(crate) result: ResultFile,
    checkpoints: Checkpoints,
    next_checkpoint: Instant,
    steps: usize,
    /// How many of the runs are an earlier session's.
    taken_over: usize,
    reported: Vec<Limitation>,
    showcase: Option<Showcase<'a>>,
}

/// A mix of loads that is running, or why it cannot.
pub(crate) struct Background {
    pub name: String,
    loads: Result<Loads, Limitation>,
}

impl Background {
    pub fn is_running(&self) -> bool {
        self.loads.is_ok()
    }
}

impl<'a> Session<'a> {
    pub fn open(
        rig: &'a Rig,
        host: Host,
        command: Vec<String>,
        out: Arc<OutDir>,
        interrupt: Interrupt,
        observer: &'a mut dyn Observer,
    ) -> Result<Self, SessionError> {
        let result = ResultFile {
            format: FORMAT,
            producer: Some(concat!("tactum ", env!("CARGO_PKG_VERSION")).into()),
            command,
            started: Some(store::now()),
            hosts: [(rig.host_name.clone(), host)].into(),
            ..ResultFile::default()
        };
        let mut session = Self {
            rig,
            checkpoints: Checkpoints::start(Arc::clone(&out))?,
            out,
            interrupt,
            observer,
            result,
            next_checkpoint: Clock::Monotonic.now() + FIRST_CHECKPOINT,
            steps: 0,
            taken_over: 0,
            reported: Vec::new(),
            showcase: None,
        };
        session.report(rig.limitations.clone());
        Ok(session)
    }

    /// Shows each run to servers from now on.
    pub fn serve(&mut self, showcase: Showcase<'a>) {
        self.reported.iter().for_each(|limitation| showcase.tell(limitation.cause.clone()));
        self.showcase = Some(showcase);
    }

    /// Goes on from where an earlier session ended. Call it before the first run.
    pub(crate) fn take_over(&mut self, earlier: ResultFile) {
        self.taken_over = earlier.runs.len();
        (self.result.runs, self.result.started) = (earlier.runs, earlier.started);
        let here = std::mem::replace(&mut self.result.hosts, earlier.hosts);
        self.result.hosts.extend(here);
    }

    /// Every job under every load. A load keeps running from one job to the next.
    pub fn run_all(
        &mut self,
        loads: &[Mix],
        jobs: &mut [Box<dyn Job>],
    ) -> Result<(), SessionError> {
        for mix in loads {
            let Some(mut background) = self.start_loads(mix) else { break };
            for job in jobs.iter_mut().filter(|job| job.suits(&mix.to_string())) {
                self.run(job.as_mut(), &mut background)?;
            }
        }
        Ok(())
    }

    /// Records why a job was not run under a load.
    pub fn skip(
        &mut self,
        job: &mut dyn Job,
        load: &str,
        why: Limitation,
    ) -> Result<(), SessionError> {
        self.run(job, &mut Background { name: load.into(), loads: Err(why) }).map(drop)
    }

    /// The result with its verdict, for the caller to write. `failed` says that an error ended it.
    pub fn close(self, failed: bool, study: Option<Beside>) -> Result<ResultFile, SessionError> {
        let (mut result, folder) = (self.result, self.out.path().into());
        let unreadable = |error| SessionError::RunsUnreadable { folder, error };
        let mut runs = self.checkpoints.finish().map_err(unreadable)?;
        runs.append(&mut result.runs);
        result.runs = runs;
        let own = &result.runs[self.taken_over..];
        result.unfinished |= failed || own.iter().any(|run| run.status == Status::Interrupted);
        result.study = study.map(|beside| beside(&result));
        result.conclude();
        Ok(result)
    }

    /// The folder that the result goes to.
    pub fn out(&self) -> &Path {
        self.out.path()
    }

    /// Marks the result as unfinished, and starts no further run.
    pub fn abandon(&mut self) {
        self.result.unfinished = true;
    }

    pub(crate) fn note(&mut self, text: &str) {
        self.observer.note(text);
    }

    pub(crate) fn is_interrupted(&mut self) -> bool {
        self.result.unfinished |= self.interrupt.is_requested();
        self.result.unfinished
    }

    /// `None` once the user has interrupted the session.
    pub(crate) fn start_loads(&mut self, mix: &Mix) -> Option<Background> {
        let settings =
            load::Settings { cpus: self.rig.load_cpus(), scratch: self.out.path().into() };
        (!self.is_interrupted())
            .then(|| Background { name: mix.to_string(), loads: Loads::start(mix, &settings) })
    }

    /// The runs that this added to the result: none after an interruption.
    pub(crate) fn run(
        &mut self,
        job: &mut dyn Job,
        background: &mut Background,
    ) -> Result<&[Run], SessionError> {
        let outline = job.outline();
        let number = self.steps + 1;
        let group = format!("{}-{number}", outline.workload.name());
        let outline = Run { id: group.clone(), group: Some(group), ..outline };
        self.run_together(number, vec![(job, outline)], background, &|_| {})
    }

    /// One step, in which each job's runs start as its outline. If one of the jobs cannot run, all
    /// are skipped. `judge` may add checks to the runs, also to those of a checkpoint.
    pub(crate) fn run_together(
        &mut self,
        number: usize,
        mut jobs: Vec<(&mut dyn Job, Run)>,
        background: &mut Background,
        judge: &dyn Fn(&mut [Run]),
    ) -> Result<&[Run], SessionError> {
        if self.is_interrupted() {
            return Ok(&[]);
        }
        self.steps = number;
        let mut far_loads = Vec::new();
        for (job, outline) in &mut jobs {
            (outline.host, outline.load) =
                (self.rig.host_name.clone(), Some(background.name.clone()));
            job.expect_load(&background.name, &mut far_loads);
            self.result.hosts.extend(job.other_hosts());
        }
        let duration = jobs.iter().map(|(job, _)| job.duration()).max().unwrap_or_default();
        let step = Step { number, outline: jobs[0].1.clone(), duration };

        let loads = background.loads.as_mut().map_err(|limitation| limitation.clone());
        let ends = |(job, outline): &mut (&mut dyn Job, Run)| Ok((outline.clone(), job.ends()?));
        let ready = loads.and_then(|loads| {
            Ok((loads, jobs.iter_mut().map(ends).collect::<Result<_, Limitation>>()?))
        });
        let mut runs = match ready {
            Ok((loads, workloads)) => {
                let measurement = Measurement::start_together(self.rig, workloads)?;
                self.follow(&step, measurement, loads, judge)
            }
            Err(limitation) => {
                let reason = Some(limitation.to_string());
                let skipped = |run| Run { status: Status::Skipped, reason: reason.clone(), ..run };
                jobs.into_iter().map(|(_, outline)| skipped(outline)).collect()
            }
        };
        judge(&mut runs);
        self.observer.finished(&step, &runs);
        let first = self.result.runs.len();
        self.result.runs.extend(runs);
        Ok(&self.result.runs[first..])
    }

    /// Runs a job without showing or recording it. Nothing comes of one that cannot run to its end.
    pub(crate) fn trial(
        &mut self,
        job: &mut dyn Job,
        background: &Background,
    ) -> Result<Vec<Run>, SessionError> {
        job.expect_load(&background.name, &mut Vec::new());
        let ends = background.loads.as_ref().map_err(Clone::clone).and_then(|_| job.ends());
        let Ok(ends) = ends.map_err(|limitation| self.report([limitation])) else {
            return Ok(Vec::new());
        };
        let mut measurement = Measurement::start(self.rig, job.outline(), ends)?;
        while !measurement.has_ended() && !self.is_interrupted() {
            pause(job.duration(), &measurement.attend());
        }
        let mut runs = measurement.finish();
        runs.retain(|run| run.status == Status::Complete);
        Ok(runs)
    }

    fn follow(
        &mut self,
        step: &Step,
        mut measurement: Measurement,
        loads: &mut Loads,
        judge: &dyn Fn(&mut [Run]),
    ) -> Vec<Run> {
        loads.mark();
        self.showcase.iter_mut().for_each(|showcase| showcase.begin(&step.outline));
        // A far end has recorded the work of its own machine's loads.
        let under = |mut runs: Vec<Run>, work: Vec<_>| {
            let here = runs.iter_mut().filter(|run| run.host == step.outline.host);
            here.for_each(|run| run.load_work.clone_from(&work));
            runs
        };
        while !measurement.has_ended() && !self.interrupt.is_requested() {
            let progress = measurement.attend();
            self.report(measurement.limitations());
            self.observer.progress(step, &progress);
            if let Some(showcase) = &mut self.showcase {
                showcase.tell_news(&progress.board.news);
                showcase.update(&mut measurement);
            }
            if Clock::Monotonic.now() >= self.next_checkpoint {
                let mut runs = under(measurement.checkpoint(), loads.work());
                judge(&mut runs);
                self.checkpoint(runs);
            }
            pause(step.duration, &progress);
        }
        let work = loads.work();
        under(measurement.finish(), work)
    }

    pub(crate) fn checkpoint(&mut self, running: Vec<Run>) {
        let is_taken = self.checkpoints.offer(&mut self.result, running);
        let pause = if is_taken { BETWEEN_CHECKPOINTS } else { FIRST_CHECKPOINT };
        self.next_checkpoint = Clock::Monotonic.now() + pause;
        let failure = self.checkpoints.failure().map(|error| Limitation {
            cause: format!("a checkpoint could not be written ({error}); the run goes on"),
            fix: format!("make room in {} before it ends", self.out.path().display()),
        });
        self.report(failure);
    }

    fn report(&mut self, limitations: impl IntoIterator<Item = Limitation>) {
        for limitation in limitations {
            if !self.reported.contains(&limitation) {
                self.observer.limitation(&limitation);
                self.showcase.iter().for_each(|showcase| showcase.tell(limitation.cause.clone()));
                self.reported.push(limitation);
            }
        }
    }
}

/// Near the planned end it is short, so that a short run is not drawn out.
fn pause(planned: Nanos, progress: &Progress) {
    let to_end = Nanos((planned - progress.elapsed).0.saturating_abs());
    std::thread::sleep(Duration::from(to_end.clamp(Nanos::from_millis(2), BETWEEN_LOOKS)));
}
