//! Interrupts of devices on the real-time CPUs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tactum_core::CpuSet;

use super::activity::PAUSE;
use super::isolation::tickless_cpus;
use super::probe::{Check, Judgement, Probe, good, some_of, unknown, warn};
use crate::machine::irqs::{self, Irq};
use crate::machine::{assignment, parse_mask};

const IRQS_IN_A_FIX: usize = 32;

pub(super) const CHECKS: &[Check] = &[
    Check {
        id: "irq-affinity",
        title: "Interrupt routing",
        why: "An interrupt comes before any thread. Only the device that the real-time program \
              itself uses belongs on its CPU.",
        judge: affinity,
    },
    Check {
        id: "irq-activity",
        title: "Interrupts arriving",
        why: "Each interrupt that a device sends to the real-time CPU can delay a wake-up.",
        judge: activity,
    },
    Check {
        id: "irqbalance",
        title: "irqbalance",
        why: "It moves interrupts to quiet CPUs, such as the real-time one, and undoes your routing.",
        judge: irqbalance,
    },
];

pub(super) fn device_irqs<'a>(probe: &mut Probe<'a>) -> Option<&'a BTreeMap<u32, Irq>> {
    probe.fix_by_moving(format!("boot with `irqaffinity={}`", probe.spare));
    match &probe.survey().activity.now.irqs {
        Ok(irqs) => Some(irqs),
        Err(reason) => probe.fail("/proc/interrupts", reason),
    }
}

fn advise_moving(probe: &mut Probe, irqs: &[(u32, &Irq)]) {
    let (queues, movable): (Vec<_>, Vec<_>) = irqs.iter().partition(|(_, irq)| irq.is_disk_queue());
    let (spare, reserved) = (&probe.spare, &probe.reserved);
    let numbers = match movable.len() {
        0..=IRQS_IN_A_FIX => {
            movable.iter().map(|(n, _): &&(u32, _)| n.to_string()).collect::<Vec<_>>().join(" ")
        }
        _ => "$(ls /proc/irq | grep '^[0-9]')".into(),
    };
    let mut steps = Vec::new();
    if !movable.is_empty() {
        steps.push(format!(
            "run `for i in {numbers}; do echo {spare} > /proc/irq/$i/smp_affinity_list; done`, \
             which takes effect at each one's next interrupt, or boot with `irqaffinity={spare}`"
        ));
    }
    if !queues.is_empty() {
        steps.push(format!(
            "keep disk I/O off that CPU with `isolcpus=managed_irq,domain,{reserved}`, since a \
             disk's queues refuse to move"
        ));
    }
    probe.fix_by_moving(steps.join("; "));
}

fn affinity(probe: &mut Probe) -> Judgement {
    let irqs = device_irqs(probe)?;
    let (mut routed, mut unreadable) = (Vec::new(), 0);
    for (&number, irq) in irqs.iter().filter(|(_, irq)| irq.is_movable()) {
        match irqs::route(probe.machine, number) {
            None => unreadable += 1,
            Some((_, cpus)) if cpus.intersection(&probe.target.cpus).is_empty() => {}
            Some((path, cpus)) => {
                probe.note(path, format!("{cpus} ({})", irq.name));
                routed.push((number, irq));
            }
        }
    }
    probe.note("/proc/interrupts", format!("{} numbered interrupts", irqs.len()));
    if routed.is_empty() && unreadable > 0 {
        let reason = format!("unreadable for {unreadable} interrupts");
        return probe.fail("/proc/irq/*/effective_affinity_list", &reason);
    }
    if routed.is_empty() {
        return good(format!("no movable interrupt goes to CPU {}", probe.target.cpus));
    }
    advise_moving(probe, &routed);
    let names = some_of(routed.iter().map(|(number, irq)| format!("{number} ({})", irq.name)));
    warn(format!("CPU {} takes IRQ {names}", probe.target.cpus))
}

fn activity(probe: &mut Probe) -> Judgement {
    let irqs = device_irqs(probe)?;
    let before = probe.survey().activity.before.as_ref().and_then(|b| b.irqs.as_ref().ok());
    let period = if before.is_some() { format!("in {PAUSE}") } else { "since boot".into() };
    let arrived = |number: u32, irq: &Irq| {
        irq.count.saturating_sub(before.and_then(|irqs| irqs.get(&number)).map_or(0, |i| i.count))
    };
    let devices = irqs.iter().map(|(number, irq)| (*number, irq));
    let mut active: Vec<_> =
        devices.filter(|(n, irq)| !irq.belongs_to_the_cpu() && arrived(*n, irq) > 0).collect();
    if active.is_empty() {
        probe.note("/proc/interrupts", format!("none of {} rose {period}", irqs.len()));
        return good(format!("none from devices {period}"));
    }
    active.sort_by_key(|(number, irq)| Reverse(arrived(*number, irq)));
    let counted = |(n, irq): &(u32, &Irq)| format!("{} from {}", arrived(*n, irq), irq.name);
    for entry in &active {
        probe
            .note(format!("/proc/interrupts: {}", entry.0), format!("{} {period}", counted(entry)));
    }
    advise_moving(probe, &active);
    warn(format!("{} {period}", some_of(active.iter().map(counted))))
}

fn irqbalance(probe: &mut Probe) -> Judgement {
    const FILES: [&str; 2] = ["/etc/default/irqbalance", "/etc/sysconfig/irqbalance"];
    let file = FILES.into_iter().find(|path| probe.machine.exists(path)).unwrap_or(FILES[0]);
    probe.fix = format!(
        "run `systemctl disable --now irqbalance`, or set `IRQBALANCE_BANNED_CPULIST={}` in {file} \
         and restart it",
        probe.target.cpus
    );
    let threads = &probe.survey().threads;
    let Some(process) = threads.irqbalance else {
        probe.note("/proc/*/task/*/stat", format!("not among {} threads", threads.seen));
        return if threads.sees_all { good("not running") } else { unknown(HIDDEN) };
    };
    probe.note(format!("/proc/{process}/stat"), "irqbalance");
    let settings = probe.peek(file).unwrap_or_default();
    let mut setting = |key| {
        let value = assignment(&settings, key).filter(|value| !value.is_empty())?;
        probe.note(format!("{file}: {key}"), value);
        Some(value)
    };
    let banned = match (setting("IRQBALANCE_BANNED_CPULIST"), setting("IRQBALANCE_BANNED_CPUS")) {
        (Some(list), _) => list.parse().ok()?,
        (None, Some(mask)) => parse_mask(mask)?,
        // Unless told otherwise, it avoids the CPUs that were set aside at boot.
        (None, None) => {
            let isolated = probe.parse::<CpuSet>("/sys/devices/system/cpu/isolated");
            isolated.unwrap_or_default().union(&tickless_cpus(probe).unwrap_or_default())
        }
    };
    probe.covers(&banned, "running, but it avoids", "running, and free to use")
}

pub(super) const HIDDEN: &str = "not every process can be seen from here";
