//! The flags that every measuring command takes.

use std::ops::RangeInclusive;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tactum_core::{CpuSet, Nanos, Share};
use tactum_host::load::{self, Mix};
use tactum_rt::{Cpus, Length, Placement, Scheduler, Timing, Wait};
use tactum_sys::clock::Clock;
use tactum_sys::partition;
use tactum_workloads::ThreadOptions;

use super::failure::Failure;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Run")]
pub struct RunFlags {
    /// The period, with a unit: 250us, 1ms
    #[arg(long, value_name = "T", value_parser = cycle_time, allow_hyphen_values = true)]
    pub cycle: Option<Nanos>,
    /// The length of each run: 30s, 4h. Ctrl-C ends early and still writes the result
    #[arg(long, value_name = "T", value_parser = positive_time, allow_hyphen_values = true)]
    pub duration: Option<Nanos>,
    /// The length of each run as a number of cycles, missed ones included
    #[arg(long, value_name = "N", conflicts_with = "duration", value_parser = cycle_count)]
    pub cycles: Option<u64>,
    /// One run under A, one under B and C together: idle, cpu, disk, usb:DIR, network[:PEER],
    /// scheduler, build, memory, all, cmd:COMMAND. May repeat
    #[arg(long, value_name = "A,B+C")]
    pub load: Vec<String>,
    /// The requirement: the worst lateness allowed. Exit status 1 if it is missed
    #[arg(long, value_name = "T", value_parser = positive_time, allow_hyphen_values = true)]
    pub budget: Option<Nanos>,
    /// Find the cause of each spike [default: on]
    #[arg(long, value_name = "on|off", value_parser = on_or_off(), hide_possible_values = true)]
    pub trace: Option<bool>,
    /// A cycle later than this is a spike [default: a fifth of the cycle, from 10us to 100us, or
    /// the budget if that is less]
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    pub spike: Option<Nanos>,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Real-time threads")]
pub struct ThreadFlags {
    /// The CPUs: 3, 0,2-5 or all, isolated ones included [default: the last isolated CPU, or
    /// else the last CPU]
    #[arg(long, value_name = "LIST", value_parser = cpu_choice)]
    pub cpu: Option<CpuChoice>,
    /// The real-time priority, from 1 to 99 [default: 80]
    #[arg(long, value_name = "N", value_parser = priority)]
    pub priority: Option<u8>,
    /// The scheduling policy [default: fifo]
    #[arg(long, value_parser = one_of(Scheduler::ALL, Scheduler::name))]
    pub policy: Option<Scheduler>,
    /// Sleep to the deadline; sleep to just before it and spin the rest; or never sleep
    #[arg(long, value_parser = one_of(Wait::ALL, Wait::name))]
    pub wait: Option<Wait>,
    /// The share of its CPU that the hybrid wait may spin [default: 20%]
    #[arg(long, value_name = "SHARE")]
    pub spin_budget: Option<Share>,
    /// The clock that deadlines are set on [default: monotonic]
    #[arg(long, value_parser = one_of(Clock::ALL, Clock::name))]
    pub clock: Option<Clock>,
    /// Leave the CPUs' idle states alone, instead of holding /dev/cpu_dma_latency at 0
    #[arg(long)]
    pub allow_deep_idle: bool,
}

#[derive(Clone)]
pub enum CpuChoice {
    All,
    These(CpuSet),
}

/// As for `--duration`.
const LONGEST_RUN: Nanos = Nanos::from_secs(3_650 * 86_400);
const CYCLE_TIMES: RangeInclusive<Nanos> = Nanos::from_micros(1)..=Nanos::from_secs(3_600);

impl RunFlags {
    pub fn length(&self, cycle: Nanos, default: Nanos) -> Result<Length, Failure> {
        match (self.cycles, self.duration) {
            (Some(cycles), _) if Length::Cycles(cycles).duration(cycle) > LONGEST_RUN => {
                Err(Failure::bad_input(
                    format!("{cycles} cycles of {cycle} take more than ten years"),
                    "give fewer --cycles",
                ))
            }
            (Some(cycles), _) => Ok(Length::Cycles(cycles)),
            (None, Some(duration)) if duration < cycle => Err(Failure::bad_input(
                format!("--duration {duration} is shorter than one cycle of {cycle}"),
                "lengthen --duration or shorten --cycle",
            )),
            (None, duration) => Ok(Length::Time(duration.unwrap_or(default.max(cycle)))),
        }
    }

