//! The near end's hold on one connection.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tactum_core::sync::lock;
use tactum_core::{CpuSet, Nanos, text};
use tactum_sys::signal::Interrupt;
use tactum_sys::{process, sched};

use super::channel::{self, Channel, Closed, Heard};
use super::messages::{FromFar, ToFar};
use super::ssh::with_words;
use super::{FarError, Order, Ssh, VERSION};

const LOGIN: Duration = Duration::from_secs(30);
/// As long as sshd waits for somebody to type.
const LOGIN_BY_HAND: Duration = Duration::from_secs(120);
/// For an answer from a far end whose heartbeats still come. Loads may take half of it to start.
const ANSWER: Duration = Duration::from_secs(60);
const LEAVING: Duration = Duration::from_secs(5);
const LOOK: Duration = Duration::from_millis(100);
const KEPT_LINES: usize = 12;
/// The terminal's Ctrl-C reaches `ssh` too, which must still bring the far result.
const DEAF_TO_THE_TERMINAL: &str = "trap '' INT HUP; exec ssh \"$@\"";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Login {
    /// It forks. `ssh` may ask on the terminal if there is one.
    First { has_terminal: bool },
    /// Between two runs, when memory is locked and nobody may be watching.
    Again,
}

/// Dropping it ends the far end and `ssh`.
pub(super) struct Link {
    channel: Channel,
    child: Child,
    leads_group: bool,
    host: String,
    patience: Duration,
    /// The last lines on standard error.
    said: Arc<Mutex<VecDeque<String>>>,
    listener: JoinHandle<()>,
    is_open: bool,
}

