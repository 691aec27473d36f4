//! Thrashes caches, TLBs and page tables, without bringing the machine near to swapping.

use std::fs;
use std::hint::black_box;
use std::path::Path;

use tactum_sys::mapping::FreshPages;

use super::{Board, Failure, Job, Noise, cannot, in_threads, limitation, pin};

const CHUNK: usize = 1 << 20;
const CACHE_LINE: usize = 64;
const SCATTERED_WRITES: usize = 4096;
/// Far beyond any CPU's share of cache. More would only take longer to fill and to give back.
const MAX_PER_CPU: u64 = 256 << 20;

pub(super) fn run(job: &Job, board: &Board) -> Failure {
    // Should memory run out all the same, the kernel is to pick us. Without that we still work.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    let free = free_memory(Path::new("/")).ok_or_else(|| {
        limitation("cannot read how much memory is free", "make /proc/meminfo readable")
    })?;
    let (threads, chunks) = layout(free, job.cpus.len()).ok_or_else(|| {
        let cause = format!("only {} KiB of memory are free", free >> 10);
        limitation(cause, "free some memory, or raise the cgroup's limit")
    })?;
    in_threads(board, threads, |number| {
        pin(job, number)?;
        let (mut noise, mut held) = (Noise::new(number), Vec::with_capacity(chunks));
        loop {
            if held.len() == chunks {
                held.swap_remove(noise.below(chunks));
            }
            let mut fresh = FreshPages::new(CHUNK).map_err(cannot("map memory"))?;
            fresh.fill(noise.next() as u8);
            held.push(fresh);
            for _ in 0..SCATTERED_WRITES {
                let chunk = noise.below(held.len());
                held[chunk][noise.below(CHUNK)] ^= 1;
            }
            black_box(&mut held);
            board.add((CHUNK + SCATTERED_WRITES * CACHE_LINE) as u64);
        }
    })
}

/// The number of threads, and the chunks that each may hold.
fn layout(free: u64, cpus: usize) -> Option<(usize, usize)> {
    // A 32-bit process has little address space, however much memory is free.
    let bytes = (free / 4).min(MAX_PER_CPU * cpus as u64).min(usize::MAX as u64 / 4);
    let chunks = bytes as usize / CHUNK;
    let threads = cpus.min(chunks);
    Some((threads, chunks.checked_div(threads)?))
}

/// The least of what the machine and each of our cgroups, in either version, have left.
fn free_memory(root: &Path) -> Option<u64> {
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
    fn it_takes_a_quarter_at_most() {
        assert_eq!(layout(400 << 20, 2), Some((2, 50)));
        assert_eq!(layout(64 << 30, 2), Some((2, 256)));
        assert_eq!(layout(13 << 20, 64), Some((3, 1)));
        assert_eq!(layout(3 << 20, 2), None);
    }

    #[test]
    fn the_tightest_cgroup_limit_counts() {
        let root = tempfile::tempdir().unwrap();
        let after = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
            free_memory(root.path())
        };
        assert_eq!(after("proc/meminfo", "MemFree: 5 kB\nMemAvailable:   8 kB\n"), Some(8192));
        after("proc/self/cgroup", "4:memory:/old\n0::/slice/unit\n");
        assert_eq!(after("sys/fs/cgroup/slice/unit/memory.max", "max\n"), Some(8192));
        assert_eq!(after("sys/fs/cgroup/slice/memory.high", "5000\n"), Some(5000));
        assert_eq!(after("sys/fs/cgroup/slice/memory.current", "1000\n"), Some(4000));
        assert_eq!(after("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n"), Some(3000));
    }
}
