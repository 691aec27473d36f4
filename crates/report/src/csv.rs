//! Results as RFC 4180 tables. What is unknown is an empty cell.

use tactum_core::text::csv_cell;
use tactum_results::{Bucket, ResultFile, Run, Series};

const IDENTITY: &str = "result,run,host,workload,role,load,wait,cpu,cycle_ns";

/// A row for each series of each run, and one for a run that has none.
pub fn csv(results: &[ResultFile]) -> String {
    let mut table = format!(
        "{IDENTITY},started,verdict,status,reason,realtime,simulated,duration_ns,cycles,missed,\
         cpu_percent,failed_checks,series,count,min_ns,mean_ns,p50_ns,p99_ns,p999_ns,max_ns,\
         lower_bounds\r\n"
    );
    for (number, result, run) in runs(results) {
        let failed = run.checks.iter().filter(|check| !check.passed).count();
        let about = [
            identity(number, run),
            text(run.started.as_deref().or(result.started.as_deref())),
            result.verdict.name().into(),
            run.status.name().into(),
            text(run.reason.as_deref()),
            value(run.realtime),
            text(Some(&run.simulated.join("; "))),
            value(run.duration_ns),
            run.cycles.to_string(),
            value(run.missed),
            value(run.cpu_percent),
            failed.to_string(),
        ]
        .join(",");
        if run.series.is_empty() {
            table += &format!("{about},,,,,,,,,\r\n");
        }
        for (name, series) in &run.series {
            let Series { count, min_ns, mean_ns, p50_ns, p99_ns, p999_ns, max_ns, .. } = *series;
            let times = [min_ns, mean_ns, p50_ns, p99_ns, p999_ns, max_ns].map(value).join(",");
            let (name, bounds) = (text(Some(name)), text(Some(&series.lower_bounds.join(" "))));
            table += &format!("{about},{name},{count},{times},{bounds}\r\n");
        }
    }
    table
}

/// A row for each bucket that holds samples. Both ends belong to the bucket.
pub fn histogram_csv(results: &[ResultFile]) -> String {
    let mut table = format!("{IDENTITY},series,low_ns,high_ns,count\r\n");
    for (number, _, run) in runs(results) {
        for (name, series) in &run.series {
            let about = format!("{},{}", identity(number, run), text(Some(name)));
            for Bucket(low, high, count) in &series.histogram {
                table += &format!("{about},{low},{high},{count}\r\n");
            }
        }
    }
    table
}

/// Results count from 1.
fn runs(results: &[ResultFile]) -> impl Iterator<Item = (usize, &ResultFile, &Run)> {
    (1..).zip(results).flat_map(|(n, result)| result.runs.iter().map(move |run| (n, result, run)))
}

fn identity(result: usize, run: &Run) -> String {
    [
        result.to_string(),
        text(Some(&run.id)),
        text(Some(&run.host)),
        run.workload.name().into(),
        text(run.role.as_deref()),
        text(run.load.as_deref()),
        text(run.wait()),
        value(run.cpu),
        value(run.cycle_ns),
    ]
    .join(",")
}

fn value(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn text(text: Option<&str>) -> String {
    csv_cell(text.unwrap_or_default())
}
