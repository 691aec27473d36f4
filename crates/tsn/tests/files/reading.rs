use proptest::prelude::*;
use tactum_config::Severity;
use tactum_core::Nanos;
use tactum_tsn::check::{LinkSpeed, check};
use tactum_tsn::peer::settings_dump;
use tactum_tsn::scenario::{Class, ClockId, Kind, Scenario};

use crate::{assert_mentions, parse, read, rtc};

const KEY: &str = "31415926535897932384626433832795";

fn refusal(lines: &str) -> String {
    parse("a.yaml", &format!("RtcEnabled: true\n{lines}")).unwrap_err().to_string()
}

fn secured() -> String {
    format!("RtcSecurityMode: AE\nRtcSecurityKey: {KEY}\nRtcSecurityIvPrefix: 027182\n")
}

#[test]
fn sections_mean_nothing_and_scalars_are_text() {
    let text = "Any:\n  Deeper:\n    ApplicationClockId: CLOCK_AUX3\n  RtcPayloadPattern: |\n    007\n\
                LogMqtt:\n  LogMqtt: True\nApplicationBaseStartTimeNS: 1798178541s\nRtcVid: 010\n";
    let scenario = rtc("a.yaml", &format!("{text}{}", secured())).scenario;
    assert_eq!((scenario.clock, scenario.mqtt.enabled), (ClockId::Aux(3), true));
    assert_eq!(scenario.start_time, Some(Nanos::from_secs(1_798_178_541)));
    let class = &scenario.classes[0];
    assert_eq!((class.vid, &class.pattern[..]), (10, &b"007\n"[..]));
    assert_eq!(class.security.iv_prefix.expose(), b"027182");
}

#[test]
fn what_is_left_out_or_empty_keeps_its_default() {
    let file = rtc("a.yaml", "RtcVid:\nTsnLowEnabled: true\nTsnLowNumFramesPerCycle: 0\nDebug:\n");
    assert_eq!(
        file.scenario,
        Scenario { classes: vec![Class::new(Kind::Rtc)], ..Scenario::default() }
    );
    assert_mentions(file.remarks, &["a.yaml:2:1: warning: `RtcVid` has no value"]);
}

#[test]
fn the_last_duplicate_holds_with_a_warning() {
    let file = rtc("a.yaml", "RtcVid: 1\nRtcVid: 2\n");
    assert_eq!(file.scenario.classes[0].vid, 2);
    assert_mentions(file.remarks, &["a.yaml:3:1: warning", "see a.yaml:2:1"]);
}

#[test]
fn older_spellings_work_and_name_their_successors() {
    let text = "DcpTxEnabled: True\nDcpRxEnabled: True\nDcpTxGenEnabled: False\nLlldEnabled: 1\n\
                LogViaMQTT: true\nLogViaMQTTBrokerPort: 1884\nLogThreadPeriodNS: 500000000\n";
    let file = parse("a.yaml", text).unwrap();
    let Scenario { classes, mqtt, stats_interval, .. } = &file.scenario;
    assert_eq!((classes.len(), mqtt.enabled, mqtt.port), (2, true, 1884));
    assert_eq!(*stats_interval, Nanos::from_millis(500));
    assert_eq!(file.remarks.count(Severity::Note), 7);
    assert_mentions(file.remarks, &["`LogViaMQTTBrokerPort` is now `LogMqttBrokerPort`"]);
}

#[test]
fn all_errors_come_at_once_with_line_and_fix() {
    let lines = "RtcFrameLenght: 64\nRtcFrameLength: 40\nRtcPcp: 8\nRtcTxTimeEnabled: true\n\
                 rtcvid: 1\nInterface: eth0\nApplicationBaseCycleTimeNS: 125us\n";
    assert_mentions(
        refusal(lines),
        &[
            "a.yaml:2:1: error: unknown key `RtcFrameLenght`",
            "did you mean `RtcFrameLength`?",
            "a.yaml:3:17: error: `RtcFrameLength` is 40, too short",
            "at least 48",
            "a.yaml:4:9: error: `RtcPcp` must be a whole number from 0 to 7",
            "only TsnHigh, TsnLow, GenericL2 have `TxTimeEnabled`",
            "did you mean `RtcVid`?",
            "put the class in front",
            "a.yaml:8:29: error: `ApplicationTxBaseOffsetNS` (not set) is 800 µs",
        ],
    );
    assert_mentions(parse("a.yaml", "").unwrap_err(), &["no traffic class is enabled"]);
    assert_mentions(refusal("UdpHighEnabled: 1\nUdpLowEnabled: 1\n"), &["same UDP port"]);
}

#[test]
fn what_the_standards_reserve_is_refused() {
    assert_mentions(refusal("RtcVid: 4095\n"), &["from 0 to 4094"]);
    assert_mentions(refusal("RtcSocketPriority: 256\n"), &["from 0 to 255"]);
    let jumbo =
        "GenericL2Enabled: 1\nGenericL2ProtocolType: EtherCAT\nGenericL2FrameLength: 2100\n";
    assert_mentions(refusal(jumbo), &["no EtherCAT frame", "36 to 1514"]);
}

