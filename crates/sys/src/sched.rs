//! Where and under which policy the calling thread runs.

use std::io;
use std::num::NonZeroU64;

use rustix::process::{Resource, Rlimit, getrlimit, setpriority_process, setrlimit};
use tactum_core::{CpuSet, Nanos};

use crate::{checked, partition};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Other,
    Fifo {
        priority: u8,
    },
    RoundRobin {
        priority: u8,
    },
    /// The thread may use `runtime` of CPU time in each `period`.
    Deadline {
        runtime: Nanos,
        period: Nanos,
    },
}

impl Policy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Other => "other",
            Self::Fifo { .. } => "fifo",
            Self::RoundRobin { .. } => "rr",
            Self::Deadline { .. } => "deadline",
        }
    }

    pub fn priority(self) -> Option<u8> {
        match self {
            Self::Fifo { priority } | Self::RoundRobin { priority } => Some(priority),
            Self::Other | Self::Deadline { .. } => None,
        }
    }

    pub fn is_realtime(self) -> bool {
        self != Self::Other
    }
}

/// The first version of the kernel's `struct sched_attr`.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    runtime: u64,
    deadline: u64,
    period: u64,
}

pub fn set_policy(policy: Policy) -> io::Result<()> {
    let mut attributes = Attributes {
        size: size_of::<Attributes>() as u32,
        // The call sets the nice value too, and lowering that would need a privilege.
        nice: rustix::process::getpriority_process(None)?,
        priority: policy.priority().unwrap_or(0).into(),
        ..Attributes::default()
    };
    attributes.policy = match policy {
        Policy::Other => libc::SCHED_OTHER,
        Policy::Fifo { .. } => libc::SCHED_FIFO,
        Policy::RoundRobin { .. } => libc::SCHED_RR,
        Policy::Deadline { runtime, period } => {
            attributes.runtime = runtime.0.unsigned_abs();
            attributes.deadline = period.0.unsigned_abs();
            attributes.period = period.0.unsigned_abs();
            libc::SCHED_DEADLINE
        }
    } as u32;
    // SAFETY: `attributes` outlives the call and states its own size.
    checked(unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw mut attributes, 0) }).map(drop)
}

/// Moves a thread that has a real-time priority to another, and returns the old one. Any other
/// thread is left as it is.
pub fn change_priority(priority: u8) -> io::Result<Option<u8>> {
    let mut old: libc::c_int = 0;
    // SAFETY: `sched_param` is one `int` to the kernel, and `old` outlives the call.
    checked(unsafe { libc::syscall(libc::SYS_sched_getparam, 0, &raw mut old) })?;
    let new = libc::c_int::from(priority);
    if old != 0 && old != new {
        // SAFETY: as above.
        checked(unsafe { libc::syscall(libc::SYS_sched_setparam, 0, &raw const new) })?;
    }
    Ok((old != 0).then_some(old as u8))
}

/// The highest real-time priority that this process may take without `CAP_SYS_NICE`.
pub fn priority_limit() -> u8 {
    getrlimit(Resource::Rtprio).current.map_or(99, |limit| limit.min(99) as u8)
}

/// Raises `RLIMIT_RTTIME` as far as is allowed, and returns what remains of it. The kernel kills
/// a process whose real-time thread runs for that long without sleeping.
pub fn lift_run_time_limit() -> Option<Nanos> {
    let hard = getrlimit(Resource::Rttime).maximum;
    let _ = setrlimit(Resource::Rttime, Rlimit { current: hard, maximum: hard });
    let micros = getrlimit(Resource::Rttime).current?;
    Some(Nanos(i64::try_from(micros).unwrap_or(i64::MAX).saturating_mul(1000)))
}

/// From now on the calling thread runs only when nothing else wants its CPU.
pub fn yield_to_all() -> io::Result<()> {
    set_policy_of(0, libc::SCHED_IDLE as u8, 0)
}

pub fn set_nice(nice: i32) -> io::Result<()> {
    Ok(setpriority_process(None, nice)?)
}

/// Without this, the kernel may wake an ordinary thread 50 µs late to save power. A thread
/// that gives up a real-time policy gets that slack back.
pub fn remove_timer_slack() -> io::Result<()> {
    Ok(rustix::thread::set_current_timer_slack(Some(NonZeroU64::MIN))?)
}

const WORD: usize = libc::c_ulong::BITS as usize;
/// Wider than libc's `cpu_set_t`, which ends at CPU 1023.
type Mask = [libc::c_ulong; CpuSet::LIMIT / WORD];

pub fn affinity() -> io::Result<CpuSet> {
    let mut mask: Mask = [0; _];
    let size = size_of::<Mask>();
    // SAFETY: the kernel writes at most `size` bytes into `mask`.
    checked(unsafe { libc::syscall(libc::SYS_sched_getaffinity, 0, size, &raw mut mask) })?;
    Ok((0..CpuSet::LIMIT).filter(|cpu| mask[cpu / WORD] >> (cpu % WORD) & 1 == 1).collect())
}

pub fn set_affinity(cpus: &CpuSet) -> io::Result<()> {
    set_affinity_of(0, cpus)
}

/// `policy` is the kernel's number. The nice value stays as it is.
pub fn set_policy_of(thread: u32, policy: u8, priority: u8) -> io::Result<()> {
    let (policy, priority) = (libc::c_int::from(policy), libc::c_int::from(priority));
    // SAFETY: the kernel's `sched_param` is one integer, which outlives the call.
    checked(unsafe {
        libc::syscall(libc::SYS_sched_setscheduler, thread, policy, &raw const priority)
    })
    .map(drop)
}

/// Where that is allowed, the thread enters or leaves the [`partition`] to get there.
pub fn set_affinity_of(thread: u32, cpus: &CpuSet) -> io::Result<()> {
    confine(thread, cpus).or_else(|error| {
        let is_closed = error.raw_os_error() == Some(libc::EINVAL);
        if is_closed && partition::cross(thread, cpus) { confine(thread, cpus) } else { Err(error) }
    })
}

pub(crate) fn confine(thread: u32, cpus: &CpuSet) -> io::Result<()> {
    let mut mask: Mask = [0; _];
    for cpu in cpus.iter().filter(|&cpu| cpu < CpuSet::LIMIT) {
        mask[cpu / WORD] |= 1 << (cpu % WORD);
    }
    let size = size_of::<Mask>();
    // SAFETY: the kernel reads at most `size` bytes from `mask`.
    checked(unsafe { libc::syscall(libc::SYS_sched_setaffinity, thread, size, &raw const mask) })
        .map(drop)
}

/// Answered without entering the kernel on the common architectures.
pub fn current_cpu() -> usize {
    rustix::thread::sched_getcpu()
}

/// The id by which the kernel and `/proc` know the calling thread.
pub fn thread_id() -> i32 {
    rustix::thread::gettid().as_raw_nonzero().get()
}

/// What the calling thread has undergone so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub page_faults: u64,
    /// Times that it gave up the CPU to sleep or to wait for a lock.
    pub blocked: u64,
}

pub fn thread_usage() -> Usage {
    // SAFETY: `rusage` holds only integers, so zeroes are valid, and the call only fills it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage);
        usage
    };
    Usage {
        page_faults: (usage.ru_minflt + usage.ru_majflt) as u64,
        blocked: usage.ru_nvcsw as u64,
    }
}
