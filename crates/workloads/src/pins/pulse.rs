//! A square wave: the pin changes once in each cycle.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use serde_json::json;
use tactum_core::{Instant, Nanos};
use tactum_results::{Limitation, Run, Workload};
use tactum_rt::{Cycle, Task, Timing, Wake};

use super::{Driven, Fault, Pin, Recorded, Shown};
use crate::{End, Job, Probe, ThreadOptions};

#[derive(Clone)]
pub struct PulseJob {
    /// The last of its CPUs is used.
    pub threads: ThreadOptions,
    pub timing: Timing,
    pub pin: Pin,
    /// Wait a whole cycle after each edge, instead of until the next deadline.
    pub relative: bool,
    /// What sets the run apart from others of the same command.
    pub role: Option<&'static str>,
}

impl Job for PulseJob {
    fn outline(&self) -> Run {
        let mut run = Run {
            workload: Workload::Pulse,
            role: self.role.map(Into::into),
            cycle_ns: Some(self.timing.period.0),
            ..Run::default()
        };
        run.settings.insert("wait".into(), json!(self.timing.wait.name()));
        run.settings.insert("relative".into(), json!(self.relative));
        run.settings.insert("armed".into(), json!(self.pin.armed));
        self.pin.output.describe("pin", &mut run);
        run
    }

    fn duration(&self) -> Nanos {
        self.timing.length.duration(self.timing.period)
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let (wave, scope) = wave(&self.pin, &self.timing, self.relative)?;
        let cpu = self.threads.cpus.iter().next_back().unwrap_or(0);
        Ok(vec![self.threads.end(cpu, self.timing, wave, scope)])
    }
}

fn wave(pin: &Pin, timing: &Timing, relative: bool) -> Result<(Wave, Scope), Limitation> {
    let (series, shown) = Recorded::new(["write", "period", "jitter", "drift"], timing);
    let (shared, cycle) = (Arc::<Shared>::default(), timing.period);
    let scope = Scope { shown, shared: Arc::clone(&shared), unarmed: pin.unarmed() };
    let pin = pin.drive()?;
    Ok((
        Wave { pin, cycle, relative, start: None, edges: 0, last_edge: None, series, shared },
        scope,
    ))
}

#[derive(Default)]
struct Shared {
    edges: AtomicI64,
    drift: AtomicI64,
    fault: Fault,
}

struct Wave {
    pin: Driven,
    cycle: Nanos,
    relative: bool,
    /// The first deadline.
    start: Option<Instant>,
    edges: i64,
    last_edge: Option<Instant>,
    series: Recorded<4>,
    shared: Arc<Shared>,
}

impl Task for Wave {
    fn run(&mut self, _wake: Wake, cycle: &mut Cycle<'_>) {
        // After a stall the wave is in phase again at once, and lacks the edges in between.
        let step = if self.relative { self.edges } else { (cycle.number + cycle.skipped) as i64 };
        let written = self.pin.set(step % 2 == 0);
        let now = cycle.now();
        if let Err(error) = written {
            self.shared.fault.note("the pin could not be written", error);
            return cycle.finish();
        }
        if self.relative {
            cycle.move_next_deadline(now + self.cycle);
        }

        let start = *self.start.get_or_insert(cycle.deadline);
        let drift = now - (start + self.cycle * step);
        let mut period = None;
        if step % 2 == self.edges % 2 {
            period = self.last_edge.replace(now).map(|last| now - last);
            self.edges += 1;
        }
        let jitter = period.map(|period| Nanos((period - self.cycle).0.abs()));
        let samples = [Some(now - cycle.woke), period, jitter, Some(drift)];
        self.series.record(self.cycle * step, samples);
        self.shared.edges.store(self.edges, Relaxed);
        self.shared.drift.store(drift.0, Relaxed);
    }

    fn stop(&mut self) {
        if let Err(error) = self.pin.set(false) {
            self.shared.fault.note("the pin could not be made safe", error);
        }
    }
}

struct Scope {
    shown: Shown,
    shared: Arc<Shared>,
    unarmed: Option<Limitation>,
}

