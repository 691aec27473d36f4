//! Cutting text into lines of cells, and cells into values.

use std::borrow::Cow;

use tactum_core::signal::{ScalarType, Value};

pub struct Line<'a> {
    /// From 1.
    pub number: usize,
    pub text: &'a str,
    pub cells: Vec<Cell<'a>>,
}

pub struct Cell<'a> {
    /// In bytes from the start of the line.
    pub start: usize,
    pub width: usize,
    /// Without quotes and surrounding space.
    pub text: Cow<'a, str>,
}

/// All but blank lines. A quoted cell ends with its line at the latest.
pub fn lines(text: &str, separator: char) -> impl Iterator<Item = Line<'_>> {
    let filled = (1..)
        .zip(text.lines())
        .filter(move |(_, text)| !text.trim().is_empty() && !is_empty_row(text, separator));
    filled.map(move |(number, text)| Line { number, text, cells: cells(text, separator) })
}

/// As a spreadsheet saves a blank line.
pub fn is_empty_row(line: &str, separator: char) -> bool {
    line.contains(separator) && line.chars().all(|letter| letter == separator || letter == ' ')
}

fn cells(line: &str, separator: char) -> Vec<Cell<'_>> {
    let (mut cells, mut start, mut quoted) = (Vec::new(), 0, false);
    // Only a cell that begins with a quote is quoted.
    let mut first = None;
    for (at, letter) in line.char_indices() {
        first = first.or(Some(letter).filter(|letter| !letter.is_whitespace()));
        if letter == '"' && first == Some('"') {
            quoted = !quoted;
        } else if letter == separator && !quoted {
            cells.push(Cell::new(start, &line[start..at]));
            (start, first) = (at + 1, None);
        }
    }
    cells.push(Cell::new(start, &line[start..]));
    cells
}

impl<'a> Cell<'a> {
    fn new(start: usize, written: &'a str) -> Self {
        let bare = written.trim();
        let text = match bare.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inside) => inside.trim().replace("\"\"", "\"").into(),
            None => bare.into(),
        };
        Self { start, width: written.len(), text }
    }
}

/// How programs write that there is no value.
pub fn is_absent(cell: &str) -> bool {
    ["", "na", "n/a", "#n/a", "null"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub fn value(cell: &str, scalar_type: ScalarType, decimal_comma: bool) -> Option<Value> {
    let cell: Cow<'_, str> =
        if decimal_comma { cell.replace(',', ".").into() } else { cell.into() };
    let cell = if cell.contains('−') { cell.replace('−', "-").into() } else { cell };
    // Straight from the digits, because going through `f64` would round twice.
    let direct = match scalar_type {
        ScalarType::F64 => cell.parse().ok().map(Value::F64),
        ScalarType::F32 => cell.parse().ok().map(Value::F32),
        _ => scalar_type.parse(&cell).ok(),
    };
    // A number too large for its type is not infinity.
    let direct = direct.filter(|value| {
        value.as_f64().is_finite() || !cell.contains(|letter: char| letter.is_ascii_digit())
    });
    direct.or_else(|| {
        let other = [ScalarType::Bool, ScalarType::I64, ScalarType::F64];
        fitted(other.iter().find_map(|other| other.parse(&cell).ok())?, scalar_type)
    })
}

/// The value as another type, unless that would change it by more than a float's rounding.
pub fn fitted(value: Value, scalar_type: ScalarType) -> Option<Value> {
    let converted = value.convert(scalar_type)?;
    let fits = match (value.as_integer(), converted.as_integer()) {
        (_, None) => converted.as_f64().is_finite() == value.as_f64().is_finite(),
        (Some(before), Some(after)) => before == after,
        (None, Some(_)) => converted.as_f64() == value.as_f64(),
    };
    fits.then_some(converted)
}
