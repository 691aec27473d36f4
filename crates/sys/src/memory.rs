//! Keeping page faults out of the cycle.

use std::io;
use std::ptr::null_mut;

use rustix::mm::{self, MapFlags, MlockAllFlags, MlockFlags, ProtFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tactum_core::Bytes;

/// Locks all present and future memory of the process, if `needed` more bytes may be locked.
///
/// Under a lower limit the lock could succeed now and make an allocation abort the process later.
pub fn lock_all(needed: Bytes) -> io::Result<()> {
    let limit = getrlimit(Resource::Memlock);
    setrlimit(Resource::Memlock, Rlimit { current: limit.maximum, ..limit })?;
    try_locking(usize::try_from(needed.0).unwrap_or(usize::MAX))?;
    Ok(mm::mlockall(MlockAllFlags::CURRENT | MlockAllFlags::FUTURE)?)
}

/// Asks the kernel, because capabilities that a user namespace shows do not count here.
fn try_locking(length: usize) -> rustix::io::Result<()> {
    // SAFETY: the mapping is new, inaccessible, never backed by memory, and removed again.
    unsafe {
        let probe = mm::mmap_anonymous(null_mut(), length, ProtFlags::empty(), MapFlags::PRIVATE)?;
        let locked = mm::mlock_with(probe, length, MlockFlags::ONFAULT);
        mm::munmap(probe, length).and(locked)
    }
}

/// `RLIMIT_MEMLOCK`, unless it is unlimited.
pub fn lock_limit() -> Option<Bytes> {
    getrlimit(Resource::Memlock).current.map(Bytes)
}

/// Makes the allocator keep what is freed. Returning memory to the kernel would interrupt every
/// CPU that runs a thread of this process, the real-time ones included.
pub fn keep_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` only changes the allocator's strategy, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, -1);
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// While `work` runs, all but tiny blocks from `malloc` are zero, as they are in a new process.
pub(crate) fn with_clean_heap<T>(work: impl FnOnce() -> T) -> T {
    // New blocks are filled with the complement of this byte, unless it is 0.
    let perturb = |_byte| {
        #[cfg(target_env = "gnu")]
        // SAFETY: `mallopt` only changes the allocator's strategy, under the allocator's own lock.
        unsafe {
            libc::mallopt(libc::M_PERTURB, _byte);
        }
    };
    perturb(0xff);
    let outcome = work();
    perturb(0);
    outcome
}

/// Backs the code, data, heap and stacks of the process with memory now, as far as the kernel
/// can (Linux 5.14 on). This needs no privilege, and also undoes copy-on-write after a fork.
pub fn touch_all() {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    for line in String::from_utf8_lossy(&maps).lines() {
        let mut fields = line.split(['-', ' ']).map(|field| usize::from_str_radix(field, 16));
        let (Some(Ok(start)), Some(Ok(end))) = (fields.next(), fields.next()) else { continue };
        let advice = match line.split(' ').nth(1) {
            Some("rw-p") => libc::MADV_POPULATE_WRITE,
            Some("r--p" | "r-xp") => libc::MADV_POPULATE_READ,
            _ => continue,
        };
        // SAFETY: populating changes no content, and fails cleanly for a range that has gone.
        unsafe { libc::madvise(std::ptr::without_provenance_mut(start), end - start, advice) };
    }
}
