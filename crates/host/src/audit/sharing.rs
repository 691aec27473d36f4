//! Devices that wait for each other because they share an interrupt line or a softirq.

use tactum_core::CpuSet;

use super::interrupts::device_irqs;
use super::probe::{Check, Judgement, Probe, good, some_of, warn};
use crate::machine::irqs;

pub(super) const CHECKS: &[Check] = &[
    Check {
        id: "irq-shared",
        title: "Shared interrupt lines",
        why: "The line stays masked until the handlers of all its devices have run, and they \
              cannot be sent to different CPUs.",
        judge: lines,
    },
    Check {
        id: "softirq-shared",
        title: "Shared network softirq",
        why: "Cards that interrupt the same CPU have their frames fetched by one softirq, so a \
              burst on one holds up the other, whatever the priorities of their interrupts.",
        judge: softirq,
    },
];

fn lines(probe: &mut Probe) -> Judgement {
    let irqs = device_irqs(probe);
    probe.fix = "if your real-time device is among them, move it to another slot, let its driver \
                 use MSI, or unload the other driver"
        .into();
    let irqs = irqs?;
    probe.note("/proc/interrupts", format!("{} numbered interrupts", irqs.len()));
    let shared: Vec<_> = irqs.iter().filter(|(_, irq)| irq.name.contains(", ")).collect();
    if shared.is_empty() {
        return good("each line has one handler");
    }
    warn(some_of(shared.iter().map(|(number, irq)| format!("IRQ {number} ({})", irq.name))))
}

fn softirq(probe: &mut Probe) -> Judgement {
    const FOLDER: &str = "/sys/class/net";
    probe.fix = "give the real-time card a thread of its own with `echo 1 > \
                 /sys/class/net/IFACE/threaded`, or send its interrupts to a CPU of their own"
        .into();
    let machine = probe.machine;
    let cards = probe.attempt(FOLDER, irqs::cards(machine))?;
    if cards.is_empty() {
        return probe.fail(FOLDER, "no card is up in this network namespace");
    }
    probe.note(FOLDER, format!("up: {}", some_of(&cards)));
    let mut served = Vec::new();
    for card in &cards {
        let threaded = format!("{FOLDER}/{card}/threaded");
        if machine.parse::<u8>(&threaded).is_some_and(|mode| mode > 0) {
            probe.note(threaded, "on");
            continue;
        }
        let routes = irqs::of_interface(machine, card).into_iter();
        let routes = routes.filter_map(|irq| irqs::route(machine, irq));
        let cpus = routes.fold(CpuSet::default(), |all, (_, cpus)| all.union(&cpus));
        probe.note(format!("CPUs that {card} interrupts"), &cpus);
        served.push((card, cpus));
    }
    let mut clashes = Vec::new();
    for (index, (card, cpus)) in served.iter().enumerate() {
        for (other, theirs) in &served[..index] {
            let common = cpus.intersection(theirs);
            clashes.extend(
                (!common.is_empty()).then(|| format!("{other} and {card} on CPU {common}")),
            );
        }
    }
    match served.iter().find(|(_, cpus)| cpus.is_empty()) {
        _ if !clashes.is_empty() => warn(some_of(clashes)),
        Some((card, _)) if served.len() > 1 => probe.fail(card, "its interrupts were not found"),
        _ => good("no two cards share one"),
    }
}
