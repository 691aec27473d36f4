//! Lines of captured terminal output, and the numbers in them.

use std::borrow::Cow;

use tactum_core::text;

use super::{Refusal, VALUE_LIMIT, damaged};
use crate::import::without_escapes;

pub struct Line<'a> {
    pub number: usize,
    /// Without escape sequences and outer white space.
    pub text: Cow<'a, str>,
    /// The file ends right after this text, so its last number may have lost digits.
    pub open: bool,
}

pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    (1..).zip(text.split_inclusive('\n')).filter_map(|(number, raw)| {
        let text = match raw.contains('\x1b') {
            true => Cow::Owned(trimmed(&without_escapes(raw)).to_owned()),
            false => Cow::Borrowed(trimmed(raw)),
        };
        (!text.is_empty()).then(|| Line { number, text, open: !raw.ends_with('\n') })
    })
}

/// A terminal echoes Ctrl-C wherever its cursor is.
fn trimmed(line: &str) -> &str {
    line.trim().trim_start_matches("^C").trim_end_matches("^C").trim()
}

impl Line<'_> {
    /// Refuses an open line unless `last`, its last field, is still padded to the `width` at which
    /// cyclictest prints it. A cut field is narrower, or else too full to tell.
    pub fn require_whole(&self, last: &str, width: usize) -> Result<(), Refusal> {
        let padded = last.chars().count() == width && last.starts_with([' ', '\u{a0}', '0']);
        if self.open && !padded { Err(self.cut()) } else { Ok(()) }
    }

    pub fn cut(&self) -> Refusal {
        let cause =
            format!("is truncated: it ends inside the line `{}`", text::excerpt(&self.text));
        let fix = "copy the whole output again; if this line is whole, add a line break after it";
        Refusal::new(cause, fix).at(self.number)
    }

    /// For a line that is not the `expected` thing.
    pub fn malformed(&self, expected: &str) -> Refusal {
        if self.open {
            return self.cut();
        }
        damaged(self.number, format!("`{}` is not {expected}", text::excerpt(&self.text)))
    }

    /// Splits `# Some Label: values` into the label, in lower case with single spaces, and values.
    pub fn comment(&self) -> Option<(String, &str)> {
        let body = self.text.strip_prefix('#')?;
        let (label, values) = body.split_once(':').unwrap_or((body, ""));
        let words: Vec<_> = label.split_whitespace().take(6).collect();
        Some((words.join(" ").to_lowercase(), values))
    }
}

pub fn signed(field: &str) -> Option<i64> {
    field.trim().parse().ok().filter(|value| (-VALUE_LIMIT..=VALUE_LIMIT).contains(value))
}

pub fn unsigned(field: &str) -> Option<u64> {
    signed(field)?.try_into().ok()
}

pub fn numbers(fields: &str) -> Option<Vec<u64>> {
    fields.split_whitespace().map(unsigned).collect()
}

/// Splits at the first `label`, in any letter case.
pub fn split_at_label<'a>(text: &'a str, label: &str) -> Option<(&'a str, &'a str)> {
    let is_label = |window: &[u8]| window.eq_ignore_ascii_case(label.as_bytes());
    let at = text.as_bytes().windows(label.len()).position(is_label)?;
    Some((&text[..at], &text[at + label.len()..]))
}
