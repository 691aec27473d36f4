//! Descriptions of types, and values that carry theirs.

mod any;
mod build;
mod copy;
mod wire;

use std::sync::Arc;

pub use any::Any;
pub use build::{TypeBuilder, Typed};

/// The repository id of the interface that every other inherits from.
pub(crate) const OBJECT: &str = "IDL:omg.org/CORBA/Object:1.0";

/// A type may contain itself, so a TypeCode is a table of nodes that refer to each other.
#[derive(Clone, Debug)]
pub struct TypeCode {
    nodes: Arc<[Kind]>,
    root: TypeId,
    /// Whether its sender referred back to a finished node. Not every ORB reads that, so we do
    /// it only where writing the repeats out could multiply the size of what we relay.
    shares_nodes: bool,
}

/// A node of one [`TypeCode`] or [`TypeBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeId(u32);

/// A `bound` of 0 means none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Basic(Basic),
    String { bound: u32 },
    WString { bound: u32 },
    Fixed { digits: u16, scale: i16 },
    Object(Name),
    Struct(Name, Vec<Member>),
    Exception(Name, Vec<Member>),
    Union(Name, Union),
    Enum(Name, Vec<String>),
    Alias(Name, TypeId),
    Sequence { element: TypeId, bound: u32 },
    Array { element: TypeId, length: u32 },
}

/// The kinds without parameters, by their numbers on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basic {
    Null = 0,
    Void = 1,
    Short = 2,
    Long = 3,
    UShort = 4,
    ULong = 5,
    Float = 6,
    Double = 7,
    Boolean = 8,
    Char = 9,
    Octet = 10,
    Any = 11,
    TypeCode = 12,
    LongLong = 23,
    ULongLong = 24,
    LongDouble = 25,
    WChar = 26,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub repository_id: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    pub type_id: TypeId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Union {
    pub discriminator: TypeId,
    /// One for each label. Characters, booleans and enums are given as their numbers.
    pub cases: Vec<(i128, Member)>,
    /// The position of the case whose label means nothing.
    pub default: Option<usize>,
}

impl Union {
    /// The case without a label is the default. It gets a value that no other has.
    pub fn new(discriminator: TypeId, cases: Vec<(Option<i128>, Member)>) -> Self {
        let default = cases.iter().position(|case| case.0.is_none());
        let labels: std::collections::HashSet<_> = cases.iter().filter_map(|it| it.0).collect();
        let unused = (0..).find(|value| !labels.contains(value)).unwrap_or(0);
        let cases = cases.into_iter().map(|(label, member)| (label.unwrap_or(unused), member));
        Self { discriminator, cases: cases.collect(), default }
    }

    pub fn member_for(&self, discriminator: i128) -> Option<&Member> {
        let mut labelled = (0..self.cases.len()).filter(|index| Some(*index) != self.default);
        let index = labelled.find(|index| self.cases[*index].0 == discriminator).or(self.default);
        self.cases.get(index?).map(|(_, member)| member)
    }
}

impl Kind {
    pub fn name(&self) -> Option<&Name> {
        match self {
            Self::Object(name)
            | Self::Struct(name, _)
            | Self::Exception(name, _)
            | Self::Union(name, _)
            | Self::Enum(name, _)
            | Self::Alias(name, _) => Some(name),
            _ => None,
        }
    }

    fn children(&self) -> Vec<TypeId> {
        match self {
            Self::Struct(_, members) | Self::Exception(_, members) => {
                members.iter().map(|member| member.type_id).collect()
            }
            Self::Union(_, union) => {
                let members = union.cases.iter().map(|(_, member)| member.type_id);
                members.chain([union.discriminator]).collect()
            }
            Self::Alias(_, element)
            | Self::Sequence { element, .. }
            | Self::Array { element, .. } => {
                vec![*element]
            }
            _ => Vec::new(),
        }
    }
}

impl TypeCode {
    /// That of a basic or generated type.
    pub fn of<T: Typed + ?Sized>() -> Self {
        let mut builder = TypeBuilder::default();
        let root = T::describe(&mut builder);
        builder.finish(root)
    }

    #[doc(hidden)]
    pub fn root(&self) -> TypeId {
        self.root
    }

    #[doc(hidden)]
    pub fn kind(&self, id: TypeId) -> &Kind {
        &self.nodes[id.0 as usize]
    }

    /// The kind behind any aliases.
    #[doc(hidden)]
    pub fn resolved(&self, id: TypeId) -> &Kind {
        resolved(&self.nodes, id)
    }

    /// Whether values of one are values of the other, as the standard defines it: aliases and
    /// names do not count, and repository ids decide where both sides have one.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        let mut seen = std::collections::HashSet::new();
        let mut pending = vec![(self.root, other.root)];
        while let Some((a, b)) = pending.pop() {
            if !seen.insert((a, b)) {
                continue;
            }
            let (a, b) = (self.resolved(a), other.resolved(b));
            let ids = [a, b].map(|kind| kind.name().map_or("", |name| &name.repository_id));
            if ids.iter().all(|id| !id.is_empty()) {
                if ids[0] != ids[1] || std::mem::discriminant(a) != std::mem::discriminant(b) {
                    return false;
                }
            } else if has_same_shape(a, b) {
                pending.extend(a.children().into_iter().zip(b.children()));
            } else {
                return false;
            }
        }
        true
    }
}

/// Equivalence.
impl PartialEq for TypeCode {
    fn eq(&self, other: &Self) -> bool {
        self.is_equivalent(other)
    }
}

impl Default for TypeCode {
    fn default() -> Self {
        Self::of::<()>()
    }
}

/// An alias that leads to itself stays an alias, which nothing accepts as a value's type.
fn resolved(nodes: &[Kind], id: TypeId) -> &Kind {
    let mut kind = &nodes[id.0 as usize];
    for _ in 0..crate::cdr::MAX_DEPTH {
        let Kind::Alias(_, target) = kind else { break };
        kind = &nodes[target.0 as usize];
    }
    kind
}

fn has_same_shape(a: &Kind, b: &Kind) -> bool {
    use Kind::*;
    match (a, b) {
        (Object(_), Object(_)) => true,
        (Struct(_, a), Struct(_, b)) | (Exception(_, a), Exception(_, b)) => a.len() == b.len(),
        (Enum(_, a), Enum(_, b)) => a.len() == b.len(),
        (Union(_, a), Union(_, b)) => {
            let same = |index| Some(index) == a.default || a.cases[index].0 == b.cases[index].0;
            (a.default, a.cases.len()) == (b.default, b.cases.len()) && (0..a.cases.len()).all(same)
        }
        (Sequence { bound: a, .. }, Sequence { bound: b, .. })
        | (Array { length: a, .. }, Array { length: b, .. }) => a == b,
        _ => a == b,
    }
}
