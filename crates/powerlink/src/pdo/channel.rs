//! A controlled node's PDO channel, compiled from its dictionary.

use super::{Flow, Mapping, TooShort, bits};
use crate::dictionary::{Address, Dictionary, little_endian};
use crate::wire::{AbortCode, NodeId};

/// It allocates only when it is made, and belongs to the dictionary that it was made for.
#[derive(Clone, Debug)]
pub struct Channel {
    flow: Flow,
    number: u8,
    node: NodeId,
    version: u8,
    size: usize,
    /// Only the first `used` count.
    runs: Box<[Run]>,
    used: usize,
}

/// Bits that follow each other both in the payload and in the dictionary's memory.
#[derive(Clone, Copy, Debug, Default)]
struct Run {
    payload: usize,
    memory: usize,
    len: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the mapping in {at} is refused: {code}")]
pub struct MappingError {
    pub at: Address,
    pub code: AbortCode,
}

impl Channel {
    /// The dictionary's channels of one flow, each empty until it is [compiled](Self::compile).
    pub fn all(dictionary: &Dictionary, flow: Flow) -> Vec<Self> {
        let device = dictionary.device();
        let empty = |number| {
            let room = device.object(flow.mapping_address(number, 0).index).len();
            let runs = vec![Run::default(); room].into();
            Self { flow, number, node: NodeId(0), version: 0, size: 0, runs, used: 0 }
        };
        flow.channels(device).map(empty).collect()
    }

    /// Takes over the dictionary's present mapping. After an error the channel is empty.
    pub fn compile(&mut self, dictionary: &Dictionary) -> Result<(), MappingError> {
        let byte = |address| dictionary.number(address).unwrap_or(0) as u8;
        self.node = NodeId(byte(self.flow.node_address(self.number)));
        self.version = byte(self.flow.version_address(self.number));
        (self.used, self.size) = (0, 0);
        let count = byte(self.flow.mapping_address(self.number, 0));
        let (flow, number) = (self.flow, self.number);
        walk(dictionary, flow, number, count, |run| self.push(run))
            .inspect_err(|_| (self.used, self.size) = (0, 0))
    }

    fn push(&mut self, run: Run) {
        self.size = self.size.max((run.payload + run.len).div_ceil(8));
        match self.runs[..self.used].last_mut() {
            Some(last)
                if last.payload + last.len == run.payload
                    && last.memory + last.len == run.memory =>
            {
                last.len += run.len;
            }
            _ => {
                self.runs[self.used] = run;
                self.used += 1;
            }
        }
    }

    /// Whose PRes a receive channel takes: 0 for the node's own PReq, 240 for PResMN.
    pub const fn node(&self) -> NodeId {
        self.node
    }

    pub const fn version(&self) -> u8 {
        self.version
    }

    /// Only the upper four bits of a version have to agree.
    pub const fn accepts_version(&self, version: u8) -> bool {
        self.version >> 4 == version >> 4
    }

    /// The bytes before the first mapped entry.
    pub fn start(&self) -> usize {
        self.runs[..self.used].iter().map(|run| run.payload / 8).min().unwrap_or(0)
    }

    /// The bytes up to the end of the last mapped entry.
    pub const fn size(&self) -> usize {
        self.size
    }

    pub const fn is_empty(&self) -> bool {
        self.used == 0
    }

    /// Copies a payload into the dictionary.
    #[inline]
    pub fn unpack(&self, payload: &[u8], dictionary: &mut Dictionary) -> Result<(), TooShort> {
        TooShort::check(payload, self.size)?;
        let (memory, _) = dictionary.memory_mut();
        for run in &self.runs[..self.used] {
            bits::copy(payload, run.payload, memory, run.memory, run.len);
        }
        Ok(())
    }

    /// Fills the first [`size`](Self::size) bytes of a payload, with zeros in any gaps.
    #[inline]
    pub fn pack(&self, dictionary: &Dictionary, payload: &mut [u8]) -> Result<(), TooShort> {
        TooShort::check(payload, self.size)?;
        payload[..self.size].fill(0);
        for run in &self.runs[..self.used] {
            bits::copy(dictionary.memory(), run.memory, payload, run.payload, run.len);
        }
        Ok(())
    }

    /// Returns the mapped entries to their [safe values](Dictionary::safe_number).
    pub fn make_safe(&self, dictionary: &mut Dictionary) {
        let (memory, defaults) = dictionary.memory_mut();
        for run in &self.runs[..self.used] {
            bits::copy(defaults, run.memory, memory, run.memory, run.len);
        }
    }
}

fn walk(
    dictionary: &Dictionary,
    flow: Flow,
    channel: u8,
    count: u8,
    mut visit: impl FnMut(Run),
) -> Result<(), MappingError> {
    for sub in 1..=count {
        let at = flow.mapping_address(channel, sub);
        let refused = |code| MappingError { at, code };
        let mapping =
            Mapping::from_bits(dictionary.number(at).ok_or(refused(AbortCode::TOO_HIGH))?);
        mapping.check(dictionary.device(), flow).map_err(refused)?;
        if !mapping.is_gap() {
            let memory = 8 * dictionary.start(dictionary.handle(mapping.address).map_err(refused)?);
            visit(Run { payload: mapping.bit_offset.into(), memory, len: mapping.bit_len.into() });
        }
    }
    Ok(())
}

/// Refuses an SDO write that would make a mapping invalid. Payload limits are not looked at,
/// since they may be written afterwards.
pub(crate) fn check_write(
    dictionary: &Dictionary,
    address: Address,
    data: &[u8],
) -> Result<(), AbortCode> {
    let Some((flow, channel)) = Flow::of_mapping(address.index) else { return Ok(()) };
    let value = little_endian(data);
    match address.sub {
        0 => walk(dictionary, flow, channel, value as u8, |_| ()).map_err(|error| error.code),
        _ => Mapping::from_bits(value).check(dictionary.device(), flow),
    }
}
