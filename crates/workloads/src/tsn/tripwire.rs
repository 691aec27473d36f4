//! Stopping the user's own kernel trace at the first outlier or error, where a scenario asks.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tactum_core::Nanos;
use tactum_results::Limitation;
use tactum_sys::tracefs::TraceMount;
use tactum_tsn::endpoint::Measure;
use tactum_tsn::scenario::{Debugging, Role};

use super::Side;

#[derive(Clone, Copy)]
pub struct Outlier {
    pub class: usize,
    pub measure: Measure,
    pub time: Nanos,
    pub sequence: u64,
}

impl Outlier {
    /// RTC-Testbench's words.
    pub fn write(&self, class: &str, mut to: impl Write) -> io::Result<()> {
        let (micros, sequence) = (self.time.0 / 1000, self.sequence);
        writeln!(to, "Outlier hit: {micros} [us] -- Type: {class} -- Cycle Counter: {sequence}")
    }
}

pub struct Tripwire {
    wanted: Debugging,
    clocks_agree: bool,
    names: Vec<String>,
    /// `trace_marker` and `tracing_on`, until the trace has been stopped.
    files: Option<[File; 2]>,
    /// Ends every thread of the run.
    halt: Arc<AtomicBool>,
    pub outlier: Option<Outlier>,
}

impl Tripwire {
    pub fn lay(
        Side { role, scenario, ptp, .. }: &Side,
        clocks_agree: bool,
        halt: Arc<AtomicBool>,
    ) -> (Self, Vec<Limitation>) {
        // PTP has locked before a run begins.
        let (wanted, clocks_agree) = (scenario.debug, clocks_agree || ptp.is_some());
        let open = || {
            let mount = TraceMount::open()?;
            let open = |name| File::options().write(true).open(mount.path().join(name));
            Ok([open("trace_marker")?, open("tracing_on")?])
        };
        let files =
            (wanted.stop_trace_on_outlier || wanted.stop_trace_on_error).then(open).transpose();
        let refusal = files.as_ref().err().map(|error: &io::Error| Limitation {
            cause: format!("the kernel's trace cannot be stopped as the scenario asks: {error}"),
            fix: "run as root, on a kernel with tracefs".into(),
        });
        let is_blind = wanted.stop_trace_on_outlier && *role == Role::Mirror && !clocks_agree;
        let blindness = is_blind.then(|| Limitation {
            cause: "no outlier will stop the trace: a mirror tells them by one-way times".into(),
            fix: "use --ptp, or vouch for the clocks with --synchronised".into(),
        });
        let names = scenario.classes.iter().map(|class| class.name.clone()).collect();
        (
            Self { wanted, clocks_agree, names, files: files.ok().flatten(), halt, outlier: None },
            refusal.into_iter().chain(blindness).collect(),
        )
    }

    #[inline]
    pub fn has_tripped(&self) -> bool {
        self.halt.load(Relaxed)
    }

    pub fn on_outlier(&mut self, outlier: Outlier) {
        let counts = outlier.measure == Measure::RoundTrip
            || (outlier.measure == Measure::OneWay && self.clocks_agree);
        if !(self.wanted.stop_trace_on_outlier && counts) || self.halt.swap(true, Relaxed) {
            return;
        }
        self.outlier = Some(outlier);
        if let Some([marker, _]) = &mut self.files {
            // Each write is one entry of the trace.
            let mut line = io::Cursor::new([0; 256]);
            let _ = outlier.write(&self.names[outlier.class], &mut line);
            let _ = marker.write(&line.get_ref()[..line.position() as usize]);
        }
        self.stop_trace();
    }

    pub fn on_error(&mut self) {
        if self.wanted.stop_trace_on_error {
            self.stop_trace();
        }
    }

    fn stop_trace(&mut self) {
        if let Some([_, mut switch]) = self.files.take() {
            let _ = switch.write(b"0\n");
        }
    }
}
