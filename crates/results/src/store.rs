//! Results on disk: writing them safely and reading them back.

mod archive;
mod collection;
mod json;
mod load;
mod output;

pub use archive::Archive;
pub use collection::{Absent, Collection};
pub use json::to_json;
pub use load::load;
pub use output::{OutDir, write_new};

/// The name of the result in an output folder.
pub const RESULT_NAME: &str = "result.json";
/// The name of the report in an output folder.
pub const REPORT_NAME: &str = "report.html";

pub(crate) const RFC_3339: &str = "%Y-%m-%dT%H:%M:%S%:z";

/// The time in RFC 3339 notation, to the second and with the local offset.
pub fn now() -> String {
    jiff::Zoned::now().strftime(RFC_3339).to_string()
}

/// A time since the Unix epoch in RFC 3339 notation, in UTC.
pub fn unix_time(at: tactum_core::Instant) -> Option<String> {
    jiff::Timestamp::from_nanosecond(at.0.into())
        .ok()
        .map(|time| time.strftime(RFC_3339).to_string())
}

/// The JSON Schema of `result.json`.
pub fn schema() -> String {
    json::pretty(&schemars::schema_for!(crate::ResultFile))
}
