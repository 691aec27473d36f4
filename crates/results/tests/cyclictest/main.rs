//! Importing cyclictest's output.

mod generated;
mod layouts;
mod real;

use std::io::Write;

use tactum_results::import::{self, Options};
use tactum_results::{InputError, ResultFile, Run, Series};

fn import_with(bytes: impl AsRef<[u8]>, options: &Options) -> Result<ResultFile, InputError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().write_all(bytes.as_ref()).unwrap();
    import::import(file.path(), options)
}

fn import(bytes: impl AsRef<[u8]>) -> Result<ResultFile, InputError> {
    import_with(bytes, &Options::default())
}

fn wakeup(run: &Run) -> &Series {
    &run.series["wakeup"]
}

/// The count, then minimum, p50, p99, p99.9 and maximum in microseconds, or -1 where unknown.
fn figures(run: &Run) -> [i64; 6] {
    let series = wakeup(run);
    let times = [series.min_ns, series.p50_ns, series.p99_ns, series.p999_ns, series.max_ns];
    let [min, p50, p99, p999, max] = times.map(|time| time.map_or(-1, |ns| ns / 1000));
    [series.count as i64, min, p50, p99, p999, max]
}
