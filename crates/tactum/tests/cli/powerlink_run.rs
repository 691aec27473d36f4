//! POWERLINK on the engine. Nothing here asserts a small latency.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;
use tactum_testkit::{eventually, need, need_program, need_root, workspace};

use crate::powerlink_operate::furnish;
use crate::support::{Place, Running, inject_bursts, list, number, run, start_bursts};

const QUIET: &str = "--trace off --wait sleep";
/// With the patience for a busy test machine.
const LINE: &str = "cycle: 5ms\nasync_timeout: 5ms\nnodes:\n  1: { input_bytes: 2, output_bytes: 1, pres_timeout: 2ms, threshold: 400 }\n  7: { input_bytes: 2, output_bytes: 1, pres_timeout: 2ms, threshold: 400 }\n";

fn counter(run: &Value, name: &str) -> i64 {
    number(&run["counters"][name])
}

pub fn has_wire(place: &Place) -> bool {
    let tried = place.run(&format!("powerlink network --nodes 1 --cycles 1 {QUIET}"));
    need(tried.status != Some(3), "the virtual wire")
}

/// A network namespace with the two ends `near` and `far` of a cable. It vanishes with its holder.
pub struct Cable(Running);

impl Cable {
    pub fn lay() -> Option<Self> {
        if !["unshare", "nsenter", "ip"].into_iter().all(need_program) {
            return None;
        }
        let script = "ip link add near type veth peer name far && ip link set near up && echo laid && exec sleep 120";
        let mut holder = Running::start(Command::new("unshare").args(["-Urn", "sh", "-c", script]));
        need(holder.first_line() == "laid\n", "a user namespace").then_some(Self(holder))
    }

    pub fn enter(&self) -> [String; 6] {
        let holder = self.0.0.id().to_string();
        ["nsenter", "-U", "-n", "--preserve-credentials", "-t", &holder].map(Into::into)
    }

    pub fn plug_in(&self) {
        let [program, arguments @ ..] = self.enter();
        run(Command::new(program).args(arguments).args("ip link set far up".split(' ')))
            .expect_status(0);
    }

    fn command(&self, place: &Place, arguments: &str) -> Command {
        let wrapper = self.enter();
        place.under(
            &wrapper.each_ref().map(String::as_str),
            &format!("powerlink {arguments} {QUIET}"),
        )
    }

    /// Its lines go to the file `NAME.log`, and its result to the folder `NAME`.
    pub fn start(&self, place: &Place, name: &str, arguments: &str) -> Running {
        let log = std::fs::File::create(place.path(&format!("{name}.log"))).unwrap();
        let mut command = self.command(place, &format!("{arguments} --out {name}"));
        Running(command.stdin(Stdio::null()).stdout(log).spawn().unwrap())
    }
}

fn cable_with_managing_node(place: &Place) -> Option<(Cable, Running)> {
    let cable = Cable::lay()?;
    place.write("line.yaml", LINE);
    cable.plug_in();
    let active = cable.start(place, "active", "mn -i near --config line.yaml");
    await_line(place, "active", "MN: went from NotActive to PreOperational1");
    Some((cable, active))
}

pub fn await_line(place: &Place, name: &str, text: &str) {
    eventually(text, || place.read(&format!("{name}.log")).contains(text));
}

pub fn interrupt(mut running: Running) {
    running.signal("INT");
    assert_eq!(running.0.wait().unwrap().code(), Some(0));
}

#[test]
fn an_ordinary_user_runs_a_chain_whose_data_is_checked() {
    let place = Place::of_ordinary_user();
    if !has_wire(&place) {
        return;
    }
    let result = place
        .result("powerlink network --nodes 12 --chained --cycle 10ms --cycles 50 --wait sleep --capture c.pcap");
    let [mn, cn] = list(&result["runs"]) else { panic!("not two runs") };
    assert_eq!([&mn["role"], &cn["role"], &mn["status"]], ["mn", "cn", "complete"]);
    assert_eq!(number(&mn["cycles"]) + number(&mn["missed"]), 50, "the boot does not count");
    assert!(counter(mn, "time_to_operational_ns") > 0 && counter(mn, "data_checked") > 0);
    assert_eq!([counter(mn, "operational"), counter(cn, "operational")], [12, 12]);
    assert_eq!(
        [counter(mn, "data_wrong"), counter(mn, "allocations"), counter(cn, "allocations")],
        [0; 3]
    );
    assert_eq!(mn["settings"]["soc_timestamps"], "kernel");
    assert!(mn["simulated"].to_string().contains("between chained nodes"));
    assert!((1..50).contains(&number(&mn["series"]["soc_jitter"]["count"])));
    assert!(number(&mn["series"]["chained_response"]["count"]) > 0);
    assert_eq!([&mn["nodes"][0]["role"], &mn["nodes"][0]["state"]], ["chained", "Operational"]);

    let seen = &place.result("powerlink analyze c.pcap")["runs"][0];
    assert_eq!([counter(seen, "operational"), counter(seen, "malformed")], [12, 0]);
    assert!(seen["events"].to_string().contains("StopNode"));
}

