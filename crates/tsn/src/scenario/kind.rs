//! The nine kinds of traffic and what each can do.

use std::fmt;

/// A kind of traffic class. The order is the order of sending, highest priority first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    TsnHigh,
    TsnLow,
    Rtc,
    Rta,
    Dcp,
    Lldp,
    UdpHigh,
    UdpLow,
    GenericL2,
}

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::TsnHigh,
        Self::TsnLow,
        Self::Rtc,
        Self::Rta,
        Self::Dcp,
        Self::Lldp,
        Self::UdpHigh,
        Self::UdpLow,
        Self::GenericL2,
    ];

    /// The prefix of this kind's keys.
    pub const fn name(self) -> &'static str {
        match self {
            Self::TsnHigh => "TsnHigh",
            Self::TsnLow => "TsnLow",
            Self::Rtc => "Rtc",
            Self::Rta => "Rta",
            Self::Dcp => "Dcp",
            Self::Lldp => "Lldp",
            Self::UdpHigh => "UdpHigh",
            Self::UdpLow => "UdpLow",
            Self::GenericL2 => "GenericL2",
        }
    }

    /// Sent every cycle and due back within two. The others are sent in bursts.
    pub const fn is_real_time(self) -> bool {
        matches!(self, Self::TsnHigh | Self::TsnLow | Self::Rtc | Self::GenericL2)
    }

    pub const fn is_burst(self) -> bool {
        !self.is_real_time()
    }

    pub const fn is_udp(self) -> bool {
        matches!(self, Self::UdpHigh | Self::UdpLow)
    }

    pub const fn can_secure(self) -> bool {
        matches!(self, Self::TsnHigh | Self::TsnLow | Self::Rtc | Self::Rta)
    }

    pub const fn can_use_xdp(self) -> bool {
        self.can_secure() || matches!(self, Self::GenericL2)
    }

    pub const fn can_set_launch_time(self) -> bool {
        matches!(self, Self::TsnHigh | Self::TsnLow | Self::GenericL2)
    }

    pub const fn can_run_workload(self) -> bool {
        matches!(self, Self::TsnHigh | Self::Rtc | Self::GenericL2)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
