//! Process data in each kind of network, and what a cycle costs.

use tactum_core::Nanos;
use tactum_powerlink::mn::{EventKind, ManagingNode, Reason, Settings};
use tactum_powerlink::network::Network;
use tactum_powerlink::wire::{Address, Body, Kind, NmtCommand, NodeId};
use tactum_sim::Faults;
use tactum_sys::allocator::allocations_in;

use crate::rig::{MN_MAC, Rig, mixed, ms, network, stand_in, uniform};

#[test]
fn every_cycle_returns_its_own_outputs() {
    for (network, every_cycle) in [(uniform(3, false), 3), (uniform(5, true), 5), (mixed(), 5)] {
        let mut rig = Rig::new(&network).armed();
        rig.echoes = 0;
        rig.run(ms(300));
        assert_eq!(rig.echoes, 300 * every_cycle);
        assert_eq!((rig.failures(), rig.mn.status().counters.pres_lost), (vec![], 0));
        assert_eq!(rig.mn.status().waiting.to_string(), "running");
    }
}

#[test]
fn multiplexed_nodes_are_polled_once_a_round_and_async_only_ones_never() {
    let mut rig = Rig::new(&mixed()).armed();
    rig.capture = Some(Vec::new());
    let (moved, before) = (rig.cn(5).application().moved, rig.applied(5));
    rig.run(ms(30));
    let preqs = |id, flag| {
        let to_it = rig.captured().filter(|message| message.to == NodeId(id));
        to_it.filter(|m| matches!(m.body, Body::Preq(preq) if preq.multiplexed == flag)).count()
    };
    assert_eq!([preqs(4, false), preqs(5, true), preqs(6, true)], [30, 10, 10]);
    assert_eq!([preqs(1, false), preqs(7, false), preqs(5, false)], [0; 3]);
    let toggles =
        rig.captured().filter(|m| matches!(m.body, Body::Soc(soc) if soc.multiplex_toggle));
    assert_eq!(toggles.count(), 15);
    assert_eq!(rig.cn(5).application().moved, moved + 10);
    assert_ne!(rig.applied(5), before);
    let input = rig.mn.image().find("cn5.in1").unwrap();
    assert_eq!(rig.mn.image().get(input).unwrap().to_bits(), u64::from(rig.applied(5)));
}

#[test]
fn one_node_takes_data_from_another() {
    let mut rig = Rig::new(&network(
        "cycle: 1ms
nodes:
  1: { input_bytes: 1, output_bytes: 1 }
  2:
    input_bytes: 1
    output_bytes: 1
    cross_traffic: { 0x6200/2: cn1.in1 }",
    ))
    .armed();
    for _ in 0..20 {
        rig.run(ms(1));
        let taken = rig.cn(2).dictionary().number(Address::new(0x6200, 2));
        assert_eq!((taken, taken == Some(0)), (Some(rig.applied(1).into()), false));
    }
}

#[test]
fn a_chain_costs_two_wake_ups_and_a_polled_node_one() {
    for (network, frames, wake_ups) in [(uniform(40, true), 43, 2), (uniform(3, false), 8, 4)] {
        let rig = Rig::grouped(&network);
        rig.hub.set_faults(Faults { delay: Nanos::from_micros(40), ..Faults::NONE });
        let mut rig = rig.armed();
        (rig.wake_ups, rig.capture) = (0, Some(Vec::new()));
        rig.run(ms(100));
        assert_eq!((rig.captured().count(), rig.wake_ups), (100 * frames, 100 * wake_ups));
        assert_eq!(rig.node(3).response.last, Nanos::from_micros(80));
    }
}

