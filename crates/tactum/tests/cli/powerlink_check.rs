use crate::support::{Place, list, number};

fn with_examples() -> Place {
    let place = Place::new();
    for name in ["press.yaml", "valve-island.xdd"] {
        let path = tactum_testkit::workspace().join("examples/powerlink").join(name);
        place.write(name, std::fs::read(path).unwrap());
    }
    place
}

#[test]
fn a_network_is_shown_with_its_signals_and_budget() {
    let place = with_examples();
    let shown = place.run("powerlink check press.yaml valve-island.xdd --writes").expect_status(0);
    for words in ["supply.status.Ready", "0x6200/1-2", "FilterTime", "With every timeout", "valid"]
    {
        assert!(shown.stdout.contains(words), "{words}\n{}", shown.stdout);
    }
    let found = place.run("powerlink check press.yaml --json").expect_status(0).json();
    let network = &found["networks"][0];
    let vent = list(&network["signals"]).iter().find(|signal| signal["name"] == "supply.vent");
    assert_eq!(number(&vent.unwrap()["safe"]), 255);
    assert_eq!(number(&network["budget"]["shortest_cycle_ns"]), 400_000);
}

#[test]
fn bad_files_and_a_cycle_that_cannot_fit_are_refused_together() {
    let place = with_examples();
    place.write("fast.yaml", "cycle: 500us\nnodes:\n  1-40: { input_bytes: 6 }\n");
    place.write("cut.cdc", [2, 0, 0, 0, 6, 0x10]);
    place.write("cut.xdd", &place.read("valve-island.xdd")[..3000]);
    let refused = place.run("powerlink check fast.yaml cut.cdc cut.xdd --json").expect_status(2);
    for words in
        ["use a cycle of 621 µs or more", "cut.cdc: error: byte 4", "cut.xdd:", "3 problems"]
    {
        assert!(refused.stderr.contains(words), "{words}\n{}", refused.stderr);
    }
    assert_eq!(refused.json()["networks"][0]["budget"]["fits"], false);
}
