//! What cyclictest prints, perhaps amid other text: status lines or samples, then spikes, a
//! histogram and the report of a break, each of them optional.

use super::command::Command;
use super::histogram::{Footer, Table};
use super::lines::{Line, lines, numbers, signed, split_at_label, unsigned};
use super::samples::{self, Samples};
use super::status::{self, Screens};
use super::{Recording, Refusal, Thread, Unit, damaged, second_run, truncated};

pub fn recognise(text: &str) -> bool {
    lines(text).any(|line| match line.comment() {
        Some((label, _)) => label == "histogram" || label == "histogram overflows",
        None => status::body(&line.text).is_some() || samples::parse(&line.text).is_some(),
    })
}

pub fn read(text: &str) -> Result<Recording, Refusal> {
    let mut transcript = Transcript::default();
    for line in lines(text) {
        transcript.last_line = line.number;
        transcript.add(&line)?;
    }
    // Only `-M` moves the cursor down at the end.
    let redraws_on_max = text
        .split("\x1b[")
        .skip(1)
        .any(|sequence| sequence.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('B'));
    transcript.finish(redraws_on_max)
}

#[derive(Default)]
struct Transcript {
    recording: Recording,
    last_line: usize,
    screens: Screens,
    /// A screen's heading was read, and none of its threads yet.
    screen_begun: bool,
    samples: Samples,
    table: Option<Table>,
    spikes: Vec<ListedSpike>,
    spike_total: Option<u64>,
    thread_ids: Vec<u64>,
    /// The kernel's id of the thread that tripped `-b`, and the line that names it.
    break_thread: Option<(u64, usize)>,
    break_value: Option<i64>,
    /// What to say if the break value, which has no padding to prove it whole, matches no maximum.
    break_value_cut: Option<Refusal>,
}

struct ListedSpike {
    line: usize,
    thread: u64,
    latency: i64,
    clock_us: u64,
}

impl Transcript {
    fn add(&mut self, line: &Line) -> Result<(), Refusal> {
        let text = line.text.as_ref();
        if let Some((label, values)) = line.comment() {
            return self.add_comment(line, &label, values);
        }
        if let Some(table) = self.table.as_mut().filter(|table| table.expects_rows()) {
            return table.add_row(line);
        }
        if let Some(sample) = samples::parse(text) {
            self.require_first_run(line, self.screens.latest.is_empty())?;
            return self.samples.add(line, &sample);
        }
        if let Some(body) = status::body(text) {
            self.require_first_run(line, self.samples.is_empty())?;
            self.screen_begun = false;
            return self.screens.add(line, body);
        }
        if let Some(rest) = text.strip_prefix("T:") {
            let spike =
                spike(line, rest).ok_or_else(|| line.malformed("a status or spike line"))?;
            self.spikes.push(spike);
        } else if let Some(total) = text.strip_prefix("spikes =") {
            self.spike_total = Some(unsigned(total).ok_or_else(|| line.malformed("a count"))?);
        } else if let Some(rest) = text.strip_prefix("policy:") {
            let policy = rest.split([':', '/']).next().unwrap_or_default().trim();
            self.recording.policy = Some(policy.to_owned());
            self.screen_begun = true;
        } else if !self.samples.is_empty() && text.chars().all(|c| "0123456789: ".contains(c)) {
            return Err(line.malformed("a sample"));
        } else if line.open && ["T:", "policy:"].iter().any(|start| start.starts_with(text)) {
            return Err(line.cut());
        } else {
            self.add_prose(line);
        }
        Ok(())
    }

    fn require_first_run(&self, line: &Line, same_layout: bool) -> Result<(), Refusal> {
        if same_layout && self.table.is_none() { Ok(()) } else { Err(second_run(line.number)) }
    }

    /// A captured command line with `-N` is the only sign that a histogram is in nanoseconds.
    fn add_prose(&mut self, line: &Line) {
        let began = self.table.is_some() || !self.samples.is_empty();
        let Some((_, flags)) = line.text.split_once("cyclictest ").filter(|_| !began) else {
            return;
        };
        let flags = flags.split(['|', '>', ';', '&']).next().unwrap_or_default();
        let nanoseconds = Command::parse(flags.split_whitespace()).nanoseconds;
        self.recording.unit = nanoseconds.then_some((Unit::Nanos, line.number));
    }

    fn add_comment(&mut self, line: &Line, label: &str, values: &str) -> Result<(), Refusal> {
        if let Some(table) = &mut self.table
            && table.add_comment(line, label, values)?
        {
            return Ok(());
        }
        let malformed = || line.malformed("what -b prints");
        match label {
            "histogram" if line.open => return Err(line.cut()),
            "histogram" if self.table.is_some() => return Err(second_run(line.number)),
            "histogram" if values.trim().is_empty() => self.table = Some(Table::default()),
            "thread ids" => self.thread_ids = numbers(values).ok_or_else(malformed)?,
            "break thread" => {
                self.break_thread = Some((unsigned(values).ok_or_else(malformed)?, line.number));
            }
            "break value" => {
                self.break_value = Some(signed(values).ok_or_else(malformed)?);
                self.break_value_cut = line.open.then(|| line.cut());
            }
            _ if Footer::from_label(label).is_some() && numbers(values).is_some() => {
                return Err(truncated(
                    line.number,
                    "a histogram's footer has no `# Histogram` above",
                ));
            }
            _ if line.open && begins_a_label(label) => return Err(line.cut()),
            _ => self.add_prose(line),
        }
        Ok(())
    }

