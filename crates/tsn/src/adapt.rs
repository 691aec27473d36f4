//! From a scenario for real hardware to a pair for the virtual wire.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::Path;

use tactum_core::ethernet::MacAddress;

use crate::scenario::{Class, ClockId, Kind, Role, Scenario};

/// What the virtual wire and this host offer.
pub struct Target<'a> {
    pub reference: End,
    pub mirror: End,
    /// Of each interface. At least 1.
    pub queues: u32,
    /// Whether the process may use AF_XDP.
    pub xdp: bool,
    /// The only folder that may be written to.
    pub out: &'a Path,
    /// Hosts that the user named on the command line. Exports go only to these and to loopback.
    pub export_hosts: &'a [String],
    /// Whether a workload's shared object can be found.
    pub has_library: &'a dyn Fn(&Path) -> bool,
}

#[derive(Clone, Debug)]
pub struct End {
    pub interface: String,
    pub mac: MacAddress,
    pub address: IpAddr,
    pub cpu: usize,
}

#[derive(Clone, Debug)]
pub struct Adapted {
    pub reference: Scenario,
    pub mirror: Scenario,
    /// What differs from the files, one phrase for each topic, such as "interface: …".
    pub changes: Vec<String>,
}

/// Traffic, cycle and offsets stay as written, and so does any mismatch between two given ends.
pub fn adapt(reference: &Scenario, mirror: Option<&Scenario>, target: &Target) -> Adapted {
    let mut changes = Changes::default();
    let (near, far) = (&target.reference, &target.mirror);
    let mut reference = reference.clone();
    changes.end(&mut reference, [near, far], Role::Reference, target);
    let mirror = if let Some(mirror) = mirror {
        let mut mirror = mirror.clone();
        changes.end(&mut mirror, [far, near], Role::Mirror, target);
        if mirror.clock != reference.clock {
            changes.note("clock", mirror.clock, format!("replaced by {}", reference.clock));
            mirror.clock = reference.clock;
        }
        mirror
    } else {
        changes.note("mirror", "no file", "given, so it is derived from the reference");
        let mut mirror = counterpart(&reference);
        Changes::default().end(&mut mirror, [far, near], Role::Mirror, target);
        mirror
    };
    Adapted { reference, mirror, changes: changes.phrases() }
}

/// The same traffic, without the work and output that were asked of the reference.
fn counterpart(reference: &Scenario) -> Scenario {
    let mut mirror = reference.clone();
    (mirror.histogram.enabled, mirror.mqtt.enabled, mirror.json.enabled) = (false, false, false);
    for class in &mut mirror.classes {
        class.workload.enabled = false;
    }
    mirror
}

