//! Why does an idle machine wake a thread later than a busy one?

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use tactum_core::{CpuSet, Nanos};
use tactum_host::load::{self, Mix};
use tactum_results::IdleCondition::{self, DeepIdleForbidden, Idle, KeptAwake, Loaded};
use tactum_results::{Diagnosis, IdleInquiry, IdleTrial, Limitation, Series};
use tactum_rt::Wait;
use tactum_sys::sched;

use super::Diagnose;
use crate::{Session, SessionError};

/// Conditions take turns, so that a change in the machine's mood meets them all. That four idle
/// rounds all come out above four loaded ones happens by chance once in 70.
const ROUNDS: i64 = 4;
/// Idle is worse only if it takes this many times as long, and this much longer.
const LEAST_RATIO: f64 = 1.2;
const LEAST_GAP: Nanos = Nanos::from_micros(1);

pub(super) fn duration(diagnose: &Diagnose) -> Nanos {
    (diagnose.length / ROUNDS).max(diagnose.cycle) * ROUNDS * 4
}

pub(super) fn inquire(
    diagnose: &Diagnose,
    session: &mut Session,
    diagnosis: &mut Diagnosis,
) -> Result<(), SessionError> {
    let Some(cpu) = diagnose.threads.cpus.iter().next_back() else { return Ok(()) };
    let mut job = diagnose.timer(cpu, diagnose.cycle, diagnose.length / ROUNDS, Wait::Sleep);
    let busy = load::parse("cpu").into_iter().flatten().next().unwrap_or_else(Mix::idle);
    let rig = session.rig;
    let was_forbidden = rig.deep_idle_forbidden();
    let mut remedies = vec![DeepIdleForbidden, KeptAwake];
    let refusal = rig.forbid_deep_idle(true).err();
    remedies.retain(|remedy| *remedy != DeepIdleForbidden || refusal.is_none());

    session.note("Comparing idle with loaded.");
    let found = compare(&remedies, |condition| {
        let mix = if condition == Loaded { busy.clone() } else { Mix::idle() };
        let Some(background) = session.start_loads(&mix) else { return Ok(None) };
        // If this is refused, that condition is not among the remedies.
        let _ = rig.forbid_deep_idle(condition == DeepIdleForbidden);
        let _awake = (condition == KeptAwake).then(|| Vigil::keep(cpu)).transpose()?;
        let runs = session.trial(&mut job, &background)?;
        Ok::<_, SessionError>(runs.into_iter().find_map(|mut run| run.series.remove("wakeup")))
    });
    let _ = rig.forbid_deep_idle(was_forbidden);

    diagnosis.idle = found?.map(|found| IdleInquiry { cpu, cycle_ns: diagnose.cycle.0, ..found });
    if diagnosis.idle.as_ref().is_some_and(|inquiry| inquiry.idle_is_worse) {
        diagnosis.not_measured.extend(refusal.map(|Limitation { cause, fix }| Limitation {
            cause: format!("idle with deep states forbidden: {cause}"),
            fix,
        }));
    }
    Ok(())
}

/// `measure` gives one round's wake-up latency, or nothing if it was cut short.
fn compare<E>(
    remedies: &[IdleCondition],
    mut measure: impl FnMut(IdleCondition) -> Result<Option<Series>, E>,
) -> Result<Option<IdleInquiry>, E> {
    let mut in_turns = |conditions: &[IdleCondition]| {
        let mut rounds = vec![Vec::new(); conditions.len()];
        for _ in 0..ROUNDS {
            for (condition, series) in conditions.iter().zip(&mut rounds) {
                let Some(round) = measure(*condition)? else { return Ok(Vec::new()) };
                series.push(round);
            }
        }
        Ok(conditions.iter().zip(rounds).filter_map(|(it, rounds)| sum_up(*it, &rounds)).collect())
    };
    let mut trials: Vec<IdleTrial> = in_turns(&[Idle, Loaded])?;
    let [idle, loaded] = &trials[..] else { return Ok(None) };
    let (from, to) = (idle.p50_ns, loaded.p50_ns);
    let idle_is_worse = idle.medians_ns.iter().min() > loaded.medians_ns.iter().max()
        && from as f64 >= to as f64 * LEAST_RATIO
        && from - to >= LEAST_GAP.0;
    if idle_is_worse {
        trials.extend(in_turns(remedies)?.into_iter().map(|trial| IdleTrial {
            gap_closed: Some((from - trial.p50_ns) as f64 / (from - to) as f64),
            ..trial
        }));
    }
    Ok(Some(IdleInquiry { idle_is_worse, trials, ..IdleInquiry::default() }))
}

