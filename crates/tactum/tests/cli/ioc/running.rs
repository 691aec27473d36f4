//! What `softIoc` does not have: threads, results, signals and blocks.

use std::process::Command;

use serde_json::Value;
use tactum_testkit::epics::{Site, need_base};
use tactum_testkit::{eventually, need_program, need_root, workspace};

use super::pair::Ioc;
use crate::support::{Place, list, run};

fn example(name: &str) -> String {
    workspace().join("examples/epics").join(name).display().to_string()
}

/// Files for an IOC, whose own place comes into being only with it.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Returns its path.
    fn write(&self, name: &str, text: &str) -> String {
        let path = self.0.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.display().to_string()
    }
}

impl Ioc {
    /// Through the record of `-x x`.
    fn end(mut self) -> Value {
        self.site.run("caput", &["x:exit", "0"]);
        assert!(self.peer.child.wait().unwrap().success());
        self.place.as_ref().unwrap().stored("out")
    }

    fn await_near(&self, channel: &str, wanted: f64) {
        let is_near = || {
            self.get(channel)
                .parse::<f64>()
                .is_ok_and(|value| (value - wanted).abs() <= wanted / 50.0)
        };
        eventually(&format!("{channel} is near {wanted}"), is_near);
    }
}

fn assert_no_allocation(result: &Value) {
    assert!(
        list(&result["runs"]).iter().all(|run| run["counters"]["allocations"] == 0),
        "{result}"
    );
}

#[test]
fn the_example_script_runs_each_scan_on_a_thread_of_its_own() {
    if !need_base() {
        return;
    }
    let ioc = Ioc::ours(&["-x", "x", "--scan", "2ms:cpu=0", &example("st.cmd")]);
    ioc.await_near("demo:east:level", 40.0);
    ioc.await_near("demo:west:volume", 150.0);
    let result = ioc.end();
    let runs = list(&result["runs"]);
    let threads: Vec<_> = runs
        .iter()
        .map(|run| (run["role"].as_str().unwrap(), run["cycle_ns"].as_i64().unwrap() / 1_000_000))
        .collect();
    assert_eq!(threads, [("scan", 1), ("scan", 2), ("scan", 100), ("passive", 100)]);
    assert_eq!(runs[1]["cpu"], 0);
    assert_eq!(runs[0]["counters"]["processed"], 2 * runs[0]["cycles"].as_u64().unwrap());
    assert_no_allocation(&result);
}

#[test]
fn records_reach_a_loops_signals() {
    if !need_base() {
        return;
    }
    let ioc = Ioc::ours(&[
        "-x",
        "x",
        "--loop",
        &example("motor.yaml"),
        "-m",
        "P=",
        "-d",
        &example("motor.db"),
    ]);
    ioc.await_near("speed", 1.0);
    ioc.put("target", "9");
    ioc.await_near("speed", 5.0);
    assert!(ioc.site.run("caput", &["-c", "target.OUT", "speed"]).contains("fail"));
    assert_no_allocation(&ioc.end());
}

#[test]
fn a_real_output_follows_its_record_only_while_armed() {
    if !need_base() {
        return;
    }
    let folder = Folder::new();
    let fan = folder.write("fan", "0");
    let plant = folder.write(
        "fan.yaml",
        &format!(
            "cycle: 10ms\nblocks:\n  db: {{ type: records, late_inputs: {{ sent: fan }}, outputs: [duty] }}\n\
             devices:\n  fan: {{ type: sysfs, path: {fan}, input: {{ from: db.duty, scale: 1 }}, safe: 9 }}\n"
        ),
    );
    let database = folder.write(
        "fan.db",
        r#"record(ao, duty) { field(DTYP, Signal) field(OUT, "@duty") field(VAL, 3) field(PINI, YES) }
        record(ai, sent) { field(DTYP, Signal) field(INP, "@sent") field(SCAN, "I/O Intr") }"#,
    );
    let holds = |duty: &str| std::fs::read_to_string(&fan).unwrap().trim() == duty;
    for (flag, duty) in [("-S", "9"), ("--arm", "5")] {
        let ioc = Ioc::ours(&["-x", "x", flag, "--loop", &plant, "-d", &database]);
        ioc.put("duty", "5");
        ioc.await_value("sent", duty);
        assert!(holds(duty));
        ioc.end();
        assert!(holds("9"));
    }
}

#[test]
fn subs_call_a_plugin_and_an_access_file_guards_them() {
    if !(need_base() && need_program("cc")) {
        return;
    }
    let folder = Folder::new();
    let library = folder.write("libbacklash.so", "");
    let mut cc = Command::new("cc");
    cc.current_dir(workspace()).args(["-shared", "-fPIC", "-Iinclude", "-o", &library]);
    run(cc.arg("examples/plugins/backlash.c")).expect_status(0);
    let rules = folder.write(
        "gear.acf",
        r#"ASG(DEFAULT) { RULE(1, WRITE) }
        ASG(GEAR) { INPA("$(KEY)") RULE(1, READ) RULE(1, WRITE) { CALC("A=1") } }"#,
    );
    let database = folder.write(
        "gear.db",
        r#"record(bo, key) { field(VAL, 0) field(PINI, YES) }
        record(sub, gear) { field(ASG, GEAR) field(SNAM, backlash) info(block, "width: 2") field(FLNK, next) }
        record(aSub, next) { field(SNAM, backlash) info(block, "width: 4") field(INPA, gear) }"#,
    );
    let ioc = Ioc::ours(&[
        "-x", "x", "--plugin", &library, "-m", "KEY=key", "-a", &rules, "-d", &database,
    ]);
    assert!(ioc.site.run("caput", &["-c", "gear.A", "20"]).contains("Write access denied"));
    ioc.put("key", "1");
    eventually("the key has opened it", || {
        ioc.put("gear.A", "8");
        ioc.get("gear") == "7"
    });
    assert_eq!(ioc.get("next.VALA"), "5");
    assert_no_allocation(&ioc.end());
}

