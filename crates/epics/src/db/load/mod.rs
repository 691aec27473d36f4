//! From files to a database. Everything is read and checked before anything starts.

mod binding;
mod check;
mod draft;
mod partition;
mod room;
mod script;
mod start;
mod writes;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use tactum_config::{Diagnostic, Diagnostics, Place, Source};
use tactum_core::text::printable;

use super::files::{self, File, Files, Lines, Macros, Parser, Spot, Statement};
use draft::Draft;
pub use start::{Loaded, StartError};

/// Something that EPICS or a module of it has, and this program has not.
#[derive(Clone, Debug)]
pub struct Lack {
    pub place: Place,
    /// Such as "the record type `swait`".
    pub what: String,
    /// The record that cannot be loaded without it.
    pub record: Option<String>,
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, line) = (self.place.file_name(), self.place.line().unwrap_or_default());
        write!(f, "{file}:{line}: {}", printable(&self.what))?;
        self.record.iter().try_for_each(|record| write!(f, ", for {}", printable(record)))
    }
}

/// All that there is to say about the files.
#[derive(Debug, Default)]
pub struct Findings {
    pub diagnostics: Diagnostics,
    pub lacks: Vec<Lack>,
}

#[derive(Default)]
pub struct Loader {
    files: Files,
    draft: Draft,
    /// What `epicsEnvSet` has set.
    environment: HashMap<String, String>,
    access_file: Option<Rc<File>>,
    access_macros: Macros,
    writes: Vec<writes::Write>,
    has_started: bool,
    /// With this, templates are only expanded.
    expansion: Option<String>,
}

impl Loader {
    /// One that gathers the text of the templates, as `msi` prints it, in place of their records.
    pub fn expanding() -> Self {
        Self { expansion: Some(String::new()), ..Self::default() }
    }

    pub fn expansion(self) -> Result<String, Diagnostics> {
        self.draft.found.diagnostics.into_result().map(|_| self.expansion.unwrap_or_default())
    }

    /// One more folder in which files are looked for.
    pub fn search(&mut self, folder: impl Into<PathBuf>) {
        self.files.search.push(folder.into());
    }

    /// A database or template, or a substitution file if its name ends as one.
    pub fn load(&mut self, path: &Path, macros: &str) {
        let ending = path.extension().and_then(|ending| ending.to_str()).unwrap_or_default();
        let is_substitution =
            ["substitutions", "substitution", "subs", "sub"].contains(&&*ending.to_lowercase());
        match self.open(path, None) {
            Some(file) if is_substitution => self.substitute(&file, Macros::parse(macros)),
            Some(file) => self.read(file, Macros::parse(macros), None),
            None => {}
        }
    }

    /// A database that is in no file. Messages call it `name`.
    pub fn load_text(&mut self, name: &str, text: &str, macros: &str) {
        self.read(File::new(name, text.into()), Macros::parse(macros), None);
    }

    pub fn use_access_file(&mut self, path: &Path, macros: &str) {
        self.access_file = self.open(path, None);
        self.access_macros = Macros::parse(macros);
    }

    /// A variable as the start-up script leaves it.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.environment.get(name).cloned().or_else(|| std::env::var(name).ok())
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        self.draft.report(diagnostic);
    }

    fn open(&mut self, path: &Path, named_at: Option<&Spot>) -> Option<Rc<File>> {
        if self.files.is_exhausted() {
            return None;
        }
        let listed = self.variable("EPICS_DB_INCLUDE_PATH").unwrap_or_default();
        for folder in listed.split(':').filter(|folder| !folder.is_empty()).map(PathBuf::from) {
            if !self.files.search.contains(&folder) {
                self.files.search.push(folder);
            }
        }
        self.files.open(path, named_at).map_err(|error| self.report(error)).ok()
    }

    fn substitute(&mut self, file: &Rc<File>, macros: Macros) {
        let environment = self.environment_macros();
        let read = files::rows(file, macros, &mut |row| {
            let mut name = String::new();
            if let Err(error) =
                self.files.expand(&environment, &row.template.text, &row.template.spot, &mut name)
            {
                return self.report(error);
            }
            if let Some(template) = self.open(Path::new(&name), Some(&row.template.spot)) {
                self.read(template, row.macros, Some(row.spot));
            }
        });
        read.unwrap_or_else(|error| self.report(error));
    }

    /// `origin` is the row or command that has the file loaded.
    fn read(&mut self, file: Rc<File>, macros: Macros, origin: Option<Spot>) {
        self.draft.origin = origin;
        let mut lines = Lines::new(file, macros, &mut self.files);
        let read = match &mut self.expansion {
            Some(expansion) => expand(&mut lines, expansion),
            None => parse(Parser::new(lines), &mut self.draft),
        };
        read.unwrap_or_else(|error| self.report(error));
        self.draft.origin = None;
    }

    fn access_source(&mut self) -> Option<Source> {
        let (file, macros) = (self.access_file.take()?, std::mem::take(&mut self.access_macros));
        let (name, mut text) = (file.path.display().to_string(), String::new());
        let expanded = expand(&mut Lines::new(file, macros, &mut self.files), &mut text);
        expanded.map_err(|error| self.report(error)).ok().map(|()| Source::new(&name, &text))
    }
}

fn expand(lines: &mut Lines<'_>, text: &mut String) -> Result<(), Diagnostic> {
    let mut line = String::new();
    while lines.read(&mut line)? {
        text.push_str(&line);
    }
    Ok(())
}

fn parse(mut parser: Parser<'_>, draft: &mut Draft) -> Result<(), Diagnostic> {
    while let Some(statement) = parser.statement()?.filter(|_| !draft.found.diagnostics.is_full()) {
        let done = match statement {
            Statement::Record { kind, name } => draft.begin_record(&kind, &name),
            Statement::Field { name, value } => draft.set_field(&name, value),
            Statement::Info { name, value } => draft.set_info(&name, &value),
            Statement::Alias { record, alias } => draft.add_alias(record.as_ref(), &alias),
            Statement::Definition(word) => {
                draft.lack(&word.spot, format!("the definition `{}`", word.text), None);
                Ok(())
            }
        };
        done.unwrap_or_else(|error| draft.report(error));
    }
    Ok(())
}
