//! The addresses that the protocol gives a meaning.

use tactum_core::signal::ScalarType;

use crate::wire::Address;

impl Address {
    pub const DEVICE_TYPE: Self = Self::new(0x1000, 0);
    pub const ERROR_REGISTER: Self = Self::new(0x1001, 0);
    /// In µs.
    pub const CYCLE: Self = Self::new(0x1006, 0);
    pub const DEVICE_NAME: Self = Self::new(0x1008, 0);
    pub const STORE: Self = Self::new(0x1010, 1);
    pub const RESTORE_DEFAULTS: Self = Self::new(0x1011, 1);
    pub const VENDOR: Self = Self::new(0x1018, 1);
    pub const PRODUCT: Self = Self::new(0x1018, 2);
    pub const REVISION: Self = Self::new(0x1018, 3);
    pub const SERIAL: Self = Self::new(0x1018, 4);
    pub const STAMP_DATE: Self = Self::new(0x1020, 1);
    pub const STAMP_TIME: Self = Self::new(0x1020, 2);
    /// In ms.
    pub const SDO_TIMEOUT: Self = Self::new(0x1300, 0);
    pub const LOST_SOC_THRESHOLD: Self = Self::new(0x1C0B, 3);
    pub const LOST_SOA_THRESHOLD: Self = Self::new(0x1C0C, 3);
    pub const LOST_PREQ_THRESHOLD: Self = Self::new(0x1C0D, 3);
    /// In ns.
    pub const SOC_TOLERANCE: Self = Self::new(0x1C14, 0);
    pub const IP_ADDRESS: Self = Self::new(0x1E40, 2);
    pub const FEATURES: Self = Self::new(0x1F82, 0);
    pub const NMT_STATE: Self = Self::new(0x1F8C, 0);
    pub const NODE_ID: Self = Self::new(0x1F93, 1);
    pub const MAX_TRANSMIT_PAYLOAD: Self = Self::new(0x1F98, 1);
    pub const MAX_RECEIVE_PAYLOAD: Self = Self::new(0x1F98, 2);
    /// In ns.
    pub const PRES_LATENCY: Self = Self::new(0x1F98, 3);
    pub const PREQ_LIMIT: Self = Self::new(0x1F98, 4);
    pub const PRES_LIMIT: Self = Self::new(0x1F98, 5);
    pub const MULTIPLEX_CYCLES: Self = Self::new(0x1F98, 7);
    pub const ASYNC_MTU: Self = Self::new(0x1F98, 8);
    pub const PRESCALER: Self = Self::new(0x1F98, 9);
    pub const CHAINING_MODE: Self = Self::new(0x1F98, 0xA);
    /// In µs.
    pub const BASIC_ETHERNET_TIMEOUT: Self = Self::new(0x1F99, 0);
    pub const HOST_NAME: Self = Self::new(0x1F9A, 0);
    pub const RESET_COMMAND: Self = Self::new(0x1F9E, 0);

    pub const fn assignment_of(node: u8) -> Self {
        Self::new(0x1F81, node)
    }

    pub const fn pres_limit_of(node: u8) -> Self {
        Self::new(0x1F8D, node)
    }

    pub const fn multiplex_cycle_of(node: u8) -> Self {
        Self::new(0x1F9B, node)
    }

    /// Reads `0x1F98/10`, `1F98/0x0A` or `1006`. The index is always hexadecimal; the sub-index is
    /// decimal unless it starts with `0x`.
    pub fn parse(text: &str) -> Option<Self> {
        let (index, sub) = text.split_once(['/', '.']).unwrap_or((text, "0"));
        let index = u16::try_from(hexadecimal(index)?).ok().filter(|index| *index >= 0x1000)?;
        Some(Self::new(index, sub_index(sub)?))
    }
}

pub(super) fn sub_index(text: &str) -> Option<u8> {
    ScalarType::U8.parse(text).ok().map(|value| value.to_bits() as u8)
}

/// With or without `0x`.
pub(crate) fn hexadecimal(text: &str) -> Option<u64> {
    let text = text.trim();
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    u64::from_str_radix(digits, 16).ok()
}
