//! Changes to the host that can be undone.
//!
//! A plan is a list of [`Step`]s. The [`Record`] carries them out: for each [`Setting`] it reads
//! the present value, stores that on disk, and only then writes the new one. Reverting writes the
//! stored values back, last first.

mod partition;
mod record;
mod setting;
mod store;
#[cfg(test)]
mod tests;
mod threads;

use serde::Serialize;

pub use record::{Effect, Record, Report};
pub use setting::Setting;
pub(crate) use setting::chosen;
pub use store::RecordError;
pub use threads::{Thread, Threads};

use tactum_core::CpuSet;
use tactum_core::text::shell_line;

use crate::machine::threads::FIFO;

/// One purpose, and the changes that serve it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub title: String,
    pub reason: String,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Set(Setting),
    /// SCHED_FIFO at this priority. Threads are looked for when their turn comes, because
    /// earlier changes may start them.
    Priority(Threads, u8),
    Affinity(Threads, CpuSet),
}

/// A step as scripts read it.
#[derive(Serialize)]
pub struct Shown<'a> {
    pub title: &'a str,
    pub reason: &'a str,
    pub commands: Vec<String>,
}

impl Step {
    pub fn shown(&self) -> Shown<'_> {
        let commands = self.changes.iter().flat_map(Change::commands).collect();
        Shown { title: &self.title, reason: &self.reason, commands }
    }
}

impl Change {
    /// Shell commands with the same effect. They are only shown.
    pub fn commands(&self) -> Vec<String> {
        let for_each = |threads: &Threads, command: String| {
            vec![format!("pgrep {} | xargs -rn1 {command}", shell_line(&[threads.pattern()]))]
        };
        match self {
            Self::Set(setting) => setting.commands(),
            Self::Priority(threads, priority) => {
                for_each(threads, format!("chrt -f -p {priority}"))
            }
            Self::Affinity(threads, cpus) => for_each(threads, format!("taskset -cp {cpus}")),
        }
    }

    /// Whether there is something to set, and all of it has its value already.
    pub(crate) fn is_met(&self) -> bool {
        let settings = self.settings();
        !settings.is_empty() && settings.iter().all(|setting| setting.is_met().unwrap_or(false))
    }

    fn settings(&self) -> Vec<Setting> {
        let for_each = |threads: &Threads, setting: &dyn Fn(Thread) -> Setting| {
            threads.find().into_iter().map(setting).collect()
        };
        match self {
            Self::Set(setting) => vec![setting.clone()],
            &Self::Priority(ref threads, priority) => {
                for_each(threads, &|thread| Setting::Policy { thread, policy: FIFO, priority })
            }
            Self::Affinity(threads, cpus) => {
                for_each(threads, &|thread| Setting::Affinity { thread, cpus: cpus.to_string() })
            }
        }
    }
}
