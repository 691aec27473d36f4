//! No harm to the plant.

use std::sync::Arc;

use tactum_core::signal::{SignalId, Value};
use tactum_core::{Instant, Nanos};
use tactum_powerlink::cn::{Config, Node};
use tactum_powerlink::dictionary::{Device, Dictionary};
use tactum_powerlink::mn::{Event, EventKind, NodeWait, RequestError};
use tactum_powerlink::wire::{Address, Body, NmtCommand, NmtState, NodeId};

use crate::rig::{Echo, Rig, mac, mixed, ms, network, uniform};

const WITH_OUTPUTS: [u8; 7] = [1, 2, 3, 4, 5, 6, 8];

#[test]
fn outputs_are_safe_unless_armed() {
    let mut rig = Rig::new(&mixed());
    rig.boot();
    rig.run(ms(20));
    assert_eq!(WITH_OUTPUTS.map(|id| rig.cn(id).application().moved), [0; 7]);
    let mut rig = rig.armed();
    assert!(!WITH_OUTPUTS.map(|id| rig.applied(id)).contains(&0));
    rig.mn.disarm();
    rig.run(ms(3));
    assert_eq!(WITH_OUTPUTS.map(|id| rig.applied(id)), [0; 7]);
    assert!(rig.is_up());
}

#[test]
fn the_safe_value_is_the_configured_one() {
    let mut network = uniform(1, false);
    network.nodes[0].outputs[0].safe = Value::U8(0x55);
    let mut rig = Rig::new(&network);
    rig.checks = false;
    rig.boot();
    rig.run(ms(2));
    assert_eq!(rig.applied(1), 0x55);
}

#[test]
fn a_node_that_rejoins_stays_safe_until_it_is_acknowledged() {
    for id in [2, 4, 5] {
        let mut rig = Rig::new(&mixed()).armed();
        rig.set_plugged(id, false);
        rig.run(ms(40));
        let moved = rig.cn(id).application().moved;
        assert_eq!(rig.mn.acknowledge(NodeId(id)), 0, "it is not back yet");
        rig.set_plugged(id, true);
        let mut rig = rig.armed();
        assert_eq!((rig.cn(id).application().moved, rig.count(EventKind::Rejoined)), (moved, 1));
        assert_eq!(rig.node(id).waiting, NodeWait::Acknowledgement);
        assert_ne!(rig.applied(1), 0);
        assert_eq!(rig.mn.acknowledge(NodeId(id)), 1);
        rig.run(ms(3));
        assert_ne!(rig.applied(id), 0);
    }
}

#[test]
fn outputs_of_no_one_node_are_safe_while_a_listener_is_held() {
    let mut network = uniform(2, true);
    network.broadcast = std::mem::take(&mut network.nodes[1].outputs);
    let mut rig = Rig::new(&network).armed();
    assert_ne!(rig.applied(2), 0);
    rig.mn.command(NodeId(2), NmtCommand::ResetNode).unwrap();
    rig.run(ms(5));
    let moved = rig.cn(2).application().moved;
    assert_eq!(rig.armed().cn(2).application().moved, moved);
}

#[test]
fn inputs_that_the_node_calls_invalid_are_invalid() {
    let mut rig = Rig::new(&uniform(1, false)).armed();
    rig.cn(1).application_mut().inputs_invalid = true;
    rig.run(ms(1));
    assert_eq!(rig.mn.image().get(rig.mn.image().find("cn1.in1").unwrap()), None);
}

#[test]
fn a_force_needs_arming_and_ends_with_it() {
    let mut rig = Rig::new(&uniform(2, true));
    rig.checks = false;
    let [input, output] = ["cn1.in1", "cn1.out1"].map(|name| rig.mn.image().find(name).unwrap());
    assert_eq!(rig.mn.force(output, Value::U8(9)), Err(RequestError::NotArmed));
    let mut rig = rig.armed();
    for wrong in [input, SignalId(999)] {
        assert_eq!(rig.mn.force(wrong, Value::U8(9)), Err(RequestError::NotAnOutput));
    }
    let next_two = |rig: &mut Rig| {
        [(); 2].map(|()| {
            rig.run(ms(1));
            rig.applied(1)
        })
    };
    rig.mn.force(output, Value::U8(9)).unwrap();
    assert_eq!(next_two(&mut rig), [9, 9]);
    assert!(rig.mn.release(output));
    assert_ne!(next_two(&mut rig), [9, 9]);
    rig.mn.force(output, Value::U8(9)).unwrap();
    rig.mn.disarm();
    assert_eq!((next_two(&mut rig), rig.mn.status().forced), ([0, 0], 0));
}

