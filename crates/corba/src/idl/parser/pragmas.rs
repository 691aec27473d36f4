//! Repository ids, and what changes them.

use super::Parser;
use crate::idl::cursor::Cursor;
use crate::idl::preprocess::Mark;
use crate::idl::{Id, Result};

const MAX_ID: usize = 1024;

#[derive(Default)]
pub(super) struct Override {
    whole: Option<String>,
    version: Option<String>,
    /// Also of all that the definition contains.
    prefix: Option<String>,
}

impl Parser<'_> {
    pub(super) fn prefixed(&self, name: &str) -> String {
        if self.prefix.is_empty() { name.into() } else { format!("{}/{name}", self.prefix) }
    }

    /// Acts on the pragmas and the ends of files that lie before the next token.
    pub(super) fn take_marks(&mut self) -> Result<()> {
        while self.marks.front().is_some_and(|(position, _)| *position <= self.cursor.position) {
            match self.marks.pop_front().expect("it has just been seen").1 {
                Mark::Enter => {
                    // A file that is included within a module goes on with that module's name.
                    let inner =
                        if self.scope == Id::ROOT { String::new() } else { self.prefix.clone() };
                    self.outer_prefixes.push(std::mem::replace(&mut self.prefix, inner));
                }
                Mark::Leave => self.prefix = self.outer_prefixes.pop().unwrap_or_default(),
                Mark::Pragma(mut pragma) => self.pragma(&mut pragma)?,
            }
        }
        Ok(())
    }

    /// Those of other compilers are passed over, as the standard asks.
    fn pragma(&mut self, pragma: &mut Cursor) -> Result<()> {
        match &*pragma.take().text {
            "prefix" => self.prefix = id_text(pragma)?,
            "ID" => {
                let id = self.specification.look_up(pragma, self.scope)?;
                self.overrides.entry(id).or_default().whole = Some(id_text(pragma)?);
            }
            "version" => {
                let id = self.specification.look_up(pragma, self.scope)?;
                let parts = pragma.peek().text.split_once('.');
                if !parts.is_some_and(|(a, b)| [a, b].iter().all(|it| it.parse::<u16>().is_ok())) {
                    return Err(pragma.unexpected("a version such as 1.2"));
                }
                self.overrides.entry(id).or_default().version =
                    Some(pragma.take().text.to_string());
            }
            _ => {}
        }
        Ok(())
    }

    /// `typeid` or `typeprefix`.
    pub(super) fn identity_declaration(&mut self) -> Result<()> {
        let is_prefix = self.cursor.take().is("typeprefix");
        let is_global = self.cursor.ahead(1).text.starts_with('"') && self.cursor.eat("::");
        let id = if is_global { Id::ROOT } else { self.scoped_name()? };
        let entry = self.overrides.entry(id).or_default();
        *(if is_prefix { &mut entry.prefix } else { &mut entry.whole }) =
            Some(id_text(&mut self.cursor)?);
        Ok(())
    }

    pub(super) fn apply_overrides(&mut self) {
        for id in self.specification.ids() {
            let outwards = self.specification.lineage(id).into_iter().rev().chain([Id::ROOT]);
            let prefix = outwards.filter_map(|it| self.overrides.get(&it)?.prefix.as_ref()).next();
            let path = self.specification.scoped_name(id).replace("::", "/");
            let repository_id = &mut self.specification[id].repository_id;
            if let Some(prefix) = prefix {
                *repository_id = format!("IDL:{prefix}/{path}:1.0");
            }
            match self.overrides.get(&id) {
                Some(Override { whole: Some(whole), .. }) => repository_id.clone_from(whole),
                Some(Override { version: Some(version), .. }) => {
                    *repository_id = format!("{}{version}", repository_id.trim_end_matches("1.0"));
                }
                _ => {}
            }
        }
    }
}

fn id_text(cursor: &mut Cursor) -> Result<String> {
    let (place, text) = (cursor.place(), cursor.string()?);
    if text.len() > MAX_ID || !text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) {
        let fix = format!("use up to {MAX_ID} printable ASCII characters");
        return Err(place.error("this cannot be part of a repository id", fix));
    }
    Ok(text)
}
