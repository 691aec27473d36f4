//! The table that `-h` and `-H` print, and its footer.

use std::collections::BTreeMap;

use super::lines::{Line, numbers, unsigned};
use super::{Bins, Refusal, THREAD_LIMIT, Thread, damaged, too_many_threads, truncated};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Footer {
    Total,
    Min,
    Avg,
    Max,
    Overflows,
    Smis,
}

impl Footer {
    pub fn from_label(label: &str) -> Option<Self> {
        Some(match label {
            "total" => Self::Total,
            "min latencies" | "min latencys" => Self::Min,
            "avg latencies" | "avg latencys" => Self::Avg,
            "max latencies" | "max latencys" => Self::Max,
            "histogram overflows" => Self::Overflows,
            "smis" => Self::Smis,
            _ => return None,
        })
    }

    fn label(self) -> &'static str {
        match self {
            Self::Total => "# Total:",
            Self::Min => "# Min Latencies:",
            Self::Avg => "# Avg Latencies:",
            Self::Max => "# Max Latencies:",
            Self::Overflows => "# Histogram Overflows:",
            Self::Smis => "# SMIs:",
        }
    }
}

struct Values {
    line: usize,
    values: Vec<u64>,
}

#[derive(Default)]
pub struct Table {
    /// The bins of each column that hold samples.
    columns: Vec<Vec<(i64, u64)>>,
    /// One more than the last row's latency.
    end: i64,
    /// The first row whose last column is not the sum of the others.
    row_without_sum: Option<usize>,
    footer: BTreeMap<Footer, Values>,
    /// Version 0.40 ends with `# Max Latency:` and does not count overflows.
    oldest_layout: bool,
    /// Per thread, the cycle numbers listed and how many `others` are not.
    overflow_cycles: Option<Vec<(Values, u64)>>,
}

impl Table {
    pub fn expects_rows(&self) -> bool {
        self.footer.is_empty()
    }

    pub fn add_row(&mut self, line: &Line) -> Result<(), Refusal> {
        let row = numbers(&line.text).filter(|row| row.len() > 1 && !line.open);
        let row = row.ok_or_else(|| line.malformed("a row of the histogram"))?;
        let (latency, counts) = (row[0] as i64, &row[1..]);
        if counts.len() > THREAD_LIMIT + 1 {
            return Err(too_many_threads(line.number));
        }
        if self.columns.is_empty() {
            self.columns.resize(counts.len(), Vec::new());
        }
        if counts.len() != self.columns.len() {
            let (found, expected) = (counts.len(), self.columns.len());
            let how = format!("this row has {found} counts, and the first has {expected}");
            return Err(damaged(line.number, how));
        }
        if latency < self.end {
            return Err(damaged(
                line.number,
                format!("row {latency} follows row {}", self.end - 1),
            ));
        }
        self.end = latency + 1;
        if counts.split_last().is_some_and(|(last, others)| *last != others.iter().sum::<u64>()) {
            self.row_without_sum.get_or_insert(line.number);
        }
        for (column, &count) in self.columns.iter_mut().zip(counts).filter(|(_, count)| **count > 0)
        {
            column.push((latency, count));
        }
        Ok(())
    }

