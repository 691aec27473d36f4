//! Counters read twice, with one pause shared by all checks.

use std::collections::BTreeMap;
use std::io;

use tactum_core::{CpuSet, Nanos};

use super::probe::reason;
use crate::facts;
use crate::machine::Machine;
use crate::machine::counters::{self, PerCpu};

pub(super) const PAUSE: Nanos = Nanos::from_millis(200);
const IRQ_LIMIT: usize = 16_384;

pub(super) struct Activity {
    /// `None` in a copy of a machine, where no time passes.
    pub before: Option<Counters>,
    pub now: Counters,
}

pub(super) struct Counters {
    pub irqs: Result<BTreeMap<u32, Irq>, String>,
    pub throttles: PerCpu,
    pub steal: PerCpu,
    /// Firmware stops all CPUs together, so the first one's count will do.
    pub smis: Result<u64, String>,
}

/// A device's interrupt.
pub(super) struct Irq {
    pub name: String,
    /// Since boot, on the target's CPUs.
    pub count: u64,
}

impl Activity {
    pub fn observe(machine: &Machine, cpus: &CpuSet) -> Self {
        let intel = facts::is_intel(&facts::cpuinfo(machine));
        let read = || Counters {
            irqs: irqs(machine, cpus).map_err(|error| reason(&error)),
            throttles: counters::throttles(machine, cpus),
            steal: counters::steal(machine, cpus),
            smis: match cpus.iter().next() {
                Some(cpu) if intel => counters::smis(machine, cpu).map_err(|error| reason(&error)),
                _ => Err("only Intel processors count them".into()),
            },
        };
        let before = machine.is_live().then(read);
        if before.is_some() {
            std::thread::sleep(PAUSE.into());
        }
        Self { before, now: read() }
    }
}

fn irqs(machine: &Machine, cpus: &CpuSet) -> io::Result<BTreeMap<u32, Irq>> {
    let mut lines = machine.lines("/proc/interrupts")?;
    let header = lines.next().unwrap_or_default();
    // Offline CPUs have no column.
    let column = |title: &str| Some(cpus.contains(title.strip_prefix("CPU")?.parse().ok()?));
    let wanted: Vec<bool> = header.split_whitespace().map_while(column).collect();
    if !wanted.contains(&true) {
        return Err(io::Error::other("has no column for these CPUs"));
    }
    let row = |line: String| {
        let (number, rest) = line.split_once(':')?;
        let number = number.trim().parse().ok()?;
        let mut count = 0u64;
        for (cell, _) in rest.split_whitespace().zip(&wanted).filter(|(_, wanted)| **wanted) {
            count = count.saturating_add(cell.parse().ok()?);
        }
        let name = rest.rsplit("  ").next()?.trim().chars().take(48).collect();
        Some((number, Irq { name, count }))
    };
    Ok(lines.filter_map(row).take(IRQ_LIMIT).collect())
}
