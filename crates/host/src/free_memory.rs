//! How much memory this process could still take.

use std::path::Path;

use tactum_core::Bytes;

use crate::facts::memory_bytes;
use crate::machine::Machine;

pub fn now() -> Option<Bytes> {
    of(&Machine::live()).map(Bytes)
}

/// What one version of cgroups calls things.
struct Names {
    mount: &'static str,
    limits: &'static [&'static str],
    usage: &'static str,
    /// In `memory.stat`. The usage includes the page cache, which grows up to the limit and gives
    /// way to whoever needs the room.
    idle_cache: &'static str,
}

const VERSION_1: Names = Names {
    mount: "/sys/fs/cgroup/memory",
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    idle_cache: "total_inactive_file ",
};
const VERSION_2: Names = Names {
    mount: "/sys/fs/cgroup",
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    idle_cache: "inactive_file ",
};

/// The least of what the machine and each of our cgroups, in either version, have left.
pub fn of(machine: &Machine) -> Option<u64> {
    let mut free = memory_bytes(machine, "MemAvailable")?;
    for line in machine.read("/proc/self/cgroup").unwrap_or_default().lines() {
        let (names, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => (VERSION_2, group),
            [_, "memory", group] => (VERSION_1, group),
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let path = |file| format!("{}/{}/{file}", names.mount, group.display());
            let number = |file| machine.parse::<u64>(&path(file));
            let stat = machine.read(&path("memory.stat")).unwrap_or_default();
            let cache =
                stat.lines().find_map(|line| line.strip_prefix(names.idle_cache)?.parse().ok());
            let used = number(names.usage).unwrap_or(0).saturating_sub(cache.unwrap_or(0));
            for limit in names.limits.iter().copied().filter_map(number) {
                free = free.min(limit.saturating_sub(used));
            }
        }
    }
    Some(free)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_tightest_cgroup_limit_counts() {
        let root = tempfile::tempdir().unwrap();
        let after = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
            of(&Machine::at(root.path()))
        };
        assert_eq!(after("proc/meminfo", "MemFree: 5 kB\nMemAvailable:   8 kB\n"), Some(8192));
        after("proc/self/cgroup", "4:memory:/old\n0::/slice/unit\n");
        assert_eq!(after("sys/fs/cgroup/slice/unit/memory.max", "max\n"), Some(8192));
        assert_eq!(after("sys/fs/cgroup/slice/memory.high", "5000\n"), Some(5000));
        assert_eq!(after("sys/fs/cgroup/slice/memory.current", "1000\n"), Some(4000));
        let stat = "file 900\ninactive_file 600\nactive_file 300\n";
        assert_eq!(after("sys/fs/cgroup/slice/memory.stat", stat), Some(4600));
        assert_eq!(after("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n"), Some(3000));
        assert_eq!(after("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n"), Some(0));
        let stat = "inactive_file 5\ntotal_inactive_file 2000\n";
        assert_eq!(after("sys/fs/cgroup/memory/memory.stat", stat), Some(2000));
    }
}
