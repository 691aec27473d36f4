//! The round-trip histogram, in bins of one microsecond, and its file.

use tactum_core::{Nanos, text};

use crate::scenario::{Class, HistogramFile, Kind};

/// The version of RTC-Testbench whose file this is.
const VERSION: &str = "5.5";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Histogram {
    first_micros: i64,
    bins: Vec<u64>,
    overflow: u64,
    underflow: u64,
}

impl Histogram {
    pub fn new(range: &HistogramFile) -> Self {
        let first_micros = range.minimum.0 / 1000;
        let bins = usize::try_from(range.maximum.0 / 1000 - first_micros).unwrap_or(0);
        Self { first_micros, bins: vec![0; bins], overflow: 0, underflow: 0 }
    }

    /// Never allocates.
    #[inline]
    pub fn record(&mut self, round_trip: Nanos) {
        match usize::try_from(round_trip.0 / 1000 - self.first_micros) {
            Ok(bin) => *self.bins.get_mut(bin).unwrap_or(&mut self.overflow) += 1,
            Err(_) => self.underflow += 1,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct HistogramHeader<'a> {
    /// As `uname -snrvm` prints it.
    pub kernel: &'a str,
    pub kernel_command_line: &'a str,
}

/// The file has a column for each of the nine kinds, active or not. Further classes of one kind
/// follow those. All histograms must have been made from one range.
pub fn histogram_file(header: HistogramHeader, classes: &[(&Class, &Histogram)]) -> String {
    let mut columns: Vec<_> = Kind::ALL.iter().map(|kind| (kind.name(), None)).collect();
    for &(class, histogram) in classes {
        let column = (class.name.as_str(), Some(histogram));
        match &mut columns[class.kind as usize] {
            free @ (_, None) => *free = column,
            _ => columns.push(column),
        }
    }
    let row = |label: &str, count: &dyn Fn(&Histogram) -> u64| {
        let cells = columns.iter().map(|(_, column)| format!("{:08}  ", column.map_or(0, count)));
        format!("{label}: {}\n", cells.collect::<String>())
    };

    let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
    let mut file = format!(
        "Testbench: Version '{VERSION}'\nKernel: {}\nKernel Command Line: {}\n\
         Testbench RTT Histogram: {}\n",
        text::printable(header.kernel.trim_end()),
        text::printable(header.kernel_command_line.trim_end()),
        text::printable(&names.join(" ")),
    );
    if let Some((_, first)) = classes.first() {
        for (bin, micros) in (0..first.bins.len()).zip(first.first_micros..) {
            let count = |histogram: &Histogram| histogram.bins.get(bin).copied().unwrap_or(0);
            if classes.iter().any(|(_, histogram)| count(histogram) > 0) {
                file += &row(&format!("{micros:08}"), &count);
            }
        }
    }
    file + &row("Overflow", &|h| h.overflow) + &row("Underflow", &|h| h.underflow)
}
