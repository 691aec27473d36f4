//! Why an SDO transfer was given up. The codes are those of CANopen.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AbortCode(pub u32);

worded_codes!(AbortCode {
    TIMEOUT = 0x0504_0000 "the transfer timed out",
    UNKNOWN_COMMAND = 0x0504_0001 "unknown command",
    BLOCK_SIZE = 0x0504_0002 "invalid block size",
    SEQUENCE_NUMBER = 0x0504_0003 "invalid sequence number",
    OUT_OF_MEMORY = 0x0504_0005 "out of memory",
    UNSUPPORTED_ACCESS = 0x0601_0000 "the object does not support this access",
    WRITE_ONLY = 0x0601_0001 "the object is write-only",
    READ_ONLY = 0x0601_0002 "the object is read-only",
    NO_SUCH_OBJECT = 0x0602_0000 "no such object",
    NOT_MAPPABLE = 0x0604_0041 "the object cannot be mapped",
    PDO_TOO_LONG = 0x0604_0042 "the mapped objects exceed the payload",
    INCOMPATIBLE_PARAMETER = 0x0604_0043 "the parameter conflicts with another",
    INVALID_HEARTBEAT = 0x0604_0044 "invalid heartbeat declaration",
    INTERNAL_INCOMPATIBILITY = 0x0604_0047 "incompatibility inside the device",
    HARDWARE = 0x0606_0000 "hardware error",
    WRONG_LENGTH = 0x0607_0010 "the value has the wrong length",
    TOO_LONG = 0x0607_0012 "the value is too long",
    TOO_SHORT = 0x0607_0013 "the value is too short",
    NO_SUCH_SUB_INDEX = 0x0609_0011 "no such sub-index",
    OUT_OF_RANGE = 0x0609_0030 "the value is out of range",
    TOO_HIGH = 0x0609_0031 "the value is too high",
    TOO_LOW = 0x0609_0032 "the value is too low",
    MAX_BELOW_MIN = 0x0609_0036 "the maximum is below the minimum",
    GENERAL = 0x0800_0000 "general error",
    NOT_STORED = 0x0800_0020 "the value cannot be transferred or stored",
    LOCAL_CONTROL = 0x0800_0021 "the device is under local control",
    DEVICE_STATE = 0x0800_0022 "not possible in the device's present state",
    NO_DICTIONARY = 0x0800_0023 "the device has no object dictionary",
    NO_DATA = 0x0800_0024 "no data available",
});

impl fmt::Display for AbortCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:#010x})", self.words().unwrap_or("unknown abort code"), self.0)
    }
}

impl std::error::Error for AbortCode {}
