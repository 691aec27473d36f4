use std::path::Path;

use proptest::prelude::*;
use tactum_config::Source;
use tactum_results::{Check, Host, ResultFile, Run, Series, Status, Verdict, Workload};

use super::{NotResumable, Plan};

const THREE: &str = "
loads: [idle, cpu]
workloads:
  a: { type: timer, budget: 1ms }
  b: { type: timer, loads: [disk] }
  c: { type: rpc, loads: [] }
together: [c, a, b]
";

fn plan(text: &str) -> Plan {
    Plan::read(&Source::new("plan.yaml", text)).unwrap_or_else(|found| panic!("{found}"))
}

fn steps(plan: &Plan) -> Vec<String> {
    plan.steps().iter().map(|step| format!("{} {}", step.load, plan.names(step))).collect()
}

#[test]
fn each_load_starts_once_and_a_set_also_runs_without_each_member() {
    let expected = [
        "idle a",
        "idle b+c",
        "idle a+c",
        "idle a+b",
        "idle a+b+c",
        "cpu a",
        "cpu a+b+c",
        "disk b",
    ];
    assert_eq!(steps(&plan(THREE)), expected);
    let pair = plan("loads: idle\nworkloads: { timer: , rpc: }\ntogether: [[timer, rpc]]");
    assert_eq!(steps(&pair), ["idle timer", "idle rpc", "idle timer+rpc"]);
    let bare = THREE.replace("[c, a, b]", "{ workloads: [a, c], loads: all, costs: no }");
    assert_eq!(steps(&plan(&bare)), ["idle a", "cpu a", "disk b", "all a+c"]);
}

#[test]
fn choosing_workloads_keeps_what_is_left_of_their_sets() {
    let chosen = |chosen: [bool; 3]| {
        let mut plan = plan(THREE);
        plan.retain(&chosen);
        steps(&plan)
    };
    assert_eq!(chosen([true, false, true]), ["idle a", "idle c", "idle a+c", "cpu a", "cpu a+c"]);
    assert_eq!(chosen([false, false, true]), ["idle c", "cpu c"]);
}

#[test]
fn the_plans_settings_yield_to_a_workloads_and_its_cycle_to_a_files() {
    let plan = plan(
        "cycle: 2ms\ncpu: [0, 2]\nworkloads:\n  timer: { cpu: 1 }\n  control: { file: loop.yaml }",
    );
    let value = |member: usize, key| Some(plan.workloads[member].setting(key)?.values.concat());
    assert_eq!([value(0, "cycle"), value(0, "cpu")], [Some("2ms".into()), Some("1".into())]);
    assert_eq!([value(1, "cycle"), value(1, "cpu")], [None, Some("0,2".into())]);
}

#[test]
fn a_mistake_is_named_with_its_place_and_fix() {
    for (text, expected) in [
        ("just prose", "plan.yaml: error: is not a plan"),
        ("format: 2\nnovel: 1", "plan.yaml:1:9: error: the plan has format 2"),
        ("workloads: {}", "from 1 to 64 workloads"),
        ("workloads: { a: { cycle: 1ms } }", "1:14: error: `a` lacks `type`"),
        ("workloads: { a b: { type: timer } }", "cannot name a workload"),
        ("workloads: { a: { type: timmer } }", "did you mean `timer`?"),
        ("workloads: { control: { arm: true } }", "unknown key `arm`"),
        ("workloads: { rpc: { far: b, far_flag: [--arm] } }", "cannot give --arm"),
        ("workloads: { timer: { budgit: 1ms } }", "did you mean `budget`?"),
        ("workloads: { timer: { duration: 10 } }", "1:33: error: `duration`"),
        ("workloads: { timer: { loads: [cpu, cpuu] } }", "1:36: error: load `cpuu`"),
        ("workloads: { timer: { loads: [cpu, cpu] } }", "listed twice"),
        ("workloads: { timer: { loads: [] } }", "would never run"),
        ("workloads: { timer: { require: { latenes.p99: 1ms } } }", "mean `lateness.p99`?"),
        ("workloads: { timer: { require: { missed: few } } }", "a count or a share"),
        ("workloads: { timer: { require: { wakeup: 1s, wakeup.max: 2s } } }", "the same figure"),
        ("require: { pres_lost: 0 }\nworkloads: { timer: }", "type timer has lateness, wakeup"),
        ("workloads: { timer: , rpc: }\ntogether: [timer, rcp]", "no workload is named `rcp`"),
        ("workloads: { timer: , rpc: }\ntogether: [timer, timer]", "fewer than two"),
        ("workloads: { timer: { duration: 1s }, rpc: }\ntogether: [timer, rpc]", "same `duration`"),
    ] {
        let found = Plan::read(&Source::new("plan.yaml", text)).err().expect(text).to_string();
        assert!(found.contains(expected) && found.contains("\nfix: "), "{text}:\n{found}");
    }
}

