//! `tactum tune`

mod prove;

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};
use tactum_core::text::printable;
use tactum_core::{CpuSet, Nanos};
use tactum_host::changes::Record;
use tactum_host::machine::Machine;
use tactum_host::tune::{self, Group, OWNER, Plan, PlanError, Request};
use tactum_results::store;

use super::changes::{self, Done};
use super::failure::{Failure, Outcome};
use super::flags::{self, CpuChoice};
use super::{audit, console};

#[derive(Args)]
#[command(after_help = "Without --apply or --revert it prints the plan and changes nothing.")]
pub struct Arguments {
    /// The CPUs to set aside: 3 or 2-5. At least one must be left over [default: those that are
    /// isolated, or else the last]
    #[arg(long, value_name = "LIST", value_parser = flags::cpu_choice)]
    cpu: Option<CpuChoice>,
    /// The network interface that carries the real-time traffic
    #[arg(short, long, value_name = "IFACE", value_parser = changes::interface_name)]
    interface: Option<String>,
    /// The priority of its interrupt and NAPI threads
    #[arg(long, value_name = "N", value_parser = flags::priority, default_value_t = 85)]
    irq_priority: u8,
    /// The worst lateness allowed. An idle state may take a tenth of it to leave [default: 100us]
    #[arg(long, value_name = "T", value_parser = flags::positive_time)]
    budget: Option<Nanos>,
    /// Plan only these groups of changes
    #[arg(long, value_name = "GROUP,…", value_delimiter = ',', value_parser = flags::one_of(Group::ALL, Group::name))]
    only: Vec<Group>,
    /// Leave these groups out
    #[arg(long, value_name = "GROUP,…", value_delimiter = ',', value_parser = flags::one_of(Group::ALL, Group::name), hide_possible_values = true)]
    skip: Vec<Group>,
    /// Carry out the plan, in place of any earlier one
    #[arg(long)]
    apply: bool,
    /// Restore everything that --apply changed
    #[arg(long, conflicts_with_all = ["apply", "prove", "unit", "only", "skip"])]
    revert: bool,
    /// Write a systemd unit that applies the plan at each boot
    #[arg(long, value_name = "FILE")]
    unit: Option<PathBuf>,
    /// Replace a unit or a result that is already there
    #[arg(long)]
    force: bool,
    /// The file that keeps the old values
    #[arg(long, value_name = "FILE", default_value = Record::DEFAULT_PATH)]
    state: PathBuf,
    /// Plan for a copy of another machine's /proc and /sys under this folder
    #[arg(long, value_name = "DIR", conflicts_with_all = ["apply", "revert", "prove"])]
    root: Option<PathBuf>,
    /// Print JSON, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    proof: prove::Flags,
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    if arguments.revert {
        let done = Done::revert(&arguments.state, |owner| owner == OWNER)?;
        let text = if arguments.json { format!("{:#}\n", done.to_json()) } else { done.to_text() };
        console::print(&text)?;
        return done.outcome();
    }
    let machine = audit::machine_at(arguments.root.as_deref())?;
    let request = arguments.request(&machine)?;
    let plan = Plan::derive(&machine, &request).map_err(|error| match error {
        PlanError::NoHousekeeping(_) if arguments.cpu.is_some() => {
            Failure::BadInput(error.to_string())
        }
        _ => Failure::MachineCannot(error.to_string()),
    })?;
    if arguments.proof.prove {
        return prove::run(&arguments, request, &plan);
    }
    let unit = arguments.write_unit(&request)?;
    if !arguments.json {
        console::print(&describe(&plan, &request))?;
    }
    let steps = plan.steps(&Group::ALL);
    let done = arguments.apply.then(|| Done::apply(&arguments.state, OWNER, &steps)).transpose()?;
    let ending = match &done {
        Some(done) => format!("{}`tactum tune --revert` or a reboot undoes it.", done.to_text()),
        None if plan.pending().next().is_none() => "There is nothing to change.".into(),
        None => "Nothing was changed. --apply carries this out, and --prove --apply keeps only \
                 what helps."
            .into(),
    };
    console::print(&match arguments.json {
        true => format!("{:#}\n", to_json(&plan, &request, done.as_ref())),
        false => format!("\n{ending}\n{}", unit.map(|said| said + "\n").unwrap_or_default()),
    })?;
    done.map_or(Ok(Outcome::Done), |done| done.outcome())
}

