//! `orb serve`, `orb bench` and `study corba`.

use std::process::Command;

use serde_json::Value;
use tactum_testkit::corba::{Peer, omniorb_peer, succeed};
use tactum_testkit::{eventually, need, need_program, need_root, workspace};

use crate::support::{Place, Running, TACTUM, inject_bursts, list, number, processes_in, run};

const GENTLE: &str = "--policy other --wait sleep --trace off";

/// Also returns its IOR.
fn serve(place: &Place, flags: &str) -> (Running, String) {
    let mut server = place.start(&format!("orb serve --out served {GENTLE} {flags}"));
    let ior = server.first_line().trim().to_owned();
    assert!(ior.starts_with("IOR:"), "{ior}");
    (server, ior)
}

fn stop(place: &Place, mut server: Running) -> Value {
    server.signal("TERM");
    let finished = server.finish().expect_status(0);
    assert!(!finished.stdout.contains("worst 0"), "{}", finished.stdout);
    place.stored("served")
}

fn with_role<'a>(result: &'a Value, role: &str) -> &'a Value {
    list(&result["runs"]).iter().find(|run| run["role"] == role).expect(role)
}

fn series_of(run: &Value) -> Vec<&str> {
    run["series"].as_object().unwrap().keys().map(String::as_str).collect()
}

fn has_shared_memory(process: &Running) -> bool {
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", process.0.id())).unwrap();
    // Two rings of 64 KiB and their positions.
    let is_rings = |line: &str| {
        let mut ends = line.split([' ', '-']).map(|hex| usize::from_str_radix(hex, 16).unwrap());
        let start = ends.next().unwrap();
        line.contains("memfd:") && (128 << 10..=192 << 10).contains(&(ends.next().unwrap() - start))
    };
    maps.lines().any(is_rings)
}

#[test]
fn an_ordinary_user_times_calls_to_a_server_process() {
    let place = Place::of_ordinary_user();
    for flags in ["tcp --size 0 --wait sleep", "shm --size 100KiB", "tcp --size 1024 --wait spin"] {
        let result = place.result(&format!("orb bench --cycles 50 --transport {flags}"));
        let [client, server] = list(&result["runs"]) else { panic!("not two runs") };
        assert_eq!([&client["workload"], &client["role"]], ["rpc", "client"]);
        assert_eq!((series_of(client), series_of(server)), (vec!["round_trip"], vec!["execution"]));
        assert_eq!([&client["cycles"], &client["series"]["round_trip"]["count"]], [50, 50]);
        assert_eq!(client["counters"]["allocations"], 0, "{flags}");
        assert_eq!(server["counters"]["requests"], 53, "three calls warm up");
        assert_eq!([&server["group"], &server["status"]], [&client["group"], &client["status"]]);
        assert!(client["cycle_ns"].is_null() && server["missed"].is_null());
    }
    assert_eq!(processes_in(&place.path("")), 0);
}

#[test]
fn a_cycle_has_a_lateness_and_a_budget_is_judged() {
    let place = Place::new();
    let result = place.result(&format!("orb bench --cycle 2ms --cycles 20 {GENTLE}"));
    let client = &result["runs"][0];
    assert_eq!(number(&client["cycles"]) + number(&client["missed"]), 20);
    assert_eq!(client["series"]["round_trip"]["count"], client["series"]["lateness"]["count"]);
    let missed = place.run(&format!("orb bench --cycles 5 --budget 1ns --json {GENTLE}"));
    let check = &missed.expect_status(1).json()["runs"][0]["checks"][0];
    assert!(check["name"].as_str().unwrap().contains("round_trip"), "{check}");

    let result = place.result("qualify --only rpc --duration 50ms --load idle");
    assert_eq!(with_role(&result, "client")["cycle_ns"], 1_000_000);
}

