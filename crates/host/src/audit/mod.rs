//! The audit: what in a machine's kernel, settings and hardware can delay a real-time thread.

mod activity;
mod config;
mod devices;
mod interrupts;
mod isolation;
mod kernel;
mod memory;
mod privileges;
mod probe;
mod processor;
mod scheduling;
mod sharing;
mod threads;

use tactum_core::{CpuSet, Nanos};
use tactum_results::Finding;

pub(crate) use self::kernel::serial_ports;
use self::probe::{Check, Survey};
pub(crate) use self::processor::{idle_exit_limit, resume_latency};
pub(crate) use self::scheduling::has_fair_server;
use crate::machine::Machine;

/// The real-time work that a machine is judged for.
#[derive(Clone, Debug)]
pub struct Target {
    pub cpus: CpuSet,
    pub priority: u8,
    /// The worst lateness allowed, against which idle states are judged.
    pub budget: Option<Nanos>,
}

const CHECKS: [&[Check]; 9] = [
    kernel::CHECKS,
    privileges::CHECKS,
    processor::CHECKS,
    isolation::CHECKS,
    interrupts::CHECKS,
    sharing::CHECKS,
    scheduling::CHECKS,
    memory::CHECKS,
    devices::CHECKS,
];

/// Makes every check, always in the same order. It changes nothing, and on the live machine it
/// pauses once for 200 ms to see which counters rise.
pub fn run(machine: &Machine, target: &Target) -> Vec<Finding> {
    let survey = Survey::take(machine, target);
    CHECKS.into_iter().flatten().map(|check| check.make(&survey)).collect()
}
