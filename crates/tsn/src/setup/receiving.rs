//! The steps that concern incoming frames: steering, the limiter, NAPI and interrupts.

use std::collections::BTreeSet;

use tactum_config::Diagnostics;
use tactum_host::changes::{Change, Setting, Threads};
use tactum_net::setup::{Action, FlowRule, IngressFilter, Match, NicSetting, Steering};

use super::gates::{GateFile, Limit, Napi};
use super::layout::Layout;
use super::plan::{PlanError, Planner};
use crate::frame::{ETHERCAT, LLDP};
use crate::scenario::{Class, Kind};

const PTP: u16 = 0x88f7;
const THREAD_PRIORITY: u8 = 85;
/// Empty polls after which interrupts come back on.
const DEFERRALS: u32 = 10;

pub(super) fn check_limit(gates: &GateFile, layout: &Layout, found: &mut Diagnostics) {
    let Some(Limit { only: Some(name), place, .. }) = &gates.limit else { return };
    if !layout.named(name).any(Class::is_tagged) {
        let cause = "`only` must name a class of the scenario that has a VLAN tag";
        found.push(name.place.error(cause, "name one, or leave `only` out"));
        return;
    }
    let cause = "unless the card offloads this limiter, it drops no frame of the test: those are \
                 taken before the kernel filters";
    found.push(place.warning(cause, "look for `in_hw` in `tc filter show dev IFACE ingress`"));
}

