//! Starting, watching and ending trees of processes.

use std::ffi::CString;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;
use std::{fs, io};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, WaitOptions};

/// Names the calling thread, and the threads and forks that it starts, in `ps` and in traces.
/// The kernel keeps 15 bytes.
pub fn set_task_name(name: &str) -> io::Result<()> {
    Ok(rustix::thread::set_name(&CString::new(name)?)?)
}

/// Raises the limit on open files to `wanted`, as far as the hard limit goes.
pub fn allow_descriptors(wanted: u64) {
    let limit = process::getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < wanted) {
        let current = Some(limit.maximum.map_or(wanted, |most| most.min(wanted)));
        let _ = process::setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}

/// Makes this process the keeper of all that it starts. It leads a session without a terminal,
/// inherits every orphan among its descendants, and outlives signals sent to its whole group.
pub fn become_keeper() -> io::Result<()> {
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the handler does nothing. Unlike ignoring the signal, it does not survive exec.
        unsafe { signal_hook::low_level::register(signal, || ()) }?;
    }
    let mut none = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before `sigprocmask` reads it, and the default
    // action is no handler. Whoever started us may have ignored SIGCHLD, which hides exit statuses.
    unsafe {
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
    Ok(())
}

/// Has the kernel kill the command when the thread that spawns it ends.
/// Spawning then forks, so this is not for a process with real-time threads.
pub fn tie_to_this_thread(command: &mut Command) -> &mut Command {
    let parent = process::getpid();
    // SAFETY: the closure makes two system calls and allocates nothing.
    unsafe { command.pre_exec(move || die_with(parent)) }
}

/// Takes CAP_SYS_TIME from the command for good, so that it cannot set the system clock.
pub fn forbid_setting_time(command: &mut Command) -> &mut Command {
    use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};
    let forbid = || {
        let mut sets = capabilities(None)?;
        for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
            set.remove(CapabilitySet::SYS_TIME);
        }
        set_capabilities(None, sets)?;
        // Otherwise root would get it back with the next program.
        Ok(set_no_new_privs(true)?)
    };
    // SAFETY: the closure makes three system calls and allocates nothing.
    unsafe { command.pre_exec(forbid) }
}

fn die_with(parent: Pid) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // It may have died before we asked.
    if process::getppid() == Some(parent) { Ok(()) } else { Err(Errno::SRCH.into()) }
}

/// Runs `body` in a copy of this process that dies with it. Refused if there are other threads.
pub fn fork(body: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    if fs::read_dir("/proc/self/task")?.count() != 1 {
        return Err(io::Error::other("a process with several threads cannot fork safely"));
    }
    let parent = process::getpid();
    // SAFETY: this is the only thread, so the child inherits no lock that another one holds.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            let outcome = catch_unwind(AssertUnwindSafe(|| die_with(parent).and_then(|()| body())));
            // SAFETY: `_exit` runs none of the parent's clean-up.
            unsafe { libc::_exit(if matches!(outcome, Ok(Ok(()))) { 0 } else { 1 }) }
        }
        _ => Ok(()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaped {
    Child { id: u32, status: ExitStatus },
    AllRunning,
    NoChildren,
}

/// Collects any one child that has ended, without waiting.
pub fn reap() -> io::Result<Reaped> {
    match process::wait(WaitOptions::NOHANG) {
        Ok(Some((id, status))) => Ok(Reaped::Child {
            id: id.as_raw_nonzero().get() as u32,
            status: ExitStatus::from_raw(status.as_raw()),
        }),
        Ok(None) => Ok(Reaped::AllRunning),
        Err(Errno::CHILD) => Ok(Reaped::NoChildren),
        Err(error) => Err(error.into()),
    }
}

/// Waits until any one child ends.
pub fn wait_for_any_child() -> io::Result<ExitStatus> {
    let (_, status) = retry_on_intr(|| process::wait(WaitOptions::empty()))?.ok_or(Errno::CHILD)?;
    Ok(ExitStatus::from_raw(status.as_raw()))
}

/// Unlike `Child::try_wait` this does not collect the child, so its id cannot be given to another.
pub fn has_ended(child: &Child) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(process::waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(None))
}

