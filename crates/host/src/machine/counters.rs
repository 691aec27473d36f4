//! Counters of things that take a CPU away, for the audit and for the watch over a run.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::FileExt;

use tactum_core::{CpuSet, Nanos};

use super::{Machine, cpu_path};

const MSR_SMI_COUNT: u64 = 0x34;

/// The unit of `/proc/stat`.
const USER_TICK: Nanos = Nanos::from_millis(10);

/// A count for each CPU that has one.
pub(crate) type PerCpu = BTreeMap<usize, u64>;

/// The rise on one CPU, or the largest on any.
pub(crate) fn rise(before: &PerCpu, after: &PerCpu, cpu: Option<usize>) -> Option<u64> {
    let wanted = after.iter().filter(|(each, _)| cpu.is_none_or(|cpu| cpu == **each));
    wanted.filter_map(|(cpu, count)| Some(count.saturating_sub(*before.get(cpu)?))).max()
}

/// Times that heat slowed each CPU's core or package since boot.
pub(crate) fn throttles(machine: &Machine, cpus: &CpuSet) -> PerCpu {
    let count = |cpu, part| {
        machine.parse::<u64>(&cpu_path(cpu, &format!("thermal_throttle/{part}_throttle_count")))
    };
    let total = |cpu| Some(count(cpu, "core")?.saturating_add(count(cpu, "package").unwrap_or(0)));
    cpus.iter().filter_map(|cpu| Some((cpu, total(cpu)?))).collect()
}

/// Ticks that the hypervisor withheld from each CPU since boot.
pub(crate) fn steal(machine: &Machine, cpus: &CpuSet) -> PerCpu {
    let ticks = |line: String| {
        let mut words = line.split_whitespace();
        let cpu = words.next()?.strip_prefix("cpu")?.parse().ok()?;
        Some((cpu, words.nth(7)?.parse().ok()?))
    };
    let lines = machine.lines("/proc/stat").into_iter().flatten();
    let rows = lines.take_while(|line| line.starts_with("cpu")).filter_map(ticks);
    rows.filter(|(cpu, _)| cpus.contains(*cpu)).collect()
}

pub(crate) fn ticks_to_time(ticks: u64) -> Nanos {
    Nanos(i64::try_from(ticks).unwrap_or(i64::MAX).saturating_mul(USER_TICK.0))
}

/// System management interrupts since reset. Reading interrupts that CPU; only Intel has the count.
pub(crate) fn smis(machine: &Machine, cpu: usize) -> io::Result<u64> {
    let mut register = [0; 8];
    machine.open(&format!("/dev/cpu/{cpu}/msr"))?.read_exact_at(&mut register, MSR_SMI_COUNT)?;
    Ok(u64::from_le_bytes(register) & u64::from(u32::MAX))
}
