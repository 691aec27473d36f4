//! The network card that carries the real-time traffic.

use tactum_core::CpuSet;
use tactum_net::setup::NicSetting;

use super::system::affinity_file;
use super::{Draft, Wish};
use crate::changes::{Change, Setting, Threads};
use crate::machine::irqs;

pub(super) fn threads(draft: &mut Draft) {
    let (machine, request) = (draft.machine, draft.request);
    let Some(name) = &request.interface else { return };
    let irqs = irqs::of_interface(machine, name);
    if irqs.is_empty() {
        return draft.note(format!(
            "{name} has no interrupts to tune. It is virtual, or on USB, or its driver asks for \
             them only once the interface is up."
        ));
    }
    // Without a list of their own, a card's queues would all go to the first CPU.
    let cpus: Vec<_> = request.cpus.iter().collect();
    let routes = irqs.iter().zip(cpus.iter().cycle());
    let wishes: Vec<_> =
        routes.filter_map(|(irq, cpu)| draft.set(&affinity_file(*irq), cpu)).collect();
    let reason = "They arrive where the frames are used.";
    draft.step(&format!("Interrupts of {name}"), reason, wishes);

    let priority = request.irq_priority;
    let wish = |change: Change| -> Wish {
        let met = machine.is_live() && change.is_met();
        (change, met)
    };
    let handlers = Threads::Interrupts(name.clone());
    if machine.is_live() && handlers.find().is_empty() {
        draft.note(format!(
            "The interrupts of {name} have no threads whose priority could be set. That needs \
             PREEMPT_RT or the boot parameter threadirqs."
        ));
    } else {
        let reason = "They come before those of other devices, which have priority 50.";
        let raised = wish(Change::Priority(handlers, priority));
        draft.step(&format!("Interrupt threads of {name}"), reason, [raised]);
    }

    let on = |mode: &str| Some(if mode == "0" { "1" } else { mode }.into());
    let Some(threaded) = draft.edit(&format!("/sys/class/net/{name}/threaded"), on) else {
        return draft.note("Threaded NAPI is left out: it needs Linux 5.12.");
    };
    // A thread can be inside the partition or outside it, but not both.
    let in_partition = request.cpus.without(&draft.isolated);
    let place: &CpuSet = if in_partition.is_empty() { &request.cpus } else { &in_partition };
    let napi = || Threads::Napi(name.clone());
    let wishes = [
        threaded,
        wish(Change::Priority(napi(), priority)),
        wish(Change::Affinity(napi(), place.clone())),
    ];
    let reason = "Its frames are fetched by real-time threads, not by the softirq of all cards.";
    draft.step(&format!("Threaded NAPI for {name}"), reason, wishes);
}

pub(super) fn delays(draft: &mut Draft) {
    let Some(name) = &draft.request.interface else { return };
    let at_once = NicSetting::Coalescing {
        rx_micros: 0,
        tx_micros: 0,
        adaptive_rx: false,
        adaptive_tx: false,
    };
    let settings = [
        ("Interrupt coalescing", "Each frame interrupts at once.", at_once),
        (
            "Energy-efficient Ethernet",
            "The link stays awake. Changing this takes it down for a few seconds.",
            NicSetting::Eee { enabled: false, advertised: 0 },
        ),
    ];
    for (title, reason, value) in settings {
        let setting = Setting::nic(name, value);
        // The card of a copy cannot be asked, so it is taken to have the setting.
        let met = if draft.machine.is_live() { setting.is_met() } else { Ok(false) };
        match met {
            Ok(met) => draft.step(title, reason, [(Change::Set(setting), met)]),
            Err(error) => draft.note(format!("{title} is left out: {name} answers \"{error}\".")),
        }
    }
}
