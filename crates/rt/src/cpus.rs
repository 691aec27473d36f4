//! Which CPUs this process can use, and the rule that one of them stays free.

use std::io;
use std::ops::Range;

use tactum_core::CpuSet;
use tactum_sys::lock::MachineLocks;
use tactum_sys::{partition, sched};

use crate::timing::BUSY_SHARE;

/// The locks from this number on are hundredths of a CPU. Those below are seats.
const FIRST_HUNDREDTH: usize = 100_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cpus {
    /// Where a thread may be pinned: the online CPUs of the process's cpuset, isolated or not,
    /// and those of `tactum tune`'s partition if the process may enter it.
    pub permitted: CpuSet,
    /// Where the process was started. Isolated CPUs are not among them unless it was put there.
    pub inherited: CpuSet,
    pub isolated: CpuSet,
}

impl Cpus {
    /// Call it from a thread that has not been pinned since the process started.
    pub fn discover() -> io::Result<Self> {
        let inherited = sched::affinity()?;
        // Asked for every CPU, the kernel grants those that the cpuset has.
        let widened = sched::set_affinity(&(0..CpuSet::LIMIT).collect());
        let set_aside = partition::reachable_cpus();
        let permitted = sched::affinity()?.union(&set_aside);
        if widened.is_ok() {
            sched::set_affinity(&inherited)?;
        }
        let isolated = std::fs::read_to_string("/sys/devices/system/cpu/isolated");
        let isolated: CpuSet = isolated.ok().and_then(|list| list.parse().ok()).unwrap_or_default();
        let isolated = isolated.union(&set_aside).intersection(&permitted);
        Ok(Self { isolated, permitted, inherited })
    }

    /// The last isolated CPU, or else the last one, since the first takes most interrupts. One
    /// that a spinning thread of any tactum process occupies comes last.
    pub fn best(&self) -> usize {
        let unconfined = self.inherited == self.permitted.without(&self.isolated);
        let candidates = if unconfined { &self.permitted } else { &self.inherited };
        let locks = MachineLocks::open().ok();
        let vacant = |cpu| locks.as_ref().is_some_and(|locks| locks.is_free_of_others(cpu));
        candidates.iter().max_by_key(|&cpu| (vacant(cpu), self.isolated.contains(cpu))).unwrap_or(0)
    }

    /// Those of `wanted` on which a thread of any tactum process may spin at real-time priority.
    pub fn occupied(wanted: &CpuSet) -> CpuSet {
        let locks = MachineLocks::open().ok();
        let taken =
            |cpu: &usize| locks.as_ref().is_some_and(|locks| !locks.is_free_of_others(*cpu));
        wanted.iter().filter(taken).collect()
    }

    /// Where ordinary threads run while `realtime` is being measured.
    pub fn housekeeping(&self, realtime: &CpuSet) -> CpuSet {
        let others = self.inherited.without(realtime);
        if others.is_empty() { self.inherited.clone() } else { others }
    }
}

/// The right to keep a CPU busy at real-time priority.
///
/// Seats are locks that all tactum processes on the machine see. One is granted only while some
/// other CPU, on which ordinary work can run, stays without one.
pub(crate) struct Seat {
    locks: Option<MachineLocks>,
    cpu: usize,
    others: CpuSet,
}

impl Seat {
    pub fn new(cpus: &Cpus, cpu: usize) -> Self {
        let others = cpus.inherited.without(&cpus.isolated).without(&CpuSet::one(cpu));
        Self { locks: MachineLocks::open().ok(), cpu, others }
    }

    /// Sits down first and looks around afterwards: of two threads that race for the last two
    /// CPUs, both may get up again, but never will both stay.
    pub fn try_take(&self) -> bool {
        let Some(locks) = self.locks.as_ref().filter(|locks| locks.try_take(self.cpu)) else {
            return false;
        };
        let one_stays_free = self.others.iter().any(|cpu| locks.is_free_of_others(cpu));
        if !one_stays_free {
            locks.release(self.cpu);
        }
        one_stays_free
    }

    /// Claims a share of the CPU for a thread that sleeps, since several of those can fill it too.
    /// All claims on one CPU together stay within [`BUSY_SHARE`].
    pub fn try_share(&self, share: f64) -> bool {
        let Some(locks) = &self.locks else { return true };
        let wanted = ((share * 100.0).ceil() as usize).min(self.hundredths().len());
        let taken = self.hundredths().filter(|lock| locks.try_take(*lock)).take(wanted).count();
        if taken < wanted {
            self.return_share();
        }
        taken == wanted
    }

    pub fn return_share(&self) {
        if let Some(locks) = &self.locks {
            self.hundredths().for_each(|lock| locks.release(lock));
        }
    }

    fn hundredths(&self) -> Range<usize> {
        let first = FIRST_HUNDREDTH + self.cpu * 100;
        first..first + (BUSY_SHARE * 100.0).round() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// CPU numbers that no real thread has, so that the tests disturb none.
    fn made_up(first: usize, inherited: &[usize], isolated: &[usize]) -> Cpus {
        let set = |cpus: &[usize]| cpus.iter().map(|cpu| first + cpu).collect::<CpuSet>();
        let permitted = set(&[0, 1, 2]);
        Cpus { permitted, inherited: set(inherited), isolated: set(isolated) }
    }

    fn base(test: usize) -> usize {
        CpuSet::LIMIT + std::process::id() as usize * 100 + test * 10
    }

    #[test]
    fn the_last_free_cpu_has_no_seat() {
        let first = base(0);
        let cpus = made_up(first, &[0, 1, 2], &[]);
        let seats = [2, 2, 1, 0].map(|cpu| Seat::new(&cpus, first + cpu));
        assert_eq!(seats.each_ref().map(Seat::try_take), [true, false, true, false]);
        assert_eq!(cpus.best(), first);
    }

    #[test]
    fn shares_of_one_cpu_add_up_and_a_refused_one_keeps_nothing() {
        let first = base(3);
        let cpus = made_up(first, &[0, 1], &[]);
        let claims = [(1, 0.6), (1, 0.6), (1, 0.25), (1, 0.01), (0, 1.0)];
        let claims = claims.map(|(cpu, share)| (Seat::new(&cpus, first + cpu), share));
        let granted = claims.each_ref().map(|(seat, share)| seat.try_share(*share));
        assert_eq!(granted, [true, false, true, false, true]);
    }

    #[test]
    fn an_isolated_cpu_does_not_count_as_the_free_one() {
        let first = base(1);
        let cpus = made_up(first, &[0], &[1, 2]);
        assert_eq!(cpus.best(), first + 2);
        assert!(!Seat::new(&cpus, first).try_take());
        assert!(Seat::new(&cpus, first + 1).try_take());
    }

    #[test]
    fn a_process_confined_to_one_cpu_stays_there_and_has_no_seat() {
        let first = base(2);
        let cpus = made_up(first, &[1], &[]);
        assert_eq!(cpus.best(), first + 1);
        assert!(!Seat::new(&cpus, first + 1).try_take());
    }
}
