//! Operating a POWERLINK line: scan, SDO, commands, and IP through the asynchronous slot.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;

use serde_json::{Value, json};
use tactum_testkit::{eventually, need, need_program, workspace};

use crate::powerlink_run::{Cable, await_line, has_wire, interrupt};
use crate::support::{Finished, Place, Running, list, run};

/// With the patience for a busy test machine.
pub const LINE: &str = "cycle: 4ms\nasync_timeout: 4ms\npres_timeout: 1500us\nthreshold: 4000\nnodes:
  1: { name: supply, device: island.xdd, inputs: { pressure: Pressure }, outputs: { setpoint: PressureSetpoint } }
  7: { input_bytes: 1, output_bytes: 1 }\n";

/// The example's valve island with a domain, as `island.xdd`, and a network with it.
pub fn furnish(place: &Place) {
    let xdd = std::fs::read_to_string(workspace().join("examples/powerlink/valve-island.xdd"));
    let recipe = format!(
        r#"<Object index="2100" name="Recipe" objectType="7" dataType="000F" accessType="rw" defaultValue="0x{}"/><Object index="6200""#,
        "00".repeat(2000)
    );
    place.write("island.xdd", xdd.unwrap().replace(r#"<Object index="6200""#, &recipe));
    place.write("line.yaml", LINE);
}

/// A cable, and commands run beside it.
struct Bench {
    place: Place,
    cable: Cable,
}

impl Bench {
    fn new() -> Option<Self> {
        let (place, cable) = (Place::new(), Cable::lay()?);
        cable.plug_in();
        furnish(&place);
        Some(Self { place, cable })
    }

    fn start(&self, name: &str, arguments: &str) -> Running {
        let running = self.cable.start(&self.place, name, arguments);
        await_line(&self.place, name, ": is ");
        running
    }

    fn run(&self, arguments: &str) -> Finished {
        let wrapper = self.cable.enter();
        let wrapper = wrapper.each_ref().map(String::as_str);
        run(&mut self.place.under(&wrapper, &format!("powerlink {arguments}")))
    }

    #[track_caller]
    fn says(&self, arguments: &str) -> String {
        self.run(arguments).expect_status(0).stdout
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, status: i32, words: &str) {
        let said = self.run(arguments).expect_status(status).stderr;
        assert!(said.contains(words), "{said}");
    }

    fn await_status(&self, what: &str, holds: impl Fn(&Value) -> bool) {
        eventually(what, || {
            let status = self.run("status --json");
            status.status == Some(0) && holds(&status.json())
        });
    }

    fn shell(&self, script: &str) -> Finished {
        let [program, arguments @ ..] = self.cable.enter();
        run(Command::new(program).args(arguments).args(["sh", "-c", script]))
    }

    fn start_mn(&self, flags: &str) -> Running {
        let mn = self.cable.start(
            &self.place,
            "mn",
            &format!("mn -i near -c line.yaml --force {flags}"),
        );
        self.await_status("the line runs", |status| status["waiting_for"] == "running");
        mn
    }
}

fn input<'a>(status: &'a Value, name: &str) -> &'a Value {
    &list(&status["inputs"]).iter().find(|input| input["name"] == name).unwrap()["value"]
}

fn has_tun() -> bool {
    let device = std::fs::File::options().write(true).open("/dev/net/tun");
    need(device.is_ok(), "/dev/net/tun") && need_program("ping")
}

#[test]
fn without_a_managing_node_parameters_move_to_a_replacement_and_nobody_is_reset() {
    let Some(bench) = Bench::new() else { return };
    let cn = bench.start("cn", "cn -i far --nodes 1,32 --xdd island.xdd");
    let nodes = &bench.run("scan -i near --json").expect_status(0).json()["nodes"];
    assert_eq!(list(nodes).iter().map(|node| &node["id"]).collect::<Vec<_>>(), [1, 32]);
    assert!(nodes[0]["features"].to_string().contains("SDO by ASnd"));

    let first = "-i near -n 1 --xdd island.xdd";
    let recipe: Vec<_> = (0..2000).map(|n| (n % 251) as u8).collect();
    bench.place.write("recipe.bin", &recipe);
    bench.says(&format!("sdo write Recipe --from recipe.bin {first}"));
    bench.says(&format!("sdo write filtertime 33 {first}"));
    bench.says(&format!("sdo backup island.yaml {first}"));
    assert!(bench.place.read("island.yaml").contains("value: 33, name: 'FilterTime'"));
    bench.refuses(&format!("sdo backup island.yaml {first}"), 2, "--force");

    let restored =
        bench.run("sdo restore island.yaml -i near -n 32 --json").expect_status(0).json();
    assert_eq!([&restored["stored"], &restored["refused"]], [&json!(true), &json!([])]);
    bench.says("sdo read 0x2100 --to copy.bin -i near -n 32");
    assert_eq!(std::fs::read(bench.place.path("copy.bin")).unwrap(), recipe);
    bench.refuses("sdo read 0x1000 -i near -n 2", 3, "node 2 does not answer");
    interrupt(cn);
    assert_eq!(bench.place.stored("cn")["runs"][0]["nodes"][0]["counters"]["resets"], 0);
}

