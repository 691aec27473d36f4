//! What IDL files declare, with every name resolved and every constant worked out.

use std::collections::HashMap;
use std::ops::{Index, IndexMut, RangeInclusive};
use std::path::PathBuf;

use tactum_config::{Diagnostics, Place};

use crate::typecode::Basic;

/// An array of more bytes than this is kept on the heap, since real-time stacks are small.
const MAX_INLINE: u64 = 8 << 10;

#[derive(Debug)]
pub struct Specification {
    /// The first is the file scope.
    pub(super) definitions: Vec<Definition>,
    /// Those that the user named.
    pub named: Vec<PathBuf>,
    /// All that were read.
    pub files: Vec<PathBuf>,
    pub warnings: Diagnostics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub(super) usize);

#[derive(Debug)]
pub struct Definition {
    /// Without an escaping `_`.
    pub name: String,
    pub repository_id: String,
    pub place: Place,
    pub body: Body,
    /// Why it is left out.
    pub gap: Option<Gap>,
    /// False while only its name has been declared.
    pub is_complete: bool,
    pub(super) parent: Id,
    pub(super) children: Vec<Id>,
    pub(super) by_name: HashMap<String, Id>,
    pub(super) layout: Layout,
}

/// Something that we do not support, and where it stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub what: &'static str,
    pub place: Place,
}

#[derive(Debug)]
pub enum Body {
    Module,
    Interface(Interface),
    Struct(Vec<Field>),
    Exception(Vec<Field>),
    Union(Union),
    Enum(Vec<String>),
    Alias(Type),
    Constant(Type, Constant),
    Enumerator(Constant),
    /// Passed over. The definition's gap says what it is.
    Opaque,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Basic(Basic),
    /// A `bound` of 0 means none.
    String {
        is_wide: bool,
        bound: u32,
    },
    Object,
    Sequence(Box<Type>, u32),
    Array(Box<Type>, u32),
    Named(Id),
    Unsupported(Gap),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    Integer(i128),
    Float(f64),
    Boolean(bool),
    Char(char),
    Text(String),
    Enumerator(Id, usize),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub of: Type,
}

#[derive(Debug)]
pub struct Union {
    pub discriminator: Type,
    pub cases: Vec<Case>,
    /// A value that no label has, if there is one.
    pub unused: Option<Constant>,
}

#[derive(Debug)]
pub struct Case {
    pub labels: Vec<Constant>,
    pub is_default: bool,
    pub field: Field,
}

#[derive(Debug, Default)]
pub struct Interface {
    pub bases: Vec<Id>,
    /// Each once, and after its own ancestors.
    pub ancestors: Vec<Id>,
    /// An attribute is its `_get_` and `_set_` operations.
    pub operations: Vec<Operation>,
}

#[derive(Clone, Debug)]
pub struct Operation {
    /// As it is sent.
    pub name: String,
    pub place: Place,
    pub result: Option<Type>,
    pub parameters: Vec<Parameter>,
    pub raises: Vec<Id>,
    pub is_oneway: bool,
    pub gap: Option<Gap>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub direction: Direction,
    pub name: String,
    pub of: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    InOut,
    Out,
}

/// What follows for a Rust type from its parts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    /// In bytes, roughly.
    pub size: u64,
    pub depth: usize,
    pub is_copy: bool,
    pub has_default: bool,
}

impl Layout {
    pub const PLAIN: Self = Self { size: 4, depth: 0, is_copy: true, has_default: true };
    pub const OWNING: Self = Self { size: 24, is_copy: false, ..Self::PLAIN };
}

impl Id {
    pub const ROOT: Self = Self(0);
}

impl Index<Id> for Specification {
    type Output = Definition;

    fn index(&self, id: Id) -> &Definition {
        &self.definitions[id.0]
    }
}

impl IndexMut<Id> for Specification {
    fn index_mut(&mut self, id: Id) -> &mut Definition {
        &mut self.definitions[id.0]
    }
}

impl Specification {
    pub fn ids(&self) -> impl Iterator<Item = Id> + use<> {
        (1..self.definitions.len()).map(Id)
    }

    /// From the outermost scope to `id` itself, without the file scope.
    pub(super) fn lineage(&self, id: Id) -> Vec<Id> {
        let outwards = std::iter::successors(Some(id), |id| Some(self[*id].parent));
        let mut lineage: Vec<_> = outwards.take_while(|id| *id != Id::ROOT).collect();
        lineage.reverse();
        lineage
    }