#[test]
fn a_key_of_the_wrong_length_is_named_but_not_shown() {
    let shown = refusal(&(secured() + "RtcSecurityAlgorithm: aes128-gcm\n"));
    assert_mentions(
        &shown,
        &["a.yaml:3:17: error: `RtcSecurityKey` has a length of 32 bytes, but needs 16"],
    );
    assert!(!shown.contains(&KEY[..6]), "{shown}");
}

#[test]
fn a_key_that_runs_on_from_the_value_above_is_not_shown() {
    for above in ["RtcVid: 3", "RtcDestination: 2", "RtcXdpEnabled: 1", "LogLevel: Info"] {
        let shown = refusal(&format!("{above}\n  RtcSecurityKey:{KEY}\n"));
        assert!(!shown.contains(&KEY[..6]), "{shown}");
    }
}

#[test]
fn combined_files_keep_their_classes_apart() {
    let opcua = |vid: u16, more: &str| {
        let text =
            format!("GenericL2Enabled: 1\nGenericL2Name: OpcUa\nGenericL2Vid: {vid}\n{more}");
        parse("opcua.yaml", &text).unwrap()
    };
    let all = opcua(200, "").combine(&[opcua(300, "LogJson: true\nRtcEnabled: true")]).unwrap();
    let names: Vec<_> = all.classes().map(|(class, _)| class.name.as_str()).collect();
    assert_eq!(names, ["Rtc", "OpcUa_vid200", "OpcUa_vid300"]);
    assert!(all.scenario.json.enabled);

    assert_mentions(opcua(200, "").combine(&[opcua(200, "")]).unwrap_err(), &["look alike"]);
    let slower = opcua(300, "ApplicationBaseCycleTimeNS: 2ms");
    assert_mentions(opcua(200, "").combine(&[slower]).unwrap_err(), &["opcua.yaml:4:29: error"]);
}

#[test]
fn three_releases_of_one_file_describe_the_same_frames() {
    let Some(data) = tactum_testkit::samples("rtc-testbench") else { return };
    let frames = |path: &str| {
        let classes = read(&data.join(path)).scenario.classes.into_iter();
        Vec::from_iter(
            classes.map(|class| (class.kind, class.vid, class.frame_length, class.pattern)),
        )
    };
    let today = frames("scenarios/profinet/mirror.yaml");
    assert_eq!(today.len(), 8);
    for release in ["v4.0", "v5.0"] {
        assert_eq!(
            frames(&format!("older-releases/{release}/profinet/mirror_vid100_cml.yaml")),
            today
        );
    }
}

fn any_line() -> impl Strategy<Value = String> {
    let global = Scenario::default().settings().into_iter().map(|(key, _)| key.to_owned());
    let of_kind = |kind: Kind| {
        Class::new(kind).settings().into_iter().map(move |(key, _)| format!("{kind}{key}"))
    };
    let keys: Vec<_> = global
        .chain([Kind::Rtc, Kind::UdpLow, Kind::GenericL2].map(of_kind).into_iter().flatten())
        .collect();
    let value =
        "0|1|true|AE|EtherCAT|9223372036854775807|[0-9]{1,5}(us|s)?|-1|\\[1, 2\\]|[ -~]{0,5}";
    (prop::sample::select(keys), value).prop_map(|(key, value)| format!("{key}: {value}\n"))
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(600))]

    #[test]
    fn whatever_loads_is_sound_and_can_be_checked(lines in prop::collection::vec(any_line(), 0..4)) {
        let text = format!("RtcEnabled: 1\nUdpLowEnabled: 1\nGenericL2Enabled: 1\n{}", lines.concat());
        match parse("a.yaml", &text) {
            Err(found) => prop_assert!(found.has_errors()),
            Ok(file) => {
                for class in &file.scenario.classes {
                    prop_assert!(class.overhead() + class.pattern.len() <= class.frame_length);
                }
                let checked = check(&[file, rtc("b.yaml", "")], LinkSpeed::GIGABIT, None);
                prop_assert!(checked.forecasts[0].to_string().contains("Link utilisation"));
            }
        }
    }

    #[test]
    fn no_slip_of_the_hand_brings_a_key_into_the_output(
        at in 0..60usize,
        removed in 0..3usize,
        inserted in "[:'\"\\[{|#a \t\n]{0,2}",
    ) {
        let mut text = format!("RtcEnabled: 1\n{}", secured());
        text.replace_range(at..at + removed, &inserted);
        let shown = match parse("a.yaml", &text) {
            Err(found) => format!("{found} {found:?}"),
            Ok(file) => format!("{file:?} {} {}", file.remarks, settings_dump(&file.scenario)),
        };
        prop_assert!(!shown.contains(&KEY[16..24]) && !shown.contains("027182"), "{text}\n{shown}");
    }
}
