//! The codec against what omniORB, JacORB and TAO sent.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;

use tactum_corba::cdr::{CharSet, Decoder, Encoder, Encoding, Version, WChar, WString};
use tactum_corba::exception::{Completed, ExceptionKind, SystemException};
use tactum_corba::giop::{Inbox, Message, ReplyStatus};
use tactum_corba::ior::Ior;
use tactum_corba::typecode::{Any, Kind};
use tactum_sim::capture::Reader;

pub struct Captured {
    /// The one that completes the message.
    pub frame: u64,
    pub ports: (u16, u16),
    pub bytes: Vec<u8>,
}

/// The captures are of a loopback, so segments are in order and there once.
pub fn messages(capture: &Path) -> Vec<Captured> {
    let mut reader = Reader::new(File::open(capture).unwrap()).unwrap();
    let (mut streams, mut messages) = (BTreeMap::new(), Vec::new());
    while let Some(packet) = reader.next_packet().unwrap() {
        let segment = &packet.data[14 + 4 * usize::from(packet.data[14] & 15)..];
        let port = |at: usize| u16::from_be_bytes([segment[at], segment[at + 1]]);
        let ports = (port(0), port(2));
        let inbox = streams.entry(ports).or_insert_with(|| Inbox::new(0, 1 << 20));
        feed(inbox, &segment[4 * usize::from(segment[12] >> 4)..], |bytes| {
            messages.push(Captured { frame: packet.number, ports, bytes: bytes.into() });
        })
        .unwrap();
    }
    assert!(!streams.values().any(Inbox::is_mid_message), "{}", capture.display());
    messages
}

pub fn feed(
    inbox: &mut Inbox,
    mut data: &[u8],
    mut take: impl FnMut(&[u8]),
) -> Result<(), tactum_corba::giop::ProtocolError> {
    while !data.is_empty() {
        let count = std::io::Read::read(&mut data, inbox.room()).unwrap();
        inbox.received(count);
        while let Some(message) = inbox.next_message()? {
            take(message);
        }
    }
    Ok(())
}

/// Hands over the body of each request for `operation`, and of its reply.
fn calls(
    capture: &Path,
    operation: &str,
    mut check: impl FnMut(u64, Option<ReplyStatus>, Decoder),
) {
    let (mut asked, mut chars) = (BTreeSet::new(), BTreeMap::new());
    for Captured { frame, ports: (from, to), bytes } in messages(capture) {
        let (message, mut body) = Message::parse(&bytes).unwrap();
        let (client, status) = match message {
            Message::Request(request) => {
                if let Some(sets) = request.contexts.code_sets {
                    chars.insert(from, sets.char_set().unwrap());
                }
                if request.operation != operation {
                    continue;
                }
                asked.insert((from, request.id));
                (from, None)
            }
            Message::Reply(reply) if asked.remove(&(to, reply.id)) => (to, Some(reply.status)),
            _ => continue,
        };
        body.encoding.chars = chars.get(&client).copied().unwrap_or(CharSet::Latin1);
        check(frame, status, body);
    }
}

fn captures(prefix: &str) -> Vec<std::path::PathBuf> {
    let Some(samples) = tactum_testkit::samples("corba") else { return Vec::new() };
    let all = fs::read_dir(samples.join("pcap")).unwrap().map(|entry| entry.unwrap().path());
    let chosen: Vec<_> = all
        .filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(prefix))
        .collect();
    assert!(!chosen.is_empty());
    chosen
}

#[test]
fn every_message_reads_as_an_independent_parser_listed_it() {
    for capture in captures("") {
        let list = fs::read_to_string(capture.with_file_name("../messages.tsv")).unwrap();
        let rows = list.lines().map(|line| line.split('\t').collect::<Vec<_>>());
        let rows = rows.filter(|row| capture.ends_with(row[0]) && row[7] != "Fragment");
        let listed: Vec<_> = rows.map(|row| [2, 4, 7, 9, 10].map(|at| row[at]).join(" ")).collect();
        let describe = |captured: Captured| {
            let (message, body) = Message::parse(&captured.bytes).unwrap();
            let fields = match message {
                Message::Request(it) => format!("Request {} {}", it.id, it.operation),
                Message::Reply(it) => format!("Reply {} {}", it.id, it.status as u32),
                Message::LocateRequest(it) => format!("LocateRequest {} ", it.id),
                Message::LocateReply(it) => format!("LocateReply {} {}", it.id, it.status as u32),
                other => format!("{other:?}Connection  "),
            };
            format!("{} {} {fields}", captured.ports.0, body.encoding.version)
        };
        let read: Vec<_> = messages(&capture).into_iter().map(describe).collect();
        assert_eq!(read, listed, "{}", capture.display());
    }
}