fn run(name: &str, role: &str, p99_ns: i64, counters: &[(&str, i64)]) -> Run {
    let series =
        Series { count: 990, p99_ns: Some(p99_ns), max_ns: Some(2 * p99_ns), ..Series::default() };
    Run {
        workload: Workload::Tsn,
        name: Some(name.into()),
        role: Some(role.into()),
        realtime: Some(true),
        cycles: 990,
        missed: Some(10),
        cpu_percent: Some(20.5),
        series: [("lateness".into(), series.clone()), ("Rtc.rtt".into(), series)].into(),
        counters: counters.iter().map(|(name, count)| (name.to_string(), *count)).collect(),
        ..Run::default()
    }
}

/// The names of the checks that fail, after `change` to the reference.
fn failures(require: &str, change: impl Fn(&mut Run)) -> Vec<String> {
    let counters = [("sent", 2000), ("received", 1996), ("lost", 4), ("Rtc.received", 1996)];
    let mut runs = [run("tsn", "reference", 1_000, &counters), run("tsn", "mirror", 900_000, &[])];
    change(&mut runs[0]);
    plan(&format!("workloads: {{ tsn: {{ require: {{ {require} }} }} }}")).judge(&mut runs);
    let failed = runs.into_iter().flat_map(|run| run.checks).filter(|check| !check.passed);
    failed.map(|check| check.name).collect()
}

#[test]
fn each_kind_of_requirement_holds_at_its_limit_and_fails_beyond() {
    let held =
        "lateness: 2us, rtt.p99: 1us, missed: 1%, lost: 0.2%, cpu_load: 20.5%, realtime: yes";
    assert_eq!(failures(held, |_| {}), [""; 0]);
    let missed = "lateness: 1999ns, rtt.p99: 999ns, missed: 0.9%, lost: 3, cpu_load: 20.4%";
    assert_eq!(
        failures(missed, |_| {}),
        ["worst lateness", "rtt p99", "missed", "lost", "CPU load"]
    );
    assert_eq!(failures(held, |run| run.realtime = Some(false)), ["threads not in real time"]);
    assert_eq!(
        failures(missed, |run| run.status = Status::Interrupted),
        ["worst lateness", "lost"]
    );
}

#[test]
fn what_was_not_tested_does_not_pass() {
    assert_eq!(failures("TsnHigh.rtt: 1s", |_| {}), ["worst TsnHigh.rtt"]);
    assert_eq!(failures("rtt: 1s", |run| run.set_counter("TsnLow.received", 0)), ["worst rtt"]);
    assert_eq!(failures("lost: 9", |run| run.set_counter("received", 0)), ["silent peers"]);
    assert_eq!(failures("lost: 9", |run| run.status = Status::Skipped), ["skipped runs"]);
    let fail = |run: &mut Run| {
        run.load_work
            .push(tactum_results::LoadWork { problem: Some("gone".into()), ..Default::default() });
    };
    assert_eq!(failures("lost: 9", fail), ["failed loads"]);
    let rest = |run: &mut Run| run.load_work.push(tactum_results::LoadWork::default());
    assert_eq!(failures("lost: 9", rest), ["failed loads"]);
    assert_eq!(
        failures("lateness: 1s", |run| run.role = Some("mirror".into())),
        ["worst lateness"]
    );

    let mut skipped = [Run { name: Some("rpc".into()), status: Status::Skipped, ..Run::default() }];
    plan("workloads: { timer: , rpc: }").judge(&mut skipped);
    assert!(skipped[0].checks.is_empty());
    plan("workloads: { timer: { work: 1us }, rpc: }").judge(&mut skipped);
    assert!(!skipped[0].checks[0].passed);
}

#[test]
fn a_stated_limit_takes_the_place_of_the_commands_own() {
    let lose = |run: &mut Run| run.checks.push(Check::at_most("lost events", 0, Some(4), "events"));
    assert_eq!(failures("lost: 4", lose), [""; 0]);
    assert_eq!(failures("lateness: 1s", lose), ["lost events"]);
}

