//! Reading and writing the settings of one interface.

use std::io;

use tactum_sys::card::{self, Block};
use tactum_sys::socket::{self, SocketKind};

use super::{Channels, FlowRule, NicSetting, ingress, qdisc, vlan};
use crate::Interface;
use crate::netlink::{Netlink, attribute, find, nested, number, value};

const FLAG_RXVLAN: u32 = 1 << 8;
const FLAG_NTUPLE: u32 = 1 << 27;

// From `linux/ethtool_netlink.h`.
const MM_GET: u8 = 42;
const MM_SET: u8 = 43;
const MM_HEADER: u16 = 1;
const HEADER_DEV_INDEX: u16 = 1;
const MM_PMAC_ENABLED: u16 = 2;
const MM_TX_ENABLED: u16 = 3;
const MM_VERIFY_ENABLED: u16 = 7;

// From `linux/netdev.h`.
const QUEUE_GET: u8 = 10;
const NAPI_GET: u8 = 11;
const NAPI_SET: u8 = 14;
const QUEUE_ID: u16 = 1;
const QUEUE_IFINDEX: u16 = 2;
const QUEUE_TYPE: u16 = 3;
const QUEUE_NAPI_ID: u16 = 4;
const NAPI_ID: u16 = 2;
const NAPI_DEFER_HARD_IRQS: u16 = 5;
const NAPI_GRO_FLUSH_TIMEOUT: u16 = 6;

/// Reading needs no privilege. Writing needs CAP_NET_ADMIN.
pub struct Nic {
    pub(super) interface: Interface,
    pub(super) route: Netlink,
    generic: Netlink,
}

impl Nic {
    pub fn open(interface: &Interface) -> io::Result<Self> {
        let open = |kind| {
            let socket = interface.socket(kind)?;
            socket::ask_for_reasons(&socket).map(|()| Netlink::new(socket))
        };
        let (route, generic) = (open(SocketKind::ROUTE)?, open(SocketKind::GENERIC)?);
        Ok(Self { interface: interface.clone(), route, generic })
    }

    /// The present state of what `setting` would change.
    pub fn read(&self, setting: &NicSetting) -> io::Result<NicSetting> {
        use NicSetting as S;
        let (device, index) = (self.interface.device(), self.interface.index());
        let flag = |flag| device.block(Block::Flags).map(|words| words[1] & flag != 0);
        Ok(match *setting {
            S::Channels(_) => S::Channels(self.channels()?.0),
            S::Rings { .. } => {
                device.block(Block::Rings).map(|w| S::Rings { rx: w[5], tx: w[8] })?
            }
            S::Coalescing { .. } => device.block(Block::Coalescing).map(|w| S::Coalescing {
                rx_micros: w[1],
                tx_micros: w[5],
                adaptive_rx: w[10] != 0,
                adaptive_tx: w[11] != 0,
            })?,
            S::Eee { .. } => {
                device.block(Block::Eee).map(|w| S::Eee { enabled: w[5] != 0, advertised: w[2] })?
            }
            S::StripVlanTags(_) => S::StripVlanTags(flag(FLAG_RXVLAN)?),
            S::Ntuple(_) => S::Ntuple(flag(FLAG_NTUPLE)?),
            S::FlowRule { location, .. } => {
                let kept = |card::FlowRule { pattern, queue }| FlowRule::Kept { pattern, queue };
                S::FlowRule { location, rule: device.flow_rule(location)?.map(kept) }
            }
            S::MacMerge { .. } => {
                let state = self.generic.generic("ethtool", MM_GET, &[self.ethtool_header()])?;
                let on = |kind| value(&state, kind).map(|[on]| on != 0);
                let (receive, transmit) = (on(MM_PMAC_ENABLED)?, on(MM_TX_ENABLED)?);
                S::MacMerge { receive, transmit, verify: on(MM_VERIFY_ENABLED)? }
            }
            S::Napi { queue, .. } => {
                let (defer, timeout_ns) = self.deferral(self.napi_of(queue)?)?;
                S::Napi { queue, defer, timeout_ns }
            }
            S::Vlan { id, .. } => S::Vlan { id, device: vlan::read(&self.route, index, id)? },
            S::Egress(_) => S::Egress(qdisc::read(&self.route, index)?),
            S::IngressHook(_) => S::IngressHook(ingress::has_hook(&self.route, index)?),
            S::IngressFilter { slot, .. } => S::IngressFilter { slot, filter: None },
        })
    }

