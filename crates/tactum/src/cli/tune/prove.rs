//! `tactum tune --prove`

use std::path::PathBuf;

use clap::Args;
use tactum_core::Nanos;
use tactum_host::changes::Record;
use tactum_host::tune::{Group, OWNER, Plan, Request};
use tactum_plans::Proof;
use tactum_results::compare::Statistic::{self, Max, Mean, P50, P99, P999};
use tactum_rt::Wait;
use tactum_workloads::TimerJob;

use super::Arguments;
use crate::cli::console::{self, Console};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::flags::{self, CpuChoice, RunFlags, ThreadFlags};
use crate::cli::measure::{Measure, MeasureFlags};
use crate::cli::output::OutputFlags;
use crate::cli::timer::DEFAULT_CYCLE;

/// Sleep and speed show on an idle machine, isolation on a busy one.
const DEFAULT_LOADS: &str = "idle,all";
const DEFAULT_TRIAL: Nanos = Nanos::from_secs(1);
const DEFAULT_ROUNDS: u8 = 12;

#[derive(Args)]
#[command(next_help_heading = "Proof")]
#[group(id = "proof")]
pub struct Flags {
    /// With --apply: try one group at a time, keep only what helps, and write a report
    #[arg(long)]
    pub prove: bool,
    /// The period of the timer that is measured [default: 500us]
    #[arg(long, value_name = "T", value_parser = flags::cycle_time, requires = "prove")]
    cycle: Option<Nanos>,
    /// The length of one trial [default: 1s]
    #[arg(long, value_name = "T", value_parser = flags::positive_time, requires = "prove")]
    duration: Option<Nanos>,
    /// Pairs of trials for each group and load. More of them show smaller gains [default: 12]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=100), requires = "prove")]
    rounds: Option<u8>,
    /// The loads, as for `tactum latency` [default: idle,all]
    #[arg(long, value_name = "A,B+C", requires = "prove")]
    load: Vec<String>,
    /// The figure of the lateness that must improve [default: p99]
    #[arg(long, value_name = "FIGURE", value_parser = flags::one_of([Mean, P50, P99, P999, Max], Statistic::name), requires = "prove")]
    on: Option<Statistic>,
    /// How your program waits [default: sleep]
    #[arg(long, value_parser = flags::one_of(Wait::ALL, Wait::name), requires = "prove")]
    wait: Option<Wait>,
    /// Its real-time priority [default: 80]
    #[arg(long, value_name = "N", value_parser = flags::priority, requires = "prove")]
    priority: Option<u8>,
    /// Find the cause of each spike [default: on]
    #[arg(long, value_name = "on|off", value_parser = flags::on_or_off(), hide_possible_values = true, requires = "prove")]
    trace: Option<bool>,
    /// The folder for result.json and report.html [default: a new dated folder]
    #[arg(short, long, value_name = "DIR", requires = "prove")]
    out: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, request: Request, plan: &Plan) -> Result<Outcome, Failure> {
    let mut record = arguments.apply.then(|| untuned(arguments)).transpose()?;
    let (measure, proof) = prepare(arguments, &request, plan)?;
    let (loads, candidates) = (measure.loads.len(), proof.candidates());
    let names: Vec<_> = candidates.iter().map(|group| group.name()).collect();
    let outline = format!(
        "This takes at most {} and the time to start the loads. It tries on CPU {}: {}.",
        proof.duration(loads),
        request.cpus,
        if names.is_empty() {
            "nothing, as nothing is left to change".into()
        } else {
            names.join(", ")
        }
    );
    let Some(record) = &mut record else {
        let mut shown = super::to_json(plan, &request, None);
        shown["proof"] =
            serde_json::json!({ "groups": names, "longest_ns": proof.duration(loads).0 });
        let text = format!(
            "{}\n{outline}\nNothing was changed or measured. Add --apply to start.\n",
            super::describe(plan, &request)
        );
        console::print(&if arguments.json { format!("{shown:#}\n") } else { text })?;
        return Ok(Outcome::Done);
    };

    let (mut kept, mut proved) = (Vec::new(), Ok(()));
    let delivered = measure.carry_out(&outline, None, |session, loads| {
        proved = proof.run(session, loads, record).map(|groups| kept = groups);
        if proved.is_err() {
            session.abandon();
        }
        Ok(())
    });
    proved.map_err(|error| Failure::MachineCannot(error.to_string()))?;
    conclude(arguments, request, kept)?;
    delivered
}

