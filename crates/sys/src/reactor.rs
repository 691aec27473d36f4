//! Waiting for many sockets that come and go.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};

/// Level-triggered.
pub struct Reactor {
    epoll: OwnedFd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interest {
    pub read: bool,
    pub write: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Ready {
    pub key: u64,
    pub readable: bool,
    pub writable: bool,
    /// Reported whatever the interest.
    pub broken: bool,
}

impl Interest {
    pub const READ: Self = Self { read: true, write: false };
    pub const NOTHING: Self = Self { read: false, write: false };

    fn flags(self) -> EventFlags {
        let mut flags = EventFlags::empty();
        flags.set(EventFlags::IN, self.read);
        flags.set(EventFlags::OUT, self.write);
        flags
    }
}

impl Reactor {
    pub fn new() -> io::Result<Self> {
        Ok(Self { epoll: epoll::create(CreateFlags::CLOEXEC)? })
    }

    pub fn add(&self, source: impl AsFd, key: u64, interest: Interest) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, source, EventData::new_u64(key), interest.flags())?)
    }

    pub fn change(&self, source: impl AsFd, key: u64, interest: Interest) -> io::Result<()> {
        Ok(epoll::modify(&self.epoll, source, EventData::new_u64(key), interest.flags())?)
    }

    pub fn remove(&self, source: impl AsFd) -> io::Result<()> {
        Ok(epoll::delete(&self.epoll, source)?)
    }

    /// Like `change`, but the descriptor is reported once, to one thread, and then no more.
    pub fn change_once(&self, source: impl AsFd, key: u64, interest: Interest) -> io::Result<()> {
        let flags = interest.flags() | EventFlags::ONESHOT;
        Ok(epoll::modify(&self.epoll, source, EventData::new_u64(key), flags)?)
    }

    /// One that is ready now. Those that stay ready take turns.
    pub fn next_ready(&self) -> Option<Ready> {
        let mut event = [MaybeUninit::uninit()];
        let (ready, _) = epoll::wait(&self.epoll, &mut event, Some(&Timespec::default())).ok()?;
        ready.first().copied().map(Ready::of)
    }

    /// Replaces `ready`, with nothing after a time-out or a signal. Waits an hour at most.
    pub fn wait(&mut self, timeout: Duration, ready: &mut Vec<Ready>) {
        let timeout = Timespec::try_from(timeout.min(Duration::from_secs(3600))).ok();
        let mut events = [MaybeUninit::uninit(); 256];
        ready.clear();
        if let Ok((events, _)) = epoll::wait(&self.epoll, &mut events, timeout.as_ref()) {
            ready.extend(events.iter().copied().map(Ready::of));
        }
    }
}

/// Readable while any descriptor is ready.
impl AsFd for Reactor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}

impl Ready {
    fn of(Event { flags, data, .. }: Event) -> Self {
        Self {
            key: data.u64(),
            readable: flags.contains(EventFlags::IN),
            writable: flags.contains(EventFlags::OUT),
            broken: flags.intersects(EventFlags::ERR | EventFlags::HUP),
        }
    }
}
