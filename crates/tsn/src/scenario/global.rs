//! The settings that hold for a whole process.

use std::fmt;
use std::path::PathBuf;

use tactum_core::Nanos;
use tactum_core::ethernet::MacAddress;

use super::Class;

/// One end's settings. `Default` gives RTC-Testbench's defaults and no class.
#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    pub clock: ClockId,
    pub cycle: Nanos,
    /// The origin of the cycle grid on `clock`, if the file names one.
    pub start_time: Option<Nanos>,
    /// Shifts every wake-up.
    pub start_offset: Nanos,
    pub tx_offset: Nanos,
    pub rx_offset: Nanos,
    /// Only shown: the filter is built from the classes.
    pub xdp_program: String,
    pub log: Log,
    /// The period of the log line and the exports.
    pub stats_interval: Nanos,
    pub histogram: HistogramFile,
    pub mqtt: MqttExport,
    pub json: JsonExport,
    pub debug: Debugging,
    /// The active classes in the order of sending. Combined files may bring a kind several times.
    pub classes: Vec<Class>,
}

/// Which end runs a scenario. The command decides that, never the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Reference,
    Mirror,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClockId {
    Tai,
    Monotonic,
    Realtime,
    /// 0 to 7; the kernel's clock id is 16 more.
    Aux(u8),
}

/// A thread's SCHED_FIFO priority and CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub priority: u8,
    pub cpu: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Log {
    pub file: PathBuf,
    pub level: LogLevel,
    pub thread: Placement,
}

/// A line is logged if its level is at least the scenario's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    Debug,
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HistogramFile {
    pub enabled: bool,
    pub file: PathBuf,
    pub minimum: Nanos,
    /// Excluded from the range.
    pub maximum: Nanos,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MqttExport {
    pub enabled: bool,
    pub host: String,
    pub port: u16,
    pub keep_alive_secs: u16,
    pub measurement: String,
    pub thread: Placement,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonExport {
    pub enabled: bool,
    pub host: String,
    pub port: u16,
    pub measurement: String,
    pub thread: Placement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Debugging {
    pub stop_trace_on_outlier: bool,
    pub stop_trace_on_error: bool,
    /// The first frame of each burst goes to `monitor_destination`, to trigger an oscilloscope.
    pub monitor_mode: bool,
    pub monitor_destination: MacAddress,
}

impl Default for Scenario {
    fn default() -> Self {
        let thread = Placement { priority: 1, cpu: 0 };
        Self {
            clock: ClockId::Tai,
            cycle: Nanos::from_millis(1),
            start_time: None,
            start_offset: Nanos::ZERO,
            tx_offset: Nanos::from_micros(800),
            rx_offset: Nanos::from_micros(300),
            xdp_program: "xdp_kern_profinet_vid100.o".into(),
            log: Log { file: "reference.log".into(), level: LogLevel::Info, thread },
            stats_interval: Nanos::from_secs(1),
            histogram: HistogramFile {
                enabled: false,
                file: "histogram.txt".into(),
                minimum: Nanos::from_millis(1),
                maximum: Nanos::from_millis(10),
            },
            mqtt: MqttExport {
                enabled: false,
                host: "127.0.0.1".into(),
                port: 1883,
                keep_alive_secs: 60,
                measurement: "reference".into(),
                thread,
            },
            json: JsonExport {
                enabled: false,
                host: "localhost".into(),
                port: 58415,
                measurement: "reference".into(),
                thread,
            },
            debug: Debugging {
                stop_trace_on_outlier: false,
                stop_trace_on_error: false,
                monitor_mode: false,
                monitor_destination: MacAddress([0x44; 6]),
            },
            classes: Vec::new(),
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Reference => "reference",
            Self::Mirror => "mirror",
        })
    }
}

impl fmt::Display for ClockId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tai => f.write_str("CLOCK_TAI"),
            Self::Monotonic => f.write_str("CLOCK_MONOTONIC"),
            Self::Realtime => f.write_str("CLOCK_REALTIME"),
            Self::Aux(index) => write!(f, "CLOCK_AUX{index}"),
        }
    }
}
