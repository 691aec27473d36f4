//! The argument of `--load`.

use std::fmt;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use tactum_core::text::excerpt;
use tactum_results::Limitation;

use super::peer::Peer;

const NAMES: [&str; 10] =
    ["idle", "cpu", "disk", "usb", "network", "scheduler", "build", "memory", "all", "cmd"];
const CHOICES: &str =
    "idle, cpu, disk, usb:DIR, network[:PEER], scheduler, build, memory, all or cmd:COMMAND";
const ALL: [Load; 6] =
    [Load::Cpu, Load::Disk, Load::Network, Load::Scheduler, Load::Build, Load::Memory];
const MAX_BYTES: usize = 32 * 1024;
const MAX_PARTS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("load `{text}` {cause}\nfix: {fix}")]
pub struct LoadSpecError {
    pub text: String,
    pub cause: String,
    pub fix: String,
}

impl LoadSpecError {
    pub(super) fn new(text: &str, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { text: excerpt(text), cause: cause.into(), fix: fix.into() }
    }
}

impl From<LoadSpecError> for Limitation {
    fn from(LoadSpecError { text, cause, fix }: LoadSpecError) -> Self {
        Self { cause: format!("load `{text}` {cause}"), fix }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Load {
    Cpu,
    Disk,
    Usb(PathBuf),
    Network,
    Flood(Peer),
    Scheduler,
    Build,
    Memory,
    Command(String),
}

impl Load {
    pub fn unit(&self) -> &'static str {
        match self {
            Self::Cpu => "operations",
            Self::Disk | Self::Usb(_) | Self::Memory => "bytes",
            Self::Flood(peer) if peer.port.is_none() => "echo replies",
            Self::Network | Self::Flood(_) => "packets",
            Self::Scheduler => "messages",
            Self::Build => "processes",
            Self::Command(_) => "CPU milliseconds",
        }
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Disk => f.write_str("disk"),
            Self::Usb(folder) => write!(f, "usb:{}", folder.display()),
            Self::Network => f.write_str("network"),
            Self::Flood(peer) => write!(f, "network:{peer}"),
            Self::Scheduler => f.write_str("scheduler"),
            Self::Build => f.write_str("build"),
            Self::Memory => f.write_str("memory"),
            Self::Command(command) => write!(f, "cmd:{command}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Term {
    Idle,
    All,
    One(Load),
}

/// The loads of one run. It prints as the user would write it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mix(Vec<Term>);

impl Mix {
    pub fn idle() -> Self {
        Self(vec![Term::Idle])
    }

    /// Refuses a folder or peer that must not be loaded. It writes and sends nothing.
    pub fn check(&self) -> Result<(), LoadSpecError> {
        self.parts().try_for_each(|(load, _)| match &load {
            Load::Usb(folder) => check_folder(&load.to_string(), folder),
            Load::Flood(peer) => peer.check(),
            _ => Ok(()),
        })
    }

    /// Each load, and whether the run may go without it, as it may for a part of `all`.
    pub(super) fn parts(&self) -> impl Iterator<Item = (Load, bool)> {
        self.0.iter().flat_map(|term| match term {
            Term::Idle => Vec::new(),
            Term::All => ALL.map(|load| (load, true)).to_vec(),
            Term::One(load) => vec![(load.clone(), false)],
        })
    }

    fn from_terms(terms: Vec<Term>) -> Result<Self, LoadSpecError> {
        let mix = Self(terms);
        let refuse = |cause: String, fix| Err(LoadSpecError::new(&mix.to_string(), cause, fix));
        if mix.0.len() > MAX_PARTS {
            return refuse(format!("has more than {MAX_PARTS} parts"), "split it with commas");
        }
        if mix.0.len() > 1 && mix.0.contains(&Term::Idle) {
            let fix = "for a run of its own, set `idle` apart with a comma, like idle,cpu";
            return refuse("cannot be idle and loaded at once".into(), fix);
        }
        let loads: Vec<Load> = mix.parts().map(|(load, _)| load).collect();
        match loads.iter().enumerate().find(|&(at, load)| loads[..at].contains(load)) {
            Some((_, load)) => refuse(
                format!("has `{}` twice", excerpt(&load.to_string())),
                "name each load once; `all` is cpu+disk+network+scheduler+build+memory",
            ),
            None => Ok(mix),
        }
    }
}

impl fmt::Display for Mix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelt = |term: &Term| match term {
            Term::Idle => "idle".to_owned(),
            Term::All => "all".to_owned(),
            Term::One(load) => load.to_string(),
        };
        f.pad(&self.0.iter().map(spelt).collect::<Vec<_>>().join("+"))
    }
}

/// Reads `A,B+C`: one run under A, and one under B and C together.
pub fn parse(argument: &str) -> Result<Vec<Mix>, LoadSpecError> {
    let refuse = |cause, fix| Err(LoadSpecError::new(argument, cause, fix));
    if argument.len() > MAX_BYTES {
        return refuse("is longer than 32 KiB", "put the command in a script, and name that");
    }
    if argument.contains('\0') {
        return refuse("holds a NUL character", "remove it");
    }
    let (mut mixes, mut terms, mut rest) = (Vec::new(), Vec::new(), argument);
    loop {
        let is_command = name_and_value(rest).0.eq_ignore_ascii_case("cmd");
        let end = rest.find([',', '+']).filter(|_| !is_command).unwrap_or(rest.len());
        let (text, tail) = rest.split_at(end);
        if text.trim().is_empty() {
            return refuse("has an empty part", "write loads like idle,cpu+disk");
        }
        terms.push(term(text.trim())?);
        if !tail.starts_with('+') {
            mixes.push(Mix::from_terms(std::mem::take(&mut terms))?);
        }
        match tail.get(1..) {
            Some(next) => rest = next,
            None => return Ok(mixes),
        }
    }
}

fn name_and_value(text: &str) -> (&str, Option<&str>) {
    text.split_once(':').map_or((text.trim(), None), |(name, v)| (name.trim(), Some(v.trim())))
}

fn term(text: &str) -> Result<Term, LoadSpecError> {
    let refuse = |cause, fix: &str| Err(LoadSpecError::new(text, cause, fix));
    let (name, value) = name_and_value(text);
    let name = name.to_ascii_lowercase();
    Ok(Term::One(match (name.as_str(), value) {
        ("idle", None) => return Ok(Term::Idle),
        ("all", None) => return Ok(Term::All),
        ("cpu", None) => Load::Cpu,
        ("disk", None) => Load::Disk,
        ("network", None) => Load::Network,
        ("scheduler", None) => Load::Scheduler,
        ("build", None) => Load::Build,
        ("memory", None) => Load::Memory,
        ("usb", None | Some("")) => {
            return refuse("names no folder", "say where the drive is mounted: usb:/media/stick");
        }
        ("cmd", None | Some("")) => {
            return refuse("names no command", "write it like 'cmd:stress-ng --cpu 2'");
        }
        ("usb", Some(folder)) => Load::Usb(folder.into()),
        ("network", Some(peer)) => Load::Flood(Peer::parse(peer)?),
        ("cmd", Some(command)) => Load::Command(command.into()),
        ("disk", Some(_)) => {
            return refuse("takes no value", "write `disk`, or usb:DIR for a folder on any drive");
        }
        (name, _) if NAMES.contains(&name) => {
            return refuse("takes no value", &format!("write `{name}`"));
        }
        (name, _) => {
            let guess = suggestion(name).map(|name| format!("did you mean `{name}`? "));
            return refuse("is unknown", &format!("{}use {CHOICES}", guess.unwrap_or_default()));
        }
    }))
}

fn suggestion(name: &str) -> Option<&'static str> {
    match name {
        "none" | "off" => Some("idle"),
        "io" | "hdd" | "ssd" => Some("disk"),
        "hackbench" => Some("scheduler"),
        "mem" | "ram" | "vm" => Some("memory"),
        "command" => Some("cmd"),
        "net" => Some("network"),
        _ => tactum_config::closest(name, NAMES),
    }
}

