//! A `mnobd.cdc` for openPOWERLINK's demo programs, which exchange one byte each way with a node.

use tactum_core::Nanos;

/// The nodes for which the demo's managing node has a running light.
pub const NODES: [u8; 3] = [1, 32, 110];
const MN: u8 = 240;
const STAMP: [u32; 2] = [12_580, 1];

pub struct Line {
    pub cycle: Nanos,
    /// openPOWERLINK always waits it out.
    pub pres_timeout: Nanos,
    pub async_timeout: Nanos,
    /// How many of [`NODES`] are chained, from the first.
    pub chained: usize,
}

#[derive(Default)]
struct Entries {
    count: u32,
    bytes: Vec<u8>,
}

impl Entries {
    fn add(&mut self, index: u16, sub: u8, data: impl AsRef<[u8]>) {
        let data = data.as_ref();
        let size = (data.len() as u32).to_le_bytes();
        self.bytes.extend([&index.to_le_bytes()[..], &[sub], &size, data].concat());
        self.count += 1;
    }

    fn word(&mut self, index: u16, sub: u8, value: u32) {
        self.add(index, sub, value.to_le_bytes());
    }

    /// Fills a mapping object with bytes of `object`, each a sub-index and a place in the payload.
    fn map(&mut self, mapping: u16, node: u8, object: u16, bytes: &[(u8, u8)]) {
        self.add(mapping, 0, [0]);
        if node != 0 {
            self.add(mapping - 0x200, 1, [node]);
        }
        for (entry, &(sub, place)) in (1..).zip(bytes) {
            let [low, high] = object.to_le_bytes();
            self.add(mapping, entry, [low, high, sub, 0, 8 * place, 0, 8, 0]);
        }
        self.add(mapping, 0, [bytes.len() as u8]);
    }

    fn finish(self) -> Vec<u8> {
        [&self.count.to_le_bytes()[..], &self.bytes].concat()
    }
}

impl Line {
    /// No threshold resets anything, since the machine may stall.
    pub fn cdc(&self) -> Vec<u8> {
        let mut mn = Entries::default();
        let places = || (0u8..).zip(NODES).map(|(at, id)| (at, id, usize::from(at) < self.chained));
        let assignment = |chained| if chained { 0x4007 } else { 7 };
        for (_, id, chained) in places() {
            mn.word(0x1F81, id, assignment(chained));
        }
        self.add_cycle(&mut mn);
        mn.word(0x1C02, 3, 0);
        mn.word(0x1F8A, 2, self.async_timeout.0 as u32);
        if self.chained > 0 {
            let outputs: Vec<_> = (0..self.chained as u8).map(|at| (at + 1, at)).collect();
            mn.word(0x1F81, MN, 0x8000_1001);
            mn.map(0x1A00, 0, 0xA040, &outputs);
        }
        for (at, id, chained) in places() {
            mn.word(0x1C09, id, 0);
            mn.word(0x1F26, id, STAMP[0]);
            mn.word(0x1F27, id, STAMP[1]);
            mn.word(0x1F92, id, self.pres_timeout.0 as u32);
            mn.map(0x1600 + u16::from(at), id, 0xA4C0, &[(at + 1, 0)]);
            if !chained {
                mn.map(0x1A00 + u16::from(at), id, 0xA040, &[(at + 1, 0)]);
            }
            mn.add(0x1F22, id, self.node(chained.then_some(at)));
        }
        for (_, id, chained) in places() {
            mn.word(0x1F81, id, 0x8000_0000 | assignment(chained));
        }
        mn.finish()
    }

    fn node(&self, place_in_chain: Option<u8>) -> Vec<u8> {
        let mut cn = Entries::default();
        self.add_cycle(&mut cn);
        cn.word(0x1020, 1, STAMP[0]);
        cn.word(0x1020, 2, STAMP[1]);
        cn.word(0x1C0B, 3, 0);
        cn.word(0x1C0D, 3, 0);
        cn.add(0x1F98, 4, 36u16.to_le_bytes());
        cn.add(0x1F98, 5, 36u16.to_le_bytes());
        if place_in_chain.is_some() {
            cn.word(0x1F81, MN, 0x8000_1001);
            cn.add(0x1F8D, MN, 36u16.to_le_bytes());
        }
        let (source, place) = place_in_chain.map_or((0, 0), |place| (MN, place));
        cn.map(0x1600, source, 0x6200, &[(1, place)]);
        cn.map(0x1A00, 0, 0x6000, &[(1, 0)]);
        cn.finish()
    }

    fn add_cycle(&self, entries: &mut Entries) {
        entries.word(0x1006, 0, (self.cycle.0 / 1000) as u32);
        entries.word(0x1C14, 0, 500_000_000);
    }
}