/// A proof starts from the machine as it was, and must not throw away an earlier tuning.
fn untuned(arguments: &Arguments) -> Result<Record, Failure> {
    if let Some(unit) = arguments.unit.as_ref().filter(|unit| unit.exists() && !arguments.force) {
        let cause = format!("{} exists already", unit.display());
        return Err(Failure::bad_input(cause, "choose another name, or add --force to replace it"));
    }
    let record = Record::open(&arguments.state)?;
    if record.holds(OWNER) {
        let cause = "this machine is tuned already, so there is no \"before\" to measure";
        return Err(Failure::machine_cannot(cause, "run `tactum tune --revert` first"));
    }
    Ok(record)
}

fn prepare<'a>(
    arguments: &Arguments,
    request: &Request,
    plan: &'a Plan,
) -> Result<(Measure, Proof<'a>), Failure> {
    let Flags { cycle, duration, rounds, on, wait, priority, trace, .. } = arguments.proof;
    let flags = MeasureFlags {
        run: RunFlags {
            cycle,
            duration,
            trace,
            load: arguments.proof.load.clone(),
            ..RunFlags::default()
        },
        threads: ThreadFlags {
            cpu: Some(CpuChoice::These(request.cpus.clone())),
            priority,
            wait: wait.or(Some(Wait::Sleep)),
            // Or the measuring itself would do what the group `idle` is for.
            allow_deep_idle: true,
            ..ThreadFlags::default()
        },
        output: OutputFlags {
            out: arguments.proof.out.clone(),
            force: arguments.force,
            json: arguments.json,
        },
        serve: Default::default(),
    };
    let measure = Measure::check(flags, DEFAULT_LOADS)?;
    let cycle = cycle.unwrap_or(DEFAULT_CYCLE);
    let timing =
        measure.flags.threads.timing(cycle, measure.flags.run.length(cycle, DEFAULT_TRIAL)?);
    let job = TimerJob { threads: measure.threads.clone(), timing, work: None, judge_work: false };
    let rounds = rounds.unwrap_or(DEFAULT_ROUNDS).into();
    let proof = Proof { plan, job, statistic: on.unwrap_or(P99), rounds };
    match proof.fewest_rounds(measure.loads.len()) {
        fewest if rounds < fewest => Err(Failure::bad_input(
            format!("{rounds} rounds cannot tell a gain from noise among these groups and loads"),
            format!("give --rounds {fewest} or more"),
        )),
        _ => Ok((measure, proof)),
    }
}

fn conclude(arguments: &Arguments, request: Request, kept: Vec<Group>) -> Result<(), Failure> {
    let mut console = Console::new(arguments.json);
    if kept.is_empty() {
        let unit = if arguments.unit.is_some() { ", and no unit was written" } else { "" };
        console.line(&format!("The machine is as it was{unit}."));
        return Ok(());
    }
    let names = kept.iter().map(|group| group.name()).collect::<Vec<_>>().join(",");
    console.line(&format!("Applied until `tactum tune --revert` or a reboot: {names}."));
    let budget = request.budget.map(|time| format!(" --budget {}ns", time.0)).unwrap_or_default();
    let again = format!(
        "To apply it at boot: tactum tune --cpu {}{budget} --only {names} --unit FILE",
        request.cpus
    );
    console.line(&arguments.write_unit(&Request { groups: kept, ..request })?.unwrap_or(again));
    Ok(())
}
