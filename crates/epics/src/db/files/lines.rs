//! The lines of a template, with macros expanded and included files in their place.

use std::path::Path;
use std::rc::Rc;

use tactum_config::Diagnostic;

use super::{File, Files, Macros, Spot};

const NESTING_LIMIT: usize = 50;

pub struct Lines<'a> {
    pub files: &'a mut Files,
    macros: Macros,
    /// Each file with how far it has been read, the innermost last.
    open: Vec<(Spot, usize)>,
    /// Where the latest line stood.
    pub spot: Spot,
}

impl<'a> Lines<'a> {
    pub fn new(file: Rc<File>, macros: Macros, files: &'a mut Files) -> Self {
        let spot = Spot { file, line: 0 };
        Self { files, macros, open: vec![(spot.clone(), 0)], spot }
    }

    /// Replaces `line` with the next one, and its line end. False at the end.
    pub fn read(&mut self, line: &mut String) -> Result<bool, Diagnostic> {
        while let Some((spot, offset)) = self.open.last_mut() {
            let file = Rc::clone(&spot.file);
            let Some(written) = file.text[*offset..].split_inclusive('\n').next() else {
                self.open.pop();
                continue;
            };
            *offset += written.len();
            spot.line += 1;
            self.spot = spot.clone();
            if let Some(list) = directive(written, "substitute") {
                self.files.count(written.len(), &file)?;
                self.macros.define_all(&list.replace("\\\"", "\""));
                continue;
            }
            line.clear();
            self.files.expand(&self.macros, written, &self.spot, line)?;
            match directive(line, "include") {
                Some(name) => self.include(name)?,
                None => return Ok(true),
            }
        }
        line.clear();
        Ok(false)
    }

    pub fn include(&mut self, name: &str) -> Result<(), Diagnostic> {
        let file = self.files.open(Path::new(name), Some(&self.spot))?;
        let cause = if self.open.iter().any(|(outer, _)| Rc::ptr_eq(&outer.file, &file)) {
            format!("`{name}` includes itself")
        } else if self.open.len() > NESTING_LIMIT {
            format!("files include each other more than {NESTING_LIMIT} deep")
        } else {
            self.open.push((Spot { file, line: 0 }, 0));
            return Ok(());
        };
        Err(self.spot.place(name).error(cause, "remove this line"))
    }
}

/// The quoted text of a line that is only `keyword "text"`.
fn directive<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    let quoted = line.trim_ascii_start().strip_prefix(keyword)?.trim();
    let inner = quoted.strip_prefix('"')?.strip_suffix('"')?;
    (inner.matches('"').count() == inner.matches("\\\"").count()).then_some(inner)
}