#[test]
fn each_scan_has_its_real_time_priority() {
    if !(need_base() && need_root()) {
        return;
    }
    let database = Folder::new();
    let file = database.write(
        "scans.db",
        r#"record(calc, fast) { field(SCAN, 20ms) field(CALC, 1) }
        record(calc, slow) { field(SCAN, 50ms) field(CALC, 2) }"#,
    );
    let flags = "-x x --priority 40 --scan 50ms:priority=30 -d".split(' ');
    let ioc = Ioc::with_policy("fifo", &flags.chain([&*file]).collect::<Vec<_>>());
    ioc.await_value("slow", "2");
    let priorities = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", ioc.peer.child.id())).unwrap();
        let of = |thread: std::fs::DirEntry| {
            let status = std::fs::read_to_string(thread.path().join("stat")).ok()?;
            status.rsplit_once(") ")?.1.split(' ').nth(37)?.parse::<u8>().ok()
        };
        let mut found: Vec<_> = threads.flatten().filter_map(of).filter(|it| *it > 0).collect();
        found.sort();
        found
    };
    eventually("the kernel has these priorities and no others", || priorities() == [29, 30, 40]);
    assert!(list(&ioc.end()["runs"]).iter().all(|run| run["realtime"] == true));
}

#[test]
fn links_reach_softioc_and_survive_its_restart() {
    if !need_base() {
        return;
    }
    let (folder, site) = (Folder::new(), Site::new());
    let theirs = folder.write(
        "theirs.db",
        "record(ao, far) { field(HIGH, 5) field(HSV, MINOR) field(VAL, 1) field(PINI, YES) } record(calc, kicks) { field(CALC, \"VAL+1\") } \
         record(lso, story) { field(SIZV, 80) }",
    );
    let ours = folder.write(
        "ours.db",
        r#"record(ao, send) { field(OUT, "far CA") field(FLNK, "kicks.PROC CA") }
        record(lso, tell) { field(SIZV, 80) field(OUT, "story.VAL$ CA") }
        record(lsi, told) { field(SIZV, 80) field(INP, "story.VAL$ CP") }
        record(calcout, follow) { field(INPA, "far CP MS") field(CALC, "A*2") }
        record(aSub, scaled) { field(SNAM, gain) info(block, "gain: 3") field(NOA, 2) field(NOVA, 2) field(INPA, [1, 2]) field(PINI, YES) }"#,
    );
    let script =
        folder.write("st.cmd", &format!("epicsEnvSet EPICS_CA_ADDR_LIST 127.0.0.1:{}", site.port));
    let mut peer = site.soft_ioc(&["-d", &theirs]);
    let ioc = Ioc::ours(&["-x", "x", "-d", &ours, &script]);
    assert_eq!(ioc.get("scaled.VALA"), "2 3 6");
    ioc.await_value("follow", "2");
    eventually("the write arrives", || {
        ioc.put("send", "7");
        ioc.get("follow") == "14" && site.run("caget", &["-t", "kicks"]).trim() != "0"
    });
    assert_eq!(ioc.get("follow.SEVR"), "MINOR");
    let story = "far more than the forty characters of a string";
    eventually("a long string goes there and back", || {
        ioc.site.run("caput", &["-c", "-S", "tell.VAL$", story]);
        ioc.site.run("caget", &["-t", "-S", "told.VAL$"]).trim() == story
    });
    drop(peer);
    ioc.await_value("follow.SEVR", "INVALID");
    ioc.await_value("follow.INAV", "Ext PV NC");
    site.await_no_server();
    peer = site.soft_ioc(&["-d", &theirs]);
    ioc.await_value("follow", "2");
    assert_no_allocation(&ioc.end());
    drop(peer);
}

#[test]
fn a_database_with_a_fault_starts_nothing() {
    let (place, site) = (Place::new(), Site::new());
    place.write("a.db", "record(ai, a) { field(SCAN, 1ms) }\nrecord(swait, b)\nrecord(motor, c)\n");
    place.write("b.db", "record(sub, s) { field(SNAM, gain) info(block, \"gian: 2\") }");
    for (arguments, words) in [
        ("", "no database is named"),
        (
            "-d a.db",
            "a.db:2: the record type `swait`, for b\na.db:3: the record type `motor`, for c\n",
        ),
        ("-d absent.db", "absent.db: error: cannot be read"),
        ("-d b.db", "b.db:1:"),
        ("-d a.db -m P=x", "no file after it"),
        ("-d a.db --skip-unsupported --scan 2ms:cpu=0", "choose from 1ms, passive"),
        ("-d a.db --skip-unsupported --wait spin", "keeps CPU"),
    ] {
        let refused = run(site.enter(&mut place.command(&format!("ioc --out out {arguments}"))))
            .expect_status(2);
        assert!(
            refused.stderr.replace(" ms", "ms").contains(words),
            "{arguments}: {}",
            refused.stderr
        );
        assert!(!place.path("out").exists());
    }
    let checked = place.run("ioc --check --skip-unsupported -v -d a.db").expect_status(0);
    assert!(
        checked.stdout.starts_with("a (ai)\nLoaded 1 record.")
            && checked.stderr.contains("`motor`")
    );
}
