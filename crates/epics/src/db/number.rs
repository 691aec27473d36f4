//! Numbers as files write them.

use tactum_core::signal::{ScalarType, Value};

use crate::ca::convert;

/// The decimal number with which `text` begins, and its length.
pub(crate) fn leading_float(text: &[u8]) -> Option<(f64, usize)> {
    let plain = text.iter().take_while(|byte| b"0123456789.eE+-".contains(byte)).count();
    let is_number =
        |end: &usize| str::from_utf8(&text[..*end]).is_ok_and(|s| s.parse::<f64>().is_ok());
    let length = (1..=plain).rev().find(is_number)?;
    Some((convert::parse(&text[..length], ScalarType::F64)?.as_f64(), length))
}

/// As in C, `0x10` and `020` are both 16.
fn integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let size = match digits.strip_prefix('+').unwrap_or(digits).as_bytes() {
        [b'0', b'x' | b'X', rest @ ..] => u64::from_str_radix(str::from_utf8(rest).ok()?, 16),
        [b'0', ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    Some(sign * i128::from(size.ok()?))
}

pub(super) fn float(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| integer(text).map(|whole| whole as f64))
}

/// A field's value. Nothing may follow the number, and it must fit, as signed or as unsigned.
pub(super) fn exact(text: &str, to: ScalarType) -> Option<Value> {
    let text = text.trim();
    if text.is_empty() {
        return Some(to.zero());
    }
    if to.integer_range().is_none() {
        return Some(convert::cast(Value::F64(float(text)?), to));
    }
    let whole =
        integer(text).or_else(|| float(text).filter(|x| x.fract() == 0.0).map(|x| x as i128))?;
    let span = 1_i128 << to.bits();
    (-span / 2..span).contains(&whole).then(|| Value::from_bits(to, whole as u64))
}

/// A constant link's value, whose fraction an integer field drops.
pub(super) fn constant(text: &str, to: ScalarType) -> Option<Value> {
    let whole = integer(text).filter(|_| to.integer_range().is_some());
    let whole = whole.map(|whole| Value::from_bits(to, whole as u64));
    whole.or_else(|| convert::parse(text.as_bytes(), to))
}
