//! What `tune` and the diagnosis do without changing this machine. The rest runs in the guest.

use std::process::Command;

use tactum_testkit::need_program;

use crate::support::{Place, list, number, run};

fn with_a_copy() -> Place {
    let place = Place::new();
    for (path, text) in [
        ("sys/devices/system/cpu/online", "0-3"),
        ("sys/devices/system/cpu/cpu3/cpufreq/scaling_governor", "powersave"),
        ("sys/class/net/tsn-0%/threaded", "0"),
        ("proc/sys/kernel/timer_migration", "1"),
    ] {
        let path = place.path("copy").join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    place
}

#[test]
fn the_plan_is_printed_and_nothing_is_changed() {
    let place = with_a_copy();
    let said = place.run("tune --root copy --state record").expect_status(0).stdout;
    assert!(said.starts_with("Plan for CPU 3. Other work goes to CPU 0-2."), "{said}");
    assert!(said.contains("echo performance >") && said.contains("rcu_nocbs=3"), "{said}");
    assert_eq!(place.read("copy/proc/sys/kernel/timer_migration"), "1");
    assert!(!place.path("record").exists());

    let plan = place.result("tune --root copy --skip governor");
    let groups: Vec<_> = list(&plan["steps"]).iter().map(|step| &step["group"]).collect();
    assert_eq!(groups, ["sysctls"]);
    let said = place.run("tune --revert --state record").expect_status(0).stdout;
    assert_eq!(said, "There is nothing to do.\n");
}

#[test]
fn the_audit_takes_the_cpus_of_a_copy_from_inside_it() {
    let place = with_a_copy();
    let heading = || place.run("audit --root copy").expect_status(0).stdout;
    assert!(heading().contains("for CPU 3 at"));
    place.write("copy/proc/list", "1-2");
    std::os::unix::fs::symlink("/proc/list", place.path("copy/sys/devices/system/cpu/isolated"))
        .unwrap();
    assert!(heading().contains("for CPU 2 at"));
}

#[test]
fn bad_requests_name_the_cause() {
    let place = with_a_copy();
    for (arguments, status, words) in [
        ("--cpu all", 2, "no CPU for the rest of the system"),
        ("--cpu 7", 3, "choose from 0-3"),
        ("-i eth9", 3, "choose from tsn-0%"),
        ("-i ../..", 2, "no name of an interface"),
        ("--only nic-delays", 2, "--interface"),
        ("--only governer", 2, "governor"),
        ("--only idle --skip idle", 2, "no group"),
    ] {
        let said = place.run(&format!("tune --root copy {arguments}")).expect_status(status).stderr;
        assert!(said.contains(words), "{arguments}: {said}");
    }
    assert!(place.run("tune --rounds 9").expect_status(2).stderr.contains("--prove"));
}

#[test]
fn systemd_accepts_the_unit() {
    let place = with_a_copy();
    let write = "tune --root copy -i tsn-0% --only idle,nic-delays --budget 50us --unit t.service";
    place.run(write).expect_status(0);
    let unit = place.read("t.service");
    let options = r#"--cpu 3 --interface="tsn-0%%" --irq-priority 85 --budget 50000ns"#;
    assert!(unit.contains(&format!("tune {options} --only idle,nic-delays --apply\n")), "{unit}");
    assert!(unit.contains(r"After=sys-subsystem-net-devices-tsn\x2d0\x25.device"), "{unit}");
    assert!(place.run(write).expect_status(2).stderr.contains("--force"));
    if need_program("systemd-analyze") {
        let mut verify = Command::new("systemd-analyze");
        let said = run(verify.arg("verify").arg(place.path("t.service"))).expect_status(0).stderr;
        assert!(!said.contains("t.service"), "{said}");
    }
}

#[test]
fn the_diagnosis_is_in_result_terminal_and_report_for_any_user() {
    let place = Place::of_ordinary_user();
    let said = place.run("latency --duration 200ms --diagnose --out d").expect_status(0).stdout;
    let (result, page) = (place.stored("d"), place.read("d/report.html"));
    for words in ["Gaps in time", "Idle against loaded", "Not measured: timer latency"] {
        assert!(said.contains(words) && page.contains(words), "{words}: {said}");
    }
    assert_eq!(list(&result["runs"]).len(), 1);
    let diagnosis = &result["diagnosis"];
    assert!(diagnosis["gaps"][0]["beneath_kernel"].is_null());
    assert_eq!(diagnosis["idle"]["trials"][1]["condition"], "loaded");
}

#[test]
fn a_stop_shows_as_a_gap_in_time() {
    let place = Place::of_ordinary_user();
    let mut running = place.start("latency --duration 1s --diagnose --trace off --out d");
    let stop = std::time::Duration::from_millis(50);
    // Stops follow each other throughout, so that some fall into the spinning test.
    std::thread::scope(|scope| {
        let output = std::io::BufReader::new(running.0.stdout.take().unwrap());
        let reader = scope.spawn(|| {
            let mut lines = std::io::BufRead::lines(output).map_while(Result::ok);
            lines.find(|line| line.starts_with("Comparing idle"));
            lines
        });
        while !reader.is_finished() {
            for signal in ["STOP", "CONT"] {
                running.signal(signal);
                std::thread::sleep(stop);
            }
        }
        running.signal("INT");
        reader.join().unwrap().for_each(drop);
    });
    assert!(running.0.wait().unwrap().success());
    let gaps = &place.stored("d")["diagnosis"]["gaps"][0];
    assert!(number(&gaps["all"]["max_ns"]) >= 25_000_000, "{gaps}");
}