    /// Takes a comment line if it belongs to the footer.
    pub fn add_comment(&mut self, line: &Line, label: &str, values: &str) -> Result<bool, Refusal> {
        let malformed = || line.malformed("a line of the histogram's footer");
        let last = values.split_whitespace().next_back();
        if let Some(kind) = Footer::from_label(label) {
            line.require_whole(last.unwrap_or_default(), 5)?;
            let values = numbers(values).filter(|all| !all.is_empty()).ok_or_else(malformed)?;
            if self.footer.insert(kind, Values { line: line.number, values }).is_some() {
                return Err(damaged(line.number, format!("`{}` comes twice", kind.label())));
            }
        } else if label == "max latency" {
            let (max, size) = values.split_once('/').ok_or_else(malformed)?;
            unsigned(max).and(unsigned(size)).ok_or_else(malformed)?;
            self.oldest_layout = true;
        } else if label == "histogram overflow at cycle number" {
            self.overflow_cycles.get_or_insert_default();
        } else if let Some(number) = label.strip_prefix("thread ").and_then(unsigned) {
            let lists = self.overflow_cycles.as_mut().filter(|lists| lists.len() as u64 == number);
            let (cycles, others) = values.split_once('#').unwrap_or((values, "0 others"));
            if line.open && !values.contains('#') && last.is_some_and(|last| last.len() < 5) {
                return Err(line.cut());
            }
            let others = others.trim().strip_suffix("others").and_then(unsigned);
            let cycles =
                Values { line: line.number, values: numbers(cycles).ok_or_else(malformed)? };
            lists.ok_or_else(malformed)?.push((cycles, others.ok_or_else(malformed)?));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub fn into_threads(mut self, last_line: usize) -> Result<Vec<Thread>, Refusal> {
        let (threads, line) = self.thread_count(last_line)?;
        self.check_sums(threads, line)?;
        self.columns.resize(threads, Vec::new());
        let mut lists = self.overflow_cycles.map(Vec::into_iter);
        let line = self.footer.get(&Footer::Max).map_or(line, |max| max.line);
        let thread = |(number, counts)| {
            let value = |kind| self.footer.get(&kind).map(|footer| footer.values[number]);
            let overflows = value(Footer::Overflows).unwrap_or(0);
            let mut bins = Bins { counts, overflows, end: self.end, overflow_cycles: Vec::new() };
            if let Some(lists) = &mut lists {
                let absent = || truncated(last_line, &format!("`# Thread {number}:` is missing"));
                let (cycles, others) = lists.next().ok_or_else(absent)?;
                let listed = cycles.values.len() as u64 + others;
                if listed != overflows {
                    let how =
                        format!("thread {number} has {overflows} overflows, but lists {listed}");
                    let cut = cycles.line == last_line && listed < overflows;
                    return Err(if cut {
                        truncated(last_line, &how)
                    } else {
                        damaged(cycles.line, how)
                    });
                }
                bins.overflow_cycles = cycles.values;
            }
            Ok(Thread {
                number,
                line,
                count: bins.binned().saturating_add(overflows),
                min: value(Footer::Min).map(|min| min as i64),
                mean: value(Footer::Avg).map(|mean| mean as f64),
                max: value(Footer::Max).map(|max| max as i64),
                smis: value(Footer::Smis),
                bins: Some(bins),
                samples_missing: self.oldest_layout,
                ..Thread::default()
            })
        };
        self.columns.into_iter().enumerate().map(thread).collect()
    }

    /// The number of threads, which the columns do not tell, and the line that does.
    fn thread_count(&self, last_line: usize) -> Result<(usize, usize), Refusal> {
        let has = |kind| self.footer.contains_key(&kind);
        let required: &[Footer] = match () {
            () if self.footer.is_empty() => {
                return Err(truncated(last_line, "the histogram has no footer"));
            }
            () if self.oldest_layout => &[Footer::Total],
            () if has(Footer::Total) && !has(Footer::Min) && !has(Footer::Avg) => {
                &[Footer::Total, Footer::Max, Footer::Overflows]
            }
            () => &[Footer::Min, Footer::Avg, Footer::Max, Footer::Overflows],
        };
        if let Some(absent) = required.iter().find(|kind| !has(**kind)) {
            let how = format!("the histogram's footer lacks `{}`", absent.label());
            return Err(truncated(last_line, &how));
        }
        let first = &self.footer[&required[0]];
        if first.values.len() > THREAD_LIMIT {
            return Err(too_many_threads(first.line));
        }
        Ok((first.values.len(), first.line))
    }

    fn check_sums(&self, threads: usize, line: usize) -> Result<(), Refusal> {
        let columns = self.columns.len();
        if ![0, threads, threads + 1].contains(&columns) {
            return Err(damaged(
                line,
                format!("{threads} threads here, but {columns} columns above"),
            ));
        }
        if let Some(row) = self.row_without_sum.filter(|_| columns > threads) {
            return Err(damaged(row, "the last column is not the sum of the others"));
        }
        for (kind, Values { line, values }) in &self.footer {
            if !(threads..=threads + 1).contains(&values.len()) {
                let how =
                    format!("`{}` has {} values for {threads} threads", kind.label(), values.len());
                return Err(damaged(*line, how));
            }
            let (each, extra) = values.split_at(threads);
            let all = match kind {
                Footer::Total | Footer::Overflows => Some(each.iter().sum()),
                Footer::Max => each.iter().copied().max(),
                Footer::Min | Footer::Avg | Footer::Smis => None,
            };
            if extra.first().is_some_and(|extra| Some(*extra) != all) {
                let how =
                    format!("the last value of `{}` does not sum up the others", kind.label());
                return Err(damaged(*line, how));
            }
        }
        let Some(totals) = self.footer.get(&Footer::Total) else { return Ok(()) };
        for (thread, &total) in totals.values[..threads].iter().enumerate() {
            let column = self.columns.get(thread).into_iter().flatten();
            let sum: u128 = column.map(|(_, count)| u128::from(*count)).sum();
            if sum != total.into() {
                let how =
                    format!("thread {thread} has a total of {total}, but its rows add up to {sum}");
                return Err(damaged(totals.line, how));
            }
        }
        Ok(())
    }
}
