//! The words of an expression.

use std::ops::Range;

use tactum_core::text;

use super::ExpressionError;
use crate::parameters;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Number(f64),
    /// A name, a function or an operator in letters.
    Word(&'a str),
    /// A name, whatever it holds.
    Quoted(&'a str),
    Symbol(&'static str),
    End,
}

/// The longer first.
const SYMBOLS: &[&str] = &[
    "**", "&&", "||", "<=", ">=", "==", "!=", "<<", ">>", "+", "-", "*", "/", "%", "^", "<", ">",
    "!", "&", "|", "?", ":", "(", ")", "[", "]", ",",
];

/// The first token at or after byte `from`, and where it stands.
pub fn next(whole: &str, from: usize) -> Result<(Token<'_>, Range<usize>), ExpressionError> {
    let rest = whole[from..].trim_start();
    let start = whole.len() - rest.len();
    let error = |length: usize, cause: String, fix: &str| {
        Err(ExpressionError::new(start..start + length, cause, fix))
    };
    let Some(first) = rest.chars().next() else {
        return Ok((Token::End, start..start));
    };
    let (token, length) = if first.is_ascii_digit() || first == '.' {
        let length = number_length(rest);
        let Some(value) = number(&rest[..length]).filter(|value| value.is_finite()) else {
            let cause = format!("`{}` is not a number", text::excerpt(&rest[..length]));
            return error(
                length,
                cause,
                "write it like 2.5, 1e-3, 0x1F or 50ms; multiply with `*`",
            );
        };
        (Token::Number(value), length)
    } else if first.is_alphabetic() || first == '_' {
        let length = word_length(rest);
        (Token::Word(&rest[..length]), length)
    } else if first == '"' || first == '\'' {
        let Some((name, _)) = rest[1..].split_once(first) else {
            return error(1, "this quote is not closed".into(), "close it after the name");
        };
        (Token::Quoted(name), name.len() + 2)
    } else if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
        (Token::Symbol(symbol), symbol.len())
    } else {
        let fix = match first {
            '=' => "compare with `==`; the value of an expression is not assigned to anything",
            _ => "remove it, or put the name that holds it in quotes",
        };
        let cause = format!("`{}` has no meaning here", text::excerpt(&first.to_string()));
        return error(first.len_utf8(), cause, fix);
    };
    Ok((token, start..start + length))
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').unwrap_or(text.len())
}

fn number_length(text: &str) -> usize {
    let length = word_length(text);
    let (word, rest) = text.split_at(length);
    let in_exponent = word.ends_with(['e', 'E']) && !word.contains(['x', 'X']);
    match rest.strip_prefix(['+', '-']) {
        Some(exponent) if in_exponent => length + 1 + word_length(exponent),
        _ => length,
    }
}

fn number(word: &str) -> Option<f64> {
    match word.strip_prefix("0b") {
        Some(digits) => u64::from_str_radix(digits, 2).ok().map(|whole| whole as f64),
        None => ["s", "Hz"].into_iter().find_map(|unit| parameters::number(word, unit)),
    }
}
