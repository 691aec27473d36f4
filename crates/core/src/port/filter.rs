//! Which frames a port receives. The kernel's filter programs are built from this.

use std::ops::RangeInclusive;

use crate::ethernet::Header;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Filter {
    #[default]
    All,
    /// Frames that match at least one rule. With no rule, the port only sends.
    AnyOf(Vec<Rule>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// Behind the VLAN tag, if there is one.
    pub ether_type: u16,
    pub tagging: Tagging,
    pub field: Option<Field>,
}

/// No rule looks at the priority, so a frame with a wrong one arrives and can be reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tagging {
    #[default]
    Any,
    Untagged,
    /// With any VID.
    Tagged,
    Vid(u16),
}

/// A big-endian 16-bit value, such as PROFINET's frame id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// From the start of the payload, so that it is the same with and without a tag.
    pub offset: u8,
    pub range: RangeInclusive<u16>,
}

impl Filter {
    /// One EtherType, tagged or not.
    pub fn ether_type(ether_type: u16) -> Self {
        Self::AnyOf(vec![Rule::new(ether_type)])
    }

    pub fn admits(&self, frame: &[u8]) -> bool {
        match self {
            Self::All => true,
            Self::AnyOf(rules) => Header::parse(frame).is_some_and(|(header, payload)| {
                rules.iter().any(|rule| rule.matches(&header, payload))
            }),
        }
    }
}

impl Rule {
    pub const fn new(ether_type: u16) -> Self {
        Self { ether_type, tagging: Tagging::Any, field: None }
    }

    #[must_use]
    pub fn tagging(self, tagging: Tagging) -> Self {
        Self { tagging, ..self }
    }

    #[must_use]
    pub fn field(self, offset: u8, range: RangeInclusive<u16>) -> Self {
        Self { field: Some(Field { offset, range }), ..self }
    }

    fn matches(&self, header: &Header, payload: &[u8]) -> bool {
        let tagging = match self.tagging {
            Tagging::Any => true,
            Tagging::Untagged => header.tag.is_none(),
            Tagging::Tagged => header.tag.is_some(),
            Tagging::Vid(vid) => header.tag.is_some_and(|tag| tag.vid == vid),
        };
        let in_range = |field: &Field| {
            let word = payload.get(field.offset.into()..).and_then(<[u8]>::first_chunk);
            word.is_some_and(|&word| field.range.contains(&u16::from_be_bytes(word)))
        };
        header.ether_type == self.ether_type && tagging && self.field.as_ref().is_none_or(in_range)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_wants_type_tag_and_field() {
        let rule = Rule::new(0x8892).tagging(Tagging::Vid(100)).field(0, 0x0100..=0x01ff);
        let filter = Filter::AnyOf(vec![rule]);
        let admits = |rest: &[u8]| filter.admits(&[&[0; 12], rest].concat());
        assert!(admits(&[0x81, 0, 0xc0, 100, 0x88, 0x92, 0x01, 0xff]));
        assert!(!admits(&[0x81, 0, 0xc0, 101, 0x88, 0x92, 0x01, 0xff]));
        assert!(!admits(&[0x81, 0, 0xc0, 100, 0x88, 0x93, 0x01, 0xff]));
        assert!(!admits(&[0x81, 0, 0xc0, 100, 0x88, 0x92, 0x02, 0x00]));
        assert!(!admits(&[0x81, 0, 0xc0, 100, 0x88, 0x92, 0x01]));
        assert!(!admits(&[0x88, 0x92, 0x01, 0xff]));
    }
}
