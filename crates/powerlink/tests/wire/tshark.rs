use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command as Process;

use tactum_core::ethernet::MacAddress;
use tactum_powerlink::analyze::Frame;
use tactum_powerlink::wire::*;
use tactum_sim::capture::Reader;
use tactum_testkit::{need_program, samples};

use crate::fields::{self, Fields};

fn number(text: &str) -> Option<u64> {
    match text {
        _ if text.contains("Abort:") => number(text.split_once("Abort:")?.1.get(..10)?),
        "True" | "False" => Some((text == "True").into()),
        _ if text.starts_with("0x") => u64::from_str_radix(&text[2..], 16).ok(),
        _ => text.parse().ok().or(text.parse::<Ipv4Addr>().ok().map(|ip| ip.to_bits().into())),
    }
}

fn tshark(capture: &Path, arguments: &[&str]) -> String {
    let mut tshark = Process::new("tshark");
    tshark.args(["-n", "-o", "epl.show_duplicated_command_layer:TRUE", "-r"]).arg(capture);
    let output = tshark.args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Returns the number of messages, after comparing every field of each.
fn compare(capture: &Path) -> usize {
    let mut ours = BTreeMap::<u64, Fields>::new();
    let mut reader = Reader::new(std::fs::File::open(capture).unwrap()).unwrap();
    while let Some(packet) = reader.next_packet().unwrap() {
        let (link, number, at) = (packet.link().unwrap(), packet.number, packet.at);
        let (source, ether_type, payload) = (link.source, link.ether_type, link.payload);
        let frame = Frame { number, at, source, ether_type, payload, snapped: false };
        let Some(bytes) = frame.message() else { continue };
        let message = Message::parse(bytes);
        let message =
            message.unwrap_or_else(|error| panic!("{capture:?}, frame {number}: {error}"));
        ours.insert(number, fields::of(&message, ether_type != ETHER_TYPE));
    }
    let names = BTreeSet::from_iter(ours.values().flatten().map(|(name, _)| name.as_str()));
    let mut arguments =
        Vec::from_iter("-Y epl -T fields -E occurrence=f -e frame.number".split(' '));
    arguments.extend(names.iter().flat_map(|name| ["-e", name]));
    let listing = tshark(capture, &arguments);
    assert_eq!(listing.lines().count(), ours.len(), "{capture:?}");
    let mut differences = BTreeMap::new();
    for line in listing.lines() {
        let (frame, values) = line.split_once('\t').unwrap();
        let theirs = BTreeMap::from_iter(names.iter().copied().zip(values.split('\t')));
        for (name, value) in &ours[&frame.parse().unwrap()] {
            let their = theirs[name.as_str()];
            if number(their) != Some(*value) {
                differences
                    .entry(name)
                    .or_insert(format!("frame {frame}: {value:#x}, not {their:?}"));
            }
        }
    }
    assert!(differences.is_empty(), "{capture:?}: {differences:#?}");
    ours.len()
}

#[test]
fn every_recorded_frame_reads_as_in_wireshark() {
    let Some(root) = samples("powerlink").filter(|_| need_program("tshark")) else { return };
    let files = ["openpowerlink-runs", "public-captures"].map(|name| root.join(name).read_dir());
    let paths = files.into_iter().flat_map(Result::unwrap).map(|file| file.unwrap().path());
    let captures = paths.filter(|path| path.extension().is_some_and(|ending| ending != "cdc"));
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(captures.map(|path| scope.spawn(move || compare(&path))));
        assert!(threads.into_iter().map(|thread| thread.join().unwrap()).sum::<usize>() > 40_000);
    });
}

