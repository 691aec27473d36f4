//! The cpuset partition that `tactum tune` makes, and the way into it and out again.
//!
//! Its CPUs are closed to every thread outside. It is a *threaded* cgroup, so a process of the
//! root cgroup can keep its real-time threads inside and all others out.

use std::fs::{self, File};
use std::io;

use tactum_core::CpuSet;

pub const ROOT: &str = "/sys/fs/cgroup";
pub const FOLDER: &str = "/sys/fs/cgroup/tactum";

/// Empty if there is no partition, or the kernel has declared it invalid.
pub fn cpus() -> CpuSet {
    let read = |file| fs::read_to_string(format!("{FOLDER}/{file}")).ok();
    let valid = read("cpuset.cpus.partition").filter(|state| state.trim() == "isolated");
    valid.and_then(|_| read("cpuset.cpus.effective")?.parse().ok()).unwrap_or_default()
}

/// The same, but empty too if this process may not move its threads there.
pub fn reachable_cpus() -> CpuSet {
    let may_move = || File::options().write(true).open(format!("{ROOT}/cgroup.procs")).is_ok();
    Some(cpus()).filter(|cpus| !cpus.is_empty() && may_move()).unwrap_or_default()
}

/// Moves a thread to the side that has `wanted`; 0 is the calling one. False if there is no
/// partition or the move was refused.
pub(crate) fn cross(thread: u32, wanted: &CpuSet) -> bool {
    let inside = cpus();
    if inside.is_empty() || wanted.is_empty() {
        return false;
    }
    let enters = wanted.without(&inside).is_empty();
    let side = if enters { FOLDER } else { ROOT };
    let go = || fs::write(format!("{side}/cgroup.threads"), thread.to_string());
    match go() {
        Err(error) if enters && thread == 0 && error.raw_os_error() == Some(libc::EOPNOTSUPP) => {
            join_the_root().and_then(|()| go()).is_ok()
        }
        outcome => outcome.is_ok(),
    }
}

/// Before Linux 6.2 a change of cpuset unpins every thread, so they are pinned again.
fn join_the_root() -> io::Result<()> {
    let placed = |task: fs::DirEntry| -> Option<(u32, CpuSet)> {
        let status = fs::read_to_string(task.path().join("status")).ok()?;
        let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?;
        Some((task.file_name().to_str()?.parse().ok()?, list.parse().ok()?))
    };
    let threads: Vec<_> = fs::read_dir("/proc/self/task")?.flatten().filter_map(placed).collect();
    fs::write(format!("{ROOT}/cgroup.procs"), "0")?;
    for (thread, cpus) in threads {
        // It may have ended since.
        let _ = crate::sched::confine(thread, &cpus);
    }
    Ok(())
}