fn check_folder(text: &str, folder: &Path) -> Result<(), LoadSpecError> {
    let fix = "mount the drive and name a folder on it, like usb:/media/stick";
    let refuse = |cause: &str| Err(LoadSpecError::new(text, cause, fix));
    let real = fs::canonicalize(folder).unwrap_or_else(|_| folder.into());
    match fs::metadata(folder).map(|found| found.file_type()) {
        Ok(kind) if kind.is_block_device() || kind.is_char_device() => {
            refuse("names a device, whose data a load would destroy")
        }
        _ if real.starts_with("/dev") => refuse("lies under /dev, where no load writes"),
        Ok(kind) if kind.is_dir() => Ok(()),
        Ok(_) => refuse("names a file, not a folder"),
        Err(error) => refuse(&format!("names no folder: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn spelt(argument: &str) -> Vec<String> {
        parse(argument).unwrap().iter().map(Mix::to_string).collect()
    }

    #[test]
    fn commas_part_runs_and_a_command_takes_the_rest() {
        assert_eq!(spelt("idle, CPU + disk,all+usb:/a b"), ["idle", "cpu+disk", "all+usb:/a b"]);
        assert_eq!(spelt("build,cpu+cmd:expr 1 + 2,3"), ["build", "cpu+cmd:expr 1 + 2,3"]);
        assert_eq!(parse("idle").unwrap(), [Mix::idle()]);
        assert_eq!(parse("all").unwrap()[0].parts().count(), 6);
    }

    #[test]
    fn mistakes_get_a_cause_and_a_fix() {
        let many = (0..40).map(|number| format!("usb:{number}")).collect::<Vec<_>>().join("+");
        for (argument, expected) in [
            ("cpu,dsik", "load `dsik` is unknown\nfix: did you mean `disk`?"),
            ("net", "did you mean `network`?"),
            ("hackbench", "did you mean `scheduler`?"),
            ("xyzzy", "fix: use idle, cpu"),
            ("", "empty part"),
            ("cpu,", "empty part"),
            ("cpu++disk", "empty part"),
            ("usb", "names no folder"),
            ("cmd: ", "names no command"),
            ("cpu:4", "takes no value"),
            ("idle+cpu", "idle and loaded"),
            ("all+memory", "`memory` twice"),
            ("\x1b[2J", r"`\u{1b}[2J`"),
            (&many, "more than 32"),
            (&"cpu,".repeat(10_000), "longer than"),
        ] {
            let message = parse(argument).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn usb_takes_only_a_folder_outside_dev() {
        let folder = tempfile::tempdir().unwrap();
        let check = |name: &str| {
            parse(&format!("usb:{}", folder.path().join(name).display())).unwrap()[0].check()
        };
        fs::write(folder.path().join("file"), "").unwrap();
        std::os::unix::fs::symlink("/dev", folder.path().join("link")).unwrap();
        assert_eq!(check("."), Ok(()));
        for (name, cause) in [
            ("/dev/null", "names a device"),
            ("/dev/absent", "under /dev"),
            ("link", "under /dev"),
            ("file", "not a folder"),
            ("absent", "names no folder"),
        ] {
            assert!(check(name).unwrap_err().cause.contains(cause), "{name}");
        }
    }

    const PIECES: &str = "(idle|all|cpu|Disk|usb:|network|network:|cmd:|[,+]|[,+]|[: .\\[\\]]|\
                          [a-c0-9]{1,3}|\\PC){0,6}";
    const VALID: &str = "(idle,|all,)?(cpu\\+)?(usb:/[a-z:]{1,5}\\+)?\
                         (build|network:[a-z]{1,5}(:[1-9])?|cmd:[a-z,+:]{1,9})";

    proptest! {
        #![proptest_config(tactum_testkit::seeded(2000))]

        #[test]
        fn any_text_is_refused_or_reads_back_the_same(argument in PIECES) {
            match parse(&argument) {
                Ok(mixes) => for mix in mixes {
                    prop_assert_eq!(parse(&mix.to_string()), Ok(vec![mix]));
                },
                Err(error) => prop_assert_eq!(error.to_string().lines().count(), 2),
            }
        }

        #[test]
        fn a_valid_argument_keeps_its_spelling(argument in VALID) {
            prop_assert_eq!(spelt(&argument).join(","), argument);
        }
    }
}
