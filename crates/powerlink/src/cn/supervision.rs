//! Notices the frames of the cycle that stay away.

use super::Counters;
use crate::threshold::ThresholdCounter;
use crate::wire::ErrorCode;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Supervision {
    pub soc: ThresholdCounter,
    pub soa: ThresholdCounter,
    pub preq: ThresholdCounter,
    /// Cycles begun since the last PReq. A node that was never polled, as an async-only one is,
    /// misses none.
    since_preq: Option<u32>,
}

impl Supervision {
    pub fn reset(&mut self) {
        [&mut self.soc, &mut self.soa, &mut self.preq]
            .into_iter()
            .for_each(ThresholdCounter::reset);
        self.since_preq = None;
    }

    #[inline]
    pub fn on_preq(&mut self) {
        self.since_preq = Some(0);
        self.preq.clean();
    }

    /// Judges the cycle that has ended. A PReq is due once in `round` cycles.
    #[inline]
    pub fn on_soc(
        &mut self,
        had_soa: bool,
        round: u32,
        counters: &mut Counters,
    ) -> Result<(), ErrorCode> {
        self.soc.clean();
        if had_soa {
            self.soa.clean();
        } else {
            count(&mut self.soa, &mut counters.lost_soa, ErrorCode::LOSS_OF_SOA)?;
        }
        let Some(since) = &mut self.since_preq else { return Ok(()) };
        *since += 1;
        if *since <= round {
            return Ok(());
        }
        *since = 1;
        count(&mut self.preq, &mut counters.lost_preq, ErrorCode::LOSS_OF_PREQ)
    }

    pub fn on_lost_soc(&mut self, counters: &mut Counters) -> Result<(), ErrorCode> {
        count(&mut self.soc, &mut counters.lost_soc, ErrorCode::LOSS_OF_SOC)
    }
}

fn count(
    counter: &mut ThresholdCounter,
    total: &mut u64,
    code: ErrorCode,
) -> Result<(), ErrorCode> {
    *total += 1;
    if counter.error() { Err(code) } else { Ok(()) }
}