    pub fn write(&self, setting: &NicSetting) -> io::Result<()> {
        use NicSetting as S;
        let (device, index) = (self.interface.device(), self.interface.index());
        let flag = |flag: u32, on| {
            device.edit_block(Block::Flags, |w| w[1] = w[1] & !flag | if on { flag } else { 0 })
        };
        match *setting {
            S::Channels(Channels { rx, tx, combined }) => {
                device.edit_block(Block::Channels, |w| (w[5], w[6], w[8]) = (rx, tx, combined))
            }
            S::Rings { rx, tx } => device.edit_block(Block::Rings, |w| (w[5], w[8]) = (rx, tx)),
            S::Coalescing { rx_micros, tx_micros, adaptive_rx, adaptive_tx } => {
                device.edit_block(Block::Coalescing, |w| {
                    (w[1], w[5]) = (rx_micros, tx_micros);
                    (w[10], w[11]) = (adaptive_rx.into(), adaptive_tx.into());
                })
            }
            S::Eee { enabled, advertised } => device.edit_block(Block::Eee, |w| {
                w[5] = enabled.into();
                if enabled {
                    w[2] = advertised;
                }
            }),
            S::StripVlanTags(on) => flag(FLAG_RXVLAN, on),
            S::Ntuple(on) => flag(FLAG_NTUPLE, on),
            S::FlowRule { location, ref rule } => {
                if device.flow_rule(location)?.is_some() {
                    device.set_flow_rule(location, None)?;
                }
                rule.iter().try_for_each(|rule| device.set_flow_rule(location, Some(&raw(rule))))
            }
            S::MacMerge { receive, transmit, verify } => {
                let parts = [
                    self.ethtool_header(),
                    attribute(MM_PMAC_ENABLED, &[receive.into()]),
                    attribute(MM_TX_ENABLED, &[transmit.into()]),
                    attribute(MM_VERIFY_ENABLED, &[verify.into()]),
                ];
                self.generic.generic("ethtool", MM_SET, &parts).map(drop)
            }
            S::Napi { queue, defer, timeout_ns } => {
                self.set_deferral(self.napi_of(queue)?, defer, timeout_ns)
            }
            S::Vlan { id, ref device } => vlan::write(&self.route, index, id, device.as_ref()),
            S::Egress(ref egress) => qdisc::write(&self.route, index, egress),
            S::IngressHook(present) => ingress::set_hook(&self.route, index, present),
            S::IngressFilter { slot, filter } => ingress::write(&self.route, index, slot, filter),
        }
    }

    /// Those in use, and the most that there can be.
    pub(super) fn channels(&self) -> io::Result<(Channels, Channels)> {
        let w = self.interface.device().block(Block::Channels)?;
        let from = |at: usize| Channels { rx: w[at], tx: w[at + 1], combined: w[at + 3] };
        Ok((from(5), from(1)))
    }

    fn ethtool_header(&self) -> Vec<u8> {
        nested(MM_HEADER, &[number(HEADER_DEV_INDEX, self.interface.index())])
    }

    fn napi_of(&self, queue: u32) -> io::Result<u32> {
        let index = number(QUEUE_IFINDEX, self.interface.index());
        let parts = [index, number(QUEUE_TYPE, 0), number(QUEUE_ID, queue)];
        let found = self.generic.generic("netdev", QUEUE_GET, &parts)?;
        value(&found, QUEUE_NAPI_ID).map(u32::from_ne_bytes).map_err(|_| {
            io::Error::other("the driver does not tell which NAPI instance serves the queue")
        })
    }

    fn deferral(&self, napi: u32) -> io::Result<(u32, u64)> {
        let state = self.generic.generic("netdev", NAPI_GET, &[number(NAPI_ID, napi)])?;
        if find(&state, NAPI_DEFER_HARD_IRQS).is_none() {
            return Err(io::Error::other("NAPI settings for single queues need Linux 6.13"));
        }
        let short = |kind| value(&state, kind).map(u32::from_ne_bytes);
        // The kernel sends as few bytes as the number needs.
        let timeout = (value(&state, NAPI_GRO_FLUSH_TIMEOUT).map(u64::from_ne_bytes))
            .or_else(|_| short(NAPI_GRO_FLUSH_TIMEOUT).map(u64::from))?;
        Ok((short(NAPI_DEFER_HARD_IRQS)?, timeout))
    }

    fn set_deferral(&self, napi: u32, defer: u32, timeout_ns: u64) -> io::Result<()> {
        let timeout = attribute(NAPI_GRO_FLUSH_TIMEOUT, &timeout_ns.to_ne_bytes());
        let parts = [number(NAPI_ID, napi), number(NAPI_DEFER_HARD_IRQS, defer), timeout];
        self.generic.generic("netdev", NAPI_SET, &parts).map(drop)
    }
}

fn raw(rule: &FlowRule) -> card::FlowRule {
    match *rule {
        FlowRule::Pcp { pcp, queue } => card::FlowRule::for_pcp(pcp, queue),
        FlowRule::EtherType { ether_type, queue } => {
            card::FlowRule::for_ether_type(ether_type, queue)
        }
        FlowRule::Kept { ref pattern, queue } => card::FlowRule { pattern: pattern.clone(), queue },
    }
}