    fn finish(mut self, redraws_on_max: bool) -> Result<Recording, Refusal> {
        let last_line = self.last_line;
        let screens = std::mem::take(&mut self.screens);
        let shown_unit = screens.latest.values().find_map(|s| Some((s.unit?, s.thread.line)));
        self.recording.unit = shown_unit.or(self.recording.unit);
        if self.thread_ids.is_empty() {
            self.thread_ids = screens.latest.values().map(|status| status.id).collect();
        }
        self.recording.threads = if let Some(table) = self.table.take() {
            with_status(table.into_threads(last_line)?, &screens)?
        } else if !self.samples.is_empty() {
            std::mem::take(&mut self.samples).into_threads()
        } else {
            if self.screen_begun || screens.latest.is_empty() {
                return Err(truncated(
                    last_line,
                    "the status lines of the last screen are missing",
                ));
            }
            screens.require_whole(last_line)?;
            if redraws_on_max {
                let cause =
                    "with -M the figures are those of the last redraw, not of the whole run";
                self.recording.limit(cause, "run cyclictest with -q, -h or --json");
            }
            screens.latest.into_values().map(|status| status.thread).collect()
        };
        self.assign_spikes()?;
        self.assign_break()?;
        Ok(self.recording)
    }

    fn assign_spikes(&mut self) -> Result<(), Refusal> {
        let listed = self.spikes.len() as u64;
        match self.spike_total {
            None if listed == 0 => {}
            Some(total) if total == listed => self.recording.lists_every_spike = true,
            Some(total) if total > listed => self.recording.limit(
                format!("cyclictest listed only the first {listed} of {total} spikes"),
                "raise --spike or --spike-nodes",
            ),
            _ => return Err(truncated(self.last_line, "the list of spikes lacks its total")),
        }
        for ListedSpike { line, thread, latency, clock_us } in self.spikes.drain(..) {
            let threads = &mut self.recording.threads;
            let index = threads.binary_search_by_key(&thread, |thread| thread.number as u64);
            let index =
                index.map_err(|_| damaged(line, format!("thread {thread} has no figures")))?;
            let detail = format!("listed by --spike at {clock_us} µs of cyclictest's clock");
            add_spike(&mut threads[index], latency, detail);
        }
        Ok(())
    }

    fn assign_break(&mut self) -> Result<(), Refusal> {
        let Some((id, line)) = self.break_thread else { return Ok(()) };
        self.recording.interruption = Some(super::BREAK.into());
        let threads = &mut self.recording.threads;
        let number = self.thread_ids.iter().position(|known| *known == id);
        let thread = threads.iter_mut().find(|thread| Some(thread.number) == number);
        // Old versions do not print the value.
        let Some(value) = self.break_value else { return Ok(()) };
        let thread = thread.ok_or_else(|| damaged(line, format!("no thread has the id {id}")))?;
        if let Some(cut) = self.break_value_cut.take().filter(|_| thread.max != Some(value)) {
            return Err(cut);
        }
        if thread.spikes.iter().all(|(latency, _)| *latency != value) {
            add_spike(thread, value, "exceeded the limit of -b".into());
        }
        Ok(())
    }
}

fn begins_a_label(label: &str) -> bool {
    let labels =
        ["histogram overflow at cycle number", "thread ids", "break thread", "break value", "smis"];
    !label.is_empty() && labels.iter().any(|known| known.starts_with(label))
}

fn spike(line: &Line, body: &str) -> Option<ListedSpike> {
    let (thread, rest) = split_at_label(body, "Spike:")?;
    let (latency, clock) = split_at_label(rest, ": TS:")?;
    // With `-c 1` the clock counts from 1970, beyond any latency.
    let clock_us = clock.trim().parse().ok()?;
    Some(ListedSpike {
        line: line.number,
        thread: unsigned(thread)?,
        latency: signed(latency)?,
        clock_us,
    })
}

/// The last screen is drawn up to 10 ms before the end, so it often misses the very sample that
/// ended the run.
fn add_spike(thread: &mut Thread, latency: i64, detail: String) {
    if thread.bins.is_none() {
        if thread.count == 0 {
            (thread.count, thread.min, thread.mean) = (1, None, None);
        }
        thread.max = thread.max.max(Some(latency));
    }
    thread.spikes.push((latency, detail));
}

/// The histogram has the final figures, and the status lines say how they were taken.
fn with_status(mut threads: Vec<Thread>, screens: &Screens) -> Result<Vec<Thread>, Refusal> {
    for status in screens.latest.values().map(|status| &status.thread) {
        let Some(thread) = threads.get_mut(status.number) else {
            let how = format!("the histogram has no column for thread {}", status.number);
            return Err(damaged(status.line, how));
        };
        if thread.samples_missing {
            // Version 0.40 drops overflows, and only the status line has counted them.
            let Some(bins) = &mut thread.bins else { continue };
            let beyond = status.max.is_some_and(|max| max >= bins.end);
            if beyond {
                bins.overflows = status.count.saturating_sub(thread.count).max(1);
                thread.count = thread.count.saturating_add(bins.overflows);
                (thread.max, thread.mean) = (status.max, status.mean);
            }
            thread.samples_missing = false;
        } else if status.count > thread.count || status.max > thread.max {
            return Err(second_run(thread.line));
        }
        thread.priority = status.priority;
        thread.realtime = status.realtime;
        thread.interval_us = status.interval_us;
    }
    Ok(threads)
}
