//! A row as 64-bit words: a head, a validity bit for each column, then the bits of each value.

use std::ops::Range;

use super::Column;

pub const CYCLE: usize = 0;
/// Nanoseconds since the start of the run.
pub const TIME: usize = 1;
/// 1 in a row in which the trigger fired.
pub const TRIGGER: usize = 2;
/// The number of the capture, from 1.
pub const CAPTURE: usize = 3;
const HEAD: usize = 4;

#[derive(Clone, Debug)]
pub struct Layout {
    pub columns: Vec<Column>,
    /// Where each column starts, and where the last one ends.
    starts: Vec<usize>,
}

impl Layout {
    pub fn new(columns: Vec<Column>) -> Self {
        let mut starts = vec![HEAD + columns.len().div_ceil(64)];
        for (index, column) in columns.iter().enumerate() {
            starts.push(starts[index].saturating_add(column.len));
        }
        Self { columns, starts }
    }

    /// The words of one row.
    pub fn width(&self) -> usize {
        self.starts[self.columns.len()]
    }

    #[inline]
    pub fn words(&self, column: usize) -> Range<usize> {
        self.starts[column]..self.starts[column + 1]
    }

    /// `None` if the column is invalid in this row.
    #[inline]
    pub fn get<'a>(&self, row: &'a [u64], column: usize) -> Option<&'a [u64]> {
        (row[HEAD + column / 64] >> (column % 64) & 1 == 1).then(|| &row[self.words(column)])
    }

    #[inline]
    pub fn mark(row: &mut [u64], column: usize, valid: bool) {
        let (word, bit) = (&mut row[HEAD + column / 64], column % 64);
        *word = *word & !(1 << bit) | u64::from(valid) << bit;
    }

    /// The names of the head's words that a file shows. Each gives way to a signal of its name.
    pub fn head_names(&self, triggered: bool) -> Vec<String> {
        let free = |name: &&str| {
            let mut name = (*name).to_owned();
            while self.columns.iter().any(|column| column.name == name) {
                name.insert(0, '_');
            }
            name
        };
        let names = ["cycle", "time", "trigger", "capture"];
        names.iter().take(if triggered { HEAD } else { TRIGGER }).map(free).collect()
    }
}
