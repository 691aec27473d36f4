//! No harm to the plant.

use tactum_core::signal::{SignalId, Value};
use tactum_powerlink::mn::{EventKind, NodeWait, RequestError};
use tactum_powerlink::wire::{Body, NmtCommand, NmtState, NodeId};

use crate::rig::{Rig, mixed, ms, uniform};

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
