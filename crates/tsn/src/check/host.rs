//! Warnings about where a scenario will run. None is an error: the file may be for another host.

use std::collections::BTreeSet;
use std::path::Path;

use tactum_config::Diagnostics;
use tactum_core::CpuSet;
use tactum_core::ethernet::MIN_FRAME_LEN;

use super::link::{MTU, TAGGED_HEADER};
use crate::scenario::{ClockId, Kind, ScenarioFile};

/// What the caller found out about this host.
pub struct HostFacts<'a> {
    pub interfaces: Vec<String>,
    pub cpus: CpuSet,
    /// The numbers of the auxiliary clocks that are enabled.
    pub aux_clocks: Vec<u8>,
    /// Major and minor version, if the kernel is PREEMPT_RT.
    pub preempt_rt: Option<(u32, u32)>,
    /// Whether a workload's shared object can be found.
    pub has_library: &'a dyn Fn(&Path) -> bool,
}

/// Names what this host lacks, each thing once.
pub fn lacking(file: &ScenarioFile, host: &HostFacts) -> Diagnostics {
    let mut found = Diagnostics::default();
    let pair = "`tactum tsn pair` runs the file without it";
    if let ClockId::Aux(index) = file.scenario.clock
        && !host.aux_clocks.contains(&index)
    {
        let cause = format!("this host has no clock {}", file.scenario.clock);
        let fix = format!("enable it under /sys/kernel/time/aux_clocks (Linux 6.17); {pair}");
        found.push(file.origin().place("ApplicationClockId").warning(cause, fix));
    }

    let mut interfaces = BTreeSet::new();
    let mut absent_cpus = Vec::new();
    for (class, origin) in file.classes() {
        let name = &class.interface;
        if !class.kind.is_udp() && !host.interfaces.contains(name) && interfaces.insert(name) {
            let fix = format!("name one of {}; {pair}", host.interfaces.join(", "));
            let cause = format!("this host has no interface {name}");
            found.push(origin.place("Interface").warning(cause, fix));
        }
        let workload = Some(&class.workload).filter(|workload| workload.enabled);
        if let Some(library) = workload.and_then(|workload| workload.file.as_ref())
            && !(host.has_library)(library)
        {
            let cause = format!("this host has no workload library {}", library.display());
            let fix = format!("build it, and give its path from the working directory; {pair}");
            found.push(origin.place("RxWorkloadFile").warning(cause, fix));
        }
        let threads =
            [("TxThreadCpu", class.threads.tx.cpu), ("RxThreadCpu", class.threads.rx.cpu)];
        let workers = workload.into_iter().flat_map(|workload| &workload.cpus);
        let cpus = threads.into_iter().chain(workers.map(|cpu| ("RxWorkloadThreadCpu", *cpu)));
        let absent = cpus.filter(|(_, cpu)| !host.cpus.contains(*cpu));
        absent_cpus.extend(absent.map(|(key, cpu)| (origin.place(key), cpu)));
    }
    let log_cpu = file.scenario.log.thread.cpu;
    if !host.cpus.contains(log_cpu) {
        absent_cpus.push((file.origin().place("LogThreadCpu"), log_cpu));
    }
    if let Some((place, _)) = absent_cpus.first() {
        let absent: CpuSet = absent_cpus.iter().map(|(_, cpu)| *cpu).collect();
        let fix = format!("use CPUs {}; {pair}", host.cpus);
        found.push(place.warning(format!("this host has no CPU {absent}"), fix));
    }

    let polling = file.classes().find(|(class, _)| class.xdp.enabled && class.xdp.busy_poll);
    if let (Some((_, origin)), Some((major, minor))) = (polling, host.preempt_rt)
        && (major, minor) < (6, 5)
    {
        let cause = format!(
            "busy polling on PREEMPT_RT needs Linux 6.5, and this host runs {major}.{minor}"
        );
        let fix = "use a newer kernel, or turn busy polling off";
        found.push(origin.place("XdpBusyPollMode").warning(cause, fix));
    }
    found
}

/// Frames that an ordinary network mistreats.
pub fn hazards(file: &ScenarioFile) -> Diagnostics {
    let mut found = Diagnostics::default();
    for (class, origin) in file.classes().filter(|(class, _)| !class.kind.is_udp()) {
        if class.kind == Kind::Lldp {
            let cause = "imitated LLDP frames do not pass a switch, and may confuse it";
            let fix = "set `LldpEnabled: false` unless one cable joins the two ends";
            found.push(origin.place("Enabled").warning(cause, fix));
        }
        let (place, length) = (origin.place("FrameLength"), class.frame_length);
        let longest = MTU + if class.is_tagged() { TAGGED_HEADER } else { TAGGED_HEADER - 4 };
        if length < MIN_FRAME_LEN {
            let cause = format!("a NIC pads frames of {length} bytes to {MIN_FRAME_LEN}");
            found.push(place.warning(cause, "use 64 or more, so that the length arrives as sent"));
        } else if length > longest {
            let cause = format!("frames of {length} bytes exceed the usual MTU of {MTU}");
            found.push(place.warning(cause, format!("use at most {longest}, or raise every MTU")));
        }
    }
    found
}
