//! Calling an operation that is known only from its IDL, with JSON for the values.

mod from_json;
mod select;
mod to_json;
mod types;

use serde_json::{Map, Value, json};
use tactum_config::closest;
use tactum_core::text::excerpt;

use crate::cdr::{self, Decoder};
use crate::client::{Cause, Error, Failure, Object};
use crate::exception::Completed;
use crate::idl::{Operation, Specification, Type};
use crate::typecode::{Any, Basic, Kind, TypeCode};

/// The key of a union's discriminator. No IDL name starts like it, or like the next.
const DISCRIMINATOR: &str = "_d";
const RESULT: &str = "_return";

pub enum Arguments {
    /// One word of a command line for each parameter. Text needs no quotes.
    Words(Vec<String>),
    /// An array, or an object by the parameters' names.
    Json(Value),
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    Returned(Value),
    /// An exception of either sort, from the object itself.
    Raised(Value),
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The operation was not called.
    #[error("{0}")]
    BadInput(String),
    #[error(transparent)]
    Failed(Failure),
}

fn bad_input(cause: impl std::fmt::Display, fix: impl std::fmt::Display) -> CallError {
    CallError::BadInput(format!("{cause}\nfix: {fix}"))
}

/// `name` may have its interface before it. An attribute is set if there is an argument.
pub fn call(
    specification: &mut Specification,
    object: &Object,
    name: &str,
    arguments: Arguments,
) -> Result<Answer, CallError> {
    let has_arguments = match &arguments {
        Arguments::Words(words) => !words.is_empty(),
        Arguments::Json(value) => *value != json!([]) && *value != json!({}),
    };
    let operation = select::operation(specification, object, name, has_arguments)?;
    let mut sent = Vec::new();
    for (parameter, value) in operation.sent().zip(in_order(specification, &operation, arguments)?)
    {
        let type_code = specification.type_code(&parameter.of);
        let mut writer = from_json::Writer::new(specification, object.options(), &parameter.name);
        sent.push(writer.convert(type_code, &value)?);
    }
    let write = |encoder: &mut cdr::Encoder<'_>| {
        sent.iter().try_for_each(|any: &Any| any.type_code().copy_value(&mut any.value(), encoder))
    };
    let outcome = match operation.is_oneway {
        true => object.oneway(&operation.name, write).map(|()| Value::Null),
        false => {
            object.call(&operation.name, write, |reply| results(specification, &operation, reply))
        }
    };
    outcome.map(Answer::Returned).or_else(|error| raised(specification, error).map(Answer::Raised))
}

fn in_order(
    specification: &Specification,
    operation: &Operation,
    arguments: Arguments,
) -> Result<Vec<Value>, CallError> {
    let names: Vec<_> = operation.sent().map(|parameter| parameter.name.as_str()).collect();
    let usage = || {
        let parameters = operation.sent().map(|it| {
            let type_code = specification.type_code(&it.of);
            format!("{} {}", specification.type_name(&type_code, type_code.root()), it.name)
        });
        format!("call it as {}({})", operation.name, parameters.collect::<Vec<_>>().join(", "))
    };
    let counted = |count: usize| match count == names.len() {
        true => Ok(()),
        false => {
            Err(bad_input(format!("arguments: {count} given, {} needed", names.len()), usage()))
        }
    };
    match arguments {
        Arguments::Json(Value::Array(values)) => counted(values.len()).map(|()| values),
        Arguments::Json(Value::Object(values)) => match mismatch(&values, &names) {
            Some(cause) => Err(bad_input(format!("in the arguments, {cause}"), usage())),
            None => Ok(names.iter().map(|name| values[*name].clone()).collect()),
        },
        Arguments::Json(_) => Err(bad_input("the arguments are no JSON array or object", usage())),
        Arguments::Words(words) => {
            counted(words.len())?;
            let read = |(word, parameter): (String, &crate::idl::Parameter)| {
                from_word(specification, &parameter.of, word).map_err(|error| {
                    let cause = format!("the argument `{}` is not JSON: {error}", parameter.name);
                    bad_input(cause, r#"quote it for the shell, as in '{"name": [1, 2]}'"#)
                })
            };
            words.into_iter().zip(operation.sent()).map(read).collect()
        }
    }
}

fn from_word(specification: &Specification, of: &Type, word: String) -> serde_json::Result<Value> {
    let (type_code, parsed) = (specification.type_code(of), serde_json::from_str(&word));
    let is_text = match type_code.resolved(type_code.root()) {
        Kind::String { .. } | Kind::WString { .. } | Kind::Enum(..) => true,
        Kind::Basic(Basic::Char | Basic::WChar | Basic::TypeCode) => true,
        Kind::Basic(Basic::Float | Basic::Double) => parsed.is_err(),
        Kind::Object(_) => word != "null",
        _ => false,
    };
    if is_text && !matches!(parsed, Ok(Value::String(_))) { Ok(word.into()) } else { parsed }
}

/// What is wrong, unless the keys are exactly `names`.
fn mismatch(values: &Map<String, Value>, names: &[&str]) -> Option<String> {
    let stray = values.keys().find(|key| !names.contains(&key.as_str())).map(|key| {
        let hint = closest(key, names.iter().copied()).map(|it| format!(" (did you mean `{it}`?)"));
        format!("`{}` is unknown{}", excerpt(key), hint.unwrap_or_default())
    });
    let missing = names.iter().find(|name| !values.contains_key(**name));
    stray.or(missing.map(|name| format!("`{name}` is missing")))
}

fn results(
    specification: &Specification,
    operation: &Operation,
    reply: &mut Decoder<'_>,
) -> cdr::Result<Value> {
    let mut read = |of| {
        let type_code = specification.type_code(of);
        to_json::read(specification, &type_code, type_code.root(), reply)
    };
    let result = operation.result.as_ref().map(&mut read).transpose()?;
    if operation.returned().next().is_none() {
        return Ok(result.unwrap_or_default());
    }
    let others = operation.returned().map(|it| Ok((it.name.clone(), read(&it.of)?)));
    result.map(|result| Ok((RESULT.into(), result))).into_iter().chain(others).collect()
}

fn raised(specification: &Specification, error: Error) -> Result<Value, CallError> {
    let raised = match error {
        Error::User(raised) => raised,
        Error::System(Failure { exception, cause: Cause::Raised, .. }) => {
            let completed = format!("{:?}", exception.completed).to_lowercase();
            let name = format!("CORBA::{}", exception.kind.name());
            return Ok(
                json!({ "exception": name, "minor": exception.minor, "completed": completed }),
            );
        }
        Error::System(failure @ Failure { cause: Cause::Arguments(_), .. }) => {
            let fix = "for text beyond Latin-1, use the server's IOR; wide text needs GIOP 1.2";
            return Err(bad_input(failure, fix));
        }
        Error::System(failure) => return Err(CallError::Failed(failure)),
    };
    let Some(id) = specification.with_repository_id(&raised.repository_id) else {
        return Ok(json!({ "exception": raised.repository_id, "members": null }));
    };
    let type_code: TypeCode = specification.type_code(&Type::Named(id));
    let members = match type_code.kind(type_code.root()) {
        Kind::Exception(_, members) => {
            to_json::members(specification, &type_code, members, &mut raised.decoder())
        }
        _ => Ok(Value::Null),
    };
    let unread = |error| CallError::Failed(Failure::new(Cause::Results(error), Completed::Yes));
    Ok(json!({ "exception": specification.scoped_name(id), "members": members.map_err(unread)? }))
}
