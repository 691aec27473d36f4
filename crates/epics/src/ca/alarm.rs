//! Alarms, numbered and named as in EPICS.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    #[default]
    None,
    Minor,
    Major,
    Invalid,
}

impl Severity {
    pub const NAMES: &[&str] = &["NO_ALARM", "MINOR", "MAJOR", "INVALID"];

    /// Anything unknown is invalid.
    pub const fn from_number(number: u16) -> Self {
        match number {
            0 => Self::None,
            1 => Self::Minor,
            2 => Self::Major,
            _ => Self::Invalid,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Alarm {
    /// Zero for none, a [`Status`], or whatever number another server sends.
    pub status: u8,
    pub severity: Severity,
}

impl Alarm {
    pub const fn new(status: Status, severity: Severity) -> Self {
        Self { status: status as u8, severity }
    }
}

/// Those that we raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Read = 1,
    Write,
    Hihi,
    High,
    Lolo,
    Low,
    State,
    Change,
    Calc = 12,
    Scan,
    Link,
    Soft,
    BadRoutine,
    Undefined,
    Disabled,
    Simulated,
}

impl Status {
    /// Of all that EPICS has.
    #[rustfmt::skip]
    pub const NAMES: &[&str] = &[
        "NO_ALARM", "READ", "WRITE", "HIHI", "HIGH", "LOLO", "LOW", "STATE", "COS", "COMM",
        "TIMEOUT", "HWLIMIT", "CALC", "SCAN", "LINK", "SOFT", "BAD_SUB", "UDF", "DISABLE", "SIMM",
        "READ_ACCESS", "WRITE_ACCESS",
    ];
}
