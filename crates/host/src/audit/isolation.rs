//! What keeps other work away from the real-time CPUs.

use tactum_core::CpuSet;

use super::probe::{Check, Judgement, Probe, good, warn};
use crate::machine::{mask, parse_mask};

pub(super) const CHECKS: &[Check] = &[
    Check {
        id: "cpu-isolation",
        title: "CPU isolation",
        why: "Other tasks on the same CPU evict its caches and enter kernel code that must finish \
              before the real-time thread can run.",
        judge: isolation,
    },
    Check {
        id: "nohz-full",
        title: "Tickless CPUs",
        why: "The periodic tick interrupts a polling loop for microseconds. Stopping it makes each \
              system call dearer, so a thread that sleeps may gain nothing.",
        judge: tickless,
    },
    Check {
        id: "rcu-offload",
        title: "RCU callbacks",
        why: "The kernel frees memory in batches on the CPU that released it, unless told to do so \
              elsewhere.",
        judge: rcu_offload,
    },
    Check {
        id: "workqueue-affinity",
        title: "Kernel workers",
        why: "Background jobs such as writeback and encryption run on any CPU in this mask.",
        judge: workqueues,
    },
    Check {
        id: "nmi-watchdog",
        title: "NMI watchdog",
        why: "It interrupts each CPU every few seconds, and nothing can mask it.",
        judge: |probe| {
            let judgement = probe.sysctl_off("kernel.nmi_watchdog");
            probe.unless_absent("HARDLOCKUP_DETECTOR", judgement)
        },
    },
    Check {
        id: "lockup-watchdog",
        title: "Soft lock-up watchdog",
        why: "Every few seconds it runs a timer and a thread above all real-time priorities.",
        judge: |probe| {
            let judgement = lockup_watchdog(probe);
            probe.unless_absent("SOFTLOCKUP_DETECTOR", judgement)
        },
    },
    Check {
        id: "timer-migration",
        title: "Timer migration",
        why: "Timers of idle CPUs are handed to busy ones, which may be the real-time CPU.",
        judge: |probe| {
            let judgement = probe.sysctl_off("kernel.timer_migration");
            probe.unless_absent("NO_HZ_COMMON", judgement)
        },
    },
];

/// CPUs taken from the scheduler's balancing, at boot or by a cpuset of either version.
pub(super) fn isolated_cpus(probe: &mut Probe) -> Option<CpuSet> {
    let machine = probe.machine;
    let holds = |path: String, value: &str| machine.read(&path).is_ok_and(|text| text == value);
    let mut lists = vec!["/sys/fs/cgroup/cpuset.cpus.isolated".to_owned()];
    for group in machine.children("/sys/fs/cgroup", "") {
        if holds(format!("{group}/cpuset.cpus.partition"), "isolated") {
            lists.push(format!("{group}/cpuset.cpus.effective"));
        }
    }
    let unbalanced = |group: &str| holds(format!("{group}/cpuset.sched_load_balance"), "0");
    if unbalanced("/sys/fs/cgroup/cpuset") {
        for group in machine.children("/sys/fs/cgroup/cpuset", "") {
            if unbalanced(&group) && holds(format!("{group}/cpuset.cpu_exclusive"), "1") {
                lists.push(format!("{group}/cpuset.cpus"));
            }
        }
    }
    let at_boot = probe.parse::<CpuSet>("/sys/devices/system/cpu/isolated");
    let by_cpusets = lists.iter().filter(|path| machine.exists(path));
    by_cpusets.filter_map(|path| probe.parse(path)).chain(at_boot).reduce(|a, b| a.union(&b))
}

/// Kernels that were booted without the parameter may print a null pointer here.
pub(super) fn tickless_cpus(probe: &mut Probe) -> Option<CpuSet> {
    probe.understand("/sys/devices/system/cpu/nohz_full", |t| t.replace("(null)", "").parse().ok())
}

fn isolation(probe: &mut Probe) -> Judgement {
    let cpus = probe.reserved.clone();
    probe.fix_by_moving(format!(
        "boot with `isolcpus=managed_irq,domain,{cpus}`; or, without a reboot, run the program in \
         a cgroup whose cpuset.cpus is {cpus} and whose cpuset.cpus.partition is `isolated`"
    ));
    if cpus.contains(0) {
        probe.fix = "choose another CPU than 0 and isolate that".into();
    }
    let isolated = isolated_cpus(probe)?;
    if probe.target.cpus.contains(0) && probe.target.cpus.without(&isolated).is_empty() {
        return warn("CPU 0 is isolated, but some kernel work cannot leave it");
    }
    probe.covers(&isolated, "other tasks are kept off", "other tasks may run on")
}

fn tickless(probe: &mut Probe) -> Judgement {
    let fix = format!("for a polling loop, boot with `nohz_full={}`", probe.reserved);
    probe.fix_by_moving(fix + " on a kernel built with CONFIG_NO_HZ_FULL");
    match tickless_cpus(probe) {
        Some(cpus) => probe.covers(&cpus, "the tick can stop on", "the tick runs on"),
        None => (!probe.built_with("NO_HZ_FULL")?).then(|| warn("this kernel cannot stop it"))?,
    }
}

fn rcu_offload(probe: &mut Probe) -> Judgement {
    let fix = format!("boot with `rcu_nocbs={}`", probe.reserved);
    probe.fix_by_moving(fix + " on a kernel built with CONFIG_RCU_NOCB_CPU");
    if probe.built_with("RCU_NOCB_CPU") == Some(false) {
        return warn("this kernel cannot move them");
    }
    let last = probe.target.cpus.union(&probe.spare).iter().next_back()?.to_string();
    let listed = match probe.boot_parameter("rcu_nocbs")? {
        Some(list) => list.replace("all", "0-N").replace('N', &last).parse().ok()?,
        None if probe.built_with("RCU_NOCB_CPU_DEFAULT_ALL") == Some(true) => {
            return good("moved off all CPUs by default");
        }
        None => CpuSet::default(),
    };
    // Tickless CPUs are always relieved of them.
    let relieved = listed.union(&tickless_cpus(probe).unwrap_or_default());
    probe.covers(&relieved, "moved off", "they run on")
}

fn workqueues(probe: &mut Probe) -> Judgement {
    const PATH: &str = "/sys/devices/virtual/workqueue/cpumask";
    probe.fix_by_moving(format!("run `echo {} > {PATH}`", mask(&probe.spare)));
    let used = probe.understand(PATH, parse_mask)?;
    probe.covers(&probe.target.cpus.without(&used), "kept off", "they may run on")
}

fn lockup_watchdog(probe: &mut Probe) -> Judgement {
    let fix = format!("run `sysctl -w kernel.watchdog_cpumask={}`", probe.spare);
    probe.fix_by_moving(fix + " or boot with `nosoftlockup`");
    if probe.sysctl("kernel.watchdog") == Some(0) || probe.sysctl("kernel.soft_watchdog") == Some(0)
    {
        return good("off");
    }
    let used: CpuSet = probe.parse("/proc/sys/kernel/watchdog_cpumask")?;
    probe.covers(&probe.target.cpus.without(&used), "kept off", "it runs on")
}
