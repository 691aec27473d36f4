//! Error codes, and the entries that carry them in a StatusResponse.

use std::fmt;

use zerocopy::little_endian::{U16, U32, U64};

use super::NetTime;

/// In an error entry, or as the reason for a reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ErrorCode(pub u16);

worded_codes!(ErrorCode {
    BAD_PHYSICAL_MODE = 0x8161 "the link is not 100 Mbit/s half duplex",
    COLLISION = 0x8162 "collision",
    COLLISION_THRESHOLD = 0x8163 "too many collisions",
    CRC_THRESHOLD = 0x8164 "too many checksum errors",
    LOSS_OF_LINK = 0x8165 "link lost",
    MAC_BUFFER = 0x8166 "the Ethernet controller's buffer ran over or empty",
    ADDRESS_CONFLICT = 0x8201 "two nodes have the same id",
    MULTIPLE_MN = 0x8202 "a second managing node is active",
    PDO_TOO_SHORT = 0x8210 "process data shorter than its mapping",
    PDO_VERSION = 0x8211 "wrong mapping version",
    ASND_MTU = 0x8230 "asynchronous frame over the MTU",
    ASND_QUEUE = 0x8231 "asynchronous queue full",
    CYCLE_EXCEEDED = 0x8232 "cycle time exceeded",
    CYCLE_EXCEEDED_THRESHOLD = 0x8233 "cycle time exceeded too often",
    CYCLE_STATE = 0x8234 "frame out of place in the cycle",
    JITTER_THRESHOLD = 0x8235 "too much SoC jitter",
    LATE_PRES_THRESHOLD = 0x8236 "PRes late too often",
    INVALID_FORMAT = 0x8241 "frame of a wrong size or format",
    LOSS_OF_PREQ = 0x8242 "PReq lost too often",
    LOSS_OF_PRES = 0x8243 "PRes lost too often",
    LOSS_OF_SOA = 0x8244 "SoA lost too often",
    LOSS_OF_SOC = 0x8245 "SoC lost too often",
    LOSS_OF_STATUS = 0x8246 "StatusResponse lost too often",
    WRONG_DEVICE_TYPE = 0x8422 "wrong device type",
    WRONG_VENDOR = 0x8423 "wrong vendor",
    WRONG_PRODUCT = 0x8424 "wrong product code",
    WRONG_REVISION = 0x8425 "wrong revision",
    WRONG_SERIAL = 0x8426 "wrong serial number",
    CONFIGURATION_FAILED = 0x8428 "configuration failed",
    NOT_READY_IN_TIME = 0x8430 "not ready to operate in time",
    WRONG_STATE = 0x8480 "not in the expected state",
    NO_IDENT_RESPONSE = 0xf001 "no IdentResponse",
    NO_STATUS_RESPONSE = 0xf002 "no StatusResponse",
});

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Device profiles use CANopen's classes.
        let class = match self.0 >> 12 {
            0x2 => "current error",
            0x3 => "voltage error",
            0x4 => "temperature error",
            0x5 => "device hardware error",
            0x6 => "device software error",
            0x8 => "monitoring or communication error",
            0x9 => "external error",
            _ => "error",
        };
        write!(f, "{} ({:#06x})", self.words().unwrap_or(class), self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryMode {
    /// Ends the list.
    End = 0,
    Active = 1,
    Cleared = 2,
    Occurred = 3,
}

layout! {
    /// The 20 bytes of an entry, as object 0x1003 holds them too.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ErrorEntry {
        kind: U16,
        code: U16,
        seconds: U32,
        nanoseconds: U32,
        detail: U64,
    }
}

impl ErrorEntry {
    pub const VENDOR_PROFILE: u16 = 1;
    pub const POWERLINK_PROFILE: u16 = 2;
    const STATUS: u16 = 0x8000;
    const EMERGENCY: u16 = 0x4000;
    const PROFILE: u16 = 0x0fff;

    /// A history entry. `profile` says who defines `code`: the vendor, POWERLINK, or a device
    /// profile such as 401.
    pub fn new(mode: EntryMode, profile: u16, code: ErrorCode, at: NetTime, detail: u64) -> Self {
        Self {
            kind: ((mode as u16) << 12 | profile & Self::PROFILE).into(),
            code: code.0.into(),
            seconds: at.seconds.into(),
            nanoseconds: at.nanoseconds.into(),
            detail: detail.into(),
        }
    }

    /// As a status entry, which is repeated for as long as it holds.
    pub fn into_status(self) -> Self {
        Self { kind: self.kind | Self::STATUS, ..self }
    }

    /// As an entry for the managing node's emergency queue.
    pub fn into_emergency(self) -> Self {
        Self { kind: self.kind | Self::EMERGENCY, ..self }
    }

    pub fn is_status(&self) -> bool {
        self.kind.get() & Self::STATUS != 0
    }

    pub fn is_emergency(&self) -> bool {
        self.kind.get() & Self::EMERGENCY != 0
    }

    pub fn mode(&self) -> EntryMode {
        use EntryMode::{Active, Cleared, End, Occurred};
        [End, Active, Cleared, Occurred][usize::from(self.kind.get() >> 12 & 3)]
    }

    pub fn profile(&self) -> u16 {
        self.kind.get() & Self::PROFILE
    }

    pub fn code(&self) -> ErrorCode {
        ErrorCode(self.code.get())
    }

    pub fn time(&self) -> NetTime {
        NetTime { seconds: self.seconds.get(), nanoseconds: self.nanoseconds.get() }
    }

    pub fn detail(&self) -> u64 {
        self.detail.get()
    }
}

impl fmt::Display for ErrorEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.profile() {
            Self::VENDOR_PROFILE => write!(f, "vendor's error {:#06x}", self.code().0)?,
            Self::POWERLINK_PROFILE => write!(f, "{}", self.code())?,
            profile => write!(f, "{} of profile {profile}", self.code())?,
        }
        f.write_str(match self.mode() {
            EntryMode::Active => ", active",
            EntryMode::Cleared => ", cleared",
            EntryMode::Occurred | EntryMode::End => "",
        })?;
        match self.detail() {
            0 => Ok(()),
            detail => write!(f, ", detail {detail:#x}"),
        }
    }
}

/// The bits that are set in object 0x1001, as a list in words.
pub fn error_register_names(register: u8) -> String {
    const NAMES: [&str; 8] = [
        "generic",
        "current",
        "voltage",
        "temperature",
        "communication",
        "device profile",
        "reserved",
        "vendor",
    ];
    let set = (0..8).filter(|bit| register >> bit & 1 != 0).map(|bit| NAMES[bit]);
    Vec::from_iter(set).join(", ")
}
