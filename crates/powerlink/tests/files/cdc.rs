use proptest::prelude::*;
use tactum_config::Source;
use tactum_powerlink::files;
use tactum_powerlink::network::{Budget, Network, Schedule};

use crate::{configured, layout};

type Item = (u16, u8, Vec<u8>);

fn item(index: u16, sub: u8, size: usize, value: u64) -> Item {
    (index, sub, value.to_le_bytes()[..size].into())
}

fn list(items: &[Item]) -> Vec<u8> {
    let mut bytes = (items.len() as u32).to_le_bytes().to_vec();
    for (index, sub, data) in items {
        bytes.extend(
            [&index.to_le_bytes()[..], &[*sub], &(data.len() as u32).to_le_bytes(), data].concat(),
        );
    }
    bytes
}

/// Chained node 7 sends an i16 and a byte, and takes the second byte of PResMN.
fn small(more: &[Item]) -> Vec<u8> {
    let node = [
        item(0x1400, 1, 1, 240),
        item(0x1600, 1, 8, 0x0008_0008_0001_6200),
        item(0x1A00, 1, 8, 0x0018_0000_0001_2345),
        item(0x1600, 0, 1, 1),
        item(0x1A00, 0, 1, 1),
    ];
    let own = [
        item(0x1006, 0, 4, 400),
        item(0x1F81, 7, 4, 0x8000_400F),
        item(0x1400, 1, 1, 7),
        item(0x1600, 1, 8, 0x0010_0000_0002_A540),
        item(0x1600, 2, 8, 0x0008_0010_0001_A4C0),
        item(0x1600, 0, 1, 2),
        item(0x1A00, 1, 8, 0x0008_0000_0001_A040),
        item(0x1A00, 2, 8, 0x0008_0008_0002_A040),
        item(0x1A00, 0, 1, 2),
        (0x1F22, 7, list(&node)),
    ];
    list(&[&own[..], more].concat())
}

fn read(bytes: &[u8], names: Option<&str>) -> Result<Network, String> {
    let names = names.map(|text| Source::new("xap.xml", text));
    files::read_cdc("mnobd.cdc", bytes, names.as_ref()).map(|l| l.value).map_err(|e| e.to_string())
}

#[test]
fn signals_are_numbered_unless_xap_names_them() {
    let network = read(&small(&[]), None).unwrap();
    let node = &network.nodes[0];
    assert_eq!((node.mandatory, node.schedule), (true, Schedule::Chained));
    assert_eq!(layout(&node.inputs), ["cn7.in1 i16 0+16", "cn7.in2 u8 16+8"]);
    assert_eq!(layout(&node.outputs), ["cn7.out1 u8 8+8"]);
    assert_eq!(layout(&network.broadcast), ["mn.out1 u8 0+8"]);

    let names = r#"<ApplicationProcess><ProcessImage type="output">
        <Channel Name="CN7.Ready" dataType="BITSTRING" dataSize="1" PIOffset="0x0000" BitOffset="0x0003"/>
        <Channel Name="CN7.Level" dataType="Integer16" dataSize="16" PIOffset="0x0002"/>
        </ProcessImage><ProcessImage type="input">
        <Channel Name="CN7.Lamp" dataType="Unsigned8" dataSize="8" PIOffset="0x0001"/>
        </ProcessImage></ApplicationProcess>"#;
    let node = read(&small(&[]), Some(names)).unwrap().nodes.remove(0);
    assert_eq!(layout(&node.inputs), ["CN7.Level i16 0+16", "CN7.Ready bool 19+1"]);
    assert_eq!(layout(&node.outputs), ["CN7.Lamp u8 8+8"]);
}

#[test]
fn a_file_cut_anywhere_is_refused_with_the_byte() {
    let whole = small(&[]);
    for length in 0..whole.len() {
        assert!(read(&whole[..length], None).unwrap_err().starts_with("mnobd.cdc: error: byte "));
    }
    assert!(read(&whole[..23], None).unwrap_err().contains("byte 15: 0x1F81/7 announces 4 bytes"));
}

#[test]
fn settings_that_would_reset_nodes_for_ever_are_refused() {
    for (fault, words) in [
        (item(0x1F98, 5, 2, 40), "set 0x1F8D/240 to 40"),
        (item(0x1600, 2, 8, 0x0008_0120_0001_A4C0), "needs 37 bytes"),
        (item(0x1400, 1, 1, 8), "names no node"),
        (item(0x1F81, 7, 4, 7), "PResMN, which is never sent"),
        (item(0x1006, 0, 2, 400), "2 bytes instead of 4"),
    ] {
        let told = read(&small(&[fault]), None).unwrap_err();
        assert!(told.contains(words), "{told}");
    }
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(500))]
    #[test]
    fn a_damaged_file_is_refused_or_gives_signals_within_their_frames(
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..3),
    ) {
        let mut bytes = small(&[]);
        for (at, byte) in changes {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Ok(network) = read(&bytes, None) {
            prop_assert!(Budget::of(&network).typical().0 > 0);
            let mut image = network.image().unwrap();
            for (node, plans) in network.nodes.iter().zip(&image.nodes) {
                let payload = vec![0xA5; node.pres_limit.into()];
                prop_assert!(plans.inputs.unpack(&payload, &mut image.image).is_ok());
                node.simulated_dictionary();
            }
            prop_assert!(network.pres_mn_size() <= network.pres_mn_limit.unwrap_or(0).into());
        }
    }
}

#[test]
fn a_node_without_a_device_file_can_be_simulated() {
    let dictionary = configured(&read(&small(&[]), None).unwrap().nodes[0]);
    assert_eq!(dictionary.device().find("0x2345/1").unwrap().capacity, 3);
}
