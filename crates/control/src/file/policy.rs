//! What the loop does when something goes wrong.

use tactum_config::{Diagnostic, Diagnostics, Fields, Node};
use tactum_core::Nanos;

use super::Thread;

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// How many overruns in a row are not yet a fault.
    pub tolerated_overruns: u64,
    pub on_invalid: OnInvalid,
    pub stop_timeout: Nanos,
    hang_timeout: Option<Nanos>,
    /// Between two edges.
    pub heartbeat: Nanos,
}

/// What an invalid signal does to the output that it drives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnInvalid {
    Fault,
    Safe,
    Hold,
}

const USUAL_HANG_TIMEOUT: Nanos = Nanos::from_millis(500);

impl Policy {
    pub(super) fn read(fields: &Fields<'_>, threads: &[Thread], found: &mut Diagnostics) -> Self {
        let choices =
            [("fault", OnInvalid::Fault), ("safe", OnInvalid::Safe), ("hold", OnInvalid::Hold)];
        let on_invalid =
            fields.get("on_invalid").and_then(|node| found.keep(node.choice(&choices)));
        let tolerated = fields.get("on_overrun").and_then(|node| found.keep(read_overruns(node)));
        let mut time = |key| fields.get(key).and_then(|node| found.keep(node.parse::<Nanos>()));
        let policy = Self {
            tolerated_overruns: tolerated.unwrap_or(u64::MAX),
            on_invalid: on_invalid.unwrap_or(OnInvalid::Fault),
            stop_timeout: time("stop_timeout").unwrap_or(Nanos::from_secs(2)),
            hang_timeout: time("hang_timeout"),
            heartbeat: time("heartbeat").unwrap_or_default(),
        };
        let shortest = threads.iter().map(|thread| thread.period * 3).min().unwrap_or_default();
        let shortest = shortest.max(Nanos::from_millis(2));
        if let Some(node) = fields.get("hang_timeout")
            && policy.hang_timeout.is_some_and(|timeout| timeout < shortest)
        {
            let wanted = format!("at least 2 ms and three cycles, which is {shortest}");
            found.push(node.mismatch(&wanted, "lengthen it"));
        }
        policy
    }

    /// Of a thread with this cycle time.
    pub fn hang_timeout(&self, period: Nanos) -> Nanos {
        self.hang_timeout.unwrap_or(USUAL_HANG_TIMEOUT).max(period * 3)
    }
}

fn read_overruns(node: &Node) -> Result<u64, Diagnostic> {
    if node.text()?.trim().starts_with(|c: char| c.is_ascii_digit()) {
        return node.integer(0..=1_000_000);
    }
    node.choice(&[("skip", u64::MAX), ("fault", 0)])
}
