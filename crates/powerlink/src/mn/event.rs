//! What happened, as plain data. The words are made off the real-time thread.

use std::collections::VecDeque;
use std::fmt;

use tactum_core::ethernet::MacAddress;
use tactum_core::{Instant, Nanos};

use crate::wire::{
    AbortCode, Address, ErrorCode, ErrorEntry, Features, NmtCommand, NmtState, NodeId,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub at: Instant,
    /// [`NodeId::MN`] for the network as a whole.
    pub node: NodeId,
    pub kind: EventKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    State {
        from: NmtState,
        to: NmtState,
    },
    Found {
        mac: MacAddress,
        vendor: u32,
        product: u32,
    },
    Configured {
        writes: usize,
    },
    /// A write that the boot can do without.
    Refused {
        address: Address,
        abort: AbortCode,
    },
    Chained {
        time: Nanos,
    },
    /// The first of a run of lost responses.
    PresLost,
    /// Its boot starts again after `pause`.
    Failed {
        reason: Reason,
        pause: Nanos,
    },
    /// It runs again, with safe outputs.
    Rejoined,
    /// It is held, since the managing node stalled for longer than it may go without outputs.
    Starved {
        gap: Nanos,
        limit: Nanos,
    },
    /// It is held, since this node, which it listens to, has called its inputs invalid.
    SourceInvalid(NodeId),
    ErrorEntry(ErrorEntry),
    NmtRequest {
        command: NmtCommand,
        target: NodeId,
        granted: bool,
    },
    AddressConflict {
        first: MacAddress,
        second: MacAddress,
    },
    /// A mandatory node is not configured in the time allowed. The wait goes on.
    Overdue,
    SecondMn(MacAddress),
    LinkDown,
    /// The first of a run of cycles that did not end before the next began.
    Overrun,
    /// All nodes are reset.
    TooManyOverruns,
    Armed(bool),
}

/// Why a node was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    PresLost,
    PresLate {
        response: Nanos,
        timeout: Nanos,
    },
    PresSize {
        size: u16,
        least: u16,
        most: u16,
    },
    PresVersion {
        found: u8,
        expected: u8,
    },
    Silent,
    /// `what` is one of [`ErrorCode::WRONG_DEVICE_TYPE`] to [`ErrorCode::WRONG_SERIAL`].
    Identity {
        what: ErrorCode,
        found: u32,
        expected: u32,
    },
    Lacks(Features),
    ErrorSignalling,
    Download {
        address: Address,
        abort: AbortCode,
    },
    StampNotTaken,
    ChainSetUp,
    ChainTooLong {
        needed: Nanos,
        cycle: Nanos,
    },
    WrongState(NmtState),
    NotInTime(NmtState),
}

impl Reason {
    /// As the node is told in the reset command.
    pub const fn code(self) -> ErrorCode {
        match self {
            Self::PresLost => ErrorCode::LOSS_OF_PRES,
            Self::PresLate { .. } => ErrorCode::LATE_PRES_THRESHOLD,
            Self::PresSize { .. } => ErrorCode::INVALID_FORMAT,
            Self::PresVersion { .. } => ErrorCode::PDO_VERSION,
            Self::Silent | Self::ErrorSignalling => ErrorCode::LOSS_OF_STATUS,
            Self::Identity { what, .. } => what,
            Self::Lacks(_)
            | Self::Download { .. }
            | Self::StampNotTaken
            | Self::ChainSetUp
            | Self::ChainTooLong { .. } => ErrorCode::CONFIGURATION_FAILED,
            Self::WrongState(_) => ErrorCode::WRONG_STATE,
            Self::NotInTime(_) => ErrorCode::NOT_READY_IN_TIME,
        }
    }