/// For each topic and outcome, what it happened to.
#[derive(Default)]
struct Changes(Vec<(&'static str, String, BTreeSet<String>)>);

impl Changes {
    fn note(&mut self, topic: &'static str, subject: impl ToString, outcome: impl Into<String>) {
        let (subject, outcome) = (subject.to_string(), outcome.into());
        match self.0.iter_mut().find(|noted| noted.0 == topic && noted.1 == outcome) {
            Some((_, _, subjects)) => drop(subjects.insert(subject)),
            None => self.0.push((topic, outcome, [subject].into())),
        }
    }

    fn phrases(self) -> Vec<String> {
        let mut topics: Vec<(&str, Vec<String>)> = Vec::new();
        for (topic, outcome, subjects) in self.0 {
            let phrase = format!("{} {outcome}", Vec::from_iter(subjects).join(", "));
            match topics.iter_mut().find(|(known, _)| *known == topic) {
                Some((_, phrases)) => phrases.push(phrase),
                None => topics.push((topic, vec![phrase])),
            }
        }
        topics.iter().map(|(topic, phrases)| format!("{topic}: {}", phrases.join("; "))).collect()
    }

    fn replace<T: PartialEq + ToString>(&mut self, topic: &'static str, field: &mut T, value: T) {
        if *field != value {
            self.note(topic, field.to_string(), format!("replaced by {}", value.to_string()));
            *field = value;
        }
    }

    fn turn_off(&mut self, topic: &'static str, field: &mut bool, subject: &str, why: &str) {
        if std::mem::take(field) {
            self.note(topic, subject, why);
        }
    }

    /// `ends` gives this end first.
    fn end(&mut self, scenario: &mut Scenario, ends: [&End; 2], role: Role, target: &Target) {
        for class in &mut scenario.classes {
            self.addresses(class, ends);
            self.placement(class, ends[0].cpu, target);
            self.hardware(class, target);
        }
        for thread in
            [&mut scenario.log.thread, &mut scenario.mqtt.thread, &mut scenario.json.thread]
        {
            thread.cpu = ends[0].cpu;
        }
        if let ClockId::Aux(_) = scenario.clock {
            self.replace("clock", &mut scenario.clock, ClockId::Tai);
        }
        if let Some(start) = scenario.start_time.take() {
            self.note("start time", format!("{} ns", start.0), "dropped, to start at once");
        }
        let why = "is off, since no oscilloscope can watch the virtual wire";
        self.turn_off("monitor mode", &mut scenario.debug.monitor_mode, "the trigger frame", why);
        self.output(scenario, role, target);
    }

    fn addresses(&mut self, class: &mut Class, [own, other]: [&End; 2]) {
        if class.kind.is_udp() {
            class.interface.clone_from(&own.interface);
            self.replace("IP addresses", &mut class.udp.source, own.address.to_string());
            self.replace("IP addresses", &mut class.udp.destination, other.address.to_string());
            return;
        }
        self.replace("interface", &mut class.interface, own.interface.clone());
        // These go to a group address, or one that a mirror leaves as it is.
        let keeps_destination = matches!(class.kind, Kind::Dcp | Kind::Lldp) || class.is_ethercat();
        if !(keeps_destination && class.destination.is_multicast()) {
            self.replace("MAC addresses", &mut class.destination, other.mac);
        }
    }

    fn placement(&mut self, class: &mut Class, cpu: usize, target: &Target) {
        let workload = &mut class.workload;
        if let Some(file) = workload.file.as_ref().filter(|file| !(target.has_library)(file)) {
            let file = file.display().to_string();
            self.turn_off(
                "workload",
                &mut workload.enabled,
                &file,
                "was not found and is left out",
            );
        }
        let workers = workload.cpus.iter_mut().filter(|_| workload.enabled);
        for field in workers.chain([&mut class.threads.tx.cpu, &mut class.threads.rx.cpu]) {
            self.replace("CPUs", field, cpu);
        }
        let last = target.queues.saturating_sub(1);
        for queue in [&mut class.rx_queue, &mut class.tx_queue] {
            self.replace("queues", queue, last.min(*queue));
        }
    }

    fn hardware(&mut self, class: &mut Class, target: &Target) {
        let Class { name, xdp, launch_time, hardware_tx_stamps, .. } = class;
        if !xdp.enabled {
            xdp.zero_copy = false;
        }
        self.turn_off("zero-copy", &mut xdp.zero_copy, name, "copied instead, as veth has none");
        if !target.xdp {
            let why = "sent over AF_PACKET instead, as AF_XDP needs privileges";
            self.turn_off("XDP", &mut xdp.enabled, name, why);
        }
        self.turn_off("launch time", launch_time, name, "sent at once, as veth has no such timer");
        self.turn_off("hardware timestamps", hardware_tx_stamps, name, "without, as veth has none");
    }

    fn output(&mut self, scenario: &mut Scenario, role: Role, target: &Target) {
        let histogram =
            if role == Role::Reference { "histogram.txt" } else { "mirror-histogram.txt" };
        for (file, is_written, name) in [
            (&mut scenario.log.file, true, format!("{role}.log")),
            (&mut scenario.histogram.file, scenario.histogram.enabled, histogram.into()),
        ] {
            let inside = target.out.join(name);
            if is_written && *file != inside {
                self.note("files", file.display(), format!("replaced by {}", inside.display()));
            }
            *file = inside;
        }
        for (topic, enabled, host) in [
            ("MQTT", &mut scenario.mqtt.enabled, &scenario.mqtt.host),
            ("JSON over UDP", &mut scenario.json.enabled, &scenario.json.host),
        ] {
            let is_local =
                host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
            if !is_local && !target.export_hosts.contains(host) {
                self.turn_off(
                    topic,
                    enabled,
                    host,
                    "gets nothing, as the command line does not name it",
                );
            }
        }
    }
}
