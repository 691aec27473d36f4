//! The round-trip histogram: one row for each microsecond, one column for each class.

use tactum_core::text;

use super::{CLASS_LIMIT, COUNT_LIMIT, Recording, Refusal, TIME_LIMIT, count, damaged, limit};
use crate::{Bucket, Series};

/// The eight PROFINET classes come first; the ninth is named by the user.
const FIXED_COLUMNS: usize = 8;

pub fn class_names(line: &str) -> Option<&str> {
    line.trim().strip_prefix("Testbench RTT Histogram:")
}

#[derive(Clone, Default)]
struct Column {
    /// Microseconds and count, rising.
    bins: Vec<(i64, u64)>,
    overflow: Option<u64>,
    underflow: Option<u64>,
}

pub fn read(file: &str) -> Result<Recording, Refusal> {
    let mut recording = Recording::default();
    let mut lines = (1..).zip(file.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    let mut names = Vec::new();
    for (_, line) in lines.by_ref() {
        if let Some(listed) = class_names(line) {
            names = listed.split_whitespace().take(CLASS_LIMIT).map(String::from).collect();
            break;
        }
        header(line, &mut recording);
    }

    let mut columns: Vec<Column> = Vec::new();
    // The lowest and the highest bin that any class has.
    let mut range: Option<(i64, i64)> = None;
    for (number, line) in lines.filter(|(_, line)| !line.starts_with('#')) {
        let (label, counts) = row(line).ok_or_else(|| not_a_row(number, line))?;
        if columns.is_empty() {
            if counts.len() == FIXED_COLUMNS + 1 && names.len() > counts.len() {
                let spaced = names.split_off(FIXED_COLUMNS).join(" ");
                names.push(spaced);
            }
            columns = vec![Column::default(); names.len()];
        }
        if counts.len() != names.len() {
            let cause = format!("has {} counts for {} classes", counts.len(), names.len());
            return Err(damaged(number, cause));
        }
        let cells = columns.iter_mut().zip(counts);
        match (label, label.parse::<i64>()) {
            ("Overflow", _) => cells.for_each(|(column, count)| column.overflow = Some(count)),
            ("Underflow", _) => cells.for_each(|(column, count)| column.underflow = Some(count)),
            (_, Ok(micros @ 0..TIME_LIMIT)) => {
                if range.is_some_and(|(_, highest)| micros <= highest) {
                    return Err(damaged(
                        number,
                        format!("the row for {micros} us is out of order"),
                    ));
                }
                range = Some((range.map_or(micros, |(lowest, _)| lowest), micros));
                let filled = cells.filter(|(_, count)| *count > 0);
                filled.for_each(|(column, count)| column.bins.push((micros, count)));
            }
            _ => return Err(not_a_row(number, line)),
        }
    }
    if columns.first().is_none_or(|first| first.overflow.and(first.underflow).is_none()) {
        let cause = "ends before its Overflow and Underflow rows, so the worst times are missing";
        return Err(Refusal::new(cause, "copy the whole file again").at(file.lines().count()));
    }
    record(&mut recording, &names, &columns, range)?;
    Ok(recording)
}

fn not_a_row(number: usize, line: &str) -> Refusal {
    damaged(number, format!("`{}` is not a row of the histogram", text::excerpt(line)))
}

fn row(line: &str) -> Option<(&str, Vec<u64>)> {
    let (label, counts) = line.split_once(':')?;
    let count = |word: &str| word.parse().ok().filter(|count| *count < COUNT_LIMIT as u64);
    let counts = counts.split_whitespace().take(CLASS_LIMIT + 1).map(count);
    Some((label.trim(), counts.collect::<Option<_>>()?))
}

fn header(line: &str, recording: &mut Recording) {
    let host = &mut recording.host;
    if let Some(version) = line.strip_prefix("Testbench: Version") {
        recording.version = Some(version.trim().trim_matches('\'').into());
    } else if let Some(command_line) = line.strip_prefix("Kernel Command Line:") {
        host.kernel_command_line = Some(command_line.trim().into());
    } else if let Some(uname) = line.strip_prefix("Kernel:")
        && let [_, node, release, build @ .., machine] =
            &Vec::from_iter(uname.split_whitespace())[..]
    {
        recording.node_name = Some((*node).into());
        host.kernel = Some((*release).into());
        host.kernel_build = Some(build.join(" "));
        host.preempt_rt = Some(build.contains(&"PREEMPT_RT"));
        host.architecture = Some((*machine).into());
    }
}

fn record(
    recording: &mut Recording,
    names: &[String],
    columns: &[Column],
    range: Option<(i64, i64)>,
) -> Result<(), Refusal> {
    let run = &mut recording.run;
    run.role = Some("reference".into());
    for (name, column) in names.iter().zip(columns) {
        let series = column.series(range);
        if series.count == 0 {
            continue;
        }
        count(run, name, "received", series.count.try_into().unwrap_or(i64::MAX));
        for (counter, outside, side, effect, fix) in [
            ("overflow", column.overflow, "above", "maximum", "raise StatsHistogramMaximumNS"),
            ("underflow", column.underflow, "below", "minimum", "lower StatsHistogramMinimumNS"),
        ] {
            let outside = outside.unwrap_or(0);
            count(run, name, counter, outside as i64);
            if outside > 0 {
                let cause = format!(
                    "{outside} of {name}'s round trips lay {side} the histogram's range, so their \
                     {effect} and the mean are unknown"
                );
                limit(run, cause, &format!("import the log file too, or {fix}"));
            }
        }
        run.series.insert(format!("{name}.rtt"), series);
    }
    if run.series.is_empty() {
        let fix = "import the reference's log file, which tells what was sent";
        return Err(Refusal::new("is a histogram without a single round trip", fix));
    }
    Ok(())
}

impl Column {
    /// The file does not say where its range ends: all that is known of a sample outside it is
    /// that it lies beyond every row.
    fn series(&self, range: Option<(i64, i64)>) -> Series {
        let (under, over) = (self.underflow.unwrap_or(0), self.overflow.unwrap_or(0));
        let bins = self
            .bins
            .iter()
            .map(|&(micros, count)| Bucket(micros * 1000, micros * 1000 + 999, count));
        let total = self.bins.iter().fold(under + over, |sum, bin| sum.saturating_add(bin.1));
        let mut series = Series { count: total, ..Series::default() };
        let Some((lowest, highest)) = range else { return series };
        let (start, end) = (lowest * 1000, (highest + 1) * 1000);
        let all = [Bucket(0, (start - 1).max(0), under)].into_iter().chain(bins);
        series.histogram = all.chain([Bucket(end, end, over)]).filter(|b| b.2 > 0).collect();

        let is_under = |bucket: &Bucket| under > 0 && series.histogram.first() == Some(bucket);
        let known = |bucket: Option<Bucket>| bucket.filter(|b| !is_under(b)).map(|b| b.0);
        let figures = [("p50_ns", 500), ("p99_ns", 990), ("p999_ns", 999), ("max_ns", 1000)]
            .map(|(name, parts)| (name, known(series.bucket_at(parts, 1000))));
        series.min_ns = known(series.histogram.first().copied()).filter(|min| *min < end);
        [series.p50_ns, series.p99_ns, series.p999_ns, series.max_ns] = figures.map(|f| f.1);
        let overflowed = figures.iter().filter(|(_, value)| *value == Some(end));
        series.lower_bounds = overflowed.map(|(name, _)| (*name).to_owned()).collect();
        if under + over == 0 && total > 0 {
            let sum: f64 =
                self.bins.iter().map(|&(micros, count)| micros as f64 * count as f64).sum();
            series.mean_ns = Some((sum * 1000.0 / total as f64).round() as i64);
        }
        if let (Some(last), Some(max)) = (series.histogram.last_mut(), series.max_ns) {
            last.1 = max;
        }
        series
    }
}
