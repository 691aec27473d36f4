//! The network file.

mod cross_traffic;
mod data;
mod nodes;
mod parameters;
mod schema;

use std::ops::RangeInclusive;
use std::path::Path;

use tactum_config::{Diagnostic, Diagnostics, Fields, Node as Yaml, Source};
use tactum_core::{Nanos, Refused};

use super::Loaded;
use super::conformance::{configuration_problems, cycle_problem, fallback_warning};
use crate::network::{MandatoryLoss, Network, Schedule, extent};
use crate::pdo::MAX_PAYLOAD;
use crate::wire::{LARGEST_MTU, LEAST_MTU};
use nodes::{Listed, SHARED_KEYS};
pub use schema::network_schema;

const KEYS: [&str; 9] = [
    "format",
    "cycle",
    "nodes",
    "multiplex",
    "mtu",
    "prescaler",
    "async_timeout",
    "boot_timeout",
    "on_loss",
];
const REACTIONS: [(&str, MandatoryLoss); 3] = [
    ("reset-node", MandatoryLoss::ResetThatNode),
    ("reset-all", MandatoryLoss::ResetAll),
    ("stop-all", MandatoryLoss::StopAll),
];
const TIMEOUTS: RangeInclusive<Nanos> = Nanos::from_micros(1)..=Network::LONGEST_CYCLE;

/// Device files are looked for from `folder`.
pub fn read_network(source: &Source, folder: &Path) -> Result<Loaded<Network>, Diagnostics> {
    let root = source.yaml()?;
    let mut found = Diagnostics::default();
    let fields = root.fields(&[&KEYS[..], &SHARED_KEYS].concat(), &mut found);
    if let Some(format) = fields.get("format").filter(|format| format.integer(1..=1).is_err()) {
        found.push(format.mismatch("1", "use a newer tactum, which knows this format"));
    }
    let cycle = found.keep(fields.require("cycle").and_then(read_cycle));
    let network = read_settings(&fields, cycle.unwrap_or(Network::LONGEST_CYCLE), &mut found);
    let mut listed = nodes::read(&fields, folder, network.multiplex_cycles, &mut found);
    if let (Some(cycle), Some(written)) = (cycle, fields.get("cycle")) {
        check_cycle(cycle, written, &listed, &mut found);
    }
    check_chain(&listed, &mut found);
    cross_traffic::connect(&mut listed, &mut found);
    if found.has_errors() {
        return Err(found);
    }

    let network = network.with_nodes(listed.iter().map(|node| node.draft.clone()).collect());
    for Listed { draft, place, .. } in &listed {
        found.extend(
            fallback_warning(draft).map(|Refused { cause, fix }| place.warning(cause, fix)),
        );
        let Some((node, device)) = network.node(draft.node.id).zip(draft.node.device.as_ref())
        else {
            continue;
        };
        for Refused { cause, fix } in configuration_problems(&network, node, device) {
            found.push(place.error(format!("node {}: {cause}", node.id), fix));
        }
    }
    Loaded::unless_errors(network, found)
}

fn read_cycle(written: &Yaml) -> Result<Nanos, Diagnostic> {
    Some(written.parse()?).filter(|cycle| Network::is_valid_cycle(*cycle)).ok_or_else(|| {
        written.mismatch("a whole number of microseconds up to 4 s", "write one such as `500us`")
    })
}

fn read_settings(fields: &Fields, cycle: Nanos, found: &mut Diagnostics) -> Network {
    let mut network = Network::new(cycle);
    set(&mut network.multiplex_cycles, fields.get("multiplex"), |n| n.integer(0..=255), found);
    set(&mut network.async_mtu, fields.get("mtu"), |n| n.integer(LEAST_MTU..=LARGEST_MTU), found);
    set(&mut network.prescaler, fields.get("prescaler"), |n| n.integer(0..=1000), found);
    set(&mut network.async_timeout, fields.get("async_timeout"), |n| time(n, TIMEOUTS), found);
    // A fault in `threshold` is told where the nodes read it.
    if let Some(threshold) = fields.get("threshold").and_then(|n| n.integer(0..=u32::MAX).ok()) {
        network.overrun_threshold = threshold;
    }
    let startup = &mut network.startup;
    let boot = |n: &Yaml| time(n, Nanos::from_millis(1)..=Nanos::from_secs(3600));
    set(&mut startup.pre_operational_2_timeout, fields.get("boot_timeout"), boot, found);
    set(&mut startup.on_mandatory_loss, fields.get("on_loss"), |n| n.choice(&REACTIONS), found);
    network
}

fn check_cycle(cycle: Nanos, written: &Yaml, listed: &[Listed], found: &mut Diagnostics) {
    for group in listed.chunk_by(|a, b| a.place == b.place) {
        let Listed { draft, place, .. } = &group[0];
        if let Some(Refused { cause, fix }) =
            draft.node.device.as_ref().and_then(|d| cycle_problem(cycle, d))
        {
            found.push(
                written.place.error(format!("node {}: {cause}", draft.node.id), fix).against(place),
            );
        }
    }
}

/// The outputs of all chained nodes share one frame, in the order of their ids.
fn check_chain(listed: &[Listed], found: &mut Diagnostics) {
    let mut chain: Vec<_> =
        listed.iter().filter(|n| n.draft.node.schedule == Schedule::Chained).collect();
    chain.sort_by_key(|node| node.draft.node.id);
    let mut bytes = 0;
    for Listed { draft, place, .. } in &chain {
        let (node, own) = (&draft.node, extent(&draft.receive));
        let cause = if bytes + own > MAX_PAYLOAD.into() && bytes <= MAX_PAYLOAD.into() {
            Some(format!(
                "the chained outputs grow to {} bytes, but PResMN holds {MAX_PAYLOAD}",
                bytes + own
            ))
        } else if own > 0 && bytes > 0 && node.has_fixed_mapping(crate::pdo::Flow::Receive, 0) {
            Some(
                "its mapping is fixed, so its outputs cannot follow those of other nodes in PResMN"
                    .into(),
            )
        } else if node.preq_version >> 4 != chain[0].draft.node.preq_version >> 4 {
            Some("its mapping version differs from that of the first chained node".into())
        } else {
            None
        };
        let error = |cause| {
            place.error(format!("node {}: {cause}", node.id), "set `chained: false` for it")
        };
        found.extend(cause.map(error));
        bytes += own;
    }
}

/// Leaves the default where the key is absent or faulty.
fn set<T>(
    setting: &mut T,
    written: Option<&Yaml>,
    read: impl FnOnce(&Yaml) -> Result<T, Diagnostic>,
    found: &mut Diagnostics,
) {
    if let Some(value) = written.and_then(|written| found.keep(read(written))) {
        *setting = value;
    }
}

fn time(written: &Yaml, range: RangeInclusive<Nanos>) -> Result<Nanos, Diagnostic> {
    Some(written.parse()?).filter(|time| range.contains(time)).ok_or_else(|| {
        let wanted = format!("from {} to {}", range.start(), range.end());
        written.mismatch(&wanted, "write a time in that range")
    })
}
