//! A bad wire, stalls and nonsense.

use proptest::prelude::*;
use tactum_core::Nanos;
use tactum_powerlink::dictionary::Write;
use tactum_powerlink::mn::{EventKind, Reason};
use tactum_powerlink::network::MandatoryLoss;
use tactum_powerlink::station::Station;
use tactum_powerlink::wire::{Address, ErrorCode, NmtCommand, NmtState, NodeId};
use tactum_sim::Faults;

use crate::rig::{Rig, WIRE, mixed, ms, tolerant, uniform};

#[test]
fn the_network_returns_from_loss_duplication_delay_and_unplugging() {
    for seed in 0..8 {
        let mut rig = Rig::seeded(&mixed(), seed);
        rig.mn.arm().unwrap();
        let (loss, jitter) =
            (0.01 * (seed % 4 + 1) as f64, Nanos::from_micros(seed as i64 / 2 * 10));
        rig.hub.set_faults(Faults { loss, duplication: 0.05, jitter, ..WIRE });
        for round in 0..8 {
            let node = ((seed + round) % 8) as u8 + 1;
            rig.run(ms(150));
            rig.mn.acknowledge(NodeId::BROADCAST);
            rig.set_plugged(node, false);
            rig.run(ms(13 + 15 * round as i64));
            assert_eq!((rig.applied(node), rig.node(node).inputs_valid), (0, false));
            rig.set_plugged(node, true);
        }
        rig.hub.set_faults(WIRE);
        rig.run(ms(200));
        rig.until(ms(2000), |rig| rig.is_up());
        rig.mn.acknowledge(NodeId::BROADCAST);
        rig.run(ms(10));
        rig.echoes = 0;
        rig.run(ms(20));
        assert_eq!(rig.echoes, 20 * 5, "seed {seed}\n{}", rig.log());
    }
}

#[test]
fn it_boots_on_a_wire_that_stays_bad() {
    for seed in 0..4 {
        let rig = Rig::seeded(&tolerant(mixed()), seed);
        rig.hub.set_faults(Faults { loss: 0.02, duplication: 0.05, ..WIRE });
        let mut rig = rig.armed();
        rig.run(ms(200));
        assert!(rig.is_up() && rig.echoes > 700, "seed {seed}: {}\n{}", rig.echoes, rig.log());
    }
}

#[test]
fn losses_far_below_the_threshold_do_not_prevent_the_start() {
    let mut rig = Rig::grouped(&tolerant(uniform(3, false)));
    rig.until(ms(2000), |rig| {
        if rig.mn.state() != NmtState::PreOperational1 && rig.now().0 / 1_000_000 % 6 == 0 {
            rig.cabinets[0].stalled_until = rig.now() + Nanos::from_micros(2500);
        }
        rig.is_up()
    });
    assert!(rig.failures().is_empty() && rig.node(1).counters.pres_lost > 0);
}

#[test]
fn a_lost_node_is_invalid_at_once_and_reset_at_its_threshold() {
    for chained in [false, true] {
        let mut rig = Rig::new(&uniform(3, chained)).armed();
        let input = rig.mn.image().find("cn2.in1").unwrap();
        rig.set_plugged(2, false);
        rig.run(ms(1));
        assert_eq!(rig.mn.image().get(input), None);
        rig.run(ms(3));
        assert_eq!(rig.failures(), []);
        rig.run(ms(20));
        assert_eq!(rig.failures(), [(2, Reason::PresLost)]);
        assert_eq!([1, 2, 3].map(|id| rig.node(id).counters.pres_lost), [0, 5, 0]);
        assert_eq!((rig.count(EventKind::PresLost), rig.mn.state()), (1, NmtState::Operational));
    }
}

#[test]
fn an_async_only_node_is_missed_too() {
    let mut rig = Rig::new(&mixed()).armed();
    rig.set_plugged(7, false);
    rig.run(ms(150));
    assert_eq!(rig.failures(), [(7, Reason::Silent)]);
}

#[test]
fn the_loss_of_a_mandatory_node_can_reset_or_stop_all() {
    for (policy, state) in [
        (MandatoryLoss::ResetAll, NmtState::PreOperational1),
        (MandatoryLoss::StopAll, NmtState::Stopped),
    ] {
        let mut network = uniform(3, true);
        network.startup.on_mandatory_loss = policy;
        let mut rig = Rig::new(&network).armed();
        rig.set_plugged(2, false);
        rig.run(ms(60));
        assert_eq!((rig.cn(1).state(), rig.cn(3).state(), rig.applied(3)), (state, state, 0));
        rig.set_plugged(2, true);
        rig.mn.command(NodeId::BROADCAST, NmtCommand::StartNode).unwrap();
        rig.boot();
        assert_eq!(rig.mn.status().held, 3);
    }
}

#[test]
fn a_timeout_that_is_too_short_is_named_with_the_measured_time() {
    let mut rig = Rig::new(&uniform(1, false));
    rig.hub.set_faults(Faults { delay: Nanos::from_micros(150), ..Faults::NONE });
    rig.until(ms(1000), |rig| !rig.failures().is_empty());
    let (response, timeout) = (Nanos::from_micros(300), Nanos::from_micros(200));
    assert_eq!(rig.failures(), [(1, Reason::PresLate { response, timeout })]);
    rig.run(ms(5));
    assert_eq!(rig.cn(1).reset_reason(), Some(ErrorCode::LATE_PRES_THRESHOLD));
}

