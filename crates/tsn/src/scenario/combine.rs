//! Several files as one process: several middlewares on one interface.

use std::path::Path;

use tactum_config::Diagnostics;

use super::{Class, ScenarioFile, validate};

impl ScenarioFile {
    /// The most files of one process.
    pub const MAX_FILES: usize = 64;

    /// Reads and [combines](Self::combine) files, reporting the errors of all.
    pub fn read_combined(first: &Path, more: &[impl AsRef<Path>]) -> Result<Self, Diagnostics> {
        let first = Self::read(first);
        let mut errors = first.as_ref().err().cloned().unwrap_or_default();
        let mut read = |path: &Path| Self::read(path).map_err(|found| errors.extend(found)).ok();
        let more: Vec<_> = more.iter().filter_map(|path| read(path.as_ref())).collect();
        errors.into_result()?;
        first?.combine(&more)
    }

    /// All classes, under this file's global settings. An export, the histogram or a debugging aid
    /// is on if any file turns it on. Classes of one name get their VID appended: `OpcUa_vid200`.
    pub fn combine(mut self, more: &[Self]) -> Result<Self, Diagnostics> {
        if let Some(surplus) = more.get(Self::MAX_FILES - 1) {
            let cause = format!("one process takes at most {} files", Self::MAX_FILES);
            return Err(surplus.origin().first_of(&[]).error(cause, "start a second one").into());
        }
        let mut found = std::mem::take(&mut self.remarks);
        let mut classes: Vec<_> = self.classes().map(|(c, o)| (c.clone(), o.clone())).collect();
        for other in more {
            found.extend(other.remarks.clone());
            self.compare_timing(other, &mut found);
            self.adopt_switches(other);
            classes.extend(other.classes().map(|(c, o)| (c.clone(), o.clone())));
        }
        classes.sort_by_key(|(class, _)| class.kind);
        (self.scenario.classes, self.classes) = classes.into_iter().unzip();
        rename_namesakes(&mut self.scenario.classes, |class, _| match class.kind.is_udp() {
            true => format!("port{}", class.udp.port),
            false if class.is_tagged() => format!("vid{}", class.vid),
            false => class.interface.clone(),
        });
        rename_namesakes(&mut self.scenario.classes, |_, earlier| (earlier + 1).to_string());
        validate::distinct(&self, &mut found);
        found.into_result().map(|remarks| Self { remarks, ..self })
    }

    fn compare_timing(&self, other: &Self, found: &mut Diagnostics) {
        let pairs = self.scenario.settings().into_iter().zip(other.scenario.settings());
        for ((key, ours), (_, theirs)) in pairs.filter(|(ours, theirs)| ours != theirs) {
            let place = other.origin().place(key);
            let cause =
                format!("{} is {theirs}, but {ours} in {}", other.origin().name(key), self.name());
            let diagnostic = match key {
                "ApplicationClockId" | "ApplicationBaseCycleTimeNS" => {
                    place.error(cause, "make them equal, or run each file in its own process")
                }
                _ if key.starts_with("Application") && key.ends_with("NS") => {
                    place.warning(cause, "make them equal: in one process the first file's holds")
                }
                _ => continue,
            };
            found.push(diagnostic.against(self.origin().place(key)));
        }
    }

    fn adopt_switches(&mut self, other: &Self) {
        let (ours, theirs) = (&mut self.scenario, &other.scenario);
        if theirs.mqtt.enabled && !ours.mqtt.enabled {
            ours.mqtt = theirs.mqtt.clone();
        }
        if theirs.json.enabled && !ours.json.enabled {
            ours.json = theirs.json.clone();
        }
        if theirs.histogram.enabled && !ours.histogram.enabled {
            ours.histogram = theirs.histogram.clone();
        }
        if theirs.debug.monitor_mode && !ours.debug.monitor_mode {
            ours.debug.monitor_mode = true;
            ours.debug.monitor_destination = theirs.debug.monitor_destination;
        }
        ours.debug.stop_trace_on_outlier |= theirs.debug.stop_trace_on_outlier;
        ours.debug.stop_trace_on_error |= theirs.debug.stop_trace_on_error;
    }
}

/// `suffix` is also told how many classes of that name came earlier.
fn rename_namesakes(classes: &mut [Class], suffix: impl Fn(&Class, usize) -> String) {
    let names: Vec<_> = classes.iter().map(|class| class.name.clone()).collect();
    for (index, class) in classes.iter_mut().enumerate() {
        let count = |names: &[String]| names.iter().filter(|name| **name == class.name).count();
        if count(&names) > 1 {
            class.name = format!("{}_{}", class.name, suffix(class, count(&names[..index])));
        }
    }
}
