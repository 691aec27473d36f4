//! Another program beside a test, whose output is read line by line.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(120);

/// It is killed when dropped. Its input stays open until then.
pub struct Peer<const WITH_ERRORS: bool> {
    pub child: Child,
    lines: Receiver<String>,
}

impl<const WITH_ERRORS: bool> Peer<WITH_ERRORS> {
    pub fn start(command: &mut Command) -> Self {
        if WITH_ERRORS {
            command.stderr(Stdio::piped());
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        if WITH_ERRORS {
            forward(child.stderr.take().unwrap(), sender.clone());
        }
        forward(child.stdout.take().unwrap(), sender);
        Self { child, lines }
    }

    /// The next that it prints.
    #[track_caller]
    pub fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("the peer prints a line")
    }

    /// The lines not yet taken, up to and with the first that holds `words`.
    #[track_caller]
    pub fn await_line(&mut self, words: &str) -> Vec<String> {
        let limit = Instant::now() + PATIENCE;
        let mut seen: Vec<String> = Vec::new();
        while !seen.last().is_some_and(|line| line.contains(words)) {
            let left = limit.checked_duration_since(Instant::now());
            match left.and_then(|left| self.lines.recv_timeout(left).ok()) {
                Some(line) => seen.push(line),
                None => panic!("no line holds `{words}`:\n{}", seen.join("\n")),
            }
        }
        seen
    }

    pub fn say(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }
}

fn forward(pipe: impl Read + Send + 'static, sender: Sender<String>) {
    std::thread::spawn(move || {
        for line in BufReader::new(pipe).split(b'\n').map_while(Result::ok) {
            let _ = sender.send(String::from_utf8_lossy(&line).into_owned());
        }
    });
}

impl<const WITH_ERRORS: bool> Drop for Peer<WITH_ERRORS> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
