//! One pass over every thread of the machine.

use tactum_core::CpuSet;

use super::Target;
use crate::machine::Machine;
use crate::machine::threads::{DEADLINE, FIFO, ROUND_ROBIN, Stat, allowed_cpus};

const RIVALS_KEPT: usize = 4096;

/// These run at a high priority by design, and only briefly or on request.
const EXPECTED: [&str; 7] =
    ["migration/", "idle_inject/", "watchdog", "posixcputmr/", "cpuhp/", "ktimers/", "irq_work/"];

#[derive(Default)]
pub(super) struct Threads {
    pub seen: usize,
    /// Kernel threads are hidden in a container and by `hidepid`, and so is much else.
    pub sees_all: bool,
    pub irqbalance: Option<u32>,
    pub rivals: Vec<Rival>,
}

/// A thread that may run on a target CPU, at or above the target's priority.
pub(super) struct Rival {
    pub path: String,
    pub id: u32,
    pub name: String,
    pub scheduling: String,
    pub kernel: bool,
    pub cpus: CpuSet,
}

impl Threads {
    pub fn scan(machine: &Machine, target: &Target) -> Self {
        let mut threads = Self::default();
        let processes = machine.list("/proc").unwrap_or_default();
        let others = processes.iter().filter_map(|name| name.parse::<u32>().ok());
        for process in others.filter(|id| !machine.is_live() || *id != std::process::id()) {
            for path in machine.children(&format!("/proc/{process}/task"), "") {
                if let Some(stat) = Stat::read(machine, &path) {
                    threads.add(machine, target, path, &stat);
                }
            }
        }
        threads
    }

    fn add(&mut self, machine: &Machine, target: &Target, path: String, stat: &Stat) {
        self.seen += 1;
        self.sees_all |= stat.kernel;
        if stat.name == "irqbalance" {
            self.irqbalance.get_or_insert(stat.id);
        }
        let scheduling = match stat.policy {
            FIFO if stat.priority >= target.priority => format!("FIFO {}", stat.priority),
            ROUND_ROBIN if stat.priority >= target.priority => format!("RR {}", stat.priority),
            DEADLINE => "DEADLINE".into(),
            _ => return,
        };
        let expected = stat.kernel && EXPECTED.iter().any(|start| stat.name.starts_with(start));
        if expected || self.rivals.len() == RIVALS_KEPT {
            return;
        }
        let allowed = allowed_cpus(machine, &path).and_then(|list| list.parse().ok());
        let cpus = allowed.unwrap_or(CpuSet::one(stat.last_cpu));
        if !cpus.intersection(&target.cpus).is_empty() {
            let Stat { id, kernel, .. } = *stat;
            let name = stat.name.chars().take(48).collect();
            self.rivals.push(Rival { path, id, name, scheduling, kernel, cpus });
        }
    }
}
