//! Finding threads, and finding them again.

use std::io;

use serde::{Deserialize, Serialize};

use crate::machine::threads::{DEADLINE, Stat, allowed_cpus};
use crate::machine::{Machine, irqs};

/// Older kernels cut the names of their threads to this length.
const NAME_LEN: usize = 15;

/// Ids are reused, but within one boot not together with the time of starting.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    pub id: u32,
    /// In clock ticks since boot.
    pub started: u64,
    pub name: String,
}

/// The kernel's threads for a network interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Threads {
    Interrupts(String),
    Napi(String),
}

fn folder(id: u32) -> String {
    format!("/proc/{id}/task/{id}")
}

fn stat(id: u32) -> Option<Stat> {
    Stat::read(&Machine::live(), &folder(id))
}

impl Thread {
    pub fn with_id(id: u32) -> Option<Self> {
        stat(id).map(Self::of)
    }

    fn of(Stat { id, started, name, .. }: Stat) -> Self {
        Self { id, started, name }
    }

    fn stat(&self) -> Option<Stat> {
        stat(self.id).filter(|stat| stat.started == self.started)
    }

    /// With its priority. `None` once the thread has ended.
    pub(super) fn policy(&self) -> Option<io::Result<(u8, u8)>> {
        self.stat().map(|Stat { policy, priority, .. }| match policy {
            DEADLINE => {
                Err(io::Error::other("its SCHED_DEADLINE could not be put back afterwards"))
            }
            _ => Ok((policy, priority)),
        })
    }

    pub(super) fn cpus(&self) -> Option<String> {
        self.stat()?;
        allowed_cpus(&Machine::live(), &folder(self.id))
    }
}

impl Threads {
    pub fn find(&self) -> Vec<Thread> {
        let starts = self.name_starts();
        let named = |name: &str| {
            let is_cut = |start: &String| name.len() == NAME_LEN && start.starts_with(name);
            starts.iter().any(|start| name.starts_with(start) || is_cut(start))
        };
        let ids = Machine::live().list("/proc").unwrap_or_default();
        let all = ids.iter().filter_map(|id| stat(id.parse().ok()?));
        all.filter(|stat| stat.kernel && named(&stat.name)).map(Thread::of).collect()
    }

    /// For `pgrep`.
    pub(super) fn pattern(&self) -> String {
        match (self, &self.name_starts()[..]) {
            (Self::Interrupts(interface), []) => format!("^irq/[0-9]+-{interface:.7}"),
            (_, [one]) => format!("^{one:.NAME_LEN$}"),
            (_, starts) => format!("^({})", starts.join("|")),
        }
    }

    fn name_starts(&self) -> Vec<String> {
        match self {
            Self::Napi(interface) => vec![format!("napi/{interface}-")],
            Self::Interrupts(interface) => {
                let numbers = irqs::of_interface(&Machine::live(), interface);
                numbers.iter().map(|number| format!("irq/{number}-")).collect()
            }
        }
    }
}
