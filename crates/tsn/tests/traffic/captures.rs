use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use proptest::prelude::*;
use tactum_core::Instant;
use tactum_core::ethernet::{Header, MacAddress};
use tactum_sim::capture::Reader;
use tactum_testkit::{samples, seeded};
use tactum_tsn::frame::{Decoded, Flaw, Format, Likeness, Meta};
use tactum_tsn::scenario::{Cipher, Class, Kind, ScenarioFile, Secret, SecurityMode};

use crate::bench::{class, secured};

const IPV4: u16 = 0x0800;
const IP_AND_UDP_HEADERS: usize = 28;

fn classes_of(root: &Path, capture: &str) -> Vec<Class> {
    if capture == "rtc_packet_with_loss" {
        return vec![Class { pattern: b"RtcPayloadPattern\n".into(), ..class(Kind::Rtc, 1) }];
    }
    ScenarioFile::read(&root.join(format!("veth/{capture}/reference.yaml")))
        .unwrap()
        .scenario
        .classes
}

#[test]
fn every_captured_frame_is_decoded_and_made_again_byte_for_byte() {
    let Some(root) = samples("rtc-testbench") else { return };
    let captures = Vec::from_iter(
        root.join("captures").read_dir().unwrap().map(|entry| entry.unwrap().path()),
    );
    assert!(captures.len() >= 14);
    for path in captures {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let classes = classes_of(&root, name);
        let mut formats =
            Vec::from_iter(classes.iter().map(|c| Format::new(c, MacAddress::default())));
        let (mut reader, mut met) =
            (Reader::new(File::open(&path).unwrap()).unwrap(), BTreeSet::new());
        while let Some(packet) = reader.next_packet().unwrap() {
            let place = format!("{name}, frame {}", packet.number);
            let (header, payload) = Header::parse(packet.data).unwrap();
            let (class, frame, addresses) = if header.ether_type == IPV4 {
                let port = u16::from_be_bytes([payload[22], payload[23]]);
                let class = classes.iter().position(|c| c.kind.is_udp() && c.udp.port == port);
                (class, &payload[IP_AND_UDP_HEADERS..], None)
            } else {
                let class =
                    formats.iter().position(|f| f.likeness(&header, payload) == Likeness::Same);
                (class, packet.data, Some([header.destination, header.source]))
            };
            let class = class.expect(&place);
            let Decoded { meta, flaw } = formats[class].read(frame).expect(&place);
            assert_eq!(flaw, None, "{place}");
            let mut made = vec![0xff; frame.len()];
            formats[class].write(&mut made, meta, addresses);
            assert_eq!(made, frame, "{place}");
            met.insert(class);
        }
        assert_eq!(met.len(), classes.len(), "{name}");
    }
}

/// The tag is the one that RTC-Testbench gave this frame.
#[test]
fn an_encrypted_frame_has_the_peer_s_tag() {
    let mut class = secured(
        Class { pattern: b"RtcPayloadPattern\n".into(), ..class(Kind::Rtc, 2) },
        SecurityMode::Encrypt,
    );
    class.security.cipher = Cipher::Aes128Gcm;
    (class.security.key, class.security.iv_prefix) =
        (Secret::new("0123456789012345"), Secret::new("012345"));
    let (mut frame, meta) =
        ([0; 128], Meta { index: 1, burst: 1, stamp: Instant(0x18f4_69d9_02c4_049d) });
    Format::new(&class, MacAddress::default()).write(&mut frame, meta, None);
    assert_eq!(frame[112..], 0x8a7e_e3cd_ea6e_5ade_7320_3cb4_b0f1_ad12_u128.to_be_bytes());
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn no_bit_of_a_secured_frame_changes_unnoticed(
        encrypted: bool, index: u32, burst: u32, stamp: i64, byte in 20..128usize, bit in 0..8,
    ) {
        let mode = if encrypted { SecurityMode::Encrypt } else { SecurityMode::Authenticate };
        let mut format = Format::new(&secured(class(Kind::Rtc, 3), mode), MacAddress::default());
        let (mut frame, meta) = ([0; 128], Meta { index, burst, stamp: Instant(stamp) });
        format.write(&mut frame, meta, None);
        prop_assert_eq!(format.read(&frame), Some(Decoded { meta, flaw: None }));
        frame[byte] ^= 1u8 << bit;
        prop_assert_eq!(format.read(&frame).unwrap().flaw, Some(Flaw::Unauthentic));
    }
}
