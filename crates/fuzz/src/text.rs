//! Single values, as flags and files have them, and the YAML layer.

use tactum_config::{Diagnostics, Node};
use tactum_core::ethernet::MacAddress;
use tactum_core::signal::ScalarType;
use tactum_core::{Bytes, CpuSet, Nanos, Share, address, text};
use tactum_powerlink::dictionary::{Address, DataType};

use crate::Seeds;
use crate::input::{accepted, assert_printable, source};
use crate::seeds::texts;

/// Reads the input as every kind of value. What is printed exactly must read back the same.
pub fn words(input: &[u8]) -> bool {
    let word = &*text::decode(input);
    let time = accepted(word.parse::<Nanos>()).map(|time| time.to_string());
    let _ = accepted(word.parse::<Bytes>()).map(|size| size.to_string());
    let _ = accepted(word.parse::<Share>()).map(|share| share.to_string());
    if let Some(cpus) = accepted(word.parse::<CpuSet>()) {
        assert_eq!(cpus.to_string().parse(), Ok(cpus));
    }
    if let Ok(mac) = word.parse::<MacAddress>() {
        assert_eq!(mac.to_string().parse(), Ok(mac));
    }
    for mix in accepted(tactum_host::load::parse(word)).into_iter().flatten() {
        assert_eq!(tactum_host::load::parse(&mix.to_string()), Ok(vec![mix]));
    }
    if let Some(name) = accepted(word.parse::<tactum_io::Name>()) {
        assert_eq!(name.to_string().parse().ok(), Some(name));
    }
    for scalar_type in ScalarType::ALL {
        let _ = scalar_type.parse(word).map(|value| value.to_string());
        let _ = tactum_epics::ca::convert::parse(input, scalar_type);
    }
    for data_type in (1..0x1C).chain(0x401..0x404).filter_map(DataType::from_code) {
        let _ = data_type.encode(word).map(|bytes| data_type.show(&bytes));
        data_type.show(input);
    }
    let _ = word.parse::<tactum_tsn::check::LinkSpeed>().map(|speed| speed.to_string());
    address::is_host(address::split_port(word).0);
    let _ = word.parse::<tactum_host::ptp::Source>();
    let _ = word.parse::<tactum_serve::http::Address>();
    let _ = word.parse::<tactum_corba::ior::Address>();
    let _ = word.parse::<tactum_results::compare::Statistic>();
    let _ = word.parse::<tactum_results::import::Unit>();
    let _ = (Address::parse(word), tactum_epics::db::period(word));
    time.is_some()
}

pub fn word_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let words = "250us|0.25 ms|1h|64KiB|5%|0-3,7|02:00:00:00:00:01|2.5G|0x1006/0|10 Hz|-1.5e3|0x7f|\
                 cpu+disk,usb:/mnt,network:peer:7,cmd:make -j2|gpiochip0:17+both|uio0+map=1|\
                 iio:board:voltage0+rate=1k|parport0|[::1]:8080|127.0.0.1:2809|10.0.0.1|true";
    texts(&words.split('|').collect::<Vec<_>>())
}

pub fn yaml(input: &[u8]) -> bool {
    let Some(source) = source("a.yaml", input) else { return false };
    let source = source.hiding(|line| line.contains("Key"));
    let Some(root) = accepted(source.yaml()) else { return false };
    let (mut found, mut open) = (Diagnostics::default(), vec![&root]);
    // An alias stands for a whole tree, so there can be far more nodes than bytes.
    for _ in 0..50 {
        let Some(node) = open.pop() else { break };
        open.extend(visit(node, &mut found));
    }
    assert_printable(&found.to_string());
    true
}

fn visit<'a>(node: &'a Node, found: &mut Diagnostics) -> Vec<&'a Node> {
    found.keep(node.integer(i64::MIN..=i64::MAX));
    found.keep(node.boolean());
    if let Some(text) = found.keep(node.text()) {
        found.push(node.place.part(text, 1..text.len()).hiding_the_rest().error("cause", "fix"));
    }
    let values = node.entries(found).into_iter().map(|entry| &entry.node);
    values.chain(node.items().iter().filter(|item| !std::ptr::eq(*item, node))).collect()
}

pub fn yaml_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    let forms =
        "%YAML 1.2\n---\na: &x [1, {b: 'µ'}]\n? c\n: *x\nKey: >\n  \"d\"\ne: !!str |-\n  f\n";
    [seeds.files(&["powerlink", "control"], &["yaml"]), texts(&[forms])].concat()
}
