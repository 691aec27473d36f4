//! `tactum run`

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use tactum_control::file::Loop;
use tactum_control::record::Format;
use tactum_control::runtime::{Panel, RecordTo};
use tactum_control::{Registry, describe};
use tactum_core::units::counted;
use tactum_rt::Length;
use tactum_sys::signal::Interrupt;
use tactum_workloads::control::{ControlJob, operate};

use super::{check_servers, simulate};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::flags::{self, CpuChoice};
use crate::cli::measure::{Measure, MeasureFlags, Ready};

/// Of what `check` prints.
const SUMMARY_LINES: usize = 40;

#[derive(Args)]
#[command(
    after_help = "It runs until it is stopped. --cycle and --priority replace those of the main \
    thread, and --cpu gives its CPUs to the threads in turn. Exit status 1 also means that a fault \
    was latched at the end.\n\nThis is not a functional-safety system."
)]
pub struct Arguments {
    /// The loop file
    #[arg(value_name = "LOOP.yaml")]
    file: PathBuf,
    /// Let the loop drive real outputs. Until then they hold their safe values
    #[arg(long, conflicts_with_all = ["simulate", "replay"])]
    arm: bool,
    /// Run in virtual time, as fast as possible and the same each time. No real device is touched
    /// [default length: 10s]
    #[arg(long, conflicts_with_all = ["load", "budget", "http", "epics"])]
    simulate: bool,
    /// Simulate with the inputs, parameters and states of a recording, in place of all devices
    #[arg(long, value_name = "FILE", conflicts_with_all = ["load", "budget", "http", "epics"])]
    replay: Option<PathBuf>,
    /// Write the signals to a .csv or .arrow file, a row each cycle
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Start with the parameters in this file, and save every change there
    #[arg(long, value_name = "FILE")]
    parameters: Option<PathBuf>,
    /// Where `tactum loop` reaches it [default: in this user's runtime folder]
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    #[command(flatten)]
    measure: MeasureFlags,
}

pub fn run(mut arguments: Arguments, registry: &Registry) -> Result<Outcome, Failure> {
    let record = record_to(&arguments)?;
    let (panel, notes) = load(&mut arguments, registry)?;
    if arguments.simulate || arguments.replay.is_some() {
        return simulate::run(
            panel,
            &arguments.measure,
            arguments.replay.as_deref(),
            record,
            &notes,
        );
    }
    let (measure, job) = job(arguments, panel, notes, record)?;
    if job.timing.length != Length::Open {
        return measure.run_all(vec![Box::new(job)]);
    }
    let (name, cpus) = (&job.panel.plan().name, &measure.threads.cpus);
    let words = format!("{name} runs on CPU {cpus} until it is stopped.");
    measure
        .carry_out(&words, Some(1), |session, loads| session.run_all(loads, &mut [Box::new(job)]))
}

/// Without the socket, through which it could be armed.
pub fn prepare(mut arguments: Arguments, registry: &Registry) -> Result<Ready, Failure> {
    let (panel, notes) = load(&mut arguments, registry)?;
    let (measure, job) = job(arguments, panel, notes, None)?;
    Ok((measure, Box::new(ControlJob { socket: None, ..job })))
}

/// The loop, and the lines that describe it.
fn load(
    arguments: &mut Arguments,
    registry: &Registry,
) -> Result<(Arc<Panel>, Vec<String>), Failure> {
    let Arguments { file, arm, simulate, replay, parameters, measure: flags, .. } = arguments;
    let simulated = *simulate || replay.is_some();
    let plan = Loop::load(file, registry, flags.run.cycle).map_err(Failure::in_files)?;
    let mut panel = Panel::new(plan, *arm, simulated);
    check_servers(&panel, &mut flags.serve)?;
    let mut notes = describe::summary(panel.plan());
    if notes.len() > SUMMARY_LINES {
        notes.splice(SUMMARY_LINES.., ["… `tactum check` prints all of it.".into()]);
    }
    if let Some(path) = parameters {
        let restored = panel.restore(path, !simulated).map_err(Failure::in_files)?;
        notes.push(format!(
            "{} restored from {}.",
            counted(restored as u64, "parameter"),
            path.display()
        ));
    }
    Ok((Arc::new(panel), notes))
}