#[test]
fn of_two_ends_that_poll_on_the_only_two_cpus_one_gives_way() {
    let place = Place::new();
    if !need_root() || !need(std::thread::available_parallelism().unwrap().get() > 1, "two CPUs") {
        return;
    }
    for wait in ["spin", "hybrid"] {
        let arguments = format!("orb bench --cycles 20 --trace off --json --wait {wait}");
        let result = run(&mut place.under(&["taskset", "-c", "0,1"], &arguments));
        let result = result.expect_status(0).json();
        let [client, server] = list(&result["runs"]) else { panic!("not two runs") };
        assert_ne!(client["cpu"], server["cpu"]);
        assert_eq!(server["realtime"], false);
        assert!(server["limitations"].to_string().contains("CPU"), "{server}");
    }
}

#[test]
fn a_slow_call_is_blamed_on_the_task_that_took_its_cpu() {
    let place = Place::new();
    if !need_root() || !need_program("python3") {
        return;
    }
    let mut bench =
        place.start("orb bench --cpu 1 --policy other --wait sleep --duration 60s --out slow");
    place.await_checkpoint("slow");
    inject_bursts(5, 20, 30);
    bench.signal("TERM");
    bench.finish().expect_status(0);
    let result = place.stored("slow");
    let causes = list(&result["runs"][0]["causes"]);
    assert!(causes.iter().any(|cause| cause["cause"] == "task"), "{causes:?}");
}

#[test]
fn the_server_process_dies_with_its_client() {
    let place = Place::new();
    let mut bench = place.start(&format!("orb bench --cycle 5ms --duration 60s --out a {GENTLE}"));
    place.await_checkpoint("a");
    assert_eq!(processes_in(&place.path("")), 2);
    bench.0.kill().unwrap();
    eventually("the server has gone", || processes_in(&place.path("")) == 0);
}

#[test]
fn each_lane_is_a_run_without_a_lateness() {
    let place = Place::new();
    let (server, ior) =
        serve(&place, "--lane 10000 --lane 20000 --band 0-14999 --band 15000-30000");
    let bench = |flags| place.run(&format!("orb bench {ior} {GENTLE} {flags}"));
    bench("--corba-priority 5000 --cycles 10 --giop 1.1").expect_status(0);
    bench("--corba-priority 30000 --cycles 20 --transport shm").expect_status(0);
    assert!(bench("--corba-priority 30001").expect_status(2).stderr.contains("lies in no band"));
    let result = stop(&place, server);
    // With one call that asks for the interface, and three that warm up.
    for (role, requests) in [("lane 10000", 14), ("lane 20000", 24)] {
        let lane = with_role(&result, role);
        assert_eq!(lane["counters"]["requests"], requests);
        assert_eq!(series_of(lane), ["execution"]);
    }
    assert!(!result["summary"].to_string().contains("lateness was"));
    assert!(bench("").expect_status(3).stderr.contains("cannot connect"));
}

#[test]
fn a_bare_server_writes_nothing() {
    let place = Place::new();
    let mut server = place.start("orb serve --bare --policy other --pin loopback");
    let ior = server.first_line();
    place.run(&format!("orb bench {ior} --cycles 5 --out a {GENTLE}")).expect_status(0);
    server.signal("INT");
    server.finish().expect_status(0);
    assert_eq!(std::fs::read_dir(place.path("")).unwrap().count(), 1);
}

#[test]
fn either_end_of_shared_memory_notices_that_the_other_was_killed() {
    let place = Place::new();
    let (mut server, ior) = serve(&place, "");
    let start = |wait| {
        let flags = "--transport shm --policy other --trace off --duration 100s --timeout 100s";
        let client = place.start(&format!("orb bench {ior} {flags} --wait {wait} --out {wait}"));
        place.await_checkpoint(wait);
        client
    };
    let mut client = start("hybrid");
    assert!(has_shared_memory(&server));
    client.0.kill().unwrap();
    eventually("the server has let go of the memory", || !has_shared_memory(&server));

    let clients = ["sleep", "spin"].map(|wait| (wait, start(wait)));
    server.0.kill().unwrap();
    for (wait, mut client) in clients {
        client.finish().expect_status(1);
        let run = &place.stored(wait)["runs"][0];
        assert!(run["reason"].as_str().unwrap().starts_with("a call failed"), "{}", run["reason"]);
        assert_eq!(run["counters"]["timeouts"], 0);
    }
}

