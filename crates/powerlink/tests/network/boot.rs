//! Getting to Operational, and saying why not.

use std::process::Command;

use tactum_core::port::Port;
use tactum_core::{Instant, Nanos};
use tactum_powerlink::cn::{self, Config};
use tactum_powerlink::dictionary::Write;
use tactum_powerlink::files::load_network;
use tactum_powerlink::mn::{
    EventKind, ManagingNode, NetworkWait, NodeWait, Reason, RequestError, Settings, SetupError,
};
use tactum_powerlink::network::{Identity, Network, Schedule};
use tactum_powerlink::pdo::{Flow, Mapping};
use tactum_powerlink::station::Station;
use tactum_powerlink::wire::{
    AbortCode, Address, Body, ErrorCode, Features, NmtCommand, NmtState, NodeId,
};

use crate::rig::{Echo, MN_MAC, Rig, hand_over, mac, mixed, ms, network, port, stand_in, uniform};

#[test]
fn all_239_nodes_boot() {
    for chained in [false, true] {
        let mut rig = Rig::grouped(&Network::uniform(239, ms(4), chained, 1, 1).unwrap()).armed();
        assert_eq!(rig.failures(), []);
        assert!((1..=239).all(|id| rig.applied(id) != 0));
        let counters = rig.mn.status().counters;
        assert_eq!((counters.pres_lost, counters.unsent, counters.events_dropped), (0, 0, 0));
    }
}

#[test]
fn forty_nodes_boot_in_three_seconds_on_a_slow_wire() {
    for mandatory in [true, false] {
        let mut network = uniform(40, true);
        network.nodes.iter_mut().for_each(|node| node.mandatory = mandatory);
        let mut rig = Rig::grouped(&network);
        rig.hub
            .set_faults(tactum_sim::Faults { delay: Nanos::from_micros(60), ..Default::default() });
        rig.boot();
        assert!(rig.now() < Instant(0) + ms(3000), "{:?}", rig.now());
    }
}

#[test]
fn the_sample_cdcs_boot() {
    let Some(folder) = tactum_testkit::samples("powerlink") else { return };
    let folders = ["cdc", "openpowerlink-runs"].map(|name| folder.join(name).read_dir().unwrap());
    let paths = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut booted = 0;
    for path in paths.filter(|path| path.extension().is_some_and(|ending| ending == "cdc")) {
        println!("{}", path.display());
        let mut rig = Rig::new(&load_network(&path).unwrap().value);
        rig.boot();
        rig.run(rig.mn.period() * 50);
        assert_eq!((rig.failures(), rig.is_up()), (vec![], true));
        booted += 1;
    }
    assert!(booted >= 3);
}

#[test]
fn a_missing_mandatory_node_is_named_and_waited_for() {
    let mut rig = Rig::new(&uniform(3, false));
    rig.set_plugged(2, false);
    rig.run(ms(1500));
    let status = rig.mn.status();
    assert_eq!(status.state, NmtState::PreOperational1);
    assert_eq!(status.waiting.to_string(), "node 2: no answer to IdentRequests");
    assert_eq!(rig.count(EventKind::Overdue), 1);
    rig.set_plugged(2, true);
    rig.boot();
}

#[test]
fn an_optional_node_joins_a_running_network() {
    let mut rig = Rig::new(&mixed());
    rig.set_plugged(8, false);
    rig.until(ms(1000), |rig| rig.mn.status().operational == 7);
    rig.set_plugged(8, true);
    rig.boot();
    assert_eq!((rig.failures(), rig.mn.status().counters.pres_lost), (vec![], 0));
}

