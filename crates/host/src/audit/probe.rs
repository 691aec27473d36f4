//! What every check works with: reading that leaves a record, and judgements.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::ops::Deref;
use std::str::FromStr;

use tactum_core::CpuSet;
use tactum_core::text::printable;
use tactum_results::{Finding, Standing};

use super::Target;
use super::activity::Activity;
use super::config::Config;
use super::threads::Threads;
use crate::facts;
use crate::machine::Machine;
use crate::tune::Group;

const READINGS_KEPT: usize = 16;
const CHARACTERS_KEPT: usize = 200;
const NAMES_SHOWN: usize = 6;

/// A standing and what was found. `None` is unknown, for the reason that the readings give.
pub(super) type Judgement = Option<(Standing, String)>;

pub(super) fn good(found: impl Into<String>) -> Judgement {
    Some((Standing::Good, found.into()))
}

pub(super) fn warn(found: impl Into<String>) -> Judgement {
    Some((Standing::Warn, found.into()))
}

pub(super) fn bad(found: impl Into<String>) -> Judgement {
    Some((Standing::Bad, found.into()))
}

pub(super) fn unknown(found: impl Into<String>) -> Judgement {
    Some((Standing::Unknown, found.into()))
}

pub(super) struct Check {
    pub id: &'static str,
    pub title: &'static str,
    pub why: &'static str,
    /// Sets the probe's `fix` first, so that an unknown finding has one too.
    pub judge: fn(&mut Probe) -> Judgement,
}

impl Check {
    pub fn make(&self, survey: &Survey) -> Finding {
        let mut probe = Probe { survey, fix: String::new(), readings: Vec::new(), obstacle: None };
        let (status, found) = (self.judge)(&mut probe).unwrap_or_else(|| {
            (Standing::Unknown, probe.obstacle.take().unwrap_or("cannot be determined".into()))
        });
        let can_tune = status <= Standing::Warn && !survey.reserved.is_empty();
        if let Some(group) = Group::mending(self.id).filter(|_| can_tune) {
            let card = if group.is_for_a_card() { " -i IFACE" } else { "" };
            probe.fix += &format!(
                "; `tactum tune --cpu {}{card} --only {}` plans it, and can undo it",
                survey.reserved,
                group.name()
            );
        }
        let tidy = |text: &str| match text.char_indices().nth(CHARACTERS_KEPT) {
            Some((end, _)) => format!("{}…", printable(&text[..end])),
            None => printable(text).into_owned(),
        };
        let kept = probe.readings.iter().take(READINGS_KEPT);
        let mut read: BTreeMap<_, _> = kept.map(|(at, value)| (tidy(at), tidy(value))).collect();
        if probe.readings.len() > READINGS_KEPT {
            read.insert("…".into(), format!("{} more", probe.readings.len() - READINGS_KEPT));
        }
        Finding {
            id: self.id.into(),
            title: self.title.into(),
            status,
            found: tidy(&found),
            read,
            why: self.why.into(),
            fix: printable(&probe.fix).into_owned(),
        }
    }
}

/// What several checks need, read once.
pub(super) struct Survey<'a> {
    pub machine: &'a Machine,
    pub target: &'a Target,
    /// The CPUs that fixes set aside: the target's, less the first if none would be left over.
    pub reserved: CpuSet,
    /// The CPUs that fixes move other work to.
    pub spare: CpuSet,
    pub cpuinfo: String,
    pub config: Config,
    pub activity: Activity,
    pub threads: Threads,
}

impl<'a> Survey<'a> {
    pub fn take(machine: &'a Machine, target: &'a Target) -> Self {
        let online = machine.online_cpus().unwrap_or_else(|| target.cpus.union(&CpuSet::one(0)));
        let mut spare = online.without(&target.cpus);
        if spare.is_empty() {
            spare = online.iter().take(1).collect();
        }
        Self {
            machine,
            target,
            reserved: target.cpus.without(&spare),
            spare,
            cpuinfo: facts::cpuinfo(machine),
            config: Config::read(machine),
            activity: Activity::observe(machine, &target.cpus),
            threads: Threads::scan(machine, target),
        }
    }
}

/// One check's view of the machine.
pub(super) struct Probe<'a> {
    survey: &'a Survey<'a>,
    pub fix: String,
    readings: Vec<(String, String)>,
    /// The first thing that could not be read or understood.
    obstacle: Option<String>,
}

impl<'a> Deref for Probe<'a> {
    type Target = Survey<'a>;

    fn deref(&self) -> &Survey<'a> {
        self.survey
    }
}

impl<'a> Probe<'a> {
    /// The survey, for use while readings are noted.
    pub fn survey(&self) -> &'a Survey<'a> {
        self.survey
    }

    pub fn note(&mut self, source: impl Into<String>, value: impl Display) {
        let value = value.to_string();
        let words: Vec<_> = value.split_whitespace().take(CHARACTERS_KEPT).collect();
        let value = if words.is_empty() { "(empty)".into() } else { words.join(" ") };
        self.readings.push((source.into(), value));
    }

    pub fn fail<T>(&mut self, source: &str, reason: &str) -> Option<T> {
        self.note(source, reason);
        self.obstacle.get_or_insert_with(|| format!("{source}: {reason}"));
        None
    }

    /// The value, or a note of why there is none.
    pub fn attempt<T>(&mut self, source: &str, outcome: io::Result<T>) -> Option<T> {
        outcome.map_or_else(|error| self.fail(source, &reason(&error)), Some)
    }

    /// Reads a file of which the check notes only a part.
    pub fn peek(&mut self, path: &str) -> Option<String> {
        self.attempt(path, self.machine.read(path))
    }