/// Kills the process group that `leader` leads. Call it before the leader is collected.
pub fn kill_group(leader: &Child) -> io::Result<()> {
    Ok(process::kill_process_group(Pid::from_child(leader), Signal::KILL)?)
}

/// Sends SIGTERM to our own process group. Only for a process that called [`become_keeper`].
pub fn terminate_own_group() -> io::Result<()> {
    Ok(process::kill_process_group(process::getpid(), Signal::TERM)?)
}

/// Kills our parent, unless that is no longer the process with this id.
pub fn kill_parent(id: u32) -> io::Result<()> {
    match process::getppid().filter(|parent| parent.as_raw_nonzero().get() as u32 == id) {
        Some(parent) => Ok(process::kill_process(parent, Signal::KILL)?),
        None => Ok(()),
    }
}

/// Kills our direct children. Only their ids are certain not to be reused meanwhile.
pub fn kill_children() -> io::Result<()> {
    for child in running()?.iter().filter(|entry| entry.parent == std::process::id()) {
        if let Some(id) = Pid::from_raw(child.id as i32) {
            // One that has changed its user is out of reach, which must not spare the others.
            let _ = process::kill_process(id, Signal::KILL);
        }
    }
    Ok(())
}

/// The CPU time of everything below `root`, running or collected, to the clock tick.
pub fn cpu_time_below(root: u32) -> io::Result<Duration> {
    let mut rest = running()?;
    let mut ticks = rest.iter().find(|entry| entry.id == root).map_or(0, |root| root.collected);
    let mut parents = vec![root];
    while let Some(parent) = parents.pop() {
        for child in rest.extract_if(.., |entry| entry.parent == parent) {
            ticks += child.own + child.collected;
            parents.push(child.id);
        }
    }
    Ok(Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()))
}

/// Waits until a read from one of the descriptors would not block, and says which.
pub fn readable<const N: usize>(
    descriptors: [BorrowedFd; N],
    timeout: Duration,
) -> io::Result<[bool; N]> {
    let mut polled = descriptors.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
    let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
    retry_on_intr(|| rustix::event::poll(&mut polled, Some(&timeout)))?;
    Ok(polled.map(|polled| !polled.revents().is_empty()))
}

/// A process, from `/proc/ID/stat`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    id: u32,
    parent: u32,
    /// Clock ticks of CPU time.
    own: u64,
    /// The same, of the children that it has collected.
    collected: u64,
}

impl Entry {
    pub(crate) fn parse(id: u32, stat: &[u8]) -> Option<Self> {
        // The name in front may hold anything, even brackets.
        let fields: Vec<&str> = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?)
            .ok()?
            .split_whitespace()
            .collect();
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        let sum = |user, system| field(user)?.checked_add(field(system)?);
        let (own, collected) = (sum(14, 15)?, sum(16, 17)?);
        Some(Self { id, parent: field(4)? as u32, own, collected })
    }
}

fn running() -> io::Result<Vec<Entry>> {
    let entry = |folder: fs::DirEntry| {
        let id = folder.file_name().to_str()?.parse().ok()?;
        Entry::parse(id, &fs::read(folder.path().join("stat")).ok()?)
    };
    Ok(fs::read_dir("/proc")?.flatten().filter_map(entry).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_name_cannot_shift_the_fields() {
        let stat = b"7 (a) S 1 (\xff) R 5 7 7 0 -1 4194304 90 0 0 0 11 12 13 14 20 0 1 0";
        assert_eq!(Entry::parse(7, stat), Some(Entry { id: 7, parent: 5, own: 23, collected: 27 }));
        assert_eq!(Entry::parse(7, b"7 (a) R 5"), None);
    }

    #[test]
    fn forking_beside_another_thread_is_refused() {
        let refusal = std::thread::spawn(|| fork(|| Ok(()))).join().unwrap().unwrap_err();
        assert!(refusal.to_string().contains("several threads"));
    }
}
