//! How much memory this process could still take.

use std::fs;
use std::path::Path;

use tactum_core::Bytes;

pub fn now() -> Option<Bytes> {
    under(Path::new("/")).map(Bytes)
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
    mount: "memory",
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    idle_cache: "total_inactive_file ",
};
const VERSION_2: Names = Names {
    mount: "",
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    idle_cache: "inactive_file ",
};

/// The least of what the machine and each of our cgroups, in either version, have left.
pub fn under(root: &Path) -> Option<u64> {
    let meminfo = fs::read_to_string(root.join("proc/meminfo")).ok()?;
    let available = meminfo.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let mut free = available.split_whitespace().next()?.parse::<u64>().ok()?.saturating_mul(1024);
    for line in fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let (names, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => (VERSION_2, group),
            [_, "memory", group] => (VERSION_1, group),
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let folder = root.join("sys/fs/cgroup").join(names.mount).join(group);
            let number =
                |name| fs::read_to_string(folder.join(name)).ok()?.trim().parse::<u64>().ok();
            let stat = fs::read_to_string(folder.join("memory.stat")).unwrap_or_default();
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
    use super::*;

    #[test]
    fn the_tightest_cgroup_limit_counts() {
        let root = tempfile::tempdir().unwrap();
        let after = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
            under(root.path())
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
