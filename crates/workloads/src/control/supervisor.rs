//! The process that makes a loop's real outputs safe if the loop hangs or dies.
//!
//! It is this program again, so it knows the same types of devices. Over its standard input it gets
//! the loop file's text, the [`Watch`] and the devices' descriptors. That socket closes when the
//! loop's process ends, however it ends.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use tactum_control::file::{Loop, Origin};
use tactum_control::runtime::{Rescue, Watch};
use tactum_control::{Problem, Registry};
use tactum_core::{Bytes, Nanos};
use tactum_sys::sched::{self, Policy};
use tactum_sys::{handover, memory, process, signal};

/// The program's `main` must call [`supervisor_main`] if this is its first argument.
pub const SUPERVISOR_ARGUMENT: &str = "__supervise-loop";

/// A thread hangs if this many looks in a row find no new cycle. Counting looks rather than time
/// keeps a pause of the whole machine from being blamed on the loop.
const LOOKS: i64 = 4;
/// A dead process's devices may take a moment to become free.
const RETRY_FOR: Duration = Duration::from_secs(2);
const BETWEEN_TRIES: Duration = Duration::from_millis(20);
/// Longer than any device waits for its network.
const BLOCKED: Duration = Duration::from_secs(5);
const TIME_TO_SPEAK: Duration = Duration::from_secs(1);

/// Dropping it ends the process, which first makes safe what the loop has not.
pub struct Supervisor {
    channel: UnixStream,
    child: Child,
}

impl Supervisor {
    /// Returns once it is watching.
    pub fn start(plan: &Loop, watch: &Watch, lent: &[(usize, OwnedFd)]) -> io::Result<Self> {
        let (origin, (channel, theirs)) = (plan.origin(), UnixStream::pair()?);
        let child = Command::new("/proc/self/exe")
            .arg0("tactum")
            .arg(SUPERVISOR_ARGUMENT)
            .arg(&*origin.path)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            // What stops or kills a shell's job must spare it.
            .process_group(0)
            .spawn()?;
        let mut supervisor = Self { channel, child };
        let channel = &mut supervisor.channel;
        let head = [plan.threads[0].period.0 as usize, origin.text.len(), lent.len()];
        channel.write_all(head.map(|number| (number as u64).to_ne_bytes()).as_flattened())?;
        channel.write_all(origin.text.as_bytes())?;
        let shared = watch.share()?;
        for (part, descriptor) in
            [(0, shared.as_fd())].into_iter().chain(lent.iter().map(|it| (it.0, it.1.as_fd())))
        {
            handover::send(channel.as_fd(), &(part as u64).to_ne_bytes(), Some(descriptor))?;
        }
        channel.read_exact(&mut [0])?;
        Ok(supervisor)
    }

    pub fn has_died(&self) -> bool {
        process::has_ended(&self.child)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = self.channel.shutdown(Shutdown::Write);
        let _ = self.child.wait();
    }
}

/// `arguments` follow [`SUPERVISOR_ARGUMENT`].
pub fn supervisor_main(arguments: &[OsString], registry: &Registry) -> ExitCode {
    // A service manager signals all processes at once, and this one must be the last to go.
    signal::block_in_this_thread();
    let _ = process::set_task_name("tactum-watch");
    match supervise(Path::new(arguments.first().map_or("".as_ref(), OsString::as_os_str)), registry)
    {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) => say(&format!("error: the supervisor cannot work: {error}")),
    }
    ExitCode::FAILURE
}

/// A terminal or pipe that takes nothing must not end the watch.
fn say(words: &str) {
    let (line, (said, done)) = (format!("{words}\n"), mpsc::channel());
    in_the_background(move || drop(said.send(io::stderr().write_all(line.as_bytes()))));
    let _ = done.recv_timeout(TIME_TO_SPEAK);
}

