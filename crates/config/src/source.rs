//! A user's file, and places in it.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use tactum_core::{Bytes, Refused, text};

use crate::{Diagnostic, Node, file, yaml};

/// The decoded text of a file, with the name by which messages call it.
pub struct Source {
    name: Arc<str>,
    text: String,
    lines: Vec<Line>,
}

/// A line as messages may show it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Line {
    shown: Arc<str>,
    secret: bool,
}

/// A stretch of one line, or a whole file. It holds no secret, and outlives its [`Source`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    file: Arc<str>,
    line: u32,
    column: u32,
    width: u32,
    text: Line,
}

impl Source {
    pub const SIZE_LIMIT: Bytes = Bytes(4 << 20);

    pub fn new(name: &str, text: &str) -> Self {
        let text = text::decode(text.as_bytes()).into_owned();
        let lines = text.lines().map(|line| Line { shown: line.into(), secret: false }).collect();
        Self { name: text::printable(name).into(), text, lines }
    }

    /// Reads a file in any [encoding that people use](text::decode).
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        Self::decode(&path.display().to_string(), &Self::read_bytes(path, Self::SIZE_LIMIT)?)
    }

    /// For a file that may be binary, or larger than usual.
    pub fn read_bytes(path: &Path, limit: Bytes) -> Result<Vec<u8>, Diagnostic> {
        file::read(path, limit).map_err(|Refused { cause, fix }| {
            Place::file(&path.display().to_string()).error(cause, fix)
        })
    }

    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let text = text::decode(bytes);
        if text.contains('\0') {
            let whole = Place::file(name);
            return Err(whole.error("is not a text file", "check that it is the right file"));
        }
        Ok(Self::new(name, &text))
    }

    /// Keeps secrets out of messages: of each line for which `holds_secret` is true only the first
    /// word is shown, and nothing of the lines that continue it. This goes by lines, not by
    /// structure, so that it also holds in a file that cannot be parsed.
    #[must_use]
    pub fn hiding(mut self, holds_secret: impl Fn(&str) -> bool) -> Self {
        let mut secret_indent = None;
        // The latest `key: value`. A line that is indented further becomes part of that value.
        let mut valued: Option<(&mut Line, usize)> = None;
        for line in &mut self.lines {
            let content = line.shown.trim_start();
            let indent = line.shown.len() - content.len();
            let has_key = content.starts_with(char::is_alphabetic)
                && (content.contains(": ") || content.ends_with(':'));
            let kept = if holds_secret(content) {
                if let Some((above, _)) = valued.take().filter(|(_, outer)| indent > *outer) {
                    above.secret = true;
                }
                secret_indent = Some(indent);
                let word = content.split(|c: char| !c.is_ascii_alphabetic()).next();
                indent + word.map_or(0, str::len)
            } else if secret_indent.is_some_and(|outer| indent > outer || !has_key) {
                indent
            } else {
                secret_indent = None;
                if has_key {
                    valued = (!content.ends_with(':')).then_some((line, indent));
                }
                continue;
            };
            *line = Line { shown: cut_after(&line.shown, kept), secret: true };
        }
        self
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file as one YAML document in which every scalar is text.
    pub fn yaml(&self) -> Result<Node, Diagnostic> {
        yaml::parse(self)
    }

    pub fn whole(&self) -> Place {
        Place::file(&self.name)
    }

    /// Lines and columns count from 1; columns and `width` count characters.
    pub fn place(&self, line: usize, column: usize, width: usize) -> Place {
        let text = self.lines.get(line.wrapping_sub(1)).cloned().unwrap_or_default();
        let [line, column, width] =
            [line, column, width].map(|number| u32::try_from(number).unwrap_or(u32::MAX).max(1));
        Place { file: self.name.clone(), line, column, width, text }
    }
}

fn cut_after(line: &str, kept: usize) -> Arc<str> {
    let (start, rest) = line.split_at(kept);
    let colon = if rest.starts_with(':') { ": " } else { " " };
    format!("{start}{colon}<hidden>").into()
}

impl Place {
    /// A whole file, which need not be text.
    pub fn file(name: &str) -> Self {
        let file = text::printable(name).into();
        Self { file, line: 0, column: 0, width: 0, text: Line::default() }
    }

    /// These bytes of a line of the same file, for one that is too large to be a [`Source`].
    #[must_use]
    pub fn on_line(&self, number: usize, line: &str, bytes: Range<usize>) -> Self {
        let (column, width) =
            (line[..bytes.start].chars().count() + 1, line[bytes].chars().count());
        let place = Source::new(&self.file, line).place(1, column, width);
        Self { line: u32::try_from(number).unwrap_or(u32::MAX), ..place }
    }

    pub fn file_name(&self) -> &str {
        &self.file
    }

    /// `None` for a whole file.
    pub fn line(&self) -> Option<u32> {
        (self.line > 0).then_some(self.line)
    }

    /// The line, as far as messages may show it.
    pub fn line_text(&self) -> &str {
        &self.text.shown
    }

    pub(crate) fn column(&self) -> u32 {
        self.column
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.text.secret
    }

    /// Some bytes of `value`, which stands here. All of it, if it is not on one line as it reads.
    #[must_use]
    pub fn part(&self, value: &str, bytes: Range<usize>) -> Self {
        let rest: String = self.text.shown.chars().skip(self.column.max(1) as usize - 1).collect();
        let quotes = usize::from(!rest.starts_with(value) && rest.starts_with(['"', '\'']));
        match (value.get(..bytes.start), value.get(bytes)) {
            (Some(before), Some(part)) if rest[quotes..].starts_with(value) => Self {
                column: self.column + (quotes + before.chars().count()) as u32,
                width: part.chars().count().max(1) as u32,
                ..self.clone()
            },
            _ => self.clone(),
        }
    }

    /// The same place, with the rest of its line hidden.
    #[must_use]
    pub fn hiding_the_rest(&self) -> Self {
        let end = (self.column as usize + self.width as usize).saturating_sub(1);
        match self.text.shown.char_indices().nth(end) {
            Some((end, _)) if !self.text.secret => {
                let text = Line { shown: cut_after(&self.text.shown, end), secret: true };
                Self { text, ..self.clone() }
            }
            _ => self.clone(),
        }
    }

    /// The line, with a mark under this stretch. Of a long line, only the part around it.
    pub(crate) fn write_snippet(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const BEFORE: usize = 60;
        const SHOWN: usize = 110;
        if self.text.shown.trim().is_empty() {
            return Ok(());
        }
        let length = self.text.shown.chars().count();
        let start = (self.column as usize - 1).min(length);
        let skipped = start.saturating_sub(BEFORE);
        let blanked = |c: char| if c.is_control() { ' ' } else { c };
        let shown: String =
            self.text.shown.chars().skip(skipped).take(SHOWN).map(blanked).collect();
        let more = if skipped + SHOWN < length { "…" } else { "" };
        let indent = start - skipped;
        let width = (self.width as usize).min(length - start).clamp(1, SHOWN - indent);
        let gutter = self.line.to_string().len().max(4);
        write!(f, "\n{:>gutter$} | {shown}{more}", self.line)?;
        write!(f, "\n{:gutter$} | {:indent$}{}", "", "", "^".repeat(width))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}:{}", self.file, self.column),
        }
    }
}
