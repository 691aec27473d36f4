//! Writing JSON as a value of a given type.

use std::fmt::Display;

use serde_json::{Map, Value};
use tactum_core::text::excerpt;

use super::select::choices;
use super::{CallError, DISCRIMINATOR, bad_input, mismatch};
use crate::cdr::{self, Decoder, Encoder, Encoding};
use crate::client::{Error, Options};
use crate::idl::{Specification, Type};
use crate::ior::Ior;
use crate::naming::{self, NamingError, ResolveError};
use crate::typecode::{Any, Basic, Kind, Member, TypeCode, TypeId, Union};

type Result<T> = std::result::Result<T, CallError>;

pub(super) struct Writer<'a> {
    specification: &'a mut Specification,
    options: &'a Options,
    /// To the value being written, as in `sample.points[2]`.
    path: String,
}

impl<'a> Writer<'a> {
    pub fn new(specification: &'a mut Specification, options: &'a Options, name: &str) -> Self {
        Self { specification, options, path: name.into() }
    }

    pub fn convert(&mut self, type_code: TypeCode, value: &Value) -> Result<Any> {
        let mut outcome = Ok(());
        let any = Any::with_type(type_code.clone(), |to| {
            outcome = self.write(&type_code, type_code.root(), value, to);
            Ok(())
        });
        outcome.and_then(|()| self.written(any))
    }

    fn refuse(&self, cause: impl Display, fix: impl Display) -> CallError {
        bad_input(format!("argument `{}`: {cause}", self.path), fix)
    }

    fn wrong(&self, value: &Value, wanted: impl Display) -> CallError {
        self.refuse(
            format!("{} does not fit", excerpt(&value.to_string())),
            format!("give {wanted}"),
        )
    }

    fn written<T>(&self, outcome: cdr::Result<T>) -> Result<T> {
        outcome
            .map_err(|error| self.refuse(error.problem, "give a value that its IDL type can hold"))
    }

    fn within(&mut self, step: &str, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let length = self.path.len();
        self.path += step;
        write(self).map(|()| self.path.truncate(length))
    }

