//! Our managing and controlled nodes against those of openPOWERLINK 2.7.2, and before Wireshark.
//!
//! `TACTUM_OPENPOWERLINK=FOLDER cargo test -p tactum --test cli powerlink_peer`, as root. The
//! cycles are long, since the machine may stall.

mod cdc;
mod stage;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tactum_core::Nanos;
use tactum_powerlink::wire::{Body, Message, NodeId};
use tactum_sim::capture::Reader;
use tactum_testkit::{built_peer, eventually, need_program, need_root};

use crate::namespace::Process;
use crate::support::{Finished, Place, TACTUM, list, number, run};
use cdc::{Line, NODES};
use stage::{CAPTURE, PEER, Side, Stage, await_operational};

const POWERLINK: &str = "ether proto 0x88ab";
const QUIETLY: &str = "-i WIRE --wait sleep --trace off --out ours";
const DEVICE: &str = "apps/common/objdicts/CiA401_CN/00000000_POWERLINK_CiA401_CN.xdd";
const DEMO_CDC: &str = "apps/common/openCONFIGURATOR_projects/Demo_3CN/output/mnobd.cdc";

/// The peer, and the machine for this test alone.
fn peer() -> Option<(PathBuf, Place)> {
    let has_tools = || ["nsenter", "ip", "dumpcap", "tshark"].into_iter().all(need_program);
    Some((built_peer(PEER).filter(|_| need_root() && has_tools())?, Place::new()))
}

/// For all of the peer's programs.
fn their_cpu() -> usize {
    tactum_sys::sched::affinity().unwrap().iter().next().unwrap()
}

/// Each has an interface of its own, on a bridge that floods like a hub.
fn their_nodes(stage: &Stage, peer: &Path) -> [Process; 3] {
    let link = |words: &str| {
        run(&mut stage.command(Side::Cn, "ip", &format!("link {words}"))).expect_status(0);
    };
    link("add hub up type bridge ageing_time 0 mcast_snooping 0");
    link("set WIRE master hub");
    NODES.map(|id| {
        link(&format!("add port{id} up master hub type veth peer name cn{id}"));
        link(&format!("set cn{id} up"));
        let name = format!("cn{id}");
        let node =
            stage.start_demo(&name, Side::Cn, peer, their_cpu(), &format!("-d {name} -n {id}"));
        eventually("their node has started", || node.read("out").contains("Press p"));
        node
    })
}

/// Returns when their nodes are Operational. Each node's safe output is its id.
fn our_mn(stage: &Stage, peer: &Path) -> Process {
    let node = |id| {
        format!(
            "  {id}:\n    device: {}\n    inputs: {{ keys: 0x6000/1 }}\n    \
             outputs: {{ lights: 0x6200/1 }}\n    safe: {{ lights: {id} }}\n",
            peer.join(DEVICE).display()
        )
    };
    let head = "cycle: 20ms\nthreshold: 0\npres_timeout: 4ms\nasync_timeout: 8ms\nnodes:\n";
    stage.write("line.yaml", head.to_owned() + &NODES.map(node).concat());
    let words = format!("powerlink mn -c line.yaml --arm {QUIETLY}");
    let mut mn = stage.start_tactum("mn", Side::Mn, &words);
    await_operational(&mut mn, &NODES);
    mn
}

/// Ends `powerlink mn` or `cn`, whose nodes must all have been Operational.
fn finish(stage: &Stage, ours: &mut Process) -> Value {
    assert_eq!(ours.stop(), Some(0), "{}{}", ours.read("out"), ours.read("err"));
    let result = File::open(stage.folder.path().join("ours/result.json")).unwrap();
    let run = serde_json::from_reader::<_, Value>(result).unwrap()["runs"][0].take();
    assert_eq!(number(&run["counters"]["operational"]), 3, "{}", ours.read("out"));
    run
}

/// A line for each frame that matches.
fn tshark(capture: &Path, filter: &str) -> String {
    run(Command::new("tshark").arg("-r").arg(capture).args(["-Y", filter])).expect_status(0).stdout
}

fn assert_well_formed(capture: &Path) {
    assert_eq!(tshark(capture, "!epl || _ws.malformed || _ws.expert.severity >= error"), "");
}