fn job(
    arguments: Arguments,
    panel: Arc<Panel>,
    mut notes: Vec<String>,
    record: Option<RecordTo>,
) -> Result<(Measure, ControlJob), Failure> {
    let Arguments { arm, socket, measure: mut flags, .. } = arguments;
    let plan = panel.plan();
    let cpus = place(plan, &flags)?;
    flags.threads.cpu = Some(CpuChoice::These(cpus.iter().copied().collect()));
    let mut measure = Measure::check(flags, "idle")?;
    if record.is_some() && measure.loads.len() > 1 {
        return Err(Failure::bad_input(
            "--record takes one run, but there are several loads",
            "give one --load",
        ));
    }
    let (main, thread_flags) = (&plan.threads[0], &measure.flags.threads);
    let timing = thread_flags.timing(main.period, measure.length_or_open(main.period)?);
    measure.threads.priority =
        thread_flags.priority.or(main.priority).unwrap_or(measure.threads.priority);
    if plan.has_real_outputs() && !arm {
        notes.push("The outputs hold their safe values until --arm or `tactum loop arm`.".into());
    }
    panel.prepare_devices();
    let job = ControlJob {
        cpus,
        wait: thread_flags.wait,
        record,
        socket: Some(socket.unwrap_or_else(|| operate::usual_socket(&plan.name))),
        interrupt: interrupt()?,
        ..ControlJob::new(Arc::clone(&panel), measure.threads.clone(), timing)
    };
    measure.notes = notes;
    measure.live = Some(panel.clone());
    Ok((measure, job))
}

pub fn interrupt() -> Result<Interrupt, Failure> {
    Interrupt::from_signals().map_err(|error| {
        Failure::machine_cannot(
            format!("cannot catch Ctrl-C: {error}"),
            "allow sigaction in the sandbox",
        )
    })
}

/// Refuses now what would otherwise fail once the run has begun.
fn record_to(arguments: &Arguments) -> Result<Option<RecordTo>, Failure> {
    let Some(path) = &arguments.record else { return Ok(None) };
    Format::of(path).map_err(|error| Failure::BadInput(error.to_string()))?;
    let (shown, replace) = (path.display(), arguments.measure.output.force);
    let is_same = |other: &PathBuf| {
        other.canonicalize().is_ok_and(|it| path.canonicalize().is_ok_and(|own| own == it))
    };
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let (cause, fix) = if arguments.replay.as_ref().is_some_and(is_same) {
        (format!("{shown} is the recording that is replayed"), "record to another file")
    } else if !replace && path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
        (format!("{shown} is already there"), "name another file, or add --force to replace it")
    } else if path.is_dir() || folder.is_some_and(|folder| !folder.is_dir()) {
        (format!("cannot record to {shown}"), "name a file in a folder that exists")
    } else {
        return Ok(Some(RecordTo { path: path.clone(), replace }));
    };
    Err(Failure::bad_input(cause, fix))
}

/// The CPU of each thread: from --cpu, else from the file, else the main thread's.
fn place(plan: &Loop, flags: &MeasureFlags) -> Result<Vec<usize>, Failure> {
    let machine = flags::discover_cpus()?;
    let chosen: Vec<_> = flags::choose_cpus(flags.threads.cpu.as_ref(), &machine)?.iter().collect();
    if flags.threads.cpu.is_some() {
        return Ok(chosen.into_iter().cycle().take(plan.threads.len()).collect());
    }
    let mut cpus: Vec<usize> = Vec::new();
    for thread in &plan.threads {
        cpus.push(match &thread.cpu {
            Some((cpu, place)) if !machine.permitted.contains(*cpu) => {
                let cause = format!("{place}: CPU {cpu} does not exist, is offline, or is outside this process's cpuset");
                return Err(Failure::machine_cannot(cause, format!("choose from {}", machine.permitted)));
            }
            Some((cpu, _)) => *cpu,
            None => *cpus.first().unwrap_or(&chosen[0]),
        });
    }
    Ok(cpus)
}
