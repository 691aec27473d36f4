//! The lines `T: 0 ( 2013) P:80 I:200 C:1546988 Min: 6 Act: 18 Avg: 16 Max: 306`, which a run
//! without `-q` repeats screen after screen.

use std::collections::BTreeMap;

use super::lines::{Line, signed, split_at_label, unsigned};
use super::{Refusal, THREAD_LIMIT, Thread, Unit, second_run, too_many_threads, truncated};

pub struct StatusLine {
    pub thread: Thread,
    /// The kernel's id of the thread, 0 until it has started.
    pub id: u64,
    pub unit: Option<Unit>,
}

/// The text after `T:`, if a thread's number and `(` follow. A log may put a time before it.
pub fn body(text: &str) -> Option<&str> {
    let (before, _) = text.split_once('(')?;
    let label = before.trim_end().trim_end_matches(|c: char| c.is_ascii_digit());
    let numbered = label.len() < before.trim_end().len();
    let label = label.trim_end();
    let start = label.strip_suffix("T:").or(label.strip_suffix("t:"))?;
    (numbered && !start.ends_with(char::is_alphanumeric)).then(|| &text[label.len()..])
}

fn parse(line: &Line, body: &str) -> Result<StatusLine, Refusal> {
    let malformed = || line.malformed("a whole status line");
    let mut rest = body;
    let mut fields = [""; 9];
    let labels = ["(", ")", "P:", "I:", "C:", "Min:", "Act:", "Avg:", "Max:"];
    for (field, label) in fields.iter_mut().zip(labels) {
        (*field, rest) = split_at_label(rest, label).ok_or_else(malformed)?;
    }
    let [number, id, _, priority, interval, count, min, latest, mean] = fields;
    // For some days in 2009 the policy followed the priority.
    let priority = split_at_label(priority, "Y:").map_or(priority, |(priority, _)| priority);
    let (max, smis) = split_at_label(rest, "SMI:").map_or((rest, None), |(a, b)| (a, Some(b)));
    line.require_whole(smis.unwrap_or(max), 8)?;

    let status = || {
        let priority = signed(priority)?;
        let thread = Thread {
            number: unsigned(number)?.try_into().ok()?,
            line: line.number,
            priority: Some(priority),
            realtime: Some(priority > 0),
            interval_us: Some(signed(interval)?),
            count: unsigned(count)?,
            min: Some(signed(min)?),
            mean: Some(signed(mean)? as f64),
            max: Some(signed(max)?),
            smis: smis.map_or(Some(None), |smis| unsigned(smis).map(Some))?,
            ..Thread::default()
        };
        Some(StatusLine { thread, id: unsigned(id)?, unit: unit(min, latest, mean, max) })
    };
    status().ok_or_else(malformed)
}

/// `-N` pads Act and Avg to 8 columns instead of 5, which tells nothing once spaces were squeezed.
fn unit(min: &str, latest: &str, mean: &str, max: &str) -> Option<Unit> {
    let width = |field: &str| field.trim_end().chars().count();
    if width(min) < 7 || width(max) < 8 {
        return None;
    }
    [latest, mean].into_iter().find_map(|field| match width(field) {
        5..=7 => Some(Unit::Micros),
        8 if field.starts_with(char::is_whitespace) => Some(Unit::Nanos),
        _ => None,
    })
}

#[derive(Default)]
pub struct Screens {
    pub latest: BTreeMap<usize, StatusLine>,
    /// The thread whose line came last.
    previous: Option<usize>,
}

impl Screens {
    pub fn add(&mut self, line: &Line, body: &str) -> Result<(), Refusal> {
        let status = parse(line, body)?;
        let number = status.thread.number;
        if number >= THREAD_LIMIT {
            return Err(too_many_threads(line.number));
        }
        let restarted = |old: &StatusLine| {
            (old.id != 0 && old.id != status.id) || old.thread.count > status.thread.count
        };
        if self.latest.get(&number).is_some_and(restarted) {
            return Err(second_run(line.number));
        }
        self.latest.insert(number, status);
        self.previous = Some(number);
        Ok(())
    }

    /// Refuses a last screen that is shorter than an earlier one.
    pub fn require_whole(&self, last_line: usize) -> Result<(), Refusal> {
        match self.previous {
            Some(previous) if self.latest.contains_key(&(previous + 1)) => {
                Err(truncated(last_line, &format!("the last screen lacks thread {}", previous + 1)))
            }
            _ => Ok(()),
        }
    }
}
