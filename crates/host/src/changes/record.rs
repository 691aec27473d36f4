//! Applying and reverting.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use serde::Serialize;

use super::store::{Contents, Entry, Store};
use super::{Change, RecordError, Setting, Step};

/// The old values of everything that has been changed since this boot.
///
/// Each value has an *owner*, such as `tsn setup eth0`. Owners that change the same setting may
/// revert in any order.
pub struct Record {
    store: Store,
    contents: Contents,
    namespace: u64,
    stale: usize,
}

/// What became of one setting.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Report {
    /// The title of its step.
    pub step: String,
    pub commands: Vec<String>,
    #[serde(flatten)]
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "effect", content = "cause")]
pub enum Effect {
    Changed,
    /// It had the wanted value already.
    Unchanged,
    Restored,
    /// The thread or interface is not there, so there is nothing to do.
    Absent,
    /// Another owner has changed it since, and will restore the old value in its turn.
    HandedOver,
    Refused(String),
}

impl Record {
    pub const DEFAULT_PATH: &str = "/var/lib/tactum/changes.json";

    /// Holds a lock until it is dropped. A record from an earlier boot is discarded.
    pub fn open(path: &Path) -> Result<Self, RecordError> {
        let storage = |cause| RecordError::Storage { path: path.into(), cause };
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").map_err(storage)?;
        let namespace = fs::metadata("/proc/thread-self/ns/net").map_or(0, |link| link.ino());
        let store = Store::lock(path)?;
        let mut contents = store.load()?;
        let mut stale = 0;
        if contents.boot_id != boot_id.trim() {
            stale = contents.entries.len();
            contents = Contents { boot_id: boot_id.trim().into(), entries: Vec::new() };
            store.save(&contents)?;
        }
        Ok(Self { store, contents, namespace, stale })
    }

    /// How many values were discarded because a reboot had undone their changes.
    pub fn stale(&self) -> usize {
        self.stale
    }

    /// How many values can be restored only from another network namespace.
    pub fn elsewhere(&self) -> usize {
        self.contents.entries.iter().filter(|entry| entry.namespace != self.namespace).count()
    }

    /// Whether an owner has changes that are still in force.
    pub fn holds(&self, owner: &str) -> bool {
        self.contents.entries.iter().any(|entry| entry.owner == owner)
    }

    /// Makes `steps` the owner's changes: those of an earlier plan that this one lacks are reverted
    /// first. It goes on after a refusal, and stops only if an old value cannot be stored.
    pub fn apply(&mut self, owner: &str, steps: &[Step]) -> Result<Vec<Report>, RecordError> {
        let changes = || steps.iter().flat_map(|step| step.changes.iter().map(move |c| (step, c)));
        let wanted: Vec<_> = changes().flat_map(|(_, change)| change.settings()).collect();
        let mut reports = self.restore(|entry| {
            entry.owner == owner && !wanted.iter().any(|setting| setting.same_target(&entry.old))
        })?;
        for (step, change) in changes() {
            reports.extend(self.carry_out(owner, &step.title, change)?);
        }
        Ok(reports)
    }

    /// Restores the values of the chosen owners. Those that the kernel refuses stay on record.
    pub fn revert(&mut self, chosen: impl Fn(&str) -> bool) -> Result<Vec<Report>, RecordError> {
        self.restore(|entry| chosen(&entry.owner))
    }

    fn carry_out(
        &mut self,
        owner: &str,
        step: &str,
        change: &Change,
    ) -> Result<Vec<Report>, RecordError> {
        let report = |commands, effect| Report { step: step.into(), commands, effect };
        let settings = change.settings();
        if settings.is_empty() {
            return Ok(vec![report(change.commands(), Effect::Absent)]);
        }
        let set = |setting| Ok(report(Setting::commands(setting), self.set(owner, step, setting)?));
        settings.iter().map(set).collect()
    }

    fn set(&mut self, owner: &str, step: &str, wanted: &Setting) -> Result<Effect, RecordError> {
        let old = match wanted.read() {
            Ok(Some(old)) if wanted.is_met_by(&old) => return Ok(Effect::Unchanged),
            Ok(Some(old)) => old,
            Ok(None) => return Ok(Effect::Refused("this host has no such setting".into())),
            Err(error) => return Ok(Effect::Refused(error.to_string())),
        };
        let namespace = self.namespace;
        let is_first = !self.contents.entries.iter().any(|entry| {
            entry.owner == owner && entry.namespace == namespace && entry.old.same_target(&old)
        });
        if is_first {
            let entry =
                Entry { owner: owner.into(), step: step.into(), namespace, old: old.clone() };
            self.contents.entries.push(entry);
            self.store.save(&self.contents).inspect_err(|_| drop(self.contents.entries.pop()))?;
        }
        let Err(error) = wanted.write() else { return Ok(Effect::Changed) };
        // A change of several requests may have been refused halfway.
        if put_back(&old).is_ok() && is_first {
            self.contents.entries.pop();
            self.store.save(&self.contents)?;
        }
        Ok(Effect::Refused(error.to_string()))
    }

    fn restore(&mut self, chosen: impl Fn(&Entry) -> bool) -> Result<Vec<Report>, RecordError> {
        let mut reports = Vec::new();
        // One that is refused may be waiting for another: fewer queues for a flow rule to go.
        for is_last_try in [false, true] {
            for position in (0..self.contents.entries.len()).rev() {
                let entry = self.contents.entries[position].clone();
                if entry.namespace != self.namespace || !chosen(&entry) {
                    continue;
                }
                let heir = self.contents.entries[position + 1..].iter_mut().find(|later| {
                    later.namespace == entry.namespace && later.old.same_target(&entry.old)
                });
                let outcome = match heir {
                    Some(heir) => {
                        heir.old = entry.old.clone();
                        Ok(Effect::HandedOver)
                    }
                    None => put_back(&entry.old),
                };
                if outcome.is_ok() {
                    self.contents.entries.remove(position);
                    self.store.save(&self.contents)?;
                }
                if outcome.is_ok() || is_last_try {
                    let effect = outcome.unwrap_or_else(|error| Effect::Refused(error.to_string()));
                    reports.push(Report {
                        step: entry.step,
                        commands: entry.old.commands(),
                        effect,
                    });
                }
            }
        }
        Ok(reports)
    }
}

fn put_back(old: &Setting) -> io::Result<Effect> {
    match old.read()? {
        None => Ok(Effect::Absent),
        Some(present) if old.is_met_by(&present) => Ok(Effect::Unchanged),
        Some(_) => old.write().map(|()| Effect::Restored),
    }
}
