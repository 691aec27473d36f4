//! Memory straight from the kernel: private pages, and counters that processes share.

use std::ffi::c_void;
use std::fs::File;
use std::ops::{Deref, DerefMut};
use std::os::fd::AsFd;
use std::sync::atomic::AtomicU64;
use std::{io, ptr, slice};

use rustix::fs::{MemfdFlags, SealFlags};
use rustix::mm::{self, MapFlags, ProtFlags};

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

#[derive(Debug)]
pub(crate) struct Mapping {
    start: *mut c_void,
    len: usize,
}

impl Mapping {
    /// A ring that a socket shares with the kernel, or a device's registers.
    pub(crate) fn of_file(file: impl AsFd, offset: u64, len: usize) -> io::Result<Self> {
        let flags = MapFlags::SHARED | MapFlags::POPULATE;
        // SAFETY: the kernel picks an address that is not in use.
        let start = unsafe { mm::mmap(ptr::null_mut(), len, READ_WRITE, flags, file, offset) }?;
        Ok(Self { start, len })
    }

    /// Pages to lend to the kernel. They are shared, or a fork would part us from them.
    pub(crate) fn to_lend(len: usize) -> io::Result<Self> {
        let flags = MapFlags::SHARED | MapFlags::POPULATE;
        // SAFETY: the kernel picks an address that is not in use.
        let start = unsafe { mm::mmap_anonymous(ptr::null_mut(), len, READ_WRITE, flags) }?;
        Ok(Self { start, len })
    }

    #[inline]
    pub(crate) fn at<T>(&self, offset: usize) -> *mut T {
        self.start.wrapping_byte_add(offset).cast()
    }
}

// SAFETY: a mapping belongs to no thread, and its owners hand out references by the usual rules.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: we mapped exactly this range, and no reference into it outlives its owner.
        let _ = unsafe { mm::munmap(self.start, self.len) };
    }
}

/// Zeroed pages that each fault on their first touch and return to the kernel when dropped,
/// neither of which an allocator promises.
#[derive(Debug)]
pub struct FreshPages(Mapping);

impl FreshPages {
    pub fn new(len: usize) -> io::Result<Self> {
        // SAFETY: the kernel picks an address that is not in use.
        let start =
            unsafe { mm::mmap_anonymous(ptr::null_mut(), len, READ_WRITE, MapFlags::PRIVATE) }?;
        Ok(Self(Mapping { start, len }))
    }
}

impl Deref for FreshPages {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the range is mapped, initialised and ours alone.
        unsafe { slice::from_raw_parts(self.0.start.cast(), self.0.len) }
    }
}

impl DerefMut for FreshPages {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.0.start.cast(), self.0.len) }
    }
}

/// Atomic words, zero at first, that every process holding their nameless file can reach.
#[derive(Debug)]
pub struct SharedWords {
    file: File,
    mapping: Mapping,
}

impl SharedWords {
    pub fn create(count: usize) -> io::Result<Self> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = File::from(rustix::fs::memfd_create(c"tactum-shared", flags)?);
        file.set_len((count * size_of::<AtomicU64>()) as u64)?;
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK)?;
        Self::open(file, count)
    }

    /// Refuses any file but one from [`Self::create`] with the same count.
    pub fn open(file: File, count: usize) -> io::Result<Self> {
        let len = count * size_of::<AtomicU64>();
        let sealed = rustix::fs::fcntl_get_seals(&file)?.contains(SealFlags::SHRINK);
        if !sealed || file.metadata()?.len() != len as u64 {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        // SAFETY: the kernel picks an address that is not in use.
        let start =
            unsafe { mm::mmap(ptr::null_mut(), len, READ_WRITE, MapFlags::SHARED, &file, 0) }?;
        Ok(Self { file, mapping: Mapping { start, len } })
    }

    /// The file, to hand to a child.
    pub fn share(&self) -> io::Result<File> {
        self.file.try_clone()
    }
}

impl Deref for SharedWords {
    type Target = [AtomicU64];

    fn deref(&self) -> &[AtomicU64] {
        let count = self.mapping.len / size_of::<AtomicU64>();
        // SAFETY: the range is page-aligned, the seal keeps it backed, and all access is atomic.
        unsafe { slice::from_raw_parts(self.mapping.start.cast(), count) }
    }
}
