//! The steps that make a host ready for a scenario, and those of them that concern sending.

use std::collections::BTreeSet;

use tactum_config::Diagnostics;
use tactum_core::Nanos;
use tactum_host::changes::{Change, Setting, Step};
use tactum_net::setup::{
    Card, Channels, Egress, Gate, LaunchQueue, NicSetting, Schedule, Shaping, VlanDevice,
};

use super::fit::Fit;
use super::gates::GateFile;
use super::layout::{Layout, tx_queue};
use super::schedule::{self, Window};
use crate::check::{LinkSpeed, named_role};
use crate::scenario::{ClockId, Role, Scenario, ScenarioFile};

const RING: u32 = 4096;
const NAME_LEN: usize = 15;
/// A card holds a frame back until its time, so it can have it early. Software sends it at once.
const CARD_LEAD: Nanos = Nanos::from_micros(500);
const SOFTWARE_LEAD: Nanos = Nanos::from_micros(100);

#[derive(Clone, Debug)]
pub struct Target {
    pub interface: String,
    pub card: Card,
    pub speed: LinkSpeed,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The classes that leave by each queue.
    pub queues: Vec<String>,
    pub steps: Vec<Step>,
    /// What the plan leaves out on this card, and why.
    pub notes: Vec<String>,
    /// Warnings about the files.
    pub remarks: Diagnostics,
}

#[derive(Clone, Debug)]
pub enum PlanError {
    Files(Diagnostics),
    /// The files are right, but this card cannot do what they ask.
    Card {
        cause: String,
        fix: String,
    },
}

impl From<Diagnostics> for PlanError {
    fn from(found: Diagnostics) -> Self {
        Self::Files(found)
    }
}

/// Those that the layer 2 classes name.
pub fn interfaces(scenario: &Scenario) -> BTreeSet<&str> {
    let wired = scenario.classes.iter().filter(|class| !class.kind.is_udp());
    wired.map(|class| class.interface.as_str()).collect()
}

/// Whether the gates fit the traffic and the link. The files of one end are taken together if
/// they can run as one process.
pub fn check_gates(files: &[ScenarioFile], gates: &GateFile, speed: LinkSpeed) -> Diagnostics {
    let together = |role| {
        let of_role = files.iter().filter(|file| named_role(file).map(|(role, _)| role) == role);
        let end: Vec<_> = of_role.cloned().collect();
        let combined =
            end.split_first().filter(|_| role.is_some()).map(|(a, more)| a.clone().combine(more));
        combined.and_then(Result::ok).map_or(end, |all| vec![all])
    };
    let mut found = Diagnostics::default();
    for file in [Some(Role::Reference), Some(Role::Mirror), None].into_iter().flat_map(together) {
        for interface in interfaces(&file.scenario) {
            let target = Target { interface: interface.into(), card: Card::i226(), speed };
            let planner = Planner::new(&file, gates, &target);
            for problem in planner.map_or_else(|errors| errors, |planner| planner.plan.remarks) {
                if !found.iter().any(|known| *known == problem) {
                    found.push(problem);
                }
            }
        }
    }
    found
}

impl Plan {
    /// An interface that the scenario does not name stands in for all that it does name.
    pub fn derive(
        file: &ScenarioFile,
        gates: &GateFile,
        target: &Target,
    ) -> Result<Self, PlanError> {
        let mut planner = Planner::new(file, gates, target)?;
        planner.prepare_card()?;
        planner.add_vlans();
        planner.add_hook();
        planner.shape()?;
        planner.receive()?;
        Ok(planner.plan)
    }

    pub fn nic_settings(&self) -> impl Iterator<Item = &NicSetting> {
        self.steps.iter().flat_map(|step| &step.changes).filter_map(|change| match change {
            Change::Set(Setting::Nic { value, .. }) => Some(value),
            _ => None,
        })
    }
}

pub(super) struct Planner<'a> {
    pub scenario: &'a Scenario,
    pub gates: &'a GateFile,
    pub target: &'a Target,
    pub layout: Layout<'a>,
    pub steering: [u8; 8],
    windows: Vec<Window>,
    preemptible: u16,
    launching: u16,
    pub plan: Plan,
}

