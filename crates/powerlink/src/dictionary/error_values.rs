//! Where a CiA 401 I/O device is told what its outputs are to be without valid data.

use super::{Address, Device};

/// An output object, with its error mode and its error value.
const OBJECTS: [[u16; 3]; 4] = [
    [0x6200, 0x6206, 0x6207],
    [0x6300, 0x6306, 0x6307],
    [0x6320, 0x6326, 0x6327],
    [0x6411, 0x6443, 0x6444],
];
const ANALOGUE: u16 = 0x6411;
const PROFILE: u16 = 401;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ErrorValue {
    pub output: Address,
    /// Whether the output takes `value`, or keeps its last.
    pub mode: Address,
    pub value: Address,
}

impl ErrorValue {
    pub fn of_output(output: Address) -> Option<Self> {
        Self::find(0, output)
    }

    pub(super) fn at(value: Address) -> Option<Self> {
        Self::find(2, value)
    }

    fn find(column: usize, Address { index, sub }: Address) -> Option<Self> {
        let row = OBJECTS.iter().find(|row| row[column] == index && sub != 0)?;
        let [output, mode, value] = row.map(|index| Address::new(index, sub));
        Some(Self { output, mode, value })
    }

    /// The mode, of `size` bytes, in which all of the output takes the value.
    pub fn mode_on(self, size: usize) -> Vec<u8> {
        let bits = if self.output.index == ANALOGUE { 1 } else { u64::MAX };
        bits.to_le_bytes()[..size.min(8)].into()
    }
}

impl Device {
    /// Other profiles use these indices for other things.
    pub fn has_error_values(&self) -> bool {
        self.default_number(Address::DEVICE_TYPE).is_some_and(|kind| kind as u16 == PROFILE)
    }
}
