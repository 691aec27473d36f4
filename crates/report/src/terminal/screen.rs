//! Lays text out for a terminal. All text passes through [`printable`] here.

use tactum_core::text::printable;

use super::Style;
use crate::tables::{Cell, Table, Tone};

/// Neither a paragraph nor a column of text is squeezed below this.
const NARROWEST_PARAGRAPH: usize = 24;
const NARROWEST_COLUMN: usize = 12;

pub struct Screen {
    style: Style,
    text: String,
}

impl Screen {
    pub fn new(style: Style) -> Self {
        Self { style, text: String::new() }
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// One empty line between blocks, however often it is asked for.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn title(&mut self, title: &str) {
        self.gap();
        self.paragraph(Tone::Strong, title);
    }

    pub fn paragraph(&mut self, tone: Tone, text: &str) {
        self.labelled(&Tone::Plain.cell(""), &tone.cell(text));
    }

    /// The text wraps in a column to the right of its label. No word is ever split.
    pub fn labelled(&mut self, label: &Cell, body: &Cell) {
        let name = printable(&label.text);
        let room = self.style.width.saturating_sub(width(&name)).max(NARROWEST_PARAGRAPH);
        let mut margin = self.paint(label.tone, &name);
        for line in wrap(&body.text, room) {
            self.line(&format!("{margin}{}", self.paint(body.tone, &line)));
            margin = " ".repeat(width(&name));
        }
    }

    pub fn titled_table(&mut self, title: &str, table: &Table) {
        if !table.rows.is_empty() {
            self.title(title);
            self.grid(table);
        }
    }

    pub fn table(&mut self, table: &Table) {
        if !table.rows.is_empty() {
            self.gap();
            self.grid(table);
        }
    }

    fn grid(&mut self, table: &Table) {
        let (widths, gap) = self.fit(table);
        let mut spans = widths.as_slice();
        let mut headings = Vec::new();
        for (heading, columns) in table.headings() {
            let (span, rest) = spans.split_at(columns);
            let room = span.iter().sum::<usize>() + gap.len() * (columns - 1);
            let heading = printable(heading);
            headings.push(match width(&heading) {
                0 => " ".repeat(room),
                used if used + 4 > room => format!("{heading:^room$}"),
                _ => format!("{:─^room$}", format!(" {heading} ")),
            });
            spans = rest;
        }
        if !headings.is_empty() {
            self.line(&self.paint(Tone::Quiet, headings.join(gap).trim_end()));
        }
        let titles: Vec<_> = table.columns.iter().map(|c| Tone::Quiet.cell(&c.title)).collect();
        self.line(&self.cells(table, &titles, &widths).join(gap));
        for row in &table.rows {
            let line = self.cells(table, &row.cells, &widths).join(gap);
            let used: usize = widths.iter().take(row.cells.len()).map(|w| w + gap.len()).sum();
            let Some(note) = &row.note else {
                self.line(&line);
                continue;
            };
            let text = printable(&note.text);
            if row.cells.len() < widths.len() && used + width(&text) <= self.style.width {
                self.line(&format!("{line}{gap}{}", self.paint(note.tone, &text)));
            } else {
                self.line(&line);
                self.labelled(&Tone::Quiet.cell("  └ "), note);
            }
        }
        for footnote in &table.footnotes {
            self.paragraph(Tone::Quiet, footnote);
        }
    }

    /// Gives up the end of long texts first, then half of each gap, but never a digit.
    fn fit(&self, table: &Table) -> (Vec<usize>, &'static str) {
        let natural = table.columns.iter().enumerate().map(|(index, column)| {
            let cells = table.rows.iter().filter_map(|row| row.cells.get(index));
            let texts = cells.map(|cell| &cell.text).chain([&column.title]);
            texts.map(|text| width(&printable(text))).max().unwrap_or(0)
        });
        let natural: Vec<_> = natural.collect();
        let capped = |most: usize| -> Vec<usize> {
            let columns = natural.iter().zip(&table.columns);
            columns.map(|(&width, c)| if c.numeric { width } else { width.min(most) }).collect()
        };
        let widest = natural.iter().copied().max().unwrap_or(0).max(NARROWEST_COLUMN);
        let attempts = ["  ", " "]
            .into_iter()
            .flat_map(|gap| (NARROWEST_COLUMN..=widest).rev().map(move |most| (capped(most), gap)));
        let mut fitting = attempts.filter(|(widths, gap)| {
            let gaps = gap.len() * widths.len().saturating_sub(1);
            widths.iter().sum::<usize>() + gaps <= self.style.width
        });
        fitting.next().unwrap_or_else(|| (capped(NARROWEST_COLUMN), " "))
    }

    fn cells(&self, table: &Table, cells: &[Cell], widths: &[usize]) -> Vec<String> {
        let laid_out =
            cells.iter().zip(&table.columns).zip(widths).map(|((cell, column), &room)| {
                let mut text = printable(&cell.text).into_owned();
                if width(&text) > room {
                    text = text.chars().take(room - 1).chain(['…']).collect();
                }
                let (padding, text) =
                    (" ".repeat(room - width(&text)), self.paint(cell.tone, &text));
                if column.numeric { padding + &text } else { text + &padding }
            });
        laid_out.collect()
    }

    fn line(&mut self, line: &str) {
        self.text.push_str(line.trim_end());
        self.text.push('\n');
    }

    fn paint(&self, tone: Tone, text: &str) -> String {
        let code = match tone {
            _ if !self.style.colour || text.is_empty() => return text.into(),
            Tone::Plain => return text.into(),
            Tone::Quiet => "2",
            Tone::Strong => "1",
            Tone::Good => "32",
            Tone::Warn => "33",
            Tone::Bad => "1;31",
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }
}

fn width(text: &str) -> usize {
    text.chars().count()
}

/// At least one line. The text's own line breaks are kept, and so is a line that fits.
fn wrap(text: &str, room: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for given in text.trim_end_matches('\n').split('\n').map(printable) {
        if width(&given) <= room {
            lines.push(given.into_owned());
            continue;
        }
        let mut line = String::new();
        for word in given.split(' ').filter(|word| !word.is_empty()) {
            if !line.is_empty() && width(&line) + 1 + width(word) > room {
                lines.push(std::mem::take(&mut line));
            }
            if !line.is_empty() {
                line.push(' ');
            }
            line.push_str(word);
        }
        lines.push(line);
    }
    lines
}