impl Probe for Scope {
    fn fill(&mut self, run: &mut Run) {
        self.shown.fill(run);
        run.counters.insert("edges".into(), self.shared.edges.load(Relaxed));
        run.counters.insert("final_drift_ns".into(), self.shared.drift.load(Relaxed));
        run.limitations.extend(self.limitations());
        self.shared.fault.judge(run);
    }

    fn attend(&mut self) -> Option<String> {
        Some(format!("drift {}", Nanos(self.shared.drift.load(Relaxed))))
    }

    fn limitations(&self) -> Vec<Limitation> {
        self.unarmed.iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::sync::Mutex;

    use tactum_io::{DigitalOutput, Failsafe};
    use tactum_results::Status;
    use tactum_rt::{Engine, Length, VirtualTime, Wait};

    use super::*;

    const fn us(micros: i64) -> Nanos {
        Nanos::from_micros(micros)
    }

    /// Notes every write, and fails from the 50th on.
    struct Witness(Arc<Mutex<String>>);

    impl DigitalOutput for Witness {
        fn set(&mut self, active: bool) -> io::Result<()> {
            let mut writes = self.0.lock().unwrap();
            writes.push(if active { '1' } else { '0' });
            if writes.len() < 50 { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
        }

        fn failsafe(&self) -> io::Result<Option<Failsafe>> {
            Ok(None)
        }
    }

    /// Cycles of 250 µs, on a machine that wakes 10 µs late.
    fn pulse(cycles: u64, relative: bool, armed: bool, stall: Nanos) -> (String, Run) {
        let writes = Arc::<Mutex<String>>::default();
        let pin = Pin::new("GPIO1".parse().unwrap(), Box::new(Witness(writes.clone())), armed);
        let timing = Timing { wait: Wait::Sleep, ..Timing::new(us(250), Length::Cycles(cycles)) };
        let (wave, mut scope) = wave(&pin, &timing, relative).unwrap();
        let time = VirtualTime::default().with_wake_delay(|_| us(10));
        Engine::new(timing, time.with_stall(Instant(400_000), stall), wave).0.run(Instant(0));
        let mut run = Run::default();
        scope.fill(&mut run);
        let writes = writes.lock().unwrap().clone();
        (writes, run)
    }

    #[test]
    fn relative_sleeps_add_each_delay_to_the_drift_and_deadlines_do_not() {
        let (writes, absolute) = pulse(9, false, true, Nanos::ZERO);
        assert_eq!(writes, "1010101010");
        assert_eq!(absolute.counters["final_drift_ns"], 10_000);
        assert_eq!(absolute.series["period"].min_ns, Some(250_000));

        let (_, relative) = pulse(9, true, true, Nanos::ZERO);
        assert_eq!(relative.counters["final_drift_ns"], 80_000);
        assert_eq!(relative.series["period"].min_ns, Some(260_000));
        assert_eq!(relative.series["jitter"].mean_ns, Some(10_000));
    }

    #[test]
    fn a_stall_costs_edges_but_not_the_phase() {
        // The edge of 500 µs is due when that of 750 µs has passed, and the two cancel.
        let (writes, run) = pulse(8, false, true, us(400));
        assert_eq!(writes, "10010100");
        assert_eq!(run.counters["edges"], 6);
        assert_eq!(run.series["period"].max_ns, Some(750_000));
        assert_eq!(run.counters["final_drift_ns"], 10_000);
    }

    #[test]
    fn a_pin_that_is_not_armed_is_written_but_never_active() {
        let (writes, run) = pulse(4, false, false, Nanos::ZERO);
        assert_eq!(writes, "00000");
        assert!(run.limitations[0].fix.contains("--arm"));
    }

    #[test]
    fn a_device_that_fails_ends_and_fails_the_run() {
        let (writes, run) = pulse(100, false, true, Nanos::ZERO);
        assert_eq!((writes.len(), writes.chars().last()), (51, Some('0')));
        assert_eq!((run.status, run.checks[0].passed), (Status::Interrupted, false));
    }
}
