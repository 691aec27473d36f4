//! The command line: one module per command, and what they share.

mod audit;
mod capture;
mod changes;
mod compare;
mod console;
mod control;
mod convert;
pub mod entry;
mod failure;
mod far;
mod flags;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod import;
mod ioc;
mod latency;
#[cfg(test)]
mod manual;
mod manuals;
mod measure;
mod orb;
mod output;
mod pins;
mod powerlink;
mod qualify;
mod report;
mod schema;
mod search;
mod serve;
mod service;
mod study;
mod timer;
mod tsn;
mod tune;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tactum_control::Registry;

/// Tells whether a Linux machine holds a real-time cycle, and why not.
///
/// Start with `tactum qualify`.
#[derive(Parser)]
#[command(name = "tactum", version, after_help = EXIT_STATUSES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUSES: &str = "Exit status:
  0  done, and every stated requirement held
  1  a requirement was missed; the result is still written
  2  bad input; nothing was started
  3  this machine cannot do it";

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one in a process")]
enum Command {
    /// Audit this machine, measure it under every load, and give one verdict
    Qualify(qualify::Arguments),
    /// Measure how late a periodic thread starts its work
    Latency(latency::Arguments),
    /// Put a square wave on a pin, and measure its period, jitter and drift
    Pulse(pins::pulse::Arguments),
    /// Answer each edge or interrupt with a pulse, and measure how long that takes
    Irq(pins::irq::Arguments),
    /// List this machine's pins, interrupts and converters, and how to name them
    Devices(pins::devices::Arguments),
    /// Test a machine, card and switch with TSN traffic, as RTC-Testbench does
    Tsn(tsn::Arguments),
    /// Run EPICS record databases on real-time threads, and serve them over Channel Access
    Ioc(ioc::Arguments),
    /// Repeat a published experiment, and show its figures beside this machine's
    Study(study::Arguments),
    /// Show what in this machine's set-up can cause latency, and how to fix it
    Audit(audit::Arguments),
    /// Set CPUs aside and tune the machine for them, reversibly; or prove what helps
    Tune(tune::Arguments),
    /// Turn the output of cyclictest or RTC-Testbench into a result
    Import(import::Arguments),
    /// Turn a MARTe2 configuration into a loop file
    Convert(convert::Arguments),
    /// Render results as text, HTML, JUnit XML or CSV
    Report(report::Arguments),
    /// Set two results side by side
    Compare(compare::Arguments),
    /// Run a control loop
    Run(control::run::Arguments),
    /// Find the errors in a loop file, and show the order of its blocks
    Check(control::check::Arguments),
    /// Read, tune, arm and acknowledge a loop that is running
    Loop(control::operate::Arguments),
    /// Show the types of blocks and devices that a loop file may name
    Blocks(control::check::Types),
    /// Ethernet POWERLINK
    #[command(subcommand)]
    Powerlink(powerlink::Command),
    /// Real-time CORBA
    #[command(subcommand)]
    Orb(orb::Command),
    /// Print the JSON Schema of result.json, or of a kind of file that you write
    Schema(schema::Arguments),
    /// Print the script with which a shell completes commands and flags
    Completions(manuals::Completions),
    /// Write a man page for every command
    Manuals(manuals::Manuals),
}

fn main(arguments: &[OsString], registry: &Registry) -> ExitCode {
    if let Some(role) = arguments.first().and_then(|program| tsn::stand_in::role_named(program)) {
        return tsn::stand_in::main(role, &arguments[1..]);
    }
    let Cli { command } = Cli::parse_from(service::arm_only_once(arguments.into()));
    tactum_sys::memory::forget_fields();
    tactum_sys::memory::trim_heap();
    let outcome = match command {
        Command::Qualify(arguments) => qualify::run(arguments, registry),
        Command::Latency(arguments) => latency::run(arguments),
        Command::Pulse(arguments) => pins::pulse::run(arguments),
        Command::Irq(arguments) => pins::irq::run(arguments),
        Command::Devices(arguments) => pins::devices::run(arguments),
        Command::Tsn(arguments) => tsn::run(arguments),
        Command::Ioc(arguments) => ioc::run(arguments, registry),
        Command::Study(arguments) => study::run(arguments),
        Command::Audit(arguments) => audit::run(arguments),
        Command::Tune(arguments) => tune::run(arguments),
        Command::Import(arguments) => import::run(arguments),
        Command::Convert(arguments) => convert::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Run(arguments) => control::run::run(arguments, registry),
        Command::Check(arguments) => control::check::run(arguments, registry),
        Command::Loop(arguments) => control::operate::run(arguments),
        Command::Blocks(arguments) => control::check::types(arguments, registry),
        Command::Powerlink(command) => powerlink::run(command),
        Command::Orb(command) => orb::run(command),
        Command::Schema(arguments) => schema::run(arguments, registry),
        Command::Completions(arguments) => manuals::completions(arguments, Cli::command()),
        Command::Manuals(arguments) => manuals::manuals(arguments, Cli::command()),
    };
    failure::exit_code(outcome)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