#[test]
fn a_running_line_is_scanned_forced_stopped_and_acknowledged() {
    let Some(bench) = Bench::new() else { return };
    let _nodes = bench.start("cn", "cn -i far -c line.yaml --arm");
    let _stranger = bench.start("stranger", "cn -i far --nodes 9");
    let mn = bench.start_mn("");
    let mode = |name| bench.place.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("tactum"), mode("tactum/powerlink-near.sock")], [0o700, 0o600]);
    bench.refuses("force cn7.out1 5", 2, "not armed");
    let scan = bench.says("scan -i near");
    assert!(scan.contains("\n7     Operational") && scan.contains("\n9*    PreOp"), "{scan}");
    // What a killed managing node leaves behind is no obstacle to the next.
    drop(mn);
    assert!(bench.place.path("tactum/powerlink-near.sock").exists());
    let mn = bench.start_mn("--arm");

    bench.refuses("force cn7.out2 5", 2, "did you mean `cn7.out1`");
    bench.refuses("force cn7.out1 256", 2, "not a value of type u8");
    bench.says("force supply.setpoint -300");
    let pressure = |wanted: i16| move |status: &Value| *input(status, "supply.pressure") == wanted;
    bench.await_status("the node echoes the force", pressure(-300));
    assert!(bench.says("status").contains("forced output"));
    bench.says("nmt reset 1");
    bench.await_status("it is back and held", |status| {
        let node = &status["nodes"][0];
        node["waiting_for"].to_string().contains("acknowledged") && pressure(0)(status)
    });
    assert_eq!(bench.says("acknowledge 1"), "1 node acknowledged.\n");
    bench.says("acknowledge all");
    bench.await_status("the force reaches it again", pressure(-300));
    assert_eq!(bench.says("release"), "1 output released.\n");
    bench.await_status("the output is safe", pressure(0));
    bench.says("nmt stop 7");
    bench.await_status("node 7 has stopped", |status| {
        status["nodes"][1]["state"] == "Stopped" && input(status, "cn7.in1").is_null()
    });

    // To a program that cannot find the socket, it is somebody else's managing node.
    std::fs::rename(bench.place.path("tactum"), bench.place.path("away")).unwrap();
    bench.refuses("scan -i far", 3, "a managing node is active at");
    bench.refuses("scan -i near", 3, "already uses near");
    std::fs::rename(bench.place.path("away"), bench.place.path("tactum")).unwrap();
    interrupt(mn);
    assert!(!bench.place.read("mn.log").contains("another is active"));
    assert!(!bench.place.path("tactum/powerlink-near.sock").exists());
    bench.refuses("status", 3, "no managing node");
}

