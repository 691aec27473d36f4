//! One connection to a server, and waiting on it until a deadline.

use std::os::fd::AsFd;

use tactum_core::{Instant, Nanos};
use tactum_rt::Wait;
use tactum_sys::clock::Clock;
use tactum_sys::stream;

use super::Cause;
use crate::giop::{self, Contexts, Inbox};
use crate::link::Link;

/// How long the hybrid wait polls before it blocks.
const LINGER: Nanos = Nanos::from_micros(50);
/// After this long, a connection is checked before use, and a polled peer for being alive.
const REST: Nanos = Nanos::from_millis(1);
/// Looks at shared memory for each look at the clock.
const LOOKS: usize = 64;

#[inline]
pub(super) fn now() -> Instant {
    Clock::Monotonic.now()
}

pub(super) struct Connection {
    pub link: Link,
    pub inbox: Inbox,
    pub outbox: Vec<u8>,
    pub next_id: u32,
    /// What the next request has to say, once.
    pub greeting: Contexts,
    /// Calls in a row that got no reply in time.
    pub timeouts: u32,
    pub checked: Instant,
}

/// One call's waiting.
pub(super) struct Patience {
    wait: Wait,
    began: Instant,
    deadline: Instant,
}

impl Patience {
    #[inline]
    pub fn new(wait: Wait, timeout: std::time::Duration) -> Self {
        let (began, timeout) = (now(), timeout.as_nanos().min(1 << 62) as i64);
        Self { wait, began, deadline: began + Nanos(timeout) }
    }

    pub fn remaining(&self) -> std::time::Duration {
        std::time::Duration::from_nanos((self.deadline - now()).0.max(0) as u64)
    }
}

impl Connection {
    pub fn new(link: Link, greeting: Contexts, max_reply: usize) -> Self {
        let (inbox, outbox) =
            (Inbox::new(giop::BUFFER, max_reply), Vec::with_capacity(giop::BUFFER));
        Self { link, inbox, outbox, next_id: 1, greeting, timeouts: 0, checked: now() }
    }

    /// Whether the server has closed it or died while it rested. A call that finds out only after
    /// sending could not be repeated, since it may have run.
    #[inline]
    pub fn is_stale(&mut self, patience: &Patience) -> bool {
        if patience.began - self.checked < REST {
            return false;
        }
        self.checked = patience.began;
        self.link.answer_bell();
        self.discard_input(patience).is_err()
    }

    /// What comes unasked is a late reply, or else the end of the connection.
    fn discard_input(&mut self, patience: &Patience) -> Result<(), Cause> {
        loop {
            while let Some(bytes) = self.inbox.next_message().map_err(Cause::Protocol)? {
                match giop::Message::parse(bytes).map_err(Cause::Protocol)?.0 {
                    giop::Message::Reply(_) => self.timeouts = 0,
                    giop::Message::Error => return Err(Cause::Refused),
                    _ => return Err(Cause::Lost(std::io::ErrorKind::ConnectionAborted)),
                }
            }
            if !self.receive()? {
                return Ok(());
            } else if now() >= patience.deadline {
                return Err(Cause::Deadline);
            }
        }
    }

    #[inline]
    pub fn send_outbox(&mut self, patience: &Patience) -> Result<(), Cause> {
        let mut sent = 0;
        loop {
            sent += self.link.send(&self.outbox[sent..]).map_err(|it| Cause::Lost(it.kind()))?;
            if sent == self.outbox.len() {
                return Ok(());
            }
            // The server may be waiting for room too, for a reply that we have given up on.
            self.discard_input(patience)?;
            self.pause(true, patience)?;
        }
    }

    /// Waits until more has come.
    #[inline]
    pub fn await_input(&mut self, patience: &Patience) -> Result<(), Cause> {
        loop {
            self.pause(false, patience)?;
            if self.receive()? {
                return Ok(());
            }
        }
    }

    #[inline]
    fn receive(&mut self) -> Result<bool, Cause> {
        let count = self.link.receive(self.inbox.room()).map_err(|it| Cause::Lost(it.kind()))?;
        self.inbox.received(count);
        Ok(count > 0)
    }

    /// Returns when it is worth trying again.
    #[inline]
    fn pause(&mut self, for_room: bool, patience: &Patience) -> Result<(), Cause> {
        let now = now();
        if now >= patience.deadline {
            return Err(Cause::Deadline);
        }
        let lingers = patience.wait == Wait::Hybrid && now - patience.began < LINGER;
        if patience.wait != Wait::Spin && !lingers {
            // While we wait for room, the server may wait for us to take a late reply. What it
            // wrote before we asked for the bell rings none.
            if self.link.may_sleep(for_room) && !self.link.is_ready(false) {
                let writable = for_room && self.link.signals_room_by_writability();
                stream::wait(self.link.as_fd(), writable, patience.deadline - now);
                self.link.answer_bell();
            }
        } else if self.link.is_shared() {
            let ready = (0..LOOKS).any(|_| self.link.is_ready(for_room));
            if !ready && now - self.checked >= REST {
                self.checked = now;
                self.link.answer_bell();
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};
    use std::time::Duration;

    use super::*;

    #[test]
    fn waiting_for_room_does_not_sleep_on_input_that_has_come() {
        let name = crate::link::rendezvous(std::process::id().into(), 0);
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap());
        let (listener, mut link) = (listener.unwrap(), Link::connect_shared(&name).unwrap());
        let mut server = Link::accept_shared(listener.accept().unwrap().0.into()).unwrap();
        server.answer_bell();
        while link.send(&[0; 4096]).unwrap() > 0 {}
        server.send(b"late").unwrap();
        let patience = Patience::new(Wait::Sleep, Duration::from_secs(30));
        Connection::new(link, Contexts::default(), 100).pause(true, &patience).unwrap();
        assert!(!patience.remaining().is_zero());
    }
}