impl<'a> Planner<'a> {
    /// Finds all that can be wrong with the files.
    fn new(
        file: &'a ScenarioFile,
        gates: &'a GateFile,
        target: &'a Target,
    ) -> Result<Self, Diagnostics> {
        let scenario = &file.scenario;
        let is_named = interfaces(scenario).contains(target.interface.as_str());
        let classes = file.classes().filter(|(class, _)| {
            !is_named || class.kind.is_udp() || class.interface == target.interface
        });
        let layout = Layout::new(classes.collect(), target.card.queues)?;
        let mut found = Diagnostics::default();
        let windows = schedule::windows(gates, &layout, scenario.cycle, &mut found);
        if !windows.is_empty() && !found.has_errors() {
            let (offset, speed) = (gates.offset, target.speed);
            Fit { scenario, layout: &layout, windows: &windows, offset, speed }.check(&mut found);
        }
        let preemptible = layout.queues_of(&gates.preempt, &mut found);
        let launching = launch_queues(file, &layout, &mut found);
        let steering = layout.steering(&mut found);
        super::receiving::check_limit(gates, &layout, &mut found);
        let queues = (0..layout.queues).map(|queue| layout.describe(1 << queue)).collect();
        let plan = Plan { queues, remarks: found.into_result()?, ..Plan::default() };
        Ok(Self {
            scenario,
            gates,
            target,
            layout,
            steering,
            windows,
            preemptible,
            launching,
            plan,
        })
    }

    pub fn add(&mut self, title: &str, reason: impl Into<String>, changes: Vec<Change>) {
        self.plan.steps.push(Step { title: title.into(), reason: reason.into(), changes });
    }

    pub fn set(
        &mut self,
        title: &str,
        reason: impl Into<String>,
        settings: impl IntoIterator<Item = NicSetting>,
    ) {
        let change = |setting| Change::Set(Setting::nic(&self.target.interface, setting));
        self.add(title, reason, settings.into_iter().map(change).collect());
    }

    pub fn cannot(&self, lack: impl std::fmt::Display, fix: &str) -> PlanError {
        let Target { interface, card, .. } = self.target;
        PlanError::Card { cause: format!("{interface} ({}) {lack}", card.driver), fix: fix.into() }
    }

    /// These come first, because a driver may reset the card for them.
    fn prepare_card(&mut self) -> Result<(), PlanError> {
        let (card, needed) = (&self.target.card, u32::from(self.layout.queues));
        if needed > card.queues {
            let lack = format!(
                "has too few queues: the scenario needs {needed}, and it has {}",
                card.queues
            );
            let fix = format!(
                "keep every RxQueue and TxQueue below {}, or use another card",
                card.queues
            );
            return Err(self.cannot(lack, &fix));
        }
        if let Some((now, most)) = card.channels {
            let channels = match now {
                _ if now.queues() >= needed => now,
                _ if most.combined >= needed => Channels { rx: 0, tx: 0, combined: needed },
                _ => Channels { rx: now.rx.max(needed), tx: now.tx.max(needed), ..now },
            };
            self.set(
                "Queues",
                format!("The classes need {needed}."),
                [NicSetting::Channels(channels)],
            );
        }
        if let Some((rx, tx)) = card.rings {
            let rings = NicSetting::Rings { rx: rx.min(RING), tx: tx.min(RING) };
            self.set(
                "Rings",
                "Frames wait in them while a gate is shut or the receiver is late.",
                [rings],
            );
        }
        if card.eee {
            let off = NicSetting::Eee { enabled: false, advertised: 0 };
            self.set(
                "Energy-efficient Ethernet",
                "A sleeping link delays the first frame of each cycle.",
                [off],
            );
        }
        if self.layout.classes.iter().any(|(class, _)| class.is_tagged()) {
            let reason = "An XDP filter cannot see a tag that the card has taken off.";
            self.set("VLAN offload", reason, [NicSetting::StripVlanTags(false)]);
        }
        Ok(())
    }

    fn add_vlans(&mut self) {
        let tagged =
            || self.layout.classes.iter().map(|(class, _)| class).filter(|class| class.is_tagged());
        let ids: BTreeSet<_> = tagged().map(|class| class.vid).filter(|&id| id != 0).collect();
        let device = |id: u16| {
            let mut egress = [0; 16];
            for class in tagged().filter(|class| class.vid == id).rev() {
                egress[class.socket_priority as usize % 16] = class.pcp;
            }
            // The end of a long name is what tells ports apart.
            let whole = format!("{}.{id}", self.target.interface);
            let start =
                whole.char_indices().map(|(at, _)| at).find(|at| whole.len() - at <= NAME_LEN);
            let name = whole[start.unwrap_or(0)..].into();
            NicSetting::Vlan { id, device: Some(VlanDevice { name, egress }) }
        };
        let devices: Vec<_> = ids.into_iter().map(device).collect();
        if !devices.is_empty() {
            let reason = "Some cards drop the VLANs that have no device. Its map gives other programs the same PCPs.";
            self.set("VLAN devices", reason, devices);
        }
    }

