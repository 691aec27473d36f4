//! Network management: states, commands and requests.

use super::{ErrorCode, NodeId, NodeList, WireError, take};

byte_codes! {
    /// The same codes serve the managing node, which is never `Stopped`.
    #[derive(Default)]
    NmtState, "state" {
        #[default]
        Off = 0x00,
        Initialising = 0x19,
        ResetApplication = 0x29,
        ResetCommunication = 0x39,
        ResetConfiguration = 0x79,
        NotActive = 0x1c,
        PreOperational1 = 0x1d,
        PreOperational2 = 0x5d,
        ReadyToOperate = 0x6d,
        Operational = 0xfd,
        Stopped = 0x4d,
        BasicEthernet = 0x1e,
    }
}

byte_codes! {
    /// Those that end in `Ex` address a list of nodes.
    NmtCommand, "command" {
        /// Only in a request: fetch the target's IdentResponse.
        IdentResponse = 0x01,
        /// Only in a request: fetch the target's StatusResponse.
        StatusResponse = 0x02,
        StartNode = 0x21,
        StopNode = 0x22,
        EnterPreOperational2 = 0x23,
        EnableReadyToOperate = 0x24,
        ResetNode = 0x28,
        ResetCommunication = 0x29,
        ResetConfiguration = 0x2a,
        SwReset = 0x2b,
        StartNodeEx = 0x41,
        StopNodeEx = 0x42,
        EnterPreOperational2Ex = 0x43,
        EnableReadyToOperateEx = 0x44,
        ResetNodeEx = 0x48,
        ResetCommunicationEx = 0x49,
        ResetConfigurationEx = 0x4a,
        SwResetEx = 0x4b,
        NetHostNameSet = 0x62,
        FlushArpEntry = 0x63,
        /// The managing node's refusal of a request.
        InvalidService = 0xff,
    }
}

const LIST_OFFSET: u8 = 0x20;

impl NmtCommand {
    pub const fn has_node_list(self) -> bool {
        matches!(self.code(), 0x41..=0x44 | 0x48..=0x4b)
    }

    /// `StartNode` for `StartNodeEx`, and so on; any other command as it is.
    pub const fn plain(self) -> Self {
        if self.has_node_list() { Self::from_code(self.code() - LIST_OFFSET) } else { self }
    }

    /// The form that takes a node list, if there is one.
    pub const fn for_list(self) -> Option<Self> {
        let extended = Self::from_code(self.plain().code().wrapping_add(LIST_OFFSET));
        if extended.has_node_list() { Some(extended) } else { None }
    }

    pub const fn is_reset(self) -> bool {
        matches!(self.plain().code(), 0x28..=0x2b)
    }
}

/// An NMTCommand frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Command<'a> {
    pub command: NmtCommand,
    /// A node list, a reset's reason or nothing. When read, it includes the frame's padding.
    pub data: &'a [u8],
}

impl<'a> Command<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, WireError> {
        let (head, data) = take(bytes, 2, "NMT command")?;
        let command = NmtCommand::from_code(head[0]);
        if command.has_node_list() {
            take(data, size_of::<NodeList>(), "node list")?;
        }
        Ok(Self { command, data })
    }

    pub fn node_list(&self) -> Option<NodeList> {
        self.data.first_chunk().filter(|_| self.command.has_node_list()).copied().map(NodeList)
    }

    /// Whether this command, in a frame sent `to` a node or to all, is meant for `node`.
    pub fn applies_to(&self, to: NodeId, node: NodeId) -> bool {
        (to == node || to == NodeId::BROADCAST)
            && self.node_list().is_none_or(|list| list.contains(node))
    }

    /// Why a node is reset, if the managing node says so.
    pub fn reason(&self) -> Option<ErrorCode> {
        let stated = self.command.is_reset() && !self.command.has_node_list();
        let code = u16::from_le_bytes(*self.data.first_chunk()?);
        (stated && code != 0).then_some(ErrorCode(code))
    }
}

/// A controlled node's wish that the managing node give a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NmtRequest<'a> {
    pub command: NmtCommand,
    pub target: NodeId,
    /// When read, it includes the frame's padding.
    pub data: &'a [u8],
}

impl<'a> NmtRequest<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, WireError> {
        let (head, data) = take(bytes, 2, "NMT request")?;
        Ok(Self { command: NmtCommand::from_code(head[0]), target: NodeId(head[1]), data })
    }
}