/// A node's one byte each way, from every frame so far that called it valid.
#[derive(Default)]
struct Exchanged {
    outputs: Vec<u8>,
    inputs: Vec<u8>,
}

fn exchanged(stage: &Stage) -> BTreeMap<u8, Exchanged> {
    let mut all = BTreeMap::from(NODES.map(|id| (id, Exchanged::default())));
    let file = File::open(stage.folder.path().join(CAPTURE)).unwrap();
    let Ok(mut reader) = Reader::new(file) else { return all };
    while let Ok(Some(packet)) = reader.next_packet() {
        let Message { to, from, body } = Message::parse(packet.link().unwrap().payload).unwrap();
        match body {
            Body::Preq(preq) if preq.ready => {
                all.get_mut(&to.0).unwrap().outputs.extend(preq.payload.first());
            }
            Body::Pres(pres) if pres.ready && from == NodeId::MN => {
                all.values_mut()
                    .zip(pres.payload)
                    .for_each(|(node, byte)| node.outputs.push(*byte));
            }
            Body::Pres(pres) if pres.ready => {
                all.get_mut(&from.0).unwrap().inputs.extend(pres.payload.first());
            }
            _ => {}
        }
    }
    all
}

/// Asks their node for its outputs until it shows these.
fn await_outputs(node: &Process, outputs: u8) {
    let lights: String = (0..8).map(|bit| ['-', '*'][usize::from(outputs >> bit & 1)]).collect();
    eventually(&format!("their node shows {lights}"), || {
        node.press("p");
        std::thread::sleep(std::time::Duration::from_millis(100));
        let printed = node.read("out");
        printed.rsplit_once("outputs: ").is_some_and(|(_, last)| last.starts_with(&lights))
    });
}

#[test]
fn our_mn_configures_their_nodes_and_exchanges_data() {
    let Some((peer, _turn)) = peer() else { return };
    let stage = Stage::new();
    let nodes = their_nodes(&stage, &peer);
    let mut dumpcap = stage.capture(POWERLINK);
    let mut mn = our_mn(&stage, &peer);

    for (node, id) in nodes.iter().zip(NODES) {
        await_outputs(node, id);
    }
    // Each press moves the one bit of its inputs up.
    nodes[1].press("ii");
    eventually("the new input is sent", || exchanged(&stage)[&32].inputs.last() == Some(&4));

    let run = finish(&stage, &mut mn);
    assert_eq!(number(&run["counters"]["malformed"]), 0);
    dumpcap.stop();
    assert_well_formed(&stage.folder.path().join(CAPTURE));
}

#[test]
fn our_mn_runs_their_cdc() {
    let Some((peer, _turn)) = peer() else { return };
    let stage = Stage::new();
    let _nodes = their_nodes(&stage, &peer);
    // Three programs on one CPU do not answer within its 200 µs, so later entries allow 8 ms.
    let mut cdc = std::fs::read(peer.join(DEMO_CDC)).unwrap();
    for address in NODES.map(|id| [0x92, 0x1F, id]).into_iter().chain([[0x8A, 0x1F, 2]]) {
        cdc.extend([&address[..], &4u32.to_le_bytes(), &8_000_000u32.to_le_bytes()].concat());
        cdc[0] += 1;
    }
    stage.write("mnobd.cdc", cdc);
    let words = format!("powerlink mn -c mnobd.cdc {QUIETLY}");
    let mut mn = stage.start_tactum("mn", Side::Mn, &words);
    await_operational(&mut mn, &NODES);
    finish(&stage, &mut mn);
}