#[test]
fn an_ordinary_user_reads_writes_and_restores_on_the_virtual_wire() {
    let place = Place::of_ordinary_user();
    if !has_wire(&place) {
        return;
    }
    furnish(&place);
    let flags = "--cycle 1ms --duration 100s --trace off --wait sleep --socket s";
    let _line = place.start(&format!("powerlink network -c line.yaml {flags}"));
    let ask = |arguments: &str| place.run(&format!("powerlink {arguments} --socket s"));
    eventually("the line runs", || ask("status").stdout.contains("armed: running"));
    let sdo = |arguments: &str, status| ask(&format!("sdo {arguments} -n 1")).expect_status(status);

    assert_eq!(sdo("read FilterTime", 0).stdout, "10\n");
    assert_eq!(sdo("read NMT_CycleLen_U32 --json", 0).json()["values"][0]["value"], 1000);
    assert_eq!(sdo("read 1018", 0).stdout.lines().count(), 4);
    for (arguments, status, words) in [
        ("write FilterTime 501", 1, "the value is too high (0x06090031)"),
        ("write FilterTime x", 2, "not a value of type u16"),
        ("write PressureSetpoint 1", 2, "--arm"),
        ("write 0x5000 1", 2, "--type"),
        ("read 0x5000", 1, "no such object"),
        ("read FiltreTime", 2, "did you mean `FilterTime`"),
    ] {
        let said = sdo(arguments, status).stderr;
        assert!(said.contains(words), "{said}");
    }

    sdo("backup b.yaml", 0);
    sdo("write FilterTime 20", 0);
    let text = place.read("b.yaml");
    place.write("high.yaml", text.replace("value: 10, name: 'Filter", "value: 900, name: 'Filter"));
    assert!(sdo("restore high.yaml", 1).stderr.contains("refuses FilterTime at 0x2000/0"));
    assert!(ask("sdo restore b.yaml -n 7").expect_status(2).stderr.contains("another kind"));
    place.write("saved.yaml", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    sdo("restore saved.yaml", 0);
    assert_eq!(sdo("read FilterTime", 0).stdout, "10\n");
    assert_eq!(ask("status --json").json()["nodes"][0]["resets"], 0);
}

#[test]
fn the_socket_replaces_nothing_that_lives_and_bounds_its_clients() {
    let place = Place::new();
    if !has_wire(&place) {
        return;
    }
    let network = "powerlink network --nodes 1 --cycle 4ms --trace off --wait sleep --socket";
    place.write("file", "mine");
    let _taken = UnixListener::bind(place.path("taken")).unwrap();
    for name in ["file", "taken"] {
        place.run(&format!("{network} {name}")).expect_status(3);
    }
    assert_eq!(place.read("file"), "mine");

    let _line = place.start(&format!("{network} s --duration 100s"));
    let status = || place.run("powerlink status --socket s");
    eventually("it answers", || status().status == Some(0));
    let connect = || UnixStream::connect(place.path("s")).unwrap();
    for (query, words) in
        [(vec![b'x'; 400 << 10], "too long"), ("[2,\"status\"]\n".into(), "not understood")]
    {
        let (mut stream, mut reply) = (connect(), [0; 40]);
        // It may hang up before it has all.
        let _ = stream.write_all(&query);
        stream.read_exact(&mut reply).unwrap();
        assert!(String::from_utf8_lossy(&reply).contains(words));
    }
    let idle: Vec<_> = (0..16).map(|_| connect()).collect();
    assert!(status().stderr.contains("8 clients"));
    drop(idle);
    eventually("it answers again", || status().status == Some(0));
}

#[test]
fn ping_and_sdo_over_udp_pass_through_the_asynchronous_slot() {
    let Some(bench) = Bench::new().filter(|_| has_tun()) else { return };
    let filter =
        |value| format!("for f in /proc/sys/net/ipv4/conf/*/rp_filter; do echo {value} >$f; done");
    bench.shell(&filter(0)).expect_status(0);
    bench.refuses("mn -i near -c line.yaml --tap plk0", 3, "rp_filter=1");
    bench.shell(&filter(1)).expect_status(0);
    bench.refuses("mn -i near -c line.yaml --tap far", 3, "already");

    // Node 1 needs an IP stack of its own, and so a namespace.
    let script = "echo ready; until ip link set far up; do sleep 0.02; done 2>&-; \
        echo 1 >/proc/sys/net/ipv4/conf/far/rp_filter; exec \"$0\" \"$@\" >cn.log";
    let enter = bench.cable.enter();
    let wrapper = enter.iter().map(String::as_str).chain(["unshare", "-n", "sh", "-c", script]);
    let cn = "powerlink cn -i far -c line.yaml --tap plk1 --trace off --wait sleep --out cn";
    let mut cn = Running::start(&mut bench.place.under(&wrapper.collect::<Vec<_>>(), cn));
    assert_eq!(cn.first_line(), "ready\n");
    bench.shell(&format!("ip link set far netns {}", cn.0.id())).expect_status(0);
    let mn = bench.start_mn("--tap plk0");

    // The kernel beside node 1 answers, in fragments too. Node 7 answers by itself.
    for target in ["192.168.100.1", "-s 700 192.168.100.1", "192.168.100.7"] {
        let said = bench.shell(&format!("ping -c 2 -i 0.2 -w 20 {target}")).expect_status(0).stdout;
        assert!(!said.contains("DUP"), "{said}");
    }
    assert_eq!(bench.says("sdo read 0x1F93/1 --udp 192.168.100.7"), "7\n");
    let recipe = "segmented ".repeat(150);
    bench.place.write("recipe.txt", &recipe);
    bench.says("sdo write 0x2100 --from recipe.txt --udp 192.168.100.1");
    bench.says("sdo read 0x2100 --to copy.txt --udp 192.168.100.1:3819");
    assert_eq!(bench.place.read("copy.txt"), recipe);
    interrupt(mn);
    assert_eq!(bench.place.stored("mn")["runs"][0]["counters"]["allocations"], 0);
    bench.shell("ip link show plk0").expect_status(1);
}

#[test]
fn ping_reaches_a_node_inside_the_virtual_wire() {
    let Some(bench) = Bench::new().filter(|_| has_tun()) else { return };
    let flags = "--nodes 2 --cycle 2ms --duration 100s --tap plk0";
    let _line = bench.cable.start(&bench.place, "line", &format!("network {flags}"));
    bench.await_status("the line runs", |status| status["waiting_for"] == "running");
    let log = bench.place.read("line.log");
    let enter = log.split("`sudo ").nth(1).and_then(|rest| rest.split('`').next()).unwrap();
    let ping = bench.shell(&format!("{enter} ping -c 2 -i 0.2 -w 20 192.168.100.2"));
    assert!(!ping.expect_status(0).stdout.contains("DUP"));
    bench.shell("ip link show plk0").expect_status(1);
}