#[test]
fn it_ends_with_safe_outputs_and_a_stop_command() {
    let mut rig = Rig::new(&mixed()).armed();
    rig.mn.stop();
    assert_eq!(rig.mn.arm(), Err(RequestError::Stopping));
    rig.run(ms(3));
    for id in WITH_OUTPUTS {
        assert_eq!((rig.applied(id), rig.cn(id).state()), (0, NmtState::Operational));
    }
    rig.capture = Some(Vec::new());
    rig.until(ms(5), |rig| rig.mn.is_stopped());
    assert_eq!(WITH_OUTPUTS.map(|id| rig.cn(id).state()), [NmtState::Stopped; 7]);
    rig.run(ms(500));
    let last = rig.captured().last().unwrap().body;
    assert!(matches!(last, Body::Command(command) if command.command == NmtCommand::StopNode));
}

const CROSS: &str = "cycle: 1ms
nodes:
  1: { input_bytes: 1, output_bytes: 1, safe: { out1: 9 } }
  2: { input_bytes: 1, output_bytes: 1, cross_traffic: { 0x6200/2: cn1.in1 } }";

/// Whether node 2 uses node 1's input, which is never zero, at any time within `span`.
fn listens(rig: &mut Rig, span: i64) -> bool {
    (0..span).fold(false, |has, _| {
        rig.run(ms(1));
        has | (rig.cn(2).dictionary().number(Address::new(0x6200, 2)) != Some(0))
    })
}

#[test]
fn cross_traffic_flows_only_while_armed() {
    for chained in ["false", "true"] {
        let mut rig = Rig::new(&network(&format!("chained: {chained}\n{CROSS}")));
        rig.checks = false;
        assert!(!listens(&mut rig, 1000));
        assert_eq!([1, 2].map(|id| rig.node(id).waiting), [NodeWait::Nothing, NodeWait::Arming]);
        for _ in 0..2 {
            rig.mn.arm().unwrap();
            assert!(listens(&mut rig, 10));
            rig.mn.disarm();
            rig.run(ms(2));
            assert!(!listens(&mut rig, 100));
        }
        assert_eq!((rig.failures(), rig.mn.status().held), (vec![], 0));
    }
}

#[test]
fn cross_traffic_waits_for_the_acknowledgement_of_either_end() {
    for id in [1, 2] {
        let mut rig = Rig::new(&network(CROSS));
        rig.checks = false;
        let mut rig = rig.armed();
        rig.set_plugged(id, false);
        rig.run(ms(40));
        rig.set_plugged(id, true);
        assert!(!listens(&mut rig, 500));
        let waits = if id == 1 { NodeWait::Source(NodeId(1)) } else { NodeWait::Acknowledgement };
        assert_eq!(rig.node(2).waiting, waits);
        assert_eq!(rig.mn.acknowledge(NodeId(id)), 1);
        assert!(listens(&mut rig, 10));
    }
}

#[test]
fn a_listener_is_held_once_its_source_calls_its_data_invalid() {
    // The second is later than the managing node waits for it.
    for lag in [0, 400].map(Nanos::from_micros) {
        let mut rig = Rig::new(&network(CROSS));
        rig.checks = false;
        let mut rig = rig.armed();
        rig.cn(1).application_mut().inputs_invalid = true;
        rig.cabinet_of(1).lag = lag;
        rig.run(ms(1));
        rig.cn(1).application_mut().inputs_invalid = false;
        rig.cabinet_of(1).lag = Nanos::ZERO;
        rig.run(ms(3));
        assert_eq!(rig.count(EventKind::SourceInvalid(NodeId(1))), 1, "{lag}: {}", rig.log());
        assert!(!listens(&mut rig, 100));
        assert_eq!(rig.mn.acknowledge(NodeId(2)), 1);
        assert!(listens(&mut rig, 10));
    }
}

#[test]
fn a_listener_cannot_be_acknowledged_while_its_data_is_invalid() {
    let mut rig = Rig::new(&network(CROSS));
    rig.checks = false;
    let mut rig = rig.armed();
    rig.cn(1).application_mut().inputs_invalid = true;
    rig.run(ms(100));
    assert_eq!(rig.mn.acknowledge(NodeId::BROADCAST), 0);
    rig.cn(1).application_mut().inputs_invalid = false;
    assert!(!listens(&mut rig, 100));
    assert_eq!(rig.mn.acknowledge(NodeId::BROADCAST), 1);
}

