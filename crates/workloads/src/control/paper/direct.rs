//! The ADC and what follows it, on the engine without any blocks.

use std::hint::black_box;
use std::os::fd::BorrowedFd;

use tactum_core::{Instant, Nanos};
use tactum_io::{AnalogInput, Devices, Name};
use tactum_results::Limitation;
use tactum_rt::{Cycle, Task, Wake};

use super::{CHANNELS, cannot};
use crate::control::devices::adc::check_pace;

pub struct Source {
    /// `None` for the simulated one, which gives what `sim-adc` does.
    converter: Option<Box<dyn AnalogInput>>,
    samples: Vec<f64>,
    period: Nanos,
    next: Option<Instant>,
    scans: i64,
}

impl Source {
    pub fn open(names: &[Name], period: Nanos) -> Result<Self, Limitation> {
        let converter = (!names.is_empty()).then(|| Devices::live().analog_input(names));
        let converter = converter.transpose().map_err(cannot)?;
        converter.iter().try_for_each(|it| check_pace(&**it, period)).map_err(cannot)?;
        let samples = vec![0.0; if names.is_empty() { CHANNELS } else { names.len() }];
        Ok(Self { converter, samples, period, next: None, scans: 0 })
    }

    pub fn channels(&self) -> usize {
        self.samples.len()
    }

    /// The timestamp of a scan that is now in `samples`, and how many were lost before it.
    #[inline]
    fn take(&mut self, wake: Wake, cycle: &mut Cycle<'_>) -> Option<(Instant, u64)> {
        let now = cycle.woke;
        if let Some(converter) = &mut self.converter {
            let Ok(taken) = converter.latest(&mut self.samples) else {
                cycle.finish();
                return None;
            };
            // What has queued up before the start is old.
            let (scan, passed) = taken.filter(|_| wake != Wake::Alarm)?;
            return Some((scan.at.unwrap_or(now), scan.lost + passed));
        }
        let due = *self.next.get_or_insert(now + self.period);
        if now < due {
            cycle.wake_at(due);
            return None;
        }
        let lost = (now - due).0 / self.period.0;
        let time = (self.period * (self.scans + lost)).as_secs_f64();
        for (channel, sample) in self.samples.iter_mut().enumerate() {
            let turns = time * (channel + 1) as f64 + 0.75;
            *sample = (4.0 * (turns - (turns as i64) as f64) - 2.0).abs() - 1.0;
        }
        self.scans += lost + 1;
        cycle.wake_at(*self.next.insert(due + self.period * (lost + 1)));
        Some((due, lost.unsigned_abs()))
    }
}

/// Takes a scan to the DAC.
pub trait Work {
    fn copy(&mut self, samples: &[f64], now: Instant);

    /// What can wait until the output is written.
    fn keep_house(&mut self) {}

    fn extra_stack(&self) -> usize {
        0
    }
}

pub struct Bare;

impl Work for Bare {
    #[inline]
    fn copy(&mut self, samples: &[f64], _: Instant) {
        black_box(black_box(samples)[0]);
    }
}

pub struct Paced<W> {
    source: Source,
    work: W,
}

impl<W> Paced<W> {
    pub fn new(source: Source, work: W) -> Self {
        Self { source, work }
    }
}

impl<W: Work> Task for Paced<W> {
    fn run(&mut self, wake: Wake, cycle: &mut Cycle<'_>) {
        if let Some((timestamp, lost)) = self.source.take(wake, cycle) {
            self.work.copy(&self.source.samples, cycle.woke);
            cycle.end_work();
            cycle.count_event(timestamp, lost);
            self.work.keep_house();
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.source.converter.iter().filter_map(|converter| converter.descriptor()).collect()
    }

    fn wakes_at_start(&self) -> bool {
        true
    }

    fn extra_stack(&self) -> usize {
        self.work.extra_stack()
    }
}
