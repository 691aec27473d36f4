use proptest::prelude::*;
use tactum_results::Node;

use super::*;
use crate::wire::*;

const ALL: NodeId = NodeId::BROADCAST;

struct Line(Analyzer, u64);

impl Line {
    fn new() -> Self {
        Self(Analyzer::new(Instant(0), None), 0)
    }

    fn bytes(&mut self, at: i64, payload: &[u8]) {
        self.1 += 1;
        let (number, at, source) = (self.1, Instant(at), MacAddress::default());
        self.0.add(&Frame { number, at, source, ether_type: ETHER_TYPE, payload, snapped: false });
    }

    fn send(&mut self, micros: i64, to: NodeId, from: NodeId, body: Body) {
        let mut buffer = [0; 200];
        let len = Message { to, from, body }.write(&mut buffer).unwrap();
        self.bytes(micros * 1000, &buffer[..len]);
    }

    fn soc(&mut self, micros: i64) {
        self.send(micros, ALL, NodeId::MN, Body::Soc(Soc::default()));
    }

    fn pres(&mut self, micros: i64, from: u8) {
        let pres = Pres { state: NmtState::Operational, ..Pres::default() };
        self.send(micros, ALL, NodeId(from), Body::Pres(pres));
    }

    fn finish(self) -> Run {
        self.0.finish(Nanos(1))
    }
}

fn texts(run: &Run) -> Vec<String> {
    run.events.iter().map(|event| format!("{}: {}", event.subject, event.text)).collect()
}

#[test]
fn a_late_soc_is_jitter_and_an_absent_one_a_missed_cycle() {
    let mut line = Line::new();
    for cycle in (0..3000).filter(|cycle| *cycle != 2000) {
        line.soc(cycle * 3125 + if cycle == 1000 { 70 } else { 0 });
    }
    let run = line.finish();
    assert_eq!((run.cycle_ns, run.cycles, run.missed), (Some(3_125_000), 2999, Some(1)));
    let jitter = &run.series["soc_jitter"];
    assert_eq!((jitter.count, jitter.p99_ns, jitter.max_ns), (2998, Some(0), Some(3_125_000)));
    assert!(jitter.timeline.as_ref().unwrap().max_ns.contains(&Some(70_000)));
    assert_eq!(run.settings["timestamp_resolution_ns"], 1000);
}

#[test]
fn the_reduced_cycle_is_no_jitter() {
    let mut line = Line::new();
    [0, 1000].into_iter().for_each(|at| line.soc(at));
    let soa = Soa::new(NmtState::PreOperational1, Service::NoService, NodeId::NONE);
    line.send(1500, ALL, NodeId::MN, Body::Soa(soa));
    [90_000, 91_000].into_iter().for_each(|at| line.soc(at));
    assert_eq!(line.finish().series["soc_jitter"].max_ns, Some(0));
}

#[test]
fn chained_and_polled_nodes_are_timed_and_missed() {
    let mut line = Line::new();
    for cycle in 0..10 {
        let start = cycle * 1000;
        line.soc(start);
        line.pres(start + 10, 240);
        if !(3..6).contains(&cycle) {
            line.pres(start + 40, 1);
        }
        line.send(start + 100, NodeId(2), NodeId::MN, Body::Preq(Preq::default()));
        if cycle < 7 {
            line.pres(start + 108, 2);
        }
    }
    let run = line.finish();
    fn facts(node: &Node) -> (&str, Option<i64>, Vec<&str>) {
        let states = node.states.iter().map(|change| change.state.as_str()).collect();
        (&node.role, node.response.as_ref().unwrap().max_ns, states)
    }
    let (up, silent) = (Node::OPERATIONAL, Node::SILENT);
    assert_eq!(facts(&run.nodes[0]), ("chained", Some(30_000), vec![up, silent, up]));
    assert_eq!(facts(&run.nodes[1]), ("polled", Some(8_000), vec![up, silent]));
    assert_eq!((run.counters["pres_lost"], run.counters["operational"]), (5, 1));
    assert_eq!(
        texts(&run),
        [
            "node 1: 3 PRes lost in a row, then it answered again",
            "node 2: 2 PRes lost in a row, and no answer since"
        ]
    );
}

#[test]
fn an_error_is_told_once_and_no_flood_hides_it() {
    let mut line = Line::new();
    (0..600).for_each(|at| line.bytes(at, &[4, 255, 3]));
    let entries = [ErrorEntry::new(EntryMode::Active, 2, ErrorCode(0x8245), NetTime::default(), 0)];
    for at in 1..4 {
        line.send(
            at,
            ALL,
            NodeId(3),
            Body::Status(Status { entries: &entries, ..Status::default() }),
        );
    }
    let run = line.finish();
    assert_eq!(texts(&run)[500..], ["node 3: SoC lost too often (0x8245), active"]);
    assert_eq!((run.events_dropped["malformed"], run.counters["malformed"]), (100, 600));
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(64))]

    #[test]
    fn any_frames_at_any_times_are_counted(
        frames in prop::collection::vec((
            prop_oneof![0..100_000_i64, 0..i64::MAX],
            [1..8_u8, 238..255, 238..242, 0..8],
            prop::collection::vec(prop_oneof![Just(0), any::<u8>()], 0..180),
        ), 0..60),
    ) {
        let mut line = Line::new();
        frames.iter().for_each(|(at, head, rest)| line.bytes(*at, &[&head[..], rest].concat()));
        let socs = frames.iter().filter(|(_, head, _)| head[0] == 1).count();
        prop_assert_eq!(line.finish().counters["soc"], socs as i64);
    }
}
