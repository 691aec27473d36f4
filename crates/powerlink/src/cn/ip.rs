//! Just enough IPv4 for a node without a TAP device: ARP, ping and SDO over UDP.

use std::net::Ipv4Addr;

use tactum_core::ethernet::{HEADER_LEN, Header, MIN_FRAME_LEN, MacAddress};

use crate::wire::UDP_PORT;

const IPV4: u16 = 0x0800;
const ARP: u16 = 0x0806;
const ICMP: u8 = 1;
const UDP: u8 = 17;
const IP_LEN: usize = 20;
const UDP_LEN: usize = 8;
/// Ethernet and IPv4 with the lengths of their addresses, then the operation.
const ARP_REQUEST: [u8; 8] = [0, 1, 8, 0, 6, 4, 0, 1];
const ARP_REPLY: [u8; 8] = [0, 1, 8, 0, 6, 4, 0, 2];
const ECHO_REQUEST: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Host {
    pub mac: MacAddress,
    pub ip: Ipv4Addr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct UdpPeer {
    host: Host,
    port: u16,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Packet<'a> {
    ArpRequest {
        from: Host,
    },
    /// `body` follows the ICMP checksum.
    Ping {
        from: Host,
        body: &'a [u8],
    },
    Sdo {
        from: UdpPeer,
        datagram: &'a [u8],
    },
}

impl<'a> Packet<'a> {
    /// With the address that it is for. Fragments and damaged headers give nothing.
    pub fn parse(header: &Header, bytes: &'a [u8]) -> Option<(Ipv4Addr, Self)> {
        let address = |at: usize| bytes.get(at..)?.first_chunk::<4>().map(|&ip| Ipv4Addr::from(ip));
        if header.ether_type == ARP && bytes.starts_with(&ARP_REQUEST) {
            let from = Host { mac: MacAddress(*bytes[8..].first_chunk()?), ip: address(14)? };
            return Some((address(24)?, Self::ArpRequest { from }));
        }
        let head = bytes.get(..usize::from(bytes.first()? & 0xf) * 4)?;
        let is_ip = header.ether_type == IPV4 && head.len() >= IP_LEN && head[0] >> 4 == 4;
        if !is_ip || checksum(0, head) != 0 || word(head, 6)? & 0x3fff != 0 {
            return None;
        }
        let from = Host { mac: header.source, ip: address(12)? };
        let payload = bytes.get(head.len()..word(head, 2)?.into())?;
        let packet = match head[9] {
            ICMP if payload.first() == Some(&ECHO_REQUEST) && checksum(0, payload) == 0 => {
                Self::Ping { from, body: payload.get(4..)? }
            }
            // The UDP checksum is not checked: on a virtual wire the kernel leaves it unfinished.
            UDP if word(payload, 2)? == UDP_PORT => Self::Sdo {
                from: UdpPeer { host: from, port: word(payload, 0)? },
                datagram: payload.get(UDP_LEN..word(payload, 4)?.into())?,
            },
            _ => return None,
        };
        Some((address(16)?, packet))
    }

    /// Answers ARP and ping, and returns the frame's length.
    pub fn write_reply(&self, own: Host, frame: &mut [u8]) -> Option<usize> {
        match *self {
            Self::ArpRequest { from } => {
                let arp = ethernet(own, from, ARP, frame)?.get_mut(..28)?;
                arp[..8].copy_from_slice(&ARP_REPLY);
                for (room, host) in arp[8..].chunks_mut(10).zip([own, from]) {
                    room[..6].copy_from_slice(&host.mac.0);
                    room[6..].copy_from_slice(&host.ip.octets());
                }
                Some(MIN_FRAME_LEN)
            }
            Self::Ping { from, body } => write_ip(own, from, ICMP, frame, |room| {
                let reply = room.get_mut(..4 + body.len())?;
                reply[4..].copy_from_slice(body);
                let sum = checksum(0, reply);
                reply[2..4].copy_from_slice(&sum.to_be_bytes());
                Some(reply.len())
            }),
            Self::Sdo { .. } => None,
        }
    }
}

/// `fill` writes the payload and returns its length. The result is the frame's length.
pub(super) fn write_udp(
    own: Host,
    to: UdpPeer,
    frame: &mut [u8],
    fill: impl FnOnce(&mut [u8]) -> Option<usize>,
) -> Option<usize> {
    write_ip(own, to.host, UDP, frame, |room| {
        let len = UDP_LEN + fill(room.get_mut(UDP_LEN..)?)?;
        room[..6]
            .copy_from_slice([UDP_PORT, to.port, len as u16].map(u16::to_be_bytes).as_flattened());
        let addresses = [own.ip, to.host.ip].map(|ip| ip.octets());
        let pseudo_header = sum(addresses.as_flattened()) + u32::from(UDP) + len as u32;
        let sum = match checksum(pseudo_header, &room[..len]) {
            0 => u16::MAX,
            sum => sum,
        };
        room[6..UDP_LEN].copy_from_slice(&sum.to_be_bytes());
        Some(len)
    })
}

fn write_ip(
    own: Host,
    to: Host,
    protocol: u8,
    frame: &mut [u8],
    fill: impl FnOnce(&mut [u8]) -> Option<usize>,
) -> Option<usize> {
    let (head, room) = ethernet(own, to, IPV4, frame)?.split_at_mut_checked(IP_LEN)?;
    let len = IP_LEN + fill(room)?;
    let [high, low] = (len as u16).to_be_bytes();
    let (dont_fragment, time_to_live) = (0x40, 64);
    head[..10].copy_from_slice(&[
        0x45,
        0,
        high,
        low,
        0,
        0,
        dont_fragment,
        0,
        time_to_live,
        protocol,
    ]);
    head[12..].copy_from_slice([own.ip.octets(), to.ip.octets()].as_flattened());
    let sum = checksum(0, head);
    head[10..12].copy_from_slice(&sum.to_be_bytes());
    Some((HEADER_LEN + len).max(MIN_FRAME_LEN))
}

/// Zeroes a shortest frame, which holds all headers, and returns what follows Ethernet's.
fn ethernet(own: Host, to: Host, ether_type: u16, frame: &mut [u8]) -> Option<&mut [u8]> {
    frame.get_mut(..MIN_FRAME_LEN)?.fill(0);
    Header { destination: to.mac, source: own.mac, tag: None, ether_type }.write(frame)
}

fn word(bytes: &[u8], at: usize) -> Option<u16> {
    bytes.get(at..)?.first_chunk().map(|&word| u16::from_be_bytes(word))
}

fn sum(bytes: &[u8]) -> u32 {
    bytes
        .chunks(2)
        .map(|pair| u32::from(pair[0]) << 8 | u32::from(*pair.get(1).unwrap_or(&0)))
        .sum()
}

/// RFC 1071. It is zero over bytes that hold their own checksum.
fn checksum(start: u32, bytes: &[u8]) -> u16 {
    let fold = |sum: u32| (sum & 0xffff) + (sum >> 16);
    !(fold(fold(start + sum(bytes))) as u16)
}