    /// Whether trying again at once would most likely end the same way.
    pub(super) fn is_lasting(self) -> bool {
        match self {
            Self::Download { abort, .. } => abort != AbortCode::TIMEOUT,
            Self::PresSize { .. }
            | Self::PresVersion { .. }
            | Self::Identity { .. }
            | Self::Lacks(_)
            | Self::StampNotTaken
            | Self::ChainTooLong { .. } => true,
            Self::PresLost
            | Self::PresLate { .. }
            | Self::Silent
            | Self::ErrorSignalling
            | Self::ChainSetUp
            | Self::WrongState(_)
            | Self::NotInTime(_) => false,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::PresLost => f.write_str("its PRes was lost too often"),
            Self::PresLate { response, timeout } => {
                write!(f, "its PRes comes after {response}, but its timeout is {timeout}")
            }
            Self::PresSize { size, least, most } => {
                write!(f, "its PRes holds {size} bytes, not the {least} to {most} configured")
            }
            Self::PresVersion { found, expected } => {
                write!(f, "its mapping version is {found:#04x}, not {expected:#04x}")
            }
            Self::Silent => f.write_str("it no longer answers StatusRequests"),
            Self::Identity { what, found, expected } => {
                let what = what.words().unwrap_or("wrong identity");
                write!(f, "{what}: it has {found:#010x}, not {expected:#010x}")
            }
            Self::Lacks(features) => write!(f, "it does not support {features}"),
            Self::ErrorSignalling => f.write_str("it does not confirm the reset of its errors"),
            Self::Download { address, abort } => write!(f, "writing {address} failed: {abort}"),
            Self::StampNotTaken => f.write_str("it does not report the configuration it was given"),
            Self::ChainSetUp => f.write_str("it does not confirm its place in the chain"),
            Self::ChainTooLong { needed, cycle } => {
                write!(f, "with it the chain would take {needed}, but the cycle is {cycle}")
            }
            Self::WrongState(state) => write!(f, "it is unexpectedly in {state}"),
            Self::NotInTime(state) => write!(f, "it did not reach {state} in time"),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.node {
            NodeId::MN => write!(f, "managing node: {}", self.kind),
            node => write!(f, "node {node}: {}", self.kind),
        }
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::State { from: NmtState::Off, to } => write!(f, "is {to}"),
            Self::State { from, to } => write!(f, "went from {from} to {to}"),
            Self::Found { mac, vendor, product } => {
                write!(f, "found at {mac}, vendor {vendor:#010x}, product {product:#010x}")
            }
            Self::Configured { writes } => write!(f, "configured with {writes} writes"),
            Self::Refused { address, abort } => {
                let loss = match address {
                    Address::RESTORE_DEFAULTS => "keeps its present parameters",
                    Address::STORE => "does not store its configuration",
                    _ => "will use its own value, not the safe one, when it gets no data",
                };
                write!(f, "{loss}: writing {address} failed: {abort}")
            }
            Self::Starved { gap, limit } => write!(
                f,
                "got no outputs for {gap}, and may go {limit} without; they stay safe until \
                 acknowledged"
            ),
            Self::SourceInvalid(source) => {
                write!(f, "its data from node {source} is invalid; it waits until acknowledged")
            }
            Self::Chained { time } => write!(f, "joined the chain at {time}"),
            Self::PresLost => f.write_str("PRes lost"),
            Self::Failed { reason, pause } => write!(f, "{reason}; trying again in {pause}"),
            Self::Rejoined => f.write_str("is back; its outputs stay safe until acknowledged"),
            Self::ErrorEntry(entry) => write!(f, "reports {entry}"),
            Self::NmtRequest { command, target, granted } => {
                let answer = if granted { "granted" } else { "refused" };
                write!(f, "asked for {command} to node {target}: {answer}")
            }
            Self::AddressConflict { first, second } => {
                write!(f, "both {first} and {second} use this id; the second is ignored")
            }
            Self::Overdue => f.write_str("is mandatory and not configured yet; the network waits"),
            Self::SecondMn(mac) => write!(f, "another is active at {mac}; this one stays silent"),
            Self::LinkDown => f.write_str("the link is down"),
            Self::Overrun => f.write_str("a cycle did not end before the next began"),
            Self::TooManyOverruns => {
                f.write_str("the nodes do not fit in the cycle; the network starts again")
            }
            Self::Armed(true) => f.write_str("outputs armed"),
            Self::Armed(false) => f.write_str("outputs safe"),
        }
    }
}

/// When it is full the newest are dropped, since the first of a flood name its cause.
#[derive(Debug)]
pub(super) struct Events {
    queue: VecDeque<Event>,
    pub dropped: u64,
}

impl Events {
    pub fn new(capacity: usize) -> Self {
        Self { queue: VecDeque::with_capacity(capacity), dropped: 0 }
    }

    pub fn push(&mut self, event: Event) {
        if self.queue.len() < self.queue.capacity() {
            self.queue.push_back(event);
        } else {
            self.dropped += 1;
        }
    }

    pub fn pop(&mut self) -> Option<Event> {
        self.queue.pop_front()
    }
}
