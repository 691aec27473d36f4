//! The PROFINET test run in RTC-Testbench's documentation.

use tactum_core::Nanos;
use tactum_results::{ResultFile, Run, Study, StudyRow, StudyTable};
use tactum_tsn::scenario::{Class, Kind, Scenario};

/// Round trip in µs: minimum, mean and maximum.
const ROUND_TRIPS: [(Kind, [f64; 3]); 3] = [
    (Kind::TsnHigh, [1786.0, 1801.0, 1814.0]),
    (Kind::TsnLow, [1773.0, 1790.0, 1805.0]),
    (Kind::Rtc, [1753.0, 1780.0, 1797.0]),
];

/// All eight classes. Those that are not real-time have one frame of the full size.
pub fn scenario() -> Scenario {
    let traffic = [
        (Kind::TsnHigh, 64, 128),
        (Kind::TsnLow, 64, 128),
        (Kind::Rtc, 128, 128),
        (Kind::Rta, 1, 1518),
        (Kind::Dcp, 1, 1518),
        (Kind::Lldp, 1, 1514),
        (Kind::UdpHigh, 1, 1472),
        (Kind::UdpLow, 1, 1472),
    ];
    let class = |(kind, frames_per_cycle, frame_length)| {
        let mut class = Class { frames_per_cycle, frame_length, vid: 100, ..Class::new(kind) };
        class.udp.port += u16::from(kind == Kind::UdpLow);
        class
    };
    Scenario {
        rx_offset: Nanos::from_micros(600),
        classes: traffic.map(class).into(),
        ..Scenario::default()
    }
}

pub fn beside(result: &ResultFile) -> Study {
    let references = result.runs.iter().filter(|run| run.role.as_deref() == Some("reference"));
    Study {
        name: "tsn".into(),
        source: "Linutronix, RTC-Testbench documentation, \"Test runs\"".into(),
        remarks: vec![
            "Published: two PTP-synchronised machines with i225 cards and gates, a cycle of 1 ms, \
             receiving at 600 µs and sending at 800 µs, so that 1800 µs are expected; 4 hours and \
             4 billion frames."
                .into(),
            "Here: the same traffic between two threads on the virtual wire. Its frames are \
             delivered by the sender's CPU, so the published figures are context and no target."
                .into(),
        ],
        tables: references.flat_map(|run| [round_trips(run), failures(run)]).collect(),
    }
}

fn round_trips(run: &Run) -> StudyTable {
    let row = |(kind, published): (Kind, [f64; 3])| {
        let series = run.series.get(&format!("{kind}.rtt"));
        let measured = series.map_or([None; 3], |s| [s.min_ns, s.mean_ns, s.max_ns]);
        StudyRow {
            name: kind.to_string(),
            published: published.map(Some).into(),
            measured: measured.map(|ns| Some((ns? as f64 / 1e3).round())).into(),
        }
    };
    StudyTable {
        title: format!("Round trip in µs, load {}", run.load_name()),
        columns: ["min", "mean", "max"].map(Into::into).into(),
        rows: ROUND_TRIPS.map(row).into(),
    }
}

fn failures(run: &Run) -> StudyTable {
    let counter = |name| run.counters.get(name).map(|count| *count as f64);
    let faults = run.environment.as_ref().and_then(|environment| environment.kernel_faults);
    let rows = [
        ("hardware and kernel faults", faults.map(|count| count as f64)),
        ("real-time frames later than two cycles", counter("late")),
        ("frames lost", counter("lost")),
        ("frames damaged", counter("damaged")),
        ("frames out of priority order", counter("priority_inversions")),
    ];
    let row = |(name, count): (&str, _)| StudyRow {
        name: name.into(),
        published: vec![Some(0.0)],
        measured: vec![count],
    };
    StudyTable {
        title: format!("The five requirements, load {}", run.load_name()),
        columns: vec!["count".into()],
        rows: rows.map(row).into(),
    }
}
