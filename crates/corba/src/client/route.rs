//! From a reference and a priority to the place to connect to.

use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::{Cause, Failure, Options, Transport};
use crate::cdr::{CharSet, Encoding, Version};
use crate::exception::Completed;
use crate::giop::{CodeSetContext, Contexts};
use crate::ior::{Address, Component, IiopProfile, Ior, Policy, PriorityModel};
use crate::link::{self, Link};
use crate::priority::{CodePoint, Marking};

/// Calls whose routes are equal may share a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// Tried in turn.
    addresses: Vec<Address>,
    shared_memory: Option<u64>,
    transport: Transport,
    version: Version,
    code_sets: Option<CodeSetContext>,
    band: Option<(i16, i16)>,
    /// As the standard has it. A server that lists its end points as TAO does needs no telling.
    announces_band: bool,
    lane: Option<i16>,
    marking: Marking,
    pub(super) max_reply: usize,
}

/// A reference, prepared for calls.
#[derive(Debug)]
pub struct Target {
    pub key: Vec<u8>,
    pub routes: Routes,
}

/// All the ways to an object, which are usually those to every other of its server.
#[derive(Debug, PartialEq, Eq)]
pub struct Routes {
    model: Option<(PriorityModel, i16)>,
    /// The first is for calls without a priority.
    all: Vec<Arc<Route>>,
}

impl Target {
    pub fn of(ior: &Ior, options: &Options) -> Result<Self, Failure> {
        if let Some(CodePoint::Fixed(code_point @ 64..)) = options.marking.code_point {
            return Err(Failure::new(Cause::CodePoint(code_point), Completed::No));
        }
        let mut profiles = ior.iiop_profiles().flatten();
        let IiopProfile { version, address, key, components } =
            profiles.next().ok_or_else(|| Failure::new(Cause::NoAddress, Completed::No))?;
        let mut plain = Route {
            addresses: vec![address],
            shared_memory: None,
            transport: options.transport,
            version: version.min(options.version),
            code_sets: None,
            band: None,
            announces_band: true,
            lane: None,
            marking: options.marking,
            max_reply: options.max_reply,
        };
        let (mut model, mut bands, mut lanes) = (None, options.bands.clone(), Vec::new());
        for component in components {
            match component {
                Component::CodeSets(sets) if plain.version > Version::V1_0 => {
                    plain.code_sets = Some(sets.choose());
                }
                Component::AlternateAddress(address) => plain.addresses.push(address),
                Component::SharedMemory(server) => plain.shared_memory = Some(server),
                Component::Lanes(listed) => (lanes, plain.announces_band) = (listed, false),
                Component::Policies(policies) => policies.into_iter().for_each(|it| match it {
                    Policy::PriorityModel { model: its, server_priority } => {
                        model = Some((its, server_priority));
                    }
                    Policy::Bands(listed) => bands = listed,
                    Policy::Other(_) => {}
                }),
                _ => {}
            }
        }
        plain.addresses.extend(profiles.filter(|it| it.key == key).map(|it| it.address));
        lanes.retain(|lane| lane.priority >= 0);

        let within = |(low, high): (i16, i16), band| {
            let lane = lanes.iter().map(|it| it.priority).find(|it| (low..=high).contains(it));
            let listed = lanes.iter().filter(|it| Some(it.priority) == lane);
            let listed = listed.map(|it| it.address.clone()).collect();
            let addresses = if lanes.is_empty() { plain.addresses.clone() } else { listed };
            Route { addresses, band, lane, ..plain.clone() }
        };
        let by_priority: Vec<_> = match bands.is_empty() {
            true => lanes.iter().map(|it| within((it.priority, it.priority), None)).collect(),
            false => bands.iter().map(|band| within(*band, Some(*band))).collect(),
        };
        let all = [plain].into_iter().chain(by_priority).map(Arc::new).collect();
        Ok(Self { key, routes: Routes { model, all } })
    }
}

impl Routes {
    /// The route for a caller of this priority, and the priority that its request is to carry.
    #[inline]
    pub fn choose(&self, caller: Option<i16>) -> Result<(&Arc<Route>, Option<i16>), Failure> {
        let (plain, by_priority) = (&self.all[0], &self.all[1..]);
        let (priority, sent) = match self.model {
            Some((PriorityModel::ServerDeclared, declared)) => (Some(declared), None),
            Some((PriorityModel::ClientPropagated, _)) => (caller, caller),
            None => (caller.filter(|_| by_priority.iter().any(|it| it.band.is_some())), None),
        };
        let Some(priority) = priority.filter(|_| !by_priority.is_empty()) else {
            return Ok((plain, sent));
        };
        let serves = |route: &&Arc<Route>| match route.band {
            Some((low, high)) => (low..=high).contains(&priority),
            None => route.lane == Some(priority),
        };
        let cause = match by_priority.iter().find(serves) {
            Some(route) if !route.addresses.is_empty() => return Ok((route, sent)),
            None if by_priority[0].band.is_some() => Cause::NoBand(priority),
            _ => Cause::NoLane(priority),
        };
        Err(Failure { route: Some(Arc::clone(plain)), ..Failure::new(cause, Completed::No) })
    }
}

