//! TSN traffic over real sockets. The machine may stall, so no test expects a frame to be in time.

mod exports;
mod surroundings;
mod verdict;

use std::net::UdpSocket;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use tactum_testkit::{eventually, need, need_program, need_root, workspace};

use crate::support::{Place, Running, TACTUM, list, number, run};

const RTC: &str = "RtcEnabled: true\nRtcNumFramesPerCycle: 2\nRtcVid: 100\nRtcXdpZcMode: false\n";
const SECURED: &str = "RtcSecurityMode: AE\nRtcSecurityIvPrefix: 012345\nRtcSecurityKey: 0123456789abcdef0123456789abcde";

/// `None` where this user may not make the virtual wire.
fn judged(place: &Place, arguments: &str) -> Option<Value> {
    let finished =
        place.run(&format!("{arguments} --wait sleep --trace off --force --out out --json"));
    if !need(finished.status != Some(3), &format!("the virtual wire: {}", finished.stderr)) {
        return None;
    }
    assert!(matches!(finished.status, Some(0 | 1)), "{}", finished.stderr);
    let result = finished.json();
    assert_eq!(finished.status == Some(1), result["verdict"] == "fail");
    Some(result)
}

fn count(run: &Value, name: &str) -> i64 {
    number(&run["counters"][name])
}

#[track_caller]
fn assert_all_came_back(reference: &Value) {
    let of = |name| count(reference, name);
    assert!(of("received") > 0, "{}", reference["limitations"]);
    assert_eq!(
        of("sent"),
        of("received") + of("in_flight") + of("unanswered"),
        "{}",
        reference["counters"]
    );
    assert_eq!(
        [of("lost"), of("damaged"), of("unauthentic"), of("duplicated"), of("allocations")],
        [0; 5]
    );
}

/// Runs a script, in which `$0` is tactum, on a veth pair in a namespace that ends with it.
fn on_veth(place: &Place, script: &str) -> String {
    let prelude = r#"
        until_logged() { until tail -n "$3" "$1" 2>/dev/null | grep -q "$2"; do sleep 0.02; done; }
        ip link add end_a type veth peer name end_b && ip link set end_a up && ip link set end_b up || exit
        "#;
    let mut command = Command::new("timeout");
    command
        .args(["60", "unshare", "--net", "sh", "-c", &format!("{prelude}{script}"), TACTUM])
        .current_dir(place.path(""));
    Running::start(&mut command).finish().expect_status(0).stdout
}

fn copy_example(place: &Place, name: &str) {
    place
        .write("example.yaml", std::fs::read(workspace().join("examples/tsn").join(name)).unwrap());
}

#[test]
fn an_ordinary_user_runs_a_hardware_scenario_and_is_told_what_changed() {
    let place = Place::of_ordinary_user();
    copy_example(&place, "profinet-tsn-encrypted-reference.yaml");
    let Some(result) = judged(&place, "tsn pair example.yaml --cycle 20ms --cycles 20") else {
        return;
    };
    let [reference, mirror] = list(&result["runs"]) else { panic!("not two runs") };
    assert_all_came_back(reference);
    assert_eq!((&mirror["role"], count(mirror, "allocations")), (&"mirror".into(), 0));
    assert_eq!(reference["simulated"][0], "virtual wire");
    assert_eq!(verdict::check(reference, "priority inversions")["passed"], true);
    for class in ["TsnHigh", "TsnLow", "Rtc", "Rta", "Dcp", "Lldp", "UdpHigh", "UdpLow"] {
        for series in ["rtt", "one_way", "margin"] {
            assert!(
                number(&reference["series"][format!("{class}.{series}")]["count"]) > 0,
                "{class}.{series}"
            );
        }
    }
    let adapted = reference["settings"]["adapted"].as_str().unwrap();
    assert!(adapted.contains("AF_PACKET instead") && adapted.contains("enp3s0"), "{adapted}");
    assert!(place.read("out/reference.log").contains("TsnHighSent="));
    assert!(!place.path("profinet-tsn-encrypted-reference.log").exists());
    assert!(place.read("out/report.html").contains("Traffic classes"));
}

#[test]
fn root_uses_af_xdp_and_can_capture_it() {
    if !need_root() {
        return;
    }
    let place = Place::new();
    place.write("rtc.yaml", RTC);
    let Some(result) = judged(&place, "tsn pair rtc.yaml --cycles 200 --capture rtc.pcap") else {
        return;
    };
    let reference = &result["runs"][0];
    assert_all_came_back(reference);
    assert!(reference["settings"]["ports"].as_str().unwrap().contains("AF_XDP"));
    assert_eq!(reference["series"]["Rtc.margin"]["count"], count(reference, "received"));
    assert!(!reference["limitations"].to_string().contains("not over AF_XDP"));
    let frames = count(reference, "sent") + count(reference, "received");
    assert_eq!(place.path("rtc.pcap").metadata().unwrap().len() as i64, 24 + frames * (16 + 128));
}

