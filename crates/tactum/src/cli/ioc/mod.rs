//! `tactum ioc`

mod placing;
mod plant;
mod sources;

use std::io::Write;
use std::sync::Arc;

use clap::Args;
use tactum_control::Registry;
use tactum_core::Nanos;
use tactum_core::units::counted;
use tactum_epics::ca::{Listener, ServerConfig, SetupError};
use tactum_epics::db::{Findings, Loaded, Loader};
use tactum_rt::Length;
use tactum_sys::clock::Clock;
use tactum_workloads::Job;
use tactum_workloads::ioc::{self, IocJob, ScanThread, Surroundings};

use super::console::{self, Console};
use super::control;
use super::failure::{Failure, Outcome};
use super::measure::{Measure, MeasureFlags};
use placing::{ScanChoice, scan_name};
use plant::PlantFlags;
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
    let Arguments {
        skip_unsupported,
        check,
        expand,
        verbose,
        scan,
        listen,
        sources,
        plant,
        measure: mut flags,
    } = arguments;
    if expand {
        let expansion = sources.read(Loader::expanding()).expansion();
        let text = expansion
            .map_err(|diagnostics| refuse(&Findings { diagnostics, lacks: Vec::new() }))?;
        return console::print(&text).map(|()| Outcome::Done);
    }
    let mut surroundings = Surroundings::new(registry);
    let panel = plant.read(&mut surroundings)?;
    panel.iter().try_for_each(|panel| control::check_servers(panel, &mut flags.serve))?;
    let loader = sources.read(Loader::default());
    let unusable = |error: SetupError| Failure::bad_input(error.cause, error.fix);
    let mut config =
        ServerConfig::from_variables(&|name| loader.variable(name)).map_err(unusable)?;
    listen.iter().try_for_each(|address| config.listen_on(address)).map_err(unusable)?;
    let mut loaded =
        loader.finish(&mut surroundings, skip_unsupported).map_err(|found| refuse(&found))?;
    tell(&loaded.findings, "Left out, because tactum lacks these:");
    if loaded.records().len() == 0 {
        return Err(Failure::bad_input(
            "the files hold no record that can be loaded",
            "check that they are the right ones",
        ));
    }
    config.rules = loaded.rules.take();
    let mut notes = describe(&loaded, verbose);
    if check {
        return console::print(&(notes.join("\n") + "\n")).map(|()| Outcome::Done);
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
    let plan = match threads[0].timing.length {
        Length::Open => "The IOC runs until it is stopped.".to_owned(),
        _ => format!("The IOC makes {}.", counted(measure.loads.len() as u64, "run")),
    };
    let control =
        panel.zip(in_loop).map(|(panel, at)| plant.job(panel, threads.remove(at), &mut measure));
    let control = control.transpose()?.map(|job| Box::new(job) as Box<dyn Job>);
    serve(Ready { loaded, config, threads, control, surroundings }, measure, &plan)
}

/// An IOC that has passed every check.
struct Ready {
    loaded: Loaded,
    config: ServerConfig,
    /// For each scanner but the loop's.
    threads: Vec<ScanThread>,
    control: Option<Box<dyn Job>>,
    surroundings: Surroundings,
}

fn serve(ready: Ready, measure: Measure, plan: &str) -> Result<Outcome, Failure> {
    let Ready { loaded, config, threads, control, surroundings: Surroundings { dock, exit, .. } } =
        ready;
    let cannot = |error: SetupError| Failure::machine_cannot(error.cause, error.fix);
    let (client, listener) = (config.client.clone(), Listener::bind(config).map_err(cannot)?);
    let start = || {
        let moment = ioc::moment(Clock::Monotonic.now());
        let (database, scanners) = (dock.start(|wires| loaded.start(client, moment, wires)))
            .map_err(|cause| Failure::machine_cannot(cause, "raise this process's limits"))?;
        let events = database.events();
        Ok((listener.serve(Arc::new(database), events).map_err(cannot)?, scanners))
    };
    let (mut console, mut refusal) = (Console::new(measure.flags.output.json), Ok(()));
    // The threads of server and client start in here, where they stay off the real-time CPUs.
    let outcome = measure.carry_out(plan, None, |session, loads| match start() {
        Ok((server, scanners)) => {
            server.announcement().lines().for_each(|line| console.line(line));
            let mut job = IocJob::new(scanners.into_iter().zip(threads), Arc::clone(&exit.asked));
            job.control = control;
            session.run_all(loads, &mut [Box::new(job)])
        }
        Err(failure) => {
            refusal = Err(failure);
            Ok(())
        }
    });
    refusal
        .and(outcome)
        .map(|outcome| if exit.is_failure() { Outcome::RequirementMissed } else { outcome })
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
