//! A network as the managing node runs it, whatever file it came from.

mod budget;
mod derive;
mod fallback;
mod image;
mod node;
mod simulated;

use tactum_core::Nanos;

pub use budget::{Budget, CycleTooShort, Phase};
pub use derive::UniformError;
pub(crate) use derive::{Draft, extent};
pub use image::{NetworkImage, NodePlans};
pub use node::{Identity, Node, Schedule, Stamp};

use crate::dictionary::{Address, Write};
use crate::pdo::Signal;
use crate::wire::{LEAST_MTU, NodeId};

#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    /// A whole number of microseconds. Change it with [`Self::set_cycle`], which tells the nodes.
    pub cycle: Nanos,
    /// From the end of the SoC to the next frame (1F8A/1).
    pub soc_to_preq: Nanos,
    /// How long the asynchronous frame is waited for (1F8A/2).
    pub async_timeout: Nanos,
    /// The most bytes after the Ethernet header in an asynchronous frame.
    pub async_mtu: u16,
    /// The cycles between toggles of the PS flag; 0 for never.
    pub prescaler: u16,
    /// The cycles in a multiplexed round; 0 without multiplexing.
    pub multiplex_cycles: u8,
    pub sdo_timeout: Nanos,
    /// For cycle overruns (1C02/3). An error counts 8 and a clean cycle -1; 0 switches it off.
    pub overrun_threshold: u32,
    pub startup: Startup,
    /// The payload limit of PResMN, if the managing node sends one.
    pub pres_mn_limit: Option<u16>,
    pub pres_mn_version: u8,
    /// Outputs in PResMN that belong to no chained node.
    pub broadcast: Vec<Signal>,
    /// In ascending order of their ids, each id once.
    pub nodes: Vec<Node>,
}

/// How the managing node boots the network (1F80 and 1F89).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Startup {
    /// How long it listens for another managing node.
    pub listen: Nanos,
    /// How long mandatory nodes may take to be found and configured.
    pub pre_operational_1_timeout: Nanos,
    pub pre_operational_1_minimum: Nanos,
    /// How long a node may take to become ReadyToOperate.
    pub pre_operational_2_timeout: Nanos,
    pub ready_to_operate_timeout: Nanos,
    /// StartNode goes to all nodes at once.
    pub start_by_broadcast: bool,
    /// It becomes Operational without being told to.
    pub automatic: bool,
    /// It starts the nodes without being told to.
    pub starts_nodes: bool,
    pub on_mandatory_loss: MandatoryLoss,
    /// It compares stamps and downloads configurations.
    pub configures_nodes: bool,
}

/// What follows the loss of a mandatory node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MandatoryLoss {
    ResetThatNode,
    ResetAll,
    StopAll,
}

impl Network {
    /// Without nodes, and with the defaults of a network file.
    pub fn new(cycle: Nanos) -> Self {
        Self {
            cycle,
            soc_to_preq: Nanos::from_micros(1),
            async_timeout: Nanos::from_micros(500),
            async_mtu: LEAST_MTU,
            prescaler: 2,
            multiplex_cycles: 0,
            sdo_timeout: Nanos::from_secs(15),
            overrun_threshold: 40,
            startup: Startup {
                listen: Nanos::from_millis(200).max(cycle * 3),
                pre_operational_1_timeout: Nanos::from_millis(500),
                pre_operational_1_minimum: Nanos::from_millis(100),
                pre_operational_2_timeout: Nanos::from_secs(5),
                ready_to_operate_timeout: Nanos::from_millis(500).max(cycle * 10),
                start_by_broadcast: false,
                automatic: true,
                starts_nodes: true,
                on_mandatory_loss: MandatoryLoss::ResetThatNode,
                configures_nodes: true,
            },
            pres_mn_limit: None,
            pres_mn_version: 0,
            broadcast: Vec::new(),
            nodes: Vec::new(),
        }
    }

    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    /// The bytes of PResMN that hold signals.
    pub fn pres_mn_size(&self) -> usize {
        let chained = self.nodes.iter().filter(|node| node.schedule == Schedule::Chained);
        let signals = chained.flat_map(|node| &node.outputs).chain(&self.broadcast);
        signals.map(Signal::end).max().unwrap_or(0)
    }

    /// Changes the cycle, here and in every node's configuration.
    pub fn set_cycle(&mut self, cycle: Nanos) {
        let micros = u32::try_from(cycle.0 / 1000).unwrap_or(u32::MAX);
        self.cycle = Nanos::from_micros(micros.into());
        self.configure_all(&Write::new(Address::CYCLE, micros.to_le_bytes()));
    }

    /// [Configures](Node::configure) every node, with a longer SoC tolerance for instance.
    pub fn configure_all(&mut self, write: &Write) {
        self.nodes.iter_mut().for_each(|node| node.configure(write.clone()));
    }
}
