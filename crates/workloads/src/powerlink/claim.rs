//! One managing node to an interface.
//!
//! Two on the same interface cannot hear each other, since a port does not receive what its own
//! host sends. Each would reset the other's nodes.

use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use tactum_net::Interface;

/// A name that all users of the network namespace see, and that the kernel frees with its holder.
pub(super) fn claim(interface: &Interface) -> Result<Option<UnixDatagram>, String> {
    if interface.wire_end().is_some() {
        return Ok(None);
    }
    let name = format!("tactum-powerlink-mn-{}", interface.index());
    let bound = SocketAddr::from_abstract_name(&name).and_then(|at| UnixDatagram::bind_addr(&at));
    let on = interface.name();
    bound.map(Some).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => format!(
            "a managing node or a scan already uses {on}\nfix: stop it first; `ss -xap | grep {name}` names its process"
        ),
        _ => format!("cannot claim {on}: {error}\nfix: allow this process Unix sockets"),
    })
}
