//! Making TypeCodes.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Any, Basic, Kind, Name, TypeCode, TypeId};
use crate::cdr::{WChar, WString};
use crate::ior::Ior;

/// A Rust type that stands for an IDL type, and so can go into an [`Any`].
pub trait Typed {
    fn describe(builder: &mut TypeBuilder) -> TypeId;
}

#[derive(Clone, Debug, Default)]
pub struct TypeBuilder {
    nodes: Vec<Kind>,
    by_repository_id: HashMap<String, TypeId>,
}

impl TypeBuilder {
    pub fn add(&mut self, kind: Kind) -> TypeId {
        self.nodes.push(kind);
        TypeId(self.nodes.len() as u32 - 1)
    }

    /// Calls `describe` only the first time for each id, so a type may mention itself.
    pub fn named(
        &mut self,
        repository_id: &str,
        name: &str,
        describe: impl FnOnce(&mut Self, Name) -> Kind,
    ) -> TypeId {
        if let Some(known) = self.by_repository_id.get(repository_id) {
            return *known;
        }
        let id = self.add(Kind::Basic(Basic::Null));
        self.by_repository_id.insert(repository_id.into(), id);
        let name = Name { repository_id: repository_id.into(), name: name.into() };
        self.nodes[id.0 as usize] = describe(self, name);
        id
    }

    pub fn finish(self, root: TypeId) -> TypeCode {
        TypeCode { nodes: self.nodes.into(), root, shares_nodes: false }
    }
}

macro_rules! typed {
    ($($type:ty => $kind:expr),* $(,)?) => {$(
        impl Typed for $type {
            fn describe(builder: &mut TypeBuilder) -> TypeId {
                builder.add($kind.into())
            }
        }
    )*};
}
typed! {
    () => Basic::Null, bool => Basic::Boolean, u8 => Basic::Octet,
    char => Basic::Char, WChar => Basic::WChar,
    i16 => Basic::Short, i32 => Basic::Long, i64 => Basic::LongLong,
    u16 => Basic::UShort, u32 => Basic::ULong, u64 => Basic::ULongLong,
    f32 => Basic::Float, f64 => Basic::Double, Any => Basic::Any, TypeCode => Basic::TypeCode,
    str => Kind::String { bound: 0 }, String => Kind::String { bound: 0 },
    Cow<'_, str> => Kind::String { bound: 0 }, WString => Kind::WString { bound: 0 },
    Ior => Kind::Object(Name {
        repository_id: super::OBJECT.into(),
        name: "Object".into(),
    }),
}

impl From<Basic> for Kind {
    fn from(basic: Basic) -> Self {
        Self::Basic(basic)
    }
}

impl<T: Typed + ?Sized> Typed for &T {
    fn describe(builder: &mut TypeBuilder) -> TypeId {
        T::describe(builder)
    }
}

impl<T: Typed> Typed for [T] {
    fn describe(builder: &mut TypeBuilder) -> TypeId {
        let element = T::describe(builder);
        builder.add(Kind::Sequence { element, bound: 0 })
    }
}

impl<T: Typed> Typed for Vec<T> {
    fn describe(builder: &mut TypeBuilder) -> TypeId {
        <[T]>::describe(builder)
    }
}

impl<T: Typed, const N: usize> Typed for [T; N] {
    fn describe(builder: &mut TypeBuilder) -> TypeId {
        let element = T::describe(builder);
        builder.add(Kind::Array { element, length: N as u32 })
    }
}
