//! One pass over every thread of the machine.

use tactum_core::CpuSet;

use super::Target;
use crate::machine::{Machine, field};

const KERNEL_THREAD: u64 = 0x0020_0000;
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

struct Stat<'a> {
    id: u32,
    name: &'a str,
    kernel: bool,
    last_cpu: usize,
    priority: u8,
    policy: u8,
}

impl Threads {
    pub fn scan(machine: &Machine, target: &Target) -> Self {
        let mut threads = Self::default();
        let processes = machine.list("/proc").unwrap_or_default();
        let others = processes.iter().filter_map(|name| name.parse::<u32>().ok());
        for process in others.filter(|id| !machine.is_live() || *id != std::process::id()) {
            for path in machine.children(&format!("/proc/{process}/task"), "") {
                let text = machine.read(&format!("{path}/stat")).unwrap_or_default();
                if let Some(stat) = Stat::parse(&text) {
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
            1 if stat.priority >= target.priority => format!("FIFO {}", stat.priority),
            2 if stat.priority >= target.priority => format!("RR {}", stat.priority),
            6 => "DEADLINE".into(),
            _ => return,
        };
        let expected = stat.kernel && EXPECTED.iter().any(|start| stat.name.starts_with(start));
        if expected || self.rivals.len() == RIVALS_KEPT {
            return;
        }
        let status = machine.read(&format!("{path}/status")).unwrap_or_default();
        let allowed = field(&status, "Cpus_allowed_list").and_then(|list| list.parse().ok());
        let cpus = allowed.unwrap_or(CpuSet::one(stat.last_cpu));
        if !cpus.intersection(&target.cpus).is_empty() {
            let Stat { id, kernel, .. } = *stat;
            let name = stat.name.chars().take(48).collect();
            self.rivals.push(Rival { path, id, name, scheduling, kernel, cpus });
        }
    }
}

impl<'a> Stat<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        // The name may hold spaces and brackets of its own.
        let (id, rest) = text.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        let numbered = |number: usize| fields.get(number - 3);
        Some(Self {
            id: id.parse().ok()?,
            name,
            kernel: numbered(9)?.parse::<u64>().ok()? & KERNEL_THREAD != 0,
            last_cpu: numbered(39)?.parse().ok()?,
            priority: numbered(40)?.parse().ok()?,
            policy: numbered(41)?.parse().ok()?,
        })
    }
}
