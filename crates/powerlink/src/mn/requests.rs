//! NMT commands from the user and from nodes, and ordinary Ethernet frames.

use tactum_core::ethernet::Header;

use super::outputs::FORCES;
use super::peer::Goal;
use super::{COMMANDS, EventKind, ManagingNode};
use crate::queue::QueueError;
use crate::sdo::Refusal;
use crate::wire::{Command, ETHER_TYPE, NmtCommand, NmtRequest, NmtState, NodeId, Pending};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    #[error("{0} is not the id of a controlled node\nfix: give one from 1 to 239")]
    NoSuchNode(NodeId),
    #[error("{0} cannot be given to node {1}\nfix: give a state command or a reset")]
    Unsupported(NmtCommand, NodeId),
    #[error("a scan commands nobody\nfix: run a managing node")]
    Scanning,
    #[error("the managing node is not active\nfix: see what it is waiting for")]
    NotActive,
    #[error("the managing node is stopping")]
    Stopping,
    #[error("only an output can be forced")]
    NotAnOutput,
    #[error("outputs stay safe while the network is not armed\nfix: arm it first")]
    NotArmed,
    #[error("{FORCES} outputs are forced already\nfix: release one")]
    TooManyForces,
    #[error("only ordinary Ethernet frames pass through the asynchronous slot")]
    NotEthernet,
    #[error(transparent)]
    Queue(#[from] QueueError),
    #[error(transparent)]
    Sdo(#[from] Refusal),
}

impl ManagingNode {
    /// For a node, [`NodeId::BROADCAST`] or [`NodeId::MN`].
    ///
    /// A state command names where a configured node is to go and stay, and the commands that
    /// lead there follow by themselves. After a reset it boots to that state again.
    pub fn command(&mut self, target: NodeId, command: NmtCommand) -> Result<(), RequestError> {
        let goal = match command {
            _ if self.scanning => return Err(RequestError::Scanning),
            _ if self.stopping.is_some() => return Err(RequestError::Stopping),
            _ if self.state == NmtState::NotActive => return Err(RequestError::NotActive),
            NmtCommand::StartNode => Some(Goal::Operational),
            NmtCommand::EnableReadyToOperate => Some(Goal::ReadyToOperate),
            NmtCommand::EnterPreOperational2 => Some(Goal::PreOperational2),
            NmtCommand::StopNode => Some(Goal::Stopped),
            reset if reset.is_reset() && !reset.has_node_list() => None,
            other => return Err(RequestError::Unsupported(other, target)),
        };
        let known = self.index_of(target).filter(|&index| index != self.visitor());
        let nodes = match (target, known, goal) {
            (NodeId::MN, _, None) => {
                self.start_over();
                return Ok(());
            }
            (NodeId::MN, _, Some(Goal::Operational)) => {
                self.startup.automatic = true;
                return Ok(());
            }
            (NodeId::MN, ..) => return Err(RequestError::Unsupported(command, target)),
            (NodeId::BROADCAST, ..) => 0..self.visitor(),
            (_, Some(index), _) => index..index + 1,
            _ if target.is_cn() => return self.queue_command(target, command),
            _ => return Err(RequestError::NoSuchNode(target)),
        };
        for index in nodes {
            match goal {
                Some(goal) => self.set_goal(index, goal),
                None => self.reset(index, command),
            }
        }
        Ok(())
    }

    /// Queues a frame from a TAP device, up to the asynchronous MTU.
    pub fn send_ethernet(&mut self, frame: &[u8]) -> Result<(), RequestError> {
        if Header::parse(frame).is_none_or(|(header, _)| header.ether_type == ETHER_TYPE) {
            return Err(RequestError::NotEthernet);
        }
        Ok(self.ethernet_out.push(Pending::GENERIC, frame)?)
    }

    /// The oldest frame for a TAP device.
    pub fn take_ethernet(&mut self) -> Option<&[u8]> {
        self.ethernet_in.pop()
    }

    pub(super) fn queue_command(
        &mut self,
        to: NodeId,
        command: NmtCommand,
    ) -> Result<(), RequestError> {
        if self.commands.len() == COMMANDS {
            return Err(QueueError::Full.into());
        }
        self.commands.push_back((to, command));
        Ok(())
    }

    pub(super) fn on_nmt_request(&mut self, index: usize, request: &NmtRequest) {
        let NmtRequest { command, target, data } = *request;
        let known = self.index_of(target).filter(|&other| self.peers[other].mac.is_some());
        let granted = match (command, known) {
            _ if !self.peers[index].step.is_configured() => false,
            (NmtCommand::IdentResponse, Some(other)) => {
                self.peers[other].ident_due = self.now;
                true
            }
            (NmtCommand::StatusResponse, Some(other)) => {
                self.peers[other].status_due = self.now;
                true
            }
            _ => match (Command { command, data }).node_list() {
                Some(list) => list.iter().all(|node| self.grant(node, command.plain())),
                None => self.grant(target, command),
            },
        };
        self.emit(index, EventKind::NmtRequest { command, target, granted });
        let peer = &self.peers[index];
        if !granted && peer.step.is_configured() {
            let asker = peer.node.id;
            // Without room the refusal is only reported.
            let _ = self.queue_command(asker, NmtCommand::InvalidService);
        }
    }

    /// A node may not restart or start the managing node.
    fn grant(&mut self, target: NodeId, command: NmtCommand) -> bool {
        target != NodeId::MN && self.command(target, command).is_ok()
    }
}
