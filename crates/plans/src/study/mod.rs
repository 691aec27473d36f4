//! Published experiments: what each runs, and its figures beside those of this machine's runs.

pub mod control;
pub mod corba;
pub mod powerlink;
pub mod rtai;
pub mod tsn;

use tactum_results::{ResultFile, Run, Series, Status, Study, StudyRow, StudyTable};

/// Sets a command's runs beside what was published.
pub type Beside = fn(&ResultFile) -> Study;

/// The runs that were not skipped.
fn measured(result: &ResultFile) -> Vec<&Run> {
    result.runs.iter().filter(|run| run.status != Status::Skipped).collect()
}

/// A figure of one of a run's series, in µs.
fn micros(run: &Run, series: &str, figure: fn(&Series) -> Option<i64>) -> Option<f64> {
    Some(figure(run.series.get(series)?)? as f64 / 1e3)
}

fn table(title: &str, columns: &[&str], rows: impl IntoIterator<Item = StudyRow>) -> StudyTable {
    let columns = columns.iter().map(|column| column.to_string()).collect();
    StudyTable { title: title.into(), columns, rows: rows.into_iter().collect() }
}
