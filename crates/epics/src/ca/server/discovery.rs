//! How clients find the server: searches and beacons.
//!
//! The servers of a host share the search port, and the kernel gives a search for the host's own
//! address to only one of them. So what a local client asks and we lack is repeated as a broadcast
//! on loopback, and the other servers' answers are passed back.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, UdpSocket};
use std::time::{Duration, Instant};

use tactum_sys::inet;

use super::Context;
use super::view::View;
use crate::ca::ServerConfig;
use crate::ca::settings::LOOPBACK_BROADCAST;
use crate::ca::wire::{self, Command, Header, Message};

/// In the spare field of a datagram's VERSION: it has been repeated, and must not be again.
const REPEATED: u32 = u32::from_be_bytes(*b"tctm");
const REMEMBERED_SEARCHES: usize = 256;
/// So that a flood of datagrams cannot shut out the circuits.
const DATAGRAMS_PER_ROUND: usize = 64;

pub(super) struct Discovery {
    /// The first is the one that repeats searches.
    pub ears: Vec<Ear>,
    beacons: Vec<(usize, SocketAddrV4)>,
    beacon_number: u32,
    beacon_gap: Duration,
    pub next_beacon: Instant,
    repeated: Vec<Option<Repeated>>,
    repeat_number: u32,
}

pub(super) struct Ear {
    pub socket: UdpSocket,
    /// The ear that answers for it, since nothing can be sent from a broadcast address.
    mouth: usize,
}

#[derive(Clone, Copy)]
struct Repeated {
    number: u32,
    mouth: usize,
    client: SocketAddrV4,
    sequence: Option<u32>,
}

impl Discovery {
    pub fn bind(config: &ServerConfig) -> io::Result<Self> {
        let bind = |ip, port| inet::shared_udp(SocketAddrV4::new(ip, port));
        let repeater = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        repeater.set_nonblocking(true)?;
        let mut ears = vec![Ear { socket: repeater, mouth: 0 }];
        let (networks, mut beacons) = (inet::broadcast_networks()?, Vec::new());
        for &interface in &config.interfaces {
            let mouth = ears.len();
            ears.push(Ear { socket: bind(interface, config.port)?, mouth });
            let ours =
                networks.iter().filter(|(own, _)| interface == *own || interface.is_unspecified());
            let mut reach: Vec<_> = ours.map(|(_, broadcast)| *broadcast).collect();
            let heard =
                if interface.is_loopback() { Some(&LOOPBACK_BROADCAST) } else { reach.first() };
            if let Some(&broadcast) = heard.filter(|_| !interface.is_unspecified()) {
                ears.push(Ear { socket: bind(broadcast, config.port)?, mouth });
            }
            if reach.is_empty() {
                reach.push(Ipv4Addr::LOCALHOST);
            }
            let automatic = reach.iter().filter(|_| config.broadcast_beacons);
            let automatic = automatic.map(|ip| SocketAddrV4::new(*ip, config.beacon_port));
            for to in automatic.chain(config.beacons.iter().copied()) {
                if (to.ip().is_loopback() || !interface.is_loopback())
                    && !beacons.contains(&(mouth, to))
                {
                    beacons.push((mouth, to));
                }
            }
        }
        ears.iter().try_for_each(|ear| ear.socket.set_broadcast(true))?;
        Ok(Self {
            ears,
            beacons,
            beacon_number: 0,
            beacon_gap: Duration::from_millis(20),
            next_beacon: Instant::now(),
            repeated: vec![None; REMEMBERED_SEARCHES],
            repeat_number: 0,
        })
    }

