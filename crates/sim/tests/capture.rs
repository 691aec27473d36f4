use std::io::Write;

use proptest::prelude::*;
use tactum_sim::capture::{CaptureError, Reader};

const ETHERNET: &[u8] = b"dddddd\x02sssss\x88\xabhi";
const AT: u64 = 1_700_000_000_000_250_000;

fn words(big: bool, words: &[u32]) -> Vec<u8> {
    words
        .iter()
        .flat_map(|word| if big { word.to_be_bytes() } else { word.to_le_bytes() })
        .collect()
}

fn pcap(big: bool, nanos: bool, link: u32, frame: &[u8]) -> Vec<u8> {
    let (magic, fraction) = if nanos { (0xa1b2_3c4d, 250_000) } else { (0xa1b2_c3d4, 250) };
    let len = frame.len() as u32;
    let head = [magic, 0, 0, 0, 65_535, link, 1_700_000_000, fraction, len, len];
    [&words(big, &head), frame].concat()
}

fn pcapng(big: bool) -> Vec<u8> {
    let halves =
        |first: u32, second: u32| if big { first << 16 | second } else { second << 16 | first };
    let nanos = if big { 9 << 24 } else { 9 };
    let section = [0x0a0d_0d0a, 28, 0x1a2b_3c4d, halves(1, 0), !0, !0, 28];
    let interfaces = [1, 20, halves(1, 0), 0, 20, 1, 28, halves(1, 0), 0, halves(9, 1), nanos, 28];
    let packet = [6, 48, 1, (AT >> 32) as u32, AT as u32, 16, 16];
    let head = words(big, &[&section[..], &interfaces, &[0xbad, 12, 12], &packet].concat());
    [&head, ETHERNET, &words(big, &[48])].concat()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

/// Each packet's time, interface, and payload if it is POWERLINK.
fn read(file: &[u8]) -> Result<Vec<(u64, usize, Vec<u8>)>, CaptureError> {
    let (mut reader, mut packets) = (Reader::new(file)?, Vec::new());
    while let Some(packet) = reader.next_packet()? {
        let link = packet.link().filter(|link| link.ether_type == 0x88ab && link.source.0[0] == 2);
        let payload = link.map(|link| link.payload.to_vec()).unwrap_or_default();
        packets.push((packet.at.0 as u64, packet.interface_index, payload));
    }
    Ok(packets)
}

#[test]
fn every_form_of_a_capture_reads_alike() {
    let links: [(u32, &[u8]); 4] = [
        (1, ETHERNET),
        (1, b"dddddd\x02sssss\x88\xa8vv\x81\x00vv\x88\xabhi"),
        (113, b"\0\0\0\x01\0\x06\x02sssss\0\0\x88\xabhi"),
        (276, b"\x88\xab\0\0\0\0\0\x05\0\x01\0\x06\x02sssss\0\0hi"),
    ];
    for (big, nanos) in [(false, false), (false, true), (true, false), (true, true)] {
        for file in links.map(|(link, frame)| pcap(big, nanos, link, frame)) {
            assert_eq!(read(&file).unwrap(), [(AT, 0, b"hi".to_vec())]);
            assert_eq!(read(&gzip(&file)).unwrap(), read(&file).unwrap());
        }
    }
    let sections = [gzip(&pcapng(false)), gzip(&pcapng(true))].concat();
    assert_eq!(read(&sections).unwrap(), vec![(AT, 1, b"hi".to_vec()); 2]);
}

#[test]
fn a_cut_anywhere_in_the_last_packet_is_noticed() {
    for file in [pcap(false, true, 1, ETHERNET), pcapng(true), gzip(&pcapng(false))] {
        for cut in 1..30 {
            let outcome = read(&file[..file.len() - cut]);
            assert!(matches!(outcome, Err(CaptureError::CutShort { .. })), "{cut}: {outcome:?}");
        }
    }
}

#[test]
fn absurd_lengths_are_refused_with_their_place() {
    let (mut old, mut new) = (pcap(false, true, 1, ETHERNET), pcapng(false));
    old[32..36].fill(0xfc);
    new[32..36].fill(0xfc);
    assert!(matches!(read(&old), Err(CaptureError::Damaged { at: 24, .. })));
    assert!(matches!(read(&new), Err(CaptureError::Damaged { at: 28, .. })));
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(1024))]

    #[test]
    fn any_damage_gives_packets_or_a_fix(form in 0..3_usize, damage: [(u8, u8); 3]) {
        let mut file = [pcap(true, false, 1, ETHERNET), pcapng(false), gzip(&pcapng(true))][form].clone();
        let len = file.len();
        damage.into_iter().for_each(|(at, byte)| file[usize::from(at) % len] = byte);
        if let Err(error) = read(&file) {
            prop_assert!(error.to_string().contains("\nfix: "));
        }
    }
}
