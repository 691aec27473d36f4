//! The process that starts one load, watches it, and removes every trace of it.

use std::fs::{self, DirBuilder};
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tactum_core::text::printable;
use tactum_results::Limitation;
use tactum_sys::process::{self, Reaped};
use tactum_sys::sched::{self, Policy};

use super::board::Board;
use super::helper::{Job, WORKER};
use super::spec::Load;
use super::{cannot, limitation, place};

const GLANCE: Duration = Duration::from_millis(20);
/// A command that has not failed after this long counts as running.
const PROBATION: Duration = Duration::from_millis(500);
const RESTART_INTERVAL: Duration = Duration::from_millis(100);
/// The time between SIGTERM and SIGKILL, in which a command can remove its own files.
const GRACE: Duration = Duration::from_secs(1);
const TAIL_BYTES: usize = 400;

/// Returns once the lifeline has closed or the load has failed, and nothing of it is left.
pub(super) fn run(job: &Job, board: &Board) -> Result<(), Limitation> {
    leave_real_time(job)?;
    process::set_task_name("tactum-load").map_err(cannot("name a process"))?;
    process::become_keeper().map_err(cannot("start a session"))?;
    let mut output = Output::new().map_err(cannot("make a pipe"))?;
    if let Some(folder) = job.private_folder() {
        let unusable = place::unusable(folder.parent().unwrap_or(folder));
        DirBuilder::new().mode(0o700).create(folder).map_err(unusable)?;
    }
    match watch(job, board, &mut output) {
        Ok(None) => {}
        Ok(Some(status)) => board.report(&failure(&job.load, status, &output.tail())),
        Err(error) => board.report(&cannot("run its process")(error)),
    }
    end_descendants(&mut output).map_err(cannot("end its processes"))?;
    let Some(folder) = job.private_folder() else { return Ok(()) };
    fs::remove_dir_all(folder).map_err(place::unusable(folder))
}

/// The thread that spawned us may have been pinned, and real-time. All below inherit from here.
fn leave_real_time(job: &Job) -> Result<(), Limitation> {
    sched::set_policy(Policy::Other).map_err(cannot("use the ordinary scheduler"))?;
    // Refused only to a user who started us with `nice`, which then stands.
    let _ = sched::set_nice(0);
    sched::set_affinity(&job.cpus).map_err(|error| {
        let cause = format!("cannot run on CPUs `{}`: {error}", job.cpus);
        limitation(cause, "check which CPUs are online and in this process's cpuset")
    })
}

/// Returns the status with which the load failed, or nothing when the lifeline closes.
fn watch(job: &Job, board: &Board, output: &mut Output) -> io::Result<Option<ExitStatus>> {
    let is_command = matches!(job.load, Load::Command(_));
    let (mut worker, mut since) = (Some(spawn(job, board, output)?), Instant::now());
    loop {
        let [released, printed] =
            process::readable([io::stdin().as_fd(), output.reader.as_fd()], GLANCE)?;
        if released {
            return Ok(None);
        }
        if printed {
            output.read()?;
        }
        let mut reaped = process::reap()?;
        while let Reaped::Child { id, status } = reaped {
            if worker.take_if(|worker| *worker == id).is_some() && !status.success() {
                output.read_within(Duration::ZERO)?;
                return Ok(Some(status));
            }
            reaped = process::reap()?;
        }
        // Not while anything runs in the background, or copies of it would pile up.
        if reaped == Reaped::NoChildren && since.elapsed() >= RESTART_INTERVAL {
            board.set_started();
            output.last.clear();
            (worker, since) = (Some(spawn(job, board, output)?), Instant::now());
        } else if is_command && since.elapsed() >= PROBATION {
            board.set_started();
        }
    }
}

fn spawn(job: &Job, board: &Board, output: &Output) -> io::Result<u32> {
    let mut command;
    if let Load::Command(line) = &job.load {
        command = Command::new("/bin/sh");
        command.arg("-c").arg(line).stdin(Stdio::null());
    } else {
        command = job.command(WORKER);
        command.stdin(board.share()?);
    }
    command.stdout(output.writer.try_clone()?).stderr(output.writer.try_clone()?);
    Ok(process::tie_to_this_thread(&mut command).spawn()?.id())
}

/// Each killed child leaves its own children to us, whatever session they have moved to.
fn end_descendants(output: &mut Output) -> io::Result<()> {
    process::terminate_own_group()?;
    let asked = Instant::now();
    loop {
        match process::reap()? {
            Reaped::NoChildren => return Ok(()),
            Reaped::Child { .. } => continue,
            Reaped::AllRunning if asked.elapsed() > GRACE => process::kill_children()?,
            Reaped::AllRunning => {}
        }
        output.read_within(GLANCE / 4)?;
    }
}

fn failure(load: &Load, status: ExitStatus, tail: &str) -> Limitation {
    let ending = match status.code() {
        Some(code) => format!("it ended with status {code}"),
        None => format!("it was killed by signal {}", status.signal().unwrap_or_default()),
    };
    let fix = match (load, status.code()) {
        (Load::Command(_), Some(127)) => "install the program, or give its full path",
        (Load::Command(_), Some(_)) => {
            "try the command in `sh`; it must go on or end with status 0"
        }
        _ => "look in the kernel's log for the out-of-memory killer, and check `ulimit -a`",
    };
    limitation(if tail.is_empty() { ending } else { format!("{ending}: {tail}") }, fix)
}

/// What the load prints, of which only the end is kept.
struct Output {
    reader: PipeReader,
    writer: PipeWriter,
    last: Vec<u8>,
}

impl Output {
    fn new() -> io::Result<Self> {
        io::pipe().map(|(reader, writer)| Self { reader, writer, last: Vec::new() })
    }

    fn read_within(&mut self, timeout: Duration) -> io::Result<()> {
        let [printed] = process::readable([self.reader.as_fd()], timeout)?;
        if printed { self.read() } else { Ok(()) }
    }

    /// One read takes all that a pipe holds.
    fn read(&mut self) -> io::Result<()> {
        let mut buffer = [0; 64 * 1024];
        let len = self.reader.read(&mut buffer)?;
        self.last.extend(&buffer[len.saturating_sub(TAIL_BYTES)..len]);
        self.last.drain(..self.last.len().saturating_sub(TAIL_BYTES));
        Ok(())
    }

    fn tail(&self) -> String {
        let text = String::from_utf8_lossy(&self.last);
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        printable(&lines.join(" | ")).into_owned()
    }
}
