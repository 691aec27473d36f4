//! `tactum qualify PLAN.yaml`

use std::path::Path;

use tactum_config::{Source, file};
use tactum_control::Registry;
use tactum_core::units::counted;
use tactum_core::{CpuSet, Nanos, text};
use tactum_host::facts;
use tactum_host::load::Mix;
use tactum_host::machine::Machine;
use tactum_plans::plan::{Agenda, Plan};
use tactum_results::store::{self, OutDir, RESULT_NAME};
use tactum_rt::Wait;

use super::builtin;
use super::member::{self, Prepared};
use super::words::exactly;
use crate::cli::console::{self, Console};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::flags::CpuChoice;
use crate::cli::measure::{Measure, MeasureFlags};
use crate::cli::output::OutputFlags;
use crate::cli::timer::DEFAULT_CYCLE;

pub fn run(
    path: &Path,
    only: &[String],
    check: bool,
    mut flags: MeasureFlags,
    registry: &Registry,
) -> Result<Outcome, Failure> {
    let source = Source::read(path).map_err(Failure::in_files)?;
    let mut plan = Plan::read(&source).map_err(Failure::in_files)?;
    let overrides = apply(&flags, only, &mut plan)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut loads: Vec<Mix> = plan.steps().into_iter().map(|step| step.load).collect();
    loads.dedup();
    let unusable = |error| Failure::BadInput(format!("{}: {error}", path.display()));
    loads.iter().try_for_each(Mix::check).map_err(unusable)?;

    flags.run.trace = flags.run.trace.or(plan.trace);
    flags.threads.allow_deep_idle |= plan.allow_deep_idle;
    let mut measure = Measure { show_audit: true, loads, ..Measure::check(flags, "idle")? };
    let json = measure.flags.output.json;
    let prepared =
        plan.workloads.iter().map(|it| member::prepare(it, folder, &measure.flags, registry));
    let (prepared, read) = file::noting_reads(|| prepared.collect::<Result<Vec<_>, _>>());
    let (prepared, mut agenda) = (prepared?, plan.agenda(folder, &read, overrides));
    refuse_starving(&plan, &prepared)?;
    gather(&plan, &prepared, &mut measure);
    if check {
        return list(&plan, &agenda, &prepared, &measure.notes);
    }

    let out = take_folder(&measure.flags.output, &mut agenda, &prepared)?;
    let result = out.path().join(RESULT_NAME);
    let again = command_to_resume(&measure.flags.output, out.path());
    measure.folder = Some(out);
    let (steps, left) = (agenda.record.steps, agenda.steps.len());
    let resuming = (!agenda.record.resumed.is_empty()).then(|| {
        format!("Resuming, with {} of {} done. ", steps - left, counted(steps as u64, "step"))
    });
    let words = format!(
        "{}This takes about {}: {} on CPU {}.",
        resuming.unwrap_or_default(),
        total(&plan, &agenda),
        counted(left as u64, "step"),
        measure.threads.cpus
    );
    let mut jobs = Vec::from_iter(prepared.into_iter().map(|prepared| prepared.job));
    let outcome =
        measure.carry_out(&words, Some(steps), |session, _| plan.run(session, agenda, &mut jobs));
    if store::load(&result).is_ok_and(|result| result.unfinished) {
        Console::new(json).line(&format!("To resume: {again}"));
        // A script must not take half of an acceptance test for the whole.
        return outcome.map(|it| if plan.is_judged() { Outcome::RequirementMissed } else { it });
    }
    outcome
}

/// Puts the flags in the place of the plan's keys, and returns them as words.
fn apply(flags: &MeasureFlags, only: &[String], plan: &mut Plan) -> Result<Vec<String>, Failure> {
    let names = plan.workloads.iter().map(|member| vec![member.name.as_str(), member.kind.name()]);
    let chosen = super::chosen(only, &Vec::from_iter(names))?;
    plan.retain(&chosen);
    let mut words =
        Vec::from_iter((!only.is_empty()).then(|| format!("--only={}", only.join(","))));

    let (run, threads) = (&flags.run, &flags.threads);
    if !run.load.is_empty() {
        let loads = run.loads("")?;
        let alone = plan
            .workloads
            .iter_mut()
            .map(|member| &mut member.loads)
            .filter(|loads| !loads.is_empty());
        alone
            .chain(plan.together.iter_mut().map(|set| &mut set.loads))
            .for_each(|own| own.clone_from(&loads));
        words.extend(loads.iter().map(|load| format!("--load={load}")));
    }
    if let Some(duration) = run.duration {
        plan.workloads.iter_mut().for_each(|member| member.duration = duration);
        words.push(format!("--duration={}", exactly(duration)));
    }
    let cpu = threads.cpu.as_ref().map(|choice| match choice {
        CpuChoice::All => "all".into(),
        CpuChoice::These(cpus) => cpus.to_string(),
    });
    let given = [
        ("cycle", run.cycle.map(exactly)),
        ("budget", run.budget.map(exactly)),
        ("spike", run.spike.map(exactly)),
        ("cpu", cpu),
        ("priority", threads.priority.map(|priority| priority.to_string())),
        ("policy", threads.policy.map(|policy| policy.name().into())),
        ("wait", threads.wait.map(|wait| wait.name().into())),
        ("spin_budget", threads.spin_budget.map(|share| format!("{}%", share.0 * 100.0))),
        ("clock", threads.clock.map(|clock| clock.name().into())),
    ];
    for (key, value) in given.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        plan.workloads.iter_mut().for_each(|member| member.replace(key, &value));
        words.push(format!("--{}={value}", key.replace('_', "-")));
    }
    words.extend(run.trace.map(|on| format!("--trace={}", if on { "on" } else { "off" })));
    words.extend(threads.allow_deep_idle.then(|| "--allow-deep-idle".into()));
    Ok(words)
}

