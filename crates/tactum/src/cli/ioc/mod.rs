//! `tactum ioc`

mod placing;
mod plant;
mod serving;
mod sources;

use std::io::Write;

use clap::Args;
use tactum_control::Registry;
use tactum_core::units::counted;
use tactum_core::{Nanos, Refused};
use tactum_epics::ca::ServerConfig;
use tactum_epics::db::{Findings, Loaded, Loader, StartError};
use tactum_sys::clock::Clock;
use tactum_workloads::Job;
use tactum_workloads::ioc::Surroundings;

use super::console;
use super::control;
use super::failure::{Failure, Outcome};
use super::measure::{Measure, MeasureFlags, Ready};
use placing::{ScanChoice, scan_name};
use plant::PlantFlags;
use serving::Ioc;
use sources::Sources;

#[derive(Args)]
#[command(after_help = "Example: tactum ioc -m P=demo: -d examples/epics/tank.db")]
pub struct Arguments {
    /// Load what can be loaded, and list the records that need something which tactum lacks
    #[arg(long)]
    skip_unsupported: bool,
    /// Only check the files
    #[arg(long)]
    check: bool,
    /// Only print the files with their macros expanded, as msi does
    #[arg(long, conflicts_with = "check")]
    expand: bool,
    /// List the records
    #[arg(short = 'v')]
    verbose: bool,
    /// Where a scan runs: 1ms:cpu=3,priority=90 or passive:cpu=0. May repeat [default: the CPUs of
    /// --cpu in turn, and from --priority downwards, the fastest first]
    #[arg(long, value_name = "PERIOD:SETTINGS")]
    scan: Vec<ScanChoice>,
    /// The address that clients reach [default: $EPICS_CAS_INTF_ADDR_LIST, or else loopback]
    #[arg(long, value_name = "ADDRESS[:PORT]")]
    listen: Option<String>,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    plant: PlantFlags,
    #[command(flatten)]
    measure: MeasureFlags,
}

pub fn run(arguments: Arguments, registry: &Registry) -> Result<Outcome, Failure> {
    refuse_misuse(&arguments)?;
    if arguments.expand {
        let expansion = arguments.sources.read(Loader::expanding()).expansion();
        let text = expansion
            .map_err(|diagnostics| refuse(&Findings { diagnostics, lacks: Vec::new() }))?;
        return console::print(&text).map(|()| Outcome::Done);
    }
    let Some((measure, mut ioc)) = check(arguments, registry)? else { return Ok(Outcome::Done) };
    let plan = match ioc.duration() {
        Nanos::MAX => "The IOC runs until it is stopped.".to_owned(),
        _ => format!("The IOC makes {}.", counted(measure.loads.len() as u64, "run")),
    };
    let (exit, mut refusal) = (ioc.exit(), Ok(()));
    let outcome = measure.carry_out(&plan, None, |session, loads| match ioc.start() {
        Ok(()) => session.run_all(loads, &mut [Box::new(ioc)]),
        Err(failure) => {
            refusal = Err(failure);
            Ok(())
        }
    });
    refusal
        .and(outcome)
        .map(|outcome| if exit.is_failure() { Outcome::RequirementMissed } else { outcome })
}

pub fn prepare(arguments: Arguments, registry: &Registry) -> Result<Ready, Failure> {
    refuse_misuse(&arguments)?;
    let nothing = || Failure::bad_input("it is only checked", "leave out --check");
    let (measure, ioc) = check(arguments, registry)?.ok_or_else(nothing)?;
    Ok((measure, Box::new(ioc)))
}

