//! What `softIoc` does not have: threads, results, signals and blocks.

use serde_json::Value;
use tactum_testkit::epics::{Site, need_base};
use tactum_testkit::{eventually, workspace};

use super::pair::Ioc;
use crate::support::{Place, list, run};

fn example(name: &str) -> String {
    workspace().join("examples/epics").join(name).display().to_string()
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
fn links_reach_softioc_and_survive_its_restart() {
    if !need_base() {
        return;
    }
    let (folder, site) = (tempfile::tempdir().unwrap(), Site::new());
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let theirs = write(
        "theirs.db",
        "record(ao, far) { field(HIGH, 5) field(HSV, MINOR) field(VAL, 1) field(PINI, YES) } record(calc, kicks) { field(CALC, \"VAL+1\") }",
    );
    let ours = write(
        "ours.db",
        r#"record(ao, send) { field(OUT, "far CA") field(FLNK, "kicks.PROC CA") }
        record(calcout, follow) { field(INPA, "far CP MS") field(CALC, "A*2") }
        record(aSub, scaled) { field(SNAM, gain) info(block, "gain: 3") field(NOA, 2) field(NOVA, 2) field(INPA, [1, 2]) field(PINI, YES) }"#,
    );
    let script =
        write("st.cmd", &format!("epicsEnvSet EPICS_CA_ADDR_LIST 127.0.0.1:{}", site.port));
    let mut peer = site.soft_ioc(&["-d", &theirs]);
    let ioc = Ioc::ours(&["-x", "x", "-d", &ours, &script]);
    assert_eq!(ioc.get("scaled.VALA"), "2 3 6");
    ioc.await_value("follow", "2");
    eventually("the write arrives", || {
        ioc.put("send", "7");
        ioc.get("follow") == "14" && site.run("caget", &["-t", "kicks"]).trim() != "0"
    });
    assert_eq!(ioc.get("follow.SEVR"), "MINOR");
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
