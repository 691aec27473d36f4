//! A station's port.

use std::ops::Range;
use std::os::unix::net::UnixDatagram;

use tactum_core::Instant;
use tactum_core::port::StampKind;
use tactum_net::{Capture, Interface, OpenError, PacketPort, PortConfig, SocketPort};
use tactum_powerlink::station::Station;
use tactum_powerlink::wire::{Kind, MAX_FRAME_LEN};
use tactum_sys::clock::Clock;

use super::tap::TapEnd;

/// Frames that are taken from the port before the station sees them.
const HANDFUL: usize = 16;
/// Frames that can wait in the port beyond two for each node. A controlled node that stalls is sent
/// cycle after cycle, whereas a managing node only gets what it has asked for.
const SPARE_OF_CONTROLLED: usize = 512;
const SPARE_OF_MANAGING: usize = 256;
/// What can wait for the disk.
const CAPTURE_BUFFER: usize = 4 << 20;

pub struct Link {
    pub(super) port: Box<dyn SocketPort>,
    pub(super) clock: Clock,
    pub(super) tap: Option<TapEnd>,
    /// A station answers into the port, so it cannot read a frame while the port lends it.
    bytes: Vec<u8>,
    frames: Vec<(Instant, Range<usize>)>,
    backlog: usize,
    _claim: Option<UnixDatagram>,
}

impl Link {
    /// For a station that serves `nodes` controlled nodes, or is that many.
    pub fn open(
        interface: &Interface,
        nodes: usize,
        clock: Clock,
        capture: Option<&Capture>,
    ) -> Result<Self, OpenError> {
        Self::with_spare(interface, nodes, SPARE_OF_CONTROLLED, clock, capture)
    }

    fn with_spare(
        interface: &Interface,
        nodes: usize,
        spare: usize,
        clock: Clock,
        capture: Option<&Capture>,
    ) -> Result<Self, OpenError> {
        let groups = [Kind::Soc, Kind::Pres, Kind::Soa, Kind::Asnd, Kind::Amni];
        let config = PortConfig {
            clock,
            max_frame_len: MAX_FRAME_LEN.min(interface.max_frame_len()),
            batch: nodes + 4 * HANDFUL,
            backlog: spare + 2 * nodes,
            transmit_stamps: StampKind::Hardware,
            addresses: groups.map(Kind::multicast).into(),
            ..PortConfig::default()
        };
        let port = Box::new(PacketPort::open(interface, &config)?);
        Ok(Self {
            port: match capture {
                Some(capture) => Box::new(capture.wrap(port, CAPTURE_BUFFER)),
                None => port,
            },
            clock,
            tap: None,
            bytes: Vec::with_capacity(HANDFUL * MAX_FRAME_LEN),
            frames: Vec::with_capacity(HANDFUL),
            backlog: config.backlog,
            _claim: None,
        })
    }

    /// For a managing node. It is refused while another uses the same interface.
    pub fn open_managing(
        interface: &Interface,
        nodes: usize,
        clock: Clock,
        capture: Option<&Capture>,
    ) -> Result<Self, String> {
        let link = Self::with_spare(interface, nodes, SPARE_OF_MANAGING, clock, capture)
            .map_err(|error| error.to_string())?;
        Ok(Self { _claim: super::claim::claim(interface)?, ..link })
    }

    /// Gives the station the waiting frames, but no more than the port holds, so that a flood
    /// cannot hold up the cycle. Each answer leaves at once.
    #[inline]
    pub(super) fn deliver<S: Station>(
        &mut self,
        station: &mut S,
        mut before: impl FnMut(&mut S, Instant, &[u8]),
    ) {
        for _ in 0..self.backlog.div_ceil(HANDFUL) {
            let Self { port, bytes, frames, .. } = self;
            bytes.clear();
            let taken = port.receive(HANDFUL, &mut |received| {
                let start = bytes.len();
                bytes.extend_from_slice(received.frame);
                frames.push((received.stamp.at, start..bytes.len()));
            });
            for (at, range) in frames.drain(..) {
                before(station, at, &bytes[range.clone()]);
                station.on_frame(at, &bytes[range], &mut **port);
                // The port counts what it could not send.
                let _ = port.flush();
            }
            if taken != Ok(HANDFUL) {
                break;
            }
        }
    }

    #[inline]
    pub(super) fn flush(&mut self) {
        let _ = self.port.flush();
    }
}
