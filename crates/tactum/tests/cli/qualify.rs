use crate::support::{Place, list, number};

#[test]
fn an_ordinary_user_gets_the_whole_job_from_one_word() {
    let place = Place::of_ordinary_user();
    let finished = place.run("qualify --only timer --duration 150ms").expect_status(0);
    assert!(finished.stdout.starts_with("This takes about 2.4 s: 16 runs"), "{}", finished.stdout);
    let report = finished.stdout.lines().last().unwrap().strip_prefix("Report: ").unwrap();
    assert!(place.read(report).contains("<svg"));

    let result = place.stored(report.strip_suffix("/report.html").unwrap());
    assert_eq!(result["verdict"], "measured");
    let waits: Vec<_> =
        list(&result["summary"]["holds"]).iter().map(|hold| &hold["wait"]).collect();
    assert_eq!(waits, ["sleep", "hybrid"]);
    assert!(
        list(&result["hosts"].as_object().unwrap().values().next().unwrap()["audit"]).len() > 30
    );
    let loads = ["idle", "cpu", "disk", "network", "scheduler", "build", "memory", "all"];
    for (runs, load) in list(&result["runs"]).chunks(2).zip(loads) {
        assert!(runs.iter().all(|run| run["load"] == load));
        // Only these two need something that a machine may lack.
        if runs[0]["status"] == "skipped" && ["disk", "network"].contains(&load) {
            assert!(runs[0]["reason"].as_str().unwrap().contains("fix: "));
            continue;
        }
        assert!(runs.iter().all(|run| run["status"] == "complete"));
        let work: i64 = runs
            .iter()
            .flat_map(|run| list(&run["load_work"]))
            .map(|work| number(&work["amount"]))
            .sum();
        assert_eq!(work > 0, load != "idle", "{load}");
    }
}

#[test]
fn a_load_that_cannot_run_is_skipped_with_the_reason() {
    let place = Place::new();
    let result = place.result(
        "qualify --only timer --cycles 20 --wait sleep --load idle --load cmd:no-such-program",
    );
    let [idle, skipped] = list(&result["runs"]) else { panic!("not two runs") };
    assert_eq!((&idle["status"], &skipped["status"]), (&"complete".into(), &"skipped".into()));
    assert!(skipped["reason"].as_str().unwrap().contains("no-such-program"));
    assert!(result["summary"]["caveats"].to_string().contains("was skipped"));

    let nothing = place.run("latency --cycles 20 --load cmd:no-such-program").expect_status(3);
    assert!(nothing.stderr.contains("nothing could be measured"));
}

#[test]
fn the_audit_reads_a_copied_tree_instead_of_this_machine() {
    let place = Place::new();
    std::fs::create_dir_all(place.path("copy/proc/sys/kernel")).unwrap();
    place.write("copy/proc/sys/kernel/version", "#1 SMP PREEMPT_RT Debian\n");
    let result = place.result("audit --root copy");
    let findings = list(&result["hosts"]["unknown"]["audit"]);
    let status = |id| &findings.iter().find(|finding| finding["id"] == id).unwrap()["status"];
    assert_eq!([status("preempt-rt"), status("cpu-governor")], ["good", "unknown"]);
    assert!(place.run("audit").expect_status(0).stdout.contains("Real-time kernel"));
}
