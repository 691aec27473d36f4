//! A managing node that keeps its own time, and says when a loop is to run.

use tactum_core::{Instant, Nanos};
use tactum_powerlink::mn::ManagingNode;
use tactum_powerlink::station::Station;

use crate::powerlink::{Link, REPORTING};

/// The last cycles, with their safe outputs, take no longer than this each.
const SLOWEST_STOP: Nanos = Nanos::from_millis(100);
const LOOK_WHILE_STOPPING: Nanos = Nanos::from_micros(50);

/// Dropping it sends the safe outputs, and stops the nodes.
pub struct Master {
    pub mn: ManagingNode,
    pub link: Link,
    /// `None` before the first cycle.
    next_cycle: Option<Instant>,
    /// When the present cycle was due and how many were skipped, until the loop has been told.
    untold: Option<(Instant, u64)>,
    next_link_check: Instant,
}

impl Master {
    pub fn new(mn: ManagingNode, link: Link) -> Self {
        Self { mn, link, next_cycle: None, untold: None, next_link_check: Instant(0) }
    }

    /// Does what is due. Once in each cycle it returns when that was due and how many were skipped
    /// for it: when its inputs are in, or else just before the next cuts it short.
    #[inline]
    pub fn advance(&mut self, now: Instant) -> Option<(Instant, u64)> {
        self.link.deliver(&mut self.mn, |_, _, _| {});
        let (due, period) = (*self.next_cycle.get_or_insert(now), self.mn.period());
        if now < due {
            self.mn.on_time(now, &mut *self.link.port);
        } else if self.untold.is_some() {
            return self.untold.take();
        } else {
            let skipped = (now - due).0 / period.0;
            let latest = due + period * skipped;
            self.mn.begin_cycle(latest, now, skipped.unsigned_abs(), &mut *self.link.port);
            (self.next_cycle, self.untold) =
                (Some(latest + period), Some((due, skipped.unsigned_abs())));
        }
        let now = self.flush();
        // What fell due while the frames were being sent needs no wake-up.
        if self.mn.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.link.deliver(&mut self.mn, |_, _, _| {});
            self.mn.on_time(now, &mut *self.link.port);
            self.flush();
        }
        if now >= self.next_link_check {
            self.next_link_check = now + REPORTING;
            self.mn.set_link(self.link.port.link_is_up());
        }
        self.untold.take_if(|_| self.mn.inputs_are_in())
    }

    pub fn next_deadline(&self) -> Instant {
        self.mn.next_deadline().unwrap_or(Instant::NEVER).min(self.next_cycle.unwrap_or(Instant(0)))
    }

    /// Waits for the next cycle and carries it out, without the loop. It blocks, so it is for the end.
    pub fn run_cycle(&mut self) {
        let Some(due) = self.next_cycle else { return };
        let (clock, longest) = (self.link.clock, self.mn.period().min(SLOWEST_STOP));
        let due = due.min(clock.now() + longest);
        (self.next_cycle, self.untold) = (Some(due), None);
        let mut limit = due + longest;
        while self.advance(clock.now()).is_none() {
            let now = clock.now();
            if self.untold.is_none() {
                limit = limit.max(now + longest);
            } else if now >= limit {
                break;
            }
            let look = if self.mn.wakes_on_frames() { now + LOOK_WHILE_STOPPING } else { limit };
            clock.sleep_until(self.next_deadline().min(look));
        }
    }

    #[inline]
    fn flush(&mut self) -> Instant {
        self.link.flush();
        let now = self.link.clock.now();
        self.mn.flushed(now);
        now
    }
}

impl Drop for Master {
    fn drop(&mut self) {
        self.mn.stop();
        while self.next_cycle.is_some() && !self.mn.is_stopped() {
            self.run_cycle();
        }
    }
}