    /// `default` is written as the flag would be.
    pub fn loads(&self, default: &str) -> Result<Vec<Mix>, Failure> {
        let refuse = |error| Failure::BadInput(format!("--load: {error}"));
        let given = self.load.iter().map(String::as_str);
        let mut mixes = Vec::new();
        for argument in given.chain(self.load.is_empty().then_some(default)) {
            mixes.extend(load::parse(argument).map_err(refuse)?);
        }
        mixes.iter().try_for_each(Mix::check).map_err(refuse)?;
        Ok(mixes)
    }
}

impl ThreadFlags {
    pub fn options(&self, run: &RunFlags, cpus: &Cpus) -> Result<ThreadOptions, Failure> {
        let scheduler = self.policy.unwrap_or_default();
        if self.priority.is_some() && matches!(scheduler, Scheduler::Deadline | Scheduler::Other) {
            let cause = format!("--policy {} has no priority", scheduler.name());
            return Err(Failure::bad_input(cause, "leave out --priority, or use --policy fifo"));
        }
        if scheduler == Scheduler::Deadline && self.wait == Some(Wait::Spin) {
            let cause =
                "--policy deadline grants a part of each cycle, and --wait spin needs all of it";
            return Err(Failure::bad_input(cause, "use --wait hybrid, or --policy fifo"));
        }
        Ok(ThreadOptions {
            cpus: choose_cpus(self.cpu.as_ref(), cpus)?,
            scheduler,
            priority: self.priority.unwrap_or(Placement::PRIORITY),
            clock: self.clock.unwrap_or_default(),
            budget: run.budget,
            spike_threshold: run.spike,
        })
    }

    pub fn timing(&self, cycle: Nanos, length: Length) -> Timing {
        let spin_budget = self.spin_budget.unwrap_or(Timing::SPIN_BUDGET);
        Timing { wait: self.wait.unwrap_or_default(), spin_budget, ..Timing::new(cycle, length) }
    }
}

pub fn discover_cpus() -> Result<Cpus, Failure> {
    Cpus::discover().map_err(|error| {
        Failure::machine_cannot(
            format!("cannot tell which CPUs this process may use: {error}"),
            "allow sched_getaffinity and sched_setaffinity in the sandbox or service unit",
        )
    })
}

pub fn choose_cpus(choice: Option<&CpuChoice>, cpus: &Cpus) -> Result<CpuSet, Failure> {
    match choice {
        None => Ok(CpuSet::one(cpus.best())),
        Some(CpuChoice::All) => Ok(cpus.permitted.clone()),
        Some(CpuChoice::These(chosen)) => match chosen.without(&cpus.permitted) {
            absent if absent.is_empty() => Ok(chosen.clone()),
            absent if absent.without(&partition::cpus()).is_empty() => {
                Err(Failure::machine_cannot(
                    format!("--cpu: CPU {absent} is in the partition of `tactum tune`"),
                    "run as root, or isolate it with the boot parameter isolcpus instead",
                ))
            }
            absent => Err(Failure::machine_cannot(
                format!(
                    "--cpu: CPU {absent} does not exist, is offline, or is outside this process's cpuset"
                ),
                format!(
                    "choose from {}, or start tactum in the cpuset that has it",
                    cpus.permitted
                ),
            )),
        },
    }
}

/// A thread could not even be set up there, nor hear Ctrl-C, until the other run has ended.
pub fn refuse_occupied(chosen: &CpuSet) -> Result<(), Failure> {
    match Cpus::occupied(chosen) {
        occupied if occupied.is_empty() => Ok(()),
        occupied => Err(Failure::machine_cannot(
            format!("another tactum keeps CPU {occupied} busy at real-time priority"),
            "choose another --cpu, or wait until that run has ended",
        )),
    }
}

/// Accepts the names of `all`, and lists them in the help.
pub fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    all: [T; N],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.map(name)).try_map(move |chosen| {
        all.into_iter().find(|value| name(*value) == chosen).ok_or("is not among the choices")
    })
}

pub fn on_or_off() -> impl TypedValueParser<Value = bool> {
    one_of([true, false], |on| if on { "on" } else { "off" })
}

pub fn positive_time(text: &str) -> Result<Nanos, String> {
    match text.parse::<Nanos>().map_err(|error| error.to_string())? {
        Nanos::ZERO => Err("it is zero\nfix: give a time above zero, such as 100us".into()),
        time => Ok(time),
    }
}

pub fn cycle_time(text: &str) -> Result<Nanos, String> {
    let cycle = text.parse::<Nanos>().map_err(|error| error.to_string())?;
    let (shortest, longest) = CYCLE_TIMES.into_inner();
    let refusal = || {
        format!("no cycle of {cycle} can be measured\nfix: give one from {shortest} to {longest}")
    };
    Some(cycle).filter(|cycle| CYCLE_TIMES.contains(cycle)).ok_or_else(refusal)
}

fn cycle_count(text: &str) -> Result<u64, &'static str> {
    let count = text.parse().ok().filter(|count| *count > 0);
    count.ok_or("it is not a count above zero\nfix: write only digits, such as 100000")
}

pub fn priority(text: &str) -> Result<u8, &'static str> {
    let priority = text.parse().ok().filter(|priority| (1..=99).contains(priority));
    priority.ok_or(
        "real-time priorities run from 1 to 99\nfix: give one of those, or use --policy other",
    )
}

pub fn cpu_choice(text: &str) -> Result<CpuChoice, String> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(CpuChoice::All);
    }
    match text.parse::<CpuSet>() {
        Ok(cpus) if cpus.is_empty() => Err("it names no CPU\nfix: write 1, 0,2-5 or all".into()),
        parsed => parsed.map(CpuChoice::These).map_err(|error| error.to_string()),
    }
}
