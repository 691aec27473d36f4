//! Scenario files and RTC-Testbench's output formats.

mod adapt;
mod check;
mod formats;
mod reading;

use std::path::{Path, PathBuf};

use tactum_config::{Diagnostics, Source};
use tactum_tsn::scenario::ScenarioFile;

fn parse(name: &str, text: &str) -> Result<ScenarioFile, Diagnostics> {
    ScenarioFile::parse(Source::new(name, text))
}

/// An Rtc class, and these lines from line 2 on.
fn rtc(name: &str, lines: &str) -> ScenarioFile {
    parse(name, &format!("RtcEnabled: true\n{lines}")).unwrap_or_else(|error| panic!("{error}"))
}

fn read(path: &Path) -> ScenarioFile {
    ScenarioFile::read(path).unwrap_or_else(|error| panic!("{error}"))
}

/// The scenario files of each folder at or below this one.
fn folders(root: &Path) -> Vec<Vec<ScenarioFile>> {
    let mut paths: Vec<PathBuf> = root.read_dir().unwrap().map(|e| e.unwrap().path()).collect();
    paths.sort();
    let is_scenario = |path: &&PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.ends_with(".yaml") && (name.contains("reference") || name.contains("mirror"))
    };
    let own: Vec<_> = paths.iter().filter(is_scenario).map(|path| read(path)).collect();
    let below = paths.iter().filter(|path| path.is_dir()).flat_map(|path| folders(path));
    below.chain([own]).filter(|files| !files.is_empty()).collect()
}

#[track_caller]
fn assert_mentions(shown: impl ToString, parts: &[&str]) {
    let shown = shown.to_string();
    for part in parts {
        assert!(shown.contains(part), "`{part}` is missing from:\n{shown}");
    }
}
