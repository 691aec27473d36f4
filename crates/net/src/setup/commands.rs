//! Settings as the `ethtool`, `ip` and `tc` commands that have the same effect. They are only shown.

use tactum_core::text::shell_line;

use super::ingress::{FIRST_PREFERENCE, LONGEST_PACKET};
use super::{Action, Channels, Egress, FlowRule, IngressFilter, Match, NicSetting, Shaping};

impl NicSetting {
    /// What no command can say is a shell comment.
    pub fn commands(&self, interface: &str) -> Vec<String> {
        let dev = shell_line(&[interface]);
        let on = |on: bool| if on { "on" } else { "off" };
        vec![match *self {
            Self::Channels(Channels { rx: 0, tx: 0, combined }) => {
                format!("ethtool -L {dev} combined {combined}")
            }
            Self::Channels(Channels { rx, tx, combined: 0 }) => {
                format!("ethtool -L {dev} rx {rx} tx {tx}")
            }
            Self::Channels(Channels { rx, tx, combined }) => {
                format!("ethtool -L {dev} rx {rx} tx {tx} combined {combined}")
            }
            Self::Rings { rx, tx } => format!("ethtool -G {dev} rx {rx} tx {tx}"),
            Self::Coalescing { rx_micros, tx_micros, adaptive_rx, adaptive_tx } => format!(
                "ethtool -C {dev} rx-usecs {rx_micros} tx-usecs {tx_micros} adaptive-rx {} adaptive-tx {}",
                on(adaptive_rx),
                on(adaptive_tx)
            ),
            Self::Eee { enabled, .. } => format!("ethtool --set-eee {dev} eee {}", on(enabled)),
            Self::StripVlanTags(strip) => format!("ethtool -K {dev} rxvlan {}", on(strip)),
            Self::Ntuple(heed) => format!("ethtool -K {dev} ntuple {}", on(heed)),
            Self::FlowRule { location, ref rule } => flow_rule(&dev, location, rule.as_ref()),
            Self::MacMerge { receive, transmit, verify } => format!(
                "ethtool --set-mm {dev} pmac-enabled {} tx-enabled {} verify-enabled {}",
                on(receive),
                on(transmit),
                on(verify)
            ),
            Self::Napi { queue, defer, timeout_ns } => format!(
                "# netlink napi-set for queue {queue} of {dev}: defer-hard-irqs {defer}, \
                 gro-flush-timeout {timeout_ns}"
            ),
            Self::Vlan { id, device: None } => format!("# no device for VLAN {id} on {dev}"),
            Self::Vlan { id, device: Some(ref device) } => {
                let name = shell_line(&[&device.name]);
                let pairs = device.egress.iter().enumerate().filter(|(_, pcp)| **pcp != 0);
                let map = joined(pairs.map(|(priority, pcp)| format!("{priority}:{pcp}")));
                let map = if map.is_empty() { map } else { format!(" egress-qos-map {map}") };
                return vec![
                    format!("ip link add link {dev} name {name} type vlan id {id}{map}"),
                    format!("ip link set dev {name} addrgenmode none up"),
                ];
            }
            Self::Egress(Egress::Planned(ref shaping)) => return egress(&dev, shaping),
            Self::Egress(Egress::Kept(ref kept)) if kept.is_empty() => {
                format!("tc qdisc del dev {dev} root")
            }
            Self::Egress(Egress::Kept(ref kept)) => {
                format!("# the earlier qdiscs of {dev}: {}", joined(kept.iter().map(|q| &q.kind)))
            }
            Self::IngressHook(true) => format!("tc qdisc add dev {dev} ingress"),
            Self::IngressHook(false) => format!("tc qdisc del dev {dev} ingress"),
            Self::IngressFilter { slot, filter } => ingress(&dev, slot, filter),
        }]
    }
}

fn joined(words: impl IntoIterator<Item: ToString>) -> String {
    words.into_iter().map(|word| word.to_string()).collect::<Vec<_>>().join(" ")
}

fn flow_rule(dev: &str, location: u32, rule: Option<&FlowRule>) -> String {
    let (matching, queue) = match rule {
        None => return format!("ethtool -N {dev} delete {location}"),
        Some(FlowRule::Kept { .. }) => {
            return format!("# the earlier flow rule {location} of {dev}");
        }
        Some(FlowRule::Pcp { pcp, queue }) => {
            (format!("vlan {:#06x} m 0x1fff", u16::from(*pcp) << 13), queue)
        }
        Some(FlowRule::EtherType { ether_type, queue }) => {
            (format!("proto {ether_type:#06x}"), queue)
        }
    };
    format!("ethtool -N {dev} flow-type ether {matching} action {queue} loc {location}")
}

fn egress(dev: &str, shaping: &Shaping) -> Vec<String> {
    let Shaping { queues, map, schedule, offload, preemptible, launch } = shaping;
    let kind = if schedule.is_some() { "taprio" } else { "mqprio" };
    let mut words = vec![
        format!("tc qdisc replace dev {dev} root handle 100: {kind} num_tc {queues}"),
        format!("map {}", joined(map)),
        format!("queues {}", joined((0..*queues).map(|queue| format!("1@{queue}")))),
    ];
    if *preemptible != 0 {
        let mode = |queue| if preemptible >> queue & 1 == 1 { 'P' } else { 'E' };
        words.push(format!("fp {}", joined((0..*queues).map(mode))));
    }
    if let Some(schedule) = schedule {
        words.push(format!("base-time {}", schedule.base_time_ns));
        let gates = schedule.gates.iter();
        words.extend(
            gates.map(|gate| format!("sched-entry S {:02x} {}", gate.open, gate.duration_ns)),
        );
    }
    words.push(match (schedule, offload) {
        (None, _) => format!("hw {}", u8::from(*offload)),
        (Some(_), true) => "flags 0x2".into(),
        (Some(schedule), false) => match schedule.clock {
            libc::CLOCK_REALTIME => "clockid CLOCK_REALTIME".into(),
            libc::CLOCK_MONOTONIC => "clockid CLOCK_MONOTONIC".into(),
            _ => "clockid CLOCK_TAI".into(),
        },
    });
    let children = launch.iter().map(|launch| {
        format!(
            "tc qdisc add dev {dev} parent 100:{:x} etf clockid CLOCK_TAI delta {}{}",
            launch.queue + 1,
            launch.lead_ns,
            if launch.offload { " offload" } else { "" }
        )
    });
    let root = joined(words);
    let restart = (schedule.is_some() && !offload && !launch.is_empty())
        .then(|| format!("{root} # again, since adding a qdisc stops software gates"));
    [root].into_iter().chain(children).chain(restart).collect()
}

fn ingress(dev: &str, slot: u8, filter: Option<IngressFilter>) -> String {
    let place = format!("dev {dev} ingress pref {}", FIRST_PREFERENCE + u32::from(slot));
    let Some(IngressFilter { matching, action }) = filter else {
        return format!("tc filter del {place}");
    };
    let matching = match matching {
        Match::All => "all flower".into(),
        Match::Pcp(pcp) => format!("802.1Q flower vlan_prio {pcp}"),
        Match::EtherType(number) => format!("{number:#06x} flower"),
    };
    let action = match action {
        Action::Pass => String::new(),
        Action::Steer { queue } => format!(" hw_tc {queue}"),
        Action::Limit { bytes_per_second, burst_bytes } => format!(
            " action police rate {}bit burst {burst_bytes} mtu {LONGEST_PACKET} drop",
            u64::from(bytes_per_second) * 8
        ),
    };
    format!("tc filter add {place} protocol {matching}{action}")
}