/// A frame of every kind, in which neighbouring fields differ.
pub fn one_of_each(mut send: impl FnMut(NodeId, NodeId, Body)) {
    let (mn, cn, all, state) = (NodeId::MN, NodeId(7), NodeId::BROADCAST, NmtState::Operational);
    let (net_time, pending) =
        (NetTime { seconds: 9, nanoseconds: 8 }, Pending { priority: 3, count: 2 });
    let soc = Soc {
        multiplex_toggle: true,
        prescaler_toggle: false,
        net_time,
        relative_time_us: 1 << 40,
    };
    send(all, mn, Body::Soc(soc));
    send(
        cn,
        mn,
        Body::Preq(Preq {
            multiplexed: true,
            pdo_version: 0x10,
            payload: &[1; 3],
            ..Preq::default()
        }),
    );
    send(
        cn,
        mn,
        Body::Preq(Preq {
            exception_acknowledge: true,
            payload: &[1; MAX_PAYLOAD],
            ..Preq::default()
        }),
    );
    send(
        all,
        cn,
        Body::Pres(Pres {
            state,
            exception_new: true,
            pending,
            payload: &[2; 37],
            ..Pres::default()
        }),
    );
    send(
        all,
        mn,
        Body::Soa(Soa { exception_reset: true, ..Soa::new(state, Service::StatusRequest, cn) }),
    );
    send(all, mn, Body::Ainv(Soa::new(state, Service::UnspecifiedInvite, cn)));
    send(all, mn, Body::Amni);
    let sync = SyncRequest {
        pres_time_first_ns: Some(1),
        pres_time_second_ns: Some(2),
        mn_delay_first_ns: Some(3),
        mn_delay_second_ns: Some(4),
        fall_back_ns: Some(5),
        target_mac: Some(MacAddress([2; 6])),
        chaining: Some(true),
    };
    send(all, mn, Body::Soa(Soa { sync, ..Soa::new(state, Service::SyncRequest, cn) }));
    let (sync_node, pres_time_first_ns) = (NodeId(6), Some(3));
    let sync = SyncResponse {
        chaining: true,
        latency_ns: 1,
        sync_node,
        sync_delay_ns: 2,
        pres_time_first_ns,
        pres_time_second_ns: None,
    };
    send(all, cn, Body::SyncResponse(sync));
    let (features, ip_address) =
        (Features::ISOCHRONOUS | Features::CHAINING, cn.ip_address().into());
    send(
        all,
        cn,
        Body::Ident(Ident {
            exception_clear: true,
            pending,
            state,
            version: VERSION,
            features,
            mtu: 300,
            preq_limit: 36,
            pres_limit: 40,
            response_time_ns: 2000,
            device_type: 0xf0191,
            vendor: 1,
            product: 2,
            revision: 3,
            serial: 4,
            configuration_date: 5,
            configuration_time: 6,
            software_date: 7,
            software_time: 8,
            ip_address,
            subnet_mask: 0xffff_ff00,
            gateway: 9,
            host_name: b"drive",
            ..Ident::default()
        }),
    );
    let entry = ErrorEntry::new(EntryMode::Occurred, 2, ErrorCode::LOSS_OF_SOC, net_time, 77);
    for entries in [&[][..], &[entry.into_emergency(), entry], &[entry.into_status()]] {
        send(
            all,
            cn,
            Body::Status(Status {
                pending,
                state,
                static_errors: [1; 8],
                entries,
                ..Status::default()
            }),
        );
    }
    send(
        mn,
        cn,
        Body::NmtRequest(NmtRequest {
            command: NmtCommand::StopNode,
            target: NodeId(9),
            data: &[],
        }),
    );
    send(cn, mn, Body::Command(Command { command: NmtCommand::ResetNode, data: &[0x43, 0x82] }));
    let list = NodeList::from_iter([cn, NodeId::LAST_CN]);
    send(all, mn, Body::Command(Command { command: NmtCommand::StartNodeEx, data: &list.0 }));
    send(mn, cn, Body::OtherService { service: 0xa0, data: &[1, 2] });

    let (address, code, mut buffer) = (Address::new(0x2000, 1), AbortCode::READ_ONLY, [0; 64]);
    let mut records = RecordWriter::new(&mut buffer);
    records.push(Record { address, value: Ok(&[1]) }).unwrap();
    records.push(Record { address: Address::new(0x2001, 2), value: Ok(&[1; 4]) }).unwrap();
    let records = records.finish();
    let commands = [
        (SdoCommandId::ReadByIndex, false, false, &address.to_bytes()[..]),
        (SdoCommandId::ReadByIndex, true, true, &code.0.to_le_bytes()),
        (SdoCommandId::WriteByIndex, false, false, &[0, 0x20, 1, 0, 42]),
        (SdoCommandId::WriteMultiple, false, false, records),
        (SdoCommandId::WriteMultiple, true, false, &[]),
        (SdoCommandId::WriteMultiple, true, false, &WriteFailure { address, code }.to_bytes()),
        (SdoCommandId::ReadMultiple, false, false, &address.to_bytes()),
        (SdoCommandId::ReadMultiple, true, false, records),
    ];
    let opening = Sequence { scon: Connection::Initialising, ..Sequence::default() };
    send(cn, mn, Body::Sdo(Sdo { sequence: opening, command: None }));
    for (sent, (id, response, abort, data)) in (1..).zip(commands) {
        let sequence =
            Sequence { received: sent - 1, rcon: Connection::Valid, sent, scon: Connection::Valid };
        let command =
            SdoCommand { transaction: sent, response, abort, id, data, ..SdoCommand::default() };
        let (to, from) = if response { (mn, cn) } else { (cn, mn) };
        send(to, from, Body::Sdo(Sdo { sequence, command: Some(command) }));
    }
}

#[test]
fn wireshark_reads_our_frames_as_we_meant_them() {
    let header = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, 1_u32];
    let (mut file, mut count) = (header.map(u32::to_le_bytes).concat(), 0);
    one_of_each(|to, from, body| {
        let (message, mut frame) = (Message { to, from, body }, [0xee; MAX_FRAME_LEN]);
        let len = message.write_frame(body.multicast(), MacAddress([2; 6]), &mut frame).unwrap();
        let (_, read) = Message::parse_frame(&frame[..len]).unwrap();
        assert_eq!(fields::of(&read, false), fields::of(&message, false));
        assert!(len >= 60 && !frame[..len].contains(&0xee), "{message:?}");
        count += 1;
        file.extend([count, 0, len as u32, len as u32].map(u32::to_le_bytes).concat());
        file.extend(&frame[..len]);
    });
    if need_program("tshark") {
        let capture = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&capture, file).unwrap();
        assert_eq!(
            tshark(capture.path(), &["-Y", "_ws.malformed || _ws.expert.severity >= warning"]),
            ""
        );
        assert_eq!(compare(capture.path()), count as usize);
    }
}