impl Arguments {
    fn request(&self, machine: &Machine) -> Result<Request, Failure> {
        let is_chosen = |group: &Group| self.only.is_empty() || self.only.contains(group);
        let chosen = Group::ALL.into_iter().filter(is_chosen);
        let groups: Vec<_> = chosen.filter(|group| !self.skip.contains(group)).collect();
        if groups.is_empty() {
            return Err(Failure::bad_input("--skip leaves no group to plan", "skip fewer"));
        }
        if let (Some(group), None) =
            (self.only.iter().find(|it| it.is_for_a_card()), &self.interface)
        {
            let cause = format!("the group {} is for a network card", group.name());
            return Err(Failure::bad_input(cause, "name it with --interface"));
        }
        let online = machine.online_cpus().unwrap_or_default();
        let cpus = match (&self.cpu, tune::isolated_cpus(machine).intersection(&online)) {
            (Some(CpuChoice::These(cpus)), _) => cpus.clone(),
            (Some(CpuChoice::All), _) => online,
            (None, isolated) if isolated.is_empty() => CpuSet::from_iter(online.iter().next_back()),
            (None, isolated) => isolated,
        };
        let (interface, irq_priority) = (self.interface.clone(), self.irq_priority);
        Ok(Request { cpus, interface, irq_priority, budget: self.budget, groups })
    }

    /// Returns what to tell the user, if a unit was asked for.
    fn write_unit(&self, request: &Request) -> Result<Option<String>, Failure> {
        let Some(path) = &self.unit else { return Ok(None) };
        let lost = |error| {
            Failure::machine_cannot(format!("cannot tell where files are: {error}"), "mount /proc")
        };
        let program = std::env::current_exe().map_err(lost)?;
        let state = std::path::absolute(&self.state).map_err(lost)?;
        let state = Some(state.as_path()).filter(|state| *state != Path::new(Record::DEFAULT_PATH));
        let text = tune::systemd_unit(&program, request, state);
        store::write_new(path, text.as_bytes(), self.force)?;
        let whole = std::path::absolute(path).map_err(lost)?;
        let said = format!("Unit written. To use it: systemctl enable {}", whole.display());
        Ok(Some(printable(&said).into_owned()))
    }
}

fn describe(plan: &Plan, Request { cpus, interface, .. }: &Request) -> String {
    let card = interface.as_ref().map(|name| format!(" and {name}")).unwrap_or_default();
    let others = &plan.housekeeping;
    let mut lines = vec![format!("Plan for CPU {cpus}{card}. Other work goes to CPU {others}.")];
    let labelled = |part: &tune::Part| {
        let mut step = part.pending.clone();
        step.title += &format!(" [{}]", part.group.name());
        step
    };
    lines.extend(changes::describe(&plan.pending().map(labelled).collect::<Vec<_>>()));
    let settled = plan.parts.iter().filter(|part| part.pending.changes.is_empty());
    let settled: Vec<_> = settled.map(|part| part.step.title.as_str()).collect();
    let mut paragraphs = Vec::new();
    if !settled.is_empty() {
        paragraphs.push(format!("Right already: {}.", settled.join("; ")));
    }
    paragraphs.extend(plan.notes.iter().map(|note| format!("Note: {note}")));
    lines.extend(paragraphs.into_iter().flat_map(|paragraph| [String::new(), paragraph]));
    if !plan.boot_parameters.is_empty() {
        lines.push(String::new());
        lines.push(
            "Boot parameters, which are yours to add; nohz_full only if a thread polls:".into(),
        );
        lines.push(format!("      {}", plan.boot_parameters.join(" ")));
    }
    // A value may hold tabs.
    lines.iter().map(|line| format!("{}\n", printable(&line.replace('\t', " ")))).collect()
}

fn to_json(plan: &Plan, request: &Request, done: Option<&Done>) -> Value {
    let step = |part: &tune::Part| {
        let mut shown = json!(part.pending.shown());
        shown["group"] = part.group.name().into();
        shown
    };
    json!({
        "cpus": request.cpus.to_string(),
        "housekeeping": plan.housekeeping.to_string(),
        "interface": request.interface,
        "steps": plan.pending().map(step).collect::<Vec<_>>(),
        "notes": plan.notes,
        "boot_parameters": plan.boot_parameters,
        "applied": done.map(Done::to_json),
    })
}
