//! What lies behind a folder, and how to reach it past the page cache.

use std::fs::File;
use std::io;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Volume {
    /// Bytes that an ordinary user may still write.
    pub free: u64,
    /// Files there never reach a device.
    pub in_memory: bool,
}

impl Volume {
    pub fn of(folder: &Path) -> io::Result<Self> {
        const TMPFS: u32 = 0x0102_1994;
        const RAMFS: u32 = 0x8584_58f6;
        let space = rustix::fs::statvfs(folder)?;
        Ok(Self {
            free: space.f_bavail.saturating_mul(space.f_frsize),
            in_memory: matches!(rustix::fs::statfs(folder)?.f_type as u32, TMPFS | RAMFS),
        })
    }
}

/// Drops the file's clean pages from the cache, so that the next read goes to the device.
/// Unlike `O_DIRECT`, this works on every file system.
pub fn forget_cached(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?)
}
