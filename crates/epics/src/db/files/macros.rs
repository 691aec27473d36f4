//! Macros: `$(NAME)`, `${NAME}`, `$(NAME=default)` and `$(NAME,LOCAL=value)`.

use std::collections::HashMap;

use tactum_core::text::excerpt;

const NESTING_LIMIT: usize = 50;
/// Of one line: its characters and the references that were followed for it.
const WORK_LIMIT: usize = 4 << 20;

/// The latest definition of each name. Values are kept as they were written.
#[derive(Clone, Debug, Default)]
pub struct Macros(HashMap<String, String>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MacroError {
    #[error("the macro `{}` is defined in terms of itself", excerpt(.0))]
    Recursive(String),
    #[error("macros are nested more than {NESTING_LIMIT} deep")]
    TooDeep,
    #[error("the macros of this line expand to more than {} MiB", WORK_LIMIT >> 20)]
    TooLong,
}

impl Macros {
    pub const FIX: &str = "change the definitions, so that each comes to an end";

    pub fn parse(list: &str) -> Self {
        let mut macros = Self::default();
        macros.define_all(list);
        macros
    }

    pub fn define(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }

    /// `A=1,B="x, y"`. A name without a value is undefined again.
    pub fn define_all(&mut self, list: &str) {
        let mut rest = list;
        while !rest.is_empty() {
            let (definition, after) = split_unquoted(rest, ',');
            rest = after.unwrap_or_default();
            let (name, value) = split_unquoted(definition, '=');
            let name = name.trim().replace(['"', '\''], "");
            match value {
                _ if name.is_empty() => {}
                Some(value) => self.define(&name, value.trim()),
                None => _ = self.0.remove(&name),
            }
        }
    }

    /// Appends the expanded line. A macro that is not defined stays, as `$(NAME)`.
    /// Returns the work that it took, which can be great even if nothing comes of it.
    pub fn expand(&self, line: &str, out: &mut String) -> Result<usize, MacroError> {
        if !line.contains('$') {
            out.push_str(line);
            return Ok(line.len());
        }
        let mut expansion =
            Expansion { macros: self, local: Vec::new(), active: Vec::new(), work: 0 };
        expansion.text(line, &[], 0, Some(out)).map(|_| expansion.work)
    }

    /// The name in the first reference that expansion has left standing.
    pub fn undefined(expanded: &str) -> Option<&str> {
        let (_, rest) = expanded.split_once("$(").or_else(|| expanded.split_once("${"))?;
        rest.split([')', '}']).next()
    }
}

fn split_unquoted(text: &str, separator: char) -> (&str, Option<&str>) {
    let (mut quote, mut escaped) = (None, false);
    for (at, c) in text.char_indices() {
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ if c == separator && quote.is_none() => return (&text[..at], Some(&text[at + 1..])),
            _ => {}
        }
    }
    (text, None)
}

struct Expansion<'a> {
    macros: &'a Macros,
    /// What references have defined for their own use, the innermost last.
    local: Vec<(String, String)>,
    /// The definitions that are being expanded: the position of a local one, and the name.
    active: Vec<(Option<usize>, String)>,
    work: usize,
}

impl Expansion<'_> {
    /// Expands up to one of `ends`, and returns what is left. Without `out` it only skips.
    /// Inside a reference or a value, quotes and backslashes have done their work and are dropped.
    fn text<'t>(
        &mut self,
        mut rest: &'t str,
        ends: &[char],
        depth: usize,
        mut out: Option<&mut String>,
    ) -> Result<&'t str, MacroError> {
        if depth > NESTING_LIMIT {
            return Err(MacroError::TooDeep);
        }
        let mut quote = None;
        while let Some(c) = rest.chars().next().filter(|c| !ends.contains(c)) {
            self.work += 1;
            if self.work > WORK_LIMIT {
                return Err(MacroError::TooLong);
            }
            rest = &rest[c.len_utf8()..];
            if c == '$' && rest.starts_with(['(', '{']) && quote != Some('\'') {
                rest = self.reference(rest, depth + 1, out.as_deref_mut())?;
                continue;
            }
            let is_quote = quote.map_or(matches!(c, '"' | '\''), |quote| quote == c);
            if is_quote {
                quote = quote.xor(Some(c));
            }
            let escaped = rest.chars().next().filter(|_| c == '\\');
            rest = &rest[escaped.map_or(0, char::len_utf8)..];
            if let Some(out) = &mut out {
                out.extend((depth == 0 || !is_quote && escaped.is_none()).then_some(c));
                out.extend(escaped);
            }
        }
        Ok(rest)
    }

    fn reference<'t>(
        &mut self,
        text: &'t str,
        depth: usize,
        out: Option<&mut String>,
    ) -> Result<&'t str, MacroError> {
        self.work += 8;
        let ends = ['=', ',', if text.starts_with('(') { ')' } else { '}' }];
        let wanted = out.is_some();
        let mut name = String::new();
        let mut rest = self.text(&text[1..], &ends, depth, wanted.then_some(&mut name))?;
        let default = rest.strip_prefix('=');
        if let Some(default) = default {
            rest = self.text(default, &ends[1..], depth, None)?;
        }
        let outer = self.local.len();
        while let Some(definition) = rest.strip_prefix(',') {
            let (mut name, mut value) = (String::new(), String::new());
            rest = self.text(definition, &ends, depth, wanted.then_some(&mut name))?;
            if let Some(written) = rest.strip_prefix('=') {
                rest = self.text(written, &ends[1..], depth, wanted.then_some(&mut value))?;
                self.local.push((name, value));
            }
        }
        if let Some(out) = out {
            match (self.find(&name), default) {
                (Some((position, _)), _) if self.active.contains(&(position, name.clone())) => {
                    return Err(MacroError::Recursive(name));
                }
                (Some((position, value)), _) => {
                    self.active.push((position, name));
                    self.text(&value, &[], depth, Some(out))?;
                    self.active.pop();
                }
                (None, Some(default)) => drop(self.text(default, &ends[1..], depth, Some(out))?),
                (None, None) => out.extend(["$(", &name, ")"]),
            }
        }
        self.local.truncate(outer);
        Ok(rest.get(1..).unwrap_or_default())
    }

    /// The position of its definition, if that is a local one, and its value.
    fn find(&mut self, name: &str) -> Option<(Option<usize>, String)> {
        self.work += self.local.len();
        let position = self.local.iter().rposition(|(defined, _)| defined == name);
        let value = position.map(|at| &self.local[at].1).or_else(|| self.macros.0.get(name))?;
        Some((position, value.clone()))
    }
}
