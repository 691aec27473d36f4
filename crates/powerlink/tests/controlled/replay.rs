//! Our nodes in the place of recorded ones, and our SDO client in the place of a recorded one.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use proptest::prelude::*;
use tactum_core::{Instant, Nanos};
use tactum_powerlink::cn::ChainTiming;
use tactum_powerlink::dictionary::{Access, DataType, Device, Entry, Limits, Mappable};
use tactum_powerlink::files::load_device;
use tactum_powerlink::pdo::{Flow, Mapping};
use tactum_powerlink::sdo::{Client, Settings};
use tactum_powerlink::wire::*;

use crate::bench::*;
use crate::recorded::*;

const TOUR: &str = "openpowerlink-runs/sdo-tour-cn1-10ms.pcap";
const CHAINED: &str = "openpowerlink-runs/prc-3chained-1polled-20ms.pcap";
const ROBOT: &str = "public-captures/br-robot-5cn-boot.pcap.gz";
/// A real node follows a command late: it is deaf after a reset, and its application takes time.
const LAG: Nanos = Nanos::from_secs(5);

/// openPOWERLINK's demo node by its own device file, and where its program differs from that.
fn demo_device() -> Device {
    let path = "device-descriptions/00000000_POWERLINK_CiA401_CN.xdd";
    let mut device =
        load_device(&tactum_testkit::samples("powerlink").unwrap().join(path)).unwrap().value;
    let domain = Entry::new(Address::new(0x2000, 0), "Domain", DataType::Domain, Access::ReadWrite);
    device.insert(Entry { capacity: 2000, ..domain });
    let limits = Limits { low: Some(tactum_core::signal::Value::U32(400)), high: None };
    device.insert(Entry {
        limits: Some(limits.into()),
        ..device.entry(Address::CYCLE).unwrap().clone()
    });
    device
}

/// A device without a file: our standard objects, and those that the capture shows.
fn observed_device(frames: &[Frame], id: NodeId) -> Device {
    let mut device = Device::generic(0, 0);
    for Transfer { request, response, .. } in transfers(frames, id).iter().rev() {
        let (address, written) = Address::split(&request.data).unwrap();
        let is_read = request.id == SdoCommandId::ReadByIndex;
        if !response.abort && (is_read || device.entry(address).is_err()) {
            let entry = Entry::new(address, "Observed", DataType::Domain, Access::ReadWrite);
            device.insert(entry.with_default(if is_read { &response.data } else { written }));
        }
        if let (Some(_), Some(&bits)) = (Flow::of_mapping(address.index), written.first_chunk()) {
            let mapped = Mapping::from_bits(u64::from_le_bytes(bits)).address;
            let entry = Entry::new(mapped, "Mapped", DataType::Domain, Access::ReadWrite);
            device.insert(Entry { mappable: Mappable::Both, ..entry });
        }
    }
    // What the device had stored before the capture began.
    device.set_default(Address::CYCLE, &2000u32.to_le_bytes());
    device.set_default(Address::SOC_TOLERANCE, &50_000_000u32.to_le_bytes());
    device.set_default(Address::PREQ_LIMIT, &1490u16.to_le_bytes());
    device
}

