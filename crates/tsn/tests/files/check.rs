use tactum_config::Severity;
use tactum_core::Nanos;
use tactum_tsn::check::{Checked, HostFacts, LinkSpeed, check, wire_bytes, wire_time};
use tactum_tsn::scenario::{Class, Kind, ScenarioFile};

use crate::{assert_mentions, folders, rtc};

fn checked(files: &[ScenarioFile]) -> Checked {
    check(files, LinkSpeed::GIGABIT, None)
}

fn pair(reference: &str, mirror: &str) -> Checked {
    checked(&[rtc("a.yaml", reference), rtc("b.yaml", mirror)])
}

/// Returns the number of files.
fn assert_all_pass(root: &std::path::Path) -> usize {
    let folders = folders(root);
    for files in &folders {
        let Checked { found, forecasts } = checked(files);
        assert!(!found.has_errors(), "{found}");
        let pairs =
            forecasts.iter().filter(|forecast| forecast.title.ends_with("(mirror)")).count();
        assert_eq!(pairs, files.len() / 2, "{}", files[0].name());
    }
    folders.iter().map(Vec::len).sum()
}

#[test]
fn every_example_passes_with_its_other_end() {
    assert_eq!(assert_all_pass(&tactum_testkit::workspace().join("examples/tsn")), 37);
}

#[test]
fn every_file_of_rtc_testbench_passes_with_its_other_end() {
    let Some(data) = tactum_testkit::samples("rtc-testbench") else { return };
    assert!(assert_all_pass(&data) >= 92);
}

#[test]
fn the_middlewares_of_the_examples_fit_one_link_together() {
    for name in ["multi-middleware", "multi-middleware-one-queue"] {
        let files = &folders(&tactum_testkit::workspace().join("examples/tsn").join(name))[0];
        let Checked { found, forecasts } = checked(files);
        assert!(found.is_empty(), "{found}");
        assert_eq!(forecasts.last().unwrap().classes.len(), 4);
    }
}

#[test]
fn each_mismatch_is_named_with_both_places() {
    let shared = |key: &str| {
        format!(
            "RtcSecurityMode: AO\nRtcSecurityKey: {}\nRtcSecurityIvPrefix: 123456\n\
             GenericL2Enabled: 1\nUdpLowEnabled: 1\nUdpLowSource: ::1\nUdpLowDestination: ::1\n",
            key.repeat(32)
        )
    };
    assert!(pair(&shared("a"), &shared("a")).found.is_empty());
    for line in [
        "ApplicationBaseCycleTimeNS: 2ms",
        "RtcNumFramesPerCycle: 2",
        "RtcFrameLength: 200",
        "RtcVid: 7",
        "RtcPcp: 1",
        "RtcPayloadPattern: other",
        "RtcSecurityMode: AE",
        "RtcSecurityAlgorithm: CHACHA20-POLY1305",
        "RtcSecurityIvPrefix: 654321",
        "GenericL2EtherType: 22f0",
        "UdpLowPort: 7",
        "UdpLowDestination: ::2",
    ] {
        let found = pair(&shared("a"), &(shared("a") + line)).found;
        assert_eq!(found.count(Severity::Error), 1, "{line}: {found}");
        let key = line.split(':').next().unwrap();
        assert_mentions(found, &["b.yaml:9:", &format!("mismatch: `{key}`"), "see a.yaml"]);
    }
    let keys = pair(&shared("a"), &shared("z")).found.to_string();
    assert!(
        keys.contains("`RtcSecurityKey` differs") && !keys.contains("aaa") && !keys.contains("zzz")
    );
    assert_mentions(pair("RtaEnabled: 1", "").found, &["the mirror does not return it"]);
}

#[test]
fn wire_time_counts_preamble_fcs_gap_padding_and_fragments() {
    let class =
        |kind, frame_length| Class { frame_length, frames_per_cycle: 10, ..Class::new(kind) };
    // The shortest Ethernet frame takes 672 ns at 1 Gbit/s.
    assert_eq!(wire_time(&class(Kind::Rtc, 48), LinkSpeed::GIGABIT), Nanos(6720));
    assert_eq!(wire_time(&class(Kind::Rtc, 60), "100M".parse().unwrap()), Nanos(67_200));
    assert_eq!(wire_bytes(&class(Kind::UdpLow, 1472)), 1542);
    assert_eq!(wire_bytes(&class(Kind::UdpLow, 1473)), 1542 + 84);
    assert_eq!("2.5 Gbit/s".parse(), Ok(LinkSpeed::from_megabits(2500).unwrap()));
    assert!(["0", "fast", "1T", "-1G"].iter().all(|text| text.parse::<LinkSpeed>().is_err()));
}

#[test]
fn traffic_must_fit_the_link_and_its_slot() {
    // Each frame takes 1216 ns, and the mirror looks 500 µs after they are sent.
    let found =
        |frames: u32| checked(&[rtc("a.yaml", &format!("RtcNumFramesPerCycle: {frames}"))]).found;
    assert!(found(411).is_empty());
    assert_mentions(
        found(412),
        &["a.yaml:2:23: error: the real-time frames do not fit their slot"],
    );
    assert_mentions(found(823), &["error: the traffic cannot fit the link"]);
    let single = pair("", "").forecasts[0].utilisation();
    assert!((single.0 - 0.001216).abs() < 1e-9);
}

#[test]
fn the_round_trip_follows_from_the_offsets_of_both_ends() {
    let micros =
        |reference, mirror| pair(reference, mirror).forecasts[0].classes[0].round_trip.0 / 1000;
    let later = "ApplicationRxBaseOffsetNS: 600us";
    assert_eq!([micros("", ""), micros(later, later), micros("", later)], [1500, 1800, 1500]);
    let slow = "ApplicationRxBaseOffsetNS: 800us";
    assert_mentions(pair(slow, slow).found, &["not under two cycles"]);
}

#[test]
fn what_the_host_lacks_is_only_a_warning() {
    let lines = "ApplicationClockId: CLOCK_AUX1\nRtcXdpBusyPollMode: 1\nLldpEnabled: 1\n\
                 RtcRxWorkloadEnabled: 1\nRtcRxWorkloadFile: w.so\nRtcRxWorkloadFunction: run\n";
    let files = [rtc("a.yaml", lines)];
    let poor = HostFacts {
        interfaces: vec!["lo".into()],
        cpus: (0..2).collect(),
        aux_clocks: vec![],
        preempt_rt: Some((6, 1)),
        has_library: &|_| false,
    };
    let found = check(&files, LinkSpeed::GIGABIT, Some(&poor)).found;
    assert!(!found.has_errors());
    assert_mentions(
        found,
        &["CLOCK_AUX1", "interface enp3s0", "CPU 2,5", "w.so", "Linux 6.5", "LLDP"],
    );

    let rich = HostFacts {
        interfaces: vec!["enp3s0".into()],
        cpus: (0..8).collect(),
        aux_clocks: vec![1],
        preempt_rt: Some((6, 5)),
        has_library: &|_| true,
    };
    assert_eq!(check(&files, LinkSpeed::GIGABIT, Some(&rich)).found.count(Severity::Warning), 1);
}
