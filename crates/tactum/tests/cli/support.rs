//! Running the command as a user would.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use tactum_testkit::{eventually, is_root};
use tempfile::TempDir;

pub const TACTUM: &str = env!("CARGO_BIN_EXE_tactum");
const NOBODY: u32 = 65_534;

/// A folder to run in. Measurements disturb each other, so only one test has one at a time.
pub struct Place {
    folder: TempDir,
    unprivileged: bool,
    _turn: MutexGuard<'static, ()>,
}

pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Killed when dropped, so that a failing test leaves nothing running.
pub struct Running(pub Child);

impl Place {
    pub fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        Self { folder: TempDir::new().unwrap(), unprivileged: false, _turn: turn }
    }

    /// Commands run without privileges, also when the tests run as root.
    pub fn of_ordinary_user() -> Self {
        let place = Self { unprivileged: is_root(), ..Self::new() };
        if place.unprivileged {
            // The build folder may be out of that user's reach.
            std::fs::copy(TACTUM, place.path("tactum")).unwrap();
            std::fs::set_permissions(place.path(""), std::fs::Permissions::from_mode(0o777))
                .unwrap();
        }
        place
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `arguments` are split at white space.
    pub fn command(&self, arguments: &str) -> Command {
        self.under(&[], arguments)
    }

    /// The same, started by another program such as `taskset`.
    pub fn under(&self, wrapper: &[&str], arguments: &str) -> Command {
        let tactum = if self.unprivileged { self.path("tactum") } else { TACTUM.into() };
        let mut words = wrapper.iter().map(PathBuf::from).chain([tactum]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        if self.unprivileged {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.args(arguments.split_whitespace()).current_dir(self.folder.path());
        // A managing node's socket goes there.
        command.env("XDG_RUNTIME_DIR", self.folder.path());
        command
    }

    pub fn run(&self, arguments: &str) -> Finished {
        run(&mut self.command(arguments))
    }

    pub fn start(&self, arguments: &str) -> Running {
        Running::start(&mut self.command(arguments))
    }

    /// Runs a command that must succeed, with `--json`.
    pub fn result(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).expect_status(0).json()
    }

    pub fn stored(&self, folder: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{folder}/result.json"))).unwrap()
    }

    /// Waits for the first checkpoint of a command that is running.
    pub fn await_checkpoint(&self, folder: &str) {
        eventually("there is a checkpoint", || self.path(folder).join("result.json").exists());
    }
}

pub fn run(command: &mut Command) -> Finished {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished {
        status: output.status.code(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

impl Finished {
    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap())
    }

    pub fn first_line(&mut self) -> String {
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line
    }

    pub fn signal(&self, name: &str) {
        tactum_testkit::signal(&self.0, name);
    }

    pub fn finish(&mut self) -> Finished {
        let mut stdout = String::new();
        self.0.stdout.take().unwrap().read_to_string(&mut stdout).unwrap();
        Finished { status: self.0.wait().unwrap().code(), stdout, stderr: String::new() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or_else(|| panic!("{value} is no integer"))
}

/// The processes whose current folder is `folder`, which children inherit.
pub fn processes_in(folder: &Path) -> usize {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter(|process| {
            process.path().join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(folder))
        })
        .count()
}

/// A process above every measuring thread that keeps CPU 1 in bursts. Needs root and Python.
pub fn inject_bursts(bursts: usize, pause_ms: u32, busy_ms: u32) {
    let script = burster(bursts, pause_ms, busy_ms);
    run(Command::new("timeout").args(["20", "python3", "-c", &script])).expect_status(0);
}

/// The same, until they are over or this is dropped.
pub fn start_bursts(bursts: usize, pause_ms: u32, busy_ms: u32) -> Running {
    Running::start(Command::new("python3").args(["-c", &burster(bursts, pause_ms, busy_ms)]))
}

fn burster(bursts: usize, pause_ms: u32, busy_ms: u32) -> String {
    format!(
        "import os, time
open('/proc/self/comm', 'w').write('burster')
os.sched_setaffinity(0, {{1}})
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(95))
for _ in range({bursts}):
    time.sleep({pause_ms} / 1000)
    start = time.monotonic_ns()
    while time.monotonic_ns() < start + {busy_ms} * 1_000_000: pass
os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))"
    )
}
