//! What goes to the plant. An output is other than safe only while the network is armed and its
//! node is Operational and has not left that state since it was last acknowledged.
//!
//! Cross traffic passes the managing node by, so its listeners are kept in ReadyToOperate on the
//! same terms, and also while a node that they listen to is held.

use tactum_core::port::Port;
use tactum_core::signal::{Direction, ProcessImage, SignalId, Value};
use tactum_core::{Instant, Nanos};

use super::peer::{Peer, Step};
use super::{EventKind, ManagingNode, RequestError};
use crate::network::Schedule;
use crate::pdo::SignalPlan;
use crate::wire::{NmtCommand, NmtState, NodeId};

pub(super) const FORCES: usize = 64;
/// Safe outputs are sent this often before the nodes are stopped, in case a frame is lost.
const SAFE_ROUNDS: u16 = 2;

#[derive(Debug)]
pub(super) struct Outputs {
    pub armed: bool,
    forces: Vec<(SignalId, Value)>,
    /// The image with the forces laid over it, while there are any.
    staged: ProcessImage,
    is_staged: bool,
    broadcast: SignalPlan,
}

impl Outputs {
    pub fn new(image: &ProcessImage, broadcast: SignalPlan) -> Self {
        let forces = Vec::with_capacity(FORCES);
        Self { armed: false, forces, staged: image.clone(), is_staged: false, broadcast }
    }

    pub fn forced(&self) -> usize {
        self.forces.len()
    }

    /// At the start of a cycle.
    pub fn stage(&mut self, image: &ProcessImage) {
        self.is_staged = !self.forces.is_empty();
        if self.is_staged {
            self.staged.copy_from(image);
            self.forces.iter().for_each(|&(id, value)| self.staged.set(id, value));
        }
    }

    #[inline]
    pub fn fill(&self, peer: &Peer, image: &ProcessImage, payload: &mut [u8]) {
        self.pack(&peer.plans.outputs, peer.is_trusted(), image, payload);
    }

    pub fn fill_pres_mn(&self, peers: &[Peer], image: &ProcessImage, payload: &mut [u8]) {
        let mut trusted = true;
        for peer in peers.iter().filter(|peer| peer.hears_mn) {
            // It may take any of the outputs that belong to no one node.
            trusted &= !peer.held;
            if peer.node.schedule == Schedule::Chained {
                self.fill(peer, image, payload);
            }
        }
        self.pack(&self.broadcast, trusted, image, payload);
    }

    #[inline]
    fn pack(&self, plan: &SignalPlan, trusted: bool, image: &ProcessImage, payload: &mut [u8]) {
        let image = if self.is_staged { &self.staged } else { image };
        let packed =
            if self.armed && trusted { plan.pack(image, payload) } else { plan.pack_safe(payload) };
        debug_assert!(packed.is_ok(), "the payload limits were checked at the start");
    }
}

impl ManagingNode {
    /// Lets the image's outputs through.
    pub fn arm(&mut self) -> Result<(), RequestError> {
        if self.stopping.is_some() {
            return Err(RequestError::Stopping);
        } else if !std::mem::replace(&mut self.outputs.armed, true) {
            self.announce(EventKind::Armed(true));
            self.bar_listeners();
        }
        Ok(())
    }

    /// Makes all outputs safe from the next frame on, and releases all forces.
    pub fn disarm(&mut self) {
        self.outputs.forces.clear();
        if std::mem::take(&mut self.outputs.armed) {
            self.announce(EventKind::Armed(false));
            self.bar_listeners();
        }
    }

    /// Accepts the return of a node, or of all with [`NodeId::BROADCAST`], and says how many that
    /// were. A node that is not back yet stays held, or it would start by itself later. So does
    /// one that listens to a node whose inputs are invalid.
    pub fn acknowledge(&mut self, node: NodeId) -> usize {
        let mut count = 0;
        for index in 0..self.peers.len() {
            let peer = &self.peers[index];
            let is_meant = node == NodeId::BROADCAST || node == peer.node.id;
            if is_meant && peer.is_up() && !self.has_invalid_source(peer) {
                count += usize::from(std::mem::take(&mut self.peers[index].held));
            }
        }
        if count > 0 {
            self.bar_listeners();
        }
        count
    }

    /// For a safe value that moves, as a drive's target follows its position. Outputs that belong
    /// to no one node are those of [`NodeId::MN`].
    #[inline]
    pub fn set_safe(&mut self, node: NodeId, signal: SignalId, value: Value) {
        match self.index_of(node) {
            Some(index) => self.peers[index].plans.outputs.set_safe(signal, value),
            None => self.outputs.broadcast.set_safe(signal, value),
        }
    }

    /// Whether a polled node is told that its outputs are not valid, as while their safe values
    /// are not yet known. Chained nodes share one such flag, so it does not reach them.
    pub fn withhold(&mut self, node: NodeId, withheld: bool) {
        if let Some(index) = self.index_of(node) {
            self.peers[index].withheld = withheld;
        }
    }