#[test]
fn their_nodes_are_scanned_read_written_and_forced() {
    let Some((peer, _turn)) = peer() else { return };
    let stage = Stage::new();
    let nodes = their_nodes(&stage, &peer);
    let ask = |words: &str, status| {
        let mut command = stage.command(Side::Mn, TACTUM, &format!("powerlink {words} -i WIRE"));
        let Finished { stdout, stderr, .. } = run(&mut command).expect_status(status);
        stdout + &stderr
    };
    let transfers = |timeout: &str| {
        assert!(ask("sdo read 0x1008 -n 32", 0).contains("openPOWERLINK device"));
        ask(&format!("sdo write 0x1300 {timeout} -n 32"), 0);
        assert!(ask("sdo read 0x1300 -n 32", 0).contains(timeout));
        assert!(ask("sdo read 0x5555/1 -n 32", 1).contains("06020000"));
    };

    eventually("a scan finds all three", || {
        let scan: Value = serde_json::from_str(&ask("scan --json", 0)).unwrap();
        list(&scan["nodes"]).iter().map(|node| number(&node["id"])).eq(NODES.map(i64::from))
    });
    transfers("12345");

    let mut mn = our_mn(&stage, &peer);
    transfers("23456");
    ask("force cn110.lights 165", 0);
    await_outputs(&nodes[2], 165);
    nodes[0].press("iii");
    eventually("the new input is in our image", || {
        let status: Value = serde_json::from_str(&ask("status --json", 0)).unwrap();
        list(&status["inputs"])
            .iter()
            .any(|input| input["name"] == "cn1.keys" && input["value"] == 8)
    });
    finish(&stage, &mut mn);
}

/// Their configuration manager is the SDO client of our nodes, which have no mapping before.
fn their_mn_runs_our_nodes(chained: usize) {
    let Some((peer, _turn)) = peer() else { return };
    let stage = Stage::new();
    let [cycle, pres_timeout, async_timeout] = [20, 2, 8].map(Nanos::from_millis);
    stage.write("mnobd.cdc", Line { cycle, pres_timeout, async_timeout, chained }.cdc());
    let mut dumpcap = stage.capture(POWERLINK);
    let words = format!("powerlink cn --nodes 1,32,110 --arm {QUIETLY}");
    let mut cn = stage.start_tactum("cn", Side::Cn, &words);
    let mn = stage.start_demo("mn", Side::Mn, &peer, their_cpu(), "-d WIRE");
    await_operational(&mut cn, &NODES);

    // Their application moves a light in every cycle, until it sees an input: then it rests for
    // at least 20. Our nodes send back what they get.
    eventually("each light has moved, come back and come to rest", || {
        exchanged(&stage).values().all(|Exchanged { outputs, inputs }| {
            let Some(&light) = outputs.last().filter(|light| light.is_power_of_two()) else {
                return false;
            };
            let has_moved = outputs.iter().any(|earlier| ![0, light].contains(earlier));
            has_moved && outputs.ends_with(&[light; 10]) && inputs.ends_with(&[light; 5])
        })
    });
    for id in NODES {
        let news = format!("Node {id} entered state NmtCsOperational");
        assert!(mn.read("out").contains(&news), "{}", mn.read("out"));
    }
    let run = finish(&stage, &mut cn);
    let roles: Vec<_> = list(&run["nodes"]).iter().map(|node| node["role"].clone()).collect();
    assert_eq!(roles, [0, 1, 2].map(|at| if at < chained { "chained" } else { "polled" }));
    dumpcap.stop();
    assert_well_formed(&stage.folder.path().join(CAPTURE));
}

#[test]
fn their_mn_polls_our_nodes() {
    their_mn_runs_our_nodes(0);
}

#[test]
fn their_mn_chains_our_nodes() {
    their_mn_runs_our_nodes(3);
}

#[test]
fn their_mn_chains_two_of_our_nodes_and_polls_the_third() {
    their_mn_runs_our_nodes(2);
}

#[test]
fn wireshark_finds_nothing_malformed_in_a_whole_boot() {
    if !(need_root() && need_program("tshark")) {
        return;
    }
    let place = Place::new();
    for (flag, typical) in [("--chained", "epl.pres && epl.src == 240"), ("", "epl.preq")] {
        let flags = "--cycle 5ms --cycles 20 --wait sleep --trace off --force --out out";
        place.result(&format!("powerlink network --nodes 3 {flag} {flags} --capture boot.pcap"));
        let capture = place.path("boot.pcap");
        assert_well_formed(&capture);
        let seen = tshark(&capture, &format!("epl.asnd || {typical}"));
        for part in ["IDENT_RESPONSE", "WriteByIndex", "NMTResetConfiguration", "NMTStartNode"] {
            assert!(seen.contains(part), "no {part}");
        }
        assert!(seen.lines().any(|line| !line.contains("ASnd")), "no {typical}");
        std::fs::remove_file(capture).unwrap();
    }
}
