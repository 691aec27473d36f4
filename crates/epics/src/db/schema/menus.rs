//! The choices of menu fields.

use crate::ca::Severity;
pub use crate::ca::Status;

pub type Menu = &'static [&'static str];

pub const SEVERITY: Menu = Severity::NAMES;
pub const MAJOR: i64 = Severity::Major as i64;
pub const INVALID: i64 = Severity::Invalid as i64;

pub const STATUS: Menu = Status::NAMES;

/// What AMSG says. Any greater number holds the name of the link that failed.
pub const MESSAGES: Menu = &["", "Async in progress", "calcPerform", "OCAL calcPerform", "UDFS"];

#[derive(Clone, Copy)]
pub enum Message {
    Busy = 1,
    Calc,
    OutputCalc,
    Undefined,
}

#[rustfmt::skip]
pub const SCANS: Menu = &[
    "Passive", "Event", "I/O Intr", "10 second", "5 second", "2 second", "1 second", ".5 second",
    ".2 second", ".1 second",
];
pub const PASSIVE: i64 = 0;
pub const ON_EVENT: i64 = 1;
pub const ON_INTERRUPT: i64 = 2;
/// SSCN's value for "leave SCAN alone".
pub const NO_SCAN: i64 = 65_535;

#[rustfmt::skip]
pub const ELEMENT_TYPES: Menu = &[
    "STRING", "CHAR", "UCHAR", "SHORT", "USHORT", "LONG", "ULONG", "INT64", "UINT64", "FLOAT",
    "DOUBLE", "ENUM",
];
pub const DOUBLE_ELEMENTS: i64 = 10;

pub const SOFT_DEVICES: Menu = &["Soft Channel", "Signal"];
pub const RAW_DEVICES: Menu = &["Soft Channel", "Raw Soft Channel", "Signal", "Raw Signal"];
pub const START: Menu = &["NO", "YES", "RUN", "RUNNING", "PAUSE", "PAUSED"];
pub const PRIORITY: Menu = &["LOW", "MEDIUM", "HIGH"];
pub const NO_YES: Menu = &["NO", "YES"];
pub const SIMULATION: Menu = &["NO", "YES", "RAW"];
pub const CONVERSION: Menu = &["NO CONVERSION", "SLOPE", "LINEAR"];
pub const OUTPUT_MODE: Menu = &["supervisory", "closed_loop"];
pub const INCREMENT: Menu = &["Full", "Incremental"];
pub const WHEN_INVALID: Menu = &["Continue normally", "Don't drive outputs", "Set output to IVOV"];
pub const WHEN_TO_WRITE: Menu = &[
    "Every Time",
    "On Change",
    "When Zero",
    "When Non-zero",
    "Transition To Zero",
    "Transition To Non-zero",
];
pub const WHAT_TO_WRITE: Menu = &["Use CALC", "Use OCAL"];
pub const LINK_STATE: Menu = &["Ext PV NC", "Ext PV OK", "Local PV", "Constant"];
pub const TEXT_POSTING: Menu = &["On Change", "Always"];
pub const WAVEFORM_POSTING: Menu = &["Always", "On Change"];
pub const RESULT_POSTING: Menu = &["NEVER", "ON CHANGE", "ALWAYS"];
pub const ROUTINE_LINK: Menu = &["IGNORE", "READ"];
pub const LINK_CHOICE: Menu = &["All", "Specified", "Mask"];
pub const SIGNAL_CHOICE: Menu = &["Specified", "High Signal", "Low Signal", "Median Signal"];
pub const BUFFERING: Menu = &["FIFO Buffer", "LIFO Buffer"];
pub const COMPRESSION: Menu = &[
    "N to 1 Low Value",
    "N to 1 High Value",
    "N to 1 Average",
    "Average",
    "Circular Buffer",
    "N to 1 Median",
];
