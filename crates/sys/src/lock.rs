//! Numbered locks that every process on the machine can see.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// Each lock is an advisory lock on one byte of `/dev/zero`. Every user can open that, it is the
/// same file in every network namespace, nothing is left behind, and the kernel releases the
/// locks however their holder ends. No call blocks or allocates.
pub struct MachineLocks(File);

/// Far from any offset that another program would lock.
const FIRST_BYTE: libc::off_t = 0x7461_6374;

impl MachineLocks {
    /// Each value is a holder of its own, also within one process.
    pub fn open() -> io::Result<Self> {
        File::options().read(true).write(true).open("/dev/zero").map(Self)
    }

    pub fn try_take(&self, number: usize) -> bool {
        self.request(libc::F_OFD_SETLK, libc::F_WRLCK, number).is_some()
    }

    pub fn release(&self, number: usize) {
        self.request(libc::F_OFD_SETLK, libc::F_UNLCK, number);
    }

    /// False also if the kernel will not say.
    pub fn is_free_of_others(&self, number: usize) -> bool {
        self.request(libc::F_OFD_GETLK, libc::F_WRLCK, number) == Some(libc::F_UNLCK)
    }

    fn request(
        &self,
        command: libc::c_int,
        kind: libc::c_int,
        number: usize,
    ) -> Option<libc::c_int> {
        // SAFETY: `flock` holds only integers, so zeroes are valid.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        lock.l_type = kind as _;
        lock.l_whence = libc::SEEK_SET as _;
        lock.l_start = FIRST_BYTE + number as libc::off_t;
        lock.l_len = 1;
        // SAFETY: both commands take a pointer to a `flock`, which outlives the call.
        let returned = unsafe { libc::fcntl(self.0.as_raw_fd(), command, &raw mut lock) };
        (returned == 0).then_some(lock.l_type.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_has_one_holder_and_ends_with_it() {
        let number = 1_000_000 + std::process::id() as usize;
        let (first, second) = (MachineLocks::open().unwrap(), MachineLocks::open().unwrap());
        assert!(first.try_take(number));
        assert!(first.is_free_of_others(number));
        assert!(!second.is_free_of_others(number));
        assert!(!second.try_take(number));
        drop(first);
        tactum_testkit::eventually("the lock is free", || second.try_take(number));
    }
}