#[test]
fn a_stall_also_holds_nodes_whose_outputs_are_not_their_own() {
    let mut broadcasting = uniform(2, true);
    broadcasting.broadcast = std::mem::take(&mut broadcasting.nodes[1].outputs);
    let mut crossing = network(CROSS);
    crossing.nodes.iter_mut().for_each(|node| node.outputs.clear());
    for network in [broadcasting, crossing] {
        let mut rig = Rig::new(&network);
        rig.checks = false;
        let mut rig = rig.armed();
        rig.stalled_until = rig.now() + ms(50);
        rig.run(ms(52));
        let starved = |event: &&Event| matches!(event.kind, EventKind::Starved { .. });
        assert!(rig.events.iter().filter(starved).any(|event| event.node == NodeId(2)));
    }
}

#[test]
fn frames_made_ahead_of_a_long_stall_are_not_sent_after_it() {
    for chained in [false, true] {
        let mut rig = Rig::new(&uniform(2, chained));
        rig.checks = false;
        let mut rig = rig.armed();
        assert!(rig.stall_in_prepared_cycle(ms(2)) > 0);
        rig.run(ms(100));
        assert!(!rig.node(1).held && rig.applied(1) != 0);
        assert_eq!(rig.mn.counters().skipped, 2);

        assert_eq!(rig.stall_in_prepared_cycle(ms(300)), 0);
        rig.run(ms(150));
        rig.boot();
        assert!(rig.node(1).held && rig.applied(1) == 0);
    }
}

#[test]
fn outputs_that_a_gap_has_made_safe_stay_so() {
    type Gap = fn(&mut Rig, Instant);
    let gaps: [Gap; 3] = [
        |rig, end| rig.stalled_until = end,
        |rig, end| rig.cabinets[0].stalled_until = end,
        |rig, end| {
            rig.set_plugged(1, false);
            rig.run(end - rig.now());
            rig.set_plugged(1, true);
        },
    ];
    for (kind, gap) in gaps.into_iter().enumerate() {
        for settings in ["chained: false", "chained: true", "threshold: 0"] {
            let nodes = "nodes: { 1: { input_bytes: 1, output_bytes: 1 } }";
            let network = network(&format!("cycle: 1ms\n{settings}\n{nodes}"));
            let mut rig = Rig::new(&network).armed();
            let mut latched = Vec::new();
            for micros in (1..30).map(|n| n * 530).chain([99_000, 101_300, 102_600, 300_000]) {
                let (before, end) =
                    (rig.cn(1).counters().made_safe, rig.now() + Nanos::from_micros(micros));
                gap(&mut rig, end);
                rig.run(end + ms(150) - rig.now());
                rig.boot();
                let (was_safe, held) = (rig.cn(1).counters().made_safe > before, rig.node(1).held);
                assert!(held || !was_safe, "gap {kind} of {micros} µs with {settings}");
                assert_eq!(rig.applied(1) == 0, held);
                latched.push(rig.mn.acknowledge(NodeId(1)));
                rig.run(ms(100));
            }
            assert_eq!((latched[0], latched[latched.len() - 1]), (0, 1), "{kind} {settings}");
        }
    }
}

#[test]
fn a_node_keeps_to_the_safe_value_when_its_managing_node_is_gone() {
    let network = network("cycle: 1ms\nnodes: { 1: { output_bytes: 1, safe: { out1: 0x55 } } }");
    let mut rig = Rig::alone(&network, 1);
    let dictionary = Dictionary::new(Arc::new(Device::generic(4, 4)));
    rig.plug(Node::new(Config::new(NodeId(1), mac(1)), dictionary, Echo::default()));
    let mut rig = rig.armed();
    let output = rig.mn.image().find("cn1.out1").unwrap();
    rig.mn.image_mut().set(output, 1_u8);
    rig.run(ms(2));
    assert_eq!(rig.applied(1), 1);
    rig.stalled_until = Instant::NEVER;
    rig.run(ms(20));
    assert_eq!(rig.applied(1), 0x55);
}

#[test]
fn a_node_without_error_values_boots_and_is_named() {
    let yaml = "cycle: 1ms\nnodes: { 1: { output_bytes: 1, safe: { out1: 5 } } }";
    let mut rig = Rig::alone(&network(yaml), 1);
    let mut device = Device::standard(25);
    Device::generic(4, 4).object(0x6200).iter().for_each(|entry| device.insert(entry.clone()));
    let dictionary = Dictionary::new(Arc::new(device));
    rig.plug(Node::new(Config::new(NodeId(1), mac(1)), dictionary, Echo::default()));
    rig.boot();
    assert!(
        rig.log().contains("node 1: will use its own value, not the safe one"),
        "{}",
        rig.log()
    );
}
