//! Turns the frames of a capture into a run: the cycle, each node, and what went wrong.
//!
//! Memory does not grow with the number of frames.

mod cycle;
mod nodes;
mod samples;
mod trouble;

use tactum_core::ethernet::MacAddress;
use tactum_core::units::counted;
use tactum_core::{Instant, Nanos};
use tactum_results::{Limitation, Run, Workload};

use crate::wire::{Body, ETHER_TYPE, Kind, Message, NmtState, NodeId, UDP_PORT, WireError};
use cycle::Cycle;
use nodes::Nodes;

const COUNTED: [(Kind, &str); 7] = [
    (Kind::Soc, "soc"),
    (Kind::Preq, "preq"),
    (Kind::Pres, "pres"),
    (Kind::Soa, "soa"),
    (Kind::Asnd, "asnd"),
    (Kind::Ainv, "ainv"),
    (Kind::Amni, "amni"),
];

/// One frame of a capture, without its link layer.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// From 1.
    pub number: u64,
    pub at: Instant,
    pub source: MacAddress,
    pub ether_type: u16,
    pub payload: &'a [u8],
    /// The capture kept only the start of it.
    pub snapped: bool,
}

impl<'a> Frame<'a> {
    /// The POWERLINK message in it, sent directly or over UDP.
    pub fn message(&self) -> Option<&'a [u8]> {
        if self.ether_type == ETHER_TYPE { Some(self.payload) } else { Some(self.udp()?.2) }
    }

    /// The receiver and sender by their IPv4 addresses, and the datagram.
    fn udp(&self) -> Option<(NodeId, NodeId, &'a [u8])> {
        let ip = self.payload.first_chunk::<20>().filter(|_| self.ether_type == 0x0800)?;
        let first_fragment = ip[6] & 0x1f == 0 && ip[7] == 0;
        let udp = self.payload.get(usize::from(ip[0] & 0x0f) * 4..)?;
        let (header, data) =
            udp.split_first_chunk::<8>().filter(|_| ip[9] == 17 && first_fragment)?;
        let word = |at: usize| u16::from_be_bytes([header[at], header[at + 1]]);
        let data = data.get(..usize::from(word(4)).saturating_sub(8)).unwrap_or(data);
        (word(0) == UDP_PORT || word(2) == UDP_PORT).then_some((
            NodeId(ip[19]),
            NodeId(ip[15]),
            data,
        ))
    }
}

/// A frame's place in the capture.
#[derive(Clone, Copy, Debug)]
struct Moment {
    at: Nanos,
    frame: u64,
}

impl Moment {
    fn note(self, run: &mut Run, kind: &str, node: NodeId, text: impl FnOnce() -> String) {
        let subject = || match node {
            NodeId::BROADCAST => "all nodes".into(),
            NodeId::MN => "MN".into(),
            node => format!("node {node}"),
        };
        run.note(self.at, Some(self.frame), kind, || (subject(), text()));
    }
}

/// Follows one network.
pub struct Analyzer {
    run: Run,
    start: Instant,
    latest: Nanos,
    /// The largest unit, in powers of ten, in which every timestamp was whole.
    resolution: Nanos,
    cycle: Cycle,
    nodes: Nodes,
    /// By message type.
    counts: [u64; 16],
    malformed: u64,
    snapped: u64,
    backwards: u64,
}

impl Analyzer {
    /// Times count from `start`. Without a `cycle`, it is taken from the frames.
    pub fn new(start: Instant, cycle: Option<Nanos>) -> Self {
        Self {
            run: Run { workload: Workload::Powerlink, ..Run::default() },
            start,
            latest: Nanos::ZERO,
            resolution: Nanos::from_micros(1),
            cycle: Cycle::new(cycle),
            nodes: Nodes::default(),
            counts: [0; 16],
            malformed: 0,
            snapped: 0,
            backwards: 0,
        }
    }

    /// Frames of other protocols are ignored.
    pub fn add(&mut self, frame: &Frame) {
        let Some(bytes) = frame.message() else { return };
        let now =
            Moment { at: Nanos(frame.at.0.saturating_sub(self.start.0)), frame: frame.number };
        self.backwards += u64::from(now.at < self.latest);
        self.latest = now.at;
        self.run.duration_ns = self.run.duration_ns.max(Some(now.at.0));
        while frame.at.0 % self.resolution.0 != 0 {
            self.resolution = self.resolution / 10;
        }
        let head = Kind::peek(bytes).ok();
        if let Some((kind, ..)) = head {
            self.counts[kind as usize] += 1;
        }
        // Process data is not looked at, so a snapped PReq or PRes is as good as a whole one.
        let mut without_payload = [0; 10];
        let bytes = match (head, bytes.first_chunk::<8>()) {
            (Some((Kind::Preq | Kind::Pres, ..)), Some(header)) if frame.snapped => {
                without_payload[..8].copy_from_slice(header);
                &without_payload
            }
            _ => bytes,
        };
        match (Message::parse(bytes), frame.udp()) {
            (Ok(message), None) => self.follow(now, frame.source, &message),
            (Ok(Message { body: Body::Sdo(sdo), .. }), Some((to, from, _))) => {
                self.nodes.on_udp_sdo(now, from, to, &sdo, &mut self.run);
            }
            (Ok(_), Some(_)) => {}
            (Err(WireError::Truncated { .. }), _) if frame.snapped => self.snapped += 1,
            (Err(error), _) => {
                self.malformed += 1;
                let subject = || head.map_or(frame.source.to_string(), |h| format!("node {}", h.2));
                self.run
                    .note(now.at, Some(now.frame), "malformed", || (subject(), error.to_string()));
            }
        }
    }

    fn follow(&mut self, now: Moment, source: MacAddress, message: &Message) {
        match &message.body {
            Body::Soc(soc) if !self.cycle.on_soc(now, source, soc, &mut self.run) => return,
            Body::Soa(soa) if soa.state == NmtState::PreOperational1 => self.cycle.interrupt(),
            _ => {}
        }
        self.nodes.on_message(now, message, &mut self.run);
    }

    /// `format_resolution` is the finest time that the file could have recorded.
    pub fn finish(self, format_resolution: Nanos) -> Run {
        let mut run = self.run;
        self.cycle.finish(&mut run);
        self.nodes.finish(&mut run);
        run.events.sort_by_key(|event| event.frame);
        for (kind, name) in COUNTED {
            let count = self.counts[kind as usize];
            if count > 0 || !matches!(kind, Kind::Ainv | Kind::Amni) {
                run.set_counter(name, count);
            }
        }
        run.set_counter("malformed", self.malformed);
        let resolution = self.resolution.max(format_resolution);
        run.settings.insert("timestamp_resolution_ns".into(), resolution.0.into());
        limit(
            &mut run,
            format!(
                "times are the capture's own, in steps of {resolution}; those taken in software \
                 include the delays of the capturing host"
            ),
            "to judge single microseconds, capture with hardware timestamps",
        );
        if self.snapped > 0 {
            let cause = format!("{} were not captured whole", counted(self.snapped, "frame"));
            limit(&mut run, cause, "capture whole frames, as with `tcpdump -s 0`");
        }
        if self.backwards > 0 {
            let cause = format!("the timestamps go backwards {}", counted(self.backwards, "time"));
            limit(&mut run, cause, "sort the file with `reordercap`, unless a clock was set");
        }
        run
    }
}

fn limit(run: &mut Run, cause: String, fix: &str) {
    run.limitations.push(Limitation { cause, fix: fix.into() });
}

#[cfg(test)]
mod tests;
