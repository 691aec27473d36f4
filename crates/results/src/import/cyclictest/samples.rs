//! The lines `thread: cycle: latency` of `-v`.

use std::collections::BTreeMap;

use super::lines::{Line, signed, unsigned};
use super::{Bins, Refusal, THREAD_LIMIT, Thread, second_run, too_many_threads};

pub struct Sample<'a> {
    thread: u64,
    cycle: u64,
    latency: i64,
    latency_field: &'a str,
}

pub fn parse(text: &str) -> Option<Sample<'_>> {
    let (thread, rest) = text.split_once(':')?;
    let (cycle, latency) = rest.split_once(':')?;
    // A time of day in a title has no padding.
    if !cycle.starts_with(char::is_whitespace) && cycle.len() < 8 {
        return None;
    }
    Some(Sample {
        thread: unsigned(thread)?,
        cycle: unsigned(cycle)?,
        latency: signed(latency)?,
        latency_field: latency,
    })
}

#[derive(Default)]
pub struct Samples(BTreeMap<u64, Tally>);

#[derive(Default)]
struct Tally {
    line: usize,
    counts: BTreeMap<i64, u64>,
    listed: u64,
    /// One more than the last cycle number.
    cycles: u64,
    begins_with_zero: bool,
}

impl Samples {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, line: &Line, sample: &Sample) -> Result<(), Refusal> {
        line.require_whole(sample.latency_field, 8)?;
        if sample.thread >= THREAD_LIMIT as u64 {
            return Err(too_many_threads(line.number));
        }
        let tally = self.0.entry(sample.thread).or_default();
        // cyclictest prints a latency of 0 under the number of the cycle before.
        if sample.cycle < tally.cycles && sample.latency != 0 {
            return Err(second_run(line.number));
        }
        tally.begins_with_zero |= tally.listed == 0 && sample.latency == 0;
        tally.cycles = tally.cycles.max(sample.cycle) + 1;
        tally.listed += 1;
        tally.line = line.number;
        *tally.counts.entry(sample.latency).or_default() += 1;
        Ok(())
    }

    pub fn into_threads(self) -> Vec<Thread> {
        self.0.into_iter().map(|(number, tally)| tally.into_thread(number as usize)).collect()
    }
}

impl Tally {
    fn into_thread(mut self, number: usize) -> Thread {
        let max = self.counts.last_key_value().map(|(latency, _)| *latency);
        let thread = Thread { number, line: self.line, max, ..Thread::default() };
        if self.listed < self.cycles {
            return Thread { count: self.cycles, samples_missing: true, ..thread };
        }
        // Old versions begin with a slot of their buffer that no sample was stored in.
        if self.begins_with_zero && self.counts.get(&0) == Some(&1) {
            self.counts.remove(&0);
        }
        let bins = Bins { counts: self.counts.into_iter().collect(), ..Bins::default() };
        Thread { count: bins.binned(), bins: Some(bins), ..thread }
    }
}
