//! What a consumer asks for: a flat list of headers in prefix order, read into a tree.

use tactum_core::Nanos;

use super::Header;

pub const MAX_ENTRIES: usize = 1024;
const MAX_DEPTH: usize = 32;
const MAX_TIMEOUTS: usize = 16;
const SHORTEST_PERIOD: Nanos = Nanos::from_micros(100);
/// Longer ones are cut to this, some 70 years, so that no sum overflows.
const LONGEST_PERIOD: u64 = 1 << 61;

/// The types of event that TAO gives a meaning.
pub mod kind {
    pub const ANY: i32 = 0;
    pub const TIMEOUT: i32 = 4;
    pub const INTERVAL_TIMEOUT: i32 = 5;
    pub const DEADLINE_TIMEOUT: i32 = 6;
    pub const CONJUNCTION: i32 = 8;
    pub const DISJUNCTION: i32 = 9;
    pub const NEGATION: i32 = 10;
    pub const LOGICAL_AND: i32 = 11;
    pub const BITMASK: i32 = 12;
    pub const MASKED_TYPE: i32 = 13;
    pub const NULL: i32 = 14;
    pub const FIRST_FREE: i32 = 16;
}

/// Where a group ends, under the names of TAO's `-ECFiltering`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// At the next group.
    Basic,
    /// After as many children as its `source` says, so groups can nest.
    Prefix,
}

#[derive(Clone, Debug)]
pub(super) enum Rule {
    Type(Header),
    Masked {
        masks: Header,
        values: Header,
    },
    Everything,
    /// With its position among the subscription's timeouts.
    Timeout(usize),
    Not(Box<Node>),
    Bitmask(Header, Box<Node>),
    AllOf(Vec<Node>),
    Disjunction(Vec<Node>),
    Conjunction(Vec<Node>),
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    /// Of its entry in the list.
    pub index: usize,
    pub rule: Rule,
}

#[derive(Clone, Debug)]
pub(super) struct Subscription {
    pub root: Node,
    /// The type and period of each.
    pub timeouts: Vec<(i32, Nanos)>,
    /// How many entries make up the tree. TAO ignores any further ones, and so do we.
    pub used: usize,
    pub has_conjunction: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum BadSubscription {
    #[error("it ends in the middle of a filter")]
    Unfinished,
    #[error("its filters are nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("it has more than {MAX_TIMEOUTS} timeouts")]
    TooManyTimeouts,
    #[error("a timeout is shorter than {SHORTEST_PERIOD}; `creation_time` counts in 100 ns")]
    TooShort,
}

impl Subscription {
    pub fn read(entries: &[Header], grouping: Grouping) -> Result<Self, BadSubscription> {
        let mut reader =
            Reader { entries, grouping, next: 0, timeouts: Vec::new(), has_conjunction: false };
        let root = match entries {
            [] => Node { index: 0, rule: Rule::Disjunction(Vec::new()) },
            _ => reader.node(0)?,
        };
        let Reader { next: used, timeouts, has_conjunction, .. } = reader;
        Ok(Self { root, timeouts, used, has_conjunction })
    }
}

struct Reader<'a> {
    entries: &'a [Header],
    grouping: Grouping,
    next: usize,
    timeouts: Vec<(i32, Nanos)>,
    has_conjunction: bool,
}

impl Reader<'_> {
    fn entry(&mut self) -> Result<Header, BadSubscription> {
        self.next += 1;
        self.entries.get(self.next - 1).copied().ok_or(BadSubscription::Unfinished)
    }

    fn node(&mut self, depth: usize) -> Result<Node, BadSubscription> {
        if depth > MAX_DEPTH {
            return Err(BadSubscription::TooDeep);
        }
        let (index, entry) = (self.next, self.entry()?);
        self.has_conjunction |= entry.kind == kind::CONJUNCTION;
        let rule = match entry.kind {
            kind::CONJUNCTION => Rule::Conjunction(self.children(entry, depth)?),
            kind::DISJUNCTION => Rule::Disjunction(self.children(entry, depth)?),
            kind::LOGICAL_AND => Rule::AllOf(self.children(entry, depth)?),
            kind::NEGATION => Rule::Not(self.node(depth + 1)?.into()),
            kind::BITMASK => Rule::Bitmask(self.entry()?, self.node(depth + 1)?.into()),
            kind::MASKED_TYPE => Rule::Masked { masks: self.entry()?, values: self.entry()? },
            kind::NULL => Rule::Everything,
            kind::TIMEOUT..=kind::DEADLINE_TIMEOUT => self.timeout(entry)?,
            _ => Rule::Type(entry),
        };
        Ok(Node { index, rule })
    }

    fn children(&mut self, group: Header, depth: usize) -> Result<Vec<Node>, BadSubscription> {
        let groups = [kind::CONJUNCTION, kind::DISJUNCTION, kind::LOGICAL_AND];
        let mut children = Vec::new();
        while match self.grouping {
            Grouping::Basic => {
                self.entries.get(self.next).is_some_and(|next| !groups.contains(&next.kind))
            }
            Grouping::Prefix => children.len() < group.source as u32 as usize,
        } {
            children.push(self.node(depth + 1)?);
        }
        Ok(children)
    }

    fn timeout(&mut self, entry: Header) -> Result<Rule, BadSubscription> {
        let period = Nanos(entry.creation_time.saturating_mul(100).min(LONGEST_PERIOD) as i64);
        if period < SHORTEST_PERIOD && entry.kind != kind::TIMEOUT {
            return Err(BadSubscription::TooShort);
        } else if self.timeouts.len() == MAX_TIMEOUTS {
            return Err(BadSubscription::TooManyTimeouts);
        }
        self.timeouts.push((entry.kind, period));
        Ok(Rule::Timeout(self.timeouts.len() - 1))
    }
}
