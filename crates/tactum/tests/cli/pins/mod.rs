//! `devices`, `pulse`, `irq` and `study rtai` on the software loopback.

mod board;
mod guest;
mod looped;
mod stand_in;

use serde_json::Value;
use tactum_testkit::need_root;

use crate::support::{Place, list, number};

fn counter(run: &Value, name: &str) -> i64 {
    number(&run["counters"][name])
}

fn mean(run: &Value, series: &str) -> i64 {
    number(&run["series"][series]["mean_ns"])
}

#[test]
fn a_pulse_is_labelled_as_simulated_and_accounts_for_every_deadline() {
    let result = Place::of_ordinary_user().result("pulse --cycles 2000");
    let run = &result["runs"][0];
    assert_eq!((&run["workload"], &run["cycle_ns"]), (&"pulse".into(), &250_000.into()));
    assert!(run["simulated"][0].as_str().unwrap().contains("no device interrupt"));
    assert_eq!(number(&run["cycles"]) + number(&run["missed"]), 2000);
    assert_eq!(number(&run["series"]["period"]["count"]), counter(run, "edges") - 1);
    assert_eq!(run["series"]["drift"]["count"], run["cycles"]);
    assert_eq!(counter(run, "allocations"), 0);
}

#[test]
fn relative_sleeps_stretch_every_period_and_add_up() {
    let result = Place::new().result("pulse --relative --policy other --cycles 1000 --trace off");
    let run = &result["runs"][0];
    assert_eq!(run["realtime"], false);
    assert!(number(&run["series"]["period"]["min_ns"]) > 250_000);
    let stretched = (mean(run, "period") - 250_000) * (counter(run, "edges") - 1);
    assert!(counter(run, "final_drift_ns") >= stretched);
}

#[test]
fn the_parts_of_a_response_add_up_whether_it_blocks_or_polls() {
    let place = Place::new();
    for wait in ["sleep", "hybrid", "spin"] {
        let arguments = format!("irq --cycles 300 --width 50us --policy other --wait {wait}");
        let run = &place.result(&format!("{arguments} --out {wait}"))["runs"][0];
        let parts = ["edge_to_handler", "handler_to_thread", "thread_to_output"];
        let sum: i64 = parts.iter().map(|part| mean(run, part)).sum();
        assert!((0..3).contains(&(mean(run, "response") - sum)), "{:#}", run["series"]);
        assert!(parts.iter().all(|part| number(&run["series"][part]["min_ns"]) >= 0));
        assert!((1..=300).contains(&(number(&run["cycles"]) + counter(run, "lost"))));
        assert_eq!([counter(run, "stray"), counter(run, "allocations")], [0, 0]);
        assert_eq!(list(&run["simulated"]).len(), 1);
    }
}

#[test]
fn a_missing_wire_is_named_and_a_missed_budget_fails() {
    let place = Place::new();
    let unwired = place.run("irq --input loopback:a --stimulus loopback:b --cycles 20 --out a");
    assert!(unwired.expect_status(3).stderr.contains("check the wire from loopback:b"));
    let late = place.run("irq --input loopback+falling --cycles 500 --budget 1ns --out b");
    assert!(late.expect_status(1).stdout.contains("worst lateness"));
}

#[test]
fn bad_names_and_flags_are_2_and_absent_devices_3() {
    let place = Place::new();
    let cases = [
        ("pulse --pin 17", 2, "gpiochip0:17"),
        ("pulse --pin GPIO17+activelow", 2, "did you mean `+active-low`"),
        ("pulse --pin GPIO17+falling", 2, "does not apply to a GPIO output"),
        ("pulse --pin parport0:10", 2, "pin 10 is an input"),
        ("pulse --pin iio:device0:voltage0", 2, "analogue"),
        ("pulse --relative --wait spin", 2, "--relative sleeps"),
        ("irq --input gpiochip999:1 --stimulus gpiochip999:2", 2, "add --arm"),
        ("irq --input uio999 --budget 1ms", 2, "no timestamps"),
        ("irq --width 2ms", 2, "does not fit"),
        ("study tsn --pin loopback", 2, "no pins"),
        ("pulse --pin gpiochip999:1", 3, "/dev/gpiochip999 does not exist"),
        ("irq --input uio999", 3, "no UIO device `uio999`"),
        ("study rtai --pin parport999:2", 3, "/dev/parport999 does not exist"),
    ];
    for (arguments, status, message) in cases {
        let stderr = place.run(arguments).expect_status(status).stderr;
        assert!(stderr.contains(message) && stderr.contains("fix: "), "{arguments}: {stderr}");
    }
    assert_eq!(std::fs::read_dir(place.path("")).unwrap().count(), 0);
}

#[test]
fn every_machine_has_the_loopback() {
    let listed = Place::new().result("devices");
    assert_eq!(list(&listed["devices"]).last().unwrap()["points"][0]["name"], "loopback");
}

#[test]
fn the_rtai_study_runs_both_tests_each_way_and_says_what_did_not_run() {
    if !need_root() {
        return;
    }
    let place = Place::new();
    // A stall can leave so short a search without a cycle, which is status 1.
    let finished = place.run("study rtai --duration 200ms --load idle --trace off --out study");
    assert!(matches!(finished.status, Some(0 | 1)), "{}", finished.stderr);
    assert!(place.read("study/report.html").contains("no co-kernel ran"));

    let result = place.stored("study");
    let tests = list(&result["runs"]).iter().filter(|run| run["role"] != "trial");
    let tests = tests.map(|run| format!("{} {}", run["workload"], run["role"]).replace('"', ""));
    assert_eq!(
        Vec::from_iter(tests).join(", "),
        "pulse real-time, pulse ordinary, pulse relative, irq real-time, irq real-time, irq ordinary"
    );
    let shortest = list(&result["study"]["tables"][1]["rows"]);
    let searches =
        list(&result["searches"]).iter().map(|it| format!("{} {}", it["load"], it["wait"]));
    assert_eq!(Vec::from_iter(searches), [r#""idle" "sleep""#, r#""idle" "spin""#]);
    for (row, search) in shortest.iter().zip(list(&result["searches"])) {
        assert_eq!(row["measured"][0].as_f64(), search["cycle_ns"].as_f64().map(|ns| ns / 1e3));
    }
}
