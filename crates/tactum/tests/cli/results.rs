//! `import`, `report` and `compare`.

use std::process::Command;

use tactum_testkit::{need, need_program, need_root, samples};

use crate::support::{Place, list, run};

fn histogram(worst: u32) -> String {
    format!(
        "# Histogram\n000005 000999\n{worst:06} 000001\n# Min Latencies: 00005\n# Avg Latencies: 00005\n\
         # Max Latencies: {worst:05}\n# Histogram Overflows: 00000\n# Histogram Overflow at cycle number:\n# Thread 0: \n"
    )
}

#[test]
fn imported_results_are_judged_rendered_and_compared() {
    let place = Place::new();
    place.write("rt.hist", histogram(40));
    place.write("plain.hist", histogram(900));
    assert_eq!(place.result("import rt.hist --budget 50us --out rt")["verdict"], "pass");
    place.run("import plain.hist --budget 50us --out plain").expect_status(1);

    assert!(place.run("report plain --format junit").expect_status(0).stdout.contains("<failure"));
    place.run("report rt plain/result.json --out both.csv").expect_status(0);
    assert_eq!(place.read("both.csv").lines().count(), 3);
    place.run("report rt --out both.csv").expect_status(2);
    place.run("report rt plain --out site").expect_status(0);
    assert!(place.read("site/report.html").contains("900"));

    assert!(place.run("compare rt plain --out side.html").expect_status(0).stdout.contains("900"));
    assert!(place.read("side.html").contains("<svg"));
    place.run("compare rt plain --fail-on-regression").expect_status(1);
    place.run("compare plain rt --fail-on-regression --json").expect_status(0).json();
}

/// One line of RTC-Testbench's log, from each class's name, received frames and worst round trip.
fn testbench_log(classes: &[(&str, u32, u32)]) -> String {
    let fields = |(class, received, worst): &(&str, u32, u32)| {
        format!(
            "{class}Sent=100 | {class}Received={received} | {class}RttMin=1500 [us] | \
             {class}RttMax={worst} [us] | {class}RttAvg=1500.000000 [us] | "
        )
    };
    format!("[00000001.000000000]: [INFO]: {}\n", String::from_iter(classes.iter().map(fields)))
}

#[test]
fn a_budget_judges_every_real_time_class_of_a_testbench_log_and_no_other() {
    let place = Place::new();
    let log = testbench_log(&[("TsnHigh", 98, 1900), ("Rtc", 98, 1600), ("Dcp", 98, 9000)]);
    place.write("reference.log", log);
    let held = place.run("import reference.log --budget 2ms").expect_status(0).stdout;
    assert!(held.contains("held in 294 received frames") && !held.contains("0 cycles"), "{held}");
    assert!(held.contains("TsnHigh.rtt was 1.9"), "{held}");
    let missed = place.run("import reference.log --budget 1.8ms").expect_status(1).stdout;
    assert!(missed.contains("Not held: worst TsnHigh.rtt"), "{missed}");

    place.write("silent.log", testbench_log(&[("TsnHigh", 0, 0), ("Rtc", 98, 1600)]));
    place.run("import silent.log --budget 2ms").expect_status(1);
    place.write("mirror.log", testbench_log(&[("Rtc", 100, 0)]));
    let refused = place.run("import mirror.log --budget 2ms").expect_status(2).stderr;
    assert!(refused.contains("import the reference's log"), "{refused}");
}

#[test]
fn real_kernels_with_and_without_preempt_rt_compare_as_they_should() {
    let Some(folder) = samples("cyclictest") else { return };
    let place = Place::new();
    for (name, file) in [("rt", "rpi4-rt-stress.hist"), ("plain", "rpi4-nonrt-stress.hist")] {
        run(place.command("import --out").arg(name).arg(folder.join(file))).expect_status(0);
    }
    place.run("compare rt plain --fail-on-regression --on max").expect_status(1);
    place.run("compare plain rt --fail-on-regression --on max").expect_status(0);
}

#[test]
fn cyclictests_own_output_compares_with_our_sleep_wait() {
    if !need_root() || !need_program("cyclictest") {
        return;
    }
    let place = Place::new();
    let arguments = "20 cyclictest -q -m -p 80 -i 500 -l 200 -h 2000 --json=theirs.json".split(' ');
    run(Command::new("timeout").args(arguments).current_dir(place.path(""))).expect_status(0);
    assert_eq!(place.result("import theirs.json --out theirs")["runs"][0]["cycles"], 200);
    place.result("latency --wait sleep --cycles 200 --out ours");
    assert_eq!(list(&place.result("compare theirs ours")["pairs"]).len(), 1);
}

#[test]
fn an_independent_validator_accepts_results_under_the_published_schema() {
    let python = || Command::new("/usr/bin/python3");
    let present = python()
        .args(["-c", "import jsonschema"])
        .output()
        .is_ok_and(|output| output.status.success());
    if !need(present, "Python's jsonschema") {
        return;
    }
    let place = Place::new();
    place.result(
        "latency --cycles 1 --work 10us --cycle 2s --wait sleep --spike 0ns --load cpu --out out",
    );
    place.write("schema.json", place.run("schema").expect_status(0).stdout);
    place.write("wrong.json", place.read("out/result.json").replace("\"timer\"", "\"egg\""));
    let validate = |file| {
        run(python()
            .args(["-m", "jsonschema", "-i", file, "schema.json"])
            .current_dir(place.path("")))
    };
    validate("out/result.json").expect_status(0);
    validate("wrong.json").expect_status(1);
}
