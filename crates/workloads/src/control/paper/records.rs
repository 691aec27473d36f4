//! The paper's three records, processed by the thread that the ADC wakes.

use std::hint::black_box;

use tactum_core::{Instant, Nanos, Refused};
use tactum_epics::ca::ClientConfig;
use tactum_epics::db::{
    Database, Drivers, Loader, Moment, Plant, Routine, Scanner, Signal, Wanted,
};
use tactum_results::Limitation;
use tactum_sys::clock::Clock;

use super::cannot;
use super::direct::Work;
use crate::ioc::moment;

/// The record that a client reads.
pub const OUTPUT: &str = "dac";

const DATABASE: &str = r#"
record(waveform, "adc") {
    field(DTYP, "Signal") field(INP, "@adc") field(SCAN, "I/O Intr")
    field(FTVL, "DOUBLE") field(NELM, "$(CHANNELS)") field(FLNK, "dac")
}
record(calc, "first") { field(INPA, "adc NPP") field(CALC, "A") }
record(ao, "dac") {
    field(DTYP, "Signal") field(OUT, "@dac") field(OMSL, "closed_loop") field(DOL, "first PP")
}
"#;

pub struct Records {
    scanner: Scanner,
    converters: Converters,
    moment: Moment,
}

struct Converters {
    period: Nanos,
    samples: Vec<f64>,
    output: f64,
}

/// With the database, for a server to offer.
pub fn load(period: Nanos, channels: usize) -> Result<(Records, Database), Limitation> {
    let mut converters = Converters { period, samples: vec![0.0; channels], output: 0.0 };
    let mut loader = Loader::default();
    loader.load_text("adc-to-dac.db", DATABASE, &format!("CHANNELS={channels}"));
    let loaded =
        loader.finish(&mut converters, false).map_err(|found| cannot(found.diagnostics))?;
    // No link leaves the database, so this client never starts.
    let client = ClientConfig::from_variables(&|_| None).map_err(cannot)?;
    let moment = moment(Clock::Monotonic.now());
    let (database, scanners) = loaded.start(client, moment, &mut converters).map_err(cannot)?;
    let scanner = scanners.into_iter().find(Scanner::has_plant);
    let scanner = scanner.ok_or_else(|| cannot("no scan reaches the converters"))?;
    Ok((Records { scanner, converters, moment }, database))
}

impl Drivers for Converters {
    fn period(&self) -> Option<Nanos> {
        Some(self.period)
    }

    fn signal(&mut self, _: &str, writes: bool) -> Result<Signal, Refused> {
        Ok(Signal { number: writes.into(), length: if writes { 1 } else { self.samples.len() } })
    }

    fn routine(&mut self, _: &Wanted<'_>) -> Option<Result<Box<dyn Routine>, Refused>> {
        None
    }
}

impl Plant for Converters {
    fn read(&mut self, signal: u32, values: &mut Vec<f64>) -> bool {
        values.extend(if signal == 0 { &self.samples } else { std::slice::from_ref(&self.output) });
        true
    }

    fn write(&mut self, _: u32, values: &[f64]) -> bool {
        values.first().map(|value| self.output = black_box(*value)).is_some()
    }
}

impl Work for Records {
    #[inline]
    fn copy(&mut self, samples: &[f64], now: Instant) {
        self.converters.samples.copy_from_slice(samples);
        self.moment = moment(now);
        self.scanner.scan(self.moment, &mut self.converters);
    }

    fn keep_house(&mut self) {
        self.scanner.serve(self.moment, &mut self.converters);
    }

    fn extra_stack(&self) -> usize {
        self.scanner.stack_size()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scan_takes_the_first_channel_through_all_three_records() {
        let (mut records, _database) = load(Nanos::from_millis(1), 4).unwrap();
        for first in [0.25, -1.5] {
            let before = records.scanner.processed();
            records.copy(&[first, 7.0, 8.0, 9.0], Clock::Monotonic.now());
            assert_eq!(
                (records.converters.output, records.scanner.processed() - before),
                (first, 3)
            );
        }
    }
}
