//! What the user sees while a command runs.

mod spool;

use std::io::{self, ErrorKind, IsTerminal};
use std::os::fd::AsFd;

use tactum_core::units::{counted, grouped};
use tactum_core::{Nanos, text};
use tactum_plans::{Observer, Step};
use tactum_report::terminal::Style;
use tactum_results::{Limitation, Run, Status};
use tactum_workloads::Progress;

use super::failure::Failure;
use super::service::Service;
use spool::Stream;

/// Writes a command's product to standard output. A reader that has seen enough is no error.
pub fn print(product: &str) -> Result<(), Failure> {
    match spool::deliver(Stream::Output, product) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::machine_cannot(
            format!("cannot write to standard output: {error}"),
            "make room where it is redirected to",
        )),
        _ => Ok(()),
    }
}

/// A line for standard error, from any thread. Like a [`Console`], it holds up no run.
pub fn remark(line: &str) {
    spool::post(Stream::Error, &format!("{line}\n"));
}

/// The same for a server of Channel Access.
pub fn remark_on_channel_access(line: &str) {
    remark(&format!("Channel Access: {line}"));
}

/// Waits for all that has been shown to get out. Call it before the process ends.
pub fn finish() {
    spool::drain();
}

/// Text for people. It goes to standard output, unless that is reserved for JSON.
pub struct Console {
    stream: Stream,
    pub style: Style,
    /// A terminal, on which the progress line is redrawn.
    live: bool,
    /// The lines that the next output replaces.
    progress_lines: usize,
    /// How many of those there may be.
    height: usize,
    /// In a pipe: how far into the run the next progress line is due.
    next_line: Nanos,
    /// How many steps there will be, if that is known.
    pub steps: Option<usize>,
    pub service: Service,
}

const FIRST_LINE: Nanos = Nanos::from_secs(1);

impl Console {
    pub fn new(json: bool) -> Self {
        let (output, errors) = (io::stdout(), io::stderr());
        let (stream, file) =
            if json { (Stream::Error, errors.as_fd()) } else { (Stream::Output, output.as_fd()) };
        let size = terminal_size::terminal_size_of(file);
        let live = file.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let colour = live && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
        let style = Style { colour, width: size.map_or(100, |(width, _)| width.0.into()) };
        let height = size.map_or(24, |(_, height)| height.0.into());
        let (next_line, service) = (FIRST_LINE, Service::from_environment());
        Self { stream, style, live, progress_lines: 0, height, next_line, steps: None, service }
    }

    /// Writes what is already safe for a terminal. A terminal that is lost or stopped must not
    /// end a measurement or hold it up.
    pub fn show(&mut self, text: &str) {
        let erase = match std::mem::take(&mut self.progress_lines) {
            0 => String::new(),
            1 => "\r\x1b[K".into(),
            lines => format!("\r\x1b[{}A\x1b[J", lines - 1),
        };
        spool::post(self.stream, &format!("{erase}{text}"));
    }

    pub fn line(&mut self, line: &str) {
        self.show(&format!("{}\n", text::printable(line)));
    }

    /// As much of the table as the terminal has room for, above the progress line.
    fn redraw(&mut self, table: &[String], line: &String) {
        let room = self.height.saturating_sub(3);
        let hidden = table.len().saturating_sub(room);
        let more = (hidden > 0).then(|| format!("… and {hidden} more"));
        let fit = |line: &String| -> String {
            text::printable(line).chars().take(self.style.width.saturating_sub(1)).collect()
        };
        let lines: Vec<_> = table.iter().take(room).chain(&more).chain([line]).map(fit).collect();
        self.show(&lines.join("\n"));
        self.progress_lines = lines.len();
    }

    fn label(&self, step: &Step) -> String {
        let Step { number, outline, .. } = step;
        let position = match self.steps {
            Some(steps) => format!("{number:>width$}/{steps}", width = steps.to_string().len()),
            None => number.to_string(),
        };
        let cycle = outline.cycle_ns.map(|cycle| Nanos(cycle).to_string()).unwrap_or_default();
        if let Some(name) = &outline.name {
            let names =
                Vec::from_iter([name].into_iter().chain(&outline.beside).cloned()).join("+");
            return format!("[{position}] {:<9} {names:<20}", text::excerpt(outline.load_name()));
        }
        let (workload, wait) = (outline.workload.name(), outline.wait().unwrap_or_default());
        format!(
            "[{position}] {workload:<9} {cycle:>6} {wait:<6} {:<9}",
            text::excerpt(outline.load_name())
        )
    }
}

fn tally(cycles: u64, missed: u64, worst: Option<Nanos>) -> String {
    let worst = worst.map_or("-".into(), |worst| worst.to_string());
    format!("{}, {} missed, worst {worst}", counted(cycles, "cycle"), grouped(missed))
}

impl Observer for Console {
    fn progress(&mut self, step: &Step, progress: &Progress) {
        let Progress { elapsed, cycles, missed, worst_lateness, notes, board, .. } = progress;
        let figures =
            || [&[tally(*cycles, *missed, *worst_lateness)], &notes[..]].concat().join("; ");
        self.service.attend(&progress.steps, figures);
        board.news.iter().for_each(|line| self.line(line));
        if spool::is_stalled() {
            return;
        }
        if !self.live && (*elapsed < self.next_line || step.duration < Nanos::from_secs(5)) {
            return;
        }
        let seconds = Nanos::from_secs(elapsed.as_secs_f64() as i64);
        let time = if seconds == Nanos::ZERO { "0 s".into() } else { seconds.to_string() };
        let planned = Some(step.duration).filter(|duration| *duration < Nanos::MAX);
        let of = planned.map(|duration| format!(" of {duration}")).unwrap_or_default();
        let line = format!("{} {time}{of}: {}", self.label(step), figures());
        if self.live {
            self.redraw(&board.table, &line);
        } else {
            // A log of a run of days stays readable.
            self.next_line =
                seconds + (seconds / 2).clamp(Nanos::from_secs(2), Nanos::from_secs(600));
            self.line(&line);
        }
    }

    fn finished(&mut self, step: &Step, runs: &[Run]) {
        self.next_line = FIRST_LINE;
        let outcome = match runs.iter().find(|run| run.status == Status::Skipped) {
            Some(skipped) => format!(
                "skipped: {}",
                skipped.reason.as_deref().unwrap_or_default().replace('\n', "; ")
            ),
            None => {
                // The other end's cycles are the same ones again.
                let is_served = runs.iter().any(|run| !run.only_answers());
                let own = || runs.iter().filter(|run| !(is_served && run.only_answers()));
                tally(
                    own().map(|run| run.cycles).sum(),
                    own().filter_map(|run| run.missed).sum(),
                    own().filter_map(|run| run.main_series()?.1.max_ns).max().map(Nanos),
                )
            }
        };
        self.line(&format!("{} {outcome}", self.label(step)));
    }

    fn note(&mut self, text: &str) {
        self.line(text);
    }

    fn limitation(&mut self, limitation: &Limitation) {
        self.line(&format!("warning: {}", limitation.cause));
        self.line(&format!("    fix: {}", limitation.fix));
    }
}
