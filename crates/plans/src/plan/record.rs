//! What a result keeps of its plan, and taking up from there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};
use tactum_config::Source;
use tactum_core::{Bytes, text};
use tactum_results::{Host, PlanRecord, ResultFile, Run, Status, store};

use super::{Agenda, Form, Plan};
use crate::far::LOST_CHECK;

/// No command reads a larger one.
const LARGEST_FILE: Bytes = Bytes(256 << 20);

/// Why an earlier result cannot be continued. It reads on from the folder's name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotResumable {
    #[error("already holds the result of another command")]
    NoPlan,
    #[error("already holds the finished result of a plan")]
    Finished,
    #[error("holds an unfinished result, but {0} has changed since")]
    Changed(String),
}

impl Plan {
    /// All of it. The files that it names are looked for from `folder`, and `read` are those that
    /// its workloads have read.
    pub fn agenda(&self, folder: &Path, read: &[PathBuf], overrides: Vec<String>) -> Agenda {
        let settings = self.workloads.iter().flat_map(|member| &member.settings);
        let named = settings.filter(|setting| matches!(setting.form, Form::File | Form::Files));
        let named = named.flat_map(|setting| &setting.values).map(|name| folder.join(name));
        let files = BTreeSet::from_iter(named.chain(read.iter().cloned()));
        let digest = |path: &PathBuf| {
            let bytes = Source::read_bytes(path, LARGEST_FILE).ok()?;
            let name = path.strip_prefix(folder).unwrap_or(path).display().to_string();
            Some((name, text::hex(digest(&SHA256, &bytes).as_ref())))
        };
        let steps = self.steps();
        let record = PlanRecord {
            title: self.title.clone(),
            text: self.text.clone(),
            // A pipe cannot be read twice.
            files: files.iter().filter(|path| path.is_file()).filter_map(digest).collect(),
            user_id: Some(tactum_sys::socket::own_user()),
            overrides,
            steps: steps.len(),
            resumed: Vec::new(),
        };
        Agenda { steps, record, earlier: None }
    }
}

impl Agenda {
    /// Leaves only the steps that `earlier` has not completed. One result is of one machine in one
    /// state, so `host` must be as it was.
    pub fn resume(
        &mut self,
        mut earlier: ResultFile,
        name: &str,
        host: &Host,
    ) -> Result<(), NotResumable> {
        let then = earlier.plan.take().ok_or(NotResumable::NoPlan)?;
        if !earlier.unfinished {
            return Err(NotResumable::Finished);
        }
        if let Some(what) =
            self.change_since(&then).or_else(|| host_change(earlier.hosts.get(name), host))
        {
            return Err(NotResumable::Changed(what));
        }
        let attempt = then.resumed.len() + 1;
        self.steps.retain(|step| {
            let group = Some(step.group());
            let runs = || earlier.runs.iter().filter(|run| run.group == group);
            if runs().next().is_some() && runs().all(|run| run.status == Status::Complete) {
                return false;
            }
            // The frames and calls that were lost with a far end prove nothing.
            let was_lost = |run: &&Run| run.checks.iter().any(|check| check.name == LOST_CHECK);
            let lost = Vec::from_iter(runs().filter(was_lost).map(|run| run.name.clone()));
            earlier.runs.retain(|run| run.group != group || !lost.contains(&run.name));
            // But interrupting a step must not be a way to be rid of what it had already missed.
            let has_missed =
                |run: &Run| run.status != Status::Skipped && run.checks.iter().any(|it| !it.passed);
            if !earlier.runs.iter().any(|run| run.group == group && has_missed(run)) {
                earlier.runs.retain(|run| run.group != group);
            }
            for run in earlier.runs.iter_mut().filter(|run| run.group == group) {
                run.id += &format!("-attempt-{attempt}");
                run.group = Some(format!("{}-attempt-{attempt}", step.group()));
            }
            true
        });
        self.record.resumed = then.resumed.into_iter().chain([store::now()]).collect();
        self.earlier = Some(earlier);
        Ok(())
    }

    /// After `resume`: the machines of the far ends must be as they were too.
    pub fn expect_unchanged(
        &self,
        mut far: impl Iterator<Item = (String, Host)>,
    ) -> Result<(), NotResumable> {
        let change = far.find_map(|(name, now)| {
            let label = changed_fact(self.earlier.as_ref()?.hosts.get(&name)?, &now)?;
            Some(NotResumable::Changed(format!("the far machine {name} ({label})")))
        });
        change.map_or(Ok(()), Err)
    }

    fn change_since(&self, then: &PlanRecord) -> Option<String> {
        let now = &self.record;
        let mut names = now.files.keys().chain(then.files.keys());
        if now.text != then.text {
            Some("the plan".into())
        } else if (&now.overrides, now.steps) != (&then.overrides, then.steps) {
            Some("the command line".into())
        } else if then.user_id.is_some_and(|then| now.user_id != Some(then)) {
            Some("the user who runs it".into())
        } else {
            names.find(|name| now.files.get(*name) != then.files.get(*name)).cloned()
        }
    }
}

fn host_change(then: Option<&Host>, now: &Host) -> Option<String> {
    let Some(then) = then else { return Some("the host's name".into()) };
    changed_fact(then, now).map(|label| format!("the host ({label})"))
}

fn changed_fact(then: &Host, now: &Host) -> Option<&'static str> {
    // What the kernel keeps of the memory differs from boot to boot.
    let facts = |host: &Host| Host { memory_bytes: None, ..host.clone() }.facts();
    let differing = facts(then).into_iter().zip(facts(now)).find(|(then, now)| then != now);
    differing.map(|((label, _), _)| label)
}
