//! Whether PTP has kept the two ends' clocks together.

use tactum_core::Nanos;
use tactum_host::ptp::{Recording, Service};
use tactum_results::{Limitation, Run};

pub struct ClockWatch {
    recording: Recording,
    received: u64,
    /// Why one-way times cannot be trusted.
    pub doubt: Option<String>,
}

impl ClockWatch {
    pub fn start(service: &Service, duration: Nanos) -> Result<Self, Limitation> {
        let recording = Recording::start(service, duration).map_err(|error| Limitation {
            cause: format!("cannot start the thread that watches PTP: {error}"),
            fix: "raise the limits on processes and locked memory".into(),
        })?;
        Ok(Self { doubt: recording.obstacle(), recording, received: 0 })
    }

    /// A lock that is lost after the last frame, as when the other end exits, spoils nothing.
    pub fn note_received(&mut self, received: u64) {
        if std::mem::replace(&mut self.received, received) != received {
            self.doubt = self.recording.obstacle();
        }
    }

    pub fn fill(&self, run: &mut Run) {
        self.recording.fill(run);
        run.limitations.extend(self.doubt.iter().map(|doubt| Limitation {
            cause: format!("one-way times are left out: {doubt}"),
            fix: "steer the clocks with --apply, or raise --ptp-tolerance".into(),
        }));
    }
}
