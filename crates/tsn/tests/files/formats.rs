//! Each real file is taken apart into figures, from which the same bytes must come back.

use std::collections::BTreeMap;

use tactum_core::{Instant, Nanos};
use tactum_tsn::peer::{self, Histogram, HistogramHeader, Statistics, Times, Warning};
use tactum_tsn::scenario::{Class, Kind, Scenario, SecurityMode};

use crate::read;

fn sample(name: &str) -> Option<String> {
    Some(
        std::fs::read_to_string(tactum_testkit::samples("rtc-testbench/logs")?.join(name)).unwrap(),
    )
}

fn class_named(name: &str) -> Class {
    let kind = Kind::ALL.into_iter().find(|kind| kind.name() == name);
    Class { name: name.into(), ..Class::new(kind.unwrap_or(Kind::GenericL2)) }
}

fn time_of(line: &str) -> Instant {
    Instant(line[1..line.find(']').unwrap()].replace('.', "").parse().unwrap())
}

/// A million samples give back any average of six decimals.
fn times(min: &str, max: &str, average: &str, outliers: Option<&&str>) -> Times {
    let outliers = outliers.map_or(0, |count| count.parse().unwrap());
    match (min.parse::<i64>(), max.parse()) {
        (Ok(min), Ok(max)) if min <= max => Times {
            count: 1_000_000,
            min,
            max,
            sum: average.replace('.', "").parse().unwrap(),
            outliers,
        },
        _ => Times { outliers, ..Times::default() },
    }
}

fn classes_of(line: &str) -> Vec<(Class, Statistics)> {
    let fields = line.split_once("[INFO]: ").unwrap().1.split_terminator(" | ");
    let fields: Vec<_> =
        fields.filter_map(|f| f.trim_end_matches(" [us]").split_once('=')).collect();
    let of_class = |name: &str| {
        let own = fields.iter().filter_map(|(key, value)| Some((key.strip_prefix(name)?, *value)));
        let own: BTreeMap<_, _> = own.collect();
        let stem = |stem: &str| {
            let part = |part: &str| own.get(format!("{stem}{part}").as_str());
            Some(times(part("Min")?, part("Max")?, part("Avg")?, part("Outliers")))
        };
        let mut class = class_named(name);
        let mut statistics = Statistics {
            sent: own["Sent"].parse().unwrap(),
            received: own["Received"].parse().unwrap(),
            round_trip: stem("Rtt").unwrap(),
            one_way: stem("Oneway").unwrap(),
            ..Statistics::default()
        };
        if let Some(workload) = stem("RxWorkload") {
            (class.workload.enabled, class.workload.cpus) = (true, vec![1]);
            statistics.workloads[0] = workload;
        }
        (class, statistics)
    };
    fields.iter().filter_map(|(key, _)| key.strip_suffix("Sent")).map(of_class).collect()
}

fn rewritten(line: &str) -> String {
    let time = time_of(line);
    let Some((_, rest)) = line.split_once("RtcRx: frame[") else {
        return peer::statistics_line(time, classes_of(line).iter().map(|(c, s)| (c, s)));
    };
    let sequence = rest[..rest.find(']').unwrap()].parse().unwrap();
    let mut class = Class::new(Kind::Rtc);
    class.security.mode = SecurityMode::Authenticate;
    let warning = match rest.split_once("SequenceCounter mismatch: ") {
        Some((_, expected)) => Warning::Sequence {
            sequence,
            expected: expected.trim_end_matches('!').parse().unwrap(),
        },
        None => Warning::Unauthentic { sequence },
    };
    peer::warning_line(time, &class, warning)
}

#[test]
fn log_lines_equal_the_originals() {
    for name in [
        "profinet_all_reference",
        "profinet_all_mirror",
        "opcua_reference",
        "loss_reference",
        "loss_mirror",
        "workload_mirror",
        "wrong_key_mirror",
        "nothing_received_reference",
    ] {
        let Some(log) = sample(&format!("{name}.log")) else { return };
        assert_eq!(log.lines().map(rewritten).collect::<String>(), log, "{name}");
    }
}

#[test]
fn the_json_message_equals_the_original() {
    let Some(original) = sample("stats_udp.json") else { return };
    let statistics = Statistics {
        sent: 4004,
        received: 4000,
        round_trip: Times { count: 4000, min: 466, max: 7346, sum: 5_993_096, outliers: 23 },
        one_way: Times { count: 4000, min: 32, max: 6367, sum: 2_032_977, outliers: 15 },
        ..Statistics::default()
    };
    assert_eq!(peer::json("reference", &Class::new(Kind::Rtc), &statistics), original);
}

#[test]
fn json_keeps_names_as_text_and_numbers_several_workloads() {
    let mut class = class_named("a\"b");
    class.workload.cpus = vec![1, 2];
    let (mut total, mut interval) = (Statistics::default(), Statistics::default());
    [2999, 7000].into_iter().for_each(|nanos| interval.workloads[1].record(Nanos(nanos)));
    total.merge(&interval);
    total.merge(&Statistics::default());
    let message: serde_json::Value =
        serde_json::from_str(&peer::json("\\", &class, &total)).unwrap();
    let stats = &message["testbench"]["stats"];
    assert_eq!(stats["TCName"], "a\"b");
    assert_eq!((&stats["RxWorkload1Min"], &stats["RxWorkload1Av"]), (&2.into(), &4.5.into()));
    assert_eq!(stats["RxWorkload0Min"], u64::MAX);
}

#[test]
fn the_histogram_file_equals_the_original() {
    let Some(original) = sample("opcua_histogram.txt") else { return };
    let mut histogram = Histogram::new(&Scenario::default().histogram);
    for (label, counts) in original.lines().skip(4).filter_map(|line| line.split_once(':')) {
        let micros = label.parse().unwrap_or(if label == "Overflow" { 10_000 } else { 999 });
        let count = counts.split_whitespace().last().unwrap().parse().unwrap();
        (0..count).for_each(|_| histogram.record(Nanos::from_micros(micros) + Nanos(999)));
    }
    let kernel = "Linux host 6.1.0 #1 SMP PREEMPT_DYNAMIC x86_64";
    let header = HistogramHeader { kernel, kernel_command_line: "quiet\n" };
    assert_eq!(peer::histogram_file(header, &[(&class_named("OpcUa"), &histogram)]), original);
}

#[test]
fn the_settings_dump_equals_the_original() {
    let Some(data) = tactum_testkit::samples("rtc-testbench") else { return };
    let mut scenario = read(&data.join("veth/opcua_packet/reference.yaml")).scenario;
    scenario.start_time = Some(Nanos::from_secs(1_798_178_541));
    let original = sample("opcua_reference_stdout.txt").unwrap();
    assert_eq!(peer::settings_dump(&scenario), original[..original.find("Class  ").unwrap()]);
}
