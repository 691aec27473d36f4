//! Captures of other stacks, and the SDO transfers in them.

use std::fs::File;

use tactum_core::Instant;
use tactum_powerlink::wire::*;
use tactum_sim::capture::Reader;

pub struct Frame {
    /// As Wireshark counts.
    pub number: u64,
    pub at: Instant,
    pub bytes: Vec<u8>,
}

impl Frame {
    pub fn message(&self) -> Option<Message<'_>> {
        Message::parse_frame(&self.bytes).ok().map(|(_, message)| message)
    }
}

pub fn capture(name: &str) -> Option<Vec<Frame>> {
    let file = File::open(tactum_testkit::samples("powerlink")?.join(name)).unwrap();
    let (mut reader, mut frames) = (Reader::new(file).unwrap(), Vec::new());
    while let Some(packet) = reader.next_packet().unwrap() {
        frames.push(Frame { number: packet.number, at: packet.at, bytes: packet.data.to_vec() });
    }
    Some(frames)
}

/// A request or a response, with its segments joined.
#[derive(Clone, Debug, PartialEq)]
pub struct Whole {
    pub id: SdoCommandId,
    pub abort: bool,
    pub data: Vec<u8>,
}

/// Follows one direction of a connection on a wire that loses nothing.
#[derive(Default)]
pub struct Follower {
    last: u8,
    data: Vec<u8>,
}

impl Follower {
    pub fn follow(&mut self, sdo: &Sdo) -> Option<Whole> {
        if sdo.sequence.scon == Connection::Initialising {
            self.last = sdo.sequence.sent;
        }
        let command = sdo.command.filter(|_| sdo.sequence.sent == (self.last + 1) % 64)?;
        self.last = sdo.sequence.sent;
        self.data.extend(command.split_total().unwrap().1);
        matches!(command.segmentation, Segmentation::Expedited | Segmentation::Last).then(|| {
            Whole { id: command.id, abort: command.abort, data: std::mem::take(&mut self.data) }
        })
    }
}

pub struct Transfer {
    /// Of the response's last frame.
    pub number: u64,
    pub request: Whole,
    pub response: Whole,
}

/// What the managing node asked of one node.
pub fn transfers(frames: &[Frame], id: NodeId) -> Vec<Transfer> {
    let (mut requests, mut responses) = (Follower::default(), Follower::default());
    let (mut request, mut all) = (None, Vec::new());
    for frame in frames {
        let Some(Message { to, from, body: Body::Sdo(sdo) }) = frame.message() else { continue };
        if to == id {
            request = requests.follow(&sdo).or(request);
        } else if from == id
            && let Some(response) = responses.follow(&sdo)
            && let Some(request) = request.take()
        {
            all.push(Transfer { number: frame.number, request, response });
        }
    }
    all
}
