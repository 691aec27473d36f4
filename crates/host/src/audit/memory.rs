//! What moves, merges or takes away a program's pages.

use tactum_results::Standing;

use super::privileges::memory_lock;
use super::probe::{Check, Judgement, Probe, good, some_of, warn};

pub(super) const CHECKS: &[Check] = &[
    Check {
        id: "vmstat-interval",
        title: "Memory statistics",
        why: "A kernel worker gathers each CPU's memory counters at this interval.",
        judge: statistics,
    },
    Check {
        id: "numa-balancing",
        title: "NUMA balancing",
        why: "To learn who uses a page, the kernel makes it fault, even if it is locked.",
        judge: |probe| {
            let judgement = probe.sysctl_off("kernel.numa_balancing");
            probe.unless_absent("NUMA_BALANCING", judgement)
        },
    },
    Check {
        id: "transparent-hugepages",
        title: "Transparent huge pages",
        why: "A thread that touches its memory while the kernel joins or splits those pages waits.",
        judge: huge_pages,
    },
    Check {
        id: "ksm",
        title: "Page merging (KSM)",
        why: "A write to a page that was merged with an equal one faults and copies it.",
        judge: merging,
    },
    Check {
        id: "memory-compaction",
        title: "Compaction of locked memory",
        why: "The kernel may move even locked pages, and a thread that touches one then faults.",
        judge: |probe| {
            let judgement = probe.sysctl_off("vm.compact_unevictable_allowed");
            probe.unless_absent("COMPACTION", judgement)
        },
    },
    Check {
        id: "swap",
        title: "Swap",
        why: "A page that was swapped out takes up to milliseconds to come back.",
        judge: swap,
    },
];

fn statistics(probe: &mut Probe) -> Judgement {
    probe.fix = "run `sysctl -w vm.stat_interval=10`".into();
    let seconds = probe.sysctl("vm.stat_interval")?;
    let found = format!("every {seconds} s");
    if seconds >= 10 { good(found) } else { warn(found) }
}

fn huge_pages(probe: &mut Probe) -> Judgement {
    const PATH: &str = "/sys/kernel/mm/transparent_hugepage/enabled";
    probe.fix = format!("run `echo never > {PATH}` or boot with `transparent_hugepage=never`");
    let judgement = probe.choice(PATH).and_then(|m| if m == "never" { good(m) } else { warn(m) });
    probe.unless_absent("TRANSPARENT_HUGEPAGE", judgement)
}

fn merging(probe: &mut Probe) -> Judgement {
    const PATH: &str = "/sys/kernel/mm/ksm/run";
    probe.fix = format!("run `echo 0 > {PATH}` before you start your program");
    let run = probe.parse::<u8>(PATH);
    probe.unless_absent("KSM", run.and_then(|run| if run == 1 { warn("on") } else { good("off") }))
}

fn swap(probe: &mut Probe) -> Judgement {
    let areas = probe.understand("/proc/swaps", |table| {
        let rows = table.strip_prefix("Filename")?.lines().skip(1);
        Some(some_of(rows.filter_map(|row| row.split_whitespace().next())))
    });
    let judgement = areas.and_then(|areas| match areas.as_str() {
        "" => good("none"),
        _ if matches!(memory_lock(probe), Some((Standing::Good, _))) => {
            good(format!("on {areas}, but a program may lock its memory"))
        }
        _ => warn(format!("on {areas}")),
    });
    probe.fix = "run `swapoff -a`, or let the program lock its memory (see memory-lock)".into();
    probe.unless_absent("SWAP", judgement)
}