impl Planner<'_> {
    /// Before the gates, which adding it would stop. Steering filters need the gates' classes.
    pub fn add_hook(&mut self) {
        let steers = self.target.card.steering == Steering::Flower && self.layout.queues > 1;
        if steers || self.gates.limit.is_some() {
            self.set(
                "Ingress qdisc",
                "It holds the filters below.",
                [NicSetting::IngressHook(true)],
            );
        }
    }

    pub fn receive(&mut self) -> Result<(), PlanError> {
        let limiter = self.limiter();
        let mut steering = self.steer();
        // Of the filters that match, only the first acts.
        let limited = |filter: &IngressFilter| matches!(filter.action, Action::Limit { .. });
        steering
            .retain(|steer| !limiter.iter().any(|f| limited(f) && f.matching == steer.matching));
        let reason = match &self.gates.limit {
            None => "Each class arrives in its own queue.".into(),
            Some(Limit { rate, only: Some(name), .. }) => {
                format!("Frames of {} beyond {rate} are dropped.", name.text)
            }
            Some(Limit { rate, .. }) => {
                format!(
                    "Traffic beyond {rate} is dropped, except for PTP and the real-time classes."
                )
            }
        };
        let filters = (0..).zip(steering.into_iter().chain(limiter));
        let mut filters = filters
            .map(|(slot, filter)| NicSetting::IngressFilter { slot, filter: Some(filter) })
            .peekable();
        if filters.peek().is_some() {
            self.set("Ingress filters", reason, filters);
        }
        self.poll_and_interrupt()
    }

    /// Adds flow rules as a step, but returns filters, which share a step with the limiter.
    fn steer(&mut self) -> Vec<IngressFilter> {
        let layout = &self.layout;
        let queue_of = |chosen: fn(&Class) -> bool| {
            layout
                .classes
                .iter()
                .find(|(class, _)| chosen(class))
                .map(|(class, _)| class.rx_queue as u8)
        };
        let types = [
            (PTP, Some(layout.rest)),
            (LLDP, queue_of(|class| class.kind == Kind::Lldp).or(Some(layout.rest))),
            (ETHERCAT, queue_of(Class::is_ethercat)),
        ];
        let types = types.into_iter().filter_map(|(number, queue)| Some((number, queue?)));
        let pcps = (0..).zip(self.steering);
        match self.target.card.steering {
            _ if layout.queues == 1 => {}
            Steering::None => {
                let note = "The card cannot steer frames, so a class may arrive in any queue.";
                self.plan.notes.push(note.into());
            }
            Steering::Ntuple => {
                let rules = (pcps.map(|(pcp, queue)| FlowRule::Pcp { pcp, queue: queue.into() }))
                    .chain(types.map(|(ether_type, queue)| FlowRule::EtherType {
                        ether_type,
                        queue: queue.into(),
                    }));
                let rules = (0..)
                    .zip(rules)
                    .map(|(location, rule)| NicSetting::FlowRule { location, rule: Some(rule) });
                let reason = "Each class arrives in its own queue, by PCP. PTP goes with the rest.";
                self.set(
                    "Receive steering",
                    reason,
                    [NicSetting::Ntuple(true)].into_iter().chain(rules),
                );
            }
            Steering::Flower => {
                let matches = (pcps.map(|(pcp, queue)| (Match::Pcp(pcp), queue)))
                    .chain(types.map(|(number, queue)| (Match::EtherType(number), queue)));
                let filter =
                    |(matching, queue)| IngressFilter { matching, action: Action::Steer { queue } };
                return matches.map(filter).collect();
            }
        }
        Vec::new()
    }

    fn limiter(&self) -> Vec<IngressFilter> {
        let Some(Limit { rate, burst, only, .. }) = &self.gates.limit else { return Vec::new() };
        let limit = Action::Limit {
            bytes_per_second: rate.megabits() * 125_000,
            burst_bytes: burst.0 as u32,
        };
        let by_pcp = |classes: Vec<&Class>, action| {
            let pcps: BTreeSet<_> =
                classes.iter().filter(|c| c.is_tagged()).map(|c| c.pcp).collect();
            pcps.into_iter().map(move |pcp| IngressFilter { matching: Match::Pcp(pcp), action })
        };
        if let Some(name) = only {
            return by_pcp(self.layout.named(name).collect(), limit).collect();
        }
        let classes = self.layout.classes.iter().map(|(class, _)| *class);
        let spared =
            by_pcp(classes.filter(|class| class.kind.is_real_time()).collect(), Action::Pass);
        let ptp = IngressFilter { matching: Match::EtherType(PTP), action: Action::Pass };
        spared.chain([ptp, IngressFilter { matching: Match::All, action: limit }]).collect()
    }

    fn poll_and_interrupt(&mut self) -> Result<(), PlanError> {
        let (interface, card) = (&self.target.interface, &self.target.card);
        let classes = || self.layout.classes.iter().map(|(class, _)| class);
        let queues = |chosen: fn(&Class) -> bool| -> BTreeSet<u32> {
            classes().filter(|class| chosen(class)).map(|class| class.rx_queue).collect()
        };
        let polled = queues(|class| class.xdp.enabled && class.xdp.busy_poll);
        let napi = self.gates.napi.unwrap_or(match polled.is_empty() {
            true if card.physical => Napi::Threaded,
            true => Napi::Unchanged,
            false if card.napi_per_queue => Napi::PerQueue,
            false => Napi::Deferred,
        });
        let polled =
            if polled.is_empty() { queues(|class| class.kind.is_real_time()) } else { polled };
        let priority = self.gates.thread_priority.unwrap_or(THREAD_PRIORITY);
        let timeout_ns = self.scenario.cycle.0.unsigned_abs().saturating_mul(2);
        let file = |name, value: u64| {
            Change::Set(Setting::file(format!("/sys/class/net/{interface}/{name}"), value))
        };
        let deferring = "The polling thread fetches the frames. Interrupts return if it stays away for two cycles.";
        match napi {
            Napi::Unchanged => {}
            Napi::PerQueue if !card.napi_per_queue && card.examined => {
                let fix = "write `napi: deferred`, or use Linux 6.13 or later with a driver that supports it";
                return Err(self.cannot("has no NAPI settings for single queues", fix));
            }
            Napi::PerQueue => {
                let each = polled.into_iter().map(|queue| NicSetting::Napi {
                    queue,
                    defer: DEFERRALS,
                    timeout_ns,
                });
                self.set("Deferred interrupts", deferring, each);
            }
            Napi::Threaded | Napi::Deferred if !card.in_sysfs => {
                let lack = "is not in /sys, which shows another network namespace";
                return Err(
                    self.cannot(lack, "run this under `ip netns exec`, or write `napi: unchanged`")
                );
            }
            Napi::Threaded => {
                let changes = vec![
                    file("threaded", 1),
                    Change::Priority(Threads::Napi(interface.clone()), priority),
                ];
                self.add(
                    "Threaded NAPI",
                    "Frames are fetched at a real-time priority, apart from other cards' work.",
                    changes,
                );
            }
            Napi::Deferred => {
                let changes = vec![
                    file("napi_defer_hard_irqs", DEFERRALS.into()),
                    file("gro_flush_timeout", timeout_ns),
                ];
                self.add("Deferred interrupts", deferring, changes);
            }
        }
        if card.physical {
            let reason = "The card's come before those of other devices, which have priority 50.";
            let change = Change::Priority(Threads::Interrupts(interface.clone()), priority);
            self.add("Interrupt threads", reason, vec![change]);
        }
        Ok(())
    }
}
