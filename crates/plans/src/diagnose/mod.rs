//! Short tests of what lies beneath the latency that the runs measure.

mod idle;

use tactum_core::Nanos;
use tactum_host::load::Mix;
use tactum_host::trace::TimerTracer;
use tactum_results::{Cause, CauseTotal, ClockGaps, Diagnosis, GapTotal, Run};
use tactum_rt::{Length, Timing, Wait};
use tactum_sys::clock::Clock;
use tactum_workloads::{ThreadOptions, TimerJob};

use crate::{Session, SessionError};

/// A gap is measured from the first deadline in it, so it can read this much too short.
const SPIN_STEP: Nanos = Nanos::from_micros(2);
/// As in hwlatdetect.
const GAP_THRESHOLD: Nanos = Nanos::from_micros(10);
const BETWEEN_DRAINS: Nanos = Nanos::from_millis(50);

#[derive(Clone)]
pub struct Diagnose {
    pub threads: ThreadOptions,
    pub cycle: Nanos,
    /// Of each measurement.
    pub length: Nanos,
    /// Those under which the timer interrupt is measured.
    pub loads: Vec<Mix>,
    /// Whether to find out if idle is worse than loaded, and why.
    pub asks_why_idle: bool,
}

impl Diagnose {
    /// The longest that it can take.
    pub fn duration(&self) -> Nanos {
        let idle = if self.asks_why_idle { idle::duration(self) } else { Nanos::ZERO };
        self.length * (self.loads.len() + self.threads.cpus.len()) as i64 + idle
    }

    pub fn run(&self, session: &mut Session) -> Result<(), SessionError> {
        if session.is_interrupted() {
            return Ok(());
        }
        // Hours of runs must not be lost in the last seconds.
        session.checkpoint(Vec::new());
        let mut diagnosis = Diagnosis::default();
        self.time_interrupts(session, &mut diagnosis);
        let mut outcome = self.find_gaps(session, &mut diagnosis);
        if self.asks_why_idle && outcome.is_ok() {
            outcome = idle::inquire(self, session, &mut diagnosis);
        }
        session.result.diagnosis = Some(diagnosis);
        outcome
    }

    fn time_interrupts(&self, session: &mut Session, diagnosis: &mut Diagnosis) {
        for mix in &self.loads {
            let Some(background) = session.start_loads(mix) else { break };
            // The runs under that load say why it cannot start.
            if !background.is_running() {
                continue;
            }
            let measured = TimerTracer::start(&self.threads.cpus, self.cycle).and_then(|mut it| {
                session.note(&format!("Timing the timer interrupt under load {mix}."));
                let end = Clock::Monotonic.now() + self.length;
                while Clock::Monotonic.now() < end && !session.is_interrupted() {
                    std::thread::sleep(BETWEEN_DRAINS.min(self.length).into());
                    it.drain();
                }
                it.finish(&background.name)
            });
            match measured {
                Ok(timers) => diagnosis.timerlat.extend(timers),
                Err(why) => return diagnosis.not_measured.push(why),
            }
        }
    }

    /// One CPU at a time, so that the others stay free.
    fn find_gaps(
        &self,
        session: &mut Session,
        diagnosis: &mut Diagnosis,
    ) -> Result<(), SessionError> {
        let Some(idle) = session.start_loads(&Mix::idle()) else { return Ok(()) };
        session.note("Looking for gaps in time.");
        for cpu in self.threads.cpus.iter() {
            let mut job = self.timer(cpu, SPIN_STEP, self.length, Wait::Spin);
            job.threads.spike_threshold = Some(GAP_THRESHOLD);
            diagnosis.gaps.extend(session.trial(&mut job, &idle)?.iter().map(|run| gaps(cpu, run)));
        }
        Ok(())
    }

    fn timer(&self, cpu: usize, cycle: Nanos, length: Nanos, wait: Wait) -> TimerJob {
        let threads = ThreadOptions {
            cpus: tactum_core::CpuSet::one(cpu),
            budget: None,
            spike_threshold: None,
            ..self.threads.clone()
        };
        let timing = Timing { wait, ..Timing::new(cycle, Length::Time(length.max(cycle))) };
        TimerJob { threads, timing, work: None, judge_work: false }
    }
}

/// A spinning thread's spikes are the gaps, and the trace says which of them the kernel caused.
fn gaps(cpu: usize, run: &Run) -> ClockGaps {
    let total = |wanted: &dyn Fn(&&CauseTotal) -> bool| {
        run.causes.iter().filter(wanted).fold(GapTotal::default(), |sum, cause| GapTotal {
            count: sum.count + cause.count,
            total_ns: sum.total_ns + cause.total_ns,
            max_ns: sum.max_ns.max(Some(cause.max_ns)),
        })
    };
    let is_traced = run.settings.get("trace").is_some_and(|trace| trace == "on");
    let environment = run.environment.clone().unwrap_or_default();
    ClockGaps {
        cpu,
        duration_ns: run.duration_ns.unwrap_or(0),
        threshold_ns: GAP_THRESHOLD.0,
        realtime: run.realtime == Some(true),
        all: total(&|_| true),
        beneath_kernel: is_traced.then(|| total(&|it| it.cause == Cause::Unexplained.name())),
        smis: environment.smis,
        steal_ns: environment.steal_ns,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trace_tells_the_kernels_gaps_from_the_others() {
        let cause = |cause: Cause, count, max_ns| CauseTotal {
            cause: cause.name().into(),
            source: None,
            count,
            total_ns: max_ns + 5,
            max_ns,
        };
        let causes = vec![cause(Cause::Irq, 7, 900), cause(Cause::Unexplained, 2, 40)];
        let mut run = Run { causes, ..Run::default() };
        assert_eq!(gaps(0, &run).all, GapTotal { count: 9, total_ns: 950, max_ns: Some(900) });
        assert_eq!(gaps(0, &run).beneath_kernel, None);
        run.settings.insert("trace".into(), "on".into());
        let beneath = GapTotal { count: 2, total_ns: 45, max_ns: Some(40) };
        assert_eq!(gaps(0, &run).beneath_kernel, Some(beneath));
    }
}