    pub fn scoped_name(&self, id: Id) -> String {
        self.lineage(id).iter().map(|id| &*self[*id].name).collect::<Vec<_>>().join("::")
    }

    pub fn interface(&self, id: Id) -> Option<&Interface> {
        if let Body::Interface(interface) = &self[id].body { Some(interface) } else { None }
    }

    /// The inherited ones first, each with the interface that declares it.
    pub fn operations(&self, id: Id) -> impl Iterator<Item = (Id, &Operation)> {
        let ancestors = self.interface(id).into_iter().flat_map(|it| &it.ancestors).copied();
        ancestors.chain([id]).flat_map(|owner| {
            let operations = self.interface(owner).into_iter().flat_map(|it| &it.operations);
            operations.map(move |operation| (owner, operation))
        })
    }

    /// The type behind any typedefs.
    pub fn resolved<'a>(&'a self, of: &'a Type) -> &'a Type {
        match of {
            Type::Named(id) => match &self[*id].body {
                Body::Alias(target) => self.resolved(target),
                _ => of,
            },
            _ => of,
        }
    }

    pub(super) fn is_on_heap(&self, element: &Type, length: u32) -> bool {
        self.layout(element).size.saturating_mul(length.into()) > MAX_INLINE
    }

    pub(super) fn layout(&self, of: &Type) -> Layout {
        match of {
            Type::Basic(Basic::Any | Basic::TypeCode) => Layout::OWNING,
            Type::Basic(Basic::Octet | Basic::Boolean) => Layout { size: 1, ..Layout::PLAIN },
            Type::Basic(Basic::Short | Basic::UShort) => Layout { size: 2, ..Layout::PLAIN },
            Type::Basic(Basic::Double | Basic::LongLong | Basic::ULongLong) => {
                Layout { size: 8, ..Layout::PLAIN }
            }
            Type::Basic(_) => Layout::PLAIN,
            Type::String { .. } | Type::Object | Type::Unsupported(_) => Layout::OWNING,
            Type::Sequence(element, _) => {
                Layout { depth: self.layout(element).depth + 1, ..Layout::OWNING }
            }
            Type::Array(element, length) => {
                let inner = self.layout(element);
                let (size, depth) = (inner.size.saturating_mul((*length).into()), inner.depth + 1);
                if size > MAX_INLINE {
                    return Layout { depth, has_default: inner.has_default, ..Layout::OWNING };
                }
                Layout { size, depth, has_default: inner.has_default && *length <= 32, ..inner }
            }
            Type::Named(id) => self[*id].layout,
        }
    }
}

impl Type {
    /// Behind any sequences and arrays.
    pub(super) fn innermost(&self) -> &Self {
        match self {
            Self::Sequence(element, _) | Self::Array(element, _) => element.innermost(),
            _ => self,
        }
    }
}

impl Constant {
    pub(super) fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Integer(value) => Some(value as f64),
            Self::Float(value) => Some(value),
            _ => None,
        }
    }

    /// A union's label, as TypeCodes hold it.
    pub fn number(&self) -> i128 {
        match *self {
            Self::Integer(value) => value,
            Self::Boolean(value) => value.into(),
            Self::Char(value) => u32::from(value).into(),
            Self::Enumerator(_, index) => index as i128,
            Self::Float(_) | Self::Text(_) => 0,
        }
    }
}

impl Operation {
    pub fn sent(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| parameter.direction != Direction::Out)
    }

    pub fn returned(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| parameter.direction != Direction::In)
    }
}

impl Basic {
    /// `None` unless it is an integer.
    pub(crate) fn range(self) -> Option<RangeInclusive<i128>> {
        let signed = |bits: u32| -(1_i128 << bits)..=(1 << bits) - 1;
        let unsigned = |bits: u32| 0..=(1_i128 << bits) - 1;
        Some(match self {
            Self::Octet => unsigned(8),
            Self::Short => signed(15),
            Self::UShort => unsigned(16),
            Self::Long => signed(31),
            Self::ULong => unsigned(32),
            Self::LongLong => signed(63),
            Self::ULongLong => unsigned(64),
            _ => return None,
        })
    }
}
