//! `tactum tsn check`

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use tactum_config::Diagnostics;
use tactum_host::facts;
use tactum_host::machine::Machine;
use tactum_net::Interface;
use tactum_sys::clock::Clock;
use tactum_tsn::check::{self, HostFacts, LinkSpeed};
use tactum_tsn::scenario::ScenarioFile;
use tactum_tsn::setup::{GateFile, check_gates};

use crate::cli::console;
use crate::cli::failure::{Failure, Outcome, sum_up_check};

#[derive(Args)]
pub struct Arguments {
    /// Scenario files. Two are a reference and its mirror; more are paired by their names
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The speed of the link that the traffic must fit, such as 100M or 2.5G
    #[arg(long, value_name = "SPEED", default_value = "1G")]
    link_speed: LinkSpeed,
    /// A gate file as for `tsn setup`, which each scenario must fit
    #[arg(long, value_name = "FILE")]
    gates: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let mut found = Diagnostics::default();
    let read =
        |path: &PathBuf| ScenarioFile::read(path).map_err(|errors| found.extend(errors)).ok();
    let files: Vec<_> = arguments.files.iter().filter_map(read).collect();
    let gates = arguments.gates.as_deref().map(GateFile::read);
    if let Some(gates) = gates.and_then(|read| read.map_err(|errors| found.extend(errors)).ok()) {
        found.extend(check_gates(&files, &gates, arguments.link_speed));
    }
    // With one file missing, the others could be paired wrongly.
    if !found.has_errors() {
        let checked = check::check(&files, arguments.link_speed, Some(&host_facts()));
        found.extend(checked.found);
        for forecast in &checked.forecasts {
            console::print(&format!("{forecast}\n\n"))?;
        }
    }
    console::print(&sum_up_check(&found, arguments.files.len())?)?;
    Ok(Outcome::Done)
}

fn host_facts() -> HostFacts<'static> {
    let online = fs::read_to_string("/sys/devices/system/cpu/online").unwrap_or_default();
    let host = facts::gather(&Machine::live());
    let version = host.kernel.as_deref().and_then(|release| {
        let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    });
    HostFacts {
        interfaces: Interface::host_names().into_iter().collect(),
        cpus: online.trim().parse().unwrap_or_default(),
        aux_clocks: (0..8).filter(|number| Clock::Auxiliary(*number).exists()).collect(),
        preempt_rt: version.filter(|_| host.preempt_rt == Some(true)),
        has_library: &Path::is_file,
    }
}
