//! The kernel's warnings and faults since the start of a run.

use std::time::Instant;

use tactum_core::Nanos;
use tactum_core::text::printable;
use tactum_results::KernelMessage;
use tactum_sys::kernel_log::{Entry, KernelLog};

use super::fault::Fault;
use crate::machine::Machine;

const WARNING_LEVEL: u32 = 4;
/// Of each of warnings and faults, so that a flood of warnings cannot crowd out a fault.
const MESSAGES_KEPT: usize = 25;
const CHARACTERS_KEPT: usize = 300;
/// More than the kernel's buffer usually holds, yet a flood cannot keep us reading for ever.
const RECORDS_PER_SAMPLE: usize = 50_000;
/// Lines of one report are this close, even through a slow console.
const REPORT_GAP_MICROS: u64 = 2_000_000;

const TAINTS: [(u64, &str); 5] = [
    (1 << 4, "a machine check"),
    (1 << 5, "a bad page"),
    (1 << 7, "an oops"),
    (1 << 9, "a failed assertion"),
    (1 << 14, "a soft lock-up"),
];

pub(super) struct Log {
    source: Option<KernelLog>,
    started: Instant,
    /// When the log was last read to its end.
    drained: Nanos,
    taint_at_start: Option<u64>,
    /// The fault whose report may still be going on, with its time stamp.
    open_report: Option<(Fault, u64)>,
    overrun: bool,
    warnings: u64,
    faults: u64,
    messages: Vec<KernelMessage>,
}

impl Log {
    pub fn start(machine: &Machine) -> Self {
        Self {
            taint_at_start: taint(machine),
            started: Instant::now(),
            source: machine.file("/dev/kmsg").and_then(|path| KernelLog::follow(&path)).ok(),
            drained: Nanos::ZERO,
            open_report: None,
            overrun: false,
            warnings: 0,
            faults: 0,
            messages: Vec::new(),
        }
    }

    pub fn sample(&mut self, machine: &Machine) {
        // Read first, so that the log has the report of any taint that is seen.
        let taint = taint(machine);
        self.drain();
        let new = taint.zip(self.taint_at_start).map_or(0, |(now, before)| now & !before);
        if let Some((_, cause)) = TAINTS.iter().find(|(bit, _)| new & bit != 0)
            && self.faults == 0
        {
            self.faults = 1;
            self.keep(None, &format!("the kernel became tainted by {cause}"), true);
        }
    }

    pub fn warnings(&self) -> Option<u64> {
        self.source.as_ref().map(|_| self.warnings)
    }

    /// Without the log, a taint that is already set would hide the next fault of its kind.
    pub fn faults(&self) -> Option<u64> {
        let clean = |taint: u64| TAINTS.iter().all(|(bit, _)| taint & bit == 0);
        let known = self.source.is_some() || self.taint_at_start.is_some_and(clean);
        (known || self.faults > 0).then_some(self.faults)
    }

    pub fn messages(&self) -> &[KernelMessage] {
        &self.messages
    }

    fn drain(&mut self) {
        let began = self.started.elapsed().into();
        for _ in 0..RECORDS_PER_SAMPLE {
            let Some(source) = &mut self.source else { return };
            let opened = source.opened();
            match source.next_entry() {
                Ok(Some(Entry::Line(line))) => self.record(&line, opened),
                Ok(Some(Entry::Overrun)) if self.overrun => {}
                Ok(Some(Entry::Overrun)) => {
                    self.overrun = true;
                    let text = "the kernel's log overflowed, so some messages were not counted";
                    self.messages.push(KernelMessage { text: text.into(), ..Default::default() });
                }
                Ok(None) => return self.drained = began,
                Err(_) => return,
            }
        }
    }

    fn record(&mut self, line: &str, opened: Nanos) {
        let Some((level, micros, text)) = parse(line) else { return };
        let fault = Fault::of(text);
        let continued = fault.zip(self.open_report).is_some_and(|(fault, (earlier, at))| {
            fault.continues(earlier) && micros.saturating_sub(at) < REPORT_GAP_MICROS
        });
        if let Some(fault) = fault {
            self.open_report = Some((fault, micros));
        } else if text.starts_with("---[ end trace") {
            self.open_report = None;
        }
        if level > WARNING_LEVEL && fault.is_none() {
            return;
        }
        let new_fault = fault.is_some() && !continued;
        self.warnings += u64::from(level <= WARNING_LEVEL);
        self.faults += u64::from(new_fault);
        // The log's clock drifts from ours, but the record did arrive since the last look.
        let stamp = i64::try_from(micros).unwrap_or(i64::MAX).saturating_mul(1000);
        let at = Nanos(stamp.saturating_sub(opened.0));
        self.keep(Some(at.max(self.drained).min(self.started.elapsed().into())), text, new_fault);
    }

    fn keep(&mut self, at: Option<Nanos>, text: &str, fault: bool) {
        if self.messages.iter().filter(|kept| kept.fault == fault).count() < MESSAGES_KEPT {
            let text = printable(text).chars().take(CHARACTERS_KEPT).collect();
            self.messages.push(KernelMessage { at_ns: at.map(|at| at.0), text, fault });
        }
    }
}

fn taint(machine: &Machine) -> Option<u64> {
    machine.parse("/proc/sys/kernel/tainted")
}

/// Level, time stamp and text. The facility is ignored, so what user space wrote counts too.
fn parse(line: &str) -> Option<(u32, u64, &str)> {
    let (header, text) = line.split_once(';')?;
    let mut fields = header.split(',');
    let priority: u32 = fields.next()?.parse().ok()?;
    Some((priority % 8, fields.nth(1)?.parse().ok()?, text))
}
