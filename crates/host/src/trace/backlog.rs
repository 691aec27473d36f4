//! Events queue up behind a stall, where deadlines would be skipped. They share its cause.

use std::ops::Range;

use tactum_core::Instant;
use tactum_rt::LateCycle;

use super::ledger::Explanation;

/// The latest spike's wait, and the explanation of the spike at the head of its queue.
#[derive(Default)]
pub(super) struct Backlog(Option<(Range<Instant>, Explanation)>);

impl Backlog {
    /// `own` covers only the time after the previous spike.
    pub fn explain(&mut self, late: &LateCycle, own: Explanation) -> Explanation {
        let wait = late.deadline..late.deadline + late.lateness;
        match &mut self.0 {
            Some((ahead, first))
                if ahead.contains(&wait.start) && (ahead.end - wait.start) * 2 > late.lateness =>
            {
                *ahead = wait;
                let detail = format!("it queued behind an earlier event: {}", first.detail);
                Explanation { detail, ..first.clone() }
            }
            _ => self.0.insert((wait, own)).1.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use tactum_core::Nanos;

    use super::*;

    #[test]
    fn only_events_that_mostly_waited_behind_a_spike_take_its_cause() {
        let mut backlog = Backlog::default();
        let spikes = [(0, 900, "a"), (300, 605, "b"), (600, 310, "c"), (900, 500, "d")];
        let details = spikes.map(|(due, lateness, own)| {
            let (deadline, lateness) = (Instant(due), Nanos(lateness));
            let late = LateCycle { lateness, deadline, sleep: None, busy_since: None, cpu: 0 };
            backlog.explain(&late, Explanation::unexplained(own)).detail
        });
        let queued = "it queued behind an earlier event: a";
        assert_eq!(details, ["a", queued, queued, "d"]);
    }
}