#[test]
fn another_user_gets_tcp_but_no_shared_memory() {
    if !need_root() {
        return;
    }
    let place = Place::of_ordinary_user();
    let (server, ior) = serve(&place, "");
    let as_root = |transport| {
        let arguments = format!("orb bench {ior} --cycles 5 {GENTLE} --transport {transport}");
        run(Command::new(TACTUM).args(arguments.split(' ')).current_dir(place.path("")))
    };
    assert!(as_root("shm").expect_status(3).stderr.contains("no shared memory to this user"));
    as_root("tcp").expect_status(0);
    assert_eq!(stop(&place, server)["runs"][0]["counters"]["refused"], 1);
}

#[test]
fn omniorb_calls_our_server_and_is_called() {
    let Some(peer) = omniorb_peer("put", &[workspace().join("examples/corba/put.idl")]) else {
        return;
    };
    let place = Place::new();
    let theirs = Peer::start(Command::new(&peer).arg("serve"));
    let ior = theirs.line();
    for version in ["1.0", "1.1", "1.2"] {
        let flags = format!("--giop {version} --size 20000 --cycles 5 {GENTLE}");
        assert_eq!(place.result(&format!("orb bench {ior} {flags}"))["runs"][0]["cycles"], 5);
    }
    let (ours, ior) = serve(&place, "--lane 100 --lane 200");
    succeed(Command::new(&peer).args(["call", &ior, "20000", "5"]));
    let result = stop(&place, ours);
    let requests = |lane| number(&with_role(&result, lane)["counters"]["requests"]);
    assert_eq!([requests("lane 100"), requests("lane 200")], [5, 0]);
}

#[test]
fn tshark_and_ss_see_each_lanes_marking() {
    if !need_root() || !["tshark", "ss", "unshare"].into_iter().all(need_program) {
        return;
    }
    let place = Place::new();
    let script = format!(
        "set -e; ip link set lo up
        trap 'kill $server $capture $client; wait' EXIT
        tshark -i lo -a duration:60 -w calls.pcapng 2> capture.log & capture=$!
        $0 orb serve --bare --policy other --listen 127.0.0.1:2809 --lane 100:dscp=10 \
            --lane 32767:dscp=by-priority,socket-priority=5 > ior & server=$!
        until grep -q IOR ior && grep -q 'Capture started' capture.log; do sleep 0.05; done
        $0 orb bench ior {GENTLE} --corba-priority 100 --cycles 3
        $0 orb bench ior {GENTLE} --corba-priority 32767 --dscp 34 --socket-priority 3 \
            --cycle 20ms --duration 60s --out high & client=$!
        until [ -e high/result.json ]; do sleep 0.05; done
        ss --tcp --tos --numeric > sockets
        until tshark -r calls.pcapng -Y 'giop.type == 1 && tcp.port == 2810' | grep -q GIOP
        do sleep 0.05; done"
    );
    let mut command = Command::new("timeout");
    command.args(["90", "unshare", "--net", "sh", "-c", &script, TACTUM]);
    run(command.current_dir(place.path(""))).expect_status(0);

    let sockets = place.read("sockets");
    for marks in [["tos:0xb8", "class_id:0x5"], ["tos:0x88", "class_id:0x3"]] {
        let has_both = |line: &str| marks.iter().all(|mark| line.contains(mark));
        assert!(sockets.lines().any(has_both), "{sockets}");
    }
    let seen = |filter: &str, field: &str| {
        let mut tshark = Command::new("tshark");
        tshark.args(["-r", "calls.pcapng", "-Y", filter, "-T", "fields", "-e", field]);
        let printed = run(tshark.current_dir(place.path(""))).stdout;
        Vec::from_iter(std::collections::BTreeSet::from_iter(printed.lines().map(String::from)))
    };
    for (packets, code_point) in [
        ("dstport == 2809", "0"),
        ("srcport == 2809", "10"),
        ("dstport == 2810", "34"),
        ("srcport == 2810", "46"),
    ] {
        assert_eq!(seen(&format!("giop && tcp.{packets}"), "ip.dsfield.dscp"), [code_point]);
    }
    assert_eq!(seen("giop.type == 0", "giop.rt_corba_priority"), ["100", "32767"]);
}

