//! The options that the kernel was built with.

use std::collections::BTreeSet;

use flate2::read::GzDecoder;

use super::probe::reason;
use crate::machine::{Machine, lines};

const COMPRESSED: &str = "/proc/config.gz";
/// Several times what a distribution's kernel has built in.
const OPTION_LIMIT: usize = 20_000;

pub(super) struct Config {
    pub source: String,
    /// The options set to `y`, without `CONFIG_`, or why they are not known.
    pub enabled: Result<BTreeSet<String>, String>,
}

impl Config {
    pub fn read(machine: &Machine) -> Self {
        let compressed = machine.open(COMPRESSED).map_err(|error| reason(&error));
        if let Ok(enabled) = compressed.and_then(|file| enabled(lines(GzDecoder::new(file)))) {
            return Self { source: COMPRESSED.into(), enabled: Ok(enabled) };
        }
        let release = machine.read("/proc/sys/kernel/osrelease").unwrap_or("*".into());
        let path = format!("/boot/config-{release}");
        match machine.lines(&path).map_err(|error| reason(&error)).and_then(enabled) {
            Ok(enabled) => Self { source: path, enabled: Ok(enabled) },
            Err(why) => Self { source: format!("{COMPRESSED} or {path}"), enabled: Err(why) },
        }
    }
}

fn enabled(lines: impl Iterator<Item = String>) -> Result<BTreeSet<String>, String> {
    let option = |line: String| Some(line.strip_prefix("CONFIG_")?.strip_suffix("=y")?.to_owned());
    let options = lines.filter_map(option).filter(|name| name.len() <= 80);
    let options: BTreeSet<_> = options.take(OPTION_LIMIT).collect();
    // Every kernel that can be audited has this, and it comes late: a cut file proves no absence.
    if options.contains("PROC_FS") { Ok(options) } else { Err("not a whole configuration".into()) }
}
