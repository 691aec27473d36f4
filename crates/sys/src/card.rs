//! Reading and changing a network card's settings, with the structures of `linux/ethtool.h`.

use std::io;
use std::mem::offset_of;

use crate::device::{Device, Words};

/// A structure of 32-bit words that the kernel reads with one command and sets with the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block {
    Coalescing = 0x0e,
    Rings = 0x10,
    Flags = 0x25,
    Channels = 0x3c,
    Eee = 0x44,
}

const COUNT_RULES: u32 = 0x2e;
const GET_RULE: u32 = 0x2f;
const DELETE_RULE: u32 = 0x31;
const INSERT_RULE: u32 = 0x32;

/// The layout of `ethtool_rx_flow_spec`, whose padding depends on the architecture.
#[repr(C)]
struct FlowSpec {
    pattern: [u32; PATTERN_WORDS],
    queue: u64,
    location: u32,
}

/// The layout of `ethtool_rxnfc`.
#[repr(C)]
struct RuleRequest {
    command: u32,
    flow_type: u32,
    data: u64,
    rule: FlowSpec,
    count: u32,
}

const PATTERN_WORDS: usize = 37;
const PATTERN: usize = offset_of!(RuleRequest, rule.pattern) / 4;
const QUEUE: usize = offset_of!(RuleRequest, rule.queue) / 4;
const LOCATION: usize = offset_of!(RuleRequest, rule.location) / 4;
const REQUEST_WORDS: usize = size_of::<RuleRequest>() / 4;

/// A rule by which the card picks the receive queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlowRule {
    /// The flow type, then the header fields, then their masks.
    pub pattern: Vec<u32>,
    pub queue: u64,
}

impl FlowRule {
    const ETHER_FLOW: u32 = 0x12;
    const FLOW_EXT: u32 = 0x8000_0000;
    /// From a header field to its mask.
    const MASKS: usize = 72;

    pub fn for_pcp(pcp: u8, queue: u32) -> Self {
        Self::matching(Self::ETHER_FLOW | Self::FLOW_EXT, 66, u16::from(pcp) << 13, 0xe000, queue)
    }

    pub fn for_ether_type(ether_type: u16, queue: u32) -> Self {
        Self::matching(Self::ETHER_FLOW, 16, ether_type, 0xffff, queue)
    }

    fn matching(flow_type: u32, at: usize, value: u16, mask: u16, queue: u32) -> Self {
        let mut bytes = [0; PATTERN_WORDS * 4];
        bytes[..4].copy_from_slice(&flow_type.to_ne_bytes());
        bytes[at..][..2].copy_from_slice(&value.to_be_bytes());
        bytes[at + Self::MASKS..][..2].copy_from_slice(&mask.to_be_bytes());
        let pattern = bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect();
        Self { pattern, queue: queue.into() }
    }
}

impl Device {
    /// The words of the structure; the first is the command.
    pub fn block(&self, block: Block) -> io::Result<Words> {
        self.exchange(libc::SIOCETHTOOL, &[block as u32])
    }

    /// Reads the structure, and writes it back as `edit` leaves it.
    pub fn edit_block(&self, block: Block, edit: impl FnOnce(&mut [u32])) -> io::Result<()> {
        let mut words = self.block(block)?;
        edit(&mut words);
        words[0] = block as u32 + 1;
        self.exchange(libc::SIOCETHTOOL, &words).map(drop)
    }

    pub fn has_flow_rules(&self) -> bool {
        self.rule_request(COUNT_RULES, 0, None).is_ok()
    }

    pub fn flow_rule(&self, location: u32) -> io::Result<Option<FlowRule>> {
        let words = match self.rule_request(GET_RULE, location, None) {
            // Drivers differ in how they say that the place is empty.
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINVAL)) => {
                return Ok(None);
            }
            outcome => outcome?,
        };
        let halves = [words[QUEUE].to_ne_bytes(), words[QUEUE + 1].to_ne_bytes()];
        let queue = u64::from_ne_bytes(std::array::from_fn(|index| halves.as_flattened()[index]));
        Ok(Some(FlowRule { pattern: words[PATTERN..][..PATTERN_WORDS].to_vec(), queue }))
    }

    pub fn set_flow_rule(&self, location: u32, rule: Option<&FlowRule>) -> io::Result<()> {
        let command = if rule.is_some() { INSERT_RULE } else { DELETE_RULE };
        self.rule_request(command, location, rule).map(drop)
    }

    fn rule_request(
        &self,
        command: u32,
        location: u32,
        rule: Option<&FlowRule>,
    ) -> io::Result<Words> {
        let mut words = [0; REQUEST_WORDS];
        (words[0], words[LOCATION]) = (command, location);
        if let Some(FlowRule { pattern, queue }) = rule {
            let slots = words[PATTERN..][..PATTERN_WORDS].iter_mut();
            slots.zip(pattern).for_each(|(slot, word)| *slot = *word);
            for (index, half) in queue.to_ne_bytes().as_chunks().0.iter().enumerate() {
                words[QUEUE + index] = u32::from_ne_bytes(*half);
            }
        }
        self.exchange(libc::SIOCETHTOOL, &words)
    }
}