#[test]
fn the_study_fills_its_tables_and_compares() {
    let place = Place::of_ordinary_user();
    let shown =
        place.run("study corba --duration 60ms --load idle --out a").expect_status(0).stdout;
    assert!(shown.contains("From edge to output"), "{shown}");
    let result = place.stored("a");
    let tables = list(&result["study"]["tables"]);
    assert!(tables.len() >= 3, "{tables:?}");
    // A stall may leave a run this short without an edge.
    let chains =
        ["call of 0 B", "call of 1 MiB", "two priorities"].map(|it| with_role(&result, it));
    let measured = Vec::from_iter(chains.into_iter().filter(|run| run["status"] != "skipped"));
    assert!(!measured.is_empty());
    for run in measured {
        assert_eq!(run["status"], "complete", "{}", run["reason"]);
        assert_eq!(run["series"]["response"]["count"], run["series"]["round_trip"]["count"]);
    }
    assert!(number(&with_role(&result, "server")["counters"]["private_bytes"]) > 0);
    assert!(place.read("a/report.html").contains("From edge to output"));
    let compared = place.result("compare a a");
    let ran = list(&result["runs"]).iter().filter(|run| run["status"] != "skipped");
    assert_eq!(list(&compared["pairs"]).len(), ran.count());
}

#[test]
fn the_study_calls_a_receiver_elsewhere() {
    let place = Place::new();
    let (server, ior) = serve(&place, "--pin loopback");
    let flags = "--duration 50ms --load idle --policy other --trace off";
    let result = place.result(&format!("study corba --receiver {ior} {flags}"));
    assert!(result["study"]["remarks"].to_string().contains("edge to the reply"));
    let calls = list(&result["runs"]).iter().filter(|run| run["workload"] == "rpc");
    let calls: i64 = calls.map(|run| number(&run["cycles"])).sum();
    let served = &stop(&place, server)["runs"][0]["counters"];
    assert!(number(&served["requests"]) > calls && served["system_exceptions"] == 0);
}

#[test]
fn the_check_for_inversion_fails_without_lanes() {
    if !need_root() {
        return;
    }
    let place = Place::new();
    let study = "study corba --duration 200ms --load idle --trace off --json";
    let check = |flags: &str, status| {
        let result = place.run(&format!("{study} {flags}")).expect_status(status).json();
        let run = with_role(&result, "two priorities");
        assert!(number(&run["counters"]["contended"]) > 0);
        let named = |check: &&Value| check["name"] == "priority inversions";
        list(&run["checks"]).iter().find(named).unwrap()["passed"].clone()
    };
    assert_eq!([check("", 0), check("--without-lanes", 1)], [true, false]);
}

#[test]
fn bad_flags_are_refused_with_the_cause() {
    let place = Place::new();
    for (arguments, cause) in [
        ("orb serve --listen ::1", "not an address"),
        ("orb serve --advertise 127.0.0.1:2809", "no port"),
        ("orb serve --lane 40000", "0 to 32767"),
        ("orb serve --lane 1:colour=red", "no setting of a lane"),
        ("orb serve --lane 1 --lane 1", "two lanes"),
        ("orb serve --lane 200 --mapping direct", "maps to no priority"),
        ("orb serve --lane 1 --band 5-9", "no lane lies in the band"),
        ("orb serve --lane 1 --priority 5", "--mapping"),
        ("orb serve --lane 1 --lane 2 --wait spin", "a CPU each"),
        ("orb serve --priority-model server-declared", "needs a priority"),
        ("orb serve --budget 1ms", "cannot know how late"),
        ("orb serve --dscp 64", "no code point"),
        ("orb bench --size 5MiB", "more than a message holds"),
        ("orb bench IOR:zz", "IOR"),
        ("study corba --wait spin", "share CPUs"),
        ("study tsn --without-lanes", "corba study"),
    ] {
        let stderr = place.run(arguments).expect_status(2).stderr;
        assert!(stderr.contains(cause), "{arguments}: {stderr}");
    }
    assert_eq!(std::fs::read_dir(place.path("")).unwrap().count(), 0);
}
