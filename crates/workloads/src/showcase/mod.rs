//! Shows servers whatever is running: its timing and counters, behind the points of a workload
//! that has a [`Live`] of its own.

mod exhibit;
mod figures;
mod joined;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tactum_core::live::Live;
use tactum_core::sync::lock;
use tactum_results::{Run, Workload};

pub use exhibit::Exhibit;

use crate::Measurement;
use figures::Figures;
use joined::{Joined, Shared};

const BETWEEN_UPDATES: Duration = Duration::from_millis(190);

/// Is handed a new [`Live`] whenever the set of points changes.
type ShowLive<'a> = &'a dyn Fn(Arc<dyn Live>);
/// Is handed the runs so far at every update, each with the name of its thread.
type ShowRuns<'a> = &'a dyn Fn(Vec<(String, Run)>);

pub struct Showcase<'a> {
    show_live: ShowLive<'a>,
    show_runs: ShowRuns<'a>,
    /// Of the whole command. A probe's takes its place.
    own: Option<Arc<dyn Live>>,
    shown: Option<Arc<Joined>>,
    shared: Arc<Shared>,
    exhibit: Exhibit,
    figures: Figures,
    /// The workload and the number of threads that the exhibit is of.
    subject: Option<(Workload, usize)>,
    next_update: Instant,
}

impl<'a> Showcase<'a> {
    pub fn new(
        show_live: ShowLive<'a>,
        show_runs: ShowRuns<'a>,
        own: Option<Arc<dyn Live>>,
    ) -> Self {
        Self {
            show_live,
            show_runs,
            own,
            shown: None,
            shared: Arc::default(),
            exhibit: Exhibit::default(),
            figures: Figures::default(),
            subject: None,
            next_update: Instant::now(),
        }
    }

    pub fn begin(&mut self, outline: &Run) {
        let load = outline.load.as_deref().unwrap_or_default();
        let title = format!("{}, load {load}", outline.workload.name());
        self.tell(format!("run {} begins: {title}", outline.id));
        *lock(&self.shared.title) = title;
        (self.figures, self.next_update) = (Figures::default(), Instant::now());
        // A feed ends with its run, so servers must follow the workload's points anew.
        if self.own.is_some() {
            self.shown = None;
        }
    }

    /// Adds a line to the log.
    pub fn tell(&self, text: String) {
        lock(&self.shared.log).tell(text);
    }

    /// Logs what the terminal is told, unless the workload has a log of its own that says it.
    pub fn tell_news(&self, news: &[String]) {
        if self.own.is_none() {
            news.iter().for_each(|line| self.tell(line.trim().into()));
        }
    }

    /// Call it about ten times a second.
    pub fn update(&mut self, measurement: &mut Measurement<'_>) {
        if Instant::now() < self.next_update {
            return;
        }
        self.next_update = Instant::now() + BETWEEN_UPDATES;
        let runs = measurement.checkpoint();
        let subject = runs.first().map(|run| (run.workload, runs.len()));
        if std::mem::replace(&mut self.subject, subject) != subject {
            (self.exhibit, self.shown) = (Exhibit::default(), None);
        }
        self.exhibit.invalidate();
        self.figures.show(&runs, &mut self.exhibit);
        (self.show_runs)(figures::thread_names(&runs).into_iter().zip(runs).collect());
        let mut own = self.own.clone();
        for probe in measurement.probes() {
            probe.exhibit(&mut self.exhibit);
            own = probe.live().or(own);
        }
        let cycle = self.figures.cycle;
        match &self.shown {
            Some(shown) if shown.is_of(own.as_ref(), &self.exhibit) => {
                shown.update(&self.exhibit, cycle);
            }
            _ => {
                let joined = Arc::new(Joined::new(own, &self.exhibit, Arc::clone(&self.shared)));
                joined.update(&self.exhibit, cycle);
                self.shown = Some(Arc::clone(&joined));
                (self.show_live)(joined);
            }
        }
    }
}
