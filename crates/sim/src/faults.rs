//! What goes wrong on the wire, and the dice that decide when.

use tactum_core::Nanos;

/// Chances run from 0 to 1, and are drawn anew for each port that a frame reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Faults {
    pub loss: f64,
    pub duplication: f64,
    /// Flips one bit behind the Ethernet header, as if the checksum had missed it.
    pub corruption: f64,
    pub delay: Nanos,
    /// Each frame takes up to this much longer, evenly spread, and so can be overtaken.
    pub jitter: Nanos,
}

impl Faults {
    pub const NONE: Self = Self {
        loss: 0.0,
        duplication: 0.0,
        corruption: 0.0,
        delay: Nanos::ZERO,
        jitter: Nanos::ZERO,
    };
}

/// What the wire did on the way to a port, to compare with what a protocol counted there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Injected {
    /// By chance, or because the port was unplugged.
    pub lost: u64,
    pub duplicated: u64,
    pub corrupted: u64,
}

/// SplitMix64. It is spelled out so that no update of a dependency changes what a seed means.
#[derive(Debug)]
pub(crate) struct Dice(pub u64);

impl Dice {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn happens(&mut self, chance: f64) -> bool {
        chance > 0.0 && ((self.next() >> 11) as f64) < chance * (1u64 << 53) as f64
    }

    /// Zero if `bound` is.
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(bound)) >> 64) as u64
    }
}
