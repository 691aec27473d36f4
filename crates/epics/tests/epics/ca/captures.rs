//! Real conversations between base's tools, pyepics or caproto, and `softIoc`.

use proptest::prelude::*;
use tactum_epics::ca::dbr::Dbr;
use tactum_epics::ca::wire::{Command, Header, Message};
use tactum_epics::ca::{Snapshot, convert};
use tactum_testkit::{samples, seeded};

use super::recorded::{Captured, messages};

#[test]
fn every_capture_decodes_as_its_listing_says() {
    let Some(folder) = samples("epics/captures") else { return };
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let captures: Vec<_> = files.filter(|path| path.extension().unwrap() == "pcap").collect();
    assert!(captures.len() >= 15);
    for capture in captures {
        let (listing, messages) =
            (std::fs::read_to_string(capture.with_extension("msgs")).unwrap(), messages(&capture));
        let mut decoded = Vec::new();
        for Captured { ports: [from, to], message, .. } in &messages {
            let Header { command, data_type, count, p1, p2 } = message.header;
            let size = message.payload.len();
            let line = format!("{from}>{to} {size} {data_type} {count} {p1:#x} {p2:#x}");
            let carriers = match from {
                5064 => [Command::READ_NOTIFY, Command::EVENT_ADD],
                _ => [Command::WRITE, Command::WRITE_NOTIFY],
            };
            if carriers.contains(&command) && !message.payload.is_empty() {
                let (dbr, mut snapshot) =
                    (Dbr::from_number(data_type).unwrap(), Snapshot::default());
                assert_eq!(dbr.number(), data_type);
                assert!(
                    dbr.decode(&message.payload, count as usize, &mut snapshot).is_some(),
                    "{line}"
                );
                assert_eq!(snapshot.values.len(), count as usize);
            }
            decoded.push(line);
        }
        // These two listings were misled by segments that TCP sent again.
        if !["camonitor.pcap", "large-array.pcap"].iter().any(|name| capture.ends_with(name)) {
            let listed = listing.lines().skip(1).map(|line| {
                let words: Vec<_> = line.split_whitespace().collect();
                [&words[2..3], &words[4..9]].concat().join(" ")
            });
            assert_eq!(decoded, listed.collect::<Vec<_>>(), "{capture:?}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_message_reads_back_once_it_is_whole(
        (command, data_type, p1, p2) in any::<(u16, u16, u32, u32)>(),
        count in prop_oneof![0..0x2_0000_u32, any::<u32>()],
        size in prop_oneof![0..50_usize, 0xfff0..0x1_0010_usize],
    ) {
        let (header, mut bytes) = (Header { command: Command(command), data_type, count, p1, p2 }, Vec::new());
        header.write(&vec![7; size], &mut bytes);
        let (message, rest) = Message::split(&bytes, usize::MAX).unwrap().unwrap();
        prop_assert_eq!((message.header, message.payload.len(), rest.len()), (header, size.next_multiple_of(8), 0));
        prop_assert_eq!(Message::split(&bytes[..bytes.len() - 1], usize::MAX), Ok(None));
    }

    #[test]
    fn a_payload_gives_all_its_elements_or_none(data_type in 0..39_u16, count in 0..12_usize, payload: Vec<u8>) {
        let mut snapshot = Snapshot::default();
        if Dbr::from_number(data_type).unwrap().decode(&payload, count, &mut snapshot).is_some() {
            prop_assert_eq!(snapshot.values.len(), count);
        }
    }

    #[test]
    fn a_number_survives_as_a_string_of_full_precision(number in proptest::num::f64::NORMAL, noise in "[-+0-9.xXeEpP ]{0,39}") {
        let read = |text: &[u8]| convert::parse(text, tactum_core::signal::ScalarType::F64);
        prop_assert_eq!(read(convert::format(number.into(), Some(17)).as_bytes()), Some(number.into()));
        if let Some(plain) = noise.parse().ok().filter(|plain: &f64| plain.is_normal()) {
            prop_assert_eq!(read(noise.as_bytes()), Some(plain.into()));
        }
    }
}
