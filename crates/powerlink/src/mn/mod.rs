//! The managing node.
//!
//! Whatever drives it hands over the waiting frames with [`Station::on_frame`], and then calls
//! [`begin_cycle`](ManagingNode::begin_cycle) if a cycle is due, or else [`Station::on_time`]. It
//! flushes the port, calls [`flushed`](ManagingNode::flushed), and sleeps until the next cycle or
//! [`Station::next_deadline`]. A frame needs to wake it only while
//! [`wakes_on_frames`](ManagingNode::wakes_on_frames) says so. Nothing allocates after
//! [`new`](ManagingNode::new).

mod boot;
mod chain;
mod cycle;
mod event;
mod nmt;
mod outputs;
mod peer;
mod poll;
mod receive;
mod requests;
mod sender;
mod slot;
mod status;
mod survey;
mod transfers;

use std::collections::VecDeque;

use tactum_core::ethernet::{HEADER_LEN, MacAddress};
use tactum_core::port::Port;
use tactum_core::signal::{DuplicateSignal, ProcessImage};
use tactum_core::{Instant, Nanos};

pub use event::{Event, EventKind, Reason};
pub use requests::RequestError;
pub use status::{
    Found, NetworkCounters, NetworkStatus, NetworkWait, NodeCounters, NodeStatus, NodeWait,
    ResponseTimes,
};
pub use survey::Survey;

use self::chain::Join;
use self::cycle::{Cycle, Phase};
use self::event::Events;
use self::outputs::Outputs;
use self::peer::{Peer, Step};
use self::sender::Sender;
use self::slot::Rota;
use self::transfers::Transfers;
use crate::network::{Network, NetworkImage, Node, NodePlans, Schedule, Startup};
use crate::pdo::{MAX_PAYLOAD, Signal};
use crate::queue::FrameQueue;
use crate::station::Station;
use crate::threshold::ThresholdCounter;
use crate::wire::{MAX_FRAME_LEN, NmtCommand, NmtState, NodeId};

/// Frames that wait in each direction between the wire and a TAP device.
const ETHERNET_FRAMES: usize = 32;
/// Commands that wait and that no node's boot gives by itself.
const COMMANDS: usize = 16;
const EVENTS: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub mac: MacAddress,
    /// Added to an instant, it gives the time since the Unix epoch that the SoC carries.
    pub epoch: Nanos,
    /// The longest value that [`sdo_read`](ManagingNode::sdo_read) and
    /// [`sdo_write`](ManagingNode::sdo_write) take, in bytes.
    pub sdo_capacity: usize,
    /// Each SoC asks for a transmit timestamp, with [`NetworkCounters::cycles`] as its token.
    pub stamp_soc: bool,
}

impl Settings {
    pub const fn new(mac: MacAddress) -> Self {
        Self { mac, epoch: Nanos::ZERO, sdo_capacity: 65_536, stamp_soc: false }
    }
}

/// A [`Network`] that was changed by hand into one that cannot run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Signals(#[from] DuplicateSignal),
    #[error("a cycle of {0} cannot be run\nfix: give whole microseconds, up to 4 s")]
    Cycle(Nanos),
    #[error("node {0} is out of place\nfix: list ids from 1 to 239, ascending and each once")]
    Order(NodeId),
    #[error("the data of node {0} exceeds its payload limit\nfix: raise the limit, up to 1490")]
    Payload(NodeId),
    #[error("node {0} is chained, but no PResMN is sent\nfix: give PResMN a payload limit")]
    NoPresMn(NodeId),
    #[error("node {0} would never be polled\nfix: give it a cycle within the multiplexed round")]
    Multiplex(NodeId),
}

#[derive(Debug)]
pub struct ManagingNode {
    settings: Settings,
    period: Nanos,
    startup: Startup,
    async_timeout: Nanos,
    scanning: bool,

    /// The latest time that the driver has given.
    now: Instant,
    state: NmtState,
    /// When `state` was entered; `None` until listening begins.
    since: Option<Instant>,
    link_up: bool,
    rival: Option<MacAddress>,
    /// The slots before any node is asked. The last of them resets the nodes.
    opening: u8,
    overdue_reported: bool,
    /// The cycles until it falls silent.
    stopping: Option<u16>,
    overruns: ThresholdCounter,

    /// The network's nodes, then one that stands for any other id during an SDO transfer.
    peers: Vec<Peer>,
    /// By node id.
    places: [Option<u8>; 256],
    phase: Phase,
    cycle: Cycle,
    rota: Rota,
    join: Option<Join>,
    transfers: Transfers,
    survey: Survey,
    commands: VecDeque<(NodeId, NmtCommand)>,
    ethernet_out: FrameQueue,
    ethernet_in: FrameQueue,

    image: ProcessImage,
    outputs: Outputs,
    events: Events,
    counters: NetworkCounters,
    sender: Sender,
}

