//! Reading RTC-Testbench's YAML, in which sections and nesting mean nothing.

use std::collections::BTreeMap;
use std::path::Path;

use tactum_config::{Diagnostic, Diagnostics, Entry, Node, Place, Source, Value, closest};

use super::keys::{self, Former};
use super::setting::Setting;
use super::{Class, Kind, Scenario, validate};

/// A valid scenario, and where its settings were written.
#[derive(Clone, Debug)]
pub struct ScenarioFile {
    pub scenario: Scenario,
    /// Warnings and notes, for the caller to show.
    pub remarks: Diagnostics,
    pub(super) global: Origin,
    /// One for each class.
    pub(super) classes: Vec<Origin>,
}

/// Where the keys of a class, or the global ones, were written.
#[derive(Clone, Debug)]
pub struct Origin {
    prefix: &'static str,
    places: BTreeMap<String, Place>,
    /// Stands in for a key that was left at its default.
    fallback: Place,
}

impl Origin {
    /// For a class, `key` comes without the kind's name.
    pub fn place(&self, key: &str) -> &Place {
        self.first_of(&[key])
    }

    /// The place of the first of these keys that the file sets.
    pub fn first_of(&self, keys: &[&str]) -> &Place {
        keys.iter().find_map(|key| self.places.get(*key)).unwrap_or(&self.fallback)
    }

    /// The key's full name for a message, marked if the file leaves it out.
    pub fn name(&self, key: &str) -> String {
        let unset = if self.places.contains_key(key) { "" } else { " (not set)" };
        format!("`{}{key}`{unset}", self.prefix)
    }
}

impl ScenarioFile {
    pub fn read(path: &Path) -> Result<Self, Diagnostics> {
        Self::parse(Source::read(path)?)
    }

    pub fn parse(source: Source) -> Result<Self, Diagnostics> {
        let mut scenario = Scenario::default();
        let mut classes = Kind::ALL.map(|kind| (Class::new(kind), false));
        let mut reader = Reader::new(&mut scenario, &mut classes);
        let source = source.hiding(|line| holds_secret(line) || reader.may_be_stray_key(line));
        reader.section(&source.yaml()?);
        let Reader { places, mut found, .. } = { reader };

        let origin = |prefix: &'static str| {
            let own = |(key, place): (&String, &Place)| {
                Some((key.strip_prefix(prefix)?.to_owned(), place.clone()))
            };
            let places: BTreeMap<_, _> = places.iter().filter_map(own).collect();
            let fallback = places.get("Enabled").cloned().unwrap_or(source.whole());
            Origin { prefix, places, fallback }
        };
        let active = classes.into_iter().filter(|(class, on)| *on && class.frames_per_cycle > 0);
        scenario.classes = active.map(|(class, _)| class).collect();
        for class in &mut scenario.classes {
            if class.workload.enabled && class.workload.cpus.is_empty() {
                class.workload.cpus.push(class.threads.rx.cpu);
            }
        }
        let classes = scenario.classes.iter().map(|class| origin(class.kind.name())).collect();
        let file = Self { scenario, remarks: Diagnostics::default(), global: origin(""), classes };

        if file.scenario.classes.is_empty() && !found.has_errors() {
            let fix = "enable one, as in `RtcEnabled: true`, with at least one frame per cycle";
            found.push(source.whole().error("no traffic class is enabled", fix));
        }
        // A value that could not be read has left its default, which is no ground for more errors.
        let unread: Vec<_> = found.iter().map(|problem| problem.place.clone()).collect();
        found.extend(validate::file(&file).into_iter().filter(|d| !unread.contains(&d.place)));
        found.into_result().map(|remarks| Self { remarks, ..file })
    }

    /// The file's name; of combined files, the first's.
    pub fn name(&self) -> &str {
        self.global.fallback.file_name()
    }

    pub fn origin(&self) -> &Origin {
        &self.global
    }

    pub fn classes(&self) -> impl Iterator<Item = (&Class, &Origin)> {
        self.scenario.classes.iter().zip(&self.classes)
    }
}

/// Wide enough to catch a misspelt `SecurityKey` or `SecurityIvPrefix` too.
fn holds_secret(line: &str) -> bool {
    let line = line.to_lowercase();
    let before_remark =
        if line.starts_with('#') { &line } else { line.split(" #").next().unwrap_or("") };
    let name = before_remark.split(": ").next().unwrap_or_default();
    let is_plain = name.ends_with("mode") || name.ends_with("algorithm");
    let mentions = |text: &str, words: &[&str]| words.iter().any(|word| text.contains(word));
    mentions(&line, &["securitykey", "ivprefix"])
        || (mentions(name, &["key", "prefix", "secur"]) && !is_plain)
}

