//! Reading a recording, or a table that someone else saved, for replay.

mod arrow;
mod cells;
mod csv;

use std::path::Path;

use tactum_config::{Diagnostic, Place, Source, closest};
use tactum_core::Bytes;
use tactum_core::signal::Value;
use tactum_core::text::excerpt;

use super::Column;
use super::layout::Layout;

/// Of a file, and again of the rows that are taken from it. They all stay in memory.
const SIZE_LIMIT: Bytes = Bytes(1 << 30);

/// A CSV or Arrow file whose columns are known. Its content tells which of the two it is.
pub struct Table {
    place: Place,
    columns: Vec<Column>,
    body: Body,
    warnings: Vec<Diagnostic>,
}

/// `None` is invalid.
type Element = Result<Option<Value>, Diagnostic>;

enum Body {
    Csv(csv::Body),
    Arrow(arrow::Body),
}

/// Chosen columns of a table. Reading them allocates nothing.
#[derive(Clone, Debug)]
pub struct Rows {
    layout: Layout,
    words: Vec<u64>,
}

impl Table {
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        Self::decode(&path.display().to_string(), &Source::read_bytes(path, SIZE_LIMIT)?)
    }

    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let (place, mut warnings) = (Place::file(name), Vec::new());
        let (columns, body) = if arrow::recognises(bytes) {
            let (columns, body) = arrow::open(&place, bytes, &mut warnings)?;
            (columns, Body::Arrow(body))
        } else {
            let (columns, body) = csv::open(&place, bytes, &mut warnings)?;
            (columns, Body::Csv(body))
        };
        Ok(Self { place, columns, body, warnings })
    }

    /// CSV has no types, so its columns are all `f64`. `x[0]`, `x[1]` and so on are one array.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// What was passed over, such as the unfinished end of a killed run.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The column of this name, or else the only one that differs from it just in letter case.
    pub fn column(&self, name: &str) -> Result<&Column, Diagnostic> {
        self.position(name).map(|position| &self.columns[position])
    }

    /// Reads the columns of these names as these types. A value that does not fit is an error.
    pub fn rows(&self, wanted: &[Column]) -> Result<Rows, Diagnostic> {
        let position = |column: &Column| {
            let position = self.position(&column.name)?;
            match self.columns[position].len {
                len if len == column.len => Ok(position),
                len => Err(self.place.error(
                    format!("`{}` has size {len} here, and not {}", column.name, column.len),
                    "give the signal the size of its column",
                )),
            }
        };
        let positions = wanted.iter().map(position).collect::<Result<Vec<_>, _>>()?;
        let mut rows = Rows { layout: Layout::new(wanted.into()), words: Vec::new() };
        match &self.body {
            Body::Csv(body) => body.fill(&self.place, &positions, &mut rows)?,
            Body::Arrow(body) => body.fill(&self.place, &positions, &mut rows)?,
        }
        if rows.is_empty() {
            return Err(self.place.error("has no rows", "check that it is the right file"));
        }
        rows.words.shrink_to_fit();
        Ok(rows)
    }

    fn position(&self, name: &str) -> Result<usize, Diagnostic> {
        let names = || self.columns.iter().map(|column| column.name.as_str());
        let such = |matches: &dyn Fn(&str) -> bool| -> Vec<usize> {
            names().enumerate().filter(|(_, other)| matches(other)).map(|(at, _)| at).collect()
        };
        let mut found = such(&|other| other == name);
        if found.is_empty() {
            found = such(&|other| other.eq_ignore_ascii_case(name));
        }
        match found[..] {
            [position] => Ok(position),
            [] => {
                let fix = closest(name, names()).map_or_else(
                    || {
                        let first: Vec<_> = names().take(12).map(excerpt).collect();
                        format!("choose one of its columns, such as {}", first.join(", "))
                    },
                    |near| format!("did you mean `{}`?", excerpt(near)),
                );
                Err(self.place.error(format!("has no column of numbers called `{name}`"), fix))
            }
            _ => {
                Err(self.place.error(format!("has several columns `{name}`"), "rename all but one"))
            }
        }
    }
}

impl Rows {
    pub fn len(&self) -> usize {
        self.words.len() / self.layout.width()
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// [`Value::to_bits`] of each element. `None` if it is invalid, or past the last row.
    #[inline]
    pub fn bits(&self, row: usize, column: usize) -> Option<&[u64]> {
        let row = self.words.chunks_exact(self.layout.width()).nth(row)?;
        self.layout.get(row, column)
    }

    #[inline]
    pub fn values(&self, row: usize, column: usize) -> Option<impl Iterator<Item = Value>> {
        let scalar_type = self.layout.columns[column].scalar_type;
        Some(self.bits(row, column)?.iter().map(move |bits| Value::from_bits(scalar_type, *bits)))
    }

    /// Adds a row, asking for each element of each column. One that is absent spoils its array.
    fn push(
        &mut self,
        place: &Place,
        element: &mut dyn FnMut(usize, &Column, usize) -> Element,
    ) -> Result<(), Diagnostic> {
        let start = self.words.len();
        let end = start.saturating_add(self.layout.width());
        if end as u64 > SIZE_LIMIT.0 / 8 {
            let cause = format!("its rows would take more than {SIZE_LIMIT} of memory");
            return Err(place.error(cause, "replay fewer signals, or a part of the file"));
        }
        self.words.resize(end, 0);
        let row = &mut self.words[start..];
        for (index, column) in self.layout.columns.iter().enumerate() {
            let mut valid = true;
            for (at, word) in row[self.layout.words(index)].iter_mut().enumerate() {
                match element(index, column, at)? {
                    Some(value) => *word = value.to_bits(),
                    None => valid = false,
                }
            }
            Layout::mark(row, index, valid);
        }
        Ok(())
    }
}
