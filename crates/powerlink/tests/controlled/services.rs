//! Error signalling, requests, stored parameters and IP.

use std::sync::Arc;

use tactum_core::Nanos;
use tactum_powerlink::cn::{ChainTiming, Config, Node};
use tactum_powerlink::dictionary::{Device, Dictionary, Write};
use tactum_powerlink::queue::QueueError;
use tactum_powerlink::wire::*;

use crate::bench::*;

/// EN, EC and the codes shown.
fn status(bench: &mut Bench, reset: bool, acknowledge: bool) -> (bool, bool, Vec<u16>) {
    let plain = Soa::new(NmtState::Operational, Service::StatusRequest, ONE);
    let answer = bench
        .soa(Soa { exception_reset: reset, exception_acknowledge: acknowledge, ..plain })
        .unwrap();
    let Body::Status(status) = parse(&answer).body else { panic!("no StatusResponse") };
    let codes = status.entries.iter().map(|entry| entry.code().0).collect();
    (status.exception_new, status.exception_clear, codes)
}

#[test]
fn errors_are_frozen_until_acknowledged_and_kept_in_the_history() {
    let mut bench = Bench::operational();
    assert_eq!(status(&mut bench, true, false), (false, true, vec![]));
    assert_eq!(status(&mut bench, false, false), (false, false, vec![]));
    for code in [0x2310, 0x4210] {
        bench.node(ONE).report(EntryMode::Active, 401, ErrorCode(code), 0);
    }
    assert!(pres(&bench.poll(ONE, &[0]).unwrap()).exception_new);
    assert_eq!(status(&mut bench, false, false), (true, false, vec![0x2310]));
    assert_eq!(status(&mut bench, false, true), (false, false, vec![0x4210]));
    assert_eq!(status(&mut bench, false, false), (false, false, vec![]));
    assert_eq!(bench.read(ONE, Address::new(0x1003, 0)), [2]);
    assert_eq!(bench.read(ONE, Address::new(0x1003, 1))[2..4], [0x10, 0x42]);
}

#[test]
fn an_nmt_request_overtakes_ordinary_frames() {
    let mut bench = Bench::operational();
    assert_eq!(
        bench.node(ONE).send_ethernet(&[1; 315]),
        Err(QueueError::TooLong { len: 315, max: 314 })
    );
    bench.node(ONE).send_ethernet(&[1; 60]).unwrap();
    assert_eq!(bench.invite(Service::NmtRequestInvite, ONE), None);
    bench.node(ONE).request(NmtCommand::ResetNode, NodeId(5)).unwrap();
    let pending = |bench: &mut Bench| pres(&bench.poll(ONE, &[0]).unwrap()).pending;
    assert_eq!(pending(&mut bench), Pending { priority: 7, count: 1 });
    let frame = bench.invite(Service::NmtRequestInvite, ONE).unwrap();
    let Body::NmtRequest(request) = parse(&frame).body else { panic!("no request") };
    assert_eq!((request.command, request.target), (NmtCommand::ResetNode, NodeId(5)));
    assert_eq!(pending(&mut bench), Pending { priority: 3, count: 1 });
    assert_eq!(bench.invite(Service::UnspecifiedInvite, ONE), Some(vec![1; 60]));
    assert_eq!(pending(&mut bench), Pending::default());
}

#[test]
fn stored_parameters_survive_resets_and_a_new_process() {
    let mut bench = Bench::new(1, ChainTiming::Timed);
    let after = |bench: &mut Bench, reset: NmtCommand| {
        bench.write(ONE, Address::RESET_COMMAND, &[reset.code()]);
        assert_eq!(bench.node(ONE).state(), NmtState::NotActive);
        let answer = bench.invite(Service::IdentRequest, ONE).unwrap();
        let Body::Ident(ident) = parse(&answer).body else { panic!("no IdentResponse") };
        ident.configuration_date
    };
    bench.write(ONE, Address::STAMP_DATE, &[5, 0, 0, 0]);
    assert_eq!(after(&mut bench, NmtCommand::ResetConfiguration), 5);
    assert_eq!(after(&mut bench, NmtCommand::ResetCommunication), 0);
    bench.write(ONE, Address::STAMP_DATE, &[6, 0, 0, 0]);
    bench.write(ONE, Address::STORE, b"save");
    assert_eq!(after(&mut bench, NmtCommand::ResetNode), 6);
    let stored = bench.node(ONE).dictionary().stored();
    let stored: Vec<Write> = stored.map(|(address, data)| Write::new(address, data)).collect();
    bench.write(ONE, Address::RESTORE_DEFAULTS, b"load");
    assert_eq!(after(&mut bench, NmtCommand::ResetNode), 0);
    assert_eq!(bench.node(ONE).application().stores, 2);

    let mut successor = node(ONE, &Arc::new(Device::generic(4, 4)));
    let refused = successor.restore(&[Write::new(Address::ASYNC_MTU, [1, 0])]);
    assert_eq!(refused.unwrap_err().code, AbortCode::TOO_LOW);
    successor.restore(&stored).unwrap();
    let mut bench = Bench::of(vec![successor], ChainTiming::Timed);
    bench.cycles(1);
    assert_eq!(after(&mut bench, NmtCommand::SwReset), 6);
}

