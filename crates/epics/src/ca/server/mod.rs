//! The server: one ordinary thread for all clients.

mod circuit;
mod discovery;
mod guard;
mod subscriptions;
mod view;
mod worker;
mod writes;

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use tactum_core::Refused;

use self::discovery::Discovery;
use self::guard::Guard;
use self::subscriptions::Subscribers;
use self::worker::Worker;
use super::settings::SERVER_PORT;
use super::ticket::Stub;
use super::{Events, Provider, ServerConfig, Snapshot};
use crate::ca::lacking_resources;

/// Serves until it is dropped.
pub struct Server {
    interfaces: Vec<Ipv4Addr>,
    search_port: u16,
    circuit_port: u16,
    guarded: bool,
    events: Events,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

/// What all circuits share.
struct Context {
    provider: Arc<dyn Provider>,
    events: Events,
    config: ServerConfig,
    circuit_port: u16,
    guard: Guard,
    subscribers: Subscribers,
    /// Stubs of writes that no client waits for, but whose ticket a provider still has.
    retired: Vec<Stub>,
    /// Used for one request at a time.
    snapshot: Snapshot,
}

/// A server's ports, taken before there is anything to serve.
pub struct Listener {
    pub(super) config: ServerConfig,
    listeners: Vec<TcpListener>,
    circuit_port: u16,
    discovery: Discovery,
}

impl Listener {
    pub fn bind(mut config: ServerConfig) -> Result<Self, Refused> {
        if config.interfaces.contains(&Ipv4Addr::UNSPECIFIED) {
            config.interfaces = vec![Ipv4Addr::UNSPECIFIED];
        }
        let (interfaces, search_port) = (config.interfaces.clone(), config.port);
        let cannot_listen = |error: io::Error| {
            let fix = match error.kind() {
                ErrorKind::AddrNotAvailable => {
                    "name an address of this host, as `ip address` lists them"
                }
                _ => "choose another port, such as with EPICS_CAS_SERVER_PORT",
            };
            let place = listed(&interfaces, search_port);
            Refused::new(format!("cannot serve Channel Access on {place}: {error}"), fix)
        };
        let (listeners, circuit_port) = match listen(&interfaces, search_port) {
            // Another server has it. Our answers to searches name the port that we get instead.
            Err(error) if error.kind() == ErrorKind::AddrInUse => listen(&interfaces, 0),
            listening => listening,
        }
        .map_err(cannot_listen)?;
        let discovery = Discovery::bind(&config).map_err(cannot_listen)?;
        Ok(Self { config, listeners, circuit_port, discovery })
    }

    /// The server's thread inherits the caller's CPUs. An `events` serves one server only.
    pub fn serve(self, provider: Arc<dyn Provider>, events: Events) -> Result<Server, Refused> {
        let Self { mut config, listeners, circuit_port, discovery } = self;
        let (interfaces, search_port) = (config.interfaces.clone(), config.port);
        let guarded = config.rules.is_some();
        let context = Context {
            guard: Guard::new(config.rules.take(), &*provider, &config.client)?,
            provider,
            events: events.clone(),
            config,
            circuit_port,
            subscribers: Subscribers::default(),
            retired: Vec::new(),
            snapshot: Snapshot::default(),
        };
        let worker = Worker::new(context, listeners, discovery).map_err(lacking_resources)?;
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let thread =
            super::spawn("tactum-ca", 2 * super::SMALL_STACK, move || worker.run(&stopped))?;
        Ok(Server {
            interfaces,
            search_port,
            circuit_port,
            guarded,
            events,
            stop,
            thread: Some(thread),
        })
    }
}

impl Server {
    /// [Binds](Listener::bind) and [serves](Listener::serve).
    pub fn start(
        provider: Arc<dyn Provider>,
        events: Events,
        config: ServerConfig,
    ) -> Result<Self, Refused> {
        Listener::bind(config)?.serve(provider, events)
    }

    /// Where clients connect, which is where they search unless another server was there first.
    pub fn circuit_port(&self) -> u16 {
        self.circuit_port
    }

    /// Where it listens and who can reach it, for the user. There is no final newline.
    pub fn announcement(&self) -> String {
        let mut text = format!("Channel Access on {}", listed(&self.interfaces, self.search_port));
        if self.circuit_port != self.search_port {
            text += &format!(
                ", shared with another server (our circuits use port {})",
                self.circuit_port
            );
        }
        if self.interfaces.iter().all(Ipv4Addr::is_loopback) {
            let port = if self.search_port == SERVER_PORT {
                String::new()
            } else {
                format!(":{}", self.search_port)
            };
            text += &format!(
                ": loopback only, since it has no authentication.\n\
                 Clients here need EPICS_CA_ADDR_LIST={}{port}. To serve a network, name this \
                 host's address on it in EPICS_CAS_INTF_ADDR_LIST.",
                self.interfaces.first().unwrap_or(&Ipv4Addr::LOCALHOST)
            );
        } else if self.guarded {
            text +=
                ". It has no authentication: the access rules trust the names that clients give.";
        } else {
            text +=
                ". It has no authentication: whoever reaches it may write whatever is writable.";
        }
        text
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Release);
        self.events.waker().ring();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// All on one port, which the kernel chooses if it is 0.
fn listen(interfaces: &[Ipv4Addr], mut port: u16) -> io::Result<(Vec<TcpListener>, u16)> {
    let mut listeners = Vec::new();
    for &interface in interfaces {
        let listener = TcpListener::bind((interface, port))?;
        listener.set_nonblocking(true)?;
        port = listener.local_addr()?.port();
        listeners.push(listener);
    }
    Ok((listeners, port))
}

fn listed(interfaces: &[Ipv4Addr], port: u16) -> String {
    interfaces.iter().map(|ip| format!("{ip}:{port}")).collect::<Vec<_>>().join(" and ")
}
