//! Substitution files: which template is loaded with which macros.

use std::rc::Rc;

use tactum_config::Diagnostic;
use tactum_core::text::excerpt;

use super::{File, Macros, Spot, Word};
use crate::quotes::quoted_length;

/// One loading of a template.
pub struct Row<'a> {
    pub template: &'a Word,
    pub macros: Macros,
    pub spot: Spot,
}

/// Calls `load` for each row in turn. `macros` apply to all, unless the file defines them anew.
pub fn rows(
    file: &Rc<File>,
    mut macros: Macros,
    load: &mut dyn FnMut(Row<'_>),
) -> Result<(), Diagnostic> {
    let mut tokens = Tokens { rest: &file.text, spot: Spot { file: Rc::clone(file), line: 1 } };
    loop {
        match tokens.next()? {
            "" => return Ok(()),
            "global" => tokens.global(&mut macros)?,
            "file" => {
                let text = tokens.word("a template's name")?.trim_matches(['"', '\'']).to_owned();
                let template = Word { text, spot: tokens.spot.clone() };
                tokens.expect("{")?;
                tokens.sets(&template, &mut macros, load)?;
            }
            other => return Err(tokens.unexpected(other, "`file` or `global`")),
        }
    }
}

struct Tokens<'a> {
    rest: &'a str,
    spot: Spot,
}

impl<'a> Tokens<'a> {
    fn sets(
        &mut self,
        template: &Word,
        global: &mut Macros,
        load: &mut dyn FnMut(Row<'_>),
    ) -> Result<(), Diagnostic> {
        let mut pattern = None;
        loop {
            match self.next()? {
                "}" => return Ok(()),
                "global" => self.global(global)?,
                "pattern" => pattern = Some(self.expect("{").and_then(|()| self.list())?),
                "{" => {
                    let (mut macros, spot) = (global.clone(), self.spot.clone());
                    match &pattern {
                        None => self.definitions(&mut macros)?,
                        Some(names) => self.values(names, &mut macros)?,
                    }
                    load(Row { template, macros, spot });
                }
                other => return Err(self.unexpected(other, "`pattern`, a row in braces, or `}`")),
            }
        }
    }

    fn global(&mut self, macros: &mut Macros) -> Result<(), Diagnostic> {
        self.expect("{")?;
        self.definitions(macros)
    }

    fn values(&mut self, names: &[&str], macros: &mut Macros) -> Result<(), Diagnostic> {
        let values = self.list()?;
        if let Some(extra) = values.get(names.len()) {
            let cause = format!("this row has {} values for {} names", values.len(), names.len());
            let fix = "put a value with blanks in quotes, or add a name to the pattern";
            return Err(self.spot.place(extra).error(cause, fix));
        }
        names
            .iter()
            .zip(values)
            .for_each(|(name, value)| macros.define(name.trim_matches('"'), value));
        Ok(())
    }

    fn definitions(&mut self, macros: &mut Macros) -> Result<(), Diagnostic> {
        loop {
            let name = match self.next()? {
                "}" => return Ok(()),
                mark @ ("" | "{" | "=") => return Err(self.unexpected(mark, "NAME=VALUE or `}`")),
                name => name,
            };
            self.expect("=")?;
            let is_empty = self.rest.trim_start().starts_with([',', '}']);
            macros.define(name, if is_empty { "" } else { self.word("a value")? });
        }
    }

    fn list(&mut self) -> Result<Vec<&'a str>, Diagnostic> {
        let mut words = Vec::new();
        loop {
            match self.next()? {
                "}" => return Ok(words),
                mark @ ("" | "{" | "=") => return Err(self.unexpected(mark, "a word or `}`")),
                word => words.push(word),
            }
        }
    }

    fn word(&mut self, wanted: &str) -> Result<&'a str, Diagnostic> {
        match self.next()? {
            mark @ ("" | "{" | "}" | "=") => Err(self.unexpected(mark, wanted)),
            word => Ok(word),
        }
    }

    fn expect(&mut self, mark: &str) -> Result<(), Diagnostic> {
        let next = self.next()?;
        if next == mark { Ok(()) } else { Err(self.unexpected(next, &format!("`{mark}`"))) }
    }

    /// Empty at the end. Commas count as blanks, and a quoted word keeps its quotes.
    fn next(&mut self) -> Result<&'a str, Diagnostic> {
        let is_blank = |c: char| c.is_whitespace() || c == ',';
        loop {
            let rest = self.rest.trim_start_matches(is_blank);
            if !rest.is_empty() {
                self.spot.line +=
                    self.rest[..self.rest.len() - rest.len()].matches('\n').count() as u32;
            }
            let length = match rest.bytes().next() {
                None => 0,
                Some(b'#') => rest.find('\n').unwrap_or(rest.len()),
                Some(b'{' | b'}' | b'=') => 1,
                Some(b'"' | b'\'') => quoted_length(rest).ok_or_else(|| {
                    self.spot.place("").error("a quote is not closed", "close it on the same line")
                })?,
                Some(_) => bare_length(rest, is_blank),
            };
            let token;
            (token, self.rest) = rest.split_at(length);
            if !token.starts_with('#') {
                return Ok(token);
            }
        }
    }

    fn unexpected(&self, found: &str, wanted: &str) -> Diagnostic {
        let shown = match found {
            "" => "the end of the file".into(),
            _ => format!("`{}`", excerpt(found)),
        };
        self.spot.place(found).error(
            format!("expected {wanted}, found {shown}"),
            "write file NAME { pattern { A, B } { 1, 2 } } or file NAME { { A=1, B=2 } }",
        )
    }
}

/// A bare word may hold macros, with their brackets.
fn bare_length(text: &str, is_blank: impl Fn(char) -> bool) -> usize {
    let (mut depth, mut previous) = (0, ' ');
    let mut ends = |c: char| {
        match c {
            '(' | '{' if previous == '$' => depth += 1,
            ')' | '}' if depth > 0 => depth -= 1,
            _ if c == '\n' || depth == 0 && (is_blank(c) || "{}=".contains(c)) => return true,
            _ => {}
        }
        previous = c;
        false
    };
    text.char_indices().find(|(_, c)| ends(*c)).map_or(text.len(), |(at, _)| at)
}
