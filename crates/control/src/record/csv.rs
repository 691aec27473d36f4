//! A header of names and a row a cycle. An invalid signal is an empty cell.

use std::io::{self, Write};
use std::sync::Arc;

use tactum_core::signal::Value;
use tactum_core::text::csv_cell;

use super::layout::{CYCLE, Layout, TIME, TRIGGER};
use super::writer::Encoder;

pub struct Csv {
    layout: Arc<Layout>,
    head: Vec<String>,
    has_begun: bool,
}

impl Csv {
    pub fn new(layout: Arc<Layout>, head: Vec<String>) -> Self {
        Self { layout, head, has_begun: false }
    }

    fn header(&self) -> String {
        let mut names = self.head.clone();
        for column in &self.layout.columns {
            match column.len {
                1 => names.push(csv_cell(&column.name)),
                len => names.extend((0..len).map(|i| csv_cell(&format!("{}[{i}]", column.name)))),
            }
        }
        names.join(",")
    }

    fn row(&self, row: &[u64], bytes: &mut Vec<u8>) -> io::Result<()> {
        write!(bytes, "{},{:?}", row[CYCLE], row[TIME] as i64 as f64 / 1e9)?;
        for word in &row[TRIGGER..self.head.len()] {
            write!(bytes, ",{word}")?;
        }
        for (index, column) in self.layout.columns.iter().enumerate() {
            let Some(words) = self.layout.get(row, index) else {
                bytes.extend(std::iter::repeat_n(b',', column.len));
                continue;
            };
            for word in words {
                // `Debug` gives the fewest digits that read back to the same bits.
                match Value::from_bits(column.scalar_type, *word) {
                    Value::F64(number) => write!(bytes, ",{number:?}"),
                    Value::F32(number) => write!(bytes, ",{number:?}"),
                    Value::Bool(flag) => write!(bytes, ",{}", u8::from(flag)),
                    whole => write!(bytes, ",{whole}"),
                }?;
            }
        }
        writeln!(bytes)
    }
}

impl Encoder for Csv {
    fn encode(&mut self, rows: &[u64], bytes: &mut Vec<u8>) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_begun, true) {
            writeln!(bytes, "{}", self.header())?;
        }
        rows.chunks_exact(self.layout.width()).try_for_each(|row| self.row(row, bytes))
    }
}
