//! Dictionaries, process data and the files that networks come from.

mod backup;
mod cdc;
mod devices;
mod dictionary;
mod networks;
mod process_data;
mod samples;

use std::path::PathBuf;

use tactum_config::Source;
use tactum_powerlink::dictionary::{Address, Dictionary};
use tactum_powerlink::files;
use tactum_powerlink::network::{Network, Node};
use tactum_powerlink::pdo::Signal;

#[global_allocator]
static ALLOCATOR: tactum_sys::allocator::CountingAllocator =
    tactum_sys::allocator::CountingAllocator;

fn examples() -> PathBuf {
    tactum_testkit::workspace().join("examples/powerlink")
}

fn example(name: &str) -> String {
    std::fs::read_to_string(examples().join(name)).unwrap()
}

fn yaml(text: &str) -> Result<Network, String> {
    let loaded = files::read_network(&Source::new("net.yaml", text), &examples());
    loaded.map(|loaded| loaded.value).map_err(|problems| problems.to_string())
}

/// A stand-in for the node, after its download.
fn configured(node: &Node) -> Dictionary {
    let mut dictionary = node.simulated_dictionary();
    for write in &node.writes {
        let outcome = dictionary.write(write.address, &write.data);
        assert_eq!(outcome, Ok(()), "node {}, {}", node.id, write.address);
    }
    dictionary
}

fn written(node: &Node, index: u16, sub: u8) -> Option<u64> {
    node.written(Address::new(index, sub)).map(|write| write.number())
}

/// Each as "name type offset+length".
fn layout(signals: &[Signal]) -> Vec<String> {
    signals
        .iter()
        .map(|s| format!("{} {} {}+{}", s.name, s.scalar_type(), s.bit_offset, s.bit_len))
        .collect()
}

/// Replaces some stretch of a text by one of some words.
fn spliced(text: &str, at: proptest::sample::Index, length: usize, word: &str) -> String {
    let start = at.index(text.len());
    let end = (start + length).min(text.len());
    String::from_utf8_lossy(
        &[&text.as_bytes()[..start], word.as_bytes(), &text.as_bytes()[end..]].concat(),
    )
    .into()
}
