//! What `mn`, `cn` and `network` share.

use std::path::Path;

use tactum_config::Diagnostics;
use tactum_core::Nanos;
use tactum_core::units::counted;
use tactum_net::Interface;
use tactum_powerlink::files::{self, Loaded};
use tactum_powerlink::network::{Budget, Network};
use tactum_rt::Length;
use tactum_workloads::Job;

use crate::cli::failure::{Failure, Outcome, show_diagnostics};
use crate::cli::measure::Measure;

/// Shows a file's warnings, or its errors.
pub fn accept<T>(read: Result<Loaded<T>, Diagnostics>) -> Result<T, Failure> {
    let Loaded { value, remarks } = read.map_err(Failure::in_files)?;
    show_diagnostics(&remarks);
    Ok(value)
}

/// With `cycle` in place of the file's.
pub fn load(path: &Path, cycle: Option<Nanos>) -> Result<Network, Failure> {
    let mut network = accept(files::load_network(path))?;
    if let Some(cycle) = cycle {
        network.set_cycle(whole_micros(cycle)?);
    }
    Ok(network)
}

pub fn whole_micros(cycle: Nanos) -> Result<Nanos, Failure> {
    if Network::is_valid_cycle(cycle) {
        return Ok(cycle);
    }
    let cause = format!("POWERLINK has no cycle of {} ns", cycle.0);
    Err(Failure::bad_input(cause, "give --cycle in whole microseconds, up to 4s"))
}

pub fn refuse_unless_it_fits(network: &Network) -> Result<(), Failure> {
    Budget::of(network).check().map_err(|error| Failure::BadInput(error.to_string()))
}

pub fn interface(name: &str) -> Result<Interface, Failure> {
    Interface::host(name).map_err(|error| Failure::MachineCannot(error.to_string()))
}

pub fn only_cpu(measure: &Measure) -> Result<usize, Failure> {
    let cpu = measure.threads.cpus.iter().next().filter(|_| measure.threads.cpus.len() == 1);
    cpu.ok_or_else(|| Failure::bad_input("it has one real-time thread", "give --cpu one CPU"))
}

/// Runs the job under each load. `what` begins the first line.
pub fn carry_out(
    measure: Measure,
    what: &str,
    length: Length,
    job: impl Job + 'static,
) -> Result<Outcome, Failure> {
    carry_out_boxed(measure, what, length, Box::new(job))
}

pub fn carry_out_boxed(
    measure: Measure,
    what: &str,
    length: Length,
    job: Box<dyn Job>,
) -> Result<Outcome, Failure> {
    let (steps, cpus) = (measure.loads.len(), &measure.threads.cpus);
    let plan = match length {
        Length::Open => format!("{what}, on CPU {cpus}, until it is stopped."),
        _ => {
            let runs = counted(steps as u64, "run");
            format!("{what}, on CPU {cpus}: {runs} of {}.", job.duration())
        }
    };
    measure.carry_out(&plan, Some(steps), |session, loads| session.run_all(loads, &mut [job]))
}