struct Reader<'a> {
    settings: BTreeMap<String, Box<dyn Setting + 'a>>,
    places: BTreeMap<String, Place>,
    /// Each key as it was spelt, to tell a repeat from an older spelling beside today's.
    written: BTreeMap<String, Place>,
    found: Diagnostics,
}

impl<'a> Reader<'a> {
    fn new(scenario: &'a mut Scenario, classes: &'a mut [(Class, bool)]) -> Self {
        let global = keys::global(scenario).into_iter();
        let mut settings: BTreeMap<_, _> = global.map(|(key, to)| (key.to_owned(), to)).collect();
        for (class, enabled) in classes {
            let kind = class.kind;
            let own = keys::class(class, enabled).into_iter();
            settings.extend(own.map(|(key, setting)| (format!("{kind}{key}"), setting)));
        }
        let (places, written) = Default::default();
        Self { settings, places, written, found: Diagnostics::default() }
    }

    /// A value as long as a cipher's key, under a name that is damaged beyond recognition.
    fn may_be_stray_key(&self, line: &str) -> bool {
        line.split_once(": ").is_some_and(|(name, value)| {
            let value =
                value.split(" #").next().unwrap_or_default().trim().trim_matches(['"', '\'']);
            matches!(value.len(), 16 | 32) && !self.settings.contains_key(name)
        })
    }

    fn section(&mut self, node: &Node) {
        match &node.value {
            Value::Map(entries) => entries.iter().for_each(|entry| self.entry(entry)),
            Value::List(items) => items.iter().for_each(|item| self.section(item)),
            Value::Empty => {}
            Value::Text(_) if self.found.is_full() => {}
            Value::Text(_) => {
                let fix = "write each setting as `Key: value`, with a space after the colon";
                self.found.push(node.mismatch("a scenario's keys and values", fix));
            }
        }
    }

    fn entry(&mut self, entry: &Entry) {
        let key = &*entry.key;
        if self.found.is_full() {
            return;
        }
        match (keys::former(key), &entry.node.value) {
            _ if self.settings.contains_key(key) => self.set(key, entry),
            (Some(Former::Renamed(today)), _) if self.settings.contains_key(&today) => {
                self.found.push(entry.key_place.note(format!("`{key}` is now `{today}`")));
                // Of a class that once had two switches, either turns it on.
                let is_off = entry.node.boolean() == Ok(false);
                if !(is_off && keys::split(key).is_some()) {
                    self.set(&today, entry);
                }
            }
            (Some(Former::Dropped(reason)), _) => {
                self.found.push(entry.key_place.note(format!("`{key}` has no effect: {reason}")));
            }
            (_, Value::Text(_)) => self.found.push(self.unknown(entry)),
            _ => self.section(&entry.node),
        }
    }

    fn set(&mut self, key: &str, entry: &Entry) {
        let (Some(setting), node) = (self.settings.get_mut(key), &entry.node) else { return };
        // `LogMqtt` and `LogJson` are also the usual names of sections.
        let is_heading = matches!(&*entry.key, "LogMqtt" | "LogJson" | "LogViaMQTT");
        match node.value {
            Value::Map(_) | Value::Empty if is_heading => return self.section(node),
            Value::Empty => {
                let cause = format!("`{key}` has no value, so the default holds");
                return self.found.push(node.place.warning(cause, "give it one, or remove it"));
            }
            _ => self.found.keep(setting.read(node)),
        };
        self.places.insert(key.into(), node.place.clone());
        if let Some(earlier) = self.written.insert(entry.key.to_string(), entry.key_place.clone()) {
            let cause = format!("`{}` is given twice, and this value holds", entry.key);
            self.found.push(entry.key_place.warning(cause, "remove one").against(&earlier));
        }
    }

    fn unknown(&self, entry: &Entry) -> Diagnostic {
        let known = || self.settings.keys().map(String::as_str);
        let mut error = entry.unknown(known(), "remove it; docs/rtc-testbench.md lists the keys");
        let suffix = keys::split(&entry.key).map_or(&*entry.key, |(_, suffix)| suffix);
        let has_it = |kind: &Kind| self.settings.contains_key(&format!("{kind}{suffix}"));
        let owners: Vec<_> = Kind::ALL.into_iter().filter(has_it).map(Kind::name).collect();
        if let Some(owner) = owners.first() {
            error.fix = match suffix.len() < entry.key.len() {
                true => format!("remove it: only {} have `{suffix}`", owners.join(", ")),
                false => format!("put the class in front, as in `{owner}{suffix}`"),
            };
        } else if let Some((kind, _)) = keys::split(&entry.key) {
            // The class was spelt right, so a key of the same class is the likelier one.
            let own = known().filter_map(|key| key.strip_prefix(kind.name()));
            if let Some(key) = closest(suffix, own) {
                error.fix = format!("did you mean `{kind}{key}`?");
            }
        }
        error
    }
}
