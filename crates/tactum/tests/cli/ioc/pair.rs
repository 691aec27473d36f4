//! The same files in `softIoc` and in `tactum ioc`, and the same commands against both.

use std::ffi::OsStr;
use std::path::PathBuf;

use tactum_testkit::epics::{Peer, Site};
use tactum_testkit::eventually;

use crate::support::{Place, TACTUM};

pub struct Ioc {
    pub site: Site,
    pub peer: Peer,
    /// Where ours writes its result. No other test measures meanwhile.
    pub place: Option<Place>,
}

impl Ioc {
    /// It has no real-time priority, so that it disturbs no other test. Returns once it serves.
    pub fn ours<S: AsRef<OsStr>>(arguments: &[S]) -> Self {
        Self::with_policy("other", arguments)
    }

    pub fn with_policy<S: AsRef<OsStr>>(policy: &str, arguments: &[S]) -> Self {
        let (place, site) = (Place::new(), Site::new());
        let mut command = std::process::Command::new(TACTUM);
        command.args(["ioc", "--policy", policy]);
        command.args("--wait sleep --trace off --allow-deep-idle --out".split(' '));
        let mut peer = Peer::start(site.enter(&mut command).arg(place.path("out")).args(arguments));
        peer.await_line("Channel Access");
        Self { site, peer, place: Some(place) }
    }

    pub fn theirs<S: AsRef<OsStr>>(arguments: &[S]) -> Self {
        let site = Site::new();
        Self { peer: site.soft_ioc(arguments), site, place: None }
    }

    pub fn get(&self, channel: &str) -> String {
        self.site.run("caget", &["-t", channel]).trim().into()
    }

    pub fn put(&self, channel: &str, value: &str) {
        self.site.run("caput", &["-c", channel, value]);
    }

    pub fn await_value(&self, channel: &str, value: &str) {
        eventually(&format!("{channel} is {value}"), || self.get(channel) == value);
    }
}

pub struct Pair {
    pub iocs: [Ioc; 2],
    /// Said with every difference.
    pub context: String,
}

/// Takes out what differs between two runs of one IOC, and the sign of NaN, which C leaves open.
fn comparable(output: &str) -> Vec<String> {
    let is_steady =
        |line: &&str| !["Host:", "Current Time", "Context:"].iter().any(|word| line.contains(word));
    let is_time = |word: &str| {
        word.len() >= 10
            && word.starts_with(char::is_numeric)
            && (word.matches(':').count() == 2
                || word.matches('-').count() == 2 && word.len() == 10)
    };
    let word = |word: &str| if is_time(word) { "TIME".into() } else { word.replace("-nan", "nan") };
    let line = |line: &str| line.split_whitespace().map(word).collect::<Vec<_>>().join(" ");
    output.lines().filter(is_steady).map(line).collect()
}

impl Pair {
    pub fn start<S: AsRef<OsStr>>(arguments: &[S]) -> Self {
        let ours = Ioc::ours(arguments);
        Self { iocs: [Ioc::theirs(arguments), ours], context: String::new() }
    }

    pub fn of(database: &str) -> Self {
        let file = tempfile::NamedTempFile::with_suffix(".db").unwrap();
        std::fs::write(&file, database).unwrap();
        Self::start(&[OsStr::new("-d"), file.path().as_os_str()])
    }

    #[track_caller]
    fn assert_equal(&self, command: &str, [theirs, ours]: &[Vec<String>; 2]) {
        let mut subject = "";
        let mut differences = Vec::new();
        for (theirs, ours) in theirs.iter().zip(ours) {
            subject =
                if theirs.contains(' ') && !theirs.contains(".CALC ") { subject } else { theirs };
            if theirs != ours {
                differences.push(format!("{subject} softIoc: {theirs}  |  tactum: {ours}"));
            }
        }
        let shown = differences[..differences.len().min(40)].join("\n");
        assert!(
            differences.is_empty(),
            "{}\n{command} differs in {} lines:\n{shown}",
            self.context,
            differences.len()
        );
        assert!(
            !theirs.is_empty() && theirs.len() == ours.len(),
            "{}\n{command}:\n{theirs:?}\n{ours:?}",
            self.context
        );
    }

    /// Runs `tool`, which may have options, against both at once.
    pub fn run<S: AsRef<str>>(&self, tool: &str, arguments: &[S]) -> [Vec<String>; 2] {
        let words: Vec<_> = tool.split(' ').chain(arguments.iter().map(AsRef::as_ref)).collect();
        let run = |site: &Site| comparable(&site.run(words[0], &words[1..]));
        let [theirs, ours] = self.iocs.each_ref().map(|ioc| &ioc.site);
        std::thread::scope(|scope| {
            let theirs = scope.spawn(|| run(theirs));
            let ours = run(ours);
            [theirs.join().unwrap(), ours]
        })
    }

