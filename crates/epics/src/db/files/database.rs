//! The statements of a `.db` or template file.

use std::path::PathBuf;

use tactum_config::{Diagnostic, closest};
use tactum_core::text::excerpt;

use super::{Lines, Macros, Spot};
use crate::quotes::{quoted_length, unescape};

/// A name or value, with its quotes and escapes resolved.
pub struct Word {
    pub text: String,
    pub spot: Spot,
}

pub enum Statement {
    /// Fields and aliases that follow belong to it.
    Record {
        kind: Word,
        name: Word,
    },
    Field {
        name: Word,
        value: Word,
    },
    Info {
        name: Word,
        value: Word,
    },
    /// Of the record named, or else of the present one.
    Alias {
        record: Option<Word>,
        alias: Word,
    },
    /// Something that belongs in a `.dbd` file, such as a menu or a breakpoint table.
    Definition(Word),
}

const STATEMENTS: [&str; 6] = ["record", "grecord", "alias", "include", "path", "addpath"];
const ITEMS: [&str; 3] = ["field", "info", "alias"];
const DEFINITIONS: [&str; 9] = [
    "breaktable",
    "menu",
    "recordtype",
    "device",
    "driver",
    "link",
    "registrar",
    "function",
    "variable",
];

pub struct Parser<'a> {
    lines: Lines<'a>,
    line: String,
    at: usize,
    /// Where the record whose body is being read began.
    body: Option<Spot>,
}

type Parsed<T> = Result<T, Diagnostic>;

impl<'a> Parser<'a> {
    pub fn new(lines: Lines<'a>) -> Self {
        Self { lines, line: String::new(), at: 0, body: None }
    }

    /// After an error, nothing more can be read.
    pub fn statement(&mut self) -> Parsed<Option<Statement>> {
        loop {
            match (self.peek()?, &self.body) {
                (None, None) => return Ok(None),
                (None, Some(start)) => {
                    return Err(start.place("").error("this record never ends", "add `}`"));
                }
                (Some(b'}'), Some(_)) => (self.at, self.body) = (self.at + 1, None),
                _ => {
                    if let Some(statement) = self.keyword()? {
                        return Ok(Some(statement));
                    }
                }
            }
        }
    }

    fn keyword(&mut self) -> Parsed<Option<Statement>> {
        let inside = self.body.is_some();
        let keyword = self.word(if inside { "`field` or `}`" } else { "`record`" })?;
        Ok(match (keyword.text.as_str(), inside) {
            ("field", true) => {
                self.pair().map(|(name, value)| Some(Statement::Field { name, value }))?
            }
            ("info", true) => {
                self.pair().map(|(name, value)| Some(Statement::Info { name, value }))?
            }
            ("alias", true) => {
                self.expect(b'(')?;
                let alias = self.word("a name")?;
                self.expect(b')')?;
                Some(Statement::Alias { record: None, alias })
            }
            ("alias", false) => {
                let (record, alias) = self.pair()?;
                Some(Statement::Alias { record: Some(record), alias })
            }
            ("record" | "grecord", false) => {
                let (kind, name) = self.pair()?;
                if self.peek()? == Some(b'{') {
                    (self.at, self.body) = (self.at + 1, Some(keyword.spot));
                }
                Some(Statement::Record { kind, name })
            }
            ("include", _) => {
                let name = self.word("a file's name")?;
                self.lines.include(&name.text).map(|()| None)?
            }
            ("path" | "addpath", false) => {
                let folders = self.word("folders")?;
                self.lines.files.search.extend(folders.text.split(':').map(PathBuf::from));
                None
            }
            (word, false) if DEFINITIONS.contains(&word) => {
                while matches!(self.peek()?, Some(b'(' | b'{')) {
                    self.bracketed()?;
                }
                Some(Statement::Definition(keyword))
            }
            (word, _) => {
                let known = if inside { &ITEMS[..] } else { &STATEMENTS[..] };
                let fix = match closest(word, known.iter().copied()) {
                    _ if inside && word.ends_with("record") => {
                        "end the record above with `}`".into()
                    }
                    Some(meant) => format!("write `{meant}`"),
                    None => {
                        format!("write one of {}, or begin a comment with `#`", known.join(", "))
                    }
                };
                let cause = format!("`{}` cannot stand here", excerpt(word));
                return Err(keyword.spot.place(word).error(cause, fix));
            }
        })
    }

