//! Files that other tools wrote.

use std::collections::BTreeMap;
use std::path::Path;

use tactum_config::Place;
use tactum_core::Nanos;
use tactum_powerlink::dictionary::Address;
use tactum_powerlink::files;
use tactum_powerlink::network::{Budget, Network, Node, Schedule};
use tactum_testkit::samples;

use crate::{configured, layout, written, yaml};

const DEMO: &str = "device-descriptions/00000000_POWERLINK_CiA401_CN.xdd";

fn network(path: &Path) -> Network {
    files::load_network(path).unwrap_or_else(|problems| panic!("{problems}")).value
}

/// What a download leaves in the node's dictionary, apart from the stamp.
fn outcome(node: &Node) -> BTreeMap<Address, Vec<u8>> {
    let dictionary = configured(node);
    let entries = dictionary.device().entries().iter().filter(|e| e.address.index != 0x1020);
    entries.filter_map(|e| Some((e.address, dictionary.read(e.address).ok()?.to_vec()))).collect()
}

fn assert_same_outcome(ours: &Network, theirs: &Network) {
    assert_eq!(ours.nodes.len(), theirs.nodes.len());
    assert_eq!(ours.pres_mn_limit, theirs.pres_mn_limit);
    for (ours, theirs) in ours.nodes.iter().zip(&theirs.nodes) {
        let theirs = Node { device: ours.device.clone(), ..theirs.clone() };
        let (left, right) = (outcome(ours), outcome(&theirs));
        let differing: Vec<_> = left.iter().filter(|(at, value)| right[at] != **value).collect();
        assert!(differing.is_empty(), "node {}: {differing:X?}", ours.id);
        let places = |node: &Node| -> Vec<_> {
            node.inputs
                .iter()
                .chain(&node.outputs)
                .map(|s| (s.object, s.bit_offset, s.bit_len, s.safe))
                .collect()
        };
        assert_eq!((ours.schedule, places(ours)), (theirs.schedule, places(&theirs)));
    }
}

#[test]
fn every_device_file_has_as_many_entries_as_another_parser_counts() {
    let Some(folder) = samples("powerlink/device-descriptions") else { return };
    for (name, entries, chains) in [
        ("00000000_POWERLINK_CiA401_CN.xdd", 1227, true),
        ("00000000_POWERLINK_CiA401_CN_1.xdc", 1227, true),
        ("00000000_openPOWERLINK_demo_CN_3r1tpdo_PRC.xdd", 740, true),
        ("0000003F_openPOWERLINK_demo_CN.xdd", 83, false),
        ("MyDevice.xdd", 115, false),
        ("MyDevice_static.xdd", 69, false),
        ("br-X20BC0083-1.xdc", 3093, false),
    ] {
        let device = files::load_device(&folder.join(name)).unwrap_or_else(|e| panic!("{e}")).value;
        assert_eq!((device.entries().len(), device.can_chain), (entries, chains), "{name}");
        assert_eq!(files::check_device(&device, &Place::file(name)).to_string(), "");
    }
    let told = files::load_device(&folder.join("cia402-sample.xdd")).unwrap_err().to_string();
    assert!(told.contains("cia402-sample.xdd:3:"), "{told}");
}

#[test]
fn derived_configurations_equal_those_of_the_peer() {
    let Some(folder) = samples("powerlink") else { return };
    let node = format!(
        "device: {}, inputs: [0x6000/1], outputs: [DigitalOutput_00h_AU8/1]",
        folder.join(DEMO).display()
    );
    let demo = network(&folder.join("cdc/Demo_3CN.cdc"));
    assert_same_outcome(
        &yaml(&format!("cycle: 50ms\nnodes:\n  1,32,110: {{ {node} }}")).unwrap(),
        &demo,
    );

    let xdc = folder.join(DEMO.replace(".xdd", "_1.xdc"));
    assert_same_outcome(
        &yaml(&format!("cycle: 50ms\nnodes:\n  1,32,110: {{ device: {} }}", xdc.display()))
            .unwrap(),
        &demo,
    );

    let chained = format!(
        "cycle: 20ms\nsoc_tolerance: 50ms\nnodes:\n  1-3: {{ {node}, chained: true }}\n  4: {{ {node} }}"
    );
    let theirs = network(&folder.join("openpowerlink-runs/prc-3chained-1polled-20ms.cdc"));
    assert_same_outcome(&yaml(&chained).unwrap(), &theirs);
}

