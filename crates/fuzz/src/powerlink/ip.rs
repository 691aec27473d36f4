//! ARP, ping and SDO over UDP, which a controlled node answers by itself.

use tactum_core::ethernet::{HEADER_LEN, MacAddress};
use tactum_core::port::Port;
use tactum_core::{Instant, Nanos};
use tactum_powerlink::cn::{ChainTiming, Config, Group, Node};
use tactum_powerlink::dictionary::{Device, Dictionary};
use tactum_powerlink::station::Station;
use tactum_powerlink::wire::{NodeId, UDP_PORT};
use tactum_sim::{Faults, Hub, SimConfig};

use crate::Seeds;
use crate::input::{framed, frames};

/// Of an IPv4 header without options.
const IP_LEN: usize = 20;

/// Frames to a node that has heard no managing node. With an even tag, a frame's checksums are
/// mended first, which a fuzzer would hardly ever get right.
pub fn powerlink_ip(input: &[u8]) -> bool {
    let config = Config::new(NodeId(1), MacAddress([2, 0, 0, 0, 0, 1]));
    let node = Node::new(config, Dictionary::new(Device::generic(4, 4).into()), ());
    let mut nodes = Group::new(vec![node], ChainTiming::Timed).expect("one node");
    let hub = Hub::new(1, Faults::NONE);
    let mut port = hub.port(&SimConfig { backlog: 1, ..SimConfig::default() });
    let (mut now, mut answers) = (Instant(0), 0);
    for _ in 0..3 {
        nodes.on_time(now, &mut port);
        now = now + Nanos::from_secs(10);
    }
    for (tag, frame) in frames(input) {
        let mut frame = frame.to_vec();
        if tag % 2 == 0 {
            mend_checksums(&mut frame);
        }
        now = now + Nanos::from_millis(i64::from(tag).pow(2));
        nodes.on_frame(now, &frame, &mut port);
        nodes.on_time(now, &mut port);
        port.for_each_queued(&mut |_| answers += 1);
        let _ = port.flush();
    }
    answers > 0
}

fn mend_checksums(frame: &mut [u8]) {
    let Some((ip, payload)) =
        frame.get_mut(HEADER_LEN..).and_then(|it| it.split_at_mut_checked(IP_LEN))
    else {
        return;
    };
    mend(ip, 10);
    // ICMP
    if ip[9] == 1 && payload.len() >= 4 {
        mend(payload, 2);
    }
}

fn mend(bytes: &mut [u8], at: usize) {
    bytes[at..][..2].fill(0);
    let word = |pair: &[u8]| u64::from(pair[0]) << 8 | u64::from(*pair.get(1).unwrap_or(&0));
    let sum = bytes.chunks(2).map(word).sum::<u64>() % 0xffff;
    bytes[at..][..2].copy_from_slice(&(!(sum as u16)).to_be_bytes());
}

pub fn ip_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let (own, node) = ([192, 168, 100, 240], [192, 168, 100, 1]);
    let ethernet = |kind: u8, rest: &[&[u8]]| {
        framed(0, &[&[0xff; 6][..], &[2; 6], &[8, kind], &rest.concat()].concat())
    };
    let ip = |protocol: u8, payload: &[u8]| {
        let len = (IP_LEN + payload.len()) as u8;
        ethernet(0, &[&[0x45, 0, 0, len, 0, 0, 0, 0, 64, protocol, 0, 0], &own, &node, payload])
    };
    let sdo = |rest: &[u8]| {
        let (port, len) = (UDP_PORT.to_be_bytes(), 12 + rest.len() as u8);
        ip(17, &[&port[..], &port, &[0, len, 0, 0], &[6, 0, 0, 5], rest].concat())
    };
    // The connection is opened and confirmed, and then the device's type is read.
    let read = [2, 6, 0, 0, 0, 1, 0, 2, 4, 0, 0, 0, 0, 0x10, 0, 0];
    vec![
        ethernet(6, &[&[0, 1, 8, 0, 6, 4, 0, 1], &[2; 6], &own, &[0; 6], &node]),
        ip(1, &[8, 0, 0, 0, 0, 1, 0, 1, 7]),
        [sdo(&[0, 1, 0, 0]), sdo(&[1, 2, 0, 0]), sdo(&read)].concat(),
    ]
}
