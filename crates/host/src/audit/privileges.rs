//! What this process, and so the user's own program started the same way, is allowed to do.

use tactum_core::Bytes;

use super::probe::{Check, Judgement, Probe, bad, good, warn};
use crate::machine::field;

const CAP_IPC_LOCK: u32 = 14;
const CAP_SYS_NICE: u32 = 23;
/// Enough for a small program with its libraries and stacks.
const AMPLE_LOCKED_BYTES: u64 = 64 << 20;

pub(super) const CHECKS: &[Check] = &[
    Check {
        id: "rt-priority",
        title: "Right to real-time priority",
        why: "Without it a thread takes turns with every other program, for milliseconds at a time.",
        judge: priority,
    },
    Check {
        id: "memory-lock",
        title: "Right to lock memory",
        why: "Memory that is not locked can be taken away, and the next use waits for the disk.",
        judge: memory_lock,
    },
    Check {
        id: "cgroup-rt-budget",
        title: "Real-time budget of the control group",
        why: "In a control group with no real-time budget, even root is refused real-time priority.",
        judge: cgroup_budget,
    },
];

fn priority(probe: &mut Probe) -> Judgement {
    let wanted = probe.target.priority;
    probe.fix = format!(
        "run as root, or put `USER - rtprio {wanted}` in /etc/security/limits.d/realtime.conf and \
         log in again; for a service set `LimitRTPRIO={wanted}`, for a container \
         `--ulimit rtprio={wanted}`"
    );
    let capable = capability(probe, CAP_SYS_NICE);
    if capable == Some(true) {
        return good("allowed by CAP_SYS_NICE");
    }
    match limits(probe, "Max realtime priority")? {
        (soft, _) if soft >= wanted.into() => good(format!("RLIMIT_RTPRIO allows {wanted}")),
        (soft, hard) if hard >= wanted.into() => {
            probe.fix = format!("run `ulimit -r {wanted}` first");
            warn(format!("RLIMIT_RTPRIO is {soft}, but may be raised"))
        }
        (soft, _) => capable.and(bad(format!("RLIMIT_RTPRIO is {soft}, and no CAP_SYS_NICE"))),
    }
}

pub(super) fn memory_lock(probe: &mut Probe) -> Judgement {
    probe.fix = "run as root, or put `USER - memlock unlimited` in \
                 /etc/security/limits.d/realtime.conf and log in again; for a service set \
                 `LimitMEMLOCK=infinity`, for a container `--ulimit memlock=-1`"
        .into();
    let capable = capability(probe, CAP_IPC_LOCK);
    if capable == Some(true) {
        return good("allowed by CAP_IPC_LOCK");
    }
    match limits(probe, "Max locked memory")?.0 {
        u64::MAX => good("unlimited"),
        bytes @ AMPLE_LOCKED_BYTES.. => good(format!("up to {}", Bytes(bytes))),
        bytes => capable.and(warn(format!("only {}, and no CAP_IPC_LOCK", Bytes(bytes)))),
    }
}

/// The scheduler and the memory manager ignore capabilities held only in a user namespace.
fn capability(probe: &mut Probe, bit: u32) -> Option<bool> {
    const STATUS: &str = "/proc/self/status";
    let status = probe.peek(STATUS)?;
    let Some(mask) = field(&status, "CapEff").and_then(|hex| u64::from_str_radix(hex, 16).ok())
    else {
        return probe.fail(STATUS, "has no CapEff");
    };
    probe.note(format!("{STATUS}: CapEff"), format!("{mask:016x}"));
    if mask >> bit & 1 == 0 || !probe.machine.exists("/proc/self/uid_map") {
        return Some(mask >> bit & 1 == 1);
    }
    probe.understand("/proc/self/uid_map", |map| {
        let ids = map.split_whitespace().map(|id| id.parse().ok()).collect::<Option<Vec<u32>>>()?;
        Some(ids == [0, 0, u32::MAX])
    })
}

/// The soft and the hard limit.
fn limits(probe: &mut Probe, name: &str) -> Option<(u64, u64)> {
    const LIMITS: &str = "/proc/self/limits";
    let text = probe.peek(LIMITS)?;
    let row = text.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let number = |word: &str| if word == "unlimited" { Some(u64::MAX) } else { word.parse().ok() };
    let mut numbers = row.split_whitespace().map_while(number);
    let Some(both) = numbers.next().zip(numbers.next()) else {
        return probe.fail(LIMITS, &format!("has no \"{name}\""));
    };
    probe.note(format!("{LIMITS}: {name}"), row);
    Some(both)
}

fn cgroup_budget(probe: &mut Probe) -> Judgement {
    probe.fix = "run `sysctl -w kernel.sched_rt_runtime_us=-1`, which lifts all budgets, or start \
                 the program in the root group of the cpu controller; under cgroup v1, raise the \
                 group's cpu.rt_runtime_us (for a container, `--cpu-rt-runtime=950000`)"
        .into();
    if probe.sysctl("kernel.sched_rt_runtime_us") == Some(-1) {
        return good("budgets are not enforced");
    }
    let built = probe.built_with("RT_GROUP_SCHED");
    if built == Some(false) {
        return good("this kernel has no such budgets");
    }
    let (version_1, group) = probe.understand("/proc/self/cgroup", cpu_group)?;
    if version_1 {
        // A container sees its own group at the top of the mount.
        let mounts = ["/sys/fs/cgroup/cpu", "/sys/fs/cgroup/cpu,cpuacct"];
        let folders = mounts.map(|mount| format!("{mount}{}", group.trim_end_matches('/')));
        let mut folders = folders.into_iter().chain(mounts.map(String::from));
        let folder = folders.find(|folder| probe.machine.exists(folder))?;
        let path = format!("{folder}/cpu.rt_runtime_us");
        if !probe.machine.exists(&path) && probe.machine.exists(&format!("{folder}/cpu.shares")) {
            return good("this kernel has no such budgets");
        }
        return match probe.parse::<i64>(&path)? {
            0 => bad(format!("the group {group} has none")),
            ..0 => good("unlimited"),
            micros => good(format!("{micros} µs in each period")),
        };
    }
    // Version 2 cannot hand out a budget, so any group under the cpu controller has none.
    let controlled = std::path::Path::new(&group)
        .ancestors()
        .any(|path| probe.machine.exists(&format!("/sys/fs/cgroup{}/cpu.weight", path.display())));
    if !controlled {
        return good("not under the cpu controller");
    }
    built?;
    let enforced = match probe.boot_parameter("rt_group_sched").flatten() {
        Some(value) => value != "0",
        None => !probe.built_with("RT_GROUP_SCHED_DEFAULT_DISABLED")?,
    };
    if enforced { bad(format!("the group {group} has none")) } else { good("switched off") }
}

/// Whether the cpu controller is of version 1, and this process's group under it.
fn cpu_group(cgroups: &str) -> Option<(bool, String)> {
    let rows = || cgroups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let version_1 = rows().find(|(controllers, _)| controllers.split(',').any(|c| c == "cpu"));
    let (_, group) = version_1.or(rows().find(|(controllers, _)| controllers.is_empty()))?;
    group.starts_with('/').then(|| (version_1.is_some(), group.to_owned()))
}