    pub fn understand<T>(&mut self, path: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let text = self.peek(path)?;
        let Some(value) = parse(&text) else {
            let excerpt = tactum_core::text::excerpt(&text);
            return self.fail(path, &format!("not understood: \"{excerpt}\""));
        };
        self.note(path, text);
        Some(value)
    }

    pub fn parse<T: FromStr>(&mut self, path: &str) -> Option<T> {
        self.understand(path, |text| text.parse().ok())
    }

    /// A file that holds one name.
    pub fn word(&mut self, path: &str) -> Option<String> {
        self.understand(path, word)
    }

    /// The chosen one of `always [madvise] never` or `none (full)`.
    pub fn choice(&mut self, path: &str) -> Option<String> {
        self.understand(path, |text| word(text.split_once(['[', '('])?.1.split_once([']', ')'])?.0))
    }

    pub fn sysctl(&mut self, name: &str) -> Option<i64> {
        self.parse(&format!("/proc/sys/{}", name.replace('.', "/")))
    }

    /// Judges a sysctl that should be 0.
    pub fn sysctl_off(&mut self, name: &str) -> Judgement {
        self.fix = format!("run `sysctl -w {name}=0`");
        if self.sysctl(name)? == 0 { good("off") } else { warn("on") }
    }

    /// The value of a boot parameter: `Some(None)` if it was not given.
    pub fn boot_parameter(&mut self, name: &str) -> Option<Option<String>> {
        let line = self.peek("/proc/cmdline")?;
        if !line.contains('=') || !line.chars().all(|c| c == ' ' || c.is_ascii_graphic()) {
            return self.fail("/proc/cmdline", "not understood");
        }
        let words = line.split_whitespace().take_while(|word| *word != "--");
        let pairs = words.map(|word| word.split_once('=').unwrap_or((word, "")));
        let given = pairs.filter(|(key, _)| key.replace('-', "_") == name).last();
        self.note(format!("/proc/cmdline: {name}"), given.map_or("not given", |(_, value)| value));
        Some(given.map(|(_, value)| value.trim_matches('"').to_owned()))
    }

    /// Whether the kernel was built with an option, named without `CONFIG_`.
    pub fn built_with(&mut self, option: &str) -> Option<bool> {
        let Config { source, enabled } = &self.survey.config;
        let on = match enabled {
            Ok(enabled) => enabled.contains(option),
            Err(reason) => return self.fail(source, reason),
        };
        self.note(format!("{source}: CONFIG_{option}"), if on { "y" } else { "not set" });
        Some(on)
    }

    /// Judges a feature's setting, which is good if the kernel lacks the feature altogether.
    pub fn unless_absent(&mut self, option: &str, judgement: Judgement) -> Judgement {
        judgement.or_else(|| (!self.built_with(option)?).then(|| good("not in this kernel"))?)
    }

    /// The target's CPUs that fail a test; unknown if none does but some could not be tested.
    pub fn cpus_where(
        &mut self,
        mut fails: impl FnMut(&mut Self, usize) -> Option<bool>,
    ) -> Option<CpuSet> {
        let cpus = &self.survey.target.cpus;
        let (mut failing, mut complete, mut others) = (Vec::new(), !cpus.is_empty(), Vec::new());
        for cpu in cpus.iter() {
            let mark = self.readings.len();
            match fails(self, cpu) {
                Some(true) => failing.push(cpu),
                outcome => {
                    complete &= outcome.is_some();
                    // Only the first readings are kept, so those of failing CPUs go first.
                    others.extend(self.readings.drain(mark..));
                }
            }
        }
        self.readings.append(&mut others);
        (complete || !failing.is_empty()).then(|| failing.into_iter().collect())
    }

    /// A fix that moves work to other CPUs, of which there must be one.
    pub fn fix_by_moving(&mut self, fix: String) {
        self.fix = if self.reserved.is_empty() {
            "none with a single CPU, since other work has nowhere else to go".into()
        } else if self.reserved == self.target.cpus {
            fix
        } else {
            format!("leave CPU {} to the system, and {fix}", self.spare)
        };
    }

    /// Judges a set of CPUs that should include all of the target's.
    pub fn covers(&self, cpus: &CpuSet, covered: &str, uncovered: &str) -> Judgement {
        match self.target.cpus.without(cpus) {
            _ if self.target.cpus.is_empty() => None,
            left if left.is_empty() => good(format!("{covered} CPU {}", self.target.cpus)),
            left => warn(format!("{uncovered} CPU {left}")),
        }
    }
}

pub(super) fn reason(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "absent".into(),
        io::ErrorKind::PermissionDenied => "permission denied".into(),
        io::ErrorKind::Unsupported => "not supported".into(),
        _ => error.to_string(),
    }
}

fn word(text: &str) -> Option<String> {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    (plain && (1..=32).contains(&text.len())).then(|| text.into())
}

/// The first few of a list that may be long.
pub(super) fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(NAMES_SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A shell command that writes a value to a file of each CPU; `$c` in `path` is the CPU's number.
pub(super) fn write_each(cpus: &CpuSet, value: &str, path: &str) -> String {
    let list = cpus.to_string();
    if cpus.len() == 1 {
        return format!("`echo {value} > {}`", path.replace("$c", &list));
    }
    let range = |part: &str| match part.split_once('-') {
        Some((first, last)) => format!("$(seq {first} {last})"),
        None => part.to_owned(),
    };
    let numbers = list.split(',').map(range).collect::<Vec<_>>().join(" ");
    format!("`for c in {numbers}; do echo {value} > {path}; done`")
}
