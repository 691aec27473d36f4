use std::path::Path;

use tactum_core::ethernet::MacAddress;
use tactum_tsn::adapt::{End, Target, adapt};
use tactum_tsn::scenario::ClockId;

use crate::{assert_mentions, folders, rtc};

fn target(xdp: bool, export_hosts: &[String]) -> Target<'_> {
    let end = |index: u8| End {
        interface: format!("wire{index}"),
        mac: MacAddress([2, 0, 0, 0, 9, index]),
        address: [192, 0, 2, index].into(),
        cpu: index.into(),
    };
    let out = Path::new("out");
    Target {
        reference: end(0),
        mirror: end(1),
        queues: 1,
        xdp,
        out,
        export_hosts,
        has_library: &|_| false,
    }
}

const HARDWARE: &str = "ApplicationClockId: CLOCK_AUX0\nApplicationBaseStartTimeNS: 5s
TsnHighEnabled: 1\nTsnHighTxTimeEnabled: 1\nTsnHighTxTimeStampEnabled: 1\nUdpLowEnabled: 1
RtcRxWorkloadEnabled: 1\nRtcRxWorkloadFile: w.so\nRtcRxWorkloadFunction: run
LogFile: ../../etc/x\nStatsHistogramEnabled: 1\nStatsHistogramFile: /var/h
LogMqtt: 1\nLogMqttBrokerIP: broker\nLogJson: 1\n";

#[test]
fn everything_that_needs_hardware_is_changed_and_named() {
    let adapted = adapt(&rtc("a.yaml", HARDWARE).scenario, None, &target(false, &[]));
    assert_mentions(
        adapted.changes.join("\n"),
        &[
            "interface: enp3s0 replaced by wire0",
            "MAC addresses: a8:74:1d:9d:98:d8 replaced by 02:00:00:00:09:01",
            "IP addresses: 192.168.1.1 replaced by 192.0.2.0",
            "CPUs: 2, 5 replaced by 0",
            "zero-copy: Rtc, TsnHigh",
            "XDP: Rtc, TsnHigh sent over AF_PACKET",
            "queues: 2, 3 replaced by 0",
            "launch time: TsnHigh",
            "hardware timestamps: TsnHigh",
            "clock: CLOCK_AUX0",
            "start time:",
            "/var/h replaced by out/histogram.txt",
            "workload: w.so",
            "MQTT: broker",
        ],
    );
    let (reference, mirror) = (&adapted.reference, &adapted.mirror);
    assert_eq!((reference.clock, reference.start_time), (ClockId::Tai, None));
    assert_eq!(
        [reference.mqtt.enabled, reference.json.enabled, mirror.json.enabled],
        [false, true, false]
    );
    assert_eq!(
        [&reference.log.file, &mirror.log.file],
        ["out/reference.log", "out/mirror.log"].map(Path::new)
    );
    assert_eq!(mirror.classes[2].udp.destination, reference.classes[2].udp.source);
}

#[test]
fn privileges_keep_xdp_and_a_named_broker_keeps_its_messages() {
    let adapted = adapt(&rtc("a.yaml", HARDWARE).scenario, None, &target(true, &["broker".into()]));
    let xdp = adapted.mirror.classes[0].xdp;
    assert!(xdp.enabled && !xdp.zero_copy && adapted.reference.mqtt.enabled);
}

#[test]
fn an_adapted_pair_needs_no_further_change() {
    let Some(data) = tactum_testkit::samples("rtc-testbench") else { return };
    for file in folders(&data).concat() {
        let once = adapt(&file.scenario, None, &target(false, &[]));
        let twice = adapt(&once.reference, Some(&once.mirror), &target(false, &[]));
        assert!(!once.changes.is_empty() && twice.changes.is_empty(), "{:?}", twice.changes);
        assert_eq!((once.reference, once.mirror), (twice.reference, twice.mirror));
    }
}
