//! What lies beneath a machine's latency: the timer interrupt, gaps in time itself, and idling.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tactum_core::Nanos;
use tactum_core::units::counted;

use crate::{Limitation, Series};

/// Short tests beside the runs. None of them counts towards the verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Diagnosis {
    /// One entry per load and CPU.
    pub timerlat: Vec<Timerlat>,
    /// One entry per CPU.
    pub gaps: Vec<ClockGaps>,
    pub idle: Option<IdleInquiry>,
    /// The tests that this machine could not make.
    pub not_measured: Vec<Limitation>,
}

/// What the kernel's timerlat tracer measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Timerlat {
    pub load: String,
    pub cpu: usize,
    pub cycle_ns: i64,
    /// From the deadline to the timer's handler, in interrupt context.
    pub irq: Series,
    /// From the deadline to a kernel thread at priority 95.
    pub thread: Series,
    /// Samples that the trace buffer dropped.
    pub lost: u64,
}

/// Jumps of the clock, as seen by a thread that does nothing but read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClockGaps {
    pub cpu: usize,
    pub duration_ns: i64,
    /// Shorter gaps are not counted.
    pub threshold_ns: i64,
    pub realtime: bool,
    pub all: GapTotal,
    /// Those in which, by the kernel's trace, the thread kept running: firmware, a hypervisor or
    /// the hardware took the time. Null without a trace.
    pub beneath_kernel: Option<GapTotal>,
    /// System management interrupts during the test.
    pub smis: Option<u64>,
    /// Time that the hypervisor admits to having withheld, in steps of 10 ms.
    pub steal_ns: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GapTotal {
    pub count: u64,
    pub total_ns: i64,
    pub max_ns: Option<i64>,
}

/// Whether a sleeping thread wakes later on an idle machine than on a busy one, and why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IdleInquiry {
    pub cpu: usize,
    pub cycle_ns: i64,
    /// Whether idle was worse than loaded beyond the noise. Only then are the remedies tried.
    pub idle_is_worse: bool,
    pub trials: Vec<IdleTrial>,
}

/// The wake-up latency under one condition, over all its rounds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IdleTrial {
    pub condition: IdleCondition,
    /// The median of each round.
    pub medians_ns: Vec<i64>,
    /// The middle one of those.
    pub p50_ns: i64,
    /// The middle one of the rounds' 99th percentiles.
    pub p99_ns: i64,
    pub max_ns: i64,
    /// For a remedy, how much of the distance from idle to loaded it went: 1 is all of it.
    pub gap_closed: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IdleCondition {
    #[default]
    Idle,
    Loaded,
    DeepIdleForbidden,
    KeptAwake,
}

impl IdleCondition {
    pub fn words(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Loaded => "under CPU load",
            Self::DeepIdleForbidden => "idle, deep idle states forbidden",
            Self::KeptAwake => "idle, CPU kept awake",
        }
    }
}

impl Diagnosis {
    /// A sentence or two for each test that was made.
    pub fn findings(&self) -> Vec<String> {
        let idle = self.idle.as_ref().and_then(IdleInquiry::answer);
        [self.timer_finding(), self.gap_finding(), idle].into_iter().flatten().collect()
    }

    fn timer_finding(&self) -> Option<String> {
        let worst = self.timerlat.iter().max_by_key(|timer| timer.irq.max_ns)?;
        Some(format!(
            "In interrupt context the timer was at most {} late (load {}, CPU {}). No thread \
             that sleeps can do better on this kernel.",
            Nanos(worst.irq.max_ns?),
            worst.load,
            worst.cpu
        ))
    }

    fn gap_finding(&self) -> Option<String> {
        let total = |gaps: &ClockGaps| gaps.beneath_kernel.unwrap_or(gaps.all);
        let worst = self.gaps.iter().max_by_key(|gaps| total(gaps).max_ns)?;
        let spun = format!("In {} of spinning on CPU {}", Nanos(worst.duration_ns), worst.cpu);
        let count = counted(total(worst).count, "time");
        Some(match (total(worst).max_ns.map(Nanos), worst.beneath_kernel) {
            (None, _) => format!(
                "{spun}, firmware and hypervisor left no gap above {}.",
                Nanos(worst.threshold_ns)
            ),
            (Some(longest), Some(_)) => format!(
                "{spun}, firmware, a hypervisor or the hardware stopped it {count}, for up to \
                 {longest}."
            ),
            (Some(longest), None) => format!(
                "{spun}, the clock jumped {count}, by up to {longest}. Only with tracing can \
                 firmware and hypervisor be told from the kernel's own work."
            ),
        })
    }
}

impl IdleInquiry {
    /// A remedy that goes this much of the way has closed the gap.
    const CLOSED: f64 = 0.75;

    pub fn trial(&self, condition: IdleCondition) -> Option<&IdleTrial> {
        self.trials.iter().find(|trial| trial.condition == condition)
    }

    fn answer(&self) -> Option<String> {
        let median = |condition| Some(Nanos(self.trial(condition)?.p50_ns));
        let (idle, loaded) = (median(IdleCondition::Idle)?, median(IdleCondition::Loaded)?);
        let figures = format!("a median wake-up of {idle} against {loaded}");
        if !self.idle_is_worse {
            return Some(format!("Idle is not worse than loaded beyond the noise: {figures}."));
        }
        let closed = |condition| Some(self.trial(condition)?.gap_closed? >= Self::CLOSED);
        let remedies = (closed(IdleCondition::DeepIdleForbidden), closed(IdleCondition::KeptAwake));
        let cause = match remedies {
            (Some(true), Some(true)) => {
                "Forbidding deep idle states closed the gap, and so did keeping the CPU awake: \
                 the time goes into waking the CPU. Hold /dev/cpu_dma_latency at 0."
            }
            (Some(true), _) => {
                "Forbidding deep idle states closed the gap: the time goes into waking the CPU. \
                 Hold /dev/cpu_dma_latency at 0."
            }
            (Some(false), Some(true)) => {
                "Keeping the CPU awake closed the gap, and forbidding deep idle states did not: \
                 look at the governor, the firmware's power management and the hypervisor."
            }
            (None, Some(true)) => {
                "Keeping the CPU awake closed the gap. Forbidding deep idle states was not tried."
            }
            (Some(false), Some(false)) => {
                "Neither forbidding deep idle states nor keeping the CPU awake closed the gap: \
                 look at what all CPUs share, such as the package's clock, or at the hypervisor."
            }
            (None, Some(false)) => {
                "Keeping the CPU awake did not close the gap. Forbidding deep idle states was \
                 not tried."
            }
            (_, None) => "The search for the cause was cut short.",
        };
        Some(format!("Idle is worse than loaded: {figures}. {cause}"))
    }
}
