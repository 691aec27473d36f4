//! Counters read twice, with one pause shared by all checks.

use std::collections::BTreeMap;

use tactum_core::{CpuSet, Nanos};

use super::probe::reason;
use crate::facts;
use crate::machine::Machine;
use crate::machine::counters::{self, PerCpu};
use crate::machine::irqs::{self, Irq};

pub(super) const PAUSE: Nanos = Nanos::from_millis(200);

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

impl Activity {
    pub fn observe(machine: &Machine, cpus: &CpuSet) -> Self {
        let intel = facts::is_intel(&facts::cpuinfo(machine));
        let read = || Counters {
            irqs: irqs::read(machine, cpus).map_err(|error| reason(&error)),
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
