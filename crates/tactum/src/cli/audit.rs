//! `tactum audit`

use std::path::{Path, PathBuf};

use clap::Args;
use tactum_core::{CpuSet, Nanos};
use tactum_host::machine::Machine;
use tactum_host::{audit, facts, tune};
use tactum_report::terminal;
use tactum_results::{FORMAT, Host, ResultFile, store};
use tactum_rt::Placement;

use super::console::{self, Console};
use super::failure::{Failure, Outcome};
use super::flags::{self, CpuChoice};

#[derive(Args)]
pub struct Arguments {
    /// The CPUs meant for real-time threads: 3, 0,2-5 or all [default: the last isolated CPU, or
    /// else the last CPU]
    #[arg(long, value_name = "LIST", value_parser = flags::cpu_choice)]
    cpu: Option<CpuChoice>,
    /// The priority that they will have
    #[arg(long, value_name = "N", value_parser = flags::priority, default_value_t = Placement::PRIORITY)]
    priority: u8,
    /// The worst lateness allowed, against which idle states are judged
    #[arg(long, value_name = "T", value_parser = flags::positive_time)]
    budget: Option<Nanos>,
    /// Show every check in full, also those that found nothing wrong
    #[arg(long)]
    all: bool,
    /// Audit a copy of another machine's /proc, /sys and /boot under this folder
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Print a result without runs, and nothing else, on standard output
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let Arguments { cpu, priority, budget, all, root, json } = arguments;
    let machine = machine_at(root.as_deref())?;
    let cpus = match root {
        None => flags::choose_cpus(cpu.as_ref(), &flags::discover_cpus()?)?,
        Some(_) => cpus_of_copy(&machine, cpu),
    };
    let (name, heading) = (facts::name(&machine), format!("for CPU {cpus} at priority {priority}"));
    let findings = audit::run(&machine, &audit::Target { cpus, priority, budget });
    if json {
        let host = Host { audit: findings, ..facts::gather(&machine) };
        let mut result =
            ResultFile { format: FORMAT, hosts: [(name, host)].into(), ..ResultFile::default() };
        result.conclude();
        console::print(&store::to_json(&result))?;
    } else {
        let mut console = Console::new(false);
        console.line(&format!("Audit of {name}, {heading}"));
        console::print(&format!("\n{}", terminal::audit(&findings, all, console.style)))?;
    }
    Ok(Outcome::Done)
}

/// The machine that `--root` names, or else this one.
pub fn machine_at(root: Option<&Path>) -> Result<Machine, Failure> {
    let Some(root) = root else { return Ok(Machine::live()) };
    if root.join("proc").is_dir() || root.join("sys").is_dir() {
        return Ok(Machine::at(root));
    }
    let cause = format!("--root {} holds neither `proc` nor `sys`", root.display());
    Err(Failure::bad_input(cause, "name the folder that those were copied into"))
}

fn cpus_of_copy(machine: &Machine, choice: Option<CpuChoice>) -> CpuSet {
    let online = machine.online_cpus().unwrap_or_else(|| CpuSet::one(0));
    let last = |cpus: &CpuSet| cpus.iter().next_back();
    match choice {
        Some(CpuChoice::These(cpus)) => cpus,
        Some(CpuChoice::All) => online,
        None => CpuSet::from_iter(last(&tune::isolated_cpus(machine)).or(last(&online))),
    }
}