#[test]
fn each_part_of_the_identity_is_checked() {
    let right = Identity { device_type: 1, vendor: 2, product: 3, revision: 4, serial: 5 };
    for (wrong, what, found) in [
        (Identity { device_type: 9, ..right }, ErrorCode::WRONG_DEVICE_TYPE, 1),
        (Identity { vendor: 9, ..right }, ErrorCode::WRONG_VENDOR, 2),
        (Identity { product: 9, ..right }, ErrorCode::WRONG_PRODUCT, 3),
        (Identity { revision: 9, ..right }, ErrorCode::WRONG_REVISION, 4),
        (Identity { serial: 9, ..right }, ErrorCode::WRONG_SERIAL, 5),
    ] {
        let mut network = uniform(1, false);
        network.nodes[0].identity = right;
        let device = stand_in(&network.nodes[0]);
        network.nodes[0].identity = wrong;
        let mut rig = Rig::alone(&network, 1);
        rig.plug(device);
        rig.run(ms(400));
        assert_eq!(rig.failures(), [(1, Reason::Identity { what, found, expected: 9 })]);
    }
}

#[test]
fn a_node_that_cannot_chain_is_refused_aloud() {
    let network = uniform(1, true);
    let mut dictionary = network.nodes[0].simulated_dictionary().device().as_ref().clone();
    dictionary.set_default(Address::FEATURES, &0x1_0265_u32.to_le_bytes());
    let dictionary = tactum_powerlink::dictionary::Dictionary::new(dictionary.into());
    let mut rig = Rig::alone(&network, 1);
    rig.plug(cn::Node::new(Config::new(NodeId(1), mac(1)), dictionary, Echo::default()));
    rig.run(ms(400));
    assert_eq!(rig.failures(), [(1, Reason::Lacks(Features::CHAINING))]);
}

#[test]
fn a_refused_mapping_is_named_and_tried_ever_more_rarely() {
    let mut network = uniform(1, false);
    let device = stand_in(&network.nodes[0]);
    let address = Flow::Transmit.mapping_address(0, 1);
    let unmappable = Mapping::new(Address::CYCLE, 0, 32).to_bits().to_le_bytes();
    network.nodes[0].configure(Write::new(address, unmappable));
    let mut rig = Rig::alone(&network, 1);
    rig.plug(device);
    rig.run(ms(10_000));
    assert_eq!(
        rig.failures(),
        [(1, Reason::Download { address, abort: AbortCode::NOT_MAPPABLE }); 4]
    );
    assert_eq!(
        rig.mn.status().waiting.to_string(),
        "node 1: will be tried again: writing 0x1A00/1 failed: \
         the object cannot be mapped (0x06040041)"
    );
    assert_eq!(rig.cn(1).reset_reason(), Some(ErrorCode::CONFIGURATION_FAILED));
}

#[test]
fn a_stored_configuration_is_downloaded_only_if_its_stamp_differs() {
    let network = uniform(2, false);
    let mut other = network.clone();
    other.set_cycle(ms(7));
    let mut rig = Rig::alone(&network, 1);
    for (node, stored) in network.nodes.iter().zip([&network.nodes[0], &other.nodes[1]]) {
        let mut device = stand_in(node);
        device.restore(&stored.writes).unwrap();
        rig.plug(device);
    }
    rig.boot();
    let downloads = rig.events.iter().filter(|e| matches!(e.kind, EventKind::Configured { .. }));
    assert_eq!(downloads.map(|event| event.node.0).collect::<Vec<_>>(), [2]);
}

#[test]
fn a_download_leaves_nothing_stored_in_the_node() {
    let mut rig = Rig::new(&uniform(1, false)).armed();
    rig.mn.command(NodeId(1), NmtCommand::ResetNode).unwrap();
    rig.run(ms(2));
    assert_eq!(rig.cn(1).dictionary().number(Address::STAMP_DATE), Some(0));
    rig.boot();
}

#[test]
fn a_node_that_is_kept_alive_is_spared_the_first_reset() {
    let mut network = uniform(2, false);
    network.nodes[0].keep_alive = true;
    let mut rig = Rig::new(&network);
    rig.capture = Some(Vec::new());
    rig.boot();
    let resets = rig
        .captured()
        .filter(|m| matches!(m.body, Body::Command(c) if c.command == NmtCommand::ResetNode));
    assert_eq!(resets.map(|message| message.to).collect::<Vec<_>>(), [NodeId(2)]);
}

