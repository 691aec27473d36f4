//! `tactum tsn check`

use crate::support::Place;

const SCENARIO: &str = "RtcEnabled: true\nRtcInterface: absent0\nRtcNumFramesPerCycle: 64\n";

#[test]
fn a_sound_pair_passes_even_on_a_host_that_cannot_run_it() {
    let place = Place::of_ordinary_user();
    place.write("reference.yaml", SCENARIO);
    place.write("mirror.yaml", SCENARIO.replace('\n', "\r\n"));
    let checked = place.run("tsn check mirror.yaml reference.yaml").expect_status(0);
    assert!(checked.stdout.starts_with("reference.yaml (reference) with mirror.yaml (mirror)"));
    assert!(checked.stdout.contains("1500 µs") && checked.stdout.contains("7.78 % of 1 Gbit/s"));
    assert!(checked.stderr.contains("mirror.yaml:2:15: warning: this host has no interface"));
}

#[test]
fn a_slip_a_mismatch_and_a_slow_link_are_bad_input() {
    let place = Place::new();
    place.write("a.yaml", SCENARIO);
    place.write("b.yaml", SCENARIO.replace("64", "32"));
    place.write("c.yaml", SCENARIO.replace("Frames", "Frame"));
    place.write("gates.yaml", "gates:\n  - { open: Rtc, for: 50us }\n  - { open: rest }\n");
    for (arguments, message) in [
        ("a.yaml --gates gates.yaml", "gates.yaml:2:23: error: the frames of Rtc cannot fit"),
        ("c.yaml", "c.yaml:3:1: error: unknown key"),
        ("a.yaml b.yaml", "b.yaml:3:23: error: mismatch"),
        ("a.yaml --link-speed 10M", "a.yaml:3:23: error: the traffic cannot fit"),
        ("absent.yaml", "absent.yaml: error: cannot be read"),
    ] {
        let refused = place.run(&format!("tsn check {arguments}")).expect_status(2);
        assert!(refused.stderr.contains(message), "{}", refused.stderr);
    }
}
