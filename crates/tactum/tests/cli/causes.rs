//! Spikes with a known cause, injected from outside.

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::Value;
use tactum_testkit::{eventually, need_program, need_root};

use crate::support::{Place, Running, inject_bursts, list, number, run};

const BURSTS: usize = 20;

fn with_bursts(place: &Place, mut command: Command) -> Value {
    command.args("--cpu 1 --duration 1min --spike 4ms --out out".split(' '));
    let mut running = Running::start(command.process_group(0));
    place.await_checkpoint("out");
    inject_bursts(BURSTS, 47, 6);
    // To the group, because a wrapper does not pass the signal on.
    let end = format!("kill -TERM -{}", running.0.id());
    run(Command::new("sh").args(["-c", &end])).expect_status(0);
    running.finish().expect_status(0);
    let run = place.stored("out")["runs"][0].take();
    std::fs::remove_dir_all(place.path("out")).unwrap();
    run
}

fn count(run: &Value, wanted: impl Fn(&Value) -> bool) -> usize {
    list(&run["spikes"]).iter().filter(|spike| wanted(spike)).count()
}

#[test]
fn nine_in_ten_bursts_of_a_more_urgent_process_are_named() {
    if !need_root() || !need_program("python3") || !need_program("unshare") {
        return;
    }
    let place = Place::new();
    let commands = [
        place.command("latency --wait sleep --load scheduler"),
        place.command("latency --wait hybrid --clock tai"),
        place.command("latency --wait spin"),
        // In a container the kernel traces other process ids than the process knows.
        place.under(
            &["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"],
            "latency --wait sleep",
        ),
    ];
    for command in commands {
        let run = with_bursts(&place, command);
        assert_eq!(run["settings"]["trace"], "on");
        let named = count(&run, |spike| spike["cause"] == "task" && spike["source"] == "burster");
        assert!(named * 10 >= BURSTS * 9 && named <= BURSTS, "{named} named: {:#}", run["spikes"]);
        assert!(run["spikes"].to_string().contains("real-time priority 95"));
    }
}

#[test]
fn without_privileges_the_kind_of_cause_is_still_known() {
    if !need_root() || !need_program("python3") {
        return;
    }
    let place = Place::of_ordinary_user();
    let run = with_bursts(&place, place.command("latency --wait sleep"));
    assert_eq!(run["settings"]["trace"], "limited");
    let tasks = count(&run, |spike| spike["cause"] == "task" && spike["source"].is_null());
    assert!(tasks * 2 >= BURSTS, "{:#}", run["spikes"]);
}

#[test]
fn a_stopped_process_misses_cycles_and_says_why() {
    let place = Place::new();
    let mut running = place.start("latency --cycle 1ms --duration 1min --out out");
    place.await_checkpoint("out");
    running.signal("STOP");
    std::thread::sleep(std::time::Duration::from_millis(700));
    running.signal("CONT");
    std::thread::sleep(std::time::Duration::from_millis(200));
    running.signal("TERM");
    running.finish().expect_status(0);
    let run = &place.stored("out")["runs"][0];
    assert!(number(&run["missed"]) >= 500);
    assert_eq!(run["spikes"][0]["latency_ns"], run["series"]["lateness"]["max_ns"]);
    let expected: &[_] = match run["settings"]["trace"].as_str() {
        Some("on") => &["stopped"],
        Some("off") => &["unexplained"],
        // The accounts name no cause while other spikes leave another reading.
        _ => &["stopped", "unexplained"],
    };
    assert!(
        expected.iter().any(|cause| run["spikes"][0]["cause"] == *cause),
        "{}",
        run["spikes"][0]
    );
}

#[test]
fn the_trace_instance_and_its_mount_are_private_and_outlive_no_kill() {
    if !need_root() {
        return;
    }
    let place = Place::new();
    let tracefs_mounts =
        || std::fs::read_to_string("/proc/mounts").unwrap().matches("tracefs").count();
    let mounts_before = tracefs_mounts();
    let running = place.start("latency --duration 1min --out out");
    place.await_checkpoint("out");
    let mount = tactum_sys::tracefs::TraceMount::open().unwrap();
    let ours = || {
        let instances = std::fs::read_dir(mount.path().join("instances")).unwrap().flatten();
        let prefix = format!("tactum-{}-", running.0.id());
        instances
            .filter(|instance| instance.file_name().to_string_lossy().starts_with(&prefix))
            .count()
    };
    assert_ne!(ours(), 0);
    assert_eq!(tracefs_mounts(), mounts_before);
    running.signal("KILL");
    eventually("the instance is removed", || ours() == 0);
}
