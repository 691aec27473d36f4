//! Waking a socket thread from real-time threads, with few system calls.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::time::Duration;

use tactum_sys::bell::Bell;

/// A thread that has just had news looks again after this long, and is not woken meanwhile.
pub(super) const NAP: Duration = Duration::from_millis(1);

pub(super) struct Waker {
    asleep: AtomicBool,
    bell: Bell,
}

impl Waker {
    pub fn new() -> io::Result<Self> {
        Ok(Self { asleep: AtomicBool::new(false), bell: Bell::new()? })
    }

    /// Call it after leaving the news where the thread will look.
    pub fn wake(&self) {
        fence(SeqCst); // Pairs with the fence in `fall_asleep`.
        if self.asleep.load(Relaxed) && self.asleep.swap(false, Relaxed) {
            self.bell.ring();
        }
    }

    /// Wakes the thread even from a nap.
    pub fn ring(&self) {
        self.bell.ring();
    }

    /// The thread must look for news once more after this, before it waits.
    pub fn fall_asleep(&self) {
        self.asleep.store(true, Relaxed);
        fence(SeqCst); // Pairs with the fence in `wake`.
    }

    pub fn get_up(&self) {
        self.asleep.store(false, Relaxed);
    }

    pub fn answer(&self) {
        self.bell.answer();
    }
}

impl AsFd for Waker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}