impl Link {
    /// Logs in, checks the version, and sends the order.
    pub fn open(
        ssh: &Ssh,
        (order, patience): (&Order, Duration),
        login: Login,
        interrupt: &Interrupt,
    ) -> Result<Self, FarError> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        if !std::env::split_paths(&path).any(|folder| folder.join("ssh").is_file()) {
            let fix = "install OpenSSH's client: apt install openssh-client";
            return Err(FarError::cannot("--far needs the program `ssh`", fix));
        }
        let may_ask = login == Login::First { has_terminal: true };
        let mut link = Self::start(ssh, patience, login, may_ask).map_err(|error| {
            let fix = "check the limits on processes and open files (`ulimit -a`)";
            FarError::cannot(format!("cannot start ssh: {error}"), fix)
        })?;
        let version = link.greeting(ssh, if may_ask { LOGIN_BY_HAND } else { LOGIN }, interrupt)?;
        if version != VERSION {
            let (host, version) = (&link.host, text::excerpt(&version));
            return Err(FarError::cannot(
                format!("{host} has tactum {version}, and this machine has {VERSION}"),
                "install the same version on both, or name another program with --far-program",
            ));
        }
        link.is_open = true;
        link.channel.close_after_silence(patience);
        link.send(&ToFar::Order { order: order.clone(), patience });
        Ok(link)
    }

    fn start(ssh: &Ssh, patience: Duration, login: Login, may_ask: bool) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", DEAF_TO_THE_TERMINAL, "ssh"]).args(ssh.arguments(may_ask));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Only the terminal's foreground group can read a password.
        if !may_ask {
            command.process_group(0);
        }
        if login != Login::Again {
            process::tie_to_this_thread(&mut command);
        }
        let mut child = command.spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(input), Some(output), Some(errors)) = pipes else {
            unreachable!("all are piped")
        };
        let said = Arc::<Mutex<_>>::default();
        let kept = Arc::clone(&said);
        let threads = channel::spawn("tactum-far-err", move || keep_last_lines(errors, &kept))
            .and_then(|it| Ok((it, Channel::open(OwnedFd::from(output).into(), input, || ())?)));
        let (listener, channel) = threads.inspect_err(|_| _ = child.kill().and(child.wait()))?;
        let (host, leads_group) = (ssh.host().into(), !may_ask);
        Ok(Self { channel, child, leads_group, host, patience, said, listener, is_open: false })
    }

    fn greeting(
        &mut self,
        ssh: &Ssh,
        limit: Duration,
        interrupt: &Interrupt,
    ) -> Result<String, FarError> {
        let (start, mut noise) = (Instant::now(), String::new());
        while start.elapsed() < limit && !interrupt.is_requested() {
            match self.channel.hear(LOOK) {
                Some(Heard::Greeting(version)) => return Ok(version),
                Some(Heard::Closed(_)) => {
                    let status = self.await_end();
                    let said = Some(self.said()).filter(|said| !said.is_empty());
                    return Err(ssh.failure(status, &said.unwrap_or(noise)));
                }
                // It may be why: "This account is currently not available."
                Some(Heard::Noise(line)) => noise = text::excerpt(&line),
                Some(Heard::Message(_)) | None => {}
            }
        }
        let waited = Nanos::from(start.elapsed().min(limit));
        let cause = format!("{} did not answer within {waited}", self.host);
        let fix = format!("make `ssh {} {} --version` work first", ssh.destination, ssh.program);
        Err(FarError::cannot(with_words(cause, &self.said()), fix))
    }

    pub fn send(&self, message: &ToFar) {
        self.channel.send(message);
    }

    /// A message, if one has come. After an error the link is of no more use.
    pub fn poll(&mut self) -> Result<Option<FromFar>, FarError> {
        while let Some(heard) = self.channel.hear(Duration::ZERO) {
            if let Some(message) = self.understand(heard)? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    /// Waits for a message. `show` gets what the far end prints meanwhile.
    pub fn expect(
        &mut self,
        interrupt: &Interrupt,
        show: &mut dyn FnMut(&str),
    ) -> Result<FromFar, FarError> {
        let mut since = Instant::now();
        while since.elapsed() < ANSWER && !interrupt.is_requested() {
            match self.channel.hear(LOOK) {
                Some(Heard::Noise(line)) => {
                    show(&format!("On {}: {line}", self.host));
                    since = Instant::now();
                }
                Some(heard) => match self.understand(heard)? {
                    Some(message) => return Ok(message),
                    None => continue,
                },
                None => {}
            }
        }
        let cause = format!("no answer came for {}", Nanos::from(since.elapsed()));
        Err(self.lost(&cause, "check that machine's load and `dmesg`"))
    }

    fn understand(&mut self, heard: Heard) -> Result<Option<FromFar>, FarError> {
        match heard {
            Heard::Greeting(_) | Heard::Noise(_) => Ok(None),
            Heard::Message(line) => {
                serde_json::from_str(&line).map(Some).map_err(|_| self.garbled())
            }
            Heard::Closed(Closed::Flooded) => Err(self.garbled()),
            Heard::Closed(Closed::Silent) => {
                let cause = format!("nothing was heard for {}", Nanos::from(self.patience));
                Err(self.lost(&cause, "check the link and that machine, or raise --far-timeout"))
            }
            Heard::Closed(Closed::Ended) => {
                let cause = match self.await_end() {
                    Some(255) => "ssh lost the connection, or the program there was killed".into(),
                    Some(status) => format!("the program there ended with status {status}"),
                    None => "ssh was killed".into(),
                };
                Err(self.lost(&cause, "check the link, and that machine's log"))
            }
        }
    }

    pub fn garbled(&mut self) -> FarError {
        let fix = "install the same build on both, and keep its shell's start-up files quiet";
        self.lost("it sent what this build does not understand", fix)
    }

    fn lost(&mut self, cause: &str, fix: &str) -> FarError {
        self.is_open = false;
        let cause = format!("the far end on {} was lost: {cause}", self.host);
        FarError::cannot(with_words(cause, &self.said()), fix)
    }

    /// Forgets what a login or a set-up that succeeded has said.
    pub fn forget_words(&self) {
        lock(&self.said).clear();
    }

    pub fn keep_to(&self, cpus: &CpuSet) {
        self.channel.keep_to(cpus);
        // It is collected only when this is dropped, or lost.
        if self.is_open {
            let _ = sched::set_affinity_of(self.child.id(), cpus);
        }
    }

    fn said(&self) -> String {
        let said = lock(&self.said);
        Vec::from_iter(said.iter().map(String::as_str)).join("\n")
    }

    /// The exit status of `ssh`, which is killed if it does not end by itself.
    fn await_end(&mut self) -> Option<i32> {
        let start = Instant::now();
        let has_ended =
            |link: &Self| process::has_ended(&link.child) && link.listener.is_finished();
        while !has_ended(self) && start.elapsed() < LEAVING {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.end()
    }

    fn end(&mut self) -> Option<i32> {
        self.is_open = false;
        // With it goes the ssh of a ProxyJump.
        if std::mem::take(&mut self.leads_group) {
            let _ = process::kill_group(&self.child);
        }
        let _ = self.child.kill();
        self.child.wait().ok()?.code()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if self.is_open {
            self.send(&ToFar::Quit);
            self.await_end();
        }
        self.end();
    }
}

fn keep_last_lines(errors: ChildStderr, kept: &Mutex<VecDeque<String>>) {
    let (mut errors, mut line) = (BufReader::new(errors), Vec::new());
    while errors.by_ref().take(500).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        let words = String::from_utf8_lossy(&std::mem::take(&mut line)).trim().to_owned();
        let mut kept = lock(kept);
        kept.extend((!words.is_empty()).then_some(words));
        if kept.len() > KEPT_LINES {
            kept.pop_front();
        }
    }
}
