//! How much memory this process could still take.

use std::fs;
use std::path::Path;

use tactum_core::Bytes;

pub fn now() -> Option<Bytes> {
    under(Path::new("/")).map(Bytes)
}

/// The least of what the machine and each of our cgroups, in either version, have left.
fn under(root: &Path) -> Option<u64> {
    let meminfo = fs::read_to_string(root.join("proc/meminfo")).ok()?;
    let available = meminfo.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let mut free = available.split_whitespace().next()?.parse::<u64>().ok()? * 1024;
    for line in fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let (mount, limits, usage, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("", &["memory.max", "memory.high"][..], "memory.current", group),
            [_, "memory", group] => {
                ("memory", &["memory.limit_in_bytes"][..], "memory.usage_in_bytes", group)
            }
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let folder = root.join("sys/fs/cgroup").join(mount).join(group);
            let number =
                |name| fs::read_to_string(folder.join(name)).ok()?.trim().parse::<u64>().ok();
            for limit in limits.iter().copied().filter_map(number) {
                free = free.min(limit.saturating_sub(number(usage).unwrap_or(0)));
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
        assert_eq!(after("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n"), Some(3000));
    }
}
