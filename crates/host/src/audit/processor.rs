//! What slows or stops the processor itself.

use std::collections::BTreeSet;

use tactum_core::{CpuSet, Nanos};

use super::activity::PAUSE;
use super::isolation::isolated_cpus;
use super::probe::{Check, Judgement, Probe, bad, good, some_of, unknown, warn, write_each};
use crate::facts;
use crate::machine::counters::{rise, ticks_to_time};
use crate::machine::{cpu_path, field};

/// The slowest idle exit that passes when there is no budget to take a tenth of.
const USUAL_IDLE_EXIT: Nanos = Nanos::from_micros(10);

pub(super) const CHECKS: &[Check] = &[
    Check {
        id: "cpu-governor",
        title: "Frequency governor",
        why: "A CPU that mostly sleeps is clocked down, so it wakes slowly, and it can stall while \
              the frequency changes.",
        judge: governor,
    },
    Check {
        id: "idle-states",
        title: "Idle states",
        why: "Leaving a deep idle state delays every wake-up. tactum forbids them while it \
              measures, if it may; your own program must do the same to match its figures.",
        judge: idle_states,
    },
    Check {
        id: "smt",
        title: "Shared cores (SMT)",
        why: "Two hardware threads share one core and its caches, so work on one slows the other.",
        judge: smt,
    },
    Check {
        id: "thermal-throttling",
        title: "Thermal throttling",
        why: "A processor that overheats slows down or pauses, whatever the thread's priority.",
        judge: throttling,
    },
    Check {
        id: "machine-check-polling",
        title: "Polling for corrected errors",
        why: "Every few minutes each CPU stops to look for corrected hardware errors.",
        judge: machine_checks,
    },
    Check {
        id: "smi",
        title: "System management interrupts",
        why: "Firmware stops every CPU, for up to milliseconds, without the kernel knowing.",
        judge: smis,
    },
    Check {
        id: "hypervisor",
        title: "Hypervisor",
        why: "A host can pause a virtual CPU at any moment, and nothing in the guest can prevent it.",
        judge: hypervisor,
    },
    Check {
        id: "steal-time",
        title: "Steal time",
        why: "This is time in which the CPU had work to do and the hypervisor ran something else.",
        judge: steal,
    },
];

fn governor(probe: &mut Probe) -> Judgement {
    let fix = |cpus: &CpuSet| {
        let path = "/sys/devices/system/cpu/cpu$c/cpufreq/scaling_governor";
        format!("run {}", write_each(cpus, "performance", path))
    };
    probe.fix = fix(&probe.target.cpus);
    let mut others = BTreeSet::new();
    let slow = probe.cpus_where(|probe, cpu| {
        let governor = probe.word(&cpu_path(cpu, "cpufreq/scaling_governor"))?;
        let slow = governor != "performance";
        others.extend(slow.then_some(governor));
        Some(slow)
    })?;
    if slow.is_empty() {
        return good("performance");
    }
    probe.fix = fix(&slow);
    warn(format!("{} on CPU {slow}", some_of(others)))
}

pub(crate) fn idle_exit_limit(budget: Option<Nanos>) -> Nanos {
    budget.map_or(USUAL_IDLE_EXIT, |budget| budget / 10)
}

/// A limit as `pm_qos_resume_latency_us` takes it, where 0 would mean no limit at all.
pub(crate) fn resume_latency(limit: Nanos) -> String {
    if limit.0 < 1000 { "n/a".into() } else { (limit.0 / 1000).to_string() }
}

fn idle_states(probe: &mut Probe) -> Judgement {
    let limit = idle_exit_limit(probe.target.budget);
    let micros = resume_latency(limit);
    let path = "/sys/devices/system/cpu/cpu$c/power/pm_qos_resume_latency_us";
    probe.fix = format!(
        "have the program write 0 to /dev/cpu_dma_latency and keep it open, or run {}",
        write_each(&probe.target.cpus, &micros, path)
    );
    if probe.word("/sys/devices/system/cpu/cpuidle/current_driver").as_deref() == Some("none") {
        return good("no idle driver, so no deep states");
    }
    let mut worst = (Nanos::ZERO, String::new());
    let deep = probe.cpus_where(|probe, cpu| {
        let slowest = slowest_idle_state(probe, cpu)?;
        let deep = slowest.0 > limit;
        worst = worst.clone().max(slowest);
        Some(deep)
    })?;
    let (exit, name) = worst;
    if deep.is_empty() {
        good(format!("the slowest allowed takes {exit} to leave"))
    } else {
        warn(format!("{name} takes {exit} to leave on CPU {deep}, more than {limit}"))
    }
}

/// The exit latency and name of the deepest state that a CPU may enter.
fn slowest_idle_state(probe: &mut Probe, cpu: usize) -> Option<(Nanos, String)> {
    let machine = probe.machine;
    let folder = cpu_path(cpu, "cpuidle");
    let states = machine.children(&folder, "state");
    if states.is_empty() {
        return probe.fail(&folder, "absent");
    }
    let allowed = probe.understand(&cpu_path(cpu, "power/pm_qos_resume_latency_us"), |t| match t {
        "n/a" => Some(0),
        "0" => Some(u32::MAX),
        micros => micros.parse().ok(),
    });
    let mut slowest = (Nanos::ZERO, String::new());
    for state in states {
        let number = |file| machine.parse::<u32>(&format!("{state}/{file}"));
        let Some((micros, disabled)) = number("latency").zip(number("disable")) else {
            return probe.fail(&state, "its latency and disable cannot be read");
        };
        let name = machine.read(&format!("{state}/name")).unwrap_or("a state".into());
        let exit = Nanos::from_micros(micros.into());
        let switch = if disabled == 0 { "enabled" } else { "disabled" };
        probe.note(state, format!("{name}, latency {exit}, {switch}"));
        if disabled == 0 && allowed.is_none_or(|allowed| micros <= allowed) {
            slowest = slowest.max((exit, name));
        }
    }
    Some(slowest)
}