impl Route {
    #[inline]
    pub fn encoding(&self) -> Encoding {
        let chars = self.code_sets.and_then(CodeSetContext::char_set).unwrap_or(CharSet::Latin1);
        Encoding { version: self.version, chars, ..Encoding::NATIVE }
    }

    /// What the first request of a connection has to say.
    pub fn greeting(&self) -> Contexts {
        let band = self.band.filter(|_| self.announces_band);
        Contexts { code_sets: self.code_sets, band, priority: None }
    }

    /// For a connection that a caller of another priority has used before.
    #[cold]
    pub(super) fn mark_again(&self, link: &Link, priority: Option<i16>) {
        let follows = self.lane.is_none() && self.marking.code_point == Some(CodePoint::ByPriority);
        if let (true, Link::Tcp(socket)) = (follows, link) {
            // It worked when the connection was made, and a dead one fails at the call.
            let _ = self.marking.apply(socket, priority);
        }
    }

    pub fn connect(&self, priority: Option<i16>, timeout: Duration) -> Result<Link, Cause> {
        let server = self.shared_memory.filter(|_| self.transport != Transport::Tcp);
        let name = server.map(|server| link::rendezvous(server, self.addresses[0].port));
        if let Some(Ok(link)) = name.as_deref().map(Link::connect_shared) {
            return Ok(link);
        } else if self.transport == Transport::SharedMemory {
            return Err(Cause::NoSharedMemory);
        }
        let (began, mut outcome) = (Instant::now(), Err(Cause::Deadline));
        for (tried, address) in self.addresses.iter().enumerate() {
            // An address that swallows packets must leave time for the others.
            let share =
                timeout.saturating_sub(began.elapsed()) / (self.addresses.len() - tried) as u32;
            outcome = outcome.or_else(|_| connect_tcp(address, share));
        }
        let marked = |socket| {
            self.marking.apply(&socket, self.lane.or(priority)).and_then(|()| Link::tcp(socket))
        };
        marked(outcome?).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => Cause::Marking,
            kind => Cause::Connect(kind),
        })
    }
}

fn connect_tcp(address: &Address, timeout: Duration) -> Result<TcpStream, Cause> {
    let began = Instant::now();
    let (numbers, mut outcome) = (resolve(address, timeout)?, Err(Cause::UnknownHost));
    for (tried, number) in numbers.iter().enumerate() {
        let share = timeout.saturating_sub(began.elapsed()) / (numbers.len() - tried) as u32;
        outcome = outcome.or_else(|_| {
            TcpStream::connect_timeout(number, share).map_err(|error| {
                if share.is_zero() { Cause::Deadline } else { Cause::Connect(error.kind()) }
            })
        });
    }
    outcome
}

/// On a thread of its own, since the system's resolver takes no deadline.
fn resolve(Address { host, port }: &Address, timeout: Duration) -> Result<Vec<SocketAddr>, Cause> {
    if let Ok(number) = host.parse::<IpAddr>() {
        return Ok(vec![(number, *port).into()]);
    }
    let ((answer, answered), name) = (mpsc::channel(), (host.clone(), *port));
    let resolver = std::thread::Builder::new().name("tactum-resolve".into()).stack_size(128 << 10);
    let started =
        resolver.spawn(move || _ = answer.send(name.to_socket_addrs().map(Vec::from_iter)));
    started.map_err(|error| Cause::Connect(error.kind()))?;
    answered.recv_timeout(timeout).ok().and_then(Result::ok).ok_or(Cause::UnknownHost)
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: Vec<_> = self.addresses.iter().map(Address::to_string).collect();
        f.write_str(&tactum_core::text::excerpt(&addresses.join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_point_of_more_than_six_bits_is_named() {
        let marking = Marking { code_point: Some(CodePoint::Fixed(64)), socket_priority: None };
        let failure = Target::of(&Ior::default(), &Options { marking, ..Options::default() });
        assert_eq!(failure.unwrap_err().cause, Cause::CodePoint(64));
    }
}
