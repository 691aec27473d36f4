//! What the commands that change the host have in common.

use std::path::Path;

use serde_json::{Value, json};
use tactum_core::text::{excerpt, printable};
use tactum_core::units::counted;
use tactum_host::changes::{Effect, Record, RecordError, Report, Step};

use super::failure::{Failure, Outcome};

/// What became of an `--apply` or a `--revert`.
#[derive(Default)]
pub struct Done {
    reports: Vec<Report>,
    stale: usize,
    elsewhere: usize,
}

impl Done {
    pub fn apply(state: &Path, owner: &str, steps: &[Step]) -> Result<Self, Failure> {
        let mut record = Record::open(state)?;
        let reports = record.apply(owner, steps).map_err(|error| {
            Failure::MachineCannot(format!("stopped halfway, which --revert undoes: {error}"))
        })?;
        Ok(Self { reports, stale: record.stale(), elsewhere: 0 })
    }

    pub fn revert(state: &Path, owners: impl Fn(&str) -> bool) -> Result<Self, Failure> {
        if matches!(state.try_exists(), Ok(false)) {
            return Ok(Self::default());
        }
        let mut record = Record::open(state)?;
        let reports = record.revert(owners)?;
        Ok(Self { reports, stale: record.stale(), elsewhere: record.elsewhere() })
    }

    pub fn to_json(&self) -> Value {
        json!({ "changes": self.reports, "stale": self.stale, "elsewhere": self.elsewhere })
    }

    pub fn to_text(&self) -> String {
        let values = |count: usize| counted(count as u64, "old value");
        let mut lines = Vec::new();
        if self.stale > 0 {
            lines.push(format!(
                "A reboot has undone earlier changes: {} discarded.",
                values(self.stale)
            ));
        }
        for step in self.reports.chunk_by(|a, b| (&a.step, &a.effect) == (&b.step, &b.effect)) {
            let word = match &step[0].effect {
                Effect::Changed => "changed",
                Effect::Unchanged => "already so",
                Effect::Restored => "restored",
                Effect::Absent => "not there",
                Effect::HandedOver => "still in use",
                Effect::Refused(_) => "REFUSED",
            };
            let times = if step.len() > 1 { format!(" ({})", step.len()) } else { String::new() };
            lines.push(format!("  {word:<12} {}{times}", step[0].step));
            if let Effect::Refused(cause) = &step[0].effect {
                let commands = step.iter().flat_map(|report| &report.commands);
                lines.extend(commands.chain([cause]).map(|line| format!("{:15}{line}", "")));
            }
        }
        if self.reports.is_empty() {
            lines.push("There is nothing to do.".into());
        }
        if self.elsewhere > 0 {
            lines.push(format!("Left for another network namespace: {}.", values(self.elsewhere)));
        }
        lines.iter().map(|line| format!("{}\n", printable(line))).collect()
    }

    pub fn outcome(&self) -> Result<Outcome, Failure> {
        let refusals = self.reports.iter().filter_map(|report| match &report.effect {
            Effect::Refused(cause) => Some(format!("{}: {cause}", report.step)),
            _ => None,
        });
        let refusals: Vec<_> = refusals.collect();
        let Some(first) = refusals.first() else { return Ok(Outcome::Done) };
        let count = counted(refusals.len() as u64, "setting");
        Err(Failure::machine_cannot(
            format!("the host refused {count} and took the rest; the first is {first}"),
            "run as root; if it is the driver that refuses, `dmesg` may say why",
        ))
    }
}

/// Numbered steps, each with its reason and its commands.
pub fn describe(steps: &[Step]) -> impl Iterator<Item = String> {
    (1..).zip(steps).flat_map(|(number, step)| {
        let commands = step.shown().commands.into_iter().map(|command| format!("      {command}"));
        [String::new(), format!("{number:>2}. {}. {}", step.title, step.reason)]
            .into_iter()
            .chain(commands)
    })
}

/// The kernel's own rule, which also keeps a name from leading elsewhere in /sys.
pub fn interface_name(name: &str) -> Result<String, String> {
    let is_forbidden = |c: char| c.is_whitespace() || c.is_control() || "/:".contains(c);
    if !(1..16).contains(&name.len()) || name.contains(is_forbidden) || [".", ".."].contains(&name)
    {
        let cause = format!("`{}` is no name of an interface", excerpt(name));
        return Err(format!("{cause}\nfix: name one that `ip link` shows"));
    }
    Ok(name.into())
}

impl From<RecordError> for Failure {
    fn from(error: RecordError) -> Self {
        match error {
            RecordError::Unreadable { .. } => Self::BadInput(error.to_string()),
            RecordError::Busy(_) | RecordError::Storage { .. } => {
                Self::MachineCannot(error.to_string())
            }
        }
    }
}
