//! The measuring process's hold on its loads.

use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use tactum_core::CpuSet;
use tactum_core::text::excerpt;
use tactum_results::{Limitation, LoadWork};
use tactum_sys::process;

use super::board::Board;
use super::helper::{Job, KEEPER};
use super::spec::{Load, Mix};
use super::{cannot, limitation, place};

const START_LIMIT: Duration = Duration::from_secs(30);
const STOP_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Settings {
    /// Where the loads run.
    pub cpus: CpuSet,
    /// An existing folder for the files of `disk` and `build`, unless it is in memory.
    pub scratch: PathBuf,
}

/// The running loads of one [`Mix`]. Dropping it stops them and removes their files.
#[derive(Debug)]
pub struct Loads {
    parts: Vec<Part>,
}

#[derive(Debug)]
struct Part {
    load: Load,
    optional: bool,
    keeper: Result<Keeper, Limitation>,
    /// The amount of work at the last mark.
    marked: u64,
}

impl Loads {
    /// Returns once every load has done its first work. It fails if a load cannot run, except that
    /// `all` goes on without such a part and names it in [`Self::work`].
    ///
    /// It never forks, so locked memory stays as it is.
    pub fn start(mix: &Mix, settings: &Settings) -> Result<Self, Limitation> {
        mix.check()?;
        let part = |(load, optional)| Part {
            keeper: Keeper::spawn(&load, settings),
            load,
            optional,
            marked: 0,
        };
        let mut loads = Self { parts: mix.parts().map(part).collect() };
        let limit = Instant::now() + START_LIMIT;
        for part in &mut loads.parts {
            let running = part.keeper.as_ref().map_err(Clone::clone);
            if let Err(problem) = running.and_then(|keeper| keeper.wait_for_work(limit)) {
                if !part.optional {
                    return Err(part.cannot_run(&problem));
                }
                part.keeper = Err(problem);
            }
        }
        // With no part left, the run would be an idle one under another name.
        if let Some(first @ Part { keeper: Err(problem), .. }) = loads.parts.first()
            && loads.parts.iter().all(|part| part.keeper.is_err())
        {
            return Err(first.cannot_run(problem));
        }
        loads.mark();
        Ok(loads)
    }

    /// Begins a run.
    pub fn mark(&mut self) {
        for part in &mut self.parts {
            part.marked = part.keeper.as_mut().map_or(0, Keeper::amount);
        }
    }

    /// What each load has done since the mark. It does not wait for the loads.
    pub fn work(&mut self) -> Vec<LoadWork> {
        let work = |part: &mut Part| {
            let problem = part.keeper.as_ref().map_or_else(|e| Some(e.clone()), Keeper::problem);
            LoadWork {
                load: part.load.to_string(),
                amount: part.keeper.as_mut().map_or(0, Keeper::amount) - part.marked,
                unit: part.load.unit().into(),
                problem: problem.map(|problem| problem.to_string()),
            }
        };
        self.parts.iter_mut().map(work).collect()
    }
}

impl Drop for Loads {
    /// Lets all wind down together, before each is waited for.
    fn drop(&mut self) {
        self.parts.iter_mut().flat_map(|part| &mut part.keeper).for_each(Keeper::release);
    }
}

impl Part {
    fn cannot_run(&self, problem: &Limitation) -> Limitation {
        let name = excerpt(&self.load.to_string());
        limitation(format!("load `{name}` cannot run: {}", problem.cause), &problem.fix)
    }
}

#[derive(Debug)]
struct Keeper {
    job: Job,
    board: Board,
    /// Its standard input is the lifeline: it closes when we ask, and when we die.
    child: Child,
    /// A command's time can seem to fall while one of its processes is being collected.
    command_millis: u64,
}

impl Keeper {
    fn spawn(load: &Load, settings: &Settings) -> Result<Self, Limitation> {
        let folder = place::choose(load, &settings.scratch)?;
        let job = Job { load: load.clone(), cpus: settings.cpus.clone(), folder };
        let board = Board::create().map_err(cannot("share memory"))?;
        let shared = board.share().map_err(cannot("share memory"))?;
        let mut command = job.command(KEEPER);
        command.stdin(Stdio::piped()).stdout(shared).stderr(Stdio::null());
        let child = command.spawn().map_err(cannot("start a process"))?;
        Ok(Self { job, board, child, command_millis: 0 })
    }

    fn is_command(&self) -> bool {
        matches!(self.job.load, Load::Command(_))
    }

    fn wait_for_work(&self, limit: Instant) -> Result<(), Limitation> {
        let working = || self.board.started() && (self.is_command() || self.board.amount() > 0);
        if !wait_until(limit, || working() || self.problem().is_some()) {
            let cause = format!("it did no work within {} s", START_LIMIT.as_secs());
            return Err(limitation(cause, "check that its drive, peer or name server responds"));
        }
        self.problem().map_or(Ok(()), Err)
    }

    /// Since the start. It never falls.
    fn amount(&mut self) -> u64 {
        if !self.is_command() {
            return self.board.amount();
        }
        if let Ok(time) = process::cpu_time_below(self.child.id()) {
            self.command_millis = self.command_millis.max(time.as_millis() as u64);
        }
        self.command_millis
    }

    fn problem(&self) -> Option<Limitation> {
        // Asked first, so that a report made just before the end is not missed.
        let ended = process::has_ended(&self.child);
        let fix = "look in the kernel's log for the out-of-memory killer";
        self.board.problem().or_else(|| ended.then(|| limitation("its process was killed", fix)))
    }

    fn release(&mut self) {
        self.child.stdin = None;
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.release();
        wait_until(Instant::now() + STOP_LIMIT, || process::has_ended(&self.child));
        // This finds something only if the keeper was killed, or waits for a drive that hangs.
        let _ = process::kill_group(&self.child);
        let _ = self.child.kill();
        if !self.child.wait().is_ok_and(|status| status.success())
            && let Some(folder) = self.job.private_folder()
        {
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}

fn wait_until(limit: Instant, condition: impl Fn() -> bool) -> bool {
    while !condition() {
        if Instant::now() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}
