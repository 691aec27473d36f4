//! Tuning by experiment: one group of changes at a time, and only what helps stays.

mod evidence;

use std::hash::{BuildHasher, RandomState};

use tactum_core::Nanos;
use tactum_host::changes::{Change, Effect, Record, RecordError, Report};
use tactum_host::load::Mix;
use tactum_host::tune::{Group, OWNER, Plan};
use tactum_results::compare::Statistic;
use tactum_results::{GroupOutcome, PairedTrials, Status, TunedGroup, Tuning};
use tactum_rt::{Length, Timing};
use tactum_workloads::{Job, TimerJob};

use self::evidence::{LEAST_GAIN, Rules, Sample};
use crate::{Session, SessionError};

/// The runs before and after are this many times as long as a trial.
const FULL_RUN: i64 = 5;

pub struct Proof<'a> {
    pub plan: &'a Plan,
    /// One trial.
    pub job: TimerJob,
    pub statistic: Statistic,
    /// Pairs of trials for each group and load.
    pub rounds: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum ProofError {
    #[error(transparent)]
    Session(#[from] SessionError),
    #[error("stopped halfway, which `tactum tune --revert` undoes: {0}")]
    Record(#[from] RecordError),
    #[error("the kernel would not take back {0}\nfix: run `tactum tune --revert`, or reboot")]
    Stuck(String),
    #[error("a trial measured nothing\nfix: see the warnings above, or choose another --load")]
    NoSample,
    /// By the user. [`Proof::run`] does not count that as an error.
    #[error("interrupted")]
    Interrupted,
}

impl Proof<'_> {
    /// Those that would change something, and that a timer can judge.
    pub fn candidates(&self) -> Vec<Group> {
        self.pending().into_iter().filter(|group| !group.is_for_a_card()).collect()
    }

    fn pending(&self) -> Vec<Group> {
        let mut groups: Vec<_> = self.plan.pending().map(|part| part.group).collect();
        groups.dedup();
        groups
    }

    fn rules(&self, loads: usize) -> Rules {
        Rules::new(self.rounds, self.candidates().len() * loads)
    }

    pub fn fewest_rounds(&self, loads: usize) -> usize {
        self.rules(loads).fewest_rounds()
    }

    /// The longest that the measuring can take.
    pub fn duration(&self, loads: usize) -> Nanos {
        let trials = 2 * FULL_RUN + (2 * self.rounds * self.candidates().len()) as i64;
        self.job.duration() * (trials * loads as i64)
    }

    /// However this ends, only groups that were proved stay applied. It returns those.
    pub fn run(
        &self,
        session: &mut Session,
        loads: &[Mix],
        record: &mut Record,
    ) -> Result<Vec<Group>, ProofError> {
        session.result.tuning = Some(Tuning {
            statistic: self.statistic.name().into(),
            trial_ns: self.job.duration().0,
            significance: self.rules(loads.len()).significance,
            least_gain: LEAST_GAIN,
            groups: self.pending().into_iter().map(|group| self.untried(group)).collect(),
        });
        let mut bench = Bench { proof: self, session, record, kept: Vec::new() };
        let outcome = bench.run(loads);
        bench.set(None)?;
        match outcome {
            Ok(()) | Err(ProofError::Interrupted) => Ok(bench.kept),
            Err(error) => Err(error),
        }
    }

    fn untried(&self, group: Group) -> TunedGroup {
        let parts = self.plan.pending().filter(|part| part.group == group);
        TunedGroup {
            name: group.name().into(),
            outcome: match group.is_for_a_card() {
                true => GroupOutcome::NotMeasurable,
                false => GroupOutcome::Unfinished,
            },
            commands: parts.flat_map(|it| &it.pending.changes).flat_map(Change::commands).collect(),
            ..TunedGroup::default()
        }
    }
}

struct Bench<'a, 's> {
    proof: &'a Proof<'a>,
    session: &'a mut Session<'s>,
    record: &'a mut Record,
    kept: Vec<Group>,
}

impl Bench<'_, '_> {
    fn run(&mut self, loads: &[Mix]) -> Result<(), ProofError> {
        let rules = self.proof.rules(loads.len());
        let loads = self.full_runs(loads, Tuning::BEFORE)?;
        if loads.is_empty() {
            return Ok(());
        }
        for group in self.proof.candidates() {
            self.session.note(&format!("Trying {}.", group.name()));
            let mut entry = self.proof.untried(group);
            let outcome = self.try_group(group, rules, &loads, &mut entry);
            entry.outcome = *outcome.as_ref().unwrap_or(&GroupOutcome::Unfinished);
            self.kept.extend((entry.outcome == GroupOutcome::Kept).then_some(group));
            self.session.note(&format!("  {}", entry.outcome.words()));
            let mut entries = self.session.result.tuning.iter_mut().flat_map(|it| &mut it.groups);
            if let Some(place) = entries.find(|place| place.name == entry.name) {
                *place = entry;
            }
            outcome?;
            self.set(None)?;
        }
        self.full_runs(&loads, Tuning::AFTER).map(drop)
    }

    /// Returns the loads that could run.
    fn full_runs(&mut self, loads: &[Mix], purpose: &str) -> Result<Vec<Mix>, ProofError> {
        let trial = &self.proof.job;
        let timing = Timing { length: Length::Time(trial.duration() * FULL_RUN), ..trial.timing };
        let mut job = TimerJob { timing, ..trial.clone() };
        let mut usable = Vec::new();
        for mix in loads {
            let mut background = self.session.start_loads(mix).ok_or(ProofError::Interrupted)?;
            let added = self.session.run(&mut job, &mut background)?.len();
            let runs = self.session.result.runs.iter_mut().rev().take(added);
            let mut complete = added > 0;
            for run in runs {
                run.settings.insert("purpose".into(), purpose.into());
                complete &= run.status == Status::Complete;
            }
            usable.extend(complete.then(|| mix.clone()));
        }
        Ok(usable)
    }

    fn try_group(
        &mut self,
        group: Group,
        rules: Rules,
        loads: &[Mix],
        entry: &mut TunedGroup,
    ) -> Result<GroupOutcome, ProofError> {
        let steps = self.proof.plan.steps(&[group]);
        let mut reports = self.set(Some(group))?;
        reports.retain(|report| steps.iter().any(|step| step.title == report.step));
        entry.refused = reports.iter().filter_map(refusal).collect();
        if !reports.iter().any(|report| report.effect == Effect::Changed) {
            // A group that was kept may have done its work already.
            let is_needless = entry.refused.is_empty();
            return Ok(if is_needless { GroupOutcome::NoGain } else { GroupOutcome::Refused });
        }
        let under = |mix: &Mix| PairedTrials { load: mix.to_string(), ..PairedTrials::default() };
        entry.evidence = loads.iter().map(under).collect();
        let coin = || RandomState::new().hash_one(()) & 1 == 1;
        rules.weigh(&mut entry.evidence, coin, |with| {
            self.set(with.then_some(group))?;
            loads.iter().map(|mix| self.sample(mix)).collect()
        })
    }

    /// Loads start anew for each trial, since a change may have moved them.
    fn sample(&mut self, mix: &Mix) -> Result<Sample, ProofError> {
        let background = self.session.start_loads(mix).ok_or(ProofError::Interrupted)?;
        let runs = self.session.trial(&mut self.proof.job.clone(), &background)?;
        let figure = |statistic: Statistic| {
            Some(statistic.worst(runs.iter().filter_map(|run| run.series.get("lateness")))?.ns)
        };
        match figure(self.proof.statistic).zip(figure(Statistic::Max)) {
            Some(sample) => Ok(sample),
            None if self.session.is_interrupted() => Err(ProofError::Interrupted),
            None => Err(ProofError::NoSample),
        }
    }

    /// Puts the kept groups in force, and the one on trial if there is one.
    fn set(&mut self, on_trial: Option<Group>) -> Result<Vec<Report>, ProofError> {
        let groups: Vec<_> = self.kept.iter().copied().chain(on_trial).collect();
        let steps = self.proof.plan.steps(&groups);
        let reports = self.record.apply(OWNER, &steps)?;
        self.session.rig.leave_realtime_cpus();
        let is_undoing = |report: &&Report| steps.iter().all(|step| step.title != report.step);
        let stuck = reports.iter().filter(is_undoing).find_map(refusal);
        stuck.map_or(Ok(reports), |what| Err(ProofError::Stuck(what)))
    }
}

fn refusal(report: &Report) -> Option<String> {
    let Effect::Refused(cause) = &report.effect else { return None };
    Some(format!("`{}`: {cause}", report.commands.join("; ")))
}
