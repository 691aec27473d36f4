//! `mnobd.cdc`: the managing node's dictionary, as openCONFIGURATOR writes it.

mod entries;
mod signals;
mod xap;

use tactum_config::{Diagnostics, Place, Source};
use tactum_core::Nanos;

use super::Loaded;
use crate::dictionary::{Address, Write};
use crate::network::{Identity, MandatoryLoss, Network, Node, Schedule, Stamp, Startup};
use crate::pdo::{MAX_PAYLOAD, MIN_PAYLOAD_LIMIT};
use crate::wire::{LARGEST_MTU, LEAST_MTU, NodeId};
use entries::Settings;

const REGENERATE: &str = "correct it in the configuration tool, and generate the file again";
const IS_CN: u32 = 0b11;

/// What the file leaves out has the standard's default. `names` is the project's `xap.xml`.
pub fn read_cdc(
    name: &str,
    bytes: &[u8],
    names: Option<&Source>,
) -> Result<Loaded<Network>, Diagnostics> {
    let file = Place::file(name);
    let items = entries::parse(&file, "the file", bytes, 0)?;
    let settings =
        Settings { file, last: items.into_iter().map(|item| (item.address, item)).collect() };
    let mut found = Diagnostics::default();
    check_sizes(&settings, &mut found);
    let mut network = read_settings(&settings, &mut found);
    for id in (1..=254).map(NodeId).filter(|id| *id != NodeId::MN) {
        let assignment = Address::assignment_of(id.0);
        let flags = settings.number(assignment).unwrap_or(0) as u32;
        if flags & IS_CN == IS_CN && id.is_cn() {
            let node = read_node(&settings, id, flags, network.multiplex_cycles, &mut found);
            network.nodes.push(node);
        } else if flags & 1 != 0 {
            let cause =
                format!("node {id} is left out: only controlled nodes 1 to 239 are managed");
            let fix = "keep redundant managing nodes off this network";
            found.push(settings.warning(assignment, cause, fix));
        }
    }
    if network.nodes.is_empty() {
        found.push(settings.file.error("assigns no controlled node in 0x1F81", REGENERATE));
    }
    let names = names.and_then(|source| found.keep(xap::Names::read(source)));
    signals::add(&mut network, &settings, names.as_ref(), &mut found);
    Loaded::unless_errors(network, found)
}

/// A value of the wrong size would be misread.
fn check_sizes(settings: &Settings, found: &mut Diagnostics) {
    for (address, item) in &settings.last {
        let size = match (address.index, address.sub) {
            (0x1006 | 0x1300 | 0x1F80, 0) => 4,
            (0x1400..=0x14FF | 0x1800..=0x18FF, 1 | 2) | (0x1600..=0x16FF | 0x1A00..=0x1AFF, 0) => {
                1
            }
            (_, 0) => continue,
            (0x1600..=0x16FF | 0x1A00..=0x1AFF, _) => 8,
            (0x1C02 | 0x1C09 | 0x1F26 | 0x1F27 | 0x1F81 | 0x1F84..=0x1F8A | 0x1F92, _) => 4,
            (0x1F8B | 0x1F8D, _) | (0x1F98, 4 | 5 | 8 | 9) => 2,
            (0x1F9B, _) | (0x1F98, 7) => 1,
            _ => continue,
        };
        if item.data.len() != size && !found.is_full() {
            let cause = format!("{address} has {} bytes instead of {size}", item.data.len());
            found.push(settings.error(*address, cause, REGENERATE));
        }
    }
}

