//! The client's datagrams: searches, their answers, and the beacons that a repeater passes on.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, UdpSocket};
use std::time::{Duration, Instant};

use crate::ca::ClientConfig;
use crate::ca::wire::{self, Command, Header, Message};

/// Registering again is harmless, and finds a repeater that has started or restarted since.
const REGISTRATION_PERIOD: Duration = Duration::from_secs(10);
const MOST_SERVERS: usize = 10_000;

pub(super) struct Searcher {
    pub socket: UdpSocket,
    destinations: Vec<SocketAddrV4>,
    repeater_port: u16,
    next_registration: Instant,
    datagram: Vec<u8>,
    sequence: u32,
    /// The number of each server's last beacon.
    beacons: HashMap<SocketAddrV4, u32>,
}

pub(super) struct Found {
    pub cid: u32,
    pub server: SocketAddrV4,
}

impl Found {
    pub fn read(header: Header, sender: Ipv4Addr) -> Option<Self> {
        let ip = if let wire::SENDERS_ADDRESS | 0 = header.p1 { sender } else { header.p1.into() };
        let is_answer = header.command == Command::SEARCH && header.count == 0;
        is_answer.then(|| Self { cid: header.p2, server: SocketAddrV4::new(ip, header.data_type) })
    }
}

impl Searcher {
    pub fn bind(config: &ClientConfig) -> io::Result<Self> {
        let local = config.search.iter().all(|address| address.ip().is_loopback());
        let socket =
            UdpSocket::bind((if local { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED }, 0))?;
        socket.set_nonblocking(true)?;
        socket.set_broadcast(true)?;
        Ok(Self {
            socket,
            destinations: config.search.clone(),
            repeater_port: config.repeater_port,
            next_registration: Instant::now(),
            datagram: Vec::new(),
            sequence: 0,
            beacons: HashMap::new(),
        })
    }

    pub fn register(&mut self, now: Instant) {
        if now >= self.next_registration {
            self.next_registration = now + REGISTRATION_PERIOD;
            let mut request = Vec::new();
            Command::REPEATER_REGISTER
                .with(0, Ipv4Addr::LOCALHOST.to_bits())
                .write(&[], &mut request);
            let _ = self.socket.send_to(&request, (Ipv4Addr::LOCALHOST, self.repeater_port));
        }
    }

    /// Adds a search to the datagram, which is sent when full or flushed.
    pub fn ask(&mut self, cid: u32, name: &str) {
        if self.datagram.len() + name.len() + 24 > wire::DATAGRAM {
            self.flush();
        }
        if self.datagram.is_empty() {
            self.sequence = self.sequence.wrapping_add(1);
            Header::version(Some(self.sequence)).write(&[], &mut self.datagram);
        }
        Header::search(cid).write_text(name, &mut self.datagram);
    }

    pub fn flush(&mut self) {
        for destination in self.destinations.iter().filter(|_| !self.datagram.is_empty()) {
            // A search that is lost is repeated.
            let _ = self.socket.send_to(&self.datagram, destination);
        }
        self.datagram.clear();
    }

    /// Reads the datagrams that have come, and says whether a server is new or has restarted.
    pub fn receive(&mut self, scratch: &mut [u8], found: &mut Vec<Found>) -> bool {
        let mut news = false;
        for _ in 0..64 {
            let Ok((length, SocketAddr::V4(from))) = self.socket.recv_from(scratch) else { break };
            for Message { header, .. } in Message::all(&scratch[..length]) {
                found.extend(Found::read(header, *from.ip()));
                if header.command == Command::BEACON && self.beacons.len() < MOST_SERVERS {
                    let server = SocketAddrV4::new(header.p2.into(), header.count as u16);
                    news |=
                        self.beacons.insert(server, header.p1).is_none_or(|last| header.p1 < last);
                }
            }
        }
        news
    }
}
