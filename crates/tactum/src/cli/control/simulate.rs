//! `tactum run --simulate` and `--replay`

use std::path::Path;
use std::sync::Arc;

use tactum_control::runtime::{Panel, RecordTo, Replay};
use tactum_core::Nanos;
use tactum_core::units::counted;
use tactum_host::facts;
use tactum_host::machine::Machine;
use tactum_results::store::{self, OutDir};
use tactum_results::{FORMAT, ResultFile, Run, Status};
use tactum_rt::Length;
use tactum_workloads::control::Simulation;

use crate::cli::console::{self, Console};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::measure::MeasureFlags;

const USUAL_LENGTH: Nanos = Nanos::from_secs(10);
const EVENTS_SHOWN: usize = 50;

pub fn run(
    panel: Arc<Panel>,
    flags: &MeasureFlags,
    replay: Option<&Path>,
    record: Option<RecordTo>,
    notes: &[String],
) -> Result<Outcome, Failure> {
    let plan = panel.plan();
    let replay =
        replay.map(|path| Replay::open(&panel, path)).transpose().map_err(Failure::in_files)?;
    let has_length = flags.run.duration.is_some() || flags.run.cycles.is_some();
    let length = match !has_length && (replay.is_some() || plan.ends_by_itself()) {
        true => Length::Open,
        false => flags.run.length(plan.threads[0].period, USUAL_LENGTH)?,
    };
    // Nothing is measured, so there is a result folder only if one is asked for.
    let out = flags.output.out.is_some().then(|| flags.output.folder()).transpose()?;
    let mut console = Console::new(flags.output.json);
    notes.iter().for_each(|note| console.line(note));
    if let Some(Replay { warnings, .. }) = replay.as_ref().filter(|it| !it.warnings.is_empty()) {
        eprintln!("{warnings}");
    }
    for (name, _) in plan.devices().filter(|(_, simulated)| !simulated && replay.is_none()) {
        console.line(&format!(
            "warning: {name} is real, so it is left alone and supplies nothing valid"
        ));
    }

    let began = std::time::Instant::now();
    let simulation =
        Simulation { panel, length, record, replay, interrupt: super::run::interrupt()? };
    let run = simulation.run().map_err(|problem| Failure::BadInput(problem.to_string()))?;
    for event in run.events.iter().take(EVENTS_SHOWN) {
        console.line(&format!("{:9.3} s  {}", Nanos(event.at_ns).as_secs_f64(), event.text));
    }
    if let Some(more) = run.events.len().checked_sub(EVENTS_SHOWN).filter(|more| *more > 0) {
        console.line(&format!("… and {more} or more further events"));
    }
    let (cycles, time) = (counted(run.cycles, "cycle"), Nanos(run.duration_ns.unwrap_or(0)));
    console.line(&format!("Simulated {cycles}, or {time}, in {}.", Nanos::from(began.elapsed())));
    deliver(run, flags.output.json, out, &mut console)
}

fn deliver(
    run: Run,
    json: bool,
    out: Option<OutDir>,
    console: &mut Console,
) -> Result<Outcome, Failure> {
    let (machine, lost) = (Machine::live(), run.limitations.first().cloned());
    let host = facts::name(&machine);
    let mut result = ResultFile {
        format: FORMAT,
        producer: Some(concat!("tactum ", env!("CARGO_PKG_VERSION")).into()),
        command: std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect(),
        started: run.started.clone(),
        unfinished: run.status == Status::Interrupted,
        hosts: [(host.clone(), facts::gather(&machine))].into(),
        runs: vec![Run { host, ..run }],
        ..ResultFile::default()
    };
    result.conclude();
    if json {
        console::print(&store::to_json(&result))?;
    }
    if let Some(out) = out {
        let report = tactum_report::html(std::slice::from_ref(&result));
        let written = out
            .write(store::REPORT_NAME, report.as_bytes())
            .and_then(|_| out.write_result(&result));
        let path = written.map_err(|error| {
            Failure::machine_cannot(
                format!("cannot write to {}: {error}", out.path().display()),
                "make room there",
            )
        })?;
        console.line(&format!("Result: {}", path.display()));
    }
    // The recording is what a simulation is for.
    lost.map_or(Ok(result.verdict.into()), |it| Err(Failure::machine_cannot(it.cause, it.fix)))
}