fn read_settings(settings: &Settings, found: &mut Diagnostics) -> Network {
    let word = |index, sub, default| settings.word(index, sub).unwrap_or(default);
    let nanos = |index, sub, default| Nanos(word(index, sub, default).into());
    let micros = |index, sub, default| nanos(index, sub, default) * 1000;
    let cycle = micros(0x1006, 0, 0);
    if !Network::is_valid_cycle(cycle) {
        let cause = "0x1006 must give a cycle between 1 µs and 4 s";
        found.push(settings.error(Address::CYCLE, cause, REGENERATE));
    }
    let async_mtu = word(0x1F98, 8, LEAST_MTU.into()) as u16;
    if !(LEAST_MTU..=LARGEST_MTU).contains(&async_mtu) {
        let cause =
            format!("the asynchronous MTU is {async_mtu}, not {LEAST_MTU} to {LARGEST_MTU}");
        found.push(settings.error(Address::ASYNC_MTU, cause, REGENERATE));
    }
    let bit = |number: u32| word(0x1F80, 0, 0x800) >> number & 1 != 0;
    if bit(10) {
        let cause = "software versions are not checked, and no firmware is downloaded";
        found.push(settings.warning(
            Address::new(0x1F80, 0),
            cause,
            "update the devices beforehand",
        ));
    }
    Network {
        soc_to_preq: nanos(0x1F8A, 1, 1000),
        async_timeout: nanos(0x1F8A, 2, 100_000),
        async_mtu,
        prescaler: word(0x1F98, 9, 2) as u16,
        multiplex_cycles: word(0x1F98, 7, 0) as u8,
        sdo_timeout: micros(0x1300, 0, 15_000) * 1000,
        overrun_threshold: word(0x1C02, 3, 15),
        startup: Startup {
            listen: micros(0x1F89, 1, 1_000_000),
            pre_operational_1_timeout: micros(0x1F89, 2, 500_000),
            pre_operational_1_minimum: micros(0x1F89, 3, 500_000),
            pre_operational_2_timeout: micros(0x1F89, 4, 5_000_000),
            ready_to_operate_timeout: micros(0x1F89, 5, 500_000),
            start_by_broadcast: bit(1),
            automatic: !bit(2),
            starts_nodes: !bit(3),
            on_mandatory_loss: match (bit(6), bit(4)) {
                (true, _) => MandatoryLoss::StopAll,
                (_, true) => MandatoryLoss::ResetAll,
                _ => MandatoryLoss::ResetThatNode,
            },
            configures_nodes: bit(11),
        },
        ..Network::new(cycle)
    }
}

fn read_node(
    settings: &Settings,
    id: NodeId,
    flags: u32,
    round: u8,
    found: &mut Diagnostics,
) -> Node {
    let word = |index, default| settings.word(index, id.0).unwrap_or(default);
    let bit = |number: u32| flags >> number & 1 != 0;
    let slot = word(0x1F9B, 0) as u8;
    let schedule = match (bit(8), bit(14), bit(9) && round > 0 && slot > 0) {
        (true, ..) => Schedule::AsyncOnly,
        (_, true, _) => Schedule::Chained,
        (.., true) => Schedule::Multiplexed(slot),
        _ => Schedule::Polled,
    };
    if schedule == Schedule::Multiplexed(slot) && slot > round {
        let cause = format!("node {id} is polled in cycle {slot} of a round of {round}");
        found.push(settings.error(Address::multiplex_cycle_of(id.0), cause, REGENERATE));
    }
    let list = settings.last.get(&Address::new(0x1F22, id.0)).filter(|item| !item.data.is_empty());
    let items = list.and_then(|list| found.keep(list.inner(&settings.file))).unwrap_or_default();
    let stamp = Stamp { date: word(0x1F26, 0), time: word(0x1F27, 0) };
    let mut node = Node {
        mandatory: bit(3),
        autostart: bit(2),
        keep_alive: bit(4),
        schedule,
        identity: Identity {
            device_type: word(0x1F84, 0),
            vendor: word(0x1F85, 0),
            product: word(0x1F86, 0),
            revision: word(0x1F87, 0),
            serial: word(0x1F88, 0),
        },
        pres_timeout: Nanos(word(0x1F92, 25_000).into()),
        loss_threshold: word(0x1C09, 15),
        stamp: (stamp.date != 0 || stamp.time != 0).then_some(stamp),
        // Without a stamp it would be stored anew at every boot, and wear out.
        stores: stamp.date != 0 || stamp.time != 0,
        writes: items.iter().map(|item| Write::new(item.address, item.data)).collect(),
        ..Node::new(id)
    };
    node.preq_limit = payload_limit(settings, &node, 0x1F8B, Address::PREQ_LIMIT, found);
    node.pres_limit = payload_limit(settings, &node, 0x1F8D, Address::PRES_LIMIT, found);
    node
}

/// The managing node's limit, which must hold what the node itself is told to send.
fn payload_limit(
    settings: &Settings,
    node: &Node,
    index: u16,
    own: Address,
    found: &mut Diagnostics,
) -> u16 {
    let address = Address::new(index, node.id.0);
    let told = node.written(own).map_or(0, Write::number);
    let limit = settings.number(address).unwrap_or(told).max(MIN_PAYLOAD_LIMIT.into());
    if limit > MAX_PAYLOAD.into() {
        let cause = format!(
            "node {} has a payload limit of {limit}, but a frame holds {MAX_PAYLOAD}",
            node.id
        );
        found.push(settings.error(address, cause, REGENERATE));
    } else if own == Address::PRES_LIMIT && told > limit {
        let cause =
            format!("node {} is told to send {told} bytes, but {address} allows {limit}", node.id);
        found.push(settings.error(address, cause, format!("set {address} to {told}")));
    }
    limit.min(MAX_PAYLOAD.into()) as u16
}
