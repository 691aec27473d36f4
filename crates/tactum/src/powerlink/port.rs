use tactum_net::{Interface, VirtualWire, WireConfig};

use super::Error;

/// Where a node sends and receives.
#[derive(Clone, Debug)]
pub struct Port(pub(super) Interface);

impl Port {
    /// An Ethernet interface of this machine. Starting a node on it needs `CAP_NET_RAW`.
    pub fn interface(name: &str) -> Result<Self, Error> {
        Interface::host(name).map(Self).map_err(Error::machine)
    }

    /// The two ends of a private cable, for trying a program without a plant or privileges.
    ///
    /// On it, a managing node waits a whole cycle for each answer and drops no node for lost
    /// ones, so that a busy machine does not restart the network. This forks: call it before any
    /// node is started.
    pub fn virtual_wire() -> Result<(Self, Self), Error> {
        let wire = VirtualWire::create(&WireConfig::default()).map_err(Error::machine)?;
        let end = |side: usize| Interface::wire(&wire.ends[side]).map(Self).map_err(Error::machine);
        Ok((end(0)?, end(1)?))
    }

    pub(super) fn is_virtual(&self) -> bool {
        self.0.wire_end().is_some()
    }
}