/// Gives our node every frame but the recorded node's, and compares it with that node at each of
/// its frames from its first IdentResponse on. Returns the numbers of the SDO responses that differ.
fn replay(
    name: &str,
    frames: &[Frame],
    id: NodeId,
    device: Device,
    unplugged: &[std::ops::Range<u64>],
) -> Vec<u64> {
    let mut bench = Bench::of(vec![node(id, &Arc::new(device))], ChainTiming::Timed);
    bench.now = frames[0].at;
    let (mut expected, mut differing) = (transfers(frames, id).into_iter().peekable(), Vec::new());
    let (mut follower, mut responses) = (Follower::default(), VecDeque::new());
    let mut answers: Vec<Vec<u8>> = Vec::new();
    let mut states: Vec<(Instant, NmtState)> = Vec::new();
    let (mut identified, mut last_state) = (false, NmtState::Off);
    for frame in frames {
        let place = format!("{name}, node {id}, frame {}", frame.number);
        bench.wait((frame.at - bench.now).max(Nanos::ZERO));
        let Some(recorded) = frame.message() else { continue };
        if unplugged.iter().any(|range| range.contains(&frame.number)) {
            continue;
        }
        if recorded.from != id {
            for answer in bench.frame(&frame.bytes) {
                if let Body::Sdo(sdo) = parse(&answer).body {
                    responses.extend(follower.follow(&sdo));
                }
                answers.retain(|old| !is_like(&parse(old).body, &parse(&answer).body));
                answers.push(answer);
            }
            let state = bench.node(id).state();
            states.retain(|(_, old)| *old != state);
            states.push((frame.at, state));
            continue;
        }
        if let Some(transfer) = expected.next_if(|transfer| transfer.number == frame.number) {
            let ours = responses.pop_front().unwrap_or_else(|| panic!("{place}: no SDO response"));
            if ours != transfer.response {
                println!(
                    "{place}: {:x?}\n  ours {ours:x?}\n  theirs {:x?}",
                    transfer.request, transfer.response
                );
                differing.push(frame.number);
            }
        }
        let state = match recorded.body {
            Body::Ident(ident) => ident.state,
            Body::Status(status) if identified => status.state,
            Body::Pres(pres) if identified => pres.state,
            _ => continue,
        };
        (identified, last_state) = (true, state);
        let at = answers.iter().position(|ours| is_like(&parse(ours).body, &recorded.body));
        let answer = answers.remove(at.unwrap_or_else(|| panic!("{place}: we did not answer")));
        let held = states.iter().any(|&(until, ours)| ours == state && frame.at - until < LAG);
        assert!(held, "{place}: it is {state}, we are {}", bench.node(id).state());
        match (parse(&answer).body, recorded.body) {
            (Body::Pres(ours), Body::Pres(theirs)) if theirs.ready && name.starts_with("open") => {
                assert_eq!(
                    (ours.ready, ours.payload.len()),
                    (true, theirs.payload.len()),
                    "{place}"
                );
            }
            (Body::Ident(ours), Body::Ident(theirs)) if name.starts_with("open") => {
                let fields = |ident: Ident| {
                    let stamp = (ident.configuration_date, ident.configuration_time);
                    (stamp, ident.preq_limit, ident.pres_limit, ident.device_type, ident.ip_address)
                };
                assert_eq!(fields(ours), fields(theirs), "{place}");
            }
            _ => {}
        }
    }
    // The application of the robot's I/O node is still not ready when that capture ends.
    let ends = match (name, id) {
        (ROBOT, ONE) => (NmtState::ReadyToOperate, NmtState::PreOperational2),
        _ => (NmtState::Operational, NmtState::Operational),
    };
    assert_eq!((bench.node(id).state(), last_state), ends, "{name}, node {id}");
    differing
}

fn is_like(a: &Body, b: &Body) -> bool {
    std::mem::discriminant(a) == std::mem::discriminant(b)
}

#[test]
fn our_node_boots_under_openpowerlink() {
    for (name, ids) in [
        ("openpowerlink-runs/boot-3cn-50ms.pcap", &[1, 32, 110][..]),
        ("openpowerlink-runs/boot-mandatory-cn5-10ms.pcap", &[5]),
        ("openpowerlink-runs/async-only-cn3-10ms.pcap", &[3]),
        ("openpowerlink-runs/dropout-rejoin-2cn-20ms.pcap", &[1]),
        (CHAINED, &[4]),
    ] {
        let Some(frames) = capture(name) else { return };
        for &id in ids {
            assert_eq!(replay(name, &frames, NodeId(id), demo_device(), &[]), [0; 0], "{name}");
        }
    }
}

