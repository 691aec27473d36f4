use proptest::prelude::*;
use tactum_core::Nanos;
use tactum_core::signal::Value;
use tactum_powerlink::network::{Budget, Network, Schedule};
use tactum_powerlink::wire::{Address, NodeId};

use crate::{configured, example, layout, spliced, written, yaml};

#[test]
fn the_examples_fit_their_cycles_and_can_be_simulated() {
    for (name, nodes) in [("minimal.yaml", 3), ("chained.yaml", 21), ("press.yaml", 2)] {
        let network = yaml(&example(name)).unwrap();
        assert_eq!(network.nodes.iter().map(configured).count(), nodes);
        assert_eq!(Budget::of(&network).check(), Ok(()));
    }
}

#[test]
fn signals_mappings_and_cross_traffic_follow_from_names() {
    let network = yaml(&example("press.yaml")).unwrap();
    let [supply, clamp] = &network.nodes[..] else { panic!("two nodes") };
    assert_eq!(
        layout(&supply.inputs),
        [
            "supply.pressure i16 0+16",
            "supply.status.Ready bool 16+1",
            "supply.status.Fault u8 20+4",
            "supply.status.Temperature i16 24+16"
        ]
    );
    assert_eq!(layout(&clamp.inputs), ["clamp.Ready bool 0+1", "clamp.Flow i16 24+16"]);
    assert_eq!(layout(&clamp.outputs), ["clamp.Bank1 u8 0+8", "clamp.Bank2 u8 8+8"]);
    assert_eq!(supply.outputs[1].safe, Value::U8(0xFF));
    assert_eq!(written(supply, 0x1A00, 2), Some(0x0018_0010_0000_2001));
    assert_eq!(written(supply, 0x2000, 0), Some(25));
    assert_eq!(supply.identity.product, 0x101);

    assert_eq!(
        (clamp.schedule, &clamp.listens_to[..]),
        (Schedule::Multiplexed(1), &[NodeId(1)][..])
    );
    for (index, sub, value) in [
        (0x1401, 1, 1),
        (0x1601, 1, 0x0010_0000_0000_2002),
        (0x1601, 0, 1),
        (0x1F8D, 1, 36),
        (0x1F98, 7, 4),
        (0x1F9B, 2, 1),
    ] {
        assert_eq!(written(clamp, index, sub), Some(value), "{index:X}/{sub}");
    }
}

#[test]
fn the_stamp_follows_the_configuration_and_is_written_last() {
    let stamp = |text: &str| yaml(text).unwrap().nodes[0].stamp.unwrap();
    let press = example("press.yaml");
    assert_eq!(stamp(&press), stamp(&press.replace("vent", "dump")));
    assert_ne!(stamp(&press), stamp(&press.replace("25", "26")));

    let mut network = yaml(&press).unwrap();
    network.set_cycle(Nanos::from_millis(3));
    assert_eq!(
        network,
        yaml(&format!("soc_tolerance: 2ms\n{}", press.replace("2ms", "3ms"))).unwrap()
    );
    let node = &network.nodes[0];
    assert_eq!(node.writes.last().unwrap().number(), u64::from(node.stamp.unwrap().time));
}

#[test]
fn the_budget_counts_every_frame() {
    let budget = |nodes, micros, chained| {
        Budget::of(&Network::uniform(nodes, Nanos::from_micros(micros), chained, 6, 1).unwrap())
    };
    // The shortest frame takes 5760 ns, and one of 300 bytes 26,080.
    let (soc, last) = (5760 + 1000, 5760 + 2000 + 26_080 + 960);
    assert_eq!(budget(3, 1000, false).typical(), Nanos(soc + 3 * (2 * 5760 + 2000 + 960) + last));
    assert_eq!(budget(3, 1000, false).worst(), Nanos(soc + 3 * (6720 + 200_000) + 6720 + 500_000));
    assert_eq!(budget(20, 250, true).typical(), Nanos(soc + 21 * 6720 + last));
    assert_eq!(budget(20, 250, true).check(), Ok(()));
    assert_eq!(budget(40, 500, true).check(), Ok(()));
    assert_eq!(budget(40, 500, false).check().unwrap_err().shortest, Nanos::from_micros(621));
    assert_eq!(budget(40, 621, false).check(), Ok(()));

    let shared = yaml("cycle: 1ms\nmultiplex: 4\nnodes:\n  1-10: { multiplexed: true }").unwrap();
    assert_eq!(Budget::of(&shared).typical(), budget(3, 1000, false).typical());
}

