//! A mount of the kernel's trace file system that nobody else sees.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

/// The mount is attached to no folder, so it vanishes with the process however that ends.
pub struct TraceMount(OwnedFd);

impl TraceMount {
    /// Without `CAP_SYS_ADMIN`, uses the system's own mount if this user may enter it.
    pub fn open() -> io::Result<Self> {
        Self::private().or_else(|refusal| {
            let system = File::open("/sys/kernel/tracing").map(|folder| Self(folder.into()));
            system.ok().filter(|mount| mount.path().join("instances").is_dir()).ok_or(refusal)
        })
    }

    fn private() -> io::Result<Self> {
        let context = fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
        fsconfig_create(&context)?;
        Ok(Self(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?))
    }

    /// Valid in this process while `self` lives.
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// A reader that blocked would make the traced CPU send it wake-up interrupts.
pub fn open_without_blocking(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}
