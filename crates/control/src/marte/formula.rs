//! MathExpressionGAM: each assignment becomes an expression block.

use std::collections::HashMap;

use tactum_config::Diagnostic;

use super::application::{Gam, scalar_type};
use super::gams::{Converted, expect};
use super::tree::Item;
use super::wiring::Wiring;
use crate::expression::{Expression, Operand};

pub fn convert(gam: &Gam, wiring: &mut Wiring) -> Converted {
    let item = gam.item.require("Expression")?;
    let mut names = HashMap::new();
    for input in &gam.inputs {
        expect(gam, input.length() == 1, "scalars")?;
        names.insert(input.item.name.as_str(), wiring.read(input)?);
    }
    let text = item.text()?;
    for statement in statements(text) {
        let Some((target, formula)) = statement.split_once('=') else {
            return Err(item.mismatch("assignments such as `y = 2 * x;`"));
        };
        let formula = translate(formula, &names, item)?;
        let keys = format!("type: expression, expression: \"{formula}\"");
        names
            .insert(target.trim(), wiring.helper(&format!("{}_{}", gam.path, target.trim()), keys));
    }
    let assigned = gam.outputs.iter().all(|output| names.contains_key(&*output.item.name));
    expect(gam, assigned, "an assignment to each output")?;
    let has_integers =
        gam.inputs.iter().any(|input| input.scalar.is_some_and(|it| it.integer_range().is_some()));
    if text.contains("int") || has_integers && text.contains('/') {
        let cause = "integer casts and divisions keep their fractions here";
        wiring.remarks.push(item.place.warning(cause, "put `trunc(…)` where they must go"));
    }
    for output in &gam.outputs {
        wiring.write_cast(output, &names[&*output.item.name], "");
    }
    Ok(())
}

fn statements(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let ends = move |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0 && matches!(c, ';' | ',' | '\n')
    };
    text.split(ends).filter(|statement| !statement.trim().is_empty())
}

/// With the names of blocks, and without casts.
fn translate(
    formula: &str,
    names: &HashMap<&str, String>,
    item: &Item,
) -> Result<String, Diagnostic> {
    if formula.contains(['^', '"', '\'']) {
        return Err(item
            .place
            .error("`^` and quotes are not converted", "write `xor(a, b)` for `a ^ b`"));
    }
    let mut plain = formula.split_whitespace().collect::<Vec<_>>().join(" ");
    let bracketed = formula.split('(').filter_map(|rest| Some(rest.split_once(')')?.0));
    for cast in bracketed.filter(|name| name.len() > 3 && scalar_type(name.trim()).is_some()) {
        plain = plain.replace(&format!("({cast})"), "");
    }
    let (mut translated, mut copied) = (String::new(), 0);
    let compiled = Expression::compile(&plain, &mut |name| {
        let block = names.get(name.text).ok_or_else(|| name.unknown(names.keys().copied()))?;
        translated += &plain[copied..name.span.start];
        translated += block;
        copied = name.span.end;
        Ok(Operand::Slot(0))
    });
    compiled.map_err(|error| item.place.error(error.cause, error.fix))?;
    Ok((translated + &plain[copied..]).trim().into())
}