impl ManagingNode {
    pub fn new(network: &Network, settings: Settings) -> Result<Self, SetupError> {
        check(network)?;
        let NetworkImage { image, nodes: plans, broadcast } = network.image()?;
        let peer = |(node, plans): (&Node, _)| Peer::new(node.clone(), plans, network);
        let mut peers: Vec<_> = network.nodes.iter().zip(plans).map(peer).collect();
        let mut places = [None; 256];
        for (place, peer) in (0..).zip(&peers) {
            places[peer.node.id.index()] = Some(place);
        }
        let nothing = NodePlans { inputs: Default::default(), outputs: Default::default() };
        let mut visitor = Peer::new(bystander(NodeId::NONE), nothing, network);
        visitor.step = Step::Visitor;
        peers.push(visitor);
        let longest = (usize::from(network.async_mtu) + HEADER_LEN).min(MAX_FRAME_LEN);
        Ok(Self {
            settings,
            period: network.cycle,
            startup: network.startup,
            async_timeout: network.async_timeout,
            scanning: false,
            now: Instant(0),
            state: NmtState::NotActive,
            since: None,
            link_up: true,
            rival: None,
            opening: 0,
            overdue_reported: false,
            stopping: None,
            overruns: ThresholdCounter::new(network.overrun_threshold),
            peers,
            places,
            phase: Phase::Idle,
            cycle: Cycle::new(network),
            rota: Rota::default(),
            join: None,
            transfers: Transfers::new(network, settings.sdo_capacity),
            survey: Survey::new(),
            commands: VecDeque::with_capacity(COMMANDS),
            ethernet_out: FrameQueue::new(ETHERNET_FRAMES, longest),
            ethernet_in: FrameQueue::new(ETHERNET_FRAMES, MAX_FRAME_LEN),
            outputs: Outputs::new(&image, broadcast),
            image,
            events: Events::new(EVENTS),
            counters: NetworkCounters::default(),
            sender: Sender::new(settings.mac),
        })
    }

    /// Asks all 239 ids who they are, in the reduced cycle, and carries SDO transfers. It
    /// commands and resets nobody. `timeout` is how long each answer is waited for.
    pub fn scanner(timeout: Nanos, settings: Settings) -> Self {
        let mut network = Network::new(Nanos::from_millis(10));
        network.nodes = (1..=NodeId::LAST_CN.0).map(NodeId).map(bystander).collect();
        network.async_timeout = timeout;
        // Long enough to hear a network with a slow cycle.
        network.startup.listen = Nanos::from_secs(1);
        let scanner = Self::new(&network, settings).expect("nodes without data always fit");
        Self { scanning: true, ..scanner }
    }

    /// How often [`begin_cycle`](Self::begin_cycle) is to be called.
    pub fn period(&self) -> Nanos {
        self.period
    }

    /// An input is invalid from the first PRes that is lost.
    pub fn image(&self) -> &ProcessImage {
        &self.image
    }

    /// Outputs are read as each frame is made. Change them between cycles, or once
    /// [`inputs_are_in`](Self::inputs_are_in), to keep those of one cycle together.
    pub fn image_mut(&mut self) -> &mut ProcessImage {
        &mut self.image
    }

    pub fn take_event(&mut self) -> Option<Event> {
        self.events.pop()
    }

    fn configured(&self) -> &[Peer] {
        &self.peers[..self.visitor()]
    }

    fn visitor(&self) -> usize {
        self.peers.len() - 1
    }

    fn index_of(&self, node: NodeId) -> Option<usize> {
        self.places[node.index()].map(usize::from)
    }

    fn is_cycling(&self) -> bool {
        !matches!(self.state, NmtState::NotActive | NmtState::PreOperational1)
    }

    /// The cycle as far as pauses go: the reduced cycle does not wait for a slow one.
    fn tick(&self) -> Nanos {
        if self.is_cycling() { self.period } else { self.period.min(Nanos::from_millis(1)) }
    }

    fn emit(&mut self, index: usize, kind: EventKind) {
        self.events.push(Event { at: self.now, node: self.peers[index].node.id, kind });
    }

    fn announce(&mut self, kind: EventKind) {
        self.events.push(Event { at: self.now, node: NodeId::MN, kind });
    }
}

impl Station for ManagingNode {
    /// It sends nothing: what follows from a frame leaves in the next `on_time`.
    fn on_frame(&mut self, received: Instant, frame: &[u8], _: &mut dyn Port) {
        self.receive(received, frame);
    }

    fn on_time(&mut self, now: Instant, out: &mut dyn Port) {
        self.now = now;
        self.advance(out);
    }

    /// It leaves out the start of the next cycle.
    fn next_deadline(&self) -> Option<Instant> {
        self.deadline()
    }
}

/// A node that is looked at and left alone.
fn bystander(id: NodeId) -> Node {
    Node { mandatory: false, autostart: false, schedule: Schedule::AsyncOnly, ..Node::new(id) }
}

fn check(network: &Network) -> Result<(), SetupError> {
    if !Network::is_valid_cycle(network.cycle) {
        return Err(SetupError::Cycle(network.cycle));
    }
    let fits = |signals: &[Signal], limit: u16| {
        limit <= MAX_PAYLOAD && signals.iter().all(|signal| signal.end() <= limit.into())
    };
    let pres_mn_limit = network.pres_mn_limit.unwrap_or(0);
    if !fits(&network.broadcast, pres_mn_limit) {
        return Err(SetupError::Payload(NodeId::MN));
    }
    let mut previous = NodeId::NONE;
    for node in &network.nodes {
        let is_chained = node.schedule == Schedule::Chained;
        let output_limit = if is_chained { pres_mn_limit } else { node.preq_limit };
        let round = 1..=network.multiplex_cycles;
        if !node.id.is_cn() || node.id <= previous {
            return Err(SetupError::Order(node.id));
        } else if is_chained && network.pres_mn_limit.is_none() {
            return Err(SetupError::NoPresMn(node.id));
        } else if !fits(&node.inputs, node.pres_limit) || !fits(&node.outputs, output_limit) {
            return Err(SetupError::Payload(node.id));
        } else if matches!(node.schedule, Schedule::Multiplexed(cycle) if !round.contains(&cycle)) {
            return Err(SetupError::Multiplex(node.id));
        }
        previous = node.id;
    }
    Ok(())
}
