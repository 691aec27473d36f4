//! Finding threads, and finding them again.

use std::io;

use serde::{Deserialize, Serialize};

use crate::machine::{Machine, field, irqs};

pub(super) const FIFO: u8 = 1;
const DEADLINE: u8 = 6;
const KERNEL_THREAD: u64 = 0x0020_0000;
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

struct Status {
    thread: Thread,
    kernel: bool,
    policy: u8,
    priority: u8,
}

impl Status {
    fn of(id: u32) -> Option<Self> {
        let text = Machine::live().read(&format!("/proc/{id}/task/{id}/stat")).ok()?;
        // The name may hold spaces and brackets of its own.
        let (name, rest) = text.split_once(" (")?.1.rsplit_once(") ")?;
        let numbered = |number: usize| rest.split(' ').nth(number - 3)?.parse::<u64>().ok();
        Some(Self {
            thread: Thread { id, started: numbered(22)?, name: name.into() },
            kernel: numbered(9)? & KERNEL_THREAD != 0,
            priority: numbered(40)? as u8,
            policy: numbered(41)? as u8,
        })
    }
}

impl Thread {
    pub fn with_id(id: u32) -> Option<Self> {
        Status::of(id).map(|status| status.thread)
    }

    fn status(&self) -> Option<Status> {
        Status::of(self.id).filter(|status| status.thread.started == self.started)
    }

    /// With its priority. `None` once the thread has ended.
    pub(super) fn policy(&self) -> Option<io::Result<(u8, u8)>> {
        self.status().map(|Status { policy, priority, .. }| match policy {
            DEADLINE => {
                Err(io::Error::other("its SCHED_DEADLINE could not be put back afterwards"))
            }
            _ => Ok((policy, priority)),
        })
    }

    pub(super) fn cpus(&self) -> Option<String> {
        self.status()?;
        let status = Machine::live().read(&format!("/proc/{0}/task/{0}/status", self.id)).ok()?;
        field(&status, "Cpus_allowed_list").map(String::from)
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
        let all = ids.iter().filter_map(|id| Status::of(id.parse().ok()?));
        all.filter(|status| status.kernel && named(&status.thread.name)).map(|s| s.thread).collect()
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
