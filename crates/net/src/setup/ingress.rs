//! Flower filters on incoming frames. The numbers are those of `linux/pkt_cls.h`.

use std::io;

use serde::{Deserialize, Serialize};
use tactum_core::ethernet::VLAN;

use super::qdisc::{self, INGRESS, KeptQdisc, NLM_F_EXCL, TCA_KIND, TCA_OPTIONS};
use crate::netlink::{NLM_F_CREATE, Netlink, attribute, errno, nested, number, text};

const RTM_NEWTFILTER: u16 = 44;
const RTM_DELTFILTER: u16 = 45;
/// Serves the `ingress` and the `clsact` qdisc alike.
const HOOK: u32 = 0xffff_fff2;
pub const FIRST_PREFERENCE: u32 = 29_800;
const EVERY_PROTOCOL: u16 = 3;
const FLOWER_CLASSID: u16 = 1;
const FLOWER_ACT: u16 = 3;
const FLOWER_ETH_TYPE: u16 = 8;
const FLOWER_VLAN_PRIO: u16 = 24;
const FIRST_HARDWARE_CLASS: u32 = 0xffe0;
const DROP: u32 = 2;
const NANOS_PER_TICK: u64 = 64;
/// The policer drops anything longer, and merged packets can be this long.
pub const LONGEST_PACKET: u32 = 65_535;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IngressFilter {
    pub matching: Match,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Match {
    All,
    Pcp(u8),
    EtherType(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// No later filter sees the frame.
    Pass,
    Steer {
        queue: u8,
    },
    Limit {
        bytes_per_second: u32,
        burst_bytes: u32,
    },
}

pub fn has_hook(route: &Netlink, index: u32) -> io::Result<bool> {
    Ok(qdisc::configured(route, index)?.iter().any(|qdisc| qdisc.parent == INGRESS))
}

pub fn set_hook(route: &Netlink, index: u32, present: bool) -> io::Result<()> {
    if present {
        let (kind, handle, options) = ("ingress".into(), 0xffff << 16, Vec::new());
        qdisc::add(route, index, &KeptQdisc { kind, handle, parent: INGRESS, options })?;
    } else {
        qdisc::delete(route, index, INGRESS)?;
    }
    qdisc::restart_gates(route, index)
}

pub fn write(
    route: &Netlink,
    index: u32,
    slot: u8,
    filter: Option<IngressFilter>,
) -> io::Result<()> {
    let header = |protocol: u16| {
        let info = (FIRST_PREFERENCE + u32::from(slot)) << 16 | u32::from(protocol.to_be());
        qdisc::header(index, 0, HOOK, info)
    };
    match route.change(RTM_DELTFILTER, 0, &[header(0)]) {
        // The slot is empty, or there is no hook.
        Err(error) if matches!(errno(&error), Some(libc::ENOENT | libc::EINVAL)) => {}
        outcome => outcome?,
    }
    let Some(IngressFilter { matching, action }) = filter else { return Ok(()) };
    let ether_type = |number: u16| attribute(FLOWER_ETH_TYPE, &number.to_be_bytes());
    let (protocol, mut options) = match matching {
        Match::All => (EVERY_PROTOCOL, Vec::new()),
        Match::Pcp(pcp) => (VLAN, vec![ether_type(VLAN), attribute(FLOWER_VLAN_PRIO, &[pcp])]),
        Match::EtherType(number) => (number, vec![ether_type(number)]),
    };
    options.extend(match action {
        Action::Pass => None,
        Action::Steer { queue } => {
            Some(number(FLOWER_CLASSID, 0xffff << 16 | (FIRST_HARDWARE_CLASS + u32::from(queue))))
        }
        Action::Limit { bytes_per_second, burst_bytes } => {
            let police = [text(1, "police"), nested(2, &policer(bytes_per_second, burst_bytes))];
            Some(nested(FLOWER_ACT, &[nested(1, &police)]))
        }
    });
    let parts = [header(protocol), text(TCA_KIND, "flower"), nested(TCA_OPTIONS, &options)];
    route.change(RTM_NEWTFILTER, NLM_F_CREATE | NLM_F_EXCL, &parts)
}

/// `tc_police`, and a table of sending times that the kernel demands but no longer reads.
fn policer(bytes_per_second: u32, burst_bytes: u32) -> [Vec<u8>; 2] {
    let burst_ns = u64::from(burst_bytes) * 1_000_000_000 / u64::from(bytes_per_second.max(1));
    let burst = u32::try_from(burst_ns.div_ceil(NANOS_PER_TICK)).unwrap_or(u32::MAX);
    let (cell_log, ethernet) = (8, 1);
    let parameters = [
        &[0, DROP, 0, burst, LONGEST_PACKET].map(u32::to_ne_bytes).concat()[..],
        &[cell_log, ethernet, 0, 0, 0, 0, 0, 0],
        &bytes_per_second.to_ne_bytes(),
        &[0; 24],
    ];
    [attribute(1, &parameters.concat()), attribute(2, &[0; 1024])]
}