fn sum_up(condition: IdleCondition, rounds: &[Series]) -> Option<IdleTrial> {
    let each = |figure: fn(&Series) -> Option<i64>| rounds.iter().map(figure).collect();
    let middle = |mut values: Vec<i64>| {
        values.sort_unstable();
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    };
    let [medians, tails, maxima]: [Option<Vec<i64>>; 3] =
        [each(|it| it.p50_ns), each(|it| it.p99_ns), each(|it| it.max_ns)];
    Some(IdleTrial {
        condition,
        p50_ns: middle(medians.clone()?),
        medians_ns: medians?,
        p99_ns: middle(tails?),
        max_ns: maxima?.into_iter().max()?,
        gap_closed: None,
    })
}

/// Keeps a CPU from idling, with a thread that gives way to every other.
struct Vigil(Arc<AtomicBool>, Option<JoinHandle<()>>);

impl Vigil {
    fn keep(cpu: usize) -> std::io::Result<Self> {
        let ended = Arc::new(AtomicBool::new(false));
        let (seen, (report, placed)) = (Arc::clone(&ended), std::sync::mpsc::channel());
        let thread = std::thread::Builder::new().name("tactum-awake".into()).stack_size(64 << 10);
        let handle = thread.spawn(move || {
            let _ = report.send(sched::set_affinity(&CpuSet::one(cpu)));
            let _ = sched::yield_to_all();
            // No pause instruction here: a hypervisor takes that as a reason to leave the CPU.
            while !seen.load(Ordering::Relaxed) {}
        })?;
        let vigil = Self(ended, Some(handle));
        placed.recv().map_err(std::io::Error::other)?.map(|()| vigil)
    }
}

impl Drop for Vigil {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
        let _ = self.1.take().map(JoinHandle::join);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Medians in µs: idle, loaded, deep idle forbidden, kept awake. Rounds differ by `noise`.
    fn answer(medians: [i64; 4], noise: i64, remedies: &[IdleCondition]) -> String {
        let mut turn = 0;
        let measure = |condition: IdleCondition| {
            turn += 1;
            let ns = Some((medians[condition as usize] + turn % 3 * noise) * 1000);
            Ok::<_, ()>(Some(Series { p50_ns: ns, p99_ns: ns, max_ns: ns, ..Series::default() }))
        };
        let idle = compare(remedies, measure).unwrap();
        Diagnosis { idle, ..Diagnosis::default() }.findings().concat()
    }

    #[test]
    fn the_remedy_that_closes_the_gap_is_named() {
        let both = [DeepIdleForbidden, KeptAwake];
        for (medians, noise, words) in [
            ([37, 15, 17, 15], 1, "closed the gap, and so did keeping"),
            ([37, 15, 16, 35], 1, "Forbidding deep idle states closed the gap:"),
            ([37, 15, 33, 14], 1, "Keeping the CPU awake closed the gap, and forbidding"),
            ([37, 15, 36, 30], 1, "Neither"),
            ([37, 15, 17, 15], 20, "not worse"),
            ([16, 15, 15, 15], 0, "not worse"),
        ] {
            let said = answer(medians, noise, &both);
            assert!(said.contains(words), "{medians:?}: {said}");
        }
        assert!(answer([37, 15, 0, 15], 1, &[KeptAwake]).ends_with("was not tried."));
    }
}