#[test]
fn our_node_rejoins_under_openpowerlink() {
    let name = "openpowerlink-runs/dropout-rejoin-2cn-20ms.pcap";
    let Some(frames) = capture(name) else { return };
    let is_back =
        |frame: &&Frame| frame.number > 1816 && frame.message().unwrap().from == NodeId(2);
    let away = 1816..frames.iter().find(is_back).unwrap().number - 1;
    assert_eq!(replay(name, &frames, NodeId(2), demo_device(), &[away]), [0; 0]);
}

#[test]
fn our_server_answers_the_sdo_tour() {
    let Some(frames) = capture(TOUR) else { return };
    // Its strings end in a NUL, and it refuses to change a running mapping with "general error".
    assert_eq!(replay(TOUR, &frames, ONE, demo_device(), &[]), [1394, 2417]);
}

#[test]
fn our_node_boots_under_br() {
    for (name, ids) in [
        (ROBOT, &[1, 2, 3, 4, 5][..]),
        ("public-captures/br-robot-5cn-loss-rejoin.pcap.gz", &[2, 3, 4, 5]),
        ("public-captures/EPL_Example.cap", &[17]),
    ] {
        let Some(frames) = capture(name) else { return };
        for id in ids.iter().copied().map(NodeId) {
            assert_eq!(
                replay(name, &frames, id, observed_device(&frames, id), &[]),
                [0; 0],
                "{name}"
            );
        }
    }
}

#[test]
fn openpowerlink_chains_our_nodes() {
    let Some(frames) = capture(CHAINED) else { return };
    let mut device = demo_device();
    device.set_default(Address::FEATURES, &0x4_0045u32.to_le_bytes());
    let (device, ids) = (Arc::new(device), [1, 2, 3].map(NodeId));
    let timing = ChainTiming::AtOnce { delay: Nanos::from_micros(2) };
    let mut bench = Bench::of(ids.map(|id| node(id, &device)).into(), timing);
    let mut chain = Vec::new();
    for frame in frames.iter().filter(|frame| frame.message().unwrap().from == NodeId::MN) {
        bench.now = frame.at;
        let answers = bench.frame(&frame.bytes);
        match frame.message().unwrap().body {
            Body::Pres(_) => chain = answers,
            Body::Soa(Soa { service: Service::SyncRequest, sync, .. }) => {
                let answer = answers.first().map(|answer| parse(answer).body);
                let Some(Body::SyncResponse(ours)) = answer else {
                    panic!("frame {}", frame.number)
                };
                let time = sync.pres_time_first_ns.or(ours.pres_time_first_ns);
                let wanted = (sync.chaining.unwrap_or(ours.chaining), time);
                assert_eq!(
                    (ours.chaining, ours.pres_time_first_ns),
                    wanted,
                    "frame {}",
                    frame.number
                );
            }
            _ => {}
        }
    }
    let last: Vec<_> = chain.iter().map(|frame| (parse(frame).from, pres(frame).ready)).collect();
    assert_eq!(last, ids.map(|id| (id, true)));
}

fn ask(client: &mut Client, now: Instant, request: &Whole) {
    let (address, value) = Address::split(&request.data).unwrap();
    let records =
        Records::new(&request.data).flatten().map(|record| (record.address, record.value.unwrap()));
    match request.id {
        SdoCommandId::ReadByIndex => client.read(now, address),
        SdoCommandId::WriteByIndex => client.write(now, address, value),
        SdoCommandId::WriteMultiple => client.write_many(now, records).map(drop),
        _ => client.read_many(now, &Vec::from_iter(Address::list(&request.data))).map(drop),
    }
    .unwrap();
}