    fn pair(&mut self) -> Parsed<(Word, Word)> {
        self.expect(b'(')?;
        let first = self.word("a name")?;
        self.expect(b',')?;
        let second = match self.peek()? {
            Some(b'{' | b'[') => self.bracketed()?,
            _ => self.word("a value")?,
        };
        self.expect(b')')?;
        Ok((first, second))
    }

    /// The next character that is neither blank nor in a comment.
    fn peek(&mut self) -> Parsed<Option<u8>> {
        loop {
            let rest = self.line[self.at..].trim_start();
            self.at = self.line.len() - rest.len();
            if let Some(next) = rest.bytes().next().filter(|next| *next != b'#') {
                return Ok(Some(next));
            }
            self.at = 0;
            if !self.lines.read(&mut self.line)? {
                return Ok(None);
            }
        }
    }

    fn expect(&mut self, mark: u8) -> Parsed<()> {
        if self.peek()? != Some(mark) {
            return Err(self.unexpected(&format!("`{}`", char::from(mark))));
        }
        self.at += 1;
        Ok(())
    }

    fn unexpected(&self, wanted: &str) -> Diagnostic {
        let (rest, spot) = (self.line[self.at..].trim_end(), &self.lines.spot);
        match Macros::undefined(rest).filter(|_| rest.starts_with('$')) {
            Some(name) => spot.undefined_macro(name),
            None if rest.is_empty() => {
                spot.place("").error(format!("the file ends where {wanted} is due"), "complete it")
            }
            None => spot.place(rest).error(
                format!("expected {wanted}, found `{}`", excerpt(rest)),
                "write record(TYPE, \"NAME\") { field(NAME, \"VALUE\") }, with plain double quotes",
            ),
        }
    }

    fn word(&mut self, wanted: &str) -> Parsed<Word> {
        let text = match self.peek()? {
            Some(b'"' | b'\'') => unescape(self.quoted()?),
            _ => {
                let rest = &self.line[self.at..];
                let bare = |c: &u8| c.is_ascii_alphanumeric() || b"_-+:.[]<>;".contains(c);
                let length = rest.bytes().take_while(bare).count();
                if length == 0 {
                    return Err(self.unexpected(wanted));
                }
                self.at += length;
                rest[..length].to_owned()
            }
        };
        Ok(Word { text, spot: self.lines.spot.clone() })
    }

    /// What stands between the quote that is next and its partner.
    fn quoted(&mut self) -> Parsed<&str> {
        let rest = &self.line[self.at..];
        let Some(length) = quoted_length(rest) else {
            let place = self.lines.spot.place(rest.trim_end());
            return Err(place.error("this text has no closing quote", "add it on the same line"));
        };
        self.at += length;
        Ok(&rest[1..length - 1])
    }

    /// JSON, or anything else in brackets, as one line without blanks and comments.
    fn bracketed(&mut self) -> Parsed<Word> {
        let mut word = Word { text: String::new(), spot: self.lines.spot.clone() };
        let mut depth = 0;
        loop {
            let start = match self.peek()? {
                Some(_) => self.at,
                None => return Err(word.spot.place("").error("a bracket stays open", "close it")),
            };
            match self.line[start..].chars().next().unwrap_or_default() {
                '"' | '\'' => drop(self.quoted()?),
                c => {
                    depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
                    self.at += c.len_utf8();
                }
            }
            word.text.push_str(&self.line[start..self.at]);
            if depth == 0 {
                return Ok(word);
            }
        }
    }
}

impl Spot {
    pub fn undefined_macro(&self, name: &str) -> Diagnostic {
        let shown = excerpt(name);
        self.place(&format!("$({name})")).error(
            format!("the macro `{shown}` is not defined"),
            format!("define it, as with -m {shown}=VALUE before the file, or give it a default"),
        )
    }
}