/// Whether the outputs are safe in the end.
fn supervise(path: &Path, registry: &Registry) -> io::Result<bool> {
    let (parent, mut channel) =
        (parent_id(), UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    let mut head = [[0; 8]; 3];
    channel.read_exact(head.as_flattened_mut())?;
    let [cycle, length, lent] = head.map(u64::from_ne_bytes);
    let mut text = String::new();
    (&mut channel).take(length).read_to_string(&mut text)?;
    let origin = Origin { path: path.into(), text, cycle: Some(Nanos(cycle as i64)) };
    let plan = Loop::read(origin, registry).map_err(io::Error::other)?;
    let mut rescue = Rescue::new(&plan).map_err(io::Error::other)?;
    let watch = Watch::open(receive(&channel)?.1.into(), &plan)?;
    for _ in 0..lent {
        let (part, descriptor) = receive(&channel)?;
        rescue.keep(part, descriptor);
    }
    // It must get a CPU even from a loop that spins. It only ever runs for microseconds.
    let priorities = [99, sched::priority_limit()];
    let _ =
        priorities.iter().find(|&&priority| sched::set_policy(Policy::Fifo { priority }).is_ok());
    let _ = memory::lock_all(Bytes(16 << 20));
    memory::touch_all();
    channel.write_all(&[1])?;

    let timeouts: Vec<_> =
        plan.threads.iter().map(|it| plan.policy.hang_timeout(it.period)).collect();
    let between_looks = timeouts.iter().min().copied().unwrap_or_default() / LOOKS;
    let mut seen = vec![(None, Nanos::ZERO); timeouts.len()];
    while process::readable([channel.as_fd()], between_looks.into())? == [false] {
        for (thread, (beats, silence)) in seen.iter_mut().enumerate() {
            let now = watch.beats(thread).filter(|beats| *beats > 0);
            let was_in_time = *silence < timeouts[thread];
            *silence =
                if now.is_some() && now == *beats { *silence + between_looks } else { Nanos::ZERO };
            *beats = now;
            if was_in_time && *silence >= timeouts[thread] {
                watch.raise_alarm(thread);
                let (name, timeout) = (&plan.threads[thread].name, timeouts[thread]);
                let outcome = match make_safe(&rescue, &watch, parent).is_empty() {
                    true => "the outputs are safe",
                    false => process::kill_parent(parent)
                        .map(|()| "it is killed, to free its devices")?,
                };
                say(&format!(
                    "supervisor: the thread {name} has run no cycle for {timeout}; {outcome}"
                ));
            }
        }
    }
    Ok((0..timeouts.len()).all(|thread| watch.beats(thread).is_none())
        || after_death(&rescue, &watch, parent))
}

fn receive(channel: &UnixStream) -> io::Result<(usize, OwnedFd)> {
    let mut part = [0; 8];
    match handover::receive(channel.as_fd(), &mut part)? {
        (8, Some(descriptor)) => Ok((u64::from_ne_bytes(part) as usize, descriptor)),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

fn after_death(rescue: &Rescue<'_>, watch: &Watch, parent: u32) -> bool {
    let began = Instant::now();
    loop {
        let failures = make_safe(rescue, watch, parent);
        if failures.is_empty() {
            say("supervisor: the loop has died; the outputs are safe");
            return true;
        }
        if began.elapsed() > RETRY_FOR {
            for (device, problem) in &failures {
                say(&format!(
                    "error: the loop has died, and {device} could NOT be made safe: {problem}"
                ));
            }
            return false;
        }
        std::thread::sleep(BETWEEN_TRIES);
    }
}

/// A device that blocks may be waiting for the loop, which is then killed. If it blocks although
/// the loop is dead, this process ends.
fn make_safe<'a>(rescue: &'a Rescue<'_>, watch: &Watch, parent: u32) -> Vec<(&'a str, Problem)> {
    let (_working, done) = mpsc::channel::<()>();
    in_the_background(move || {
        while done.recv_timeout(BLOCKED) == Err(RecvTimeoutError::Timeout) {
            if parent_id() != parent {
                say("error: the loop has died, and a device that blocks could NOT be made safe");
                std::process::exit(1);
            }
            let _ = process::kill_parent(parent);
        }
    });
    rescue.make_safe(watch)
}

fn in_the_background(work: impl FnOnce() + Send + 'static) {
    let _ = std::thread::Builder::new().stack_size(128 << 10).spawn(work);
}
