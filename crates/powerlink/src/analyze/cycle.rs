//! The cycle time, and how well the SoC keeps it.

use tactum_core::Nanos;
use tactum_core::ethernet::MacAddress;
use tactum_core::units::counted;
use tactum_results::Run;

use super::samples::Samples;
use super::{Moment, limit};
use crate::wire::{NodeId, Soc};

/// How many intervals are held back to detect the cycle from.
const SURVEY: usize = 1000;

#[derive(Clone, Copy)]
struct Interval {
    end: Moment,
    measured: Nanos,
    /// By how much the SoC's RelativeTime grew.
    announced: Nanos,
}

pub struct Cycle {
    /// With how it is known.
    time: Option<(Nanos, &'static str)>,
    survey: Vec<Interval>,
    previous: Option<(Moment, Soc)>,
    manager: Option<MacAddress>,
    jitter: Samples,
    count: u64,
    missed: u64,
    doubled: u64,
}

impl Cycle {
    pub fn new(time: Option<Nanos>) -> Self {
        Self {
            time: time.filter(|time| time.0 > 0).map(|time| (time, "--cycle")),
            survey: Vec::new(),
            previous: None,
            manager: None,
            jitter: Samples::default(),
            count: 0,
            missed: 0,
            doubled: 0,
        }
    }

    /// False for a second copy of the last SoC, as a mirror port makes.
    pub fn on_soc(&mut self, now: Moment, source: MacAddress, soc: &Soc, run: &mut Run) -> bool {
        if let Some(former) = self.manager.replace(source).filter(|former| *former != source) {
            now.note(run, "conflict", NodeId::MN, || {
                format!("the SoC comes from {source}, the last one from {former}: a second MN")
            });
        } else if soc.relative_time_us != 0
            && self.previous.is_some_and(|(then, last)| last == *soc && then.frame + 1 == now.frame)
        {
            self.doubled += 1;
            return false;
        }
        self.count += 1;
        if let Some((then, last)) = self.previous.replace((now, *soc)) {
            let step = soc.relative_time_us.wrapping_sub(last.relative_time_us);
            let announced = Nanos::from_micros(u32::try_from(step).unwrap_or(0).into());
            let interval = Interval { end: now, measured: now.at - then.at, announced };
            match self.time {
                _ if interval.measured < Nanos::ZERO => {}
                Some((cycle, _)) => self.judge(interval, cycle, run),
                None if self.survey.len() < SURVEY => self.survey.push(interval),
                None => {
                    self.survey.push(interval);
                    self.detect(run);
                }
            }
        }
        true
    }

    /// The managing node runs the reduced cycle, which has no SoC.
    pub fn interrupt(&mut self) {
        self.previous = None;
    }

    fn detect(&mut self, run: &mut Run) {
        let survey = std::mem::take(&mut self.survey);
        let Some(typical) = median(survey.iter().map(|interval| interval.measured)) else { return };
        let near = |time: &Nanos| time.0.abs_diff(typical.0) <= typical.0.unsigned_abs() / 4;
        let announced = median(survey.iter().map(|interval| interval.announced)).filter(near);
        let time = announced.map(|time| (time, "the SoC's RelativeTime")).unwrap_or_else(|| {
            let usual = survey.iter().map(|interval| interval.measured).filter(near);
            (round_mean(&Vec::from_iter(usual)), "the SoC's timestamps")
        });
        if time.0 > Nanos::ZERO {
            self.time = Some(time);
            survey.into_iter().for_each(|interval| self.judge(interval, time.0, run));
        }
    }

    fn judge(&mut self, Interval { end, measured, .. }: Interval, cycle: Nanos, run: &mut Run) {
        self.jitter.record(end.at, Nanos((measured.0 - cycle.0).abs()));
        // A SoC that is merely late leaves no room for a whole cycle.
        let missed = ((measured + cycle / 10).0 / cycle.0 - 1).max(0).unsigned_abs();
        if missed > 0 {
            self.missed = self.missed.saturating_add(missed);
            end.note(run, "gap", NodeId::MN, || {
                format!("no SoC for {measured}: {} missing", counted(missed, "cycle"))
            });
        }
    }

    pub fn finish(mut self, run: &mut Run) {
        self.detect(run);
        run.cycles = self.count;
        if self.doubled > 0 {
            let cause =
                format!("{} appear twice, and so may others", counted(self.doubled, "SoC frame"));
            limit(run, cause, "capture at one place only, or drop the copies with `editcap -D 2`");
        }
        let time = self.time.map(|(cycle, _)| cycle.0);
        let (Some((cycle, source)), Some(jitter)) = (self.time, self.jitter.finish(time)) else {
            let cause = "there are no two SoC frames in a row, so the cycle is not known".into();
            return limit(run, cause, "capture while the MN is in PreOperational2 or beyond");
        };
        (run.cycle_ns, run.missed) = (time, Some(self.missed));
        run.settings.insert("cycle_from".into(), source.into());
        if jitter.p50_ns > Some(cycle.0 / 5) {
            let cause = format!("most SoC intervals are far from the cycle of {cycle}");
            limit(run, cause, "give the true --cycle, or split the capture where it changes");
        }
        run.series.insert("soc_jitter".into(), jitter);
    }
}

fn median(times: impl Iterator<Item = Nanos>) -> Option<Nanos> {
    let mut times: Vec<_> = times.collect();
    times.sort_unstable();
    times.get(times.len().saturating_sub(1) / 2).copied()
}

/// The roundest number of microseconds that the intervals allow.
fn round_mean(intervals: &[Nanos]) -> Nanos {
    let count = intervals.len() as i64;
    let mean = intervals.iter().copied().sum::<Nanos>().0 / count;
    // A late SoC shortens the next interval, so only the first and the last disturb the mean.
    // Besides, two clocks differ by up to 200 ppm.
    let worst = intervals.iter().map(|interval| interval.0.abs_diff(mean)).max().unwrap_or(0);
    let doubt = worst / count as u64 * 2 + mean.unsigned_abs() / 5000;
    let rounded = |unit: i64| mean.saturating_add(unit / 2) / unit * unit;
    let rounder = [1_000_000, 100_000, 10_000].map(rounded).into_iter();
    let allowed = rounder.filter(|time| *time > 0).find(|time| time.abs_diff(mean) <= doubt);
    Nanos(allowed.unwrap_or(rounded(1000)))
}
