//! Constant expressions, of IDL and of `#if`.

use tactum_config::Place;
use tactum_core::text::excerpt;

use super::cursor::Cursor;
use super::lexer::{Kind, Token, unquote};
use super::{Constant, Result};

/// From the one that binds least.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

pub(super) struct Evaluator<'a> {
    pub cursor: &'a mut Cursor,
    /// Reads a name, and gives its value.
    pub named: &'a mut dyn FnMut(&mut Cursor) -> Result<Constant>,
    /// The largest value of the type, if it is unsigned: `~` depends on it.
    pub all_ones: Option<i128>,
    /// Whether `>` closes a bound.
    pub is_bound: bool,
}

impl Evaluator<'_> {
    pub fn evaluate(&mut self) -> Result<Constant> {
        let value = self.binary(0)?;
        if !self.cursor.eat("?") {
            return Ok(value);
        }
        self.cursor.descend()?;
        let (then, (), otherwise) = (self.evaluate()?, self.cursor.expect(":")?, self.evaluate()?);
        self.cursor.ascend();
        Ok(if value == Constant::Integer(0) { otherwise } else { then })
    }

    fn binary(&mut self, lowest: usize) -> Result<Constant> {
        let mut left = self.unary()?;
        loop {
            let text = &*self.cursor.peek().text;
            let level = LEVELS.iter().position(|level| level.contains(&text));
            let closes = self.is_bound && text.starts_with('>');
            let Some(level) = level.filter(|level| *level >= lowest && !closes) else {
                return Ok(left);
            };
            let operator = self.cursor.take();
            left = apply(&operator, &left, &self.binary(level + 1)?)?;
        }
    }

    fn unary(&mut self) -> Result<Constant> {
        let token = self.cursor.peek().clone();
        match (token.kind, &*token.text) {
            (Kind::Word, _) | (_, "::") => (self.named)(self.cursor),
            (Kind::Number, _) => number(&self.cursor.take()),
            (Kind::Quoted, text) if text.ends_with('"') => self.cursor.string().map(Constant::Text),
            (Kind::Quoted, _) => {
                unquote(&self.cursor.take())?.parse().map(Constant::Char).map_err(|_| {
                    token.place.error("this is not one character", "use double quotes for text")
                })
            }
            (_, "(" | "+" | "-" | "~" | "!") => {
                self.cursor.take();
                self.cursor.descend()?;
                let value = self.after_prefix(&token)?;
                self.cursor.ascend();
                Ok(value)
            }
            _ => Err(self.cursor.unexpected("a value")),
        }
    }

    fn after_prefix(&mut self, prefix: &Token) -> Result<Constant> {
        use Constant::{Float, Integer};
        if prefix.is("(") {
            let was_bound = std::mem::take(&mut self.is_bound);
            let value = self.evaluate()?;
            self.is_bound = was_bound;
            return self.cursor.expect(")").map(|()| value);
        }
        match (&*prefix.text, self.unary()?) {
            ("+", value @ (Integer(_) | Float(_))) => Ok(value),
            ("-", Integer(value)) => Ok(Integer(-value)),
            ("-", Float(value)) => Ok(Float(-value)),
            ("~", Integer(value)) => Ok(Integer(self.all_ones.unwrap_or(-1) - value)),
            ("!", Integer(value)) => Ok(Integer((value == 0).into())),
            _ => Err(misapplied(prefix)),
        }
    }
}

fn misapplied(operator: &Token) -> tactum_config::Diagnostic {
    operator.place.error(format!("`{}` does not apply to this", operator.text), "give it integers")
}

fn apply(operator: &Token, left: &Constant, right: &Constant) -> Result<Constant> {
    let result = if let (Constant::Integer(a), Constant::Integer(b)) = (left, right) {
        integer(&operator.text, *a, *b)
            .filter(|it| it.unsigned_abs() <= 1 << 64)
            .map(Constant::Integer)
    } else {
        let (a, b) = left.as_float().zip(right.as_float()).ok_or_else(|| misapplied(operator))?;
        let value = match &*operator.text {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            "/" => a / b,
            _ => return Err(misapplied(operator)),
        };
        value.is_finite().then_some(Constant::Float(value))
    };
    result.ok_or_else(|| {
        operator.place.error("this overflows or divides by zero", "check the operands")
    })
}

fn integer(operator: &str, a: i128, b: i128) -> Option<i128> {
    let shift = u32::try_from(b).ok().filter(|shift| *shift < 64);
    Some(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a.checked_mul(b)?,
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
        "<<" => a.checked_mul(1 << shift?)?,
        ">>" => a >> shift?,
        "|" => a | b,
        "^" => a ^ b,
        "&" => a & b,
        "||" => (a != 0 || b != 0).into(),
        "&&" => (a != 0 && b != 0).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        "<" => (a < b).into(),
        "<=" => (a <= b).into(),
        ">" => (a > b).into(),
        _ => (a >= b).into(),
    })
}

fn number(token: &Token) -> Result<Constant> {
    let text = token.text.to_ascii_lowercase();
    // C's suffixes come in with shared headers.
    let whole = text.trim_end_matches(['u', 'l']);
    let integer = |digits, radix| {
        u64::from_str_radix(digits, radix).ok().map(|value| Constant::Integer(value.into()))
    };
    let value = match whole.strip_prefix("0x") {
        Some(digits) => integer(digits, 16),
        None if whole.contains(['.', 'e', 'd']) => {
            let value = whole.trim_end_matches(['d', 'f']).parse().ok();
            value.filter(|value: &f64| value.is_finite()).map(Constant::Float)
        }
        None => integer(whole, if whole.starts_with('0') { 8 } else { 10 }),
    };
    value.ok_or_else(|| bad_number(&token.place, &token.text))
}

fn bad_number(place: &Place, text: &str) -> tactum_config::Diagnostic {
    let cause = format!("`{}` is no number, or is too large", excerpt(text));
    place.error(cause, "write it as 12, 0x0c or 1.2e1; a leading 0 means octal")
}
