//! `qualify`, which sets its workloads up and takes them down again many times.

use std::fs;

use serde_json::Value;
use tactum_testkit::workspace;

use super::QUIET;
use super::lab::{Lab, soak};
use super::program::Program;
use crate::support::{list, number};

const CYCLE_AND_DURATION: &str = "--cycle 100ms --duration 10s";
const PLAN: &str = "loads: idle
workloads:
  timer:
  traffic: { type: tsn, file: starter-reference.yaml, cycle: 100ms }
  bus: { type: powerlink, nodes: 2 }
  db: { type: ioc, file: tank.db, macros: 'P=plan:,PERIOD=100ms' }
  rpc:
  events:
together:
";

/// So many that it is ended before its last, which take `seconds` each.
fn loads(lab: &Lab, seconds: u64, load: fn(u64) -> String) -> Vec<String> {
    (0..(lab.length.as_secs() + 240) / seconds).map(load).collect()
}

fn disturb(lab: &Lab, program: &mut Program, sampled: &str) {
    lab.repeat(|outage| {
        program.stop_for(outage);
        program.outlast_full_disk();
        lab.lose_link("lo", outage / 4);
        program.stop_for(outage);
        program.sample_in_step(sampled);
    });
    program.assert_flat();
}

fn assert_timers_count_every_deadline(runs: &[Value]) {
    let is_whole = |run: &&Value| run["workload"] == "timer" && run["status"] == "complete";
    let deadlines = |run: &Value| number(&run["cycles"]) + number(&run["missed"]);
    let counted: Vec<_> = runs.iter().filter(is_whole).map(deadlines).collect();
    println!("{} runs, of which {} are whole ones of the timer", runs.len(), counted.len());
    assert!(!counted.is_empty() && counted.iter().all(|count| *count == 100), "{counted:?}");
}

#[test]
#[ignore = "takes ten minutes"]
fn the_default() {
    soak(|lab| {
        let loads = loads(lab, 60, |_| "idle".into()).join(",");
        let arguments = format!("qualify {CYCLE_AND_DURATION} --load {loads} {QUIET}");
        let mut program = Program::measuring(lab, "qualify", &arguments);
        disturb(lab, &mut program, "timer");
        assert_timers_count_every_deadline(&program.conclude());
        program.assert_leaves_nothing();
    });
}

#[test]
#[ignore = "takes ten minutes"]
fn a_plan_whose_workloads_run_together() {
    soak(|lab| {
        for file in ["tsn/starter-reference.yaml", "epics/tank.db"] {
            let file = workspace().join("examples").join(file);
            fs::copy(&file, file.file_name().unwrap()).unwrap();
        }
        let mut plan = PLAN.to_owned();
        // A plan takes each load only once, and up to 64 in one list.
        for some in loads(lab, 10, |number| format!("cmd:sleep 1h {number}s")).chunks(64) {
            let all = "timer, traffic, bus, db, rpc, events";
            plan += &format!("  - {{ workloads: [{all}], costs: false, loads: {some:?} }}\n");
        }
        fs::write("plan.yaml", plan).unwrap();
        let command = lab.command(&format!("qualify plan.yaml {CYCLE_AND_DURATION} {QUIET}"));
        let mut program = Program::measuring_by(lab, "plan", command);
        disturb(lab, &mut program, "timer+traffic");

        program.kill();
        lab.assert_nothing_is_left();
        let before = program.readable_result();
        program.start_again();
        program.await_words("Resuming");
        let runs = program.conclude();
        assert_eq!(list(&program.stored()["plan"]["resumed"]).len(), 1);
        let step = &list(&before["runs"]).last().unwrap()["group"];
        let kept: Vec<_> =
            list(&before["runs"]).iter().filter(|run| run["group"] != *step).collect();
        assert!(runs.iter().take(kept.len()).eq(kept), "finished runs have changed");
        assert_timers_count_every_deadline(&runs);
        program.assert_leaves_nothing();
    });
}