#[test]
fn all_problems_are_told_at_once() {
    let told = yaml(
        "cycle: 200us
nodes:
  1-3: { input_bytes: 1 }
  3: { optinal: true }
  240:
  4:
    device: valve-island.xdd
    chained: true
    inputs: [Presure, FilterTime, Valves/1, Redy]
    outputs: { vent: Valves/1, again: 0x6200/1 }
    safe: { vemt: 1, vent: 256 }
    parameters: { FilterTime: 501, 0x1006: 5 }
    cross_traffic: { SupplyPressure: cn1.in1, Valves/2: cn1.im1 }
  5: { device: absent.xdd, multiplexed: true }
  6-7: { chained: true, output_bytes: 800 }
  8: { inputs: [0x6000/1] }
",
    )
    .unwrap_err();
    for (place, words) in [
        ("1:8", "shorter than the device allows"),
        ("4:3", "duplicate node id 3"),
        ("4:8", "did you mean `optional`"),
        ("5:3", "not a node id"),
        ("8:14", "lacks PollResponse Chaining"),
        ("9:14", "did you mean `Pressure`"),
        ("9:23", "cannot be mapped"),
        ("9:35", "make it an output"),
        ("9:45", "did you mean `Ready`"),
        ("10:39", "listed twice"),
        ("11:13", "did you mean `vent`"),
        ("11:28", "0 to 255"),
        ("12:31", "500 or less"),
        ("12:36", "derived from `cycle`"),
        ("13:22", "is i16, but the signal is u8"),
        ("13:57", "did you mean `cn1.in1`"),
        ("14:16", "there is no file"),
        ("14:41", "multiplex: 4"),
        ("15:3", "PResMN holds 1490"),
        ("16:17", "needs an address and a type"),
    ] {
        let at = format!("net.yaml:{place}: error");
        assert!(
            told.split("\n\n").any(|e| e.starts_with(&at) && e.contains(words)),
            "{place} {words}\n{told}"
        );
    }
}

#[test]
fn a_mapping_must_fit_the_device() {
    let inputs = "[Status, AnalogueInputs]";
    let folder = tempfile::tempdir().unwrap();
    let small = folder.path().join("small.xdd");
    std::fs::write(
        &small,
        example("valve-island.xdd").replace("defaultValue=\"64\"", "defaultValue=\"6\""),
    )
    .unwrap();
    let told = yaml(&format!(
        "cycle: 1ms\nnodes:\n  1: {{ device: {}, inputs: {inputs} }}",
        small.display()
    ));
    assert!(told.unwrap_err().contains("7 bytes, where there is room for 6"));
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(100))]
    #[test]
    fn a_damaged_file_is_refused_or_gives_a_network_that_boots(
        name in prop::sample::select(&["chained.yaml", "press.yaml"][..]),
        at: prop::sample::Index,
        length in 0..4_usize,
        word in prop::sample::select(&["", "0", "99", "-", "239", ":", "\n", "é", "/", ".", "[", "Status"][..]),
    ) {
        match yaml(&spliced(&example(name), at, length, word)) {
            Err(told) => prop_assert!(told.contains("\nfix: ")),
            Ok(network) => {
                prop_assert!(network.image().is_ok());
                configured(network.nodes.last().unwrap());
            }
        }
    }
}

#[test]
fn a_safe_value_that_the_device_cannot_be_told_is_warned_of() {
    let folder = tactum_testkit::workspace().join("examples/powerlink");
    let read = |node: &str| {
        let yaml = format!("cycle: 2ms\nnodes:\n  1: {{ device: valve-island.xdd, {node} }}");
        let source = tactum_config::Source::decode("line.yaml", yaml.as_bytes()).unwrap();
        let loaded = tactum_powerlink::files::read_network(&source, &folder).unwrap();
        (loaded.value.nodes[0].clone(), loaded.remarks.to_string())
    };
    let (node, said) = read("outputs: { vent: Valves/2 }, safe: { vent: 7 }");
    assert_eq!((node.setting(Address::new(0x6207, 2)), &*said), (Some(7), ""));
    let (node, said) = read("outputs: { set: PressureSetpoint }, safe: { set: -5 }");
    assert!(said.contains("falls back to 0, not to the safe value -5"), "{said}");
    assert_eq!(node.simulated_dictionary().safe_number(Address::new(0x6411, 0)), Some(0xFFFB));
    let (_, said) = read("outputs: [Valves/2], parameters: { 0x6207/2: 3 }");
    assert!(said.contains("falls back to 3, not to the safe value 0"), "{said}");
}
