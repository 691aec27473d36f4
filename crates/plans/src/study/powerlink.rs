//! B&R's measurements of an openPOWERLINK managing node on real-time Linux.

use tactum_core::Nanos;
use tactum_results::{ResultFile, Run, Study, StudyRow, StudyTable};

/// The `purpose` of the runs for the load table, and of those for the SoC's.
pub const LOAD: &str = "load table";
pub const JITTER: &str = "SoC interval";
pub const JITTER_CYCLE: Nanos = Nanos::from_micros(500);
pub const JITTER_NODES: u8 = 3;

const MACHINES: [&str; 2] = ["Core2Duo 1.06 GHz", "Celeron 533 MHz"];
const NODES: [u8; 4] = [3, 10, 20, 40];
/// The cycle in µs, and each machine's load in per cent, for as many of [`NODES`] as were tried.
const LOADS: [(i64, &[[u8; 2]]); 6] = [
    (250, &[[37, 50]]),
    (500, &[[18, 25], [28, 29], [43, 50]]),
    (1_000, &[[8, 11], [14, 14], [21, 23], [39, 41]]),
    (2_000, &[[3, 5], [5, 7], [9, 11], [18, 19]]),
    (5_000, &[[0, 0], [1, 2], [4, 3], [6, 7]]),
    (10_000, &[[0, 0], [0, 1], [0, 1], [2, 3]]),
];
/// Cells that the published table leaves empty.
const BEYOND: [(i64, u8); 2] = [(250, 20), (500, 40)];
/// Each machine's minimum, maximum and deviation in µs.
const INTERVALS: [(&str, [[f64; 3]; 2]); 7] = [
    ("idle", [[460.3, 548.8, 48.8], [396.1, 597.4, 103.9]]),
    ("cpu", [[474.6, 525.9, 25.9], [473.2, 532.0, 32.0]]),
    ("disk", [[451.2, 552.6, 52.6], [400.3, 603.2, 103.2]]),
    ("usb", [[443.5, 556.5, 56.5], [397.2, 609.2, 109.2]]),
    ("network", [[438.1, 560.4, 61.9], [456.8, 543.0, 43.2]]),
    ("scheduler", [[447.4, 553.2, 53.2], [463.7, 533.1, 36.3]]),
    ("build", [[445.7, 552.4, 54.3], [402.5, 600.5, 100.5]]),
];

/// The cycle and the number of nodes of each run for the load table.
pub fn cells() -> Vec<(Nanos, u8)> {
    let row = |(micros, loads): (i64, &[_])| NODES[..loads.len()].iter().map(move |n| (micros, *n));
    let mut cells: Vec<_> = LOADS.into_iter().flat_map(row).chain(BEYOND).collect();
    cells.sort_unstable();
    cells.into_iter().map(|(micros, nodes)| (Nanos::from_micros(micros), nodes)).collect()
}

pub fn beside(result: &ResultFile) -> Study {
    let made_for = |purpose: &str| -> Vec<&Run> {
        let is_meant =
            |run: &&Run| run.purpose() == Some(purpose) && run.role.as_deref() == Some("mn");
        result.runs.iter().filter(is_meant).collect()
    };
    let (load, jitter) = (made_for(LOAD), made_for(JITTER));
    let setting = |runs: &[&Run], name: &str| {
        runs.iter().find_map(|run| run.settings.get(name)?.as_str()).unwrap_or("unknown").to_owned()
    };
    let mut tables = Vec::from([0, 1].map(|machine| load_table(&load, machine)));
    tables.push(grid("PRes lost, in % of those asked for".into(), &load, |_| None, lost));
    tables.extend([0, 1].map(|machine| intervals(&jitter, machine)));
    Study {
        name: "powerlink".into(),
        source: "Baumgartner and Schoenegger (B&R), \"POWERLINK and Real-Time Linux: A Perfect \
                 Match for Highest Performance in Real Applications\""
            .into(),
        remarks: vec![
            "Published: openPOWERLINK 1.7 in Linux 2.6.31-rt with its own card driver, and real \
             chained nodes of 6 bytes in and 1 out. The SoC was timed by an analyser, over ten \
             million cycles. A published load of 0 stands for \"less than 1\"."
                .into(),
            format!(
                "Here: the same nodes, simulated, on the virtual wire, whose frames are delivered \
                 by the sender's CPU. The load is that of the {} wait, with checking the data and \
                 any tracing. The SoC is that of {JITTER_NODES} nodes and the {} wait, by {} \
                 transmit timestamps. A shorter run finds milder extremes.",
                setting(&load, "wait"),
                setting(&jitter, "wait"),
                setting(&jitter, "soc_timestamps"),
            ),
            "The deviation is the greatest distance of an interval from the cycle.".into(),
        ],
        tables,
    }
}

