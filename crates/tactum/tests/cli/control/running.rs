//! A loop with a real output, which is a file here, and what can befall it.

use tactum_testkit::eventually;

use crate::support::{Place, Running, number, processes_in};

const LOOP: &str = "cycle: 2ms
hang_timeout: 1500ms
devices:
  out: { type: sysfs, path: out, input: { from: level, scale: 10 }, safe: 7 }
blocks:
  level: { type: constant, value: 5 }
faults:
  high: level > 9
";

fn start(place: &Place, flags: &str) -> Running {
    place.write("loop.yaml", LOOP);
    place.write("out", "");
    let running = place
        .start(&format!("run loop.yaml --wait sleep --trace off --out result --force {flags}"));
    eventually("the loop answers", || place.run("loop get level").stdout.contains("level  "));
    running
}

fn await_output(place: &Place, expected: &str) {
    eventually(&format!("the output is {expected}"), || {
        place.read("out").lines().next() == Some(expected)
    });
}

#[test]
fn an_operator_arms_tunes_and_acknowledges_and_a_restart_keeps_the_tuning() {
    let place = Place::new();
    let mut running = start(&place, "--parameters tuned.yaml");
    await_output(&place, "7");
    place.run("loop arm").expect_status(0);
    await_output(&place, "50");
    assert!(place.run("loop set level.value=inf").expect_status(2).stderr.contains("finite"));
    assert!(place.run("loop get levle").expect_status(2).stderr.contains("did you mean `level`?"));
    place.run("loop set level.value=10").expect_status(0);
    await_output(&place, "7");
    assert!(place.run("loop status").expect_status(1).stdout.contains("FAULT: high: level > 9"));
    place.run("loop set level.value=6").expect_status(0);
    place.run("loop arm").expect_status(2);
    assert_eq!(place.run("loop acknowledge --json").expect_status(0).json()["armed"], false);
    place.run("loop arm").expect_status(0);
    await_output(&place, "60");
    running.signal("TERM");
    running.finish().expect_status(0);
    assert_eq!(place.read("out").lines().next(), Some("7"));
    let run = &place.stored("result")["runs"][0];
    assert_eq!([&run["counters"]["faults"], &run["counters"]["allocations"]].map(number), [1, 0]);
    assert!(run["events"].to_string().contains("level.value 10 → 6, by user"));

    let _running = start(&place, "--parameters tuned.yaml --arm");
    await_output(&place, "60");
}

#[test]
fn the_supervisor_makes_the_output_safe_after_sigstop_and_after_sigkill() {
    let place = Place::new();
    let mut running = start(&place, "--arm --record run.csv");
    await_output(&place, "50");
    running.signal("STOP");
    await_output(&place, "7");
    running.signal("CONT");
    eventually("the fault is latched", || {
        place.run("loop status").stdout.contains("the loop hung")
    });
    place.run("loop set loop.acknowledge=true loop.armed=true").expect_status(0);
    await_output(&place, "50");
    eventually("rows are written", || place.read("run.csv").lines().count() > 2);
    running.signal("KILL");
    running.finish();
    await_output(&place, "7");
    eventually("the supervisor has gone", || processes_in(&place.path("")) == 0);
    assert_eq!(super::column(&place.read("run.csv"), "level")[0], 5.0);
}

#[test]
fn a_full_disk_ends_the_recording_but_not_the_loop() {
    let place = Place::new();
    std::os::unix::fs::symlink("/dev/full", place.path("full.csv")).unwrap();
    let mut running = start(&place, "--arm --record full.csv");
    eventually("the result says so", || {
        place.path("result/result.json").exists()
            && place.read("result/result.json").contains("the disk is full")
    });
    place.run("loop set level.value=10").expect_status(0);
    await_output(&place, "7");
    running.signal("INT");
    // The fault is still latched.
    assert!(running.finish().expect_status(1).stdout.contains("the loop goes on"));
}
