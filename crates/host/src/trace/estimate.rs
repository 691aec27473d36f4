//! What can be said of a spike without privileges.
//!
//! Any thread may read how long it has waited for a CPU and how often it faulted. Read every few
//! milliseconds from another thread, that tells the kind of cause, though never a name.

use std::fs::File;
use std::os::unix::fs::FileExt;

use tactum_core::{Instant, Nanos};
use tactum_results::Cause;
use tactum_rt::LateCycle;

use super::ledger::Explanation;

/// Totals since the thread began, or their growth between two readings.
#[derive(Clone, Copy, Default)]
pub(super) struct Account {
    /// Runnable, but not on the CPU.
    pub queued: Nanos,
    pub faults: u64,
    /// The `wakeup` samples added up.
    pub wakeups: Nanos,
}

pub(super) struct Accounts {
    scheduling: File,
    status: File,
}

impl Accounts {
    pub fn open(thread_id: i32) -> Option<Self> {
        let open = |name| File::open(format!("/proc/self/task/{thread_id}/{name}")).ok();
        Some(Self { scheduling: open("schedstat")?, status: open("stat")? })
    }

    pub fn read(&self, wakeups: Nanos) -> Option<Account> {
        let number = |file: &File, field: usize| {
            let mut buffer = [0; 1024];
            let length = file.read_at(&mut buffer, 0).ok()?;
            let text = std::str::from_utf8(&buffer[..length]).ok()?;
            text.rsplit(')').next()?.split_whitespace().nth(field)?.parse::<u64>().ok()
        };
        // A kernel that keeps no such account shows that the thread has never been scheduled.
        number(&self.scheduling, 2).filter(|times_run| *times_run > 0)?;
        let queued = Nanos(number(&self.scheduling, 1)? as i64);
        Some(Account {
            queued,
            faults: number(&self.status, 7)? + number(&self.status, 9)?,
            wakeups,
        })
    }
}

impl Account {
    pub fn since(self, before: Self) -> Self {
        Self {
            queued: self.queued - before.queued,
            faults: self.faults.saturating_sub(before.faults),
            wakeups: self.wakeups - before.wakeups,
        }
    }
}

/// When the process was last stopped. A thread may hand over the spike that this caused several
/// readings after the one that noticed it.
#[derive(Clone, Copy, Default)]
pub(super) struct Stops {
    last_look: Instant,
    /// The looks before and after it.
    latest: (Instant, Instant),
}

impl Stops {
    pub fn look(&mut self, now: Instant, continued: bool) {
        let before = std::mem::replace(&mut self.last_look, now);
        if continued {
            self.latest = (before, now);
        }
    }

    fn cover_most_of(&self, late: &LateCycle) -> bool {
        let (from, to) = self.latest;
        (to.min(late.deadline + late.lateness) - from.max(late.deadline)) * 2 > late.lateness
    }
}

/// The stretch between two readings, with the spikes that fell into it.
pub(super) struct Stretch {
    growth: Account,
    /// Queueing that the cycles which were on time cannot account for.
    excess: Nanos,
    spike_time: Nanos,
    stops: Stops,
}

impl Stretch {
    pub fn new(growth: Account, spikes: &[LateCycle], stops: Stops) -> Self {
        let wakeup = |late: &LateCycle| {
            late.sleep.map_or(late.lateness, |(planned, actual)| actual - planned)
        };
        let on_time = (growth.wakeups - spikes.iter().map(wakeup).sum()).max(Nanos::ZERO);
        let spike_time = spikes.iter().map(|late| late.lateness).sum();
        Self { growth, excess: growth.queued - on_time, spike_time, stops }
    }

    /// Names a kind of cause only if the accounts leave no other reading.
    pub fn explain(&self, late: &LateCycle, has_work: bool) -> Explanation {
        let found =
            |cause, detail: &str| Explanation { cause, source: None, detail: detail.into() };
        let (half, others) = (late.lateness / 2, self.spike_time - late.lateness);
        let woke_late = late.sleep.is_some_and(|(_, actual)| actual - late.deadline >= half);
        if self.stops.cover_most_of(late) && late.lateness > others {
            found(Cause::Stopped, "the process was stopped and continued")
        } else if self.excess - others >= half || self.excess >= self.spike_time.scaled(0.9) {
            found(
                Cause::Task,
                "the thread was ready and waited for the CPU; only tracing can say for whom",
            )
        } else if self.growth.queued >= half {
            Explanation::unexplained(
                "the thread waited for the CPU around then, but perhaps in another cycle",
            )
        } else if self.growth.faults > 0 {
            found(
                Cause::PageFault,
                "the thread had a page fault around then, and did not wait for the CPU",
            )
        } else if woke_late {
            found(
                Cause::LateTimer,
                "the wake-up came late and no task was in the way (idle exit, an interrupt \
                 handler, firmware or hypervisor)",
            )
        } else if late.busy_since.is_some() && has_work {
            found(
                Cause::Overrun,
                "the previous cycle's work was still running and no task was in the way",
            )
        } else {
            Explanation::unexplained(
                "no task was in the way, which leaves interrupts, firmware and the hypervisor",
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The causes of spikes of these lengths, in a stretch whose other cycles woke 400 µs late in all.
    fn causes(queued: i64, spikes: &[i64]) -> Vec<Cause> {
        let us = Nanos::from_micros;
        let late = |&micros| {
            let (deadline, lateness) = (Instant(0), us(micros));
            LateCycle {
                lateness,
                deadline,
                sleep: Some((deadline, deadline + lateness)),
                busy_since: None,
                cpu: 0,
            }
        };
        let wakeups = us(400 + spikes.iter().sum::<i64>());
        let spikes: Vec<_> = spikes.iter().map(late).collect();
        let stretch = Stretch::new(
            Account { queued: us(queued), faults: 0, wakeups },
            &spikes,
            Stops::default(),
        );
        spikes.iter().map(|late| stretch.explain(late, false).cause).collect()
    }

    #[test]
    fn a_stop_explains_the_spike_of_its_own_time_whenever_that_arrives() {
        let at = |millis| Instant(0) + Nanos::from_millis(millis);
        let mut stops = Stops::default();
        for (millis, continued) in [(100, false), (810, true), (830, false)] {
            stops.look(at(millis), continued);
        }
        let cause = |from, to| {
            let (deadline, lateness) = (at(from), at(to) - at(from));
            let sleep = Some((deadline, at(to)));
            let late = LateCycle { lateness, deadline, sleep, busy_since: None, cpu: 0 };
            Stretch::new(Account::default(), &[late], stops).explain(&late, false).cause
        };
        assert_eq!(cause(110, 815), Cause::Stopped);
        assert_eq!(cause(820, 825), Cause::LateTimer);
    }

    #[test]
    fn a_cause_is_given_only_where_the_accounts_prove_it() {
        assert_eq!(causes(5_100, &[5_000]), [Cause::Task]);
        assert_eq!(causes(100, &[5_000]), [Cause::LateTimer]);
        assert_eq!(causes(10_100, &[5_000, 5_000]), [Cause::Task, Cause::Task]);
        // One of the two waited, and the accounts cannot say which.
        assert_eq!(causes(5_100, &[5_000, 5_000]), [Cause::Unexplained, Cause::Unexplained]);
        // The cycles that were on time may have done all this waiting.
        assert_eq!(causes(300, &[200]), [Cause::Unexplained]);
    }
}
