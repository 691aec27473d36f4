//! Where the network and each node stand, cheap to copy to another thread.

use std::fmt;

use tactum_core::ethernet::MacAddress;
use tactum_core::{Instant, Nanos};

use super::peer::{Goal, Peer, Step};
use super::{ManagingNode, Reason};
use crate::network::Identity;
use crate::wire::{Address, Features, Ident, NmtState, NodeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NetworkStatus {
    pub state: NmtState,
    pub waiting: NetworkWait,
    pub nodes: usize,
    pub operational: usize,
    pub armed: bool,
    /// Nodes whose outputs stay safe until they are acknowledged.
    pub held: usize,
    pub forced: usize,
    pub counters: NetworkCounters,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NetworkCounters {
    /// Those with a SoC.
    pub cycles: u64,
    pub skipped: u64,
    /// Cycles that the next one cut short.
    pub overruns: u64,
    /// The sums of [`NodeCounters`].
    pub pres_received: u64,
    pub pres_lost: u64,
    pub resets: u64,
    pub malformed: u64,
    /// Frames that the port did not take.
    pub unsent: u64,
    pub events_dropped: u64,
}

/// What keeps the network from running in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkWait {
    Nothing,
    Link,
    Listening,
    SecondMn(MacAddress),
    /// How often every id has been tried.
    Scanning {
        rounds: u32,
    },
    /// The least time in a state.
    Settling,
    /// All are ready, and have yet to show that they answer.
    CleanCycles,
    /// The one that is furthest behind, mandatory nodes first.
    Node(NodeId, NodeWait),
    /// [`StartNode`](crate::wire::NmtCommand::StartNode) to [`NodeId::MN`].
    StartCommand,
    Stopping,
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeStatus {
    pub id: NodeId,
    /// As it last said; `Off` while it has not been heard since a reset.
    pub state: NmtState,
    pub waiting: NodeWait,
    /// From its last IdentResponse.
    pub found: Option<Found>,
    pub last_failure: Option<Reason>,
    pub inputs_valid: bool,
    /// It has left Operational, and its outputs stay safe until that is acknowledged.
    pub held: bool,
    /// Object 0x1001, from its last StatusResponse.
    pub error_register: u8,
    /// When it answers after PResMN, while it is in the chain.
    pub chain_time: Option<Nanos>,
    pub response: ResponseTimes,
    pub counters: NodeCounters,
}

/// What a node said about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub mac: MacAddress,
    pub identity: Identity,
    pub features: Features,
    pub mtu: u16,
    /// Filled up with zeros.
    pub host_name: [u8; 32],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeCounters {
    /// In time.
    pub pres_received: u64,
    /// Missing at their timeout, or unusable.
    pub pres_lost: u64,
    /// Came after their timeout, or twice.
    pub pres_late: u64,
    /// In time, but not used because they might answer an earlier request.
    pub pres_doubted: u64,
    pub resets: u64,
    pub error_entries: u64,
}

/// From handing over the PReq or PResMN to the receive timestamp of the PRes, late ones included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResponseTimes {
    pub count: u64,
    pub last: Nanos,
    pub min: Nanos,
    pub max: Nanos,
    pub sum: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeWait {
    Nothing,
    Retry {
        reason: Option<Reason>,
        at: Instant,
    },
    IdentResponse,
    ErrorSignalling,
    Download {
        done: usize,
        of: usize,
        address: Address,
    },
    Activation,
    /// The isochronous cycle, or the managing node's own Operational.
    Network,
    Chain,
    State(NmtState),
    /// It was taken as far as it was asked to be.
    Command,
    Acknowledgement,
    /// It takes data straight from other nodes, and stays ReadyToOperate until then.
    Arming,
    /// The same, until the return of this one of them is acknowledged.
    Source(NodeId),
}

impl NodeWait {
    /// Its boot is over: it runs, or waits only for a person.
    pub const fn is_booted(self) -> bool {
        matches!(
            self,
            Self::Nothing | Self::Command | Self::Acknowledgement | Self::Arming | Self::Source(_)
        )
    }
}

impl Found {
    pub(super) fn new(mac: MacAddress, ident: &Ident) -> Self {
        let Ident { features, mtu, .. } = *ident;
        let host_name = std::array::from_fn(|n| ident.host_name.get(n).copied().unwrap_or(0));
        Self { mac, identity: Identity::of(ident), features, mtu, host_name }
    }
}

impl ResponseTimes {
    pub fn mean(&self) -> Option<Nanos> {
        (self.count > 0).then(|| self.sum / self.count as i64)
    }

    pub(super) fn record(&mut self, time: Nanos) {
        self.min = if self.count == 0 { time } else { self.min.min(time) };
        self.max = self.max.max(time);
        self.last = time;
        self.sum += time;
        self.count += 1;
    }
}

impl ManagingNode {
    pub fn state(&self) -> NmtState {
        self.state
    }

    /// Its cost grows with the number of nodes.
    pub fn status(&self) -> NetworkStatus {
        let nodes = self.configured();
        NetworkStatus {
            state: self.state,
            waiting: self.waiting(),
            nodes: nodes.len(),
            operational: nodes.iter().filter(|peer| peer.step == Step::Running).count(),
            armed: self.outputs.armed,
            held: nodes.iter().filter(|peer| peer.held).count(),
            forced: self.outputs.forced(),
            counters: self.counters(),
        }
    }

    pub fn counters(&self) -> NetworkCounters {
        let (unsent, events_dropped) = (self.sender.refused, self.events.dropped);
        let mut all = NetworkCounters { unsent, events_dropped, ..self.counters };
        for Peer { counters, .. } in self.configured() {
            all.pres_received += counters.pres_received;
            all.pres_lost += counters.pres_lost;
            all.resets += counters.resets;
        }
        all
    }

    /// Grows as the nodes' boots go on, and falls when one starts again.
    pub fn progress(&self) -> u64 {
        let of_node = |peer: &Peer| {
            let writes = match peer.step {
                Step::Downloading(done) => done,
                _ if peer.activations > 0 || peer.step.is_configured() => peer.node.writes.len(),
                _ => 0,
            };
            u64::from(peer.step.progress()) + writes as u64
        };
        self.configured().iter().map(of_node).sum()
    }

    /// Of each node in ascending order of their ids, with whether it is in the chain.
    pub fn response_times(&self) -> impl Iterator<Item = (&ResponseTimes, bool)> {
        self.configured().iter().map(|peer| (&peer.response, peer.link.time.is_some()))
    }

    /// Whether it is Operational, and called its inputs valid when it was last heard.
    pub fn vouches_for_inputs(&self, node: NodeId) -> bool {
        let peer = self.index_of(node).map(|index| &self.peers[index]);
        peer.is_some_and(|peer| peer.was_ready && peer.step == Step::Running)
    }

    pub fn is_mandatory(&self, node: NodeId) -> bool {
        self.index_of(node).is_some_and(|index| self.peers[index].node.mandatory)
    }

    /// Forgets the nodes' counters and response times, and the skipped and overrun cycles.
    pub fn clear_statistics(&mut self) {
        (self.counters.skipped, self.counters.overruns) = (0, 0);
        for peer in &mut self.peers {
            (peer.counters, peer.response) = Default::default();
        }
    }

    /// Whether the network is armed and nothing is forced.
    pub fn sends_the_image(&self) -> bool {
        self.outputs.armed && self.outputs.forced() == 0
    }

    /// In ascending order of their ids.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeStatus> {
        self.configured().iter().map(|peer| self.status_of(peer))
    }

    pub fn node(&self, id: NodeId) -> Option<NodeStatus> {
        self.configured().get(self.index_of(id)?).map(|peer| self.status_of(peer))
    }

    fn status_of(&self, peer: &Peer) -> NodeStatus {
        NodeStatus {
            id: peer.node.id,
            state: peer.state,
            waiting: self.wait_of(peer),
            found: peer.found,
            last_failure: peer.last_failure,
            inputs_valid: peer.inputs_valid,
            held: peer.held,
            error_register: peer.error_register,
            chain_time: peer.link.time,
            response: peer.response,
            counters: peer.counters,
        }
    }

    fn wait_of(&self, peer: &Peer) -> NodeWait {
        match peer.step {
            Step::Resting => NodeWait::Retry { reason: peer.last_failure, at: peer.ident_due },
            Step::Searching => NodeWait::IdentResponse,
            Step::RaisingEr | Step::LoweringEr => NodeWait::ErrorSignalling,
            Step::Downloading(done) => match peer.node.writes.get(done) {
                Some(write) => {
                    NodeWait::Download { done, of: peer.node.writes.len(), address: write.address }
                }
                None => NodeWait::Activation,
            },
            Step::Activating => NodeWait::Activation,
            Step::Identified | Step::Stopped | Step::Visitor => NodeWait::Command,
            Step::Configured if !self.is_cycling() => NodeWait::Network,
            Step::Configured if peer.goal == Goal::PreOperational2 => NodeWait::Command,
            Step::Configured => NodeWait::State(NmtState::PreOperational2),
            Step::Joining => NodeWait::Chain,
            Step::Entering(state) => NodeWait::State(state),
            Step::Ready if peer.is_up() => match self.held_source(peer) {
                _ if self.state != NmtState::Operational => NodeWait::Network,
                _ if peer.held => NodeWait::Acknowledgement,
                Some(source) => NodeWait::Source(source),
                None => NodeWait::Arming,
            },
            Step::Ready if peer.goal == Goal::Operational => NodeWait::Network,
            Step::Ready => NodeWait::Command,
            Step::Running if peer.held => NodeWait::Acknowledgement,
            Step::Running => NodeWait::Nothing,
        }
    }

    fn waiting(&self) -> NetworkWait {
        if let Some(cycles) = self.stopping {
            return if cycles == 0 { NetworkWait::Stopped } else { NetworkWait::Stopping };
        } else if !self.link_up {
            return NetworkWait::Link;
        } else if self.state == NmtState::NotActive {
            return self.rival.map_or(NetworkWait::Listening, NetworkWait::SecondMn);
        } else if self.scanning {
            let rounds = self.configured().iter().filter(|peer| peer.found.is_none());
            let rounds = rounds.map(|peer| peer.idents_missed).min().unwrap_or(u32::MAX);
            return NetworkWait::Scanning { rounds };
        }
        let waits = self.configured().iter().map(|peer| (peer, self.wait_of(peer)));
        let behind = waits
            .filter(|(_, wait)| !matches!(wait, NodeWait::Nothing | NodeWait::Network))
            .min_by_key(|(peer, _)| (!peer.node.mandatory, peer.is_up(), peer.step.progress()));
        match behind {
            Some((peer, wait)) if peer.node.mandatory => NetworkWait::Node(peer.node.id, wait),
            _ if self.state == NmtState::ReadyToOperate && !self.startup.automatic => {
                NetworkWait::StartCommand
            }
            Some((peer, wait)) => NetworkWait::Node(peer.node.id, wait),
            None if self.state == NmtState::ReadyToOperate => NetworkWait::CleanCycles,
            None if self.configured().iter().any(|peer| peer.step != Step::Running) => {
                NetworkWait::Settling
            }
            None if self.state == NmtState::Operational => NetworkWait::Nothing,
            None => NetworkWait::Settling,
        }
    }
}

impl fmt::Display for NetworkWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("running"),
            Self::Link => f.write_str("waiting for the link"),
            Self::Listening => f.write_str("listening for another managing node"),
            Self::SecondMn(mac) => write!(f, "silent while another managing node is at {mac}"),
            Self::Scanning { .. } => f.write_str("asking every node id"),
            Self::Settling => f.write_str("starting"),
            Self::CleanCycles => {
                f.write_str("waiting for cycles in which the nodes answer in time")
            }
            Self::Node(node, wait) => write!(f, "node {node}: {wait}"),
            Self::StartCommand => f.write_str("waiting for the command to start"),
            Self::Stopping => f.write_str("sending safe outputs before it stops"),
            Self::Stopped => f.write_str("stopped"),
        }
    }
}

impl fmt::Display for NodeWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("running"),
            Self::Retry { reason: Some(reason), .. } => write!(f, "will be tried again: {reason}"),
            Self::Retry { reason: None, .. } => f.write_str("being reset"),
            Self::IdentResponse => f.write_str("no answer to IdentRequests"),
            Self::ErrorSignalling => f.write_str("waiting for it to reset its errors"),
            Self::Download { done, of, address } => {
                write!(f, "writing {address}, {} of {of}", done + 1)
            }
            Self::Activation => f.write_str("restarting with its new configuration"),
            Self::Network => f.write_str("waiting for the rest of the network"),
            Self::Chain => f.write_str("joining the chain"),
            Self::State(state) => write!(f, "waiting for it to report {state}"),
            Self::Command => f.write_str("waiting for an NMT command"),
            Self::Acknowledgement => f.write_str("outputs safe until its return is acknowledged"),
            Self::Arming => f.write_str("takes data from other nodes, so it starts once armed"),
            Self::Source(node) => write!(f, "takes data from node {node}, which is held"),
        }
    }
}