#[test]
fn ethercat_is_echoed_and_middlewares_share_one_interface() {
    let place = Place::new();
    copy_example(&place, "ethercat-reference.yaml");
    place.write("rtc.yaml", RTC);
    place.write("opcua.yaml", "GenericL2Enabled: true\nGenericL2Name: OpcUa\n");
    let Some(result) =
        judged(&place, "tsn pair rtc.yaml --with example.yaml --with opcua.yaml --cycles 200")
    else {
        return;
    };
    assert_all_came_back(&result["runs"][0]);
    assert!(
        ["Rtc", "EtherCAT", "OpcUa"]
            .iter()
            .all(|c| count(&result["runs"][0], &format!("{c}.received")) > 0)
    );
}

#[test]
fn a_mismatch_fails_with_its_reason_and_no_key_is_shown() {
    let place = Place::new();
    place.write("reference.yaml", format!("{RTC}{SECURED}f"));
    for (mirror, words) in [
        (format!("{RTC}{SECURED}0"), "another key"),
        (format!("{}{SECURED}f", RTC.replace("100", "200")), "VID 100, not 200"),
    ] {
        place.write("mirror.yaml", mirror);
        let Some(result) = judged(&place, "tsn pair reference.yaml mirror.yaml --cycles 200")
        else {
            return;
        };
        assert_eq!(result["verdict"], "fail");
        assert!(result["summary"]["caveats"].to_string().contains(words), "{}", result["summary"]);
        assert!(!result.to_string().contains("0123456789abcde"));
    }
}

#[test]
fn ignored_receive_errors_are_reported_and_no_check() {
    let place = Place::new();
    place.write("reference.yaml", format!("{RTC}RtcIgnoreRxErrors: true"));
    place.write("mirror.yaml", format!("{RTC}RtcPcp: 1"));
    let Some(result) =
        judged(&place, "tsn pair reference.yaml mirror.yaml --cycles 300 --port packet")
    else {
        return;
    };
    let reference = &result["runs"][0];
    assert!(
        count(reference, "lost") > 0
            && reference["limitations"].to_string().contains("IgnoreRxErrors")
    );
    assert!(list(&reference["checks"]).iter().all(|check| check["name"] != "lost frames"));
}

#[test]
fn bad_input_and_a_missing_interface_start_nothing() {
    let place = Place::new();
    place.write("typo.yaml", format!("{RTC}RtcFrameLenght: 128"));
    assert!(
        place.run("tsn pair typo.yaml --out out").expect_status(2).stderr.contains("typo.yaml:5")
    );
    place.write("rtc.yaml", RTC);
    let absent = place.run("tsn mirror -c rtc.yaml --interface absent0 --out out").expect_status(3);
    assert!(absent.stderr.contains("absent0") && !place.path("out").exists());
}

#[test]
fn classes_that_differ_only_in_their_interface_cannot_share_one() {
    let place = Place::new();
    for name in ["a", "b"] {
        let keys =
            format!("GenericL2Enabled: 1\nGenericL2Name: {name}\nGenericL2Interface: {name}");
        place.write(&format!("{name}.yaml"), keys);
    }
    for arguments in ["mirror -c a.yaml b.yaml -i absent0", "pair a.yaml --with b.yaml"] {
        let refused = place.run(&format!("tsn {arguments} --cycles 10 --out out"));
        if need(refused.status != Some(3), &format!("the virtual wire: {}", refused.stderr)) {
            assert!(refused.expect_status(2).stderr.contains("on one interface, a and b send"));
        }
    }
}

#[test]
fn a_workload_is_set_up_run_and_torn_down() {
    if !need_program("cc") {
        return;
    }
    let place = Place::new();
    let source = r#"
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        struct instance { int id, cpu; void *file; };
        static int runs;
        /* RTC-Testbench's example needs a large block to be zero. */
        static int dirty(void) { free(memset(malloc(65536), 1, 65536)); return ((char *)malloc(65536))[4096]; }
        int begin(struct instance *i, int argc, char **argv) { return dirty() || argc != 2 || !(i->file = fopen(argv[1], "w")); }
        int work(struct instance *i, int argc, char **argv) { runs++; return argc; }
        void end(struct instance *i) { fprintf(i->file, "%d", runs); fclose(i->file); }"#;
    place.write("work.c", source);
    run(Command::new("cc")
        .args(["-shared", "-fPIC", "-o", "work.so", "work.c"])
        .current_dir(place.path("")))
    .expect_status(0);
    let keys = "Enabled: true,File: work.so,Function: work,SetupFunction: begin,SetupArguments: runs.txt,TeardownFunction: end,SkipCount: 3";
    let keys: String = keys.split(',').map(|key| format!("RtcRxWorkload{key}\n")).collect();
    place.write("rtc.yaml", format!("{RTC}{keys}"));
    let Some(result) = judged(&place, "tsn pair rtc.yaml --cycles 200") else { return };
    let worker =
        list(&result["runs"]).iter().find(|run| run["role"] == "reference workload").unwrap();
    let runs: i64 = place.read("runs.txt").parse().unwrap();
    assert_eq!(
        (number(&worker["cycles"]), number(&worker["series"]["Rtc.workload"]["count"])),
        (runs, runs - 3)
    );
    assert_eq!([count(worker, "workload_failures"), count(worker, "allocations")], [0; 2]);
    assert!(place.read("out/reference.log").contains("RtcRxWorkloadMax="));
}