#[test]
fn every_cdc_fits_its_cycle_and_can_be_simulated() {
    let Some(folder) = samples("powerlink") else { return };
    let listed =
        ["cdc", "openpowerlink-runs"].map(|name| std::fs::read_dir(folder.join(name)).unwrap());
    let paths = listed.into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut nodes = 0;
    for path in paths.filter(|path| path.extension().is_some_and(|ending| ending == "cdc")) {
        let network = network(&path);
        assert_eq!(Budget::of(&network).check(), Ok(()));
        assert!(network.image().is_ok());
        nodes += network.nodes.iter().map(configured).count();
    }
    assert_eq!(nodes, 18);
}

#[test]
fn chained_bus_controllers_get_their_parts_of_pres_mn() {
    let Some(folder) = samples("powerlink/cdc") else { return };
    let network = network(&folder.join("BR_Evalpack_PRC.cdc"));
    let summary = |node: &Node| {
        (node.schedule, node.inputs.len(), node.outputs[0].bit_offset / 8, node.outputs.len())
    };
    let chained = Schedule::Chained;
    assert_eq!(
        network.nodes.iter().map(summary).collect::<Vec<_>>(),
        [(chained, 8, 0, 2), (chained, 14, 2, 6), (chained, 20, 12, 6)]
    );
    assert_eq!(
        (network.cycle, network.nodes[0].pres_timeout),
        (Nanos::from_millis(20), Nanos(27_000))
    );
}

#[test]
fn a_cdc_is_held_against_device_files() {
    let Some(folder) = samples("powerlink") else { return };
    let device = |name: &str| {
        (name.to_owned(), files::load_device(&folder.join(name)).unwrap().value.into())
    };
    let devices = [device("device-descriptions/MyDevice.xdd"), device(DEMO)];
    let mut demo = network(&folder.join("cdc/Demo_3CN.cdc"));
    assert!(files::match_devices(&mut demo, &Place::file("demo"), &devices).is_empty());
    let told = files::match_devices(&mut demo, &Place::file("demo"), &devices[..1]).to_string();
    assert!(told.contains("0x6200/1 is mapped, but the device lacks it"), "{told}");
}

#[test]
fn structured_and_fixed_mappings_become_signals() {
    let Some(folder) = samples("powerlink/device-descriptions") else { return };
    let node = |name| {
        let text =
            format!("cycle: 1ms\nnodes:\n  5: {{ device: {} }}", folder.join(name).display());
        yaml(&text).unwrap_or_else(|told| panic!("{told}")).nodes.remove(0)
    };
    let x20 = node("br-X20BC0083-1.xdc");
    assert_eq!(
        layout(&x20.inputs[..3]),
        [
            "cn5.NetworkStatus_2100 u8 0+8",
            "cn5.StatusInput01 bool 8+1",
            "cn5.StatusInput02 bool 10+1"
        ]
    );
    assert_eq!((written(&x20, 0x2102, 5), written(&x20, 0x1E40, 2)), (Some(7066), None));
    // The file declares its mapping read-only: the device makes it from its modules.
    assert_eq!(written(&x20, 0x1A00, 3), None);
    assert_eq!(configured(&x20).number(Address::new(0x1A00, 3)), Some(0x0018_0020_001E_2102));

    let fixed = node("MyDevice_static.xdd");
    assert_eq!(layout(&fixed.inputs), ["cn5.FirstEntry_U32 u32 0+32"]);
    assert_eq!((fixed.outputs.len(), written(&fixed, 0x1600, 0)), (3, None));
}
