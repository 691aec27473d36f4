//! The messages in a capture.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use tactum_epics::ca::wire::Message;
use tactum_sim::capture::Reader;

use super::raw::Answer;

pub struct Captured {
    #[allow(dead_code, reason = "for the replay in the tests of the command")]
    pub tcp: bool,
    pub ports: [u16; 2],
    pub message: Answer,
}

/// In the order in which they were complete. Each must also encode to the bytes that it came from.
pub fn messages(capture: &Path) -> Vec<Captured> {
    let mut reader = Reader::new(std::fs::File::open(capture).unwrap()).unwrap();
    let (mut flows, mut all) = (HashMap::<_, Vec<u8>>::new(), Vec::new());
    let mut segments = HashSet::new();
    while let Some(packet) = reader.next_packet().unwrap() {
        let ip = packet.link().unwrap().payload;
        // ICMP, about a port that nobody had open.
        if ip[9] == 1 {
            continue;
        }
        let (tcp, segment) = (ip[9] == 6, &ip[usize::from(ip[0] & 15) * 4..]);
        let ports = [0, 2].map(|at| u16::from_be_bytes([segment[at], segment[at + 1]]));
        let data = &segment[if tcp { usize::from(segment[12] >> 4) * 4 } else { 8 }..];
        let is_resent = tcp && !segments.insert((ports, segment[4..8].to_vec(), data.len()));
        let flow = flows.entry((tcp, ports)).or_default();
        flow.extend(if is_resent { &[] } else { data });
        while let Some((Message { header, payload }, rest)) =
            Message::split(flow, usize::MAX).unwrap()
        {
            let mut again = Vec::new();
            header.write(payload, &mut again);
            assert_eq!(again, flow[..flow.len() - rest.len()]);
            all.push(Captured { tcp, ports, message: Answer { header, payload: payload.into() } });
            flow.drain(..again.len());
        }
    }
    assert!(flows.values().all(Vec::is_empty), "{capture:?} leaves bytes over");
    all
}
