//! What every measuring command does around its runs.

use std::sync::Arc;

use clap::Args;
use tactum_core::live::Live;
use tactum_core::units::counted;
use tactum_core::{Bytes, Nanos};
use tactum_host::load::Mix;
use tactum_host::machine::Machine;
use tactum_host::{audit, facts};
use tactum_plans::{Diagnose, Session, SessionError, study};
use tactum_report::terminal;
use tactum_results::store::OutDir;
use tactum_results::{Host, Status};
use tactum_rt::{Cpus, Length, Scheduler};
use tactum_sys::signal::Interrupt;
use tactum_workloads::{Job, Rig, RigOptions, Showcase, ThreadOptions};

use super::console::Console;
use super::failure::{Failure, Outcome};
use super::flags::{self, RunFlags, ThreadFlags};
use super::output::OutputFlags;
use super::serve::{ServeFlags, Servers};

#[derive(Args, Clone)]
pub struct MeasureFlags {
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub threads: ThreadFlags,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub serve: ServeFlags,
}

impl MeasureFlags {
    /// Sets up this process for the runs.
    pub fn rig(&self, cpus: Cpus, threads: ThreadOptions, memory: Bytes) -> Rig {
        Rig::prepare(RigOptions {
            cpus,
            realtime_cpus: threads.cpus,
            trace: self.run.trace.unwrap_or(true),
            forbid_deep_idle: !self.threads.allow_deep_idle,
            memory,
        })
    }
}

/// A command's one job, checked and not started, for a plan to run.
pub type Ready = (Measure, Box<dyn Job>);

/// A measuring command whose input has been checked, and which has started nothing yet.
pub struct Measure {
    pub flags: MeasureFlags,
    pub cpus: Cpus,
    pub threads: ThreadOptions,
    pub loads: Vec<Mix>,
    /// What the tasks will allocate.
    pub memory: Bytes,
    /// The audit is always recorded; this shows it too.
    pub show_audit: bool,
    /// Comes before all else, for a script to read.
    pub first_line: Option<String>,
    /// Shown before the first run.
    pub notes: Vec<String>,
    /// The published experiment that the runs repeat.
    pub study: Option<study::Beside>,
    /// The tests that follow the runs.
    pub diagnose: Option<Diagnose>,
    /// The result's, if the command has had to take it already.
    pub folder: Option<OutDir>,
    /// What the workload serves of its own, before the timing and counters of its runs.
    pub live: Option<Arc<dyn Live>>,
    pub servers: Servers,
}

impl Measure {
    /// `default_loads` is written as `--load` would be.
    pub fn check(flags: MeasureFlags, default_loads: &str) -> Result<Self, Failure> {
        let cpus = flags::discover_cpus()?;
        let (loads, threads) =
            (flags.run.loads(default_loads)?, flags.threads.options(&flags.run, &cpus)?);
        flags::refuse_occupied(&threads.cpus)?;
        let mut servers = Servers::default();
        servers.bind(&flags.serve)?;
        Ok(Self {
            flags,
            cpus,
            threads,
            loads,
            memory: Bytes(0),
            show_audit: false,
            first_line: None,
            notes: Vec::new(),
            study: None,
            diagnose: None,
            folder: None,
            live: None,
            servers,
        })
    }

    /// For a command that runs until it is stopped, unless a flag gives it a length.
    pub fn length_or_open(&self, cycle: Nanos) -> Result<Length, Failure> {
        let run = &self.flags.run;
        match self.loads.len() {
            _ if run.duration.is_some() || run.cycles.is_some() => run.length(cycle, Nanos::ZERO),
            1 => Ok(Length::Open),
            _ => Err(Failure::bad_input("several loads need runs that end", "add --duration")),
        }
    }

    /// Follows the runs with the tests beneath the latency, each of this length.
    pub fn add_diagnosis(&mut self, cycle: Nanos, length: Nanos) -> &mut Diagnose {
        // They spin and sleep at a fixed priority, whatever the runs do.
        let threads = ThreadOptions { scheduler: Scheduler::Fifo, ..self.threads.clone() };
        let (loads, length) = (self.loads.clone(), length.max(cycle));
        self.diagnose.insert(Diagnose { threads, cycle, length, loads, asks_why_idle: true })
    }

