//! What a card and the kernel can do.

use std::io;

use tactum_sys::card::Block;

use super::{Channels, Egress, Nic, NicSetting};
use crate::netlink::errno;
use crate::{Interface, VirtualWire, WireConfig};

/// No request tells whether a driver offloads a qdisc, short of trying it.
const STMMAC: [&str; 3] = ["st_gmac", "st_xgmac", "st_mac100"];
const WITH_GATES: [&str; 6] =
    ["igc", "st_gmac", "st_xgmac", "fsl_enetc", "am65-cpsw-nuss", "tsnep"];
const WITH_LAUNCH_TIME: [&str; 5] = ["igc", "igb", "st_gmac", "st_xgmac", "fsl_enetc"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Card {
    /// False for a card that is only assumed.
    pub examined: bool,
    pub driver: String,
    /// In Mbit/s.
    pub speed: Option<u32>,
    /// The most that it can have.
    pub queues: u32,
    /// Those in use and the most, if their number can be changed.
    pub channels: Option<(Channels, Channels)>,
    /// The most receive and transmit descriptors, if their number can be changed.
    pub rings: Option<(u32, u32)>,
    pub eee: bool,
    pub steering: Steering,
    pub offloads_gates: bool,
    pub offloads_launch_time: bool,
    pub mac_merge: bool,
    pub napi_per_queue: bool,
    /// A device with interrupts, unlike a veth or a bridge.
    pub physical: bool,
    /// False in a network namespace whose `/sys` shows another namespace's interfaces.
    pub in_sysfs: bool,
}

/// How the card is told which receive queue a frame belongs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Steering {
    Ntuple,
    Flower,
    None,
}

impl Card {
    /// Intel's i225 and i226, for plans that are made away from the machine.
    pub fn i226() -> Self {
        let four = Channels { combined: 4, ..Channels::default() };
        Self {
            examined: false,
            driver: "igc".into(),
            speed: None,
            queues: 4,
            channels: Some((four, four)),
            rings: Some((4096, 4096)),
            eee: true,
            steering: Steering::Ntuple,
            offloads_gates: true,
            offloads_launch_time: true,
            mac_merge: true,
            napi_per_queue: false,
            physical: true,
            in_sysfs: true,
        }
    }

    /// The same for scenarios that need more queues: Synopsys's controller with eight.
    pub fn stmmac() -> Self {
        let (driver, steering) = (STMMAC[0].into(), Steering::Flower);
        Self { driver, steering, queues: 8, channels: None, rings: None, ..Self::i226() }
    }

    pub fn examine(interface: &Interface) -> io::Result<Self> {
        let (nic, device) = (Nic::open(interface)?, interface.device());
        let driver = interface.driver().unwrap_or_default();
        let has = |setting| nic.read(&setting).is_ok();
        let folder = std::path::Path::new("/sys/class/net").join(interface.name());
        let shows = |file, value: String| {
            std::fs::read_to_string(folder.join(file)).is_ok_and(|text| text.trim() == value)
        };
        let in_sysfs = shows("ifindex", interface.index().to_string())
            && shows("address", interface.mac().to_string());
        let fixed_queues = || {
            let queues = std::fs::read_dir(folder.join("queues")).into_iter().flatten().flatten();
            let sending =
                queues.filter(|queue| queue.file_name().to_string_lossy().starts_with("tx-"));
            if in_sysfs { sending.count().max(1) as u32 } else { 1 }
        };
        let channels = nic.channels().ok().filter(|(_, most)| most.queues() > 0);
        let most = |most: Channels| most.combined.max(most.rx.min(most.tx));
        Ok(Self {
            examined: true,
            speed: interface.speed(),
            queues: channels.map_or_else(fixed_queues, |(_, limits)| most(limits)),
            channels,
            rings: device.block(Block::Rings).ok().map(|words| (words[1], words[4])),
            eee: device.block(Block::Eee).is_ok(),
            steering: match STMMAC.contains(&driver.as_str()) {
                true => Steering::Flower,
                false if device.has_flow_rules() => Steering::Ntuple,
                false => Steering::None,
            },
            offloads_gates: WITH_GATES.contains(&driver.as_str()),
            offloads_launch_time: WITH_LAUNCH_TIME.contains(&driver.as_str()),
            mac_merge: has(NicSetting::MacMerge { receive: true, transmit: true, verify: true }),
            napi_per_queue: has(NicSetting::Napi { queue: 0, defer: 0, timeout_ns: 0 }),
            physical: in_sysfs && folder.join("device").exists(),
            in_sysfs,
            driver,
        })
    }
}

/// The kernel options that these settings need and this kernel was built without.
///
/// It finds out by trying them on a virtual wire, and says nothing where none can be made.
pub fn kernel_lacks<'a>(settings: impl IntoIterator<Item = &'a NicSetting>) -> Vec<&'static str> {
    let wire = VirtualWire::create(&WireConfig { queues: 16, ..WireConfig::default() }).ok();
    let interface = wire.as_ref().and_then(|wire| Interface::wire(&wire.ends[0]).ok());
    let Some(nic) = interface.and_then(|interface| Nic::open(&interface).ok()) else {
        return Vec::new();
    };
    let mut lacking = Vec::new();
    let mut rehearse = |setting: &NicSetting, unknown, option| {
        let is_unknown = nic.write(setting).is_err_and(|error| errno(&error) == Some(unknown));
        if is_unknown && !lacking.contains(&option) {
            lacking.push(option);
        }
        !is_unknown
    };
    for setting in settings {
        match setting {
            NicSetting::Vlan { .. } => _ = rehearse(setting, libc::EOPNOTSUPP, "CONFIG_VLAN_8021Q"),
            NicSetting::IngressHook(_) => {
                _ = rehearse(setting, libc::ENOENT, "CONFIG_NET_SCH_INGRESS")
            }
            &NicSetting::IngressFilter { slot, filter: Some(filter) } => {
                let filter = Some(super::IngressFilter { action: super::Action::Pass, ..filter });
                let plain = NicSetting::IngressFilter { slot, filter };
                _ = rehearse(&plain, libc::ENOENT, "CONFIG_NET_CLS_FLOWER")
                    && rehearse(setting, libc::ENOENT, "CONFIG_NET_ACT_POLICE");
            }
            NicSetting::Egress(Egress::Planned(shaping)) => {
                let whole = super::Shaping { offload: false, preemptible: 0, ..shaping.clone() };
                let root = super::Shaping { launch: Vec::new(), ..whole.clone() };
                let option = match root.schedule {
                    Some(_) => "CONFIG_NET_SCH_TAPRIO",
                    None => "CONFIG_NET_SCH_MQPRIO",
                };
                let [root, whole] = [root, whole].map(Egress::Planned).map(NicSetting::Egress);
                _ = rehearse(&root, libc::ENOENT, option)
                    && rehearse(&whole, libc::ENOENT, "CONFIG_NET_SCH_ETF");
            }
            _ => {}
        }
    }
    lacking
}
