//! The settings of one traffic class.

use std::path::PathBuf;

use tactum_core::Nanos;
use tactum_core::ethernet::MacAddress;

use super::{Kind, Placement, Security};

/// One active traffic class. Settings that its kind cannot use keep their defaults.
#[derive(Clone, Debug, PartialEq)]
pub struct Class {
    pub kind: Kind,
    /// What output calls it: the kind's name, or `GenericL2Name`. Unique in a scenario.
    pub name: String,
    /// Per cycle, or per burst for a burst class. At least 1.
    pub frames_per_cycle: u32,
    /// With VLAN tag and without FCS; for UDP the payload alone.
    pub frame_length: usize,
    pub pattern: Vec<u8>,
    pub vid: u16,
    pub pcp: u8,
    pub interface: String,
    /// Unused by UDP classes, which have `udp`.
    pub destination: MacAddress,
    pub udp: Udp,
    /// Zero for a class that is sent every cycle.
    pub burst_period: Nanos,
    pub rx_queue: u32,
    pub tx_queue: u32,
    pub socket_priority: u8,
    pub threads: Threads,
    pub ignore_rx_errors: bool,
    pub xdp: Xdp,
    /// `TxTimeEnabled`
    pub launch_time: bool,
    /// `TxTimeOffsetNS`
    pub launch_offset: Nanos,
    /// `TxTimeStampEnabled`
    pub hardware_tx_stamps: bool,
    pub security: Security,
    /// GenericL2 only.
    pub ether_type: u16,
    /// GenericL2 only.
    pub protocol: Protocol,
    pub workload: Workload,
}

/// The addresses are IPv4, IPv6 or host names. One port serves both ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Udp {
    pub source: String,
    pub destination: String,
    pub port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threads {
    pub tx: Placement,
    pub rx: Placement,
}

/// The modes mean nothing unless `enabled`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Xdp {
    pub enabled: bool,
    /// `XdpSkbMode`: attach in generic mode.
    pub generic: bool,
    pub zero_copy: bool,
    pub need_wakeup: bool,
    pub busy_poll: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    L2,
    EtherCat,
}

/// Work that a shared object does after each receive pass. When `enabled` in a loaded scenario,
/// `file` and `function` are set and `cpus` is not empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Workload {
    pub enabled: bool,
    pub file: Option<PathBuf>,
    pub function: Option<String>,
    pub arguments: Option<String>,
    pub setup_function: Option<String>,
    pub setup_arguments: Option<String>,
    pub teardown_function: Option<String>,
    pub prewarm: bool,
    pub skip_count: u64,
    /// One thread for each entry.
    pub cpus: Vec<usize>,
    pub priority: u8,
}

impl Workload {
    pub const MAX_THREADS: usize = 32;
}

impl Class {
    pub const MAX_FRAME_LENGTH: usize = 4096;

    /// A class with RTC-Testbench's defaults.
    pub fn new(kind: Kind) -> Self {
        let (vid, pcp, frame_length, burst_ms, queue, socket_priority, priority, cpu) = match kind {
            Kind::TsnHigh => (257, 6, 128, 0, 0, 7, 98, 0),
            Kind::TsnLow => (258, 5, 128, 0, 1, 6, 97, 1),
            Kind::Rtc => (0, 4, 128, 0, 2, 5, 96, 2),
            Kind::Rta => (0, 3, 200, 200, 3, 4, 95, 3),
            Kind::Dcp => (0, 2, 200, 2000, 3, 3, 94, 4),
            Kind::Lldp => (0, 0, 200, 5000, 3, 3, 93, 5),
            Kind::UdpHigh => (0, 0, 1400, 1000, 3, 3, 92, 6),
            Kind::UdpLow => (0, 0, 1400, 1000, 3, 3, 91, 5),
            Kind::GenericL2 => (100, 6, 128, 0, 0, 1, 90, 0),
        };
        let thread = Placement { priority, cpu };
        Self {
            kind,
            name: kind.name().into(),
            frames_per_cycle: 1,
            frame_length,
            pattern: b"Payload! :-)".into(),
            vid,
            pcp,
            interface: "enp3s0".into(),
            destination: MacAddress(match kind {
                Kind::Dcp => [0x01, 0x0e, 0xcf, 0x00, 0x00, 0x00],
                Kind::Lldp => [0x01, 0x80, 0xc2, 0x00, 0x00, 0x0e],
                _ => [0xa8, 0x74, 0x1d, 0x9d, 0x98, 0xd8],
            }),
            udp: Udp {
                source: "192.168.1.1".into(),
                destination: "192.168.1.2".into(),
                port: 6666,
            },
            burst_period: Nanos::from_millis(burst_ms),
            rx_queue: queue,
            tx_queue: queue,
            socket_priority,
            threads: Threads { tx: thread, rx: thread },
            ignore_rx_errors: false,
            xdp: Xdp {
                enabled: kind.can_secure(),
                generic: false,
                zero_copy: matches!(kind, Kind::TsnHigh | Kind::TsnLow | Kind::Rtc),
                need_wakeup: true,
                busy_poll: false,
            },
            launch_time: false,
            launch_offset: Nanos::ZERO,
            hardware_tx_stamps: false,
            security: Security::default(),
            ether_type: 0xb62c,
            protocol: Protocol::L2,
            workload: Workload { priority: 80, ..Workload::default() },
        }
    }

    pub fn is_ethercat(&self) -> bool {
        self.kind == Kind::GenericL2 && self.protocol == Protocol::EtherCat
    }

    /// Whether `vid` and `pcp` go into its frames.
    pub fn is_tagged(&self) -> bool {
        !(self.kind.is_udp() || self.kind == Kind::Lldp || self.is_ethercat())
    }

    /// The bytes of `frame_length` that headers and the authentication tag take.
    pub fn overhead(&self) -> usize {
        match self.kind {
            Kind::UdpHigh | Kind::UdpLow => 16,
            Kind::Lldp => 30,
            Kind::GenericL2 => 34,
            _ if self.security.is_on() => 60,
            Kind::TsnHigh | Kind::TsnLow | Kind::Rtc | Kind::Rta | Kind::Dcp => 36,
        }
    }
}
