//! From IDL's types to TypeCodes, and from those to names.

use tactum_core::text::excerpt;

use crate::cdr::MAX_DEPTH;
use crate::idl::{Body, Field, Id, Specification, Type};
use crate::ior::Ior;
use crate::typecode::{Basic, Kind, Member, TypeBuilder, TypeCode, TypeId, Typed, Union};

impl Specification {
    /// What we do not support, or is nested deeper than a message may be, becomes `void`.
    pub fn type_code(&self, of: &Type) -> TypeCode {
        let mut types = TypeBuilder::default();
        let root = self.describe(of, &mut types, 0);
        types.finish(root)
    }

    pub(super) fn with_repository_id(&self, repository_id: &str) -> Option<Id> {
        self.ids().find(|id| self[*id].repository_id == repository_id)
    }

    fn describe(&self, of: &Type, types: &mut TypeBuilder, depth: u32) -> TypeId {
        let kind = match of {
            _ if depth > 2 * MAX_DEPTH => Basic::Void.into(),
            Type::Unsupported(_) => Basic::Void.into(),
            Type::Basic(basic) => (*basic).into(),
            Type::String { is_wide: false, bound } => Kind::String { bound: *bound },
            Type::String { is_wide: true, bound } => Kind::WString { bound: *bound },
            Type::Object => return Ior::describe(types),
            Type::Sequence(element, bound) => {
                Kind::Sequence { element: self.describe(element, types, depth + 1), bound: *bound }
            }
            Type::Array(element, length) => {
                Kind::Array { element: self.describe(element, types, depth + 1), length: *length }
            }
            Type::Named(id) => return self.describe_named(*id, types, depth + 1),
        };
        types.add(kind)
    }

    fn describe_named(&self, id: Id, types: &mut TypeBuilder, depth: u32) -> TypeId {
        let member = |field: &Field, types: &mut TypeBuilder| Member {
            name: field.name.clone(),
            type_id: self.describe(&field.of, types, depth),
        };
        types.named(&self[id].repository_id, &self[id].name, |types, name| match &self[id].body {
            Body::Struct(fields) => {
                Kind::Struct(name, fields.iter().map(|it| member(it, types)).collect())
            }
            Body::Exception(fields) => {
                Kind::Exception(name, fields.iter().map(|it| member(it, types)).collect())
            }
            Body::Union(union) => {
                let (discriminator, mut cases) =
                    (self.describe(&union.discriminator, types, depth), Vec::new());
                for case in &union.cases {
                    let labels = case.labels.iter().map(|label| Some(label.number()));
                    let labels = labels.chain(case.is_default.then_some(None));
                    cases.extend(labels.map(|label| (label, member(&case.field, types))));
                }
                Kind::Union(name, Union::new(discriminator, cases))
            }
            Body::Enum(enumerators) => Kind::Enum(name, enumerators.clone()),
            Body::Alias(target) => Kind::Alias(name, self.describe(target, types, depth)),
            Body::Interface(_) => Kind::Object(name),
            _ => Basic::Void.into(),
        })
    }

    /// As IDL writes it. A type that the IDL does not declare goes by its repository id.
    pub(super) fn type_name(&self, type_code: &TypeCode, mut id: TypeId) -> String {
        let (mut before, mut after) = (String::new(), String::new());
        let bounded =
            |name: &str, bound| if bound == 0 { name.into() } else { format!("{name}<{bound}>") };
        let mut dimensions = String::new();
        for _ in 0..MAX_DEPTH {
            let name = match type_code.kind(id) {
                Kind::Array { element, length } => {
                    (id, dimensions) = (*element, format!("{dimensions}[{length}]"));
                    continue;
                }
                Kind::Sequence { element, bound } => {
                    let bound = if *bound == 0 { String::new() } else { format!(", {bound}") };
                    after = format!("{bound}>{}{after}", std::mem::take(&mut dimensions));
                    (id, before) = (*element, before + "sequence<");
                    continue;
                }
                Kind::Basic(basic) => basic.idl_name().into(),
                Kind::String { bound } => bounded("string", *bound),
                Kind::WString { bound } => bounded("wstring", *bound),
                Kind::Fixed { digits, scale } => format!("fixed<{digits}, {scale}>"),
                named => match named.name().map_or("", |name| &name.repository_id) {
                    crate::typecode::OBJECT => "Object".into(),
                    id => self
                        .with_repository_id(id)
                        .map_or_else(|| id.into(), |id| self.scoped_name(id)),
                },
            };
            return format!("{before}{name}{dimensions}{after}");
        }
        excerpt(&before)
    }
}