#[test]
fn a_node_that_does_not_get_ready_is_named() {
    let mut network = uniform(12, false);
    network.startup.pre_operational_2_timeout = ms(300);
    let mut rig = Rig::grouped(&network);
    rig.cn(7).application_mut().refuses = true;
    rig.run(ms(550));
    let awaited = NodeWait::State(NmtState::ReadyToOperate);
    assert_eq!(rig.mn.status().waiting, NetworkWait::Node(NodeId(7), awaited));
    rig.until(ms(1000), |rig| !rig.failures().is_empty());
    assert_eq!(rig.failures(), [(7, Reason::NotInTime(NmtState::ReadyToOperate))]);
    rig.cn(7).application_mut().refuses = false;
    rig.boot();
}

#[test]
fn it_waits_for_a_slow_link_and_then_listens() {
    let mut rig = Rig::new(&uniform(1, false));
    rig.capture = Some(Vec::new());
    rig.mn.set_link(false);
    rig.run(ms(6000));
    assert_eq!(rig.mn.status().waiting, NetworkWait::Link);
    rig.mn.set_link(true);
    rig.run(ms(150));
    assert_eq!((rig.mn.status().waiting, rig.captured().count()), (NetworkWait::Listening, 0));
    rig.boot();
}

#[test]
fn a_second_managing_node_listens_and_stays_silent() {
    let network = uniform(2, false);
    let mut rig = Rig::new(&network).armed();
    let mut second = ManagingNode::new(&network, Settings::new(mac(241))).unwrap();
    let mut its_port = port(&rig.hub);
    for _ in 0..600 {
        rig.run(ms(1));
        hand_over(&mut second, &mut its_port);
        second.begin_cycle(rig.now(), rig.now(), 0, &mut its_port);
        its_port.flush().unwrap();
    }
    assert_eq!((its_port.counters().sent, second.next_deadline()), (0, None));
    assert_eq!(second.status().waiting, NetworkWait::SecondMn(MN_MAC));
    assert_eq!(std::iter::from_fn(|| second.take_event()).count(), 1);
    assert!(rig.is_up());
}

#[test]
fn it_gives_way_to_a_managing_node_that_appears_later() {
    let mut rig = Rig::new(&uniform(2, false)).armed();
    let mut intruder = port(&rig.hub);
    let body = Body::Soc(Default::default());
    let soc = tactum_powerlink::wire::Message { to: NodeId::BROADCAST, from: NodeId::MN, body };
    for cycle in 0..300 {
        let frame = intruder.queue(60, Default::default()).unwrap();
        soc.write_frame(body.multicast(), mac(241), frame).unwrap();
        intruder.flush().unwrap();
        rig.run(ms(1));
        if cycle == 1 {
            rig.capture = Some(Vec::new());
        }
    }
    assert_eq!((rig.captured().count(), rig.count(EventKind::SecondMn(mac(241)))), (0, 1));
    assert!(!rig.node(1).inputs_valid);
    let mut rig = rig.armed();
    assert_eq!((rig.mn.status().held, rig.applied(1)), (2, 0));
}

#[test]
fn a_duplicate_id_is_reported() {
    let network = uniform(1, false);
    let mut rig = Rig::new(&network).armed();
    let twin = network.nodes[0].simulated_dictionary();
    rig.plug(cn::Node::new(Config::new(NodeId(1), mac(99)), twin, Echo::default()));
    rig.run(ms(50));
    assert_eq!(rig.count(EventKind::AddressConflict { first: mac(1), second: mac(99) }), 1);
}

#[test]
fn it_can_wait_to_be_started_and_start_all_at_once() {
    let mut network = uniform(3, false);
    (network.startup.automatic, network.startup.start_by_broadcast) = (false, true);
    let mut rig = Rig::new(&network);
    rig.run(ms(600));
    assert_eq!(rig.mn.status().waiting, NetworkWait::StartCommand);
    rig.capture = Some(Vec::new());
    rig.mn.command(NodeId::MN, NmtCommand::StartNode).unwrap();
    rig.boot();
    assert_eq!(rig.commands(), 1);
}

