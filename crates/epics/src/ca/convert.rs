//! Conversions between numbers and strings, with the results that EPICS base gives on x86-64.
//!
//! None of them allocates.

use std::io::Write;

use tactum_core::signal::{ScalarType, Value};

use super::Text;

/// As C casts: fractions are cut off, and integers wrap.
#[inline]
pub fn cast(value: Value, to: ScalarType) -> Value {
    if value.scalar_type() == to {
        return value;
    }
    let number = value.as_f64();
    match (to, value.as_integer()) {
        (ScalarType::F64, _) => Value::F64(number),
        (ScalarType::F32, Some(whole)) => Value::F32(whole as f32),
        (ScalarType::F32, None) => Value::F32(narrow(number)),
        (_, Some(_)) => Value::from_bits(to, value.to_bits()),
        (ScalarType::U64, None) if number >= -(i64::MIN as f64) => {
            Value::U64(truncate(number + i64::MIN as f64, 64) as u64 ^ 1 << 63)
        }
        (ScalarType::U32 | ScalarType::I64 | ScalarType::U64, None) => {
            Value::from_bits(to, truncate(number, 64) as u64)
        }
        (_, None) => Value::from_bits(to, truncate(number, 32) as u64),
    }
}

/// C's cast to a signed integer of so many bits. For anything out of range, x86 gives the lowest.
#[inline]
pub(crate) fn truncate(number: f64, bits: u32) -> i64 {
    let lowest = i64::MIN >> (64 - bits);
    if number.abs() < -(lowest as f64) { number as i64 } else { lowest }
}

/// Neither overflows to infinity nor underflows to zero.
fn narrow(number: f64) -> f32 {
    if number == 0.0 || !number.is_finite() {
        return number as f32;
    }
    number.abs().clamp(f32::MIN_POSITIVE.into(), f32::MAX.into()).copysign(number) as f32
}

/// Reads the number at the start and ignores the rest, so `3.9 V` is 3 as an integer. An empty
/// string is zero. `None` if there is no number, or it is out of range.
pub fn parse(text: &[u8], to: ScalarType) -> Option<Value> {
    if text.is_empty() {
        return Some(to.zero());
    }
    let Some(range) = to.integer_range() else {
        let number = leading_float(text)?;
        let fits = !number.is_finite() || number.abs() < f32::MAX.into();
        let vanishes = number > 0.0 && number <= f32::MIN_POSITIVE.into();
        return match to {
            ScalarType::F32 => (fits && !vanishes).then_some(Value::F32(number as f32)),
            _ => Some(Value::F64(number)),
        };
    };
    // Unsigned types take negative numbers, and wrap.
    let lowest = if to.is_signed_integer() { *range.start() } else { -range.end() - 1 };
    let whole = leading_integer(text, to == ScalarType::U64);
    if whole.is_some_and(|(whole, _)| !(lowest..=*range.end()).contains(&whole)) {
        return None;
    }
    if to == ScalarType::U32 && matches!(whole, None | Some((_, [b'.' | b'e' | b'E', ..]))) {
        let number = leading_float(text)?;
        if (0.0..=u32::MAX.into()).contains(&number) {
            return Some(Value::U32(number as u32));
        }
    }
    whole.map(|(whole, _)| Value::from_bits(to, whole as u64))
}

/// The position of a state that is given by its name or its number.
pub fn parse_state<S: AsRef<[u8]>>(text: &[u8], states: &[S]) -> Option<u16> {
    let numbered = || {
        let (number, rest) = leading_integer(text, false)?;
        let known = (0..states.len() as i128).contains(&number);
        (known && rest.trim_ascii().is_empty()).then_some(number as u16)
    };
    states.iter().position(|state| state.as_ref() == text).map(|at| at as u16).or_else(numbered)
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text.trim_ascii_start() {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] | rest => (false, rest),
    }
}

/// As `strtol`. With `any_radix`, which base has for `u64` only, `0x10` and `020` are both 16.
fn leading_integer(text: &[u8], any_radix: bool) -> Option<(i128, &[u8])> {
    let (negative, text) = split_sign(text);
    let (radix, text) = match text {
        _ if !any_radix => (10, text),
        [b'0', b'x' | b'X', first, ..] if first.is_ascii_hexdigit() => (16, &text[2..]),
        [b'0', ..] => (8, text),
        _ => (10, text),
    };
    let digits = text.iter().map_while(|&digit| char::from(digit).to_digit(radix));
    let (length, size) = digits.fold((0, 0_i128), |(length, size), digit| {
        (length + 1, size.saturating_mul(radix.into()).saturating_add(digit.into()))
    });
    (length > 0).then(|| (if negative { -size } else { size }, &text[length..]))
}

