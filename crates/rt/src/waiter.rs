//! The three ways to wait for a deadline or a source.

use tactum_core::{Instant, Nanos};

use crate::guard::Guard;
use crate::{Task, Timebase, Timing, Wait, Wake};

/// The longest wait between two looks at the stop request.
const SLICE: Nanos = Nanos::from_millis(100);
/// How long the hybrid wait polls its sources before it blocks.
const LINGER: Nanos = Nanos::from_micros(50);
/// Sources are left alone this close to a deadline, because looking at them takes time.
const FINAL_APPROACH: Nanos = Nanos::from_micros(2);

pub(crate) enum Woken {
    /// The time has come. `sleep` is the planned and the actual end of the sleep, if there was one.
    Due {
        now: Instant,
        sleep: Option<(Instant, Instant)>,
    },
    Source {
        now: Instant,
        wake: Wake,
    },
    NotYet,
}

pub(crate) struct Waiter {
    wait: Wait,
    pub guard: Guard,
    poll_interval: Option<Nanos>,
    lead: Option<Nanos>,
    /// The deadline that the task prepares for, as opposed to an alarm.
    pub next_cycle: Instant,
    has_sources: bool,
    linger_until: Instant,
}

impl Waiter {
    pub fn new(timing: &Timing, time: &impl Timebase, task: &impl Task) -> Self {
        let poll_interval = task.poll_interval();
        Self {
            wait: timing.wait,
            guard: Guard::new(timing.spin_allowance()),
            poll_interval,
            lead: task.lead(),
            next_cycle: Instant::NEVER,
            has_sources: poll_interval.is_some() || time.has_descriptors(),
            linger_until: Instant(i64::MIN),
        }
    }

    /// An answer to what the task has just done is likely to come soon.
    #[inline]
    pub fn after_task(&mut self, time: &impl Timebase, now: Instant) {
        self.has_sources = self.poll_interval.is_some() || time.has_descriptors();
        self.linger_until = Instant(i64::MIN);
        if self.has_sources && self.wait == Wait::Hybrid {
            self.guard.count_spin();
            self.linger_until = now + LINGER.min(self.guard.time());
        }
    }

    /// The latest time at which `wait` would next read the clock or poll.
    pub fn next_activity(&self, now: Instant, due: Instant) -> Instant {
        match self.poll_interval {
            Some(_) if self.wait == Wait::Spin || now < self.linger_until => now,
            Some(interval) => (now + interval).min(due - self.guard.time()),
            None => due,
        }
    }

    /// Deadlines come before sources, so that no flood can hold up the cycle.
    #[inline]
    pub fn wait(&mut self, time: &mut impl Timebase, task: &mut impl Task, due: Instant) -> Woken {
        let now = time.now();
        if now >= due {
            return Woken::Due { now, sleep: None };
        }
        let planned = due - self.guard.time();
        // The last slice is the longest, so that it is slept as a plain program would sleep it.
        let until = if planned - now > SLICE * 2 { now + SLICE } else { planned };

        if self.wait == Wait::Spin && until < planned {
            return self.spin(time, task, now, until).unwrap_or(Woken::NotYet);
        }
        if self.wait == Wait::Spin || now >= planned {
            return self.approach(time, task, now, due, None);
        }
        if (self.linger_until - LINGER..self.linger_until).contains(&now) {
            let until = until.min(self.linger_until);
            return self.spin(time, task, now, until).unwrap_or(Woken::NotYet);
        }

        if self.poll_interval.is_some() && !task.may_sleep() {
            return Woken::Source { now, wake: Wake::Polled };
        }
        let until = self.poll_interval.map_or(until, |interval| until.min(now + interval));
        let ready = time.block(now, until);
        let now = time.now();
        match ready {
            Some(index) if now < due => Woken::Source { now, wake: Wake::Descriptor(index) },
            _ if now >= planned => self.approach(time, task, now, due, Some((planned, now))),
            _ if self.poll_interval.is_some() && task.poll(now) => {
                Woken::Source { now, wake: Wake::Polled }
            }
            _ => Woken::NotYet,
        }
    }

    #[inline]
    fn approach(
        &mut self,
        time: &mut impl Timebase,
        task: &mut impl Task,
        now: Instant,
        due: Instant,
        sleep: Option<(Instant, Instant)>,
    ) -> Woken {
        if let (Wait::Hybrid, Some((planned, actual))) = (self.wait, sleep) {
            self.guard.observe(actual - planned);
            self.guard.count_spin();
        }
        if now >= due {
            return Woken::Due { now, sleep };
        }
        let lead = self.lead.filter(|_| due == self.next_cycle);
        if self.has_sources
            && let Some(source) = self.spin(time, task, now, due - lead.unwrap_or(FINAL_APPROACH))
        {
            return source;
        }
        if lead.is_some_and(|lead| (due - lead..due).contains(&time.spin(now, due - lead))) {
            task.prepare(due);
        }
        let now = time.spin(now, due);
        if now < due { Woken::NotYet } else { Woken::Due { now, sleep } }
    }

    /// Keeps the CPU until `until`, unless a source has something first or the clock is set back.
    fn spin(
        &self,
        time: &mut impl Timebase,
        task: &mut impl Task,
        mut now: Instant,
        until: Instant,
    ) -> Option<Woken> {
        if !self.has_sources {
            time.spin(now, until);
            return None;
        }
        let span = now..until;
        while span.contains(&now) {
            if self.poll_interval.is_some() && task.poll(now) {
                return Some(Woken::Source { now, wake: Wake::Polled });
            }
            if let Some(index) = time.check_descriptors() {
                return Some(Woken::Source { now: time.now(), wake: Wake::Descriptor(index) });
            }
            now = time.turn(until);
        }
        None
    }
}