    fn text<'v>(&self, value: &'v Value) -> Result<&'v str> {
        value.as_str().ok_or_else(|| self.wrong(value, "a string"))
    }

    fn write(
        &mut self,
        of: &TypeCode,
        id: TypeId,
        value: &Value,
        to: &mut Encoder<'_>,
    ) -> Result<()> {
        match of.resolved(id) {
            Kind::Basic(basic) => self.basic(*basic, value, to),
            kind @ (Kind::String { bound } | Kind::WString { bound }) => {
                let text = self.text(value)?;
                self.written(to.check_bound(text.chars().count(), *bound))?;
                self.written(if matches!(kind, Kind::String { .. }) {
                    to.string(text)
                } else {
                    to.wstring(text)
                })
            }
            Kind::Object(_) => self.reference(value).and_then(|ior| self.written(to.write(&ior))),
            Kind::Struct(_, members) => self.members(of, members, value, to),
            Kind::Exception(name, members) => {
                self.written(to.string(&name.repository_id))?;
                self.members(of, members, value, to)
            }
            Kind::Union(_, union) => {
                let wanted =
                    || self.wrong(value, r#"an object with one member, as in {"name": 1}"#);
                let object = value.as_object().ok_or_else(wanted)?;
                self.union(of, union, object, to)
            }
            Kind::Enum(_, names) => {
                let text = self.text(value)?;
                let index = names.iter().position(|name| name == text).ok_or_else(|| {
                    let fix = choices(text, names.iter().map(String::as_str).collect());
                    self.refuse(format!("`{}` is no value of its enum", excerpt(text)), fix)
                })?;
                self.written(to.count(index))
            }
            kind @ (Kind::Sequence { element, bound } | Kind::Array { element, length: bound }) => {
                let elements = value.as_array().ok_or_else(|| self.wrong(value, "an array"))?;
                if matches!(kind, Kind::Sequence { .. }) {
                    self.written(
                        to.check_bound(elements.len(), *bound).and(to.count(elements.len())),
                    )?;
                } else if elements.len() != *bound as usize {
                    return Err(self.wrong(value, format!("an array of {bound} elements")));
                }
                elements.iter().enumerate().try_for_each(|(index, value)| {
                    self.within(&format!("[{index}]"), |this| this.write(of, *element, value, to))
                })
            }
            Kind::Fixed { .. } | Kind::Alias(..) => {
                Err(self.wrong(value, "a value of another type"))
            }
        }
    }

    fn member(
        &mut self,
        of: &TypeCode,
        member: &Member,
        value: &Value,
        to: &mut Encoder<'_>,
    ) -> Result<()> {
        self.within(&format!(".{}", member.name), |this| this.write(of, member.type_id, value, to))
    }

    fn members(
        &mut self,
        of: &TypeCode,
        members: &[Member],
        value: &Value,
        to: &mut Encoder<'_>,
    ) -> Result<()> {
        let names: Vec<_> = members.iter().map(|member| member.name.as_str()).collect();
        let wanted = || format!("an object with {}", names.join(", "));
        let object = value.as_object().ok_or_else(|| self.wrong(value, wanted()))?;
        if let Some(cause) = mismatch(object, &names) {
            return Err(self.refuse(cause, format!("give {}", wanted())));
        }
        members.iter().try_for_each(|member| self.member(of, member, &object[&member.name], to))
    }

    fn union(
        &mut self,
        of: &TypeCode,
        union: &Union,
        object: &Map<String, Value>,
        to: &mut Encoder<'_>,
    ) -> Result<()> {
        let (switch, mut given) = (of.resolved(union.discriminator), object.clone());
        let label = match given.remove(DISCRIMINATOR) {
            Some(label) => {
                let mut bytes = Vec::new();
                let member = Member { name: DISCRIMINATOR.into(), type_id: union.discriminator };
                self.member(of, &member, &label, &mut Encoder::new(&mut bytes, Encoding::NATIVE))?;
                self.written(
                    switch.read_discriminator(&mut Decoder::new(&bytes, Encoding::NATIVE)),
                )?
            }
            None => {
                let case = union.cases.iter().find(|(_, member)| given.contains_key(&member.name));
                let names = || union.cases.iter().map(|(_, member)| member.name.as_str()).collect();
                let written = given.keys().next().map_or("", String::as_str);
                case.ok_or_else(|| {
                    self.refuse("no member of the union is given", choices(written, names()))
                })?
                .0
            }
        };
        let member = union.member_for(label);
        if let Some(cause) = mismatch(&given, &Vec::from_iter(member.map(|it| it.name.as_str()))) {
            return Err(
                self.refuse(cause, "give just the one member that the discriminator selects")
            );
        }
        self.written(switch.write_discriminator(label, to))?;
        member.map_or(Ok(()), |member| self.member(of, member, &given[&member.name], to))
    }

    fn basic(&mut self, basic: Basic, value: &Value, to: &mut Encoder<'_>) -> Result<()> {
        if let Some(range) = basic.range() {
            let number =
                value.as_number().and_then(|it| it.as_i128()).filter(|it| range.contains(it));
            let wanted = || {
                self.wrong(value, format!("an integer from {} to {}", range.start(), range.end()))
            };
            return self
                .written(Kind::Basic(basic).write_discriminator(number.ok_or_else(wanted)?, to));
        }
        let char = || {
            value
                .as_str()
                .and_then(|it| it.parse().ok())
                .ok_or_else(|| self.wrong(value, "one character"))
        };
        let outcome = match basic {
            Basic::Boolean => {
                to.write(&value.as_bool().ok_or_else(|| self.wrong(value, "true or false"))?)
            }
            Basic::Char => to.write::<char>(&char()?),
            Basic::WChar => to.wchar(char()?),
            Basic::Float | Basic::Double => {
                // Only `inf` and `nan` may be what is not finite: 1e999 is a mistake.
                let is_word = value.as_str().is_some_and(|text| !text.contains(char::is_numeric));
                let fits = |it: &f64| {
                    is_word
                        || it.is_finite() && (basic == Basic::Double || (*it as f32).is_finite())
                };
                let number = value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(fits);
                let number =
                    number.ok_or_else(|| self.wrong(value, format!("a {}", basic.idl_name())))?;
                if basic == Basic::Float { to.write(&(number as f32)) } else { to.write(&number) }
            }
            Basic::TypeCode => to.write(&self.type_named(self.text(value)?)?),
            Basic::Any => to.write(&self.any(value)?),
            _ => return Err(self.wrong(value, "a value of another type")),
        };
        self.written(outcome)
    }

    fn any(&mut self, value: &Value) -> Result<Any> {
        let (name, inner) = match value {
            Value::Null => return Ok(Any::default()),
            Value::Bool(_) => ("boolean", value),
            Value::String(_) => ("string", value),
            Value::Number(number) => (if number.is_f64() { "double" } else { "long" }, value),
            Value::Object(object) if mismatch(object, &["type", "value"]).is_none() => {
                (self.text(&object["type"])?, &object["value"])
            }
            _ => {
                return Err(self.wrong(
                    value,
                    r#"its type too, as in {"type": "sequence<short>", "value": [1]}"#,
                ));
            }
        };
        let type_code = self.type_named(name)?;
        self.convert(type_code, inner)
    }

    fn type_named(&mut self, name: &str) -> Result<TypeCode> {
        let known = self.specification.with_repository_id(name).map(Type::Named);
        let of = known.map_or_else(|| self.specification.parse_type(name), Ok);
        let of =
            of.map_err(|error| self.refuse(format!("in its type, {}", error.cause), error.fix))?;
        match self.specification.gap_in(&of) {
            Some(gap) => {
                Err(self.refuse(format!("{} are not supported", gap.what), "use another type"))
            }
            None => Ok(self.specification.type_code(&of)),
        }
    }

    fn reference(&self, value: &Value) -> Result<Ior> {
        if value.is_null() {
            return Ok(Ior::default());
        }
        naming::resolve(self.text(value)?, self.options).map_err(|error| match error {
            ResolveError::Lookup { error: NamingError::Call(Error::System(failure)), .. } => {
                CallError::Failed(failure)
            }
            error => CallError::BadInput(format!("argument `{}`: {error}", self.path)),
        })
    }
}
