//! What every port on a socket is told when it opens.

use tactum_core::Nanos;
use tactum_core::ethernet::{HEADER_LEN, MacAddress};
use tactum_core::port::{Filter, StampKind};
use tactum_sys::clock::Clock;

use super::{Obstacle, OpenError};
use crate::Interface;

/// A stall of 100 ms, and the catching up after it.
const STALL: Nanos = Nanos::from_millis(125);
const MAX_BATCH: usize = 1 << 14;
const MAX_BACKLOG: usize = 1 << 18;
const MAX_FRAME_LEN: usize = 1 << 16;
const MAX_RULES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortConfig {
    pub filter: Filter,
    /// Of timestamps and launch times.
    pub clock: Clock,
    /// In either direction. The shorter it is, the less memory the backlog takes.
    pub max_frame_len: usize,
    /// Frames in one flush.
    pub batch: usize,
    /// Frames that can wait to be received.
    pub backlog: usize,
    /// The best kind wanted. Each timestamp says what it really is.
    pub receive_stamps: StampKind,
    pub transmit_stamps: StampKind,
    pub launch_time: bool,
    /// Multicast or further unicast addresses that the card is to accept.
    pub addresses: Vec<MacAddress>,
    pub promiscuous: bool,
    /// AF_PACKET only: skips gates, priorities, launch times and capture by other programs.
    pub bypass_qdisc: bool,
}

impl Default for PortConfig {
    fn default() -> Self {
        Self {
            filter: Filter::All,
            clock: Clock::default(),
            max_frame_len: 1518,
            batch: 64,
            backlog: 256,
            receive_stamps: StampKind::Kernel,
            transmit_stamps: StampKind::Kernel,
            launch_time: false,
            addresses: Vec::new(),
            promiscuous: false,
            bypass_qdisc: false,
        }
    }
}

impl PortConfig {
    /// Sized to send `frames` in each cycle, and to lose none of as many incoming ones while
    /// the receiver stalls for 100 ms.
    pub fn for_traffic(frames: usize, max_frame_len: usize, cycle: Nanos) -> Self {
        let cycles = (STALL.0 / cycle.0.max(1)) as usize + 2;
        let backlog = frames.saturating_mul(cycles).clamp(64, MAX_BACKLOG);
        Self { max_frame_len, batch: frames.max(1), backlog, ..Self::default() }
    }

    pub(super) fn validate(&self) -> Result<(), OpenError> {
        let rules = if let Filter::AnyOf(rules) = &self.filter { rules.len() } else { 0 };
        for (what, value, range) in [
            ("frames in a batch", self.batch, 1..=MAX_BATCH),
            ("waiting frames", self.backlog, 1..=MAX_BACKLOG),
            ("bytes in a frame", self.max_frame_len, HEADER_LEN..=MAX_FRAME_LEN),
            ("filter rules", rules, 0..=MAX_RULES),
        ] {
            if !range.contains(&value) {
                let cause = format!("a port cannot be made for {value} {what}");
                let fix = format!("use {} to {}", range.start(), range.end());
                return Err(OpenError::new(Obstacle::Invalid, cause, fix));
            }
        }
        Ok(())
    }

    pub(super) fn validate_on(&self, interface: &Interface) -> Result<(), OpenError> {
        self.validate()?;
        let (name, len, max) = (interface.name(), self.max_frame_len, interface.max_frame_len());
        if len <= max {
            return Ok(());
        }
        let mtu = interface.mtu() as usize + len - max;
        Err(OpenError::new(
            Obstacle::Unsupported,
            format!("{name} takes frames of up to {max} bytes, not {len}"),
            format!("use shorter frames, or `sudo ip link set {name} mtu {mtu}`"),
        ))
    }
}
