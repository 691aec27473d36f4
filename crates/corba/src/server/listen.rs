//! Opening a server's ports.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self as unix, UnixListener};
use std::sync::Arc;

use tactum_core::address::is_host;

use super::dispatch::Priorities;
use super::lane::{LaneTask, Listeners, SharedLane};
use super::table::Log;
use super::{Adapter, Config, Pool};
use crate::ior::{Address, PriorityModel};
use crate::link;

const MAX_THREADS: usize = 64;

/// Clients can connect from the start, and are answered once the tasks run.
pub struct Server {
    pub adapter: Adapter,
    /// One for each thread, lane by lane.
    pub tasks: Vec<LaneTask>,
}

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("{cause}\nfix: {fix}")]
    BadConfig { cause: String, fix: &'static str },
    #[error("cannot listen on {address}: {error}\nfix: {}", fix_for(error))]
    Refused { address: Address, error: io::Error },
}

fn fix_for(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::AddrInUse => "stop the program that has this port, or take another",
        io::ErrorKind::PermissionDenied => {
            "take a port from 1024 on, and a socket priority up to 6"
        }
        _ => "name an address of this machine, as a number or a name that it can resolve",
    }
}

impl Server {
    pub fn listen(mut config: Config) -> Result<Self, ListenError> {
        check(&config)?;
        if let Some(first) = config.lanes.first() {
            config.model.get_or_insert((PriorityModel::ClientPropagated, first.priority));
        }
        let name = config.shared_memory.then(|| RandomState::new().hash_one(0));
        let log = Log::default();
        let (mut tasks, mut bound) = (Vec::new(), Vec::new());
        for (index, (priority, pool)) in pools(&config).into_iter().enumerate() {
            let port = if config.listen.port == 0 { 0 } else { config.listen.port + index as u16 };
            let address = Address { port, ..config.listen.clone() };
            let priorities = Priorities::of(&config, priority);
            let opened = open(&address, name, pool, &priorities).and_then(|(local, listeners)| {
                Ok((local, SharedLane::new(listeners, pool, priorities, config.limits)?))
            });
            let (local, lane) = opened.map_err(|error| ListenError::Refused { address, error })?;
            let lane = Arc::new(lane);
            tasks.extend((0..pool.threads).map(|_| LaneTask::new(Arc::clone(&lane), log.reader())));
            bound.push((local.port(), priority));
            if config.advertise.is_empty() {
                config.advertise = reachable_hosts(&config.listen.host, local.ip());
            }
        }
        Ok(Self { adapter: Adapter::new(config, bound, name, log), tasks })
    }
}

fn pools(config: &Config) -> Vec<(Option<i16>, Pool)> {
    let lanes = config.lanes.iter().map(|lane| (Some(lane.priority), lane.pool));
    lanes.chain(config.lanes.is_empty().then_some((None, config.pool))).collect()
}

fn open(
    address: &Address,
    name: Option<u64>,
    pool: Pool,
    priorities: &Priorities,
) -> io::Result<(SocketAddr, Listeners)> {
    let tcp = TcpListener::bind((address.host.as_str(), address.port))?;
    tcp.set_nonblocking(true)?;
    let local = tcp.local_addr()?;
    // Accepted sockets are marked again, since they do not inherit the socket priority.
    let tcp = TcpStream::from(OwnedFd::from(tcp));
    pool.marking.apply(&tcp, priorities.usual())?;
    let shared = name.map(|name| {
        let name = unix::SocketAddr::from_abstract_name(link::rendezvous(name, local.port()))?;
        let listener = UnixListener::bind_addr(&name)?;
        listener.set_nonblocking(true).map(|()| listener.into())
    });
    Ok((local, Listeners { tcp: tcp.into(), shared: shared.transpose()? }))
}

fn reachable_hosts(written: &str, bound: IpAddr) -> Vec<String> {
    if !bound.is_unspecified() {
        return vec![written.into()];
    }
    let networks = tactum_sys::inet::broadcast_networks().unwrap_or_default();
    let hosts: Vec<_> = networks.iter().map(|(own, _)| own.to_string()).collect();
    if hosts.is_empty() { vec!["127.0.0.1".into()] } else { hosts }
}

fn check(config: &Config) -> Result<(), ListenError> {
    let bad = |cause: String, fix| Err(ListenError::BadConfig { cause, fix });
    let lanes: Vec<_> = config.lanes.iter().map(|lane| lane.priority).collect();
    for priority in lanes.iter().copied().chain(config.model.map(|(_, priority)| priority)) {
        if config.mapping.to_native(priority).is_none() {
            let cause = format!("priority {priority} maps to no priority of the scheduler");
            return bad(
                cause,
                "use 0 to 32767 with the linear mapping, 0 to 98 or 1 to 99 otherwise",
            );
        }
        if lanes.iter().filter(|lane| **lane == priority).count() > 1 {
            return bad(
                format!("two lanes have priority {priority}"),
                "give one lane more threads",
            );
        }
    }
    if let Some((PriorityModel::ServerDeclared, declared)) = config.model
        && !(lanes.is_empty() || lanes.contains(&declared))
    {
        return bad(format!("no lane has the declared priority {declared}"), "add one");
    }
    for (index, &(low, high)) in config.bands.iter().enumerate() {
        let overlaps = config.bands[..index].iter().any(|band| band.0 <= high && low <= band.1);
        if low < 0 || low > high || overlaps {
            let cause = format!("the band {low}-{high} is empty, negative or overlaps another");
            return bad(cause, "give separate ranges within 0 to 32767");
        }
        if !lanes.is_empty() && !lanes.iter().any(|lane| (low..=high).contains(lane)) {
            return bad(
                format!("no lane lies in the band {low}-{high}"),
                "add one, or drop the band",
            );
        }
    }
    if !config.bands.is_empty() && config.model.is_none() && lanes.is_empty() {
        return bad("bands need priorities".into(), "add lanes or a priority model");
    }
    if pools(config).iter().any(|(_, pool)| !(1..=MAX_THREADS).contains(&pool.threads)) {
        return bad("a lane has no threads, or too many".into(), "give each 1 to 64");
    }
    if usize::from(config.listen.port) + lanes.len() > 1 << 16 {
        return bad("the lanes' ports would pass 65535".into(), "listen on a lower port");
    }
    let mut hosts = config.advertise.iter().chain([&config.listen.host]);
    match hosts.find(|host| !is_host(host)) {
        Some(host) => bad(
            format!("{host:?} is not a host"),
            "give a name or an address, with no port and no brackets",
        ),
        None => Ok(()),
    }
}