#[test]
fn its_own_stalls_are_counted_and_blamed_on_nobody() {
    for chained in [false, true] {
        let mut rig = Rig::grouped(&tolerant(uniform(4, chained))).armed();
        for stall in 0..40 {
            // They begin and end all over the cycle.
            rig.until(ms(20), |rig| rig.now() > rig.stalled_until + ms(3));
            rig.run(Nanos((1_000_000 - rig.now().0 % 1_000_000) + stall * 500));
            rig.stalled_until = rig.now() + Nanos::from_micros(300 + stall * 233);
        }
        rig.run(ms(20));
        let counters = rig.mn.status().counters;
        assert!(counters.skipped > 100 && counters.overruns > 0, "{counters:?}");
        assert_eq!((counters.pres_lost, rig.failures(), rig.is_up()), (0, vec![], true));
    }
}

#[test]
fn a_delay_in_sending_is_not_blamed_on_the_node() {
    let mut rig = Rig::new(&uniform(1, false)).armed();
    rig.hub.set_faults(Faults { delay: Nanos::from_micros(150), ..Faults::NONE });
    rig.send_delay = Nanos::from_micros(148);
    rig.run(ms(20));
    assert_eq!(rig.node(1).counters.pres_lost, 0);
}

#[test]
fn answers_that_were_held_up_are_not_taken_for_new_ones() {
    for chained in [false, true] {
        let mut rig = Rig::grouped(&tolerant(uniform(3, chained))).armed();
        for stall in 0..60 {
            // They end before, within and after the slots of a later cycle.
            rig.cabinets[0].stalled_until = rig.now() + Nanos::from_micros(2990 + stall * 13);
            rig.run(ms(7));
            rig.echoes = 0;
            rig.run(ms(3));
            assert_eq!(rig.echoes, 9, "out of step after stall {stall}");
        }
        let counters = rig.node(1).counters;
        assert!(counters.pres_lost >= 170 && counters.pres_doubted > 0, "{counters:?}");
        assert!(rig.cn(1).counters().stale_data >= 100);
        assert_eq!(rig.failures(), []);
    }
}

#[test]
fn a_timeout_longer_than_the_cycle_does_not_hang_it() {
    for chained in [false, true] {
        let mut network = uniform(3, chained);
        network.nodes.iter_mut().for_each(|node| node.pres_timeout = ms(5));
        let mut rig = Rig::new(&network).armed();
        rig.set_plugged(1, false);
        rig.run(ms(30));
        assert_eq!(rig.failures(), [(1, Reason::PresLost)]);
        assert!(rig.node(3).inputs_valid);
    }
}

#[test]
fn a_node_that_stays_a_cycle_behind_is_not_believed() {
    for chained in [false, true] {
        let mut rig = Rig::grouped(&tolerant(uniform(1, chained))).armed();
        rig.run(Nanos(1_000_000 - rig.now().0 % 1_000_000));
        let (moved, input) = (rig.cn(1).application().moved, rig.mn.image().find("cn1.in1"));
        rig.cabinets[0].lag = Nanos::from_micros(1020);
        for _ in 0..20 {
            rig.run(ms(1));
            assert_eq!(rig.mn.image().get(input.unwrap()), None);
        }
        assert_eq!(rig.cn(1).application().moved, moved);
    }
}

#[test]
fn silent_nodes_that_are_never_given_up_leave_room_for_the_slot() {
    for chained in [false, true] {
        let mut network = tolerant(uniform(4, chained));
        for node in &mut network.nodes {
            (node.pres_timeout, node.loss_threshold) = (ms(1), 1 << 30);
        }
        let mut rig = Rig::new(&network).armed();
        [1, 2, 3].into_iter().for_each(|id| rig.set_plugged(id, false));
        rig.run(ms(20));
        assert_eq!(rig.read(4, Address::NODE_ID), Ok(vec![4]));
        rig.until(ms(3), |rig| rig.node(4).inputs_valid);
    }
}

#[test]
fn a_chain_is_joined_by_nodes_that_stall_within_the_asynchronous_timeout() {
    let mut network = tolerant(uniform(5, true));
    network.async_timeout = ms(20);
    network.configure_all(&Write::new(Address::SOC_TOLERANCE, 50_000_000_u32.to_le_bytes()));
    let mut rig = Rig::grouped(&network);
    rig.until(ms(5000), |rig| {
        if rig.now() > rig.cabinets[0].stalled_until + ms(7) {
            rig.cabinets[0].stalled_until = rig.now() + ms(15);
        }
        rig.is_up()
    });
    assert_eq!(rig.failures(), []);
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(6))]

    #[test]
    fn no_frame_panics_it_or_keeps_it_down(
        changes in prop::collection::vec(
            (any::<prop::sample::Index>(), 14..48_usize, any::<u8>(), 0..400_usize, 0..300_i64),
            1500,
        ),
        start in 200..340_i64,
    ) {
        let mut model = Rig::grouped(&mixed());
        model.capture = Some(Vec::new());
        let mut frames = model.armed().capture.unwrap();
        frames.retain(|(_, frame)| frame[16] != NodeId::MN.0);

        let mut rig = Rig::grouped(&mixed());
        rig.checks = false;
        rig.run(ms(start));
        for (which, place, byte, len, pause) in changes {
            let mut frame = which.get(&frames).1.clone();
            frame[place] = byte;
            frame.truncate(len);
            rig.mn.on_frame(rig.now(), &frame, &mut rig.port);
            rig.run(Nanos::from_micros(pause));
        }
        rig.run(ms(100));
        rig.until(ms(40_000), |rig| {
            // A frame may have asked for a stop.
            let _ = rig.mn.command(NodeId::BROADCAST, NmtCommand::StartNode);
            rig.is_up()
        });
    }
}
