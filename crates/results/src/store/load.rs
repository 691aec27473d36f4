//! Reading a result back, and refusing one that cannot be trusted.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use tactum_core::{Bytes, text};

use super::RESULT_NAME;
use crate::{Bucket, FORMAT, InputError, ResultFile, Run, Series, import, read_text};

const SIZE_LIMIT: Bytes = Bytes(512 << 20);
/// 31 years in nanoseconds. Below it, sums and differences of a few values cannot overflow.
const VALUE_LIMIT: u64 = 1_000_000_000_000_000_000;

const NAME_A_RESULT: &str = "name a result.json that tactum wrote, or the folder that holds it";
const RESTORE: &str = "correct it after the format that `tactum schema` prints, or copy the \
                       original again";

/// Reads a `result.json`, or the one in a folder.
pub fn load(path: &Path) -> Result<ResultFile, InputError> {
    if !path.is_dir() {
        return parse(path, &read_text(path, SIZE_LIMIT)?);
    }
    let file = path.join(RESULT_NAME);
    if file.try_exists().is_ok_and(|exists| !exists) {
        return Err(InputError::new(path, format!("holds no {RESULT_NAME}"), NAME_A_RESULT));
    }
    parse(&file, &read_text(&file, SIZE_LIMIT)?)
}

/// Read on its own first, because a newer format may have changed everything else.
#[derive(Deserialize)]
struct Version {
    format: Option<serde_json::Value>,
    runs: Option<IgnoredAny>,
}

fn parse(path: &Path, text: &str) -> Result<ResultFile, InputError> {
    let body = text.trim_start();
    if body.is_empty() {
        return Err(InputError::new(path, "is empty", NAME_A_RESULT));
    }
    let first_line = line_at(text, text.len() - body.len());
    let foreign = |cause: String| {
        let error = match import::recognise(text) {
            Some(tool) => InputError::new(
                path,
                format!("is {tool} output, not a tactum result"),
                "use `tactum import` to make a result of it",
            ),
            None => InputError::new(path, cause, NAME_A_RESULT),
        };
        error.at_line(first_line)
    };
    if !body.starts_with('{') {
        let start = text::excerpt(body.lines().next().unwrap_or_default());
        return Err(foreign(format!("is not a tactum result: it begins with `{start}`")));
    }

    let version: Version = match serde_json::from_str(text) {
        Ok(version) => version,
        Err(_) if import::recognise(text).is_some() => return Err(foreign(String::new())),
        Err(error) => return Err(malformed(path, &error)),
    };
    match version.format.as_ref().map(serde_json::Value::as_u64) {
        Some(Some(format)) if format > FORMAT.into() => {
            let cause = format!("has result format {format}; this tactum reads format {FORMAT}");
            let line = line_of_field(text, "format", &format.to_string()).unwrap_or(first_line);
            return Err(InputError::new(path, cause, "read it with a newer tactum").at_line(line));
        }
        Some(Some(1..)) if version.runs.is_some() => {}
        _ => {
            let cause =
                format!("is JSON, but lacks the `\"format\": {FORMAT}` or `runs` of a result");
            return Err(foreign(cause));
        }
    }

    let mut result: ResultFile =
        serde_json::from_str(text).map_err(|error| malformed(path, &error))?;
    let mut ids = BTreeSet::new();
    for run in &result.runs {
        let fault = if ids.insert(&run.id) {
            run_fault(&result, run)
        } else {
            Some("shares its id with another run".into())
        };
        if let Some(fault) = fault {
            let cause = format!("run `{}` {fault}", text::excerpt(&run.id));
            let id = serde_json::Value::from(run.id.as_str()).to_string();
            let line = line_of_field(text, "id", &id);
            return Err(InputError { line, ..InputError::new(path, cause, RESTORE) });
        }
    }
    // A checkpoint may have only its headline.
    if result.unfinished && result.summary.asked.is_empty() {
        result.conclude();
    }
    Ok(result)
}

fn malformed(path: &Path, error: &serde_json::Error) -> InputError {
    let (cause, fix) = if error.is_eof() {
        ("is truncated: the JSON stops before its end".into(), "copy the whole file again")
    } else {
        (format!("is not a valid result: {}", import::json_fault(error)), RESTORE)
    };
    InputError::new(path, cause, fix).at_line(error.line().max(1))
}

fn run_fault(result: &ResultFile, run: &Run) -> Option<String> {
    if !result.hosts.contains_key(&run.host) {
        return Some(format!("names the host `{}`, which `hosts` lacks", text::excerpt(&run.host)));
    }
    if run.cycles.max(run.missed.unwrap_or(0)) > VALUE_LIMIT {
        return Some("counts more than 10^18 cycles".into());
    }
    if run.cycle_ns.is_some_and(|cycle| cycle < 0 || cycle.unsigned_abs() > VALUE_LIMIT) {
        return Some("has a `cycle_ns` that is negative or beyond 10^18".into());
    }
    run.series.iter().find_map(|(name, series)| {
        Some(format!("has in series `{}` {}", text::excerpt(name), series_fault(series)?))
    })
}

fn series_fault(series: &Series) -> Option<String> {
    let Series { min_ns, mean_ns, p50_ns, p99_ns, p999_ns, max_ns, .. } = *series;
    let figures = [min_ns, mean_ns, p50_ns, p99_ns, p999_ns, max_ns].into_iter().flatten();
    let ends = series.histogram.iter().flat_map(|bucket| [bucket.0, bucket.1]);
    if figures.chain(ends).any(|time| time.unsigned_abs() > VALUE_LIMIT) {
        return Some("a time beyond 10^18 ns".into());
    }
    let binned = series.histogram.iter().fold(0, |sum: u64, bucket| sum.saturating_add(bucket.2));
    if binned.max(series.count) > VALUE_LIMIT {
        return Some("more than 10^18 samples".into());
    }
    if min_ns.zip(max_ns).is_some_and(|(min, max)| min > max) {
        return Some("a `min_ns` above its `max_ns`".into());
    }
    if series.timeline.as_ref().is_some_and(|line| line.step_ns <= 0 && !line.max_ns.is_empty()) {
        return Some("a timeline whose `step_ns` is not positive".into());
    }
    let mut floor = i64::MIN;
    for &Bucket(low, high, _) in &series.histogram {
        if low > high {
            return Some(format!("a bucket from {low} down to {high} ns"));
        }
        if low < floor {
            return Some(format!(
                "buckets out of order: one from {low} follows one up to {floor} ns"
            ));
        }
        floor = high;
    }
    None
}

/// The last line that reads `"name": value`.
fn line_of_field(text: &str, name: &str, value: &str) -> Option<usize> {
    let key = format!("\"{name}\"");
    let (offset, _) = text.rmatch_indices(&key).find(|(offset, _)| {
        let rest = text[offset + key.len()..].trim_start().strip_prefix(':');
        rest.is_some_and(|rest| rest.trim_start().starts_with(value))
    })?;
    Some(line_at(text, offset))
}

fn line_at(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}
