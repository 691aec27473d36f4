//! The CPU and priority of each scan.

use std::str::FromStr;

use tactum_control::file::Thread;
use tactum_core::{CpuSet, Nanos};
use tactum_epics::db::period;
use tactum_rt::{Timing, Wait};
use tactum_workloads::ioc::{PASSIVE_CYCLE, ScanThread};

use crate::cli::failure::Failure;
use crate::cli::flags::{self, CpuChoice};
use crate::cli::measure::Measure;

/// `1ms:cpu=3,priority=90`
#[derive(Clone)]
pub struct ScanChoice {
    /// `None` for the passive records.
    period: Option<Nanos>,
    cpu: Option<usize>,
    priority: Option<u8>,
}

impl FromStr for ScanChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || {
            "it is not a scan and its settings\nfix: write 1ms:cpu=3,priority=90, or passive:cpu=0"
                .to_owned()
        };
        let (scan, settings) = text.split_once(':').ok_or_else(wrong)?;
        let period = if scan.eq_ignore_ascii_case("passive") {
            None
        } else {
            Some(period(scan).ok_or_else(wrong)?)
        };
        let mut choice = Self { period, cpu: None, priority: None };
        for setting in settings.split(',') {
            match setting.trim().split_once('=').ok_or_else(wrong)? {
                ("cpu", cpu) => choice.cpu = Some(cpu.parse::<u16>().map_err(|_| wrong())?.into()),
                ("priority", priority) => choice.priority = Some(flags::priority(priority)?),
                _ => return Err(wrong()),
            }
        }
        Ok(choice)
    }
}

pub fn scan_name(period: Option<Nanos>) -> String {
    period.map_or("passive".into(), |period| period.to_string())
}

/// `periods` has the fastest scan first. Each gets the next CPU of `--cpu`, as far as they go, and
/// the next lower priority. `main` is a loop's main thread, and which of the scans it stands for.
pub fn place(
    measure: &mut Measure,
    periods: &[Option<Nanos>],
    choices: &[ScanChoice],
    main: Option<(&Thread, usize)>,
) -> Result<Vec<ScanThread>, Failure> {
    if let Some(stray) = choices.iter().find(|choice| !periods.contains(&choice.period)) {
        let names: Vec<_> = periods.iter().copied().map(scan_name).collect();
        return Err(Failure::bad_input(
            format!("--scan: no thread has the period {}", scan_name(stray.period)),
            format!(
                "choose from {}; records that process each other share the thread of the fastest",
                names.join(", ")
            ),
        ));
    }
    let shortest =
        periods.iter().map(|period| period.unwrap_or(PASSIVE_CYCLE)).min().unwrap_or(PASSIVE_CYCLE);
    let (length, cpus) = (
        measure.length_or_open(main.map_or(shortest, |(main, _)| main.period))?,
        measure.threads.cpus.iter().collect::<Vec<_>>(),
    );
    let mut threads: Vec<ScanThread> = Vec::new();
    for (rank, period) in periods.iter().enumerate() {
        let chosen = || choices.iter().rev().filter(|choice| choice.period == *period);
        let (flags, main) =
            (&measure.flags.threads, main.filter(|(_, at)| *at == rank).map(|(main, _)| main));
        let in_file = main.and_then(|main| main.cpu.as_ref()).filter(|_| flags.cpu.is_none());
        let usual = in_file.map_or(cpus[rank.min(cpus.len() - 1)], |(cpu, _)| *cpu);
        let cpu = chosen().find_map(|choice| choice.cpu).unwrap_or(usual);
        if threads.iter().any(|faster| faster.cpu == cpu && faster.timing.wait == Wait::Spin) {
            return Err(Failure::bad_input(
                format!("with --wait spin the fastest scan keeps CPU {cpu} from the others"),
                "give --cpu a second CPU, or use --wait hybrid",
            ));
        }
        let mut options = measure.threads.clone();
        let in_file = main.and_then(|main| main.priority).filter(|_| flags.priority.is_none());
        let above = threads.last().map(|faster| faster.options.priority.saturating_sub(1).max(1));
        let usual = in_file.or(above).unwrap_or(options.priority);
        options.priority = chosen().find_map(|choice| choice.priority).unwrap_or(usual);
        options.budget = options.budget.filter(|_| period.is_some() || periods.len() == 1);
        let timing = measure.flags.threads.timing(period.unwrap_or(PASSIVE_CYCLE), length);
        let sleeps = period.is_none() || rank > 0 && timing.wait == Wait::Spin;
        let wait = if sleeps { Wait::Sleep } else { timing.wait };
        threads.push(ScanThread {
            cpu,
            options,
            timing: Timing { wait, work: Some(Nanos::ZERO), ..timing },
        });
    }
    measure.threads.cpus = CpuSet::one(threads[0].cpu);
    claim(measure, threads.iter().map(|thread| thread.cpu))?;
    Ok(threads)
}

/// Adds to the real-time CPUs, if this machine has them free.
pub fn claim(measure: &mut Measure, cpus: impl Iterator<Item = usize>) -> Result<(), Failure> {
    let all = CpuChoice::These(cpus.chain(measure.threads.cpus.iter()).collect());
    measure.threads.cpus = flags::choose_cpus(Some(&all), &measure.cpus)?;
    flags::refuse_occupied(&measure.threads.cpus)
}