fn load_table(runs: &[&Run], machine: usize) -> StudyTable {
    let title = format!("Managing node's load in % of one CPU, beside the {}", MACHINES[machine]);
    grid(title, runs, |loads| Some(loads[machine].into()), |run| run.cpu_percent)
}

fn lost(run: &Run) -> Option<f64> {
    let (lost, received) = (*run.counters.get("pres_lost")?, *run.counters.get("pres_received")?);
    Some((lost as f64 / (lost + received).max(1) as f64 * 1e5).round() / 1e3)
}

/// A network that never ran has no figure.
fn grid(
    title: String,
    runs: &[&Run],
    published: impl Fn(&[u8; 2]) -> Option<f64>,
    measured: fn(&Run) -> Option<f64>,
) -> StudyTable {
    let row = |(micros, loads): (i64, &[[u8; 2]])| {
        let cycle = Nanos::from_micros(micros);
        let cell = |nodes: u8| {
            let has_them = |run: &Run| run.settings.get("nodes").is_some_and(|n| *n == nodes);
            let run = runs.iter().find(|run| run.cycle_ns == Some(cycle.0) && has_them(run));
            measured(run.filter(|run| run.cycles > 0)?)
        };
        StudyRow {
            name: cycle.to_string(),
            published: (0..NODES.len()).map(|column| published(loads.get(column)?)).collect(),
            measured: NODES.map(cell).into(),
        }
    };
    let columns = NODES.map(|nodes| format!("{nodes} nodes")).into();
    StudyTable { title, columns, rows: LOADS.map(row).into() }
}

fn intervals(runs: &[&Run], machine: usize) -> StudyTable {
    let row = |(load, published): (&str, [[f64; 3]; 2])| {
        let is_under = |run: &&&Run| {
            let name = run.load_name();
            !name.contains('+') && name.split(':').next() == Some(load)
        };
        let series = |name| runs.iter().find(is_under)?.series.get(name);
        let measured = [
            series("soc_interval").and_then(|intervals| intervals.min_ns),
            series("soc_interval").and_then(|intervals| intervals.max_ns),
            series("soc_jitter").and_then(|jitter| jitter.max_ns),
        ];
        StudyRow {
            name: load.into(),
            published: published[machine].map(Some).into(),
            measured: measured.map(|ns| Some((ns? as f64 / 100.0).round() / 10.0)).into(),
        }
    };
    StudyTable {
        title: format!("SoC interval at {JITTER_CYCLE} in µs, beside the {}", MACHINES[machine]),
        columns: ["min", "max", "deviation"].map(Into::into).into(),
        rows: INTERVALS.map(row).into(),
    }
}

#[cfg(test)]
mod tests {
    use tactum_results::Series;

    use super::*;

    fn run(purpose: &str, micros: i64, nodes: u8) -> Run {
        let (cycle_ns, role) = (Some(micros * 1000), Some("mn".into()));
        let mut run = Run { cycle_ns, role, cycles: 9, cpu_percent: Some(4.5), ..Run::default() };
        run.settings.extend([("purpose".into(), purpose.into()), ("nodes".into(), nodes.into())]);
        run
    }

    #[test]
    fn every_published_cell_and_two_more_are_run() {
        let cells = cells();
        assert_eq!(cells.len(), 22);
        assert!(cells.contains(&(Nanos::from_micros(500), 40)));
        assert!(!cells.contains(&(Nanos::from_micros(250), 40)));
    }

    #[test]
    fn each_figure_lands_beside_the_published_one() {
        let mut cell = run(LOAD, 500, 10);
        cell.set_counter("pres_lost", 1);
        cell.set_counter("pres_received", 399);
        let unbooted = Run { cycles: 0, ..run(LOAD, 500, 20) };
        let mut jitter = Run { load: Some("usb:/media/stick".into()), ..run(JITTER, 500, 3) };
        let series =
            |min, max| Series { min_ns: Some(min), max_ns: Some(max), ..Series::default() };
        jitter.series.insert("soc_interval".into(), series(480_000, 512_340));
        jitter.series.insert("soc_jitter".into(), series(0, 20_000));

        let runs = vec![cell, unbooted, jitter];
        let tables = beside(&ResultFile { runs, ..ResultFile::default() }).tables;
        assert_eq!(tables[1].rows[1].published, [Some(25.0), Some(29.0), Some(50.0), None]);
        assert_eq!(tables[1].rows[1].measured, [None, Some(4.5), None, None]);
        assert_eq!(tables[2].rows[1].measured[1], Some(0.25));
        let [idle, usb] = [0, 3].map(|row| &tables[3].rows[row]);
        assert_eq!(usb.measured, [Some(480.0), Some(512.3), Some(20.0)]);
        assert_eq!(idle.measured, [None; 3]);
    }
}