#[test]
fn chained_nodes_never_overlap_while_one_leaves_and_returns() {
    let mut rig = Rig::new(&mixed());
    rig.set_plugged(1, false);
    rig.run(ms(210));
    rig.mn.command(NodeId(1), NmtCommand::EnterPreOperational2).unwrap();
    rig.until(ms(1000), |rig| rig.mn.status().operational == 7);
    assert_eq!(rig.node(2).chain_time, Some(Nanos::ZERO));
    rig.capture = Some(Vec::new());
    rig.set_plugged(1, true);
    rig.mn.command(NodeId(1), NmtCommand::StartNode).unwrap();
    rig.boot();
    rig.mn.command(NodeId(3), NmtCommand::StopNode).unwrap();
    rig.run(ms(30));
    assert!(!rig.cn(3).is_chained());
    rig.mn.command(NodeId(3), NmtCommand::StartNode).unwrap();
    rig.boot();

    // 64 bytes and the preamble, the two microseconds of the wire, and the margin.
    let times = [1, 2, 3].map(|id| rig.node(id).chain_time.unwrap().0);
    assert_eq!(times, [0, 7_810 - 500, 2 * 7_810 - 500]);
    let frames = rig.capture.as_ref().unwrap();
    let is_chained = |frame: &[u8]| frame[14] == Kind::Pres as u8 && frame[16] <= 3;
    for pair in frames.windows(2).filter(|pair| is_chained(&pair[1].1)) {
        let [(earlier, before), (at, _)] = pair else { unreachable!() };
        assert_eq!(before[14], Kind::Pres as u8, "a chained PRes is out of place at {at:?}");
        assert!(!is_chained(before) || *at - *earlier >= Nanos(5_760), "overlap at {at:?}");
    }
    assert_eq!((rig.failures(), rig.mn.status().counters.pres_lost), (vec![], 0));
}

#[test]
fn a_chain_that_outgrows_the_cycle_is_refused() {
    let mut rig =
        Rig::grouped(&Network::uniform(5, Nanos::from_micros(400), true, 1400, 1).unwrap());
    rig.until(ms(2000), |rig| !rig.failures().is_empty());
    assert!(matches!(rig.failures()[0], (4, Reason::ChainTooLong { .. })), "{}", rig.log());
}

#[test]
fn nodes_that_do_not_fit_in_the_cycle_are_reported() {
    let mut rig = Rig::grouped(&uniform(10, false));
    rig.hub.set_faults(Faults { delay: Nanos::from_micros(70), ..Faults::NONE });
    rig.until(ms(3000), |rig| rig.count(EventKind::TooManyOverruns) > 0);
    assert_eq!(rig.failures(), []);
}

#[test]
fn nothing_allocates() {
    let mut rig = Rig::new(&mixed());
    let output = rig.mn.image().find("cn1.out1").unwrap();
    let allocations = allocations_in(|| {
        rig.mn.arm().unwrap();
        rig.boot();
        rig.mn.sdo_read(rig.now(), NodeId(7), Address::DEVICE_NAME).unwrap();
        rig.mn.send_ethernet(&[0xff; 100]).unwrap();
        rig.set_plugged(2, false);
        rig.run(ms(50));
        assert!(rig.mn.take_sdo_outcome().unwrap().is_ok());
        rig.set_plugged(2, true);
        rig.boot();
        rig.checks = false;
        rig.mn.force(output, 1_u8.into()).unwrap();
        rig.run(ms(5));
        rig.mn.stop();
        rig.until(ms(20), |rig| rig.mn.is_stopped());
    });
    assert_eq!(allocations, Some(0));
}

#[test]
fn outputs_are_repeated_while_the_application_does_not_run() {
    let network = uniform(1, false);
    let mut rig = Rig::around(ManagingNode::new(&network, Settings::new(MN_MAC)).unwrap(), 1);
    rig.plug(stand_in(&network.nodes[0]));
    let mut rig = rig.armed();
    let output = rig.mn.image().find("cn1.out1").unwrap();
    rig.mn.image_mut().set(output, 42_u8);
    rig.run(ms(50));
    assert_eq!((rig.applied(1), rig.cn(1).application().moved), (42, 50));
}
