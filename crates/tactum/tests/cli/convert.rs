//! `tactum convert`, and the example of plug-ins, as far as a running loop.

use std::process::Command;

use tactum_testkit::{need_program, samples, workspace};

use crate::support::Place;

/// One column of a recording.
fn column(csv: &str, name: &str) -> Vec<f64> {
    let mut rows = csv.lines().map(|line| line.split(','));
    let index = rows.next().unwrap().position(|title| title == name).expect(name);
    rows.map(|mut row| row.nth(index).unwrap().parse().unwrap()).collect()
}

#[test]
fn the_example_becomes_a_loop_that_runs() {
    let place = Place::new();
    let example = std::fs::read_to_string(workspace().join("examples/marte/bench.cfg")).unwrap();
    place.write("bench.cfg", format!("\u{feff}{}", example.replace('\n', "\r\n")));
    let converted = place.run("convert bench.cfg -o bench.yaml").expect_status(0);
    assert!(
        converted.stderr.contains("`Speed` is read before it is written"),
        "{}",
        converted.stderr
    );
    assert_eq!(place.run("convert bench.cfg").expect_status(0).stdout, place.read("bench.yaml"));
    place.run("convert bench.cfg -o bench.yaml").expect_status(2);
    place.run("convert bench.yaml").expect_status(2);

    place.run("run bench.yaml --simulate --cycles 2 --record bench.csv").expect_status(0);
    let voltage = column(&place.read("bench.csv"), "Voltage");
    assert!(
        (voltage[0] - 1.375).abs() < 1e-12 && (voltage[1] - 1.525).abs() < 1e-12,
        "{voltage:?}"
    );
}

#[test]
fn every_sample_becomes_a_loop_that_passes_the_check() {
    let Some(folder) = samples("epics/marte") else { return };
    let place = Place::new();
    for (sample, signal, wanted) in [
        ("core/GAMs-2.cfg", "GainCounter4", 15.0_f64),
        ("core/RTApp-1.cfg", "Counter", 3.0),
        ("core/RTApp-2.cfg", "Counter", 3.0),
        ("core/RTApp-3.cfg", "GainCounter3Thread1", 12.0),
        ("core/RTApp-7.cfg", "time", 0.0002),
        ("ukaea/RTApp-2-10.cfg", "Reference1", -999.7),
        ("ukaea/simple_logger.cfg", "Time", 60_000.0),
    ] {
        place.write("app.cfg", std::fs::read(folder.join(sample)).unwrap());
        place.write("app.yaml", place.run("convert app.cfg").expect_status(0).stdout);
        place.run("check app.yaml").expect_status(0);
        let recording = sample.replace('/', "-") + ".csv";
        place
            .run(&format!("run app.yaml --simulate --cycles 3 --record {recording}"))
            .expect_status(0);
        let third = column(&place.read(&recording), signal)[2];
        assert!((third - wanted).abs() < 1e-6 * wanted.abs(), "{sample}: {third}");
    }
}

#[test]
fn a_device_in_c_paces_a_block_in_c_and_ends_at_its_safe_value() {
    if !need_program("cc") {
        return;
    }
    let (place, examples) = (Place::new(), workspace().join("examples/plugins"));
    // A stall of the machine is not to count as a hang.
    place.write(
        "loop.yaml",
        std::fs::read_to_string(examples.join("loop.yaml")).unwrap() + "hang_timeout: 20s\n",
    );
    let refused = place.run("check loop.yaml").expect_status(2);
    let said = refused.stdout + &refused.stderr;
    assert!(said.contains("loop.yaml:4:11"), "{said}");
    for name in ["backlash", "card"] {
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-shared", "-fPIC", "-I"]).arg(workspace().join("include"));
        cc.arg("-o")
            .arg(place.path(&format!("lib{name}.so")))
            .arg(examples.join(format!("{name}.c")));
        assert!(cc.status().unwrap().success());
    }
    let arguments = "run loop.yaml --duration 1s --arm --record run.csv --budget 1s --json";
    // The card has no timestamps, so nobody knows whether the budget held.
    let result = place.run(arguments).expect_status(1).json();
    assert!(result["summary"]["headline"].to_string().contains("lateness was not known"));
    assert!(result["runs"][0]["series"]["lateness"].is_null());
    let recording = place.read("run.csv");
    assert!(
        column(&recording, "io.interrupts")
            .windows(2)
            .all(|pair| pair[0] <= pair[1] && pair[0] > 0.0)
    );
    assert!(column(&recording, "io.level").iter().any(|level| (3.9..6.1).contains(level)));
    assert_eq!(std::fs::read(place.path("level.bin")).unwrap(), (-1.0_f64).to_ne_bytes());
}
