//! From an edge or interrupt to a pulse on a pin.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;
use tactum_core::{CpuSet, Instant, Nanos};
use tactum_results::{Check, Limitation, Run, Status, Workload};
use tactum_rt::{Cpus, CycleThread, Length, Pace, Placement, Process, Scheduler, Timing, Wait};
use tactum_sys::clock::Clock;

use super::responder::{Responder, Tally};
use super::stimulus::{Stimulus, Unanswered};
use super::{Fault, Pin, Shown, Source};
use crate::rig::limitation;
use crate::{End, Job, Probe, ThreadOptions};

/// The stimulus may begin this much, and two cycles, after the answering thread.
const HEAD_START: Nanos = Nanos::from_millis(20);
/// How long after the last edge its interrupt is waited for.
const GRACE: Nanos = Nanos::from_millis(100);
/// Silence for this long, and for ten cycles, is worth a warning.
const PATIENCE: Nanos = Nanos::from_secs(2);
/// More than any device queues.
const MOST_STALE_EVENTS: usize = 1024;

#[derive(Clone)]
pub struct Wiring {
    pub input: Source,
    /// Gives the answer.
    pub pin: Pin,
    /// An output that is wired to the input.
    pub stimulus: Option<Pin>,
}

#[derive(Clone)]
pub struct IrqJob {
    /// The last of its CPUs answers. The first makes the stimulus, if there are several.
    pub threads: ThreadOptions,
    pub cpus: Cpus,
    /// Its period is that of the stimulus, or what is expected of the input.
    pub timing: Timing,
    pub wiring: Wiring,
    /// Of the answer. Zero is as short as the device makes it.
    pub width: Nanos,
    /// What sets the run apart from others of the same command.
    pub role: Option<&'static str>,
}

impl IrqJob {
    fn cpu(&self) -> usize {
        self.threads.cpus.iter().next_back().unwrap_or(0)
    }

    fn stimulus_cpu(&self) -> usize {
        let own = CpuSet::one(self.cpu());
        let chosen = self.threads.cpus.without(&own).iter().next();
        chosen.or(self.cpus.housekeeping(&own).iter().next_back()).unwrap_or(0)
    }

    /// Its own lateness is no part of any figure, so it is no run of its own.
    fn generator(&self, pin: &Pin) -> Result<(Generator, Unanswered), Limitation> {
        let fault = Arc::<Fault>::default();
        let (task, unanswered) = Stimulus::new(pin.drive()?, self.timing.period, fault.clone());
        let placement = Placement {
            cpu: self.stimulus_cpu(),
            scheduler: match self.threads.scheduler {
                Scheduler::Other => Scheduler::Other,
                _ => Scheduler::Fifo,
            },
            // Lower, so that on a shared CPU it does not hold up the answer.
            priority: self.threads.priority.saturating_sub(1).max(1),
            clock: Clock::Monotonic,
        };
        let timing = Timing { wait: Wait::Sleep, spike_threshold: Nanos::MAX, ..self.timing };
        let process = Process::ordinary(self.cpus.clone());
        let prepared = CycleThread::prepare(&process, "tactum-edges", placement, timing, task);
        let (thread, _) = prepared.map_err(|error| Limitation {
            cause: format!("cannot start a thread for the stimulus: {error}"),
            fix: "check the limits on processes and memory (`ulimit -a`)".into(),
        })?;
        Ok((Generator { thread, fault }, unanswered))
    }

    fn warnings(&self, irq: Option<u32>) -> Vec<Limitation> {
        let Wiring { input, pin, stimulus } = &self.wiring;
        let starves = irq.filter(|irq| {
            let handled_on = cpus_of(*irq).is_some_and(|cpus| cpus == CpuSet::one(self.cpu()));
            handled_on
                && self.timing.wait == Wait::Spin
                && self.threads.scheduler != Scheduler::Other
        });
        let starves = starves.map(|irq| Limitation {
            cause: format!("polling keeps CPU {}, where IRQ {irq}'s thread must run", self.cpu()),
            fix: format!(
                "use another --cpu, or write another to /proc/irq/{irq}/smp_affinity_list"
            ),
        });
        let blind = (stimulus.is_none() && !input.name.has_timestamps()).then(|| Limitation {
            cause: format!(
                "{} has no timestamps, so only thread to output is measured",
                input.name
            ),
            fix: "wire an output to it and name that with --stimulus, or use an oscilloscope"
                .into(),
        });
        [pin.unarmed(), starves, blind].into_iter().flatten().collect()
    }

    fn silence(&self) -> Limitation {
        let input = &self.wiring.input.name;
        Limitation {
            cause: format!("no edge or interrupt has come from {input}"),
            fix: match &self.wiring.stimulus {
                Some(stimulus) => format!("check the wire from {} to it", stimulus.output.name),
                None => {
                    "connect a signal, or wire an output to it and name that with --stimulus".into()
                }
            },
        }
    }
}

fn cpus_of(irq: u32) -> Option<CpuSet> {
    let list = std::fs::read_to_string(format!("/proc/irq/{irq}/effective_affinity_list"));
    list.ok()?.parse().ok().filter(|cpus: &CpuSet| !cpus.is_empty())
}