fn refuse_starving(plan: &Plan, prepared: &[Prepared]) -> Result<(), Failure> {
    for set in &plan.together {
        let spins =
            |index: &&usize| prepared[**index].job.outline().wait() == Some(Wait::Spin.name());
        for spinner in set.members.iter().filter(spins) {
            let cpus = &prepared[*spinner].cpus;
            let shares = |other: &&usize| {
                *other != spinner && prepared[**other].cpus.iter().any(|cpu| cpus.contains(cpu))
            };
            if let Some(other) = set.members.iter().find(shares) {
                let [spinner, other] = [spinner, other].map(|index| &plan.workloads[*index].name);
                let cause = format!("`{spinner}` spins, and would keep `{other}` from their CPU");
                let fix = "give each a `cpu` of its own, or use `wait: hybrid`";
                return Err(Failure::in_files(set.place.error(cause, fix)));
            }
        }
    }
    Ok(())
}

/// Makes `measure` ready for all of the workloads.
fn gather(plan: &Plan, prepared: &[Prepared], measure: &mut Measure) {
    let cpus: CpuSet = prepared.iter().flat_map(|prepared| prepared.cpus.iter()).collect();
    if plan.diagnose {
        let shortest = plan.workloads.iter().map(|member| member.duration).min();
        let first = prepared.iter().find_map(|prepared| prepared.cpus.iter().next_back());
        measure.threads.cpus = first.map_or(measure.threads.cpus.clone(), CpuSet::one);
        builtin::add_diagnosis(measure, DEFAULT_CYCLE, shortest.unwrap_or_default());
    }
    if !cpus.is_empty() {
        measure.threads.cpus = cpus;
    }
    measure.threads.budget = prepared.iter().filter_map(|prepared| prepared.budget).min();
    measure.memory.0 = prepared.iter().map(|prepared| prepared.memory.0).sum();
    for (member, prepared) in plan.workloads.iter().zip(prepared) {
        let warnings = prepared.warnings.iter();
        measure
            .notes
            .extend(warnings.map(|warning| format!("warning: {}: {warning}", member.name)));
    }
}

fn total(plan: &Plan, agenda: &Agenda) -> Nanos {
    agenda.steps.iter().map(|step| plan.duration(step)).sum()
}

fn list(
    plan: &Plan,
    agenda: &Agenda,
    prepared: &[Prepared],
    warnings: &[String],
) -> Result<Outcome, Failure> {
    let steps = agenda.steps.iter().map(|step| {
        let (names, duration) = (plan.names(step), plan.duration(step));
        format!("{:>4}  {names} for {duration} under {}", step.number, step.load)
    });
    let sum = format!(
        "{} of about {} in all.",
        counted(agenda.steps.len() as u64, "step"),
        total(plan, agenda)
    );
    let lines = steps.chain([sum]).chain(warnings.iter().cloned());
    console::print(&String::from_iter(lines.map(|line| format!("{}\n", text::printable(&line)))))?;
    match prepared.iter().filter(|prepared| prepared.cpus.is_empty()).count() {
        0 => Ok(Outcome::Done),
        count => Err(Failure::machine_cannot(
            format!("this machine cannot run {} of the plan", counted(count as u64, "workload")),
            "see the warnings above",
        )),
    }
}

/// Leaves in `agenda` what an unfinished result there lacks.
fn take_folder(
    flags: &OutputFlags,
    agenda: &mut Agenda,
    prepared: &[Prepared],
) -> Result<OutDir, Failure> {
    let has_result = |folder: &&Path| !flags.force && folder.join(RESULT_NAME).is_file();
    let Some(folder) = flags.out.as_deref().filter(has_result) else { return flags.folder() };
    let (out, machine) = (OutDir::create(Some(folder), true)?, Machine::live());
    let earlier = store::load(&folder.join(RESULT_NAME))?;
    let resumed = agenda.resume(earlier, &facts::name(&machine), &facts::gather(&machine));
    let far = prepared.iter().flat_map(|prepared| prepared.job.other_hosts());
    resumed.and_then(|()| agenda.expect_unchanged(far)).map_err(|why| {
        let fix = "choose another --out, or add --force to start again and replace it";
        Failure::bad_input(format!("{}: {why}", folder.display()), fix)
    })?;
    Ok(out)
}

fn command_to_resume(flags: &OutputFlags, folder: &Path) -> String {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let out = flags.out.is_none().then(|| ["--out".into(), folder.display().to_string()]);
    text::shell_line(&Vec::from_iter(
        words.filter(|word| word != "--force").chain(out.into_iter().flatten()),
    ))
}