#[test]
fn our_client_repeats_the_recorded_requests_and_understands_the_answers() {
    for (name, least) in [(TOUR, 40), (ROBOT, 25)] {
        let Some(frames) = capture(name) else { return };
        let mut left = VecDeque::from(transfers(&frames, ONE));
        assert!(left.len() >= least, "{name} has {} transfers", left.len());
        let mut client = Client::new(Settings { capacity: 4096, ..Settings::default() });
        let (mut follower, mut asked, mut transaction) = (Follower::default(), None, 0);
        for frame in &frames {
            let place = format!("{name}, frame {}", frame.number);
            let Some(Message { to, from, body: Body::Sdo(mut sdo) }) = frame.message() else {
                continue;
            };
            let Some(transfer) = left.front() else { break };
            if to == ONE && sdo.sequence.scon == Connection::Closed {
                client.reset();
            } else if to == ONE
                && !client.is_busy()
                && (sdo.command.is_some() || sdo.sequence.scon == Connection::Initialising)
            {
                ask(&mut client, frame.at, &transfer.request);
            } else if from == ONE {
                sdo.command = sdo.command.map(|command| SdoCommand { transaction, ..command });
                client.on_sdo(frame.at, &sdo);
            }
            while let Some(ours) = client.next_frame(frame.at) {
                transaction = ours.command.map_or(transaction, |command| command.transaction);
                asked = follower.follow(&ours).or(asked);
            }
            if frame.number == transfer.number {
                let Transfer { request, response, .. } = left.pop_front().unwrap();
                assert_eq!(asked.take().as_ref(), Some(&request), "{place}");
                let refused = response.abort
                    || (request.id == SdoCommandId::WriteMultiple && !response.data.is_empty());
                match client.take_outcome().unwrap_or_else(|| panic!("{place}: no outcome")) {
                    Ok(data) => assert!(!refused && data == response.data, "{place}"),
                    Err(failure) => assert!(
                        refused && response.data.ends_with(&failure.code.0.to_le_bytes()),
                        "{place}"
                    ),
                }
            }
        }
        assert!(left.is_empty(), "{name}");
    }
}

/// IP, and the managing node's side of the captures with the most kinds of frames.
static REAL_FRAMES: LazyLock<Vec<Vec<Vec<u8>>>> = LazyLock::new(|| {
    let exchanges = crate::services::ip_exchanges().map(|(request, _)| request);
    let recorded = [TOUR, CHAINED].into_iter().filter_map(capture).map(|frames| {
        let others = frames.into_iter().filter(|frame| frame.message().unwrap().from != ONE);
        others.map(|frame| frame.bytes).collect()
    });
    recorded.chain([exchanges.iter().cycle().take(600).cloned().collect()]).collect()
});

proptest! {
    #![proptest_config(tactum_testkit::seeded(16))]

    #[test]
    fn no_frame_panics_a_node_or_its_client(seed: u64, rarity in 2..40u32) {
        let mut random = proptest::test_runner::TestRng::from_seed(
            proptest::test_runner::RngAlgorithm::ChaCha,
            seed.to_le_bytes().repeat(4).as_slice(),
        );
        for frames in &*REAL_FRAMES {
            let mut bench = Bench::operational();
            let mut client = Client::new(Settings::default());
            for frame in frames {
                let mut frame = frame.clone();
                if random.next_u32().is_multiple_of(rarity) {
                    let [at, byte, cut, len] = random.next_u32().to_le_bytes().map(usize::from);
                    let at = 12 + at % (frame.len() - 12).min(48);
                    frame[at] = byte as u8;
                    if cut < 40 {
                        frame.resize(len * (cut % 8), byte as u8);
                    }
                }
                let sent = [bench.frame(&frame), bench.wait(CYCLE / 10)].concat();
                for answer in sent.iter().chain([&frame]) {
                    if let Ok((_, Message { body: Body::Sdo(sdo), .. })) = Message::parse_frame(answer) {
                        client.on_sdo(bench.now, &sdo);
                        let _ = client.write(bench.now, OUTPUT, &frame);
                        client.next_frame(bench.now);
                    }
                }
                prop_assert!(sent.iter().all(|frame| (60..=MAX_FRAME_LEN).contains(&frame.len())));
                prop_assert!(bench.output(ONE) == 0 || bench.node(ONE).state() == NmtState::Operational);
            }
        }
    }
}
