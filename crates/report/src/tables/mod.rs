//! Tables as plain text and meaning, which the terminal and the page each lay out.

pub mod answers;
pub mod comparison;
pub mod costs;
pub mod details;
pub mod diagnosis;
pub mod fleet;
pub mod network;
pub mod runs;
pub mod study;
pub mod traffic;
pub mod tuning;
pub mod verdict;

use serde::Serialize;
use tactum_core::Nanos;
use tactum_core::units::three_digits;
use tactum_results::compare::Figure;
use tactum_results::{Standing, Verdict};

pub const UNKNOWN: &str = "–";

#[derive(Default, Serialize)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    pub footnotes: Vec<String>,
}

#[derive(Serialize)]
pub struct Column {
    pub title: String,
    pub numeric: bool,
    /// Its cells are our own sentences, in which backticks enclose commands and names.
    pub prose: bool,
    /// Stands above all neighbouring columns that share it.
    pub heading: String,
}

#[derive(Default, Serialize)]
pub struct Row {
    pub cells: Vec<Cell>,
    /// Fills the rest of a short row, or else stands below it.
    pub note: Option<Cell>,
}

#[derive(Clone, Serialize)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
}

/// Only ever underlines what the text says as well.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Plain,
    Quiet,
    Strong,
    Good,
    Warn,
    Bad,
}

/// How a table writes its times.
#[derive(Clone, Copy, PartialEq)]
pub enum Times {
    WithUnit,
    /// Bare numbers, which a terminal has room for.
    Microseconds,
}

impl Table {
    pub fn text(mut self, titles: &[&str]) -> Self {
        self.add(titles, false, "");
        self
    }

    pub fn prose(mut self, titles: &[&str]) -> Self {
        self.add(titles, false, "");
        self.columns.iter_mut().rev().take(titles.len()).for_each(|column| column.prose = true);
        self
    }

    pub fn numbers(self, titles: &[&str]) -> Self {
        self.numbers_under("", titles)
    }

    pub fn numbers_under(mut self, heading: &str, titles: &[&str]) -> Self {
        self.add(titles, true, heading);
        self
    }

    fn add(&mut self, titles: &[&str], numeric: bool, heading: &str) {
        let column = |&title: &&str| Column {
            title: title.into(),
            numeric,
            prose: false,
            heading: heading.into(),
        };
        self.columns.extend(titles.iter().map(column));
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(Row { cells: cells.into_iter().collect(), note: None });
    }

    /// Drops the columns in which nothing is known.
    pub fn pruned(mut self) -> Self {
        for index in (0..self.columns.len()).rev() {
            let mut cells = self.rows.iter().filter_map(|row| row.cells.get(index));
            if cells.all(|cell| cell.text == UNKNOWN) {
                self.columns.remove(index);
                for row in self.rows.iter_mut().filter(|row| index < row.cells.len()) {
                    row.cells.remove(index);
                }
            }
        }
        self
    }

    /// Each heading with the number of columns below it. Empty if there is none.
    pub fn headings(&self) -> Vec<(&str, usize)> {
        if self.columns.iter().all(|column| column.heading.is_empty()) {
            return Vec::new();
        }
        let spans = self.columns.chunk_by(|a, b| a.heading == b.heading);
        spans.map(|span| (span[0].heading.as_str(), span.len())).collect()
    }
}

pub fn cell(text: impl ToString) -> Cell {
    Tone::Plain.cell(text)
}

pub fn known(value: Option<impl ToString>) -> Cell {
    value.map_or_else(|| Tone::Quiet.cell(UNKNOWN), cell)
}

impl Cell {
    pub fn toned_if(self, condition: bool, tone: Tone) -> Self {
        if condition { Self { tone, ..self } } else { self }
    }
}

impl Tone {
    pub fn cell(self, text: impl ToString) -> Cell {
        Cell { text: text.to_string(), tone: self }
    }
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Good,
            Verdict::Fail => Self::Bad,
            Verdict::Measured => Self::Strong,
        }
    }
}

impl From<Standing> for Tone {
    fn from(standing: Standing) -> Self {
        match standing {
            Standing::Bad => Self::Bad,
            Standing::Warn => Self::Warn,
            Standing::Unknown => Self::Quiet,
            Standing::Good => Self::Good,
        }
    }
}

impl Times {
    pub fn heading(self, name: &str) -> String {
        match self {
            Self::WithUnit => name.into(),
            Self::Microseconds => format!("{name} (µs)"),
        }
    }

    /// A time that is no lower bound.
    pub fn exact(self, ns: Option<i64>) -> Cell {
        self.figure(ns.map(|ns| Figure { ns, lower_bound: false }))
    }

    pub fn figure(self, figure: Option<Figure>) -> Cell {
        known(figure.map(|Figure { ns, lower_bound }| {
            let bound = if lower_bound { "≥" } else { "" };
            match self {
                Self::WithUnit => format!("{bound}{}", Nanos(ns)),
                Self::Microseconds => format!("{bound}{}", three_digits(ns as f64 / 1e3)),
            }
        }))
    }
}

/// Explains the mark of a lower bound, if the table has one.
fn explain_lower_bounds(table: &mut Table) {
    if table.rows.iter().flat_map(|row| &row.cells).any(|cell| cell.text.contains('≥')) {
        let note = "≥ marks a lower bound: the value lies among a histogram's overflows.";
        table.footnotes.push(note.into());
    }
}