/// As `strtod`. `None` also where that reports a range error.
fn leading_float(text: &[u8]) -> Option<f64> {
    let (negative, text) = split_sign(text);
    let begins = |word: &[u8]| text.get(..3).is_some_and(|head| head.eq_ignore_ascii_case(word));
    let size = match text {
        _ if begins(b"inf") => f64::INFINITY,
        _ if begins(b"nan") => f64::NAN,
        [b'0', b'x' | b'X', first, ..] if first.is_ascii_hexdigit() => hexadecimal(&text[2..]),
        _ => {
            let plain = text.iter().take_while(|byte| b"0123456789.eE+-".contains(byte)).count();
            let plain =
                str::from_utf8(&text[..plain]).ok().filter(|s| !s.starts_with(['+', '-']))?;
            let (size, written) = (1..=plain.len())
                .rev()
                .find_map(|end| Some((plain[..end].parse::<f64>().ok()?, &plain[..end])))?;
            let mantissa = written.split(['e', 'E']).next()?;
            (size.is_normal() || mantissa.trim_matches(['0', '.']).is_empty()).then_some(size)?
        }
    };
    Some(if negative { -size } else { size })
}

fn hexadecimal(text: &[u8]) -> f64 {
    let (mut size, mut exponent, mut past_point) = (0.0, 0, false);
    for (at, &byte) in text.iter().enumerate() {
        if let Some(digit) = char::from(byte).to_digit(16) {
            size = size * 16.0 + f64::from(digit);
            exponent -= 4 * i32::from(past_point);
        } else if byte == b'.' && !past_point {
            past_point = true;
        } else {
            if byte.eq_ignore_ascii_case(&b'p') {
                let power = leading_integer(&text[at + 1..], false).map_or(0, |(power, _)| power);
                exponent += power.clamp(-5000, 5000) as i32;
            }
            break;
        }
    }
    size * 2_f64.powi(exponent)
}

/// Floats get `precision` digits after the point, or else six.
pub fn format(value: Value, precision: Option<i16>) -> Text {
    let mut text = [0; Text::SIZE];
    let mut out = &mut text[..Text::SIZE - 1];
    let digits = usize::from(precision.unwrap_or(6) as u16);
    let (number, single) = (value.as_f64(), value.scalar_type() == ScalarType::F32);
    let huge = if single { number.abs() >= 1e8 } else { number.abs() > 1e16 };
    // Nothing here is longer than the buffer.
    let _ = match value.as_integer() {
        Some(whole) => write!(out, "{whole}"),
        None if digits > 8 || huge => {
            let digits = digits.min(if single { 12 } else { 17 });
            scientific(out, number, digits, digits + if single { 6 } else { 7 })
        }
        None if number.is_nan() => write!(out, "{}", not_finite(number)),
        None if number.abs() > 1e7 => write!(out, "{number:.*}", digits.min(3)),
        None => fixed(out, number, digits, single),
    };
    Text(text)
}

fn not_finite(number: f64) -> &'static str {
    let signed = if number.is_nan() { "-nan" } else { "-inf" };
    &signed[usize::from(number.is_sign_positive())..]
}

/// As `%*.*e`, whose exponent has a sign and at least two digits.
fn scientific(mut out: &mut [u8], number: f64, digits: usize, width: usize) -> std::io::Result<()> {
    if !number.is_finite() {
        return write!(out, "{:>width$}", not_finite(number));
    }
    let mut ours = [0; Text::SIZE];
    write!(&mut ours[..], "{number:.digits$e}")?;
    let ours = str::from_utf8(super::data::until_nul(&ours)).unwrap_or_default();
    let (mantissa, exponent) = ours.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    let width = width - if exponent.abs() < 100 { 4 } else { 5 };
    write!(out, "{mantissa:>width$}e{exponent:+03}")
}

/// Rounds by the next digit alone, and in the arithmetic of the value's own type.
fn fixed(mut out: &mut [u8], number: f64, digits: usize, single: bool) -> std::io::Result<()> {
    let (scale, fraction) = (10_u64.pow(digits as u32), number.abs().fract());
    let finer = match single {
        true => (fraction as f32 * scale as f32 * 10.0) as u64,
        false => (fraction * scale as f64 * 10.0) as u64,
    };
    let scaled = number.abs() as u64 * scale + (finer + 5) / 10;
    // From the last digit backwards, since `write!` would be most of the cost of a read.
    let (mut text, mut start, mut rest) = ([0; Text::SIZE], Text::SIZE, scaled);
    let mut prepend = |byte| {
        start -= 1;
        text[start] = byte;
    };
    for place in 0..(scaled.checked_ilog10().unwrap_or(0) as usize).max(digits) + 1 {
        if place == digits && digits > 0 {
            prepend(b'.');
        }
        prepend(b'0' + (rest % 10) as u8);
        rest /= 10;
    }
    if number < 0.0 {
        prepend(b'-');
    }
    out.write_all(&text[start..])
}
