//! The interrupts of devices, and which of them belong to a network card.

use std::collections::BTreeMap;
use std::io;

use tactum_core::CpuSet;

use super::Machine;

const IRQ_LIMIT: usize = 16_384;
const NETWORK: &str = "/sys/class/net";

/// A device's interrupt.
pub(crate) struct Irq {
    /// Of its handlers, with `, ` between them.
    pub name: String,
    /// Since boot, on the CPUs that were asked for.
    pub count: u64,
}

impl Irq {
    /// Each CPU's own timer and counters, which Arm and RISC-V list among the devices.
    pub fn belongs_to_the_cpu(&self) -> bool {
        ["arch_timer", "arm-pmu", "twd", "riscv-timer", "vgic", "timer", "cascade"]
            .contains(&self.name.as_str())
            || self.name.starts_with("kvm guest")
    }

    /// A disk's queue for one CPU cannot be moved, and is silent unless that CPU uses the disk.
    pub fn is_disk_queue(&self) -> bool {
        let name = &self.name;
        name.starts_with("nvme") && !name.ends_with("q0")
            || name.starts_with("virtio") && name.contains("-req.")
    }

    pub fn is_movable(&self) -> bool {
        !self.belongs_to_the_cpu() && !self.is_disk_queue()
    }
}

pub(crate) fn read(machine: &Machine, cpus: &CpuSet) -> io::Result<BTreeMap<u32, Irq>> {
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

/// A PCI card lists its interrupts, a virtio card's parent does, and the drivers of other cards
/// name theirs after the interface. Only those that have a handler now are returned.
pub(crate) fn of_interface(machine: &Machine, interface: &str) -> Vec<u32> {
    let numbers = |folder: &str| -> Option<Vec<u32>> {
        Some(machine.list(folder).ok()?.iter().filter_map(|name| name.parse().ok()).collect())
    };
    let actions = |irq: u32| machine.read(&format!("/sys/kernel/irq/{irq}/actions"));
    let device = format!("{NETWORK}/{interface}/device");
    let is_virtio =
        machine.read(&format!("{device}/modalias")).is_ok_and(|a| a.starts_with("virtio"));
    let parent = if is_virtio { "/.." } else { "" };
    if let Some(mut listed) = numbers(&format!("{device}{parent}/msi_irqs")) {
        listed.retain(|irq| !actions(*irq).is_ok_and(|actions| actions.is_empty()));
        return listed;
    }
    let is_named = |irq: &u32| {
        actions(*irq).is_ok_and(|names| names.split(['-', ':', ',']).any(|part| part == interface))
    };
    numbers("/sys/kernel/irq").unwrap_or_default().into_iter().filter(is_named).collect()
}

/// The interfaces with a device behind them that are not switched off.
pub(crate) fn cards(machine: &Machine) -> io::Result<Vec<String>> {
    let mut names = machine.list(NETWORK)?;
    names.retain(|name| {
        let flags = machine.read(&format!("{NETWORK}/{name}/flags")).unwrap_or_default();
        let is_up =
            u32::from_str_radix(flags.trim_start_matches("0x"), 16).is_ok_and(|f| f & 1 == 1);
        is_up && machine.exists(&format!("{NETWORK}/{name}/device"))
    });
    Ok(names)
}

/// The CPUs that an interrupt goes to, and the file that says so. Not every interrupt controller
/// tells which of the allowed CPUs it has chosen.
pub(crate) fn route(machine: &Machine, irq: u32) -> Option<(String, CpuSet)> {
    ["effective_affinity_list", "smp_affinity_list"].iter().find_map(|file| {
        let path = format!("/proc/irq/{irq}/{file}");
        let cpus = machine.parse::<CpuSet>(&path).filter(|cpus| !cpus.is_empty())?;
        Some((path, cpus))
    })
}
