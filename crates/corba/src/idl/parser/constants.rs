//! Constants, and fitting a value to its type.

use super::Parser;
use crate::idl::cursor::Cursor;
use crate::idl::expression::Evaluator;
use crate::idl::{Body, Constant, Result, Type};
use crate::typecode::Basic;

impl Parser<'_> {
    pub(super) fn constant(&mut self) -> Result<()> {
        self.cursor.take();
        let (of, name) = (self.simple_type()?, self.identifier()?);
        self.cursor.expect("=")?;
        let value = self.value(&of, false)?;
        self.define(name, Body::Constant(of, value)).map(drop)
    }

    pub(super) fn value(&mut self, of: &Type, is_bound: bool) -> Result<Constant> {
        let (place, of) = (self.cursor.place(), self.specification.resolved(of).clone());
        let range = if let Type::Basic(basic) = of { basic.range() } else { None };
        let all_ones = range.clone().filter(|range| *range.start() == 0).map(|range| *range.end());
        let named = &mut |cursor: &mut Cursor| {
            if matches!(&*cursor.peek().text, "TRUE" | "FALSE") {
                return Ok(Constant::Boolean(cursor.take().is("TRUE")));
            }
            let (place, id) = (cursor.place(), self.specification.look_up(cursor, self.scope)?);
            match &self.specification[id].body {
                Body::Constant(_, value) | Body::Enumerator(value) => Ok(value.clone()),
                _ => Err(place.error("this is not a constant", "name a constant or an enumerator")),
            }
        };
        let value = Evaluator { cursor: &mut self.cursor, named, all_ones, is_bound }.evaluate()?;
        let wanted = match (&of, &value, range) {
            (_, Constant::Integer(number), Some(range)) if range.contains(number) => {
                return Ok(value);
            }
            (_, _, Some(range)) => format!("an integer from {} to {}", range.start(), range.end()),
            (Type::Basic(real @ (Basic::Float | Basic::Double)), ..) => {
                let fits = |number: &f64| *real == Basic::Double || (*number as f32).is_finite();
                match value.as_float().filter(fits) {
                    Some(number) => return Ok(Constant::Float(number)),
                    None => format!("a number that a {} can hold", real.idl_name()),
                }
            }
            (Type::Basic(Basic::Boolean), Constant::Boolean(_), _)
            | (Type::Basic(Basic::Char), Constant::Char('\0'..='ÿ'), _)
            | (Type::Basic(Basic::WChar), Constant::Char(_), _)
            | (Type::Unsupported(_), ..) => return Ok(value),
            (Type::Basic(Basic::Boolean), ..) => "TRUE or FALSE".into(),
            (Type::Basic(Basic::Char | Basic::WChar), ..) => {
                "a character, of Latin-1 unless wide".into()
            }
            (Type::String { bound, .. }, Constant::Text(text), _) => match *bound as usize {
                bound if bound == 0 || text.chars().count() <= bound => return Ok(value),
                bound => format!("at most {bound} characters"),
            },
            (Type::String { .. }, ..) => "text in double quotes".into(),
            (Type::Named(id), Constant::Enumerator(its, _), _) if id == its => return Ok(value),
            (Type::Named(id), ..) if matches!(self.specification[*id].body, Body::Enum(_)) => {
                format!("an enumerator of `{}`", self.specification[*id].name)
            }
            _ => "it the type of a number, character, boolean, string or enum".into(),
        };
        Err(place.error("this value does not fit its type", format!("give {wanted}")))
    }
}
