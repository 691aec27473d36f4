//! Finding and reading files, and naming places in them.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use tactum_config::{Diagnostic, Place, Source};
use tactum_core::{Bytes, text};

use super::Macros;

const SIZE_LIMIT: Bytes = Bytes(256 << 20);
/// Templates that include each other several times over multiply without any recursion.
const EXPANDED_LIMIT: Bytes = Bytes(1 << 30);
/// What opening a file counts towards that limit.
const OPENING: u64 = 256;

pub struct File {
    pub path: PathBuf,
    pub text: String,
    /// Made only when there is something to say about the file.
    source: OnceCell<Source>,
}

/// A line of a file.
#[derive(Clone)]
pub struct Spot {
    pub file: Rc<File>,
    pub line: u32,
}

impl File {
    pub fn new(path: impl Into<PathBuf>, text: String) -> Rc<Self> {
        Rc::new(Self { path: path.into(), text, source: OnceCell::new() })
    }
}

impl Spot {
    /// Marks `word` if the line has it, which after macro expansion it need not.
    pub fn place(&self, word: &str) -> Place {
        let file = &self.file;
        let source =
            file.source.get_or_init(|| Source::new(&file.path.display().to_string(), &file.text));
        let whole = source.place(self.line as usize, 1, 1);
        let line = whole.line_text();
        let stands_alone = |start: &usize| {
            !line[..*start].ends_with(char::is_alphanumeric)
                && !line[start + word.len()..].starts_with(char::is_alphanumeric)
        };
        let starts = || line.match_indices(word).map(|(start, _)| start);
        let start = || starts().find(stands_alone).or_else(|| starts().next());
        let (start, marked) = match (!word.is_empty()).then(start).flatten() {
            Some(start) => (start, word),
            None => (line.len() - line.trim_start().len(), line.trim()),
        };
        source.place(self.line as usize, line[..start].chars().count() + 1, marked.chars().count())
    }
}

#[derive(Default)]
pub struct Files {
    /// What `cd` has made the current folder.
    pub folder: PathBuf,
    /// Where else to look for a file.
    pub search: Vec<PathBuf>,
    read: HashMap<PathBuf, Rc<File>>,
    expanded: u64,
}

impl Files {
    /// Looks in the current folder, along the search path, and beside the file that names it.
    pub fn open(&mut self, name: &Path, named_at: Option<&Spot>) -> Result<Rc<File>, Diagnostic> {
        let beside = named_at.and_then(|spot| spot.file.path.parent()).map(Path::to_owned);
        let searched = self.search.iter().map(|folder| self.folder.join(folder));
        let folders = std::iter::once(self.folder.clone()).chain(searched).chain(beside);
        let mut paths = folders.map(|folder| folder.join(name));
        let path =
            match (paths.find(|path| self.read.contains_key(path) || path.exists()), named_at) {
                (Some(path), _) => path,
                (None, None) => self.folder.join(name),
                (None, Some(spot)) => {
                    let name = name.to_string_lossy();
                    let cause = format!("there is no file `{}`", text::excerpt(&name));
                    return Err(spot
                        .place(&name)
                        .error(cause, "check the name, or add its folder with -I"));
                }
            };
        let file = match self.read.get(&path) {
            Some(file) => Rc::clone(file),
            None => read(&path)?,
        };
        self.read.insert(path, Rc::clone(&file));
        self.count(OPENING as usize, &file)?;
        Ok(file)
    }

    /// Expands a line of a file. The work counts as text does, even if nothing comes of it.
    pub fn expand(
        &mut self,
        macros: &Macros,
        written: &str,
        spot: &Spot,
        out: &mut String,
    ) -> Result<(), Diagnostic> {
        let work = macros.expand(written, out);
        let work = work.map_err(|error| spot.place("").error(error.to_string(), Macros::FIX))?;
        self.count(work.max(out.len()), &spot.file)
    }

    /// Notes that so much more text has been made from `file`.
    pub fn count(&mut self, length: usize, file: &File) -> Result<(), Diagnostic> {
        self.expanded += length as u64;
        if !self.is_exhausted() {
            return Ok(());
        }
        let cause = format!("with this file, the database expands to more than {EXPANDED_LIMIT}");
        Err(whole(&file.path).error(cause, "include fewer copies, or divide it among several IOCs"))
    }

    pub fn is_exhausted(&self) -> bool {
        self.expanded > EXPANDED_LIMIT.0
    }
}

fn whole(path: &Path) -> Place {
    Place::file(&path.display().to_string())
}

fn read(path: &Path) -> Result<Rc<File>, Diagnostic> {
    let text = text::decode(&Source::read_bytes(path, SIZE_LIMIT)?).into_owned();
    if text.contains('\0') {
        return Err(whole(path).error("is not a text file", "check that it is the right file"));
    }
    Ok(File::new(path, text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::files::Lines;

    #[test]
    fn lines_that_only_define_macros_use_up_the_limit() {
        let file = File::new("a.db", "substitute \"A=1\"\n".repeat(100));
        let mut files = Files { expanded: EXPANDED_LIMIT.0 - 1000, ..Files::default() };
        let read = Lines::new(file, Macros::default(), &mut files).read(&mut String::new());
        assert!(read.unwrap_err().cause.contains("expands to more than"));
    }

    #[test]
    fn macros_that_double_nothing_use_up_the_limit_too() {
        let doubling: String = (0..12).map(|n| format!("M{n}=$(M{0})$(M{0}),", n + 1)).collect();
        let macros = Macros::parse(&format!("{doubling}M12="));
        let spot = Spot { file: File::new("a.db", "$(M0)".into()), line: 1 };
        let mut files = Files { expanded: EXPANDED_LIMIT.0 - 10_000, ..Files::default() };
        let mut out = String::new();
        let refusal = files.expand(&macros, "$(M0)", &spot, &mut out).unwrap_err();
        assert!(refusal.cause.contains("expands to more than") && out.is_empty(), "{refusal}");
    }
}
