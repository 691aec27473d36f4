//! A short way for generated code to state its TypeCodes.

use crate::typecode::{Kind, Member, TypeBuilder, TypeId, Typed, Union};

/// What Rust's types do not tell: typedefs and bounds.
pub enum Shape<'a> {
    Of(fn(&mut TypeBuilder) -> TypeId),
    String(u32),
    WString(u32),
    Sequence(&'a Self, u32),
    Array(&'a Self, u32),
    Alias(&'a str, &'a str, &'a Self),
}

pub fn of<T: Typed>() -> Shape<'static> {
    Shape::Of(T::describe)
}

impl Shape<'_> {
    fn add(&self, types: &mut TypeBuilder) -> TypeId {
        let kind = match *self {
            Self::Of(describe) => return describe(types),
            Self::Alias(id, name, target) => {
                return types.named(id, name, |types, name| Kind::Alias(name, target.add(types)));
            }
            Self::String(bound) => Kind::String { bound },
            Self::WString(bound) => Kind::WString { bound },
            Self::Sequence(element, bound) => Kind::Sequence { element: element.add(types), bound },
            Self::Array(element, length) => Kind::Array { element: element.add(types), length },
        };
        types.add(kind)
    }

    fn member(&self, name: &str, types: &mut TypeBuilder) -> Member {
        Member { name: name.into(), type_id: self.add(types) }
    }
}

pub fn interface(types: &mut TypeBuilder, id: &str, name: &str) -> TypeId {
    types.named(id, name, |_, name| Kind::Object(name))
}

pub fn enumeration(types: &mut TypeBuilder, id: &str, name: &str, values: &[&str]) -> TypeId {
    types
        .named(id, name, |_, name| Kind::Enum(name, values.iter().map(|it| (*it).into()).collect()))
}

pub fn structure(
    types: &mut TypeBuilder,
    id: &str,
    name: &str,
    members: &[(&str, Shape<'_>)],
) -> TypeId {
    types.named(id, name, |types, name| {
        Kind::Struct(name, members.iter().map(|(name, shape)| shape.member(name, types)).collect())
    })
}

/// The case without a label is the default.
pub fn union(
    types: &mut TypeBuilder,
    id: &str,
    name: &str,
    discriminator: Shape<'_>,
    cases: &[(Option<i128>, &str, Shape<'_>)],
) -> TypeId {
    types.named(id, name, |types, name| {
        let discriminator = discriminator.add(types);
        let cases = cases.iter().map(|(label, name, shape)| (*label, shape.member(name, types)));
        Kind::Union(name, Union::new(discriminator, cases.collect()))
    })
}