    fn shape(&mut self) -> Result<(), PlanError> {
        let (card, layout) = (&self.target.card, &self.layout);
        let (gated, preemptible) = (!self.windows.is_empty(), self.preemptible);
        if card.queues == 1 {
            if gated || self.launching != 0 || preemptible != 0 {
                let lack = "has one queue, but gates, launch time and preemption need several";
                return Err(self.cannot(lack, "use a card with several, such as an Intel i226"));
            }
            self.plan.notes.push("The card has one queue, which all traffic shares.".into());
            return Ok(());
        }
        let offload =
            self.gates.offload.unwrap_or(preemptible != 0 || gated && card.offloads_gates);
        if preemptible != 0 && !(card.mac_merge && offload) {
            let fix = "take out `preempt`, or use Linux 6.4 or later and a card that offloads it";
            return Err(self.cannot("cannot preempt frames", fix));
        }
        let in_card = self.gates.offload.unwrap_or(card.offloads_launch_time);
        let lead =
            self.gates.launch_lead.unwrap_or(if in_card { CARD_LEAD } else { SOFTWARE_LEAD });
        let launch = (0..layout.queues).filter(|queue| self.launching >> queue & 1 == 1);
        let launch =
            launch.map(|queue| LaunchQueue { queue, lead_ns: lead.0 as i32, offload: in_card });
        let shaping = Shaping {
            queues: layout.queues,
            map: layout.map,
            schedule: gated.then(|| self.schedule(offload)).transpose()?,
            offload,
            preemptible,
            launch: launch.collect(),
        };
        let place = |in_card| if in_card { "in the card" } else { "in software" };
        let gate =
            |window: &Window| format!("{} for {}", window.length, layout.describe(window.open));
        let mut reason = match self.windows.iter().map(gate).collect::<Vec<_>>().join("; ") {
            gates if gated => format!("Each cycle, {}: {gates}.", place(offload)),
            _ => "The socket priority of each class selects its queue.".into(),
        };
        if self.launching != 0 {
            let (names, place) = (layout.describe(self.launching), place(in_card));
            reason += &format!(" Frames of {names} wait for their launch time {place}.");
        }
        if preemptible != 0 {
            let reason = format!(
                "Frames of {} may be interrupted by the others.",
                layout.describe(preemptible)
            );
            let merge = NicSetting::MacMerge { receive: true, transmit: true, verify: true };
            self.set("Frame preemption", reason, [merge]);
        }
        let unshaped = gated && !offload || self.launching != 0 && !in_card;
        if unshaped && self.layout.classes.iter().any(|(class, _)| class.xdp.enabled) {
            let note =
                "Frames sent by AF_XDP bypass gates and launch times that are kept in software.";
            self.plan.notes.push(note.into());
        }
        if gated && !offload {
            let note =
                "Software gates stop if the link goes down. Apply the plan again after that.";
            self.plan.notes.push(note.into());
        }
        let title = if gated { "Gates" } else { "Traffic classes" };
        self.set(title, reason, [NicSetting::Egress(Egress::Planned(shaping))]);
        Ok(())
    }

    fn schedule(&self, offload: bool) -> Result<Schedule, PlanError> {
        let clock = match self.scenario.clock {
            ClockId::Realtime => 0,
            ClockId::Monotonic => 1,
            ClockId::Aux(_) if !offload => {
                let lack = "keeps its gates in software, which cannot follow an auxiliary clock";
                return Err(self.cannot(lack, "use CLOCK_TAI, or a card that offloads gates"));
            }
            ClockId::Tai | ClockId::Aux(_) => 11,
        };
        let cycle = self.scenario.cycle.0;
        let phase =
            self.scenario.start_time.unwrap_or_default().0 % cycle + self.gates.offset.0 % cycle;
        let gate =
            |window: &Window| Gate { open: window.open, duration_ns: window.length.0 as u32 };
        // Long past, so that the gates start at once, but not zero, which to some drivers means off.
        let base_time_ns = cycle + phase.rem_euclid(cycle);
        Ok(Schedule { clock, base_time_ns, gates: self.windows.iter().map(gate).collect() })
    }
}

/// etf drops each frame without a launch time on CLOCK_TAI, so its queues can carry nothing else.
fn launch_queues(file: &ScenarioFile, layout: &Layout, found: &mut Diagnostics) -> u16 {
    let timed = layout.classes.iter().filter(|(class, _)| class.launch_time);
    timed.fold(0, |queues, (class, origin)| {
        let (queue, place) = (1 << tx_queue(class), origin.place("TxTimeEnabled"));
        if queue == 1 << layout.rest || layout.sending(queue).any(|(other, _)| !other.launch_time) {
            let cause = format!(
                "a queue with launch times drops all other frames, but that of {} carries {}",
                class.name,
                layout.describe(queue)
            );
            found.push(place.error(cause, "give it a queue and a socket priority of its own"));
        } else if file.scenario.clock != ClockId::Tai {
            let cause = format!("launch times need CLOCK_TAI, not {}", file.scenario.clock);
            found.push(place.error(cause, "set `ApplicationClockId: CLOCK_TAI`"));
        }
        queues | queue
    })
}
