//! The kernel's own work, which is sent elsewhere or switched off.

use std::os::unix::fs::MetadataExt;

use super::{Draft, Group};
use crate::machine::irqs;

pub(super) fn workqueues(draft: &mut Draft) {
    let wish = draft.clear_mask("/sys/devices/virtual/workqueue/cpumask");
    draft.step("Kernel workers", "Writeback and other background jobs run elsewhere.", wish);
}

pub(super) fn affinity_file(irq: u32) -> String {
    format!("/proc/irq/{irq}/smp_affinity_list")
}

pub(super) fn interrupts(draft: &mut Draft) {
    let (machine, request) = (draft.machine, draft.request);
    let card = request.interface.as_ref().filter(|_| request.groups.contains(&Group::NicThreads));
    let own = card.map(|card| irqs::of_interface(machine, card)).unwrap_or_default();
    // Newer kernels mark the interrupts that they place by themselves in this way.
    let is_writable = |irq| {
        let file = machine.file(&affinity_file(irq)).and_then(|path| path.metadata());
        file.is_ok_and(|file| file.mode() & 0o200 != 0)
    };
    let all = irqs::read(machine, &request.cpus).unwrap_or_default();
    let movable =
        all.iter().filter(|(n, irq)| irq.is_movable() && !own.contains(n) && is_writable(**n));
    let mut wishes: Vec<_> =
        movable.filter_map(|(irq, _)| draft.clear_list(&affinity_file(*irq))).collect();
    wishes.extend(draft.clear_mask("/proc/irq/default_smp_affinity"));
    let reason = "Those of other devices, present and future, go to the other CPUs.";
    draft.step("Interrupts", reason, wishes);
}

pub(super) fn watchdogs(draft: &mut Draft) {
    let reason = "It no longer interrupts every CPU, nor reports a hard lock-up.";
    draft.step("NMI watchdog", reason, draft.set("/proc/sys/kernel/nmi_watchdog", 0));
    let wish = draft.clear_list("/proc/sys/kernel/watchdog_cpumask");
    draft.step("Soft lock-up watchdog", "It watches only the other CPUs.", wish);
}

pub(super) fn sysctls(draft: &mut Draft) {
    const OFF: [(&str, &str, &str); 3] = [
        ("Timer migration", "Other CPUs keep their timers.", "kernel/timer_migration"),
        ("NUMA balancing", "Pages are not made to fault.", "kernel/numa_balancing"),
        ("Memory compaction", "Locked pages stay in place.", "vm/compact_unevictable_allowed"),
    ];
    for (title, reason, name) in OFF {
        draft.step(title, reason, draft.set(&format!("/proc/sys/{name}"), 0));
    }
    let rarer = |seconds: &str| Some(seconds.parse::<u32>().ok()?.max(10).to_string());
    let wish = draft.edit("/proc/sys/vm/stat_interval", rarer);
    draft.step("Memory statistics", "They are gathered less often.", wish);

    let wish = draft.set("/sys/kernel/mm/transparent_hugepage/enabled", "never");
    draft.step("Transparent huge pages", "Pages are not joined under a running program.", wish);

    // 2 would also part the merged pages, for which a host of virtual machines may lack the memory.
    let stopped = |run: &str| Some(if run == "1" { "0" } else { run }.into());
    let wish = draft.edit("/sys/kernel/mm/ksm/run", stopped);
    draft.step("Page merging", "No more pages are merged, which a write must copy.", wish);

    let consoles = draft.machine.read("/proc/consoles").unwrap_or_default();
    if crate::audit::serial_ports(&consoles).iter().any(|(_, threaded)| !threaded) {
        let wish = draft.edit("/proc/sys/kernel/printk", |levels| {
            let console = levels.split_whitespace().next()?;
            Some(levels.replacen(console, &console.parse::<u8>().ok()?.min(4).to_string(), 1))
        });
        draft.step("Serial console", "It prints only errors.", wish);
    }
}