#[test]
fn every_example_runs_with_right_data() {
    let place = Place::new();
    if !has_wire(&place) {
        return;
    }
    for name in ["minimal", "chained", "press"] {
        let file = workspace().join(format!("examples/powerlink/{name}.yaml"));
        let mut command = place.command(&format!(
            "powerlink network --cycle 2ms --cycles 150 --json {QUIET} --config"
        ));
        let mn = &run(command.arg(file)).expect_status(0).json()["runs"][0];
        assert_eq!(counter(mn, "operational"), number(&mn["settings"]["nodes"]), "{name}");
        assert!(counter(mn, "data_checked") > 0 && counter(mn, "data_wrong") == 0, "{name}");
    }
}

#[test]
fn a_stall_is_counted_and_drops_nobody() {
    let place = Place::new();
    if !has_wire(&place) {
        return;
    }
    let mut running =
        place.start(&format!("powerlink network --cycle 2ms --duration 1h --out o {QUIET}"));
    let lines = BufReader::new(running.0.stdout.as_mut().unwrap()).lines();
    assert!(lines.map(Result::unwrap).take(12).any(|line| line.contains("3 of 3 Operational")));
    running.signal("STOP");
    std::thread::sleep(std::time::Duration::from_millis(300));
    running.signal("CONT");
    std::thread::sleep(std::time::Duration::from_millis(300));
    running.signal("INT");
    running.finish().expect_status(0);
    let mn = &place.stored("o")["runs"][0];
    assert!(number(&mn["missed"]) >= 100);
    assert_eq!(["operational", "resets", "data_wrong"].map(|name| counter(mn, name)), [3, 0, 0]);
}

#[test]
fn stalls_of_the_managing_node_during_the_boot_do_not_break_up_a_chain() {
    if !need_root() || !need_program("python3") {
        return;
    }
    let place = Place::new();
    let network = "powerlink network --nodes 20 --chained --cycle 2ms --cycles 20 --out o";
    let mut running = place.start(&format!("{network} {QUIET}"));
    inject_bursts(100, 7, 15);
    running.finish().expect_status(0);
    assert_eq!(counter(&place.stored("o")["runs"][0], "operational"), 20);
}

