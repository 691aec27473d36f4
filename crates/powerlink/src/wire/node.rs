//! Node ids, sets of them, and what a node can do.

use std::fmt;
use std::net::Ipv4Addr;
use std::ops::BitOr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u8);

impl NodeId {
    pub const NONE: Self = Self(0);
    pub const LAST_CN: Self = Self(239);
    pub const MN: Self = Self(240);
    pub const DIAGNOSTIC: Self = Self(253);
    pub const ROUTER: Self = Self(254);
    pub const BROADCAST: Self = Self(255);

    /// One of 1 to 239.
    pub const fn is_cn(self) -> bool {
        self.0 >= 1 && self.0 <= Self::LAST_CN.0
    }

    /// The managing node, or one of the redundant ones, 241 to 250.
    pub const fn is_mn(self) -> bool {
        matches!(self.0, 240..=250)
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The address that the standard derives from the id.
    pub const fn ip_address(self) -> Ipv4Addr {
        Ipv4Addr::new(192, 168, 100, self.0)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A set of nodes, as the extended NMT commands carry it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeList(pub [u8; 32]);

impl NodeList {
    pub const fn contains(&self, node: NodeId) -> bool {
        self.0[node.index() / 8] & (1 << (node.0 % 8)) != 0
    }

    pub const fn insert(&mut self, node: NodeId) {
        self.0[node.index() / 8] |= 1 << (node.0 % 8);
    }

    /// In ascending order.
    pub fn iter(self) -> impl Iterator<Item = NodeId> {
        (0..=u8::MAX).map(NodeId).filter(move |&node| self.contains(node))
    }
}

impl FromIterator<NodeId> for NodeList {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut list = Self::default();
        nodes.into_iter().for_each(|node| list.insert(node));
        list
    }
}

/// The feature flags of object 0x1F82 and of the IdentResponse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(pub u32);

worded_codes!(Features {
    ISOCHRONOUS = 0x1 "isochronous",
    SDO_UDP = 0x2 "SDO by UDP",
    SDO_ASND = 0x4 "SDO by ASnd",
    SDO_PDO = 0x8 "SDO by PDO",
    INFO_SERVICES = 0x10 "NMT info services",
    NODE_LIST_COMMANDS = 0x20 "node-list commands",
    DYNAMIC_MAPPING = 0x40 "dynamic mapping",
    NMT_UDP = 0x80 "NMT by UDP",
    CONFIGURATION_MANAGER = 0x100 "configuration manager",
    MULTIPLEXING = 0x200 "multiplexing",
    ID_BY_SOFTWARE = 0x400 "node id by software",
    SDO_ALL = 0x4000 "SDO read and write all",
    SDO_MULTIPLE = 0x8000 "SDO multiple parameters",
    MULTIPLE_ASND = 0x1_0000 "several ASnd per cycle",
    CHAINING = 0x4_0000 "PollResponse Chaining",
    MODULAR = 0x20_0000 "modular device",
});

impl Features {
    pub const fn contains(self, wanted: Self) -> bool {
        self.0 & wanted.0 == wanted.0
    }

    pub const fn with(self, more: Self) -> Self {
        Self(self.0 | more.0)
    }
}

impl BitOr for Features {
    type Output = Self;

    fn bitor(self, more: Self) -> Self {
        self.with(more)
    }
}

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("none");
        }
        for (place, bit) in (0..32).filter(|bit| self.0 >> bit & 1 != 0).enumerate() {
            f.write_str(if place == 0 { "" } else { ", " })?;
            match Self(1 << bit).words() {
                Some(words) => f.write_str(words)?,
                None => write!(f, "bit {bit}")?,
            }
        }
        Ok(())
    }
}