/// Of `THREE`: step 1 complete, step 2 skipped, and step 3 interrupted.
fn interrupted(passed: bool) -> ResultFile {
    let run = |step: u8, status, passed| Run {
        id: format!("a-{step}"),
        group: Some(format!("step-{step}")),
        status,
        checks: vec![Check { passed, ..Check::default() }],
        ..Run::default()
    };
    ResultFile {
        unfinished: true,
        plan: Some(plan(THREE).agenda(Path::new(""), &[], Vec::new()).record),
        hosts: [("here".into(), Host::default())].into(),
        runs: vec![
            run(1, Status::Complete, true),
            run(2, Status::Skipped, false),
            run(3, Status::Interrupted, passed),
        ],
        ..ResultFile::default()
    }
}

#[test]
fn resuming_repeats_what_is_not_complete_and_forgets_no_miss() {
    for (passed, kept) in [(true, &["a-1"][..]), (false, &["a-1", "a-3-attempt-1"])] {
        let mut agenda = plan(THREE).agenda(Path::new(""), &[], Vec::new());
        agenda.resume(interrupted(passed), "here", &Host::default()).unwrap();
        assert_eq!(
            Vec::from_iter(agenda.steps.iter().map(|step| step.number)),
            [2, 3, 4, 5, 6, 7, 8]
        );
        let mut earlier = agenda.earlier.unwrap();
        assert_eq!(Vec::from_iter(earlier.runs.iter().map(|run| &run.id)), kept);
        earlier.conclude();
        assert_eq!(earlier.verdict == Verdict::Fail, !passed);
    }
}

#[test]
fn a_lost_far_end_excuses_only_its_own_workload() {
    let mut earlier = interrupted(false);
    let checks = vec![Check::at_most(crate::far::LOST_CHECK, 0, Some(1), "ends")];
    let lost = Run { id: "c-3".into(), name: Some("c".into()), checks, ..earlier.runs[2].clone() };
    earlier.runs.push(lost);
    let mut agenda = plan(THREE).agenda(Path::new(""), &[], Vec::new());
    agenda.resume(earlier, "here", &Host::default()).unwrap();
    let kept = agenda.earlier.unwrap().runs.into_iter().map(|run| run.id);
    assert_eq!(Vec::from_iter(kept), ["a-1", "a-3-attempt-1"]);
}

#[test]
fn only_the_same_plan_on_the_same_machine_resumes() {
    let refusal = |text: &str, overrides: &[&str], earlier, name, host: &Host| {
        let overrides = overrides.iter().map(|word| word.to_string()).collect();
        plan(text).agenda(Path::new(""), &[], overrides).resume(earlier, name, host).unwrap_err()
    };
    let (same, changed) = (Host::default(), |what: &str| NotResumable::Changed(what.into()));
    let booted = Host { kernel: Some("6.12".into()), ..Host::default() };
    let earlier = || interrupted(true);
    assert_eq!(
        refusal(&THREE.replace("1ms", "2ms"), &[], earlier(), "here", &same),
        changed("the plan")
    );
    assert_eq!(refusal(THREE, &["--cpu=2"], earlier(), "here", &same), changed("the command line"));
    assert_eq!(refusal(THREE, &[], earlier(), "there", &same), changed("the host's name"));
    assert_eq!(refusal(THREE, &[], earlier(), "here", &booted), changed("the host (Kernel)"));
    let mut of_another = earlier();
    of_another.plan.as_mut().unwrap().user_id = Some(u32::MAX);
    assert_eq!(refusal(THREE, &[], of_another, "here", &same), changed("the user who runs it"));
    let finished = ResultFile { unfinished: false, ..earlier() };
    assert_eq!(refusal(THREE, &[], finished, "here", &same), NotResumable::Finished);
    assert_eq!(refusal(THREE, &[], ResultFile::default(), "here", &same), NotResumable::NoPlan);
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(1000))]

    #[test]
    fn a_damaged_plan_is_refused_or_has_steps(at in 0..THREE.len(), cut in 0..12_usize, put in "[a-c0-9 :,{}\\[\\]\n%.-]{0,6}") {
        let text = format!("{}{put}{}", &THREE[..at], &THREE[(at + cut).min(THREE.len())..]);
        match Plan::read(&Source::new("plan.yaml", &text)) {
            Ok(plan) => prop_assert!(!plan.steps().is_empty()),
            Err(found) => prop_assert!(found.to_string().starts_with("plan.yaml")),
        }
    }
}
