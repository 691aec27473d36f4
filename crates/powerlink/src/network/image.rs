//! The managing node's process image.

use tactum_core::signal::{Direction, DuplicateSignal, ProcessImage, SignalId, SignalSpec};

use super::Network;
use crate::pdo::{Signal, SignalPlan};

/// Every signal of a network, and the plans that copy them to and from payloads.
#[derive(Clone, Debug)]
pub struct NetworkImage {
    pub image: ProcessImage,
    /// In the order of [`Network::nodes`].
    pub nodes: Vec<NodePlans>,
    /// For [`Network::broadcast`].
    pub broadcast: SignalPlan,
}

#[derive(Clone, Debug)]
pub struct NodePlans {
    pub inputs: SignalPlan,
    pub outputs: SignalPlan,
}

impl Network {
    /// It fails only for a network whose signals were renamed after it was loaded.
    pub fn image(&self) -> Result<NetworkImage, DuplicateSignal> {
        let mut specs = Vec::new();
        let mut plan = |signals: &[Signal], direction| {
            let plan = SignalPlan::new(signals, SignalId(specs.len() as u32));
            let spec = |s: &Signal| SignalSpec { name: s.name.clone(), direction, safe: s.safe };
            specs.extend(signals.iter().map(spec));
            plan
        };
        let nodes = self.nodes.iter().map(|node| NodePlans {
            inputs: plan(&node.inputs, Direction::Input),
            outputs: plan(&node.outputs, Direction::Output),
        });
        let nodes = nodes.collect();
        let broadcast = plan(&self.broadcast, Direction::Output);
        Ok(NetworkImage { image: ProcessImage::new(specs)?, nodes, broadcast })
    }
}