fn hex(text: &str) -> Vec<u8> {
    let digits: Vec<u8> = text.chars().filter_map(|c| c.to_digit(16)).map(|d| d as u8).collect();
    digits.chunks(2).map(|pair| pair[0] << 4 | pair[1]).collect()
}

/// Requests from 192.168.100.240 to node 1, and their replies without padding.
pub fn ip_exchanges() -> [(Vec<u8>, Vec<u8>); 3] {
    [
        (
            "ffffffffffff02504c4b00f00806 \
             0001080006040001 02504c4b00f0c0a864f0 000000000000c0a86401",
            "02504c4b00f002504c4b00010806 \
             0001080006040002 02504c4b0001c0a86401 02504c4b00f0c0a864f0",
        ),
        (
            "02504c4b000102504c4b00f00800 \
             4500001f000040004001f09bc0a864f0c0a86401 0800339500070001616263",
            "02504c4b00f002504c4b00010800 \
             4500001f000040004001f09bc0a86401c0a864f0 00003b9500070001616263",
        ),
        (
            "02504c4b000102504c4b00f00800 \
             45000024000040004011f086c0a864f0c0a86401 9c400eeb0010045a0600000500010000",
            "02504c4b00f002504c4b00010800 \
             45000024000040004011f086c0a86401c0a864f0 0eeb9c400010035a0600000501010000",
        ),
    ]
    .map(|(request, reply)| (hex(request), hex(reply)))
}

#[test]
fn a_node_answers_arp_ping_and_udp_when_invited_or_in_basic_ethernet() {
    for (request, mut reply) in ip_exchanges() {
        reply.resize(reply.len().max(60), 0);
        let mut bench = Bench::new(2, ChainTiming::Timed);
        assert!(bench.frame(&request).is_empty() && bench.wait(CYCLE).is_empty());
        assert_eq!(bench.invite(Service::UnspecifiedInvite, NodeId(2)), None);
        assert_eq!(bench.invite(Service::UnspecifiedInvite, ONE).as_ref(), Some(&reply));
        bench.command(ONE, NmtCommand::ResetNode);
        bench.wait(Nanos::from_secs(5));
        bench.frame(&request);
        assert_eq!(bench.wait(Nanos::ZERO), [reply]);
    }
}

#[test]
fn with_a_tap_device_only_sdo_stays_in_the_node() {
    let config = Config { tap: true, ..Config::new(ONE, mac(ONE)) };
    let dictionary = Dictionary::new(Arc::new(Device::generic(1, 1)));
    let mut bench =
        Bench::of(vec![Node::new(config, dictionary, Actuator::default())], ChainTiming::Timed);
    bench.cycles(2);
    let [(arp, _), (ping, _), (sdo, _)] = ip_exchanges();
    for frame in [&arp, &ping] {
        bench.frame(frame);
        assert_eq!(bench.node(ONE).take_ethernet(), Some(&frame[..]));
        assert_eq!(bench.invite(Service::UnspecifiedInvite, ONE), None);
    }
    bench.frame(&sdo);
    assert_eq!(bench.node(ONE).take_ethernet(), None);
    assert!(bench.invite(Service::UnspecifiedInvite, ONE).is_some());
    (0..20).for_each(|_| drop(bench.frame(&ping)));
    assert_eq!(bench.node(ONE).counters().dropped_frames, 4);
}
