//! What the offsets predict, and whether the traffic fits between them.

use std::collections::BTreeSet;

use tactum_config::Diagnostics;
use tactum_core::{Nanos, Share};

use super::link::{LinkSpeed, utilisation, wire_time};
use crate::scenario::{Class, Origin, Scenario, ScenarioFile};

const TX: &str = "ApplicationTxBaseOffsetNS";
const RX: &str = "ApplicationRxBaseOffsetNS";

/// From `sender` sending to `receiver` next looking, if their clocks agree. At most one cycle.
pub fn expected_one_way(sender: &Scenario, receiver: &Scenario) -> Nanos {
    let phase = |end: &Scenario, offset: Nanos| {
        let parts = [end.start_time.unwrap_or_default(), end.start_offset, offset];
        parts.iter().map(|part| part.0 % sender.cycle.0).sum::<i64>()
    };
    let distance = phase(receiver, receiver.rx_offset) - phase(sender, sender.tx_offset);
    Nanos((distance - 1).rem_euclid(sender.cycle.0) + 1)
}

/// The round trip of a frame that misses no slot. An EtherCAT frame returns without a mirror.
pub fn expected_round_trip(reference: &Scenario, mirror: &Scenario, class: &Class) -> Nanos {
    if class.is_ethercat() {
        return expected_one_way(reference, reference);
    }
    let held = Nanos((mirror.tx_offset - mirror.rx_offset).0.rem_euclid(mirror.cycle.0));
    expected_one_way(reference, mirror) + held + expected_one_way(mirror, reference)
}

/// Checks each interface that `sender` sends on.
pub fn fit(sender: &ScenarioFile, receiver: &Scenario, speed: LinkSpeed, found: &mut Diagnostics) {
    let scenario = &sender.scenario;
    let (cycle, window) = (scenario.cycle, expected_one_way(scenario, receiver));
    let links: BTreeSet<_> =
        scenario.classes.iter().map(|class| link_of(scenario, class)).collect();
    for link in links {
        let classes: Vec<_> =
            sender.classes().filter(|(class, _)| link_of(scenario, class) == link).collect();
        let time = |class: &Class| wire_time(class, speed);
        let share = |class: &Class| utilisation(scenario, class, speed).0;
        let cyclic_time = |class: &Class| time(class) * i64::from(class.kind.is_real_time());
        let load: f64 = classes.iter().map(|(class, _)| share(class)).sum();
        let cyclic: Nanos = classes.iter().map(|(class, _)| cyclic_time(class)).sum();
        let fullest: Nanos = classes.iter().map(|(class, _)| time(class)).sum();
        let heaviest = |weight: &dyn Fn(&Class) -> f64| {
            let most = classes.iter().max_by(|a, b| weight(a.0).total_cmp(&weight(b.0)));
            let origin: &Origin = most.map_or(sender.origin(), |(_, origin)| origin);
            origin.first_of(&["NumFramesPerCycle", "FrameLength"])
        };
        let less = "send fewer or shorter frames";
        if load > 1.0 {
            let cause = format!(
                "the traffic cannot fit the link: it needs {} of {speed}, with {fullest} of frames \
                 in a cycle of {cycle}",
                Share(load)
            );
            let fix =
                format!("{less}, lengthen the cycle, or name a faster link with --link-speed");
            found.push(heaviest(&share).error(cause, fix));
        } else if cyclic > window {
            let cause = format!(
                "the real-time frames do not fit their slot: they take {cyclic} at {speed}, but the \
                 other end receives {window} after they are sent, so the last come a cycle late"
            );
            let fix = format!("{less}, lower `{TX}` or raise `{RX}`");
            found.push(heaviest(&|class| cyclic_time(class).0 as f64).error(cause, fix));
        } else if fullest > cycle {
            let cause = format!(
                "a cycle in which every burst is due takes {fullest} at {speed} and spills into \
                 the next"
            );
            let fix = "shorten the bursts, or protect the real-time classes with gates";
            found.push(heaviest(&|class| time(class).0 as f64).warning(cause, fix));
        }
    }
}

/// Routing picks the interface of a UDP class: it is taken to share that of the first class.
fn link_of<'a>(scenario: &'a Scenario, class: &Class) -> &'a str {
    let mut wired = scenario.classes.iter().filter(|other| !other.kind.is_udp());
    let same = wired.find(|other| class.kind.is_udp() || other.interface == class.interface);
    same.map_or("", |other| &other.interface)
}

/// Real-time classes must be back in under two cycles.
pub fn deadline(reference: &ScenarioFile, mirror: &Scenario, found: &mut Diagnostics) {
    let scenario = &reference.scenario;
    let real_time = scenario.classes.iter().filter(|class| class.kind.is_real_time());
    let longest = real_time.map(|class| expected_round_trip(scenario, mirror, class)).max();
    if let Some(round_trip) = longest.filter(|time| *time >= scenario.cycle * 2) {
        let cause =
            format!("these offsets give a round trip of {round_trip}, not under two cycles");
        let fix = format!("give both ends the same offsets, with `{RX}` before `{TX}`");
        found.push(reference.origin().first_of(&[RX, TX]).warning(cause, fix));
    }
}