#[test]
fn what_cannot_run_is_refused_with_the_fix() {
    let place = Place::new();
    place.write("line.yaml", LINE);
    place.write("foreign", "some other file\n");
    place.write("newer", "tactum powerlink parameters 2\n");
    place.write("unfit", "tactum powerlink parameters 1\n1 0x1000/0 00000000\n");
    let object = r#"<Object index="1000" name="Type" objectType="7" dataType="0007"/>"#;
    let body = format!(r#"<ObjectList>{object}</ObjectList><deviceCommissioning nodeID="240"/>"#);
    place.write("mn.xdc", format!("<ISO15745ProfileContainer>{body}</ISO15745ProfileContainer>"));
    for (arguments, status, words) in [
        ("network --nodes 40 --chained --cycle 250us", 2, "use a cycle of 3"),
        ("network --cycle 1500ns", 2, "whole microseconds"),
        ("network --nodes 240", 2, "1 to 239"),
        ("network --nodes 2 --config line.yaml", 2, "cannot be used with"),
        ("mn -i lo --config line.yaml --cycle 10us", 2, "cannot fit"),
        ("mn -i absent0 --config line.yaml", 3, "no network interface"),
        ("cn -i absent0 --nodes 1-3,2", 2, "node 2 is named twice"),
        ("cn -i absent0 --nodes 3-1", 2, "write 1-3"),
        ("cn -i absent0 --nodes 2 --config line.yaml", 2, "choose from 1, 7"),
        ("cn -i absent0 --xdd mn.xdc", 2, "made for node 240"),
        ("cn -i absent0 --store foreign", 2, "foreign:1: does not begin with"),
        ("cn -i absent0 --store newer", 2, "version 2"),
        ("cn -i absent0 --store unfit", 2, "node 1 does not take"),
    ] {
        let refused = place.run(&format!("powerlink {arguments}")).expect_status(status);
        assert!(refused.stderr.contains(words), "{arguments}: {}", refused.stderr);
    }
    assert_eq!(place.read("foreign"), "some other file\n");
}

#[test]
fn a_boot_says_what_it_waits_for_and_a_returning_node_is_held() {
    let place = Place::new();
    let Some(cable) = Cable::lay() else { return };
    place.write("line.yaml", LINE);
    let mn = cable.start(&place, "mn", "mn -i near --config line.yaml --arm");
    await_line(&place, "mn", "network: waiting for the link");
    cable.plug_in();
    let first = cable.start(&place, "first", "cn -i far --nodes 1");
    await_line(&place, "mn", "network: node 7: no answer to IdentRequests");
    let second = cable.start(&place, "second", "cn -i far --nodes 7 --config line.yaml");
    await_line(&place, "second", "node 7: is Operational");
    await_line(&place, "mn", "node 7: went from ReadyToOperate to Operational");
    interrupt(second);
    await_line(&place, "mn", "; trying again in");
    let _again = cable.start(&place, "again", "cn -i far --nodes 7");
    await_line(&place, "mn", "node 7: is back; its outputs stay safe until acknowledged");
    interrupt(mn);
    await_line(&place, "again", "node 7: is Stopped");
    interrupt(first);

    let mn = &place.stored("mn")["runs"][0];
    assert!(counter(mn, "pres_lost") > 0 && counter(mn, "resets") > 0);
    assert!(list(&mn["simulated"]).is_empty() && mn["settings"]["armed"] == true);
    let cn = &place.stored("first")["runs"][0];
    assert_eq!((number(&cn["cycle_ns"]), counter(cn, "allocations")), (5_000_000, 0));
}

#[test]
fn a_second_managing_node_is_reported_and_a_failed_boot_is_exit_1() {
    let place = Place::new();
    let Some((cable, active)) = cable_with_managing_node(&place) else { return };
    let second = "mn -i far --config line.yaml --duration 600ms --json --capture c.pcap";
    let second = run(&mut cable.command(&place, second)).expect_status(1).json();
    drop(active);
    let said = second["runs"][0]["limitations"].to_string();
    assert!(
        said.contains("did not become Operational: silent while another managing node"),
        "{said}"
    );
    assert!(!place.read("active.log").contains("another is active"));
}

#[test]
fn a_second_managing_node_on_the_same_interface_is_refused() {
    let place = Place::new();
    let Some((cable, active)) = cable_with_managing_node(&place) else { return };
    let second = "mn -i near --config line.yaml --duration 300ms --json";
    let said = run(&mut cable.command(&place, second)).expect_status(3).stderr;
    assert!(said.contains("a managing node or a scan already uses near"), "{said}");
    // The claim ends with its holder, and is taken anew for each run.
    drop(active);
    let twice = format!("{second} --load idle,cpu");
    let result = run(&mut cable.command(&place, &twice)).expect_status(1).json();
    assert_eq!(list(&result["runs"]).len(), 2);
    assert!(!result.to_string().contains("already uses"));
}

#[test]
fn a_budget_is_not_passed_on_a_line_that_has_died() {
    let place = Place::new();
    let Some(cable) = Cable::lay() else { return };
    place.write("line.yaml", LINE);
    cable.plug_in();
    let nodes = cable.start(&place, "cn", "cn -i far --config line.yaml");
    let mut mn = cable.start(&place, "mn", "mn -i near --config line.yaml --budget 10s");
    await_line(&place, "mn", "network: running");
    drop(nodes);
    await_line(&place, "mn", "no answer to IdentRequests");
    mn.signal("INT");
    assert_eq!(mn.0.wait().unwrap().code(), Some(1));
    assert!(place.read("mn/result.json").contains("mandatory nodes lost at the end"));
}

#[test]
fn a_listener_to_cross_traffic_waits_until_the_line_is_armed() {
    let place = Place::new();
    let Some(cable) = Cable::lay() else { return };
    cable.plug_in();
    let listener = "7: { cross_traffic: { 0x6200/2: cn1.in1 },";
    place.write("line.yaml", LINE.replace("7: {", listener));
    let _cn = cable.start(&place, "cn", "cn -i far --nodes 1,7");
    let mn = cable.start(&place, "mn", "mn -i near --config line.yaml");
    await_line(&place, "mn", "node 7: takes data from other nodes, so it starts once armed");
    interrupt(mn);
    assert!(!place.read("cn.log").contains("node 7: is Operational"));
    let _armed = cable.start(&place, "armed", "mn -i near --config line.yaml --arm");
    await_line(&place, "cn", "node 7: is Operational");
}

#[test]
fn separate_processes_form_a_chain_of_devices_from_their_xdd() {
    let place = Place::new();
    let Some(cable) = Cable::lay() else { return };
    cable.plug_in();
    furnish(&place);
    let xdd = place.read("island.xdd").replace("0x00000245", "0x00040245");
    place.write("island.xdd", xdd.replace(r#"Chaining="false""#, r#"Chaining="true""#));
    let head =
        "cycle: 20ms\nasync_timeout: 20ms\npres_timeout: 8ms\nthreshold: 4000\nchained: true";
    let nodes = "1-2: { device: island.xdd, inputs: [Pressure], outputs: [PressureSetpoint] }";
    place.write("line.yaml", format!("{head}\nnodes:\n  {nodes}\n"));
    let cn = cable.start(&place, "cn", "cn -i far --nodes 1-2 --xdd island.xdd");
    let mn = cable.start(&place, "mn", "mn -i near --config line.yaml");
    await_line(&place, "mn", "network: running");
    interrupt(cn);
    interrupt(mn);
    let nodes = &place.stored("cn")["runs"][0]["nodes"];
    assert_eq!([&nodes[0]["role"], &nodes[1]["role"]], ["chained"; 2]);
    assert!(number(&place.stored("mn")["runs"][0]["series"]["chained_response"]["count"]) > 0);
}

#[test]
fn stored_parameters_outlast_the_process_only_in_a_named_file() {
    let place = Place::new();
    let Some(cable) = Cable::lay() else { return };
    cable.plug_in();
    let save = "1: { store: true, parameters: { 0x1300/0: { type: u32, value: 9000 } } }";
    place.write("line.yaml", format!("cycle: 5ms\nnodes:\n  {save}\n"));
    let cn = cable.start(&place, "cn", "cn -i far --store kept.txt");
    let mn = cable.start(&place, "mn", "mn -i near --config line.yaml");
    await_line(&place, "mn", "node 1: configured with");
    await_line(&place, "cn", "stored in kept.txt");
    drop(mn);
    interrupt(cn);
    assert!(
        place.read("kept.txt").contains("\n1 0x1300/0 28230000\n"),
        "{}",
        place.read("kept.txt")
    );
    let again = run(&mut cable.command(&place, "cn -i far --store kept.txt --duration 10ms"));
    let said = again.expect_status(1).stdout;
    assert!(said.contains("Node 1 starts with") && said.contains("No managing node was heard"));
}

#[test]
fn a_study_that_is_ended_early_keeps_its_tables() {
    let place = Place::new();
    if !has_wire(&place) {
        return;
    }
    place.run("study powerlink --cycle 1ms").expect_status(2);
    let mut running = place.start("study powerlink --cycles 20 --trace off --out o");
    place.await_checkpoint("o");
    running.signal("INT");
    running.0.wait().unwrap();
    let result = place.stored("o");
    assert_eq!(result["runs"][0]["settings"]["purpose"], "load table");
    assert_eq!(result["study"]["tables"][0]["rows"][0]["published"][0], 37.0);
}

#[test]
fn the_search_tries_only_cycles_that_fit() {
    let place = Place::new();
    if !has_wire(&place) {
        return;
    }
    let search = "--nodes 1 --inputs 1400 --outputs 1400 --find-cycle --cycle 2ms --duration 50ms --miss-rate 90%";
    let result = place.result(&format!("powerlink network {search} {QUIET}"));
    let search = &result["searches"][0];
    assert!(number(&search["cycle_ns"]) <= 2_000_000);
    assert!(list(&search["trials"]).iter().all(|trial| number(&trial["cycle_ns"]) >= 250_000));
}

#[test]
fn a_boot_that_a_load_prevents_does_not_fail_a_qualification_without_requirement() {
    if !need_root() || !need_program("python3") {
        return;
    }
    let place = Place::new();
    // A few cycles in every half second are too few for a boot.
    let bursts = start_bursts(80, 1, 500);
    let qualify = "qualify --only powerlink --cpu 1 --cycle 200us --cycles 20 --load idle --out o";
    place.run(qualify).expect_status(0);
    drop(bursts);
    let result = place.stored("o");
    assert_eq!([&result["verdict"], &result["runs"][0]["status"]], ["measured", "skipped"]);
}

#[test]
fn qualify_runs_a_chain_under_three_loads() {
    let place = Place::new();
    if !has_wire(&place) {
        return;
    }
    let result = place.result("qualify --only powerlink --cycle 4ms --cycles 20 --trace off");
    let managing = list(&result["runs"]).iter().filter(|run| run["role"] != "cn");
    assert_eq!(Vec::from_iter(managing.map(|run| &run["load"])), ["idle", "network", "all"]);
    assert_eq!(counter(&result["runs"][0], "operational"), 10);
}