fn smt(probe: &mut Probe) -> Judgement {
    const FIX: &str = "run `echo off > /sys/devices/system/cpu/smt/control` or boot with `nosmt`";
    probe.fix = FIX.into();
    if probe.parse("/sys/devices/system/cpu/smt/active") == Some(0) {
        return good("off");
    }
    let isolated = isolated_cpus(probe).unwrap_or_default();
    let mut busy = CpuSet::default();
    let shared = probe.cpus_where(|probe, cpu| {
        let core: CpuSet = probe.parse(&cpu_path(cpu, "topology/thread_siblings_list"))?;
        let siblings = core.without(&CpuSet::one(cpu)).without(&isolated);
        busy = busy.union(&siblings);
        core.contains(cpu).then_some(!siblings.is_empty())
    })?;
    if shared.is_empty() {
        return good("no core is shared with a CPU in general use");
    }
    probe.fix = format!("{FIX}, or isolate CPU {busy} as well and leave it idle");
    warn(format!("CPU {shared} shares a core with CPU {busy}"))
}

fn throttling(probe: &mut Probe) -> Judgement {
    probe.fix = "improve the cooling, or switch turbo off in the firmware settings".into();
    let activity = &probe.survey().activity;
    let source = "/sys/devices/system/cpu/cpu*/thermal_throttle/*_throttle_count";
    let Some(&total) = activity.now.throttles.values().max() else {
        return probe.fail(source, "absent or unreadable");
    };
    probe.note(source, format!("at most {total} on one CPU"));
    let before = activity.before.as_ref();
    match before.and_then(|before| rise(&before.throttles, &activity.now.throttles, None)) {
        Some(rise @ 1..) => bad(format!("throttling now: {rise} in {PAUSE}")),
        _ if total > 0 => warn(format!("throttle count {total} since boot")),
        _ => good("none since boot"),
    }
}

fn machine_checks(probe: &mut Probe) -> Judgement {
    // The files of all CPUs are one setting.
    const PATH: &str = "/sys/devices/system/machinecheck/machinecheck0/ignore_ce";
    probe.fix = format!(
        "run `echo 1 > {PATH}` or boot with `mce=ignore_ce`; corrected errors then go unreported"
    );
    let judgement = match probe.parse::<u8>(PATH) {
        Some(0) if probe.parse(&PATH.replace("ignore_ce", "check_interval")) != Some(0) => {
            warn("on")
        }
        setting => setting.and(good("off")),
    };
    probe.unless_absent("X86_MCE", judgement)
}

fn smis(probe: &mut Probe) -> Judgement {
    probe.fix = "in the firmware settings, switch off legacy USB emulation and power and health \
                 monitoring; to read the count, run `modprobe msr` and audit as root"
        .into();
    let survey = probe.survey();
    let source = format!("/dev/cpu/{}/msr: 0x34", survey.target.cpus.iter().next()?);
    let total = match &survey.activity.now.smis {
        Ok(total) => *total,
        Err(reason) => return probe.fail(&source, reason),
    };
    probe.note(source, total);
    if facts::hypervisor(survey.machine, &survey.cpuinfo).is_some_and(|name| name != "none") {
        return unknown("a guest does not see those of its host");
    }
    match survey.activity.before.as_ref().and_then(|before| before.smis.as_ref().ok()) {
        Some(&before) if total > before => bad(format!("{} in {PAUSE}", total - before)),
        Some(_) => good(format!("none in {PAUSE}; {total} since power-on")),
        None if total == 0 => good("none since power-on"),
        None => unknown(format!("{total} since power-on; a copy cannot show whether they go on")),
    }
}

const BARE_METAL: &str = "run on bare metal, or give each virtual CPU an isolated CPU of its own \
                          on a real-time host";

fn hypervisor(probe: &mut Probe) -> Judgement {
    probe.fix = BARE_METAL.into();
    let Some(name) = facts::hypervisor(probe.machine, &probe.cpuinfo) else {
        return probe.fail("/proc/cpuinfo, DMI and device tree", "no sign either way");
    };
    match field(&probe.cpuinfo, "flags").map(|flags| flags.contains("hypervisor")) {
        Some(set) => {
            probe.note("/proc/cpuinfo: hypervisor flag", if set { "set" } else { "clear" })
        }
        None => probe.note("DMI and device tree", &name),
    }
    if name == "none" { good(name) } else { warn(format!("a virtual machine ({name})")) }
}

fn steal(probe: &mut Probe) -> Judgement {
    probe.fix = BARE_METAL.into();
    let activity = &probe.survey().activity;
    let Some(total) = activity.now.steal.values().max().copied().map(ticks_to_time) else {
        return probe.fail("/proc/stat", "no steal time for these CPUs");
    };
    probe.note("/proc/stat: steal", format!("at most {total} on one CPU"));
    let before = activity.before.as_ref();
    match before.and_then(|before| rise(&before.steal, &activity.now.steal, None)) {
        // A single tick may be the rounding of many small pauses since long before.
        Some(ticks @ 2..) => bad(format!("{} in {PAUSE}", ticks_to_time(ticks))),
        _ if total > Nanos::ZERO => warn(format!("{total} since boot")),
        _ => good("none reported since boot"),
    }
}
