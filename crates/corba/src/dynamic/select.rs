//! Which operation a user means.

use tactum_config::closest;
use tactum_core::text::excerpt;

use super::{CallError, bad_input};
use crate::client::{Error, Object};
use crate::idl::{Id, Operation, Specification};

pub(super) fn operation(
    specification: &Specification,
    object: &Object,
    written: &str,
    has_arguments: bool,
) -> Result<Operation, CallError> {
    let (scope, name) = written.rsplit_once("::").unwrap_or(("", written));
    let mut interfaces = named(specification, scope.trim_start_matches("::"))?;
    let accessor = format!("_{}_{name}", if has_arguments { "set" } else { "get" });
    let within =
        |id| specification.operations(id).find(|(_, it)| it.name == name || it.name == accessor);
    // The reference may name a base of the object's interface, so it only helps to choose.
    let told = specification.with_repository_id(&object.ior().type_id);
    if let Some(told) = told.filter(|id| interfaces.contains(id) && within(*id).is_some()) {
        interfaces = vec![told];
    }
    let mut found: Vec<_> = interfaces.iter().filter_map(|id| within(*id)).collect();
    found.sort_by_key(|(owner, _)| specification.scoped_name(*owner));
    found.dedup_by_key(|(owner, _)| *owner);
    let operation = match found[..] {
        [] => return Err(unknown(specification, &interfaces, name)),
        [(_, only)] => only,
        _ => ask(specification, object, &found)?,
    };
    match &operation.gap {
        None => Ok(operation.clone()),
        Some(gap) => {
            let cause =
                format!("{}: `{name}` cannot be called: {} are not supported", gap.place, gap.what);
            Err(bad_input(cause, "call it through another ORB"))
        }
    }
}

/// All interfaces if `scope` is empty. Modules may be left out of it.
fn named(specification: &Specification, scope: &str) -> Result<Vec<Id>, CallError> {
    let all = || specification.ids().filter(|id| specification.interface(*id).is_some());
    let suffix = format!("::{scope}");
    let fits = |id: &Id| format!("::{}", specification.scoped_name(*id)).ends_with(&suffix);
    let fitting: Vec<_> = all().filter(|id| scope.is_empty() || fits(id)).collect();
    if fitting.is_empty() && !scope.is_empty() {
        let names: Vec<_> = all().map(|id| specification.scoped_name(id)).collect();
        let cause = format!("the IDL has no interface `{}`", excerpt(scope));
        return Err(bad_input(cause, choices(scope, names.iter().map(String::as_str).collect())));
    }
    Ok(fitting)
}

fn ask<'s>(
    specification: &Specification,
    object: &Object,
    found: &[(Id, &'s Operation)],
) -> Result<&'s Operation, CallError> {
    for (owner, operation) in found {
        match object.is_a(&specification[*owner].repository_id) {
            Ok(true) => return Ok(operation),
            Err(Error::System(failure)) => return Err(CallError::Failed(failure)),
            _ => {}
        }
    }
    let (name, first) = (&found[0].1.name, specification.scoped_name(found[0].0));
    let cause =
        format!("several interfaces have `{name}`, and the object says that it has none of them");
    Err(bad_input(cause, format!("check the reference, or write `{first}::{name}`")))
}

fn unknown(specification: &Specification, interfaces: &[Id], name: &str) -> CallError {
    let operations = interfaces.iter().flat_map(|id| specification.operations(*id));
    let names = operations.filter(|(_, it)| !it.name.starts_with("_set_"));
    let names: Vec<_> = names.map(|(_, it)| it.name.trim_start_matches("_get_")).collect();
    if names.contains(&name) {
        return bad_input(format!("the attribute `{name}` is read-only"), "give no value");
    }
    bad_input(
        format!("the IDL has no operation or attribute `{}`", excerpt(name)),
        choices(name, names),
    )
}

pub(super) fn choices(written: &str, mut names: Vec<&str>) -> String {
    if let Some(meant) = closest(written, names.iter().copied()) {
        return format!("did you mean `{meant}`?");
    }
    names.sort_unstable();
    names.dedup();
    match names.len() {
        0 => "give the IDL file that declares it".into(),
        1..=20 => format!("take one of {}", names.join(", ")),
        _ => format!("take one of {}, …", names[..20].join(", ")),
    }
}