    /// The gaps start short and double, which tells clients that a server is new.
    pub fn send_beacon(&mut self, now: Instant, context: &Context) {
        let (data_type, count) = (wire::MINOR_VERSION, context.circuit_port.into());
        let mut beacon = Vec::new();
        Header { data_type, count, ..Command::BEACON.with(self.beacon_number, 0) }
            .write(&[], &mut beacon);
        for &(mouth, to) in &self.beacons {
            self.send(mouth, &beacon, to);
        }
        self.beacon_number = self.beacon_number.wrapping_add(1);
        self.next_beacon = now + self.beacon_gap;
        self.beacon_gap = (self.beacon_gap * 2).min(context.config.beacon_period);
    }

    pub fn receive(&mut self, ear: usize, scratch: &mut [u8], context: &Context) {
        for _ in 0..DATAGRAMS_PER_ROUND {
            let Ok((length, SocketAddr::V4(from))) = self.ears[ear].socket.recv_from(scratch)
            else {
                return;
            };
            if ear == 0 {
                self.pass_back(&scratch[..length], from);
            } else if !context.config.ignored.contains(from.ip()) {
                self.answer(ear, &scratch[..length], from, context);
            }
        }
    }

    fn answer(&mut self, ear: usize, datagram: &[u8], client: SocketAddrV4, context: &Context) {
        let mouth = self.ears[ear].mouth;
        let version = leading_version(datagram);
        let sequence = version.filter(|version| version.count >= 11).map(|version| version.p1);
        let may_repeat = ear == mouth
            && client.ip().is_loopback()
            && version.is_none_or(|version| version.p2 != REPEATED);
        let (mut answer, mut unknown) = (Vec::new(), Vec::new());
        for search in
            Message::all(datagram).filter(|message| message.header.command == Command::SEARCH)
        {
            if search.header.count < wire::OLDEST_MINOR_VERSION.into() {
                break;
            } else if View::exists(&*context.provider, &search.text()) {
                if answer.is_empty() {
                    Header::version(sequence).write(&[], &mut answer);
                }
                let found = Header::found(context.circuit_port, search.header.p2);
                found.write(&wire::MINOR_VERSION.to_be_bytes(), &mut answer);
                if answer.len() + 24 > wire::DATAGRAM {
                    self.send(mouth, &std::mem::take(&mut answer), client);
                }
            } else if may_repeat {
                search.header.write(search.payload, &mut unknown);
            }
        }
        if !answer.is_empty() {
            self.send(mouth, &answer, client);
        }
        if !unknown.is_empty() {
            self.repeat_number = self.repeat_number.wrapping_add(1);
            let number = self.repeat_number;
            self.repeated[number as usize % REMEMBERED_SEARCHES] =
                Some(Repeated { number, mouth, client, sequence });
            let mut repeat = Vec::new();
            Header { p2: REPEATED, ..Header::version(Some(number)) }.write(&[], &mut repeat);
            repeat.extend(unknown);
            self.send(0, &repeat, SocketAddrV4::new(LOOPBACK_BROADCAST, context.config.port));
        }
    }

    fn pass_back(&self, datagram: &[u8], server: SocketAddrV4) {
        let Some(Header { p1: number, .. }) = leading_version(datagram) else { return };
        let asked = self.repeated[number as usize % REMEMBERED_SEARCHES];
        let Some(asked) = asked.filter(|asked| asked.number == number) else { return };
        let mut answer = Vec::new();
        Header::version(asked.sequence).write(&[], &mut answer);
        for Message { mut header, payload } in Message::all(datagram).skip(1) {
            if header.p1 == wire::SENDERS_ADDRESS {
                header.p1 = server.ip().to_bits();
            }
            header.write(payload, &mut answer);
        }
        self.send(asked.mouth, &answer, asked.client);
    }

    fn send(&self, mouth: usize, datagram: &[u8], to: SocketAddrV4) {
        // Whatever is lost is asked for, or sent, again.
        let _ = self.ears[mouth].socket.send_to(datagram, to);
    }
}

fn leading_version(datagram: &[u8]) -> Option<Header> {
    Header::read(datagram)
        .map(|(header, ..)| header)
        .filter(|header| header.command == Command::VERSION)
}
