//! The worst spikes of one run and the totals by cause, in constant memory.

use std::cmp::Reverse;

use tactum_core::Nanos;
use tactum_results::{Cause, CauseTotal, Spike};
use tactum_rt::Counts;

const WORST_KEPT: usize = 100;
/// Sources beyond these are totalled under their cause alone.
const SOURCES_KEPT: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Explanation {
    pub cause: Cause,
    pub source: Option<String>,
    pub detail: String,
}

impl Explanation {
    pub fn unexplained(why: &str) -> Self {
        Self { cause: Cause::Unexplained, source: None, detail: why.into() }
    }
}

#[derive(Clone, Default)]
pub struct Ledger {
    /// Worst first.
    pub spikes: Vec<Spike>,
    /// The cause of the worst spike first.
    pub causes: Vec<CauseTotal>,
}

impl Ledger {
    pub(super) fn enter(&mut self, at: Nanos, lateness: Nanos, explanation: Explanation) {
        let Explanation { cause, source, detail } = explanation;
        self.add_to_total(cause, source.as_deref(), 1, lateness, lateness);
        let rank = self.spikes.partition_point(|spike| spike.latency_ns >= lateness.0);
        if rank < WORST_KEPT {
            self.spikes.truncate(WORST_KEPT - 1);
            let (at_ns, cause) = (Some(at.0), cause.name().into());
            self.spikes
                .insert(rank, Spike { at_ns, latency_ns: lateness.0, cause, source, detail });
        }
    }

    /// Makes the totals cover the spikes that the engine counted but could not hand over.
    pub(super) fn balance(&mut self, counts: &Counts) {
        let count = counts.spikes.saturating_sub(self.causes.iter().map(|total| total.count).sum());
        if count > 0 {
            let time =
                counts.spike_time - self.causes.iter().map(|total| Nanos(total.total_ns)).sum();
            // The worst of them were handed over, so the rest are no worse than the last one kept.
            let bound = self.spikes.last().map_or(time, |spike| Nanos(spike.latency_ns).min(time));
            self.add_to_total(Cause::Unexplained, Some("too many to examine"), count, time, bound);
        }
    }

    fn add_to_total(
        &mut self,
        cause: Cause,
        source: Option<&str>,
        count: u64,
        time: Nanos,
        max: Nanos,
    ) {
        let find = |causes: &[CauseTotal], source: Option<&str>| {
            causes
                .iter()
                .position(|total| total.cause == cause.name() && total.source.as_deref() == source)
        };
        let source = source
            .filter(|_| self.causes.len() < SOURCES_KEPT || find(&self.causes, source).is_some());
        let index = find(&self.causes, source).unwrap_or_else(|| {
            let (cause, source) = (cause.name().into(), source.map(Into::into));
            self.causes.push(CauseTotal { cause, source, ..CauseTotal::default() });
            self.causes.len() - 1
        });
        let total = &mut self.causes[index];
        total.count += count;
        total.total_ns = total.total_ns.saturating_add(time.0);
        if max.0 > total.max_ns {
            total.max_ns = max.0;
            self.causes.sort_by_key(|total| Reverse(total.max_ns));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_are_kept_and_all_are_totalled_in_bounded_space() {
        let mut ledger = Ledger::default();
        for n in 0..5_000 {
            let source = Some(format!("task {n}"));
            let explanation = Explanation { cause: Cause::Task, source, detail: String::new() };
            ledger.enter(Nanos(n), Nanos(n * 37 % 5_000 + 1), explanation);
        }
        let kept: Vec<_> = ledger.spikes.iter().map(|spike| spike.latency_ns).collect();
        assert_eq!(kept, (4_901..=5_000).rev().collect::<Vec<_>>());
        assert_eq!(ledger.causes.len(), SOURCES_KEPT + 1);

        let spike_time = Nanos(5_000 * 5_001 / 2 + 30);
        ledger.balance(&Counts { spikes: 5_003, spike_time, ..Counts::default() });
        assert_eq!(ledger.causes.iter().map(|total| total.count).sum::<u64>(), 5_003);
        assert_eq!(ledger.causes.iter().map(|total| total.total_ns).sum::<i64>(), spike_time.0);
        assert_eq!(ledger.causes[0].max_ns, 5_000);
    }
}