    /// The same, and compares what it prints.
    #[track_caller]
    pub fn same<S: AsRef<str>>(&self, tool: &str, arguments: &[S]) -> Vec<String> {
        let printed = self.run(tool, arguments);
        let first: Vec<_> = arguments.iter().take(3).map(AsRef::as_ref).collect();
        self.assert_equal(&format!("{tool} {}", first.join(" ")), &printed);
        let [theirs, _] = printed;
        theirs
    }

    #[track_caller]
    pub fn put(&self, channel: &str, value: &str) {
        self.same("caput -c", &[channel, value]);
    }

    pub fn await_value(&self, channel: &str, value: &str) {
        self.iocs.iter().for_each(|ioc| ioc.await_value(channel, value));
    }

    /// Waits until all the channels are zero, twice in a row: a record is at rest for a moment
    /// before it is processed once more.
    pub fn await_rest(&self, channels: &[String]) {
        let rest = || self.run("caget -t", channels).concat().iter().all(|line| line == "0");
        eventually("the records rest", || rest() && rest());
    }

    /// Compares each channel's updates during `work`. The database needs a `longout` named `end`.
    #[track_caller]
    pub fn same_updates(&self, mask: &str, channels: &[String], work: impl FnOnce()) {
        let mut monitors = self.iocs.each_ref().map(|ioc| {
            ioc.put("end", "0");
            let mut command = ioc.site.command("camonitor");
            let mut monitor = Peer::start(
                command.args(["-w", "30", "-t", "n", "-m", mask]).args(channels).arg("end"),
            );
            let first: Vec<_> = (0..=channels.len()).flat_map(|_| monitor.await_line("")).collect();
            (monitor, first)
        });
        work();
        self.put("end", "987654321");
        let printed = monitors.each_mut().map(|(monitor, first)| {
            first.extend(monitor.await_line("987654321"));
            let mut lines = comparable(&first.join("\n"));
            lines.sort_by_key(|line| line.split(' ').next().map(String::from));
            lines
        });
        self.assert_equal(&format!("camonitor -m {mask}"), &printed);
    }
}

/// A field, as base's own definitions describe it.
pub struct Field {
    pub name: String,
    /// After `DBF_`.
    pub kind: String,
    pub choices: Vec<String>,
    /// Whether files are meant to set it.
    pub is_setting: bool,
}

pub const RECORD_TYPES: &str = "ai ao bi bo longin longout int64in int64out mbbi mbbo mbbiDirect \
    mbboDirect stringin stringout lsi lso calc calcout waveform fanout seq dfanout sel compress sub aSub";

/// Each of our record types, with the fields that a client of `softIoc` can read.
pub fn definitions() -> Vec<(&'static str, Vec<Field>)> {
    let folders = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>();
    let program: PathBuf =
        folders.iter().map(|folder| folder.join("softIoc")).find(|path| path.is_file()).unwrap();
    let base = program.canonicalize().unwrap().ancestors().nth(3).unwrap().to_owned();
    let text = std::fs::read_to_string(base.join("dbd/softIoc.dbd")).unwrap();
    let between = |text: &str, start: &str, end: &str| {
        Some(text.split_once(start)?.1.split_once(end)?.0.to_owned())
    };
    let field = |text: &str| {
        let menu = between(text, "menu(", ")").map(|menu| format!("menu({menu}) {{"));
        let kind = between(text, "DBF_", ")")?;
        let name = text.split_once(',')?.0.into();
        let is_readable = kind != "NOACCESS" || text.contains("SPC_DBADDR");
        is_readable.then(|| {
            (
                Field { name, kind, choices: Vec::new(), is_setting: text.contains("promptgroup") },
                menu,
            )
        })
    };
    let with_choices = |(field, menu): (Field, Option<String>)| {
        let body = menu.and_then(|start| between(&text, &start, "\n}")).unwrap_or_default();
        Field { choices: body.split('"').skip(1).step_by(2).map(String::from).collect(), ..field }
    };
    let fields = |kind| {
        let body = between(&text, &format!("\nrecordtype({kind}) {{"), "\n}").unwrap();
        (kind, body.split("\n    field(").skip(1).filter_map(field).map(with_choices).collect())
    };
    RECORD_TYPES.split(' ').map(fields).collect()
}