    /// Runs every job under every load.
    pub fn run_all(self, mut jobs: Vec<Box<dyn Job>>) -> Result<Outcome, Failure> {
        let under = |mix: &Mix| {
            let suited = jobs.iter().filter(|job| job.suits(&mix.to_string()));
            suited.map(|job| job.duration()).collect::<Vec<_>>()
        };
        let durations: Vec<_> = self.loads.iter().flat_map(under).collect();
        let (steps, total) = (durations.len(), durations.into_iter().sum::<Nanos>());
        let plan = format!(
            "This takes about {total}: {} on CPU {}.",
            counted(steps as u64, "run"),
            self.threads.cpus
        );
        self.carry_out(&plan, Some(steps), |session, loads| session.run_all(loads, &mut jobs))
    }

    /// `plan` is the first thing that the user sees, and states the total duration.
    pub fn carry_out(
        self,
        plan: &str,
        steps: Option<usize>,
        runs: impl FnOnce(&mut Session, &[Mix]) -> Result<(), SessionError>,
    ) -> Result<Outcome, Failure> {
        let Self {
            flags,
            cpus,
            threads,
            loads,
            memory,
            show_audit,
            first_line,
            notes,
            study,
            diagnose,
            folder,
            live,
            mut servers,
        } = self;
        // A file may have asked for a server since the flags were checked.
        servers.bind(&flags.serve)?;
        let interrupt = Interrupt::from_signals().map_err(|error| {
            Failure::machine_cannot(
                format!("cannot catch Ctrl-C: {error}"),
                "allow sigaction in the sandbox",
            )
        })?;
        let out = Arc::new(folder.map_or_else(|| flags.output.folder(), Ok)?);
        let mut console = Console::new(flags.output.json);
        console.steps = steps;
        first_line.iter().for_each(|line| console.line(line));
        console.line(&format!("{plan} Ctrl-C ends early and keeps the result."));
        if let Some(diagnose) = &diagnose {
            let longest = diagnose.duration();
            console.line(&format!("Tests of what lies beneath the latency add up to {longest}."));
        }
        notes.iter().for_each(|note| console.line(note));

        let host = survey(&threads);
        if show_audit {
            console.show(&format!("\n{}\n", terminal::audit_brief(&host.audit, console.style)));
        }
        let rig = flags.rig(cpus, threads, memory);
        let announced = servers.start(&flags.serve)?;
        announced.iter().for_each(|line| console.line(line));
        let show = |live| servers.show(&live);
        let show_runs = |runs| servers.show_runs(runs);
        let command = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        let mut session =
            Session::open(&rig, host, command, Arc::clone(&out), interrupt, &mut console)?;
        if servers.are_wanted() {
            session.serve(Showcase::new(&show, &show_runs, live));
        }
        let ran = runs(&mut session, &loads)
            .and_then(|()| diagnose.map_or(Ok(()), |diagnose| diagnose.run(&mut session)));
        let result = session.close(ran.is_err(), study)?;
        tactum_sys::memory::release_code();

        let outcome = flags.output.deliver(&result, &out, &mut console)?;
        ran?;
        match result.runs.first() {
            Some(first) if result.runs.iter().all(|run| run.status == Status::Skipped) => {
                Err(Failure::MachineCannot(format!(
                    "nothing could be measured: {}",
                    first.reason.as_deref().unwrap_or_default()
                )))
            }
            _ => Ok(outcome),
        }
    }
}

/// This machine's facts and audit.
pub fn survey(threads: &ThreadOptions) -> Host {
    let machine = Machine::live();
    let target = audit::Target {
        cpus: threads.cpus.clone(),
        priority: threads.priority,
        budget: threads.budget,
    };
    Host { audit: audit::run(&machine, &target), ..facts::gather(&machine) }
}
