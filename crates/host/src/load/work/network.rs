//! Floods the virtual wire in both directions, or the one peer that the user named.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use tactum_net::{VirtualWire, WireConfig, WireEnd};
use tactum_sys::socket::{self, SocketKind};

use super::{Board, Failure, Job, cannot, in_threads, limitation, pin};
use crate::load::peer::{Peer, udp_to};

/// Payloads for a frame near the shortest, and for one near the longest that needs no fragments.
const SIZES: [usize; 2] = [18, 1400];
const BATCH: usize = 16;
/// Echo requests in flight.
const WINDOW: usize = 32;
const ECHO_LEN: usize = 64;
const RESEND_AFTER: Duration = Duration::from_millis(10);
const SILENCE_LIMIT: Duration = Duration::from_secs(5);

pub(super) fn flood_wire(job: &Job, board: &Board) -> Failure {
    let wire = VirtualWire::create(&WireConfig::default())
        .map_err(|refusal| limitation(refusal.cause, refusal.fix))?;
    let flows = (0..job.cpus.len().clamp(2, 64))
        .map(|number| flow(&wire.ends[number % 2], &wire.ends[1 - number % 2]))
        .collect::<io::Result<Vec<_>>>()
        .map_err(cannot("open sockets on the virtual wire"))?;
    in_threads(board, 2 * flows.len(), |number| {
        // A receiver sits on the CPU after its sender's, so that each wake-up crosses CPUs.
        pin(job, number.div_ceil(2))?;
        let (sender, receiver) = &flows[number / 2];
        let outcome = if number % 2 == 0 { send(sender, || ()) } else { receive(receiver, board) };
        outcome.map_err(cannot("use the virtual wire"))
    })
}

fn flow(from: &WireEnd, to: &WireEnd) -> io::Result<(UdpSocket, UdpSocket)> {
    let (sender, receiver) = (from.udp(0)?, to.udp(0)?);
    sender.connect(receiver.local_addr()?)?;
    Ok((sender, receiver))
}

fn send(socket: &UdpSocket, on_sent: impl Fn()) -> io::Result<Infallible> {
    let payload = [0; SIZES[1]];
    loop {
        for size in SIZES {
            match socket.send(&payload[..size]) {
                Ok(_) => on_sent(),
                // A closed port loads the network no less.
                Err(error) if error.kind() == ErrorKind::ConnectionRefused => {}
                Err(error) if socket::is_congestion(&error) => {}
                Err(error) => return Err(error),
            }
        }
    }
}

fn receive(socket: &UdpSocket, board: &Board) -> io::Result<Infallible> {
    let mut packet = [0; SIZES[1]];
    loop {
        for _ in 0..BATCH {
            socket.recv(&mut packet)?;
        }
        board.add(BATCH as u64);
    }
}

pub(super) fn flood_peer(peer: &Peer, board: &Board) -> Failure {
    let unreachable = |error| {
        let fix = "check the name, the cable and the route; if the peer does not answer `ping`, \
                   name a UDP port as in network:HOST:9";
        limitation(format!("cannot reach {peer}: {error}"), fix)
    };
    let address = peer.resolve().map_err(unreachable)?;
    peer.check_address(address.ip())
        .map_err(|error| limitation(format!("{} {}", address.ip(), error.cause), error.fix))?;
    board.set_started();
    if peer.port.is_some() {
        return udp_to(address).and_then(|udp| send(&udp, || board.add(1))).map_err(unreachable);
    }
    let open = |raw| SocketKind::icmp(address.is_ipv6(), raw).open().map(|fd| (fd.into(), raw));
    let (socket, raw) = open(false).or_else(|_| open(true)).map_err(|error| {
        let fix = "run as root, put your group in the sysctl `net.ipv4.ping_group_range`, \
                   or name a UDP port as in network:HOST:9";
        limitation(format!("cannot send echo requests: {error}"), fix)
    })?;
    ping(&socket, raw, address, board).map_err(unreachable)
}

/// Each reply releases the next request, so the flood goes as fast as the peer answers.
fn ping(socket: &UdpSocket, raw: bool, peer: SocketAddr, board: &Board) -> io::Result<Infallible> {
    let (request_type, reply_type) = if peer.is_ipv6() { (128, 129) } else { (8, 0) };
    // With nothing but the type set, the checksum is that word's complement.
    let mut request = [0; ECHO_LEN];
    request[..4].copy_from_slice(&[request_type, 0, !request_type, 0xff]);
    socket.connect(peer)?;
    socket.set_read_timeout(Some(RESEND_AFTER))?;
    let (mut packet, mut due, mut answered) = ([0; 2 * ECHO_LEN], WINDOW, Instant::now());
    loop {
        for _ in 0..std::mem::take(&mut due) {
            match socket.send(&request) {
                Err(error) if !socket::is_congestion(&error) => return Err(error),
                _ => {}
            }
        }
        match socket.recv(&mut packet) {
            Ok(_) => {
                // A raw IPv4 socket delivers the IP header too.
                let header =
                    if raw && peer.is_ipv4() { usize::from(packet[0] & 0xf) * 4 } else { 0 };
                if packet[header] == reply_type {
                    (due, answered) = (1, Instant::now());
                    board.add(1);
                }
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            Err(_) if answered.elapsed() < SILENCE_LIMIT => due = WINDOW,
            Err(_) => return Err(io::Error::other("it does not answer echo requests")),
        }
    }
}
