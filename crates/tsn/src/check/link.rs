//! How long traffic occupies a link.

use std::fmt;
use std::str::FromStr;

use tactum_core::ethernet::MIN_FRAME_LEN;
use tactum_core::{Nanos, Share, text};

use crate::scenario::{Class, Scenario};

/// Preamble with start delimiter, FCS and inter-frame gap.
const FRAMING: usize = 8 + 4 + 12;
pub(super) const MTU: usize = 1500;
/// Ethernet header and the tag that a VLAN device may add.
pub(super) const TAGGED_HEADER: usize = 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkSpeed {
    megabits: u32,
}

impl LinkSpeed {
    pub const GIGABIT: Self = Self { megabits: 1000 };

    pub fn from_megabits(megabits: u32) -> Option<Self> {
        (1..=1_000_000).contains(&megabits).then_some(Self { megabits })
    }

    pub fn megabits(self) -> u32 {
        self.megabits
    }

    /// The time that these bytes take, rounded up.
    pub fn time_of(self, bytes: u64) -> Nanos {
        let nanos = bytes.saturating_mul(8000).div_ceil(self.megabits.into());
        Nanos(nanos.try_into().unwrap_or(i64::MAX))
    }
}

impl Default for LinkSpeed {
    fn default() -> Self {
        Self::GIGABIT
    }
}

/// Reads `100M`, `2.5G`, `1 Gbit/s` or `1Gbps`. A bare number is in Mbit/s, as with ethtool.
impl FromStr for LinkSpeed {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let lower = given.trim().to_lowercase();
        let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
        let factor = match unit.trim_end_matches("/s") {
            "" | "m" | "mb" | "mbit" | "mbps" => 1.0,
            "g" | "gb" | "gbit" | "gbps" | "gbe" => 1000.0,
            _ => f64::NAN,
        };
        let megabits = number.trim().parse::<f64>().map_or(0, |n| (n * factor).round() as u32);
        Self::from_megabits(megabits).ok_or_else(|| {
            let given = text::excerpt(given);
            format!("`{given}` is not a link speed\nfix: write it like 100M, 1G or 2.5Gbit/s")
        })
    }
}

impl fmt::Display for LinkSpeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.megabits {
            megabits @ ..1000 => write!(f, "{megabits} Mbit/s"),
            megabits => write!(f, "{} Gbit/s", f64::from(megabits) / 1000.0),
        }
    }
}

/// What one frame takes of the wire, with padding, preamble, FCS and gap. A UDP datagram counts
/// with a VLAN tag, and in fragments if it exceeds the usual MTU.
pub fn wire_bytes(class: &Class) -> u64 {
    let framed = |length: usize| (length.max(MIN_FRAME_LEN) + FRAMING) as u64;
    if !class.kind.is_udp() {
        return framed(class.frame_length);
    }
    let ip_header = if class.udp.destination.contains(':') { 40 } else { 20 };
    let (datagram, room) = (class.frame_length + 8, MTU - ip_header);
    let fragments = (0..datagram).step_by(room).map(|start| room.min(datagram - start));
    fragments.map(|length| framed(TAGGED_HEADER + ip_header + length)).sum()
}

/// How long the frames of one cycle, or of one burst, occupy the link.
pub fn wire_time(class: &Class, speed: LinkSpeed) -> Nanos {
    speed.time_of(wire_bytes(class) * u64::from(class.frames_per_cycle))
}

/// The class's share of the link in the long run, in one direction. Above 1 it cannot be sent.
pub fn utilisation(scenario: &Scenario, class: &Class, speed: LinkSpeed) -> Share {
    let period = class.burst_period.max(scenario.cycle);
    Share(wire_time(class, speed).as_secs_f64() / period.as_secs_f64())
}
