//! Lines of the log file. Each ends in a newline.

use tactum_core::{Instant, text};

use super::{Statistics, Times};
use crate::scenario::{Class, Kind, LogLevel, SecurityMode};

/// `time` is a reading of the scenario's clock.
pub fn log_line(time: Instant, level: LogLevel, message: &str) -> String {
    let level = match level {
        LogLevel::Debug => "DEBUG",
        LogLevel::Info => "INFO",
        LogLevel::Warning => "WARNING",
        LogLevel::Error => "ERROR",
    };
    let (seconds, nanos) = (time.0.div_euclid(1_000_000_000), time.0.rem_euclid(1_000_000_000));
    format!("[{seconds:08}.{nanos:09}]: [{level}]: {}\n", text::printable(message))
}

/// The line of each interval, at level `Info`, with the classes in the order of sending.
pub fn statistics_line<'a>(
    time: Instant,
    classes: impl IntoIterator<Item = (&'a Class, &'a Statistics)>,
) -> String {
    let mut line = String::new();
    for (class, statistics) in classes {
        Fields { line: &mut line, class: &class.name }.all(class, statistics);
    }
    log_line(time, LogLevel::Info, &line)
}

struct Fields<'a> {
    line: &'a mut String,
    class: &'a str,
}

impl Fields<'_> {
    fn all(&mut self, class: &Class, statistics: &Statistics) {
        self.count("Sent", statistics.sent);
        self.count("Received", statistics.received);
        self.times("Rtt", statistics.round_trip.unsigned());
        self.times("Oneway", statistics.one_way.signed());
        for (name, times) in
            [("ProcFirst", &statistics.proc_first), ("ProcBatch", &statistics.proc_batch)]
        {
            if times.count > 0 {
                self.times_and_outliers(name, times);
            }
        }
        if statistics.rx.count > 0 {
            self.times("Rx", statistics.rx.unsigned());
            self.times("RxHw2Xdp", statistics.rx_hw_to_xdp.unsigned());
            self.times("RxXdp2App", statistics.rx_xdp_to_app.unsigned());
        }
        if class.hardware_tx_stamps && (class.xdp.enabled || statistics.tx.count > 0) {
            self.times("Tx", statistics.tx.unsigned());
            self.count("TxHwTimestampMissing", statistics.tx_stamps_missing);
        }
        if class.kind.is_real_time() {
            self.count("RttOutliers", statistics.round_trip.outliers);
            self.count("OnewayOutliers", statistics.one_way.outliers);
        }
        if class.workload.enabled {
            for (name, times) in statistics.named_workloads(class.workload.cpus.len()) {
                self.times_and_outliers(&name, times);
            }
        }
    }

    fn count(&mut self, name: &str, count: u64) {
        *self.line += &format!("{}{name}={count} | ", self.class);
    }

    fn times(&mut self, name: &str, values: [String; 3]) {
        for (part, value) in ["Min", "Max", "Avg"].iter().zip(values) {
            *self.line += &format!("{}{name}{part}={value} [us] | ", self.class);
        }
    }

    fn times_and_outliers(&mut self, name: &str, times: &Times) {
        self.times(name, times.unsigned());
        self.count(&format!("{name}Outliers"), times.outliers);
    }
}

/// What was wrong with a received frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    Sequence { sequence: u64, expected: u64 },
    Pattern { sequence: u64 },
    FrameId { sequence: u64, expected: u16 },
    Unauthentic { sequence: u64 },
    WrongLength,
}

pub fn warning_line(time: Instant, class: &Class, warning: Warning) -> String {
    let message = match warning {
        Warning::Sequence { sequence, expected } => {
            format!("frame[{sequence}] SequenceCounter mismatch: {expected}!")
        }
        Warning::Pattern { sequence } => format!("frame[{sequence}] Payload Pattern mismatch!"),
        Warning::FrameId { sequence, expected } => {
            format!("frame[{sequence}] FrameId mismatch: 0x{expected:4x}!")
        }
        Warning::Unauthentic { sequence } if class.security.mode == SecurityMode::Encrypt => {
            format!("frame[{sequence}] Not authentificated and decrypted")
        }
        Warning::Unauthentic { sequence } => format!("frame[{sequence}] Not authentificated"),
        Warning::WrongLength => "Frame with wrong length received!".into(),
    };
    // RTC-Testbench's warnings ignore `GenericL2Name`, except for EtherCAT.
    let generic = class.kind == Kind::GenericL2 && !class.is_ethercat();
    let name = if generic { class.kind.name() } else { &class.name };
    log_line(time, LogLevel::Warning, &format!("{name}Rx: {message}"))
}
