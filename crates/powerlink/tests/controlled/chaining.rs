//! PollResponse Chaining.

use tactum_core::Nanos;
use tactum_powerlink::cn::ChainTiming;
use tactum_powerlink::wire::*;

use crate::bench::*;

const STEP: Nanos = Nanos::from_micros(7);

fn request(id: NodeId, sync: SyncRequest) -> Soa {
    Soa { sync, ..Soa::new(NmtState::Operational, Service::SyncRequest, id) }
}

fn sync(bench: &mut Bench, id: NodeId, sync: SyncRequest) -> SyncResponse {
    let answer = bench.soa(request(id, sync)).unwrap();
    let Body::SyncResponse(response) = parse(&answer).body else { panic!("no SyncResponse") };
    response
}

fn chain(count: u8, timing: ChainTiming) -> Bench {
    let mut bench = Bench::new(count, timing);
    for id in 1..=count {
        bench.map(NodeId(id), NodeId::MN, (id - 1).into());
        let join = SyncRequest {
            pres_time_first_ns: Some(u32::from(id - 1) * STEP.0 as u32),
            fall_back_ns: Some(1_100_000),
            chaining: Some(true),
            ..SyncRequest::default()
        };
        let response = sync(&mut bench, NodeId(id), join);
        assert_eq!(
            (response.chaining, response.pres_time_first_ns),
            (true, join.pres_time_first_ns)
        );
    }
    bench
}

fn pres_mn(bench: &mut Bench, payload: &[u8]) -> Vec<Vec<u8>> {
    bench.send(NodeId::BROADCAST, Body::Pres(Pres { ready: true, payload, ..Pres::default() }))
}

fn senders(frames: &[Vec<u8>]) -> Vec<u8> {
    frames.iter().map(|frame| parse(frame).from.0).collect()
}

#[test]
fn a_whole_chain_answers_in_one_batch_in_order() {
    let mut bench = chain(239, ChainTiming::AtOnce { delay: STEP });
    bench.start();
    for cycle in 0..5 {
        let payload: Vec<u8> = (0..239).map(|at| at + cycle).collect();
        let answers = pres_mn(&mut bench, &payload);
        assert_eq!(senders(&answers), Vec::from_iter(1..=239));
        assert!(answers.iter().map(|frame| pres(frame).payload[0]).eq(payload));
        bench.cycles(1);
    }
}

#[test]
fn timed_nodes_keep_their_pres_time_and_never_answer_after_the_soa() {
    let mut bench = chain(3, ChainTiming::Timed);
    assert_eq!(senders(&pres_mn(&mut bench, &[0; 3])), [1]);
    assert_eq!(senders(&bench.wait(STEP - Nanos(1))), [0; 0]);
    assert_eq!(senders(&bench.wait(Nanos(1))), [2]);
    bench.invite(Service::NoService, NodeId::NONE);
    assert_eq!(senders(&bench.wait(STEP * 2)), [0; 0]);
}

#[test]
fn a_node_measures_its_predecessor_on_the_wire_and_in_the_group() {
    let mut bench = Bench::new(2, ChainTiming::AtOnce { delay: STEP });
    let measure = |bench: &mut Bench, id| {
        let response = sync(bench, NodeId(id), SyncRequest::default());
        (response.sync_node.0, response.sync_delay_ns)
    };
    assert_eq!(measure(&mut bench, 1), (0, 0));
    assert_eq!([measure(&mut bench, 2), measure(&mut bench, 2)], [(1, 7000); 2]);
    bench.soa(request(NodeId(9), SyncRequest::default()));
    bench.wait(Nanos(12_345));
    bench.send_from(NodeId(9), NodeId::BROADCAST, Body::SyncResponse(SyncResponse::default()));
    assert_eq!(measure(&mut bench, 1), (9, 12_345));
    let misdirected = SyncRequest { target_mac: Some(mac(NodeId(9))), ..SyncRequest::default() };
    assert_eq!(bench.soa(request(ONE, misdirected)), None);
}

#[test]
fn nodes_leave_the_chain_when_told_when_reset_and_without_soc() {
    let mut bench = chain(3, ChainTiming::AtOnce { delay: STEP });
    let leave = SyncRequest { chaining: Some(false), ..SyncRequest::default() };
    assert!(!sync(&mut bench, ONE, leave).chaining);
    bench.command(NodeId(2), NmtCommand::ResetNode);
    bench.cycles(3);
    assert_eq!(senders(&pres_mn(&mut bench, &[0; 3])), [3]);
    bench.wait(CYCLE * 2);
    assert_eq!(senders(&pres_mn(&mut bench, &[0; 3])), [0; 0]);
    assert!(bench.poll(NodeId(3), &[]).is_some());
}