    /// Stops all nodes at once, in place of a managing node that hangs or has died.
    pub fn stop_nodes_now(&mut self, out: &mut dyn Port) {
        self.state = NmtState::Operational;
        self.command_now(NodeId::BROADCAST, NmtCommand::StopNode, None, out);
    }

    pub(super) fn hold(&mut self, index: usize) {
        if !std::mem::replace(&mut self.peers[index].held, true) {
            self.bar_listeners();
        }
    }

    /// The node has called its inputs invalid, and so made safe what others take from them.
    pub(super) fn hold_listeners(&mut self, index: usize) {
        if !std::mem::take(&mut self.peers[index].was_ready) {
            return;
        }
        self.peers[index].called_invalid = true;
        let source = self.peers[index].node.id;
        for listener in 0..self.visitor() {
            let peer = &self.peers[listener];
            if peer.is_trusted() && peer.node.listens_to.contains(&source) {
                self.emit(listener, EventKind::SourceInvalid(source));
                self.hold(listener);
            }
        }
    }

    /// No cycle has begun for `gap`. A node that rides that out is not to go on as if there had
    /// been none. Returns whether there is one.
    pub(super) fn hold_starved(&mut self, gap: Nanos) -> bool {
        let mut any = false;
        for index in 0..self.visitor() {
            let peer = &self.peers[index];
            let limit = peer.longest_gap;
            let is_driven = !peer.node.outputs.is_empty()
                || !peer.node.listens_to.is_empty()
                || (peer.hears_mn && self.outputs.broadcast.signals().len() > 0);
            if self.outputs.armed && is_driven && peer.is_trusted() && gap > limit {
                self.emit(index, EventKind::Starved { gap, limit });
                self.hold(index);
                any = true;
            }
        }
        any
    }

    /// Of the nodes that this one listens to, the first that is held.
    pub(super) fn held_source(&self, peer: &Peer) -> Option<NodeId> {
        let is_held = |id: &NodeId| self.index_of(*id).is_some_and(|at| self.peers[at].held);
        peer.node.listens_to.iter().copied().find(is_held)
    }

    fn has_invalid_source(&self, peer: &Peer) -> bool {
        let sources = peer.node.listens_to.iter().filter_map(|id| self.index_of(*id));
        // One that does not run may be a listener itself, and wait for this one.
        sources.map(|at| &self.peers[at]).any(|it| it.step == Step::Running && it.called_invalid)
    }

    fn bar_listeners(&mut self) {
        for index in 0..self.visitor() {
            let peer = &self.peers[index];
            let barred = !peer.node.listens_to.is_empty()
                && (!self.outputs.armed || peer.held || self.held_source(peer).is_some());
            let peer = &mut self.peers[index];
            if std::mem::replace(&mut peer.barred, barred) == barred {
                continue;
            }
            let is_starting = peer.step == Step::Entering(NmtState::Operational);
            if barred && is_starting && peer.commanded.is_none() {
                (peer.step, peer.command) = (Step::Ready, None);
            }
            self.pursue_goal(index);
        }
    }

    /// Sends `value` in place of the image's from the next cycle on. It needs the network armed,
    /// and does not reach a node that is held.
    pub fn force(&mut self, signal: SignalId, value: Value) -> Result<(), RequestError> {
        let spec = self.image.signals().nth(signal.0 as usize).map(|(_, spec)| spec);
        if spec.is_none_or(|spec| spec.direction != Direction::Output) {
            return Err(RequestError::NotAnOutput);
        } else if !self.outputs.armed {
            return Err(RequestError::NotArmed);
        }
        self.release(signal);
        if self.outputs.forces.len() == FORCES {
            return Err(RequestError::TooManyForces);
        }
        self.outputs.forces.push((signal, value));
        Ok(())
    }

    /// Says whether it was forced.
    pub fn release(&mut self, signal: SignalId) -> bool {
        let place = self.outputs.forces.iter().position(|&(id, _)| id == signal);
        place.map(|place| self.outputs.forces.swap_remove(place)).is_some()
    }

    /// Disarms for good. Go on driving it until it [`is_stopped`](Self::is_stopped): that takes
    /// two cycles or multiplexed rounds with safe outputs, and one that stops all nodes.
    pub fn stop(&mut self) {
        self.disarm();
        let round = u16::from(self.cycle.multiplex_cycles().max(1));
        self.stopping.get_or_insert(SAFE_ROUNDS * round + 1);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopping == Some(0)
    }

    /// Counts a cycle towards the stop, and says whether nothing else is to be sent in it.
    pub(super) fn wind_down(&mut self, deadline: Instant, out: &mut dyn Port) -> bool {
        match self.stopping {
            None => return false,
            Some(left @ 2..) if self.is_cycling() => {
                self.stopping = Some(left - 1);
                return false;
            }
            Some(1) if self.is_cycling() => {
                self.send_soc(deadline, out);
                self.command_now(NodeId::BROADCAST, NmtCommand::StopNode, None, out);
            }
            Some(_) => {}
        }
        self.stopping = Some(0);
        self.fall_silent();
        true
    }
}