#[test]
fn a_scan_finds_nodes_and_reads_them_without_a_command() {
    let scanner = ManagingNode::scanner(Nanos::from_micros(500), Settings::new(MN_MAC));
    let mut rig = Rig::around(scanner, 1);
    let present = network("cycle: 1ms\nnodes:\n  1: {}\n  110: {}\n  239: {}");
    present.nodes.iter().for_each(|node| rig.plug(stand_in(node)));
    rig.capture = Some(Vec::new());
    rig.until(ms(2000), |rig| {
        matches!(rig.mn.status().waiting, NetworkWait::Scanning { rounds: 2.. })
    });
    let found = rig.mn.nodes().filter_map(|node| Some(node.found?.mac));
    assert_eq!(found.collect::<Vec<_>>(), [mac(1), mac(110), mac(239)]);
    assert_eq!(rig.read(110, Address::NODE_ID), Ok(vec![110]));
    assert_eq!(rig.mn.command(NodeId(1), NmtCommand::ResetNode), Err(RequestError::Scanning));
    rig.set_plugged(1, false);
    rig.run(ms(500));
    rig.mn.stop();
    rig.until(ms(20), |rig| rig.mn.is_stopped());
    assert_eq!(rig.commands(), 0);
    assert!(!rig.captured().any(|message| matches!(message.body, Body::Soc(_))));
}

#[test]
fn a_network_that_cannot_run_is_refused_at_the_start() {
    let refusal = |chained, spoil: fn(&mut Network)| {
        let mut network = uniform(2, chained);
        spoil(&mut network);
        ManagingNode::new(&network, Settings::new(MN_MAC)).unwrap_err()
    };
    let first = NodeId(1);
    assert_eq!(refusal(false, |n| n.nodes.reverse()), SetupError::Order(first));
    assert_eq!(refusal(false, |n| n.nodes[0].pres_limit = 5), SetupError::Payload(first));
    assert_eq!(refusal(true, |n| n.pres_mn_limit = None), SetupError::NoPresMn(first));
    assert_eq!(refusal(false, |n| n.cycle = Nanos::ZERO), SetupError::Cycle(Nanos::ZERO));
    let never = refusal(false, |n| n.nodes[0].schedule = Schedule::Multiplexed(1));
    assert_eq!(never, SetupError::Multiplex(first));
}

#[test]
fn tshark_finds_nothing_malformed() {
    if !tactum_testkit::need_program("tshark") {
        return;
    }
    let mut rig = Rig::new(&mixed());
    rig.capture = Some(Vec::new());
    let mut rig = rig.armed();
    rig.mn.command(NodeId(2), NmtCommand::ResetNode).unwrap();
    let mut rig = rig.armed();
    rig.mn.stop();
    rig.run(ms(10));

    let words =
        |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let mut pcap = words(&[0xa1b2_3c4d, 0x0004_0002, 0, 0, 65_535, 1]);
    let frames = rig.capture.unwrap();
    for (Instant(at), frame) in &frames {
        let (seconds, len) = ((at / 1_000_000_000) as u32, frame.len() as u32);
        pcap.extend(words(&[seconds, (at % 1_000_000_000) as u32, len, len]));
        pcap.extend(frame);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, pcap).unwrap();
    let filter = "epl && !_ws.malformed && !(_ws.expert.severity >= error)";
    let shown = Command::new("tshark").args(["-n", "-Y", filter, "-r"]).arg(file.path()).output();
    assert_eq!(String::from_utf8_lossy(&shown.unwrap().stdout).lines().count(), frames.len());
}

#[test]
fn a_survey_finds_unlisted_nodes_and_disturbs_nobody() {
    let mut rig = Rig::new(&uniform(2, false));
    let others = network("cycle: 1ms\nnodes:\n  3: {}\n  239: {}");
    others.nodes.iter().for_each(|node| rig.plug(stand_in(node)));
    rig.boot();
    rig.capture = Some(Vec::new());
    let wanted = rig.mn.begin_survey();
    rig.until(ms(500), |rig| rig.mn.survey().completed == wanted);
    let found = rig.mn.survey().strangers().map(|(id, _, found)| (id.0, found.mac));
    assert_eq!(found.collect::<Vec<_>>(), [(3, mac(3)), (239, mac(239))]);
    assert!(rig.is_up() && rig.commands() == 0 && rig.failures().is_empty());
}
