//! The gates of one cycle, in queues and nanoseconds.

use tactum_config::{Diagnostics, Place};
use tactum_core::Nanos;

use super::gates::{GateFile, Length};
use super::layout::Layout;

#[derive(Clone, Debug)]
pub(super) struct Window {
    /// One bit for each queue.
    pub open: u16,
    pub length: Nanos,
    pub place: Place,
}

/// Empty if the file has no gates. Otherwise they fill the cycle exactly.
pub(super) fn windows(
    file: &GateFile,
    layout: &Layout,
    cycle: Nanos,
    found: &mut Diagnostics,
) -> Vec<Window> {
    let Some(last) = file.gates.last() else { return Vec::new() };
    let stated = |length| match length {
        Length::Time(time) => time,
        Length::OfCycle(share) => Nanos((cycle.0 as f64 * share.0).round() as i64),
        Length::Remainder => Nanos::ZERO,
    };
    let left = cycle - file.gates.iter().map(|gate| stated(gate.length)).sum();
    let mut open_ended = file.gates.iter().filter(|gate| gate.length == Length::Remainder);
    let exact = |time: Nanos| format!("{} µs", time.0 as f64 / 1000.0);
    let total = format!("{}, and the cycle is {}", exact(cycle - left), exact(cycle));
    match (open_ended.next(), open_ended.next()) {
        (Some(first), Some(second)) => {
            let error = second.place.error("two gates lack `for`", "leave it out of one at most");
            found.push(error.against(&first.place));
        }
        (Some(gate), None) if left <= Nanos::ZERO => {
            let cause = format!("no time is left for this gate: the others take {total}");
            found.push(gate.place.error(cause, "shorten the others"));
        }
        (None, _) if left != Nanos::ZERO => {
            let fix = "make them equal: a gate without `for` gets what the others leave";
            found.push(last.place.error(format!("the gates take {total}"), fix));
        }
        _ if cycle.0 > i32::MAX.into() => {
            let cause = format!("the kernel's gates cannot have a cycle of {cycle}");
            found.push(last.place.error(cause, "use a cycle of 2 s at most, or no gates"));
        }
        _ => {}
    }
    let windows = file.gates.iter().map(|gate| Window {
        open: layout.queues_of(&gate.open, found),
        length: if gate.length == Length::Remainder { left } else { stated(gate.length) },
        place: gate.place.clone(),
    });
    windows.collect()
}