impl Job for IrqJob {
    fn outline(&self) -> Run {
        let mut run = Run {
            workload: Workload::Irq,
            role: self.role.map(Into::into),
            cycle_ns: Some(self.timing.period.0),
            ..Run::default()
        };
        run.settings.insert("wait".into(), json!(self.timing.wait.name()));
        run.settings.insert("width_ns".into(), json!(self.width.0));
        run.settings.insert("armed".into(), json!(self.wiring.pin.armed));
        self.wiring.input.describe("input", &mut run);
        if let Some(stimulus) = &self.wiring.stimulus {
            stimulus.output.describe("stimulus", &mut run);
            run.settings.insert("stimulus_cpu".into(), json!(self.stimulus_cpu()));
        }
        let pin = &self.wiring.pin.output;
        if pin.name.is_simulated() && run.simulated.is_empty() {
            run.simulated.push("the answering pin (software loopback)".into());
        }
        pin.describe("pin", &mut run);
        run
    }

    fn duration(&self) -> Nanos {
        self.timing.length.duration(self.timing.period)
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let shares_cpu = self.wiring.stimulus.is_some() && self.stimulus_cpu() == self.cpu();
        if shares_cpu && self.timing.wait == Wait::Spin {
            return Err(Limitation {
                cause: "polling leaves no CPU for the stimulus".into(),
                fix: "use --wait sleep, or give two CPUs with --cpu".into(),
            });
        }
        let mut source = self.wiring.input.lend()?;
        for _ in 0..MOST_STALE_EVENTS {
            let Ok(Some(_)) = source.next() else { break };
        }
        // One that never fell silent is still masked.
        source.rearm().map_err(|error| Limitation {
            cause: format!("{} cannot be rearmed: {error}", self.wiring.input.name),
            fix: "look for the driver's reason in the kernel's log (`dmesg`)".into(),
        })?;
        let irq = source.irq();
        let stimulus = self.wiring.stimulus.as_ref().map(|pin| self.generator(pin));
        let (generator, unanswered) = stimulus.transpose()?.unzip();
        let length = match generator {
            Some(_) => Length::Time(self.duration() + self.timing.period * 3 + HEAD_START + GRACE),
            None => self.timing.length,
        };
        let timing = Timing { pace: Pace::Events, length, ..self.timing };
        let answer = (self.wiring.pin.drive()?, self.width);
        let (responder, shown, tally) = Responder::new(source, answer, unanswered, &timing);

        let mut warnings = self.warnings(irq);
        let refusals = generator.iter().flat_map(|generator| &generator.thread.granted.refusals);
        warnings.extend(refusals.map(limitation).map(|Limitation { cause, fix }| Limitation {
            cause: format!("for the stimulus: {cause}"),
            fix,
        }));
        let probe = Scope {
            shown,
            tally,
            generator,
            irq,
            warnings,
            silence: self.silence(),
            patient_until: Clock::Monotonic.now() + PATIENCE.max(self.timing.period * 10),
            judged: self.threads.budget.is_some(),
        };
        Ok(vec![self.threads.end(self.cpu(), timing, responder, probe)])
    }
}

struct Generator {
    thread: CycleThread<Stimulus>,
    fault: Arc<Fault>,
}

struct Scope {
    shown: Shown,
    tally: Arc<Tally>,
    generator: Option<Generator>,
    irq: Option<u32>,
    warnings: Vec<Limitation>,
    silence: Limitation,
    patient_until: Instant,
    judged: bool,
}

impl Probe for Scope {
    fn fill(&mut self, run: &mut Run) {
        self.shown.fill(run);
        // Nothing was planned, and without any timestamp nothing is known to be late.
        run.series.remove("wakeup");
        if !run.series.contains_key("response") {
            run.series.remove("lateness");
        }
        let lost = self.tally.lost.load(Relaxed);
        run.missed = Some(lost);
        run.set_counter("lost", lost);
        if let Some(irq) = self.irq {
            run.settings.insert("irq".into(), json!(irq));
            run.settings
                .insert("irq_cpus".into(), json!(cpus_of(irq).map(|cpus| cpus.to_string())));
        }
        if self.judged {
            run.checks.push(Check::at_most("lost edges", 0, lost.try_into().ok(), "edges"));
        }
        run.limitations.extend(self.warnings.iter().cloned());
        self.tally.fault.judge(run);
        if let Some(generator) = &self.generator {
            run.set_counter("stray", self.tally.stray.load(Relaxed));
            generator.fault.judge(run);
        }
        if run.cycles == 0 && run.status == Status::Complete {
            let Limitation { cause, fix } = &self.silence;
            (run.status, run.reason) = (Status::Skipped, Some(format!("{cause}\nfix: {fix}")));
            run.checks.clear();
        }
    }

    fn attend(&mut self) -> Option<String> {
        // Only the first call counts, and it comes once the answering thread has been started.
        if let Some(generator) = &mut self.generator {
            generator.thread.start(Clock::Monotonic.now());
        }
        None
    }

    fn limitations(&self) -> Vec<Limitation> {
        let silent = self.tally.answered.load(Relaxed) == 0;
        let overdue = silent && Clock::Monotonic.now() > self.patient_until;
        self.warnings.iter().chain(overdue.then_some(&self.silence)).cloned().collect()
    }
}
