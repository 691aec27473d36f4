//! Ways for an operator to reach a network: through the socket of a running managing node, by
//! an interface that has none, and by UDP.

mod client;
mod direct;
mod line;
mod messages;
mod server;
mod udp;

pub use client::{Client, ClientError};
pub use direct::Direct;
pub use messages::{Incident, LineStatus, NodeLine, Query, Reading, Sighting};
pub use server::{Server, running_sockets, usual_socket};
pub use udp::UdpNode;

/// The longest value without a managing node in between: room for any firmware.
pub const LONGEST_VALUE: usize = 16 << 20;
