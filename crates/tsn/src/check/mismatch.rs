//! Settings on which the two ends must agree.

use std::net::IpAddr;

use tactum_config::Diagnostics;

use crate::scenario::{Class, Origin, ScenarioFile};

/// Class keys that must be equal, with what happens otherwise.
const SHARED: [(&str, &str); 10] = [
    ("NumFramesPerCycle", "sequence numbers are computed from it"),
    ("FrameLength", "a frame of another length is dropped"),
    ("Vid", "a frame with another VID is not received"),
    ("Pcp", "a frame with another PCP is not received"),
    ("EtherType", "a frame of another EtherType is not received"),
    ("ProtocolType", "the frames differ"),
    ("PayloadPattern", "every frame would count as damaged"),
    ("SecurityMode", "the frames differ"),
    ("SecurityAlgorithm", "no frame would be authentic"),
    ("Port", "one port number serves both ends"),
];

/// Errors where the ends would not understand each other.
pub fn mismatches(reference: &ScenarioFile, mirror: &ScenarioFile) -> Diagnostics {
    let mut found = Diagnostics::default();
    let (ours, theirs) = (&reference.scenario, &mirror.scenario);
    let ends = [reference.origin(), mirror.origin()];
    if ours.cycle != theirs.cycle {
        let values = [ours.cycle, theirs.cycle].map(|cycle| format!("{} ns", cycle.0));
        let why = "the ends would drift through each other's cycle";
        differ(ends, "ApplicationBaseCycleTimeNS", Some(values), why, &mut found);
    }
    if ours.clock != theirs.clock {
        let key = "ApplicationClockId";
        let cause = format!("the mirror uses {}, but the reference {}", theirs.clock, ours.clock);
        let fix = "use one clock, unless these two are synchronised: one-way times depend on it";
        found.push(ends[1].place(key).warning(cause, fix).against(ends[0].place(key)));
    }

    let mut unmatched: Vec<_> = mirror.classes().collect();
    for (class, origin) in reference.classes() {
        let of_kind =
            unmatched.iter().enumerate().filter(|(_, (other, _))| other.kind == class.kind);
        match of_kind.min_by_key(|(_, (other, _))| other.name != class.name).map(|(at, _)| at) {
            Some(at) => {
                let (other, other_origin) = unmatched.remove(at);
                classes([class, other], [origin, other_origin], &mut found);
            }
            None if class.is_ethercat() => {}
            None => found.push(origin.place("Enabled").error(
                format!("the reference sends {}, but the mirror does not return it", class.name),
                format!(
                    "set `{}Enabled: true` in {}, or disable it here",
                    class.kind,
                    mirror.name()
                ),
            )),
        }
    }
    for (class, origin) in unmatched {
        let cause = format!("the mirror waits for {}, but the reference sends none", class.name);
        let fix = format!("enable it in {}, or disable it here", reference.name());
        found.push(origin.place("Enabled").warning(cause, fix));
    }
    found
}

fn classes([ours, theirs]: [&Class; 2], ends: [&Origin; 2], found: &mut Diagnostics) {
    let secured = ours.security.is_on() && theirs.security.is_on();
    for ((key, ours_shown), (_, theirs_shown)) in ours.settings().into_iter().zip(theirs.settings())
    {
        let matters = match key {
            "Vid" | "Pcp" | "EtherType" => ours.is_tagged() && theirs.is_tagged(),
            "SecurityAlgorithm" => secured,
            _ => true,
        };
        let shared = SHARED.iter().find(|(shared, _)| *shared == key);
        if let Some((_, why)) = shared.filter(|_| matters && ours_shown != theirs_shown) {
            let values = match key {
                "PayloadPattern" => [ours, theirs].map(|class| quoted(&class.pattern)),
                _ => [ours_shown, theirs_shown],
            };
            differ(ends, key, Some(values), why, found);
        }
    }
    for (key, same) in [
        ("SecurityKey", ours.security.key == theirs.security.key),
        ("SecurityIvPrefix", ours.security.iv_prefix == theirs.security.iv_prefix),
    ] {
        if secured && !same {
            differ(ends, key, None, "no frame would be authentic", found);
        }
    }
    if ours.kind.is_udp() {
        udp_route([ours, theirs], ends, found);
        udp_route([theirs, ours], [ends[1], ends[0]], found);
    }
}

fn quoted(pattern: &[u8]) -> String {
    format!("`{}`", tactum_core::text::excerpt(&String::from_utf8_lossy(pattern)))
}

/// `ends` and `values` give the reference first.
fn differ(
    ends: [&Origin; 2],
    key: &str,
    values: Option<[String; 2]>,
    why: &str,
    found: &mut Diagnostics,
) {
    let name = ends[1].name(key);
    let cause = match values {
        Some([reference, mirror]) => {
            format!("mismatch: {name} is {mirror} on the mirror, but {reference} on the reference")
        }
        None => format!("mismatch: {name} differs between mirror and reference"),
    };
    let fix = format!("make them equal: {why}");
    found.push(ends[1].place(key).error(cause, fix).against(ends[0].place(key)));
}

fn udp_route([from, to]: [&Class; 2], ends: [&Origin; 2], found: &mut Diagnostics) {
    let addresses = [&from.udp.destination, &to.udp.source].map(|text| text.parse::<IpAddr>());
    // Names are not resolved here.
    let [Ok(sent_to), Ok(bound)] = addresses else { return };
    if sent_to != bound && !bound.is_unspecified() {
        let name = ends[0].name("Destination");
        let cause = format!("mismatch: {name} is {sent_to}, but the other end listens on {bound}");
        let fix = "make each end's `Destination` the other's `Source`";
        found.push(ends[0].place("Destination").error(cause, fix).against(ends[1].place("Source")));
    }
}
