//! Controlled nodes.
//!
//! A [`Node`] joins a dictionary to an [`Application`]. A [`Group`] puts one or many of them on a
//! port, and is the [`Station`](crate::station::Station) to drive.
//!
//! ```
//! use std::sync::Arc;
//! use tactum_core::ethernet::MacAddress;
//! use tactum_powerlink::cn::{ChainTiming, Config, Group, Node};
//! use tactum_powerlink::dictionary::{Device, Dictionary};
//! use tactum_powerlink::wire::NodeId;
//!
//! let dictionary = Dictionary::new(Arc::new(Device::generic(6, 1)));
//! let node = Node::new(Config::new(NodeId(1), MacAddress([2, 0, 0, 0, 0, 1])), dictionary, ());
//! let station = Group::new(vec![node], ChainTiming::Timed)?;
//! # Ok::<(), tactum_powerlink::cn::GroupError>(())
//! ```

mod asynchronous;
mod chain;
mod client;
mod data;
mod group;
mod ip;
mod node;
mod objects;
mod outputs;
mod signalling;
mod supervision;

use tactum_core::ethernet::MacAddress;

pub use chain::ChainTiming;
pub use client::ClientError;
pub use group::{Group, GroupError};
pub use node::Node;

use crate::dictionary::Dictionary;
use crate::wire::{NmtState, NodeId};

/// What a node does with its process data, which lies in its dictionary.
///
/// Every method runs in the cycle: none may allocate, lock or block.
#[expect(unused_variables, reason = "the defaults do nothing")]
pub trait Application: Send {
    /// The mapped outputs have been written. Apply them here and nowhere else.
    fn outputs(&mut self, dictionary: &Dictionary, outputs: Outputs) {}

    /// Updates the inputs just before a PRes in Operational, and says whether they are valid.
    fn inputs(&mut self, dictionary: &mut Dictionary) -> bool {
        true
    }

    /// Asked in each cycle after EnableReadyToOperate, until it agrees.
    fn is_ready(&mut self) -> bool {
        true
    }

    fn state_changed(&mut self, state: NmtState) {}

    /// The network has stored or discarded the parameters. To keep them beyond this process, hand
    /// [`Dictionary::stored`] to another thread, and give it to [`Node::restore`] next time.
    fn parameters_stored(&mut self, dictionary: &Dictionary) {}
}

/// A node that only holds its data.
impl Application for () {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outputs {
    /// Valid data has arrived in Operational, in the PReq ([`NodeId::NONE`]) or in this node's
    /// PRes. Outputs without valid data from their own source are still at their safe values.
    Received(NodeId),
    /// Outputs have returned to their [safe values](Dictionary::safe_number): their source has
    /// called them invalid, the mapping changed, or the node left Operational. It leaves that
    /// state when data stays away or is malformed, so that only a new start brings them back.
    Safe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    pub id: NodeId,
    /// The nodes of a group may share one.
    pub mac: MacAddress,
    /// Ordinary Ethernet frames go to and from a TAP device. Without one, the node itself answers
    /// ARP and ping. It serves SDO over UDP in either case.
    pub tap: bool,
    /// How many SDO clients it serves at once.
    pub sdo_connections: usize,
    /// The longest value that its own SDO client takes, if it is to have one.
    pub sdo_client: Option<usize>,
}

impl Config {
    pub const fn new(id: NodeId, mac: MacAddress) -> Self {
        Self { id, mac, tap: false, sdo_connections: 3, sdo_client: None }
    }
}

/// Totals since the node was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub pres: u64,
    pub lost_soc: u64,
    pub lost_preq: u64,
    pub lost_soa: u64,
    /// Process data that was marked valid, but too short or of another mapping version.
    pub invalid_data: u64,
    /// Process data that was more than a cycle old when the node came to it, and was not used.
    pub stale_data: u64,
    /// Times that outputs in use turned safe.
    pub made_safe: u64,
    /// Returns to PreOperational1 at an error threshold, or because outputs lost their data.
    pub fallbacks: u64,
    pub resets: u64,
    /// Times that the network stored or discarded the parameters.
    pub stores: u64,
    /// Ethernet frames that were over the MTU or found their queue full.
    pub dropped_frames: u64,
    /// Frames from another device with this node's id.
    pub address_conflicts: u64,
}
