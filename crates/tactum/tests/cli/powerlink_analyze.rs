use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tactum_core::ethernet::MacAddress;
use tactum_powerlink::wire::{Body, Ident, Message, NmtState, NodeId, Preq, Pres, Soc};
use tactum_testkit::{need_program, samples};

use crate::support::{Place, list, number, run};

/// 239 nodes at 10 ms. The fifth SoC is 30 µs late, and node 100 answers only three times.
fn full_network() -> Vec<u8> {
    let mut file = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, 1_u32].map(u32::to_le_bytes).concat();
    let mut add = |micros: u32, to, from, body: Body| {
        let (message, mut frame) = (Message { to, from, body }, [0; 200]);
        let len = message.write_frame(body.multicast(), MacAddress([2; 6]), &mut frame).unwrap();
        file.extend([1_700_000_000, micros, len as u32, len as u32].map(u32::to_le_bytes).concat());
        file.extend(&frame[..len]);
    };
    let (all, mn, state) = (NodeId::BROADCAST, NodeId::MN, NmtState::Operational);
    add(
        0,
        all,
        NodeId(1),
        Body::Ident(Ident { state, host_name: b"<b>\x1b[2J", ..Ident::default() }),
    );
    for cycle in 0..10 {
        let soc = Soc { relative_time_us: u64::from(cycle) * 10_000, ..Soc::default() };
        add(cycle * 10_000 + if cycle == 4 { 30 } else { 0 }, all, mn, Body::Soc(soc));
        for id in 1..=239 {
            let at = cycle * 10_000 + u32::from(id) * 40;
            add(at, NodeId(id), mn, Body::Preq(Preq::default()));
            if id != 100 || cycle < 3 {
                add(at + 9, all, NodeId(id), Body::Pres(Pres { state, ..Pres::default() }));
            }
        }
    }
    file
}

fn analyze(place: &Place, capture: &Path) -> Value {
    let mut command = place.command("powerlink analyze --json --force --out out");
    run(command.arg(capture)).expect_status(0).json()["runs"][0].take()
}

#[test]
fn a_full_network_is_judged_and_stays_readable() {
    let place = Place::new();
    place.write("line.pcap", full_network());
    place.run("powerlink analyze line.pcap --budget 30us").expect_status(0);
    let shown = place.run("powerlink analyze line.pcap --budget 29us --out out").expect_status(1);
    assert!(
        shown.stdout.lines().count() < 70 && shown.stdout.contains("Silent"),
        "{}",
        shown.stdout
    );
    assert!(shown.stdout.contains("6 PRes lost in a row"), "{}", shown.stdout);
    assert_eq!(place.stored("out")["runs"][0]["counters"]["operational"], 238);
    let page = place.read("out/report.html");
    assert!(
        page.contains("<title>Silent from 34 ms</title>")
            && page.contains("&lt;b&gt;")
            && !page.contains('\x1b')
    );
    let told = place.result("powerlink analyze line.pcap --cycle 9ms --out told");
    assert_eq!(told["runs"][0]["series"]["soc_jitter"]["max_ns"], 1_030_000);
}

#[test]
fn a_cut_capture_is_analysed_and_other_files_are_refused() {
    let (place, whole) = (Place::new(), full_network());
    place.write("cut.pcap", &whole[..whole.len() - 5]);
    let cut = place.run("powerlink analyze cut.pcap --json").expect_status(0);
    assert!(cut.stderr.contains("warning: cut.pcap is cut short"), "{}", cut.stderr);
    assert_eq!(cut.json()["runs"][0]["counters"]["soc"], 10);
    for (bytes, cause) in [
        (&b""[..], "is empty"),
        (b"time,value\n", "neither pcap nor pcapng"),
        (&whole[..24], "no POWERLINK frame"),
        (&[&whole[..24], &[0xff; 16]].concat(), "damaged at byte 24"),
    ] {
        place.write("bad", bytes);
        let refusal = place.run("powerlink analyze bad --out never").expect_status(2).stderr;
        assert!(refusal.contains(cause) && refusal.contains("\nfix: "), "{refusal}");
        assert!(!place.path("never").exists());
    }
}

#[test]
fn interfaces_are_kept_apart_and_snapped_frames_suffice() {
    if !need_program("mergecap") || !need_program("editcap") {
        return;
    }
    let place = Place::new();
    place.write("a.pcap", full_network());
    for line in ["editcap -s 40 a.pcap b.pcapng", "mergecap -I none -w both a.pcap b.pcapng"] {
        let words = Vec::from_iter(line.split(' '));
        run(Command::new(words[0]).args(&words[1..]).current_dir(place.path(""))).expect_status(0);
    }
    let result = place.result("powerlink analyze both");
    let runs = list(&result["runs"]);
    assert_eq!((runs.len(), &runs[0]["counters"]), (2, &runs[1]["counters"]));
    let merged = place.result("powerlink analyze both --merge --out merged");
    assert_eq!(
        (list(&merged["runs"]).len(), number(&merged["runs"][0]["counters"]["soc"])),
        (1, 20)
    );
}

#[test]
fn recorded_networks_are_counted_as_by_tshark() {
    let Some(root) = samples("powerlink").filter(|_| need_program("tshark")) else { return };
    let files = ["openpowerlink-runs", "public-captures"].map(|name| root.join(name).read_dir());
    let paths = files.into_iter().flat_map(Result::unwrap).map(|file| file.unwrap().path());
    let place = Place::new();
    for capture in paths.filter(|path| path.extension().is_some_and(|ending| ending != "cdc")) {
        let mut tshark = Command::new("tshark");
        let types = run(tshark.args("-n -T fields -e epl.mtyp -r".split(' ')).arg(&capture));
        let (types, ours) = (types.expect_status(0).stdout, analyze(&place, &capture));
        for (code, name) in
            [("1", "soc"), ("3", "preq"), ("4", "pres"), ("5", "soa"), ("6", "asnd")]
        {
            let theirs = types.lines().filter(|line| *line == code).count();
            assert_eq!(ours["counters"][name], theirs, "{name} in {capture:?}");
        }
    }
    let dropout = analyze(&place, &root.join("openpowerlink-runs/dropout-rejoin-2cn-20ms.pcap"));
    let reset = list(&dropout["events"]).iter().find(|event| event["frame"] == 1816).unwrap();
    assert_eq!(reset["text"], "ResetNode: PRes lost too often (0x8243)");
    let chain = analyze(&place, &root.join("openpowerlink-runs/prc-3chained-1polled-20ms.pcap"));
    let roles = Vec::from_iter(list(&chain["nodes"]).iter().map(|node| &node["role"]));
    assert_eq!(roles, ["chained", "chained", "chained", "polled", "managing"]);
    let tour = analyze(&place, &root.join("openpowerlink-runs/sdo-tour-cn1-10ms.pcap"));
    let abort = list(&tour["events"]).iter().find(|event| event["frame"] == 2048).unwrap();
    assert_eq!(abort["text"], "writing 0x1000/0 aborted: the object is read-only (0x06010002)");
}