#[test]
fn sigusr1_clears_the_exported_figures_and_not_the_result() {
    let place = Place::new();
    let dashboard = UdpSocket::bind("127.0.0.1:0").unwrap();
    dashboard.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    let port = dashboard.local_addr().unwrap().port();
    place.write("rtc.yaml", format!("{RTC}StatsCollectionIntervalNS: 50ms\nLogJson: true\nLogJsonHost: 127.0.0.1\nLogJsonPort: {port}"));
    if judged(&place, "qualify --only tsn --load idle --cycles 2").is_none() {
        return;
    }
    let mut pair =
        place.start("tsn pair rtc.yaml --duration 60s --wait sleep --trace off --force --out out");
    let sent = || {
        let mut message = [0; 4096];
        let length = dashboard.recv(&mut message).unwrap();
        number(
            &serde_json::from_slice::<Value>(&message[..length]).unwrap()["testbench"]["stats"]["FramesSent"],
        )
    };
    eventually("a second has been sent", || sent() > 1000);
    pair.signal("USR1");
    eventually("the figures start again", || sent() < 1000);
    pair.signal("INT");
    pair.finish();
    assert!(count(&place.stored("out")["runs"][0], "sent") > 1000);
}

#[test]
fn a_reference_that_starts_first_survives_a_link_loss_against_the_binary_named_mirror() {
    if !(need_root() && need_program("ip") && need_program("unshare")) {
        return;
    }
    let place = Place::new();
    std::os::unix::fs::symlink(TACTUM, place.path("mirror")).unwrap();
    for end in ["a", "b"] {
        let own = format!(
            "RtcXdpEnabled: false\nRtcInterface: end_{end}\nLogFile: {end}.log\nRtcTxThreadCpu: 0\n"
        );
        place.write(
            &format!("{end}.yaml"),
            format!("{RTC}{own}StatsCollectionIntervalNS: 50ms\nStatsHistogramEnabled: true"),
        );
    }
    let script = r#"
        "$0" tsn reference -c a.yaml --wait sleep --trace off --out out >/dev/null & reference=$!
        until_logged a.log RtcSent 1
        ./mirror --config=b.yaml & mirror=$!
        until_logged a.log 'RtcReceived=[1-9]' 1
        ip link set end_a down; until_logged a.log 'link is down' 99
        ip link set end_a up; until_logged a.log 'up again' 99; until_logged a.log mismatch 99
        kill $reference; wait $reference; echo "reference $?"
        kill $mirror; wait $mirror; echo "mirror $?""#;
    let said = on_veth(&place, script);
    for words in
        ["RtcVid=100", "RttMin[us]", "reference 1", "Stopping all application threads...\nmirror 0"]
    {
        assert!(said.contains(words), "{words}: {said}");
    }
    let reference = &place.stored("out")["runs"][0];
    assert_eq!((&reference["status"], count(reference, "link_losses")), (&"complete".into(), 1));
    assert!(["lost", "unanswered", "received"].iter().all(|name| count(reference, name) > 0));
    assert!(reference["series"].get("Rtc.one_way").is_none());
    assert!(place.read("histogram.txt").contains("Testbench RTT Histogram"));
}

#[test]
fn qualify_and_the_study_measure_without_the_scenario_s_requirements() {
    let place = Place::new();
    let Some(qualified) = judged(&place, "qualify --only tsn --load idle --cycles 200") else {
        return;
    };
    assert_all_came_back(&qualified["runs"][0]);
    let study = judged(&place, "study tsn --cycle 20ms --cycles 10").unwrap();
    assert_eq!([&qualified["verdict"], &study["verdict"]], ["measured"; 2]);
    let row = &study["study"]["tables"][0]["rows"][0];
    let least = number(&study["runs"][0]["series"]["TsnHigh.rtt"]["min_ns"]) as f64;
    assert_eq!([&row["published"][0], &row["measured"][0]], [1786.0, (least / 1e3).round()]);
    assert!(place.read("out/report.html").contains("Linutronix"));
}