/// `None` after `--check`.
fn check(arguments: Arguments, registry: &Registry) -> Result<Option<(Measure, Ioc)>, Failure> {
    let Arguments {
        skip_unsupported,
        check,
        verbose,
        scan,
        listen,
        sources,
        plant,
        measure: mut flags,
        ..
    } = arguments;
    let mut surroundings = Surroundings::new(registry);
    let panel = plant.read(&mut surroundings)?;
    panel.iter().try_for_each(|panel| control::check_servers(panel, &mut flags.serve))?;
    let loader = sources.read(Loader::default());
    let unusable = |error: Refused| Failure::bad_input(error.cause, error.fix);
    let mut config =
        ServerConfig::from_variables(&|name| loader.variable(name)).map_err(unusable)?;
    listen.iter().try_for_each(|address| config.listen_on(address)).map_err(unusable)?;
    let mut loaded =
        loader.finish(&mut surroundings, skip_unsupported).map_err(|found| refuse(&found))?;
    tell(&loaded.findings, "Left out, because tactum lacks these:");
    if loaded.records().len() == 0 {
        return Err(Failure::bad_input(
            format!("{}: there is no record that can be loaded", sources.names()),
            "check that it is the right file",
        ));
    }
    config.rules = loaded.rules.take();
    config.log = console::remark_on_channel_access;
    let mut notes = describe(&loaded, verbose);
    if check {
        return console::print(&(notes.join("\n") + "\n")).map(|()| None);
    }

    let mut measure = Measure::check(flags, "idle")?;
    let periods: Vec<_> = loaded.scanners().map(|(period, _)| period).collect();
    let in_loop = surroundings
        .dock
        .period()
        .and_then(|period| periods.iter().position(|it| *it == Some(period)));
    let main = panel.as_ref().map(|panel| &panel.plan().threads[0]).zip(in_loop);
    let mut threads = placing::place(&mut measure, &periods, &scan, main)?;
    for (note, thread) in notes.iter_mut().rev().zip(threads.iter().rev()) {
        *note += &format!(", on CPU {} at priority {}", thread.cpu, thread.options.priority);
    }
    (measure.notes, measure.memory) = (notes, loaded.memory());
    let control =
        panel.zip(in_loop).map(|(panel, at)| plant.job(panel, threads.remove(at), &mut measure));
    let control = control.transpose()?.map(|job| Box::new(job) as Box<dyn Job>);
    let json = measure.flags.output.json;
    Ok(Some((measure, Ioc::bind(loaded, config, threads, control, surroundings, json)?)))
}

fn refuse_misuse(arguments: &Arguments) -> Result<(), Failure> {
    let (cause, fix) = match &arguments.sources {
        sources if sources.is_empty() => {
            ("no database is named", "add -d FILE, or a start-up script")
        }
        sources if sources.has_idle_macros() => {
            ("the last -m has no file after it", "put -m before the -d that it is for")
        }
        _ if arguments.measure.run.cycle.is_some() => (
            "--cycle: an IOC takes its periods from the records",
            "write the period in their SCAN field",
        ),
        _ if arguments.measure.threads.clock.is_some_and(|clock| clock != Clock::Monotonic) => {
            ("--clock: scans and delays run on the monotonic clock", "leave it out")
        }
        _ => return Ok(()),
    };
    Err(Failure::bad_input(cause, fix))
}

fn tell(findings: &Findings, heading: &str) {
    let mut text = findings.diagnostics.to_string();
    if !text.is_empty() {
        text += "\n\n";
    }
    if !findings.lacks.is_empty() {
        text += &format!("{heading}\n");
        text.extend(findings.lacks.iter().map(|lack| format!("{lack}\n")));
    }
    let _ = std::io::stderr().write_all(text.as_bytes());
}

fn not_started(error: StartError) -> Failure {
    match error {
        StartError::Script(diagnostics) => refuse(&Findings { diagnostics, lacks: Vec::new() }),
        StartError::Machine(cause) => Failure::machine_cannot(cause, "raise this process's limits"),
    }
}

fn refuse(findings: &Findings) -> Failure {
    tell(findings, "tactum lacks these:");
    let fix = match findings.diagnostics.has_errors() {
        true => "correct the errors above",
        false => "add --skip-unsupported to load the rest",
    };
    Failure::bad_input("nothing was loaded", fix)
}

/// Ends with one line for each scanner.
fn describe(loaded: &Loaded, verbose: bool) -> Vec<String> {
    let listed =
        loaded.records().filter(|_| verbose).map(|(name, kind)| format!("{name} ({kind})"));
    let total = format!("Loaded {}.", counted(loaded.records().len() as u64, "record"));
    let scan = |(period, records): (Option<Nanos>, usize)| {
        format!("  {}: {}", scan_name(period), counted(records as u64, "record"))
    };
    listed.chain([total]).chain(loaded.scanners().map(scan)).collect()
}
