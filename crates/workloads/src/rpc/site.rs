//! The receiving side of the chain, whichever way leads to it.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicI16, Ordering::Relaxed};

use tactum_corba::benchmark::{self, Put};
use tactum_corba::client::{Error, Object, Options};
use tactum_corba::ior::Ior;
use tactum_corba::server::{Config, Running, Server};
use tactum_results::Limitation;
use tactum_rt::{Placement, Process, Wait};

use super::cannot;

/// What the receiver does with the port of each call or event.
pub type Deliver = Arc<dyn Fn(i16) + Send + Sync>;
/// Sends a port and data. It runs on the supplier's real-time thread, and may return early.
pub(super) type Sender = Arc<dyn Fn(i16, &str) -> Result<(), Error> + Send + Sync>;
/// Sets up a way from a supplier to a receiver.
pub type Carrier = fn(&Site, Deliver) -> Result<Carried, Limitation>;

/// Where and how the threads on that way run.
pub struct Site {
    pub process: Process,
    pub placement: Placement,
    pub wait: Wait,
    /// For every call on the way.
    pub options: Options,
}

/// A way that is ready, for as long as this lives.
pub struct Carried {
    pub send: Sender,
    /// Ends before the servers do.
    pub kept: Box<dyn Any>,
    pub servers: Vec<Running>,
}

impl Site {
    /// Its threads run at once.
    pub fn start(&self, server: Server) -> Result<Running, Limitation> {
        let started = server.start(&self.process, self.placement, self.wait);
        started.map_err(|error| cannot("start the receiver's threads", error))
    }

    pub(super) fn host(
        &self,
        config: Config,
        deliver: Deliver,
    ) -> Result<(Running, Ior), Limitation> {
        let server = Server::listen(config).map_err(|error| cannot("start a receiver", error))?;
        let servant = Put(move |port, _value| deliver(port));
        let ior = server.adapter.activate(benchmark::KEY, Arc::new(servant));
        Ok((self.start(server)?, ior))
    }
}

/// The plain call.
pub(super) fn call(site: &Site, deliver: Deliver) -> Result<Carried, Limitation> {
    let (server, ior) = site.host(Config::loopback(), deliver)?;
    let send = sender(Object::new(ior, site.options.clone()), true);
    Ok(Carried { send, servers: vec![server], kept: Box::new(()) })
}

/// The value is 0 and 1 in turn if `armed`, and otherwise stays 0.
pub(super) fn sender(put: Object, armed: bool) -> Sender {
    let value = AtomicI16::new(0);
    Arc::new(move |port, data| {
        benchmark::port(&put, port, value.fetch_xor(armed.into(), Relaxed), data)
    })
}
