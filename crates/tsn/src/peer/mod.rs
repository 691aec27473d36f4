//! RTC-Testbench's output formats, byte for byte, so that its dashboards and scripts keep working.

mod histogram;
mod json;
mod log;
mod settings;
mod statistics;

pub use histogram::{Histogram, HistogramHeader, histogram_file};
pub use json::{MQTT_TOPIC, json};
pub use log::{Warning, log_line, statistics_line, warning_line};
pub use settings::settings_dump;
pub use statistics::{Statistics, Times};
