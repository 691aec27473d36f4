//! A filter as range checks, the form from which both kernel programs are made.

use std::ops::RangeInclusive;

use tactum_core::ethernet::VlanTag;
use tactum_core::port::{Filter, Rule, Tagging};

/// What [`Value::Vid`] is for a frame without a tag.
pub(super) const UNTAGGED: u32 = 0x1_0000;

#[derive(Clone, Copy, Debug)]
pub(super) enum Value {
    EtherType,
    Vid,
    /// The big-endian word at this offset of the payload. The check fails if there is none.
    Word(u8),
}

pub(super) type Check = (Value, RangeInclusive<u32>);

/// A frame is admitted if it passes all checks of any one alternative.
pub(super) fn alternatives(filter: &Filter) -> Vec<Vec<Check>> {
    match filter {
        Filter::All => vec![Vec::new()],
        Filter::AnyOf(rules) => rules.iter().map(checks).collect(),
    }
}

fn checks(rule: &Rule) -> Vec<Check> {
    let vid = match rule.tagging {
        Tagging::Any => None,
        Tagging::Untagged => Some(UNTAGGED..=UNTAGGED),
        Tagging::Tagged => Some(0..=VlanTag::VID_MASK.into()),
        Tagging::Vid(vid) => Some(vid.into()..=vid.into()),
    };
    let word = rule.field.as_ref().map(|field| {
        (Value::Word(field.offset), (*field.range.start()).into()..=(*field.range.end()).into())
    });
    let ether_type = (Value::EtherType, rule.ether_type.into()..=rule.ether_type.into());
    [Some(ether_type), vid.map(|range| (Value::Vid, range)), word].into_iter().flatten().collect()
}