#[test]
fn an_any_is_read_to_its_end_and_survives_another_encoding() {
    for capture in captures("probe-") {
        let mut names = Vec::new();
        calls(&capture, "boxed", |frame, status, mut body| {
            // TAO gave the union a wrong default index.
            if capture.ends_with("probe-giop12-tao-to-omniorb.pcap") && frame == 36 {
                return;
            }
            let any: Any = body.read().unwrap();
            assert!(body.rest().is_empty(), "{} frame {frame}", capture.display());
            let (mut bytes, encoding) = (Vec::new(), body.encoding);
            Encoder::new(&mut bytes, encoding).write(&(1_u8, &any)).unwrap();
            assert_eq!(Decoder::new(&bytes, encoding).read(), Ok((1_u8, any.clone())));
            let kind = any.type_code().resolved(any.type_code().root());
            names.extend(status.is_none().then(|| match kind {
                Kind::Basic(_) => format!("{:?}", any.get::<i32>()),
                Kind::String { .. } => any.get::<String>().unwrap(),
                named => named.name().unwrap().name.clone(),
            }));
        });
        assert_eq!(names[..4], ["None", "Some(7)", "hi", "Sample"], "{}", capture.display());
        assert_eq!(names.last().unwrap(), "Node", "{}", capture.display());
    }
}

#[test]
fn text_references_and_exceptions_read_as_they_were_meant() {
    for capture in captures("probe-") {
        let mut checked = 0;
        calls(&capture, "text", |_, status, mut body| {
            let faulty = ["probe-giop10-omniorb-to-jacorb.pcap", "probe-giop12-jacorb-to-tao.pcap"];
            let mangled = status.is_some() && faulty.iter().any(|name| capture.ends_with(name));
            assert_eq!(body.string().unwrap() == "café", !mangled, "{}", capture.display());
            checked += 1;
        });
        calls(&capture, "wide", |_, status, mut body| {
            if status.is_none() && body.encoding.version == Version::V1_2 {
                assert_eq!(body.read(), Ok((WChar('€'), WString("A€".into()))));
            }
        });
        calls(&capture, "self", |_, status, mut body| {
            if status.is_some() {
                assert_eq!(body.read::<Ior>().unwrap().type_id, "IDL:example.org/probe/Echo:1.0");
                checked += 1;
            }
        });
        calls(&capture, "fail", |_, status, mut body| {
            if status == Some(ReplyStatus::SystemException) {
                let SystemException { kind, minor, completed } = body.read().unwrap();
                assert_eq!(
                    (kind, minor, completed),
                    (ExceptionKind::NoResources, 7, Completed::Maybe)
                );
                checked += 1;
            }
        });
        assert_eq!(checked, 4, "{}", capture.display());
    }
}

#[test]
fn fragments_join_with_their_alignment() {
    let reals: Vec<_> = (0..1500).map(f64::from).collect();
    for capture in captures("fragments-") {
        let mut checked = 0;
        calls(&capture, "reals", |_, _, mut body| {
            assert_eq!(body.read::<Vec<f64>>().unwrap(), reals, "{}", capture.display());
            checked += 1;
        });
        calls(&capture, "boxed", |_, _, mut body| {
            assert_eq!(body.read::<Any>().unwrap().get::<Vec<f64>>().unwrap(), reals);
            checked += 1;
        });
        calls(&capture, "bulk", |_, _, mut body| {
            assert!(body.octets().unwrap().iter().copied().eq((0..20_000).map(|at| at as u8)));
            checked += 1;
        });
        assert!(checked >= 6, "{}", capture.display());
    }
}

#[test]
fn our_requests_are_as_long_as_the_peers() {
    for capture in captures("put-") {
        for Captured { bytes, .. } in messages(&capture) {
            let (Message::Request(request), mut body) = Message::parse(&bytes).unwrap() else {
                continue;
            };
            if request.operation == "Port" && request.contexts.code_sets.is_none() {
                let (arguments, mut ours) =
                    (body.read::<(i16, i16, String)>().unwrap(), Vec::new());
                let encoding = Encoding { version: body.encoding.version, ..Encoding::PLAIN };
                request.write(&mut ours, encoding, |encoder| encoder.write(&arguments)).unwrap();
                assert_eq!(ours.len(), bytes.len());
            }
        }
    }
}
