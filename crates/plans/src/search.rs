//! The search for the shortest cycle that a machine holds.

use tactum_core::{Nanos, Share};
use tactum_host::load::Mix;
use tactum_results::{CycleSearch, Run, Status, Trial};
use tactum_workloads::Job;

use crate::{Session, SessionError};

/// The cycle times that are tried, in microseconds.
const LADDER: [i64; 26] = [
    1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 75, 100, 125, 200, 250, 400, 500, 750, 1_000, 2_000, 4_000,
    5_000, 10_000, 20_000, 50_000, 100_000,
];
/// A confirming trial is this many times as long as the others.
const CONFIRMATION: i64 = 2;

pub struct Search {
    /// The share of deadlines that may be missed.
    pub miss_rate: Share,
    /// Cycles up to this cannot hold, such as the time that the work takes.
    pub above: Nanos,
    /// The longest cycle to try.
    pub longest: Nanos,
    pub trial_length: Nanos,
    /// Whether a spike counts as a miss too, because its threshold is the user's budget.
    pub spikes_miss: bool,
}

impl Search {
    pub const LONGEST: Nanos = Nanos::from_micros(LADDER[LADDER.len() - 1]);

    fn ladder(&self) -> Vec<Nanos> {
        let rungs = LADDER.into_iter().map(Nanos::from_micros);
        rungs
            .filter(|cycle| *cycle > self.above && *cycle < self.longest)
            .chain([self.longest])
            .collect()
    }

    /// The longest that the search under one load can take.
    pub fn duration(&self) -> Nanos {
        let halvings = i64::from(self.ladder().len().next_power_of_two().ilog2());
        self.trial_length * (halvings + (halvings + 1) * CONFIRMATION)
    }

    /// Searches under each load. `job` makes the job for a cycle time and a length.
    pub fn run<J: Job>(
        &self,
        session: &mut Session,
        loads: &[Mix],
        mut job: impl FnMut(Nanos, Nanos) -> J,
    ) -> Result<(), SessionError> {
        for mix in loads {
            let Some(mut background) = session.start_loads(mix) else { break };
            let (load, miss_rate) = (background.name.clone(), self.miss_rate.0);
            // It stands in the result from the start, so that checkpoints show it as a search.
            session.result.searches.push(CycleSearch { load, miss_rate, ..CycleSearch::default() });
            let entry = session.result.searches.len() - 1;
            let mut skipped = false;
            let found = shortest(&self.ladder(), |cycle, confirming| {
                let length = self.trial_length * if confirming { CONFIRMATION } else { 1 };
                let runs = session.run(&mut job(cycle, length), &mut background).map_err(Some)?;
                skipped = runs.iter().any(|run| run.status == Status::Skipped);
                let trial = self.judge(cycle, runs).ok_or(None)?;
                let held = trial.held;
                session.result.searches[entry].trials.push(trial);
                Ok(held)
            });
            match found {
                Ok(cycle) => session.result.searches[entry].cycle_ns = cycle.map(|cycle| cycle.0),
                Err(Some(error)) => return Err(error),
                // A load that cannot run says nothing against the machine.
                Err(None) if skipped => session.result.searches.truncate(entry),
                Err(None) => {}
            }
        }
        Ok(())
    }

    /// `None` unless the runs are complete.
    fn judge(&self, cycle: Nanos, runs: &[Run]) -> Option<Trial> {
        let trial = |run: &Run| {
            let count = |name| run.counters.get(name).map_or(0, |count| count.unsigned_abs());
            let late = count("overruns").max(if self.spikes_miss { count("spikes") } else { 0 });
            let late = late.max(count("incomplete_cycles") + count("data_stale"));
            let missed = run.missed.unwrap_or(0);
            let (deadlines, misses) = (run.cycles + missed, missed + late);
            let held = deadlines > 0 && Share::of(misses, deadlines) <= self.miss_rate;
            Trial {
                group: run.group.clone().unwrap_or_default(),
                cycle_ns: cycle.0,
                deadlines,
                misses,
                held,
            }
        };
        let complete = runs.iter().all(|run| run.status == Status::Complete);
        runs.iter().filter(|_| complete).map(trial).max_by_key(|trial| (!trial.held, trial.misses))
    }
}

/// Bisects, then confirms the candidate in a longer trial, since one lucky trial misleads a
/// bisection for good. After each failed confirmation it climbs twice as far.
fn shortest<E>(
    ladder: &[Nanos],
    mut holds: impl FnMut(Nanos, bool) -> Result<bool, E>,
) -> Result<Option<Nanos>, E> {
    let last = ladder.len() - 1;
    let (mut low, mut candidate) = (0, last);
    while low < candidate {
        let middle = (low + candidate) / 2;
        if holds(ladder[middle], false)? { candidate = middle } else { low = middle + 1 }
    }
    let mut climb = 1;
    while !holds(ladder[candidate], true)? {
        if candidate == last {
            return Ok(None);
        }
        (candidate, climb) = (last.min(candidate + climb), climb * 2);
    }
    Ok(Some(ladder[candidate]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn us(micros: i64) -> Nanos {
        Nanos::from_micros(micros)
    }

    fn search() -> Search {
        let (miss_rate, trial_length) = (Share(0.001), Nanos::from_secs(1));
        Search {
            miss_rate,
            above: Nanos::ZERO,
            longest: Search::LONGEST,
            trial_length,
            spikes_miss: false,
        }
    }

    /// On a machine that holds cycles from `briefly` on in short trials and from `truly` on in long ones.
    fn found(briefly: Nanos, truly: Nanos) -> Option<Nanos> {
        let mut spent = Nanos::ZERO;
        let found = shortest(&search().ladder(), |cycle, confirming| {
            spent += search().trial_length * if confirming { CONFIRMATION } else { 1 };
            Ok::<_, ()>(cycle >= if confirming { truly } else { briefly })
        });
        assert!(spent <= search().duration(), "it took longer than it announced");
        found.unwrap()
    }

    #[test]
    fn every_limit_is_found() {
        for limit in LADDER.map(us) {
            assert_eq!(found(limit, limit), Some(limit));
        }
        assert_eq!(found(Nanos::MAX, Nanos::MAX), None);
    }

    #[test]
    fn a_lucky_trial_is_not_believed() {
        assert_eq!(found(us(100), us(125)), Some(us(125)));
        assert_eq!(found(us(1), Nanos::MAX), None);
    }

    #[test]
    fn skipped_deadlines_and_overruns_both_miss_and_the_worst_cpu_counts() {
        let run = |missed: u64, overruns: i64| Run {
            cycles: 10_000 - missed,
            missed: Some(missed),
            counters: [("overruns".into(), overruns)].into(),
            ..Run::default()
        };
        let held =
            |runs: &[Run]| search().judge(us(100), runs).map(|trial| (trial.misses, trial.held));
        assert_eq!(held(&[run(7, 3)]), Some((10, true)));
        assert_eq!(held(&[run(7, 3), run(7, 4)]), Some((11, false)));
        let lossy = Run { counters: [("incomplete_cycles".into(), 11)].into(), ..run(0, 0) };
        assert_eq!(held(&[lossy]), Some((11, false)));
        assert_eq!(held(&[Run { status: Status::Interrupted, ..run(0, 0) }]), None);
    }
}
