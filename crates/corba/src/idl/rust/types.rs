//! Types and values as Rust writes them.

use super::{Generator, put};
use crate::idl::{Body, Constant, Type};
use crate::typecode::Basic;

impl Generator<'_> {
    pub(super) fn owned(&self, of: &Type) -> String {
        match of {
            Type::Basic(basic) => basic_name(*basic).into(),
            Type::String { is_wide: false, .. } => "String".into(),
            Type::String { is_wide: true, .. } => "orb::WString".into(),
            Type::Object => "orb::Object".into(),
            Type::Sequence(element, _) => format!("Vec<{}>", self.owned(element)),
            Type::Array(element, length) if self.specification.is_on_heap(element, *length) => {
                format!("orb::HeapArray<{}, {length}>", self.owned(element))
            }
            Type::Array(element, length) => format!("[{}; {length}]", self.owned(element)),
            Type::Named(id) => self.item(*id),
            Type::Unsupported(_) => unreachable!("what needs it has been left out"),
        }
    }

    /// The type of an `in` parameter.
    pub(super) fn borrowed(&self, of: &Type) -> String {
        match self.specification.resolved(of) {
            _ if self.is_scalar(of) => self.owned(of),
            Type::String { is_wide: false, .. } => "&str".into(),
            Type::Sequence(element, _) => format!("&[{}]", self.owned(element)),
            _ => format!("&{}", self.owned(of)),
        }
    }

    pub(super) fn is_scalar(&self, of: &Type) -> bool {
        match self.specification.resolved(of) {
            Type::Basic(basic) => !matches!(basic, Basic::Any | Basic::TypeCode),
            Type::Named(id) => matches!(self.specification[*id].body, Body::Enum(_)),
            _ => false,
        }
    }

    /// Also serves as a pattern.
    pub(super) fn literal(&self, of: &Type, value: &Constant) -> String {
        match (value, self.specification.resolved(of)) {
            (Constant::Integer(number), _) => number.to_string(),
            (Constant::Float(number), Type::Basic(Basic::Float)) => format!("{:?}", *number as f32),
            (Constant::Float(number), _) => format!("{number:?}"),
            (Constant::Boolean(truth), _) => truth.to_string(),
            (Constant::Char(char), Type::Basic(Basic::WChar)) => format!("orb::WChar({char:?})"),
            (Constant::Char(char), _) => format!("{char:?}"),
            (Constant::Text(text), _) => format!("{text:?}"),
            (Constant::Enumerator(id, index), _) => {
                format!("{}::{}", self.item(*id), self.names.variants[id][*index])
            }
        }
    }

    /// What makes its TypeCode.
    pub(super) fn shape(&self, of: &Type) -> String {
        match of {
            Type::String { is_wide: false, bound } => format!("stub::String({bound})"),
            Type::String { is_wide: true, bound } => format!("stub::WString({bound})"),
            Type::Sequence(element, bound) => {
                format!("stub::Sequence(&{}, {bound})", self.shape(element))
            }
            Type::Array(element, length) => {
                format!("stub::Array(&{}, {length})", self.shape(element))
            }
            Type::Named(id) => match &self.specification[*id].body {
                Body::Alias(target) => {
                    format!("stub::Alias({}, &{})", self.identity(*id), self.shape(target))
                }
                _ => format!("stub::of::<{}>()", self.item(*id)),
            },
            _ => format!("stub::of::<{}>()", self.owned(of)),
        }
    }

    pub(super) fn identity(&self, id: crate::idl::Id) -> String {
        format!("{:?}, {:?}", self.specification[id].repository_id, self.specification[id].name)
    }

    /// `borrow` goes before `value` to make a reference of it.
    pub(super) fn write(&mut self, borrow: &str, value: &str, of: &Type) {
        self.check_bounds("encoder", value, of);
        put!(self, "encoder.write({borrow}{value})?;");
    }

    pub(super) fn read(&mut self, variable: &str, declared: &str, of: &Type) {
        put!(self, "let {variable}: {declared} = decoder.read()?;");
        self.check_bounds("decoder", variable.trim_start_matches("mut "), of);
    }

    pub(super) fn check_bounds(&mut self, coder: &str, value: &str, of: &Type) {
        let (mut of, mut elements) = (self.specification.resolved(of), None);
        loop {
            let (length, bound) = match of {
                Type::String { is_wide: false, bound } => ("chars().count()", *bound),
                Type::String { is_wide: true, bound } => ("0.encode_utf16().count()", *bound),
                Type::Sequence(_, bound) => ("len()", *bound),
                _ => ("", 0),
            };
            match &elements {
                _ if bound == 0 => {}
                None => put!(self, "{coder}.check_bound({value}.{length}, {bound})?;"),
                Some(all) => put!(
                    self,
                    "{all}.try_for_each(|it| {coder}.check_bound(it.{length}, {bound}))?;"
                ),
            }
            let (Type::Sequence(element, _) | Type::Array(element, _)) = of else { return };
            of = self.specification.resolved(element);
            elements = Some(match elements {
                None => format!("{value}.iter()"),
                Some(all) => format!("{all}.flat_map(|it| it.iter())"),
            });
        }
    }
}

fn basic_name(basic: Basic) -> &'static str {
    match basic {
        Basic::Null | Basic::Void | Basic::LongDouble => unreachable!("the parser makes none"),
        Basic::Boolean => "bool",
        Basic::Octet => "u8",
        Basic::Char => "char",
        Basic::WChar => "orb::WChar",
        Basic::Short => "i16",
        Basic::UShort => "u16",
        Basic::Long => "i32",
        Basic::ULong => "u32",
        Basic::LongLong => "i64",
        Basic::ULongLong => "u64",
        Basic::Float => "f32",
        Basic::Double => "f64",
        Basic::Any => "orb::Any",
        Basic::TypeCode => "orb::TypeCode",
    }
}
