//! Lines in both directions, with heartbeats. Each direction has a thread, so that neither a dead
//! link nor a busy owner holds up the other.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::Serialize;
use tactum_core::CpuSet;
use tactum_core::sync::lock;
use tactum_sys::{process, sched};

/// Sets our lines apart from whatever a shell's start-up files print. Every version must greet
/// with this, [`GREETING`] and its number.
const MARK: &str = "tactum-far-end:";
const GREETING: &str = "version ";
const BEAT: Duration = Duration::from_millis(500);
const LONGEST_LINE: usize = 256 << 20;
/// It is locked in memory with all else.
const STACK: usize = 128 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Heard {
    Greeting(String),
    Message(String),
    Noise(String),
    /// Nothing follows.
    Closed(Closed),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Closed {
    Ended,
    Silent,
    Flooded,
}

pub(super) struct Channel {
    heard: Receiver<Heard>,
    to_send: Sender<String>,
    writer: JoinHandle<()>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// How many beats may pass in silence. 0 is any number.
    patience: AtomicU64,
    cpus: Mutex<CpuSet>,
}

impl Channel {
    /// Nothing is written before the first line. `when_closed` runs once nothing more can be read.
    pub fn open(
        input: File,
        output: impl Write + Send + 'static,
        when_closed: fn(),
    ) -> io::Result<Self> {
        let ((tell, heard), (to_send, lines)) = (mpsc::channel(), mpsc::channel());
        let shared = Arc::<Shared>::default();
        let [reading, writing] = [(); 2].map(|()| Arc::clone(&shared));
        spawn("tactum-far-in", move || {
            let _ = tell.send(Heard::Closed(read(input, &tell, &reading)));
            when_closed();
        })?;
        let writer = spawn("tactum-far-out", move || _ = write(output, &lines, &writing))?;
        Ok(Self { heard, to_send, writer, shared })
    }

    pub fn greet(&self, version: &str) {
        let _ = self.to_send.send(format!("{GREETING}{version}"));
    }

    /// If it cannot be sent, the answer stays away, and the channel closes.
    pub fn send(&self, message: &impl Serialize) {
        let _ = self.to_send.send(serde_json::to_string(message).expect("it is plain data"));
    }

    pub fn hear(&self, timeout: Duration) -> Option<Heard> {
        match self.heard.recv_timeout(timeout) {
            Ok(heard) => Some(heard),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Heard::Closed(Closed::Ended)),
        }
    }

    pub fn close_after_silence(&self, patience: Duration) {
        self.shared.patience.store(patience.div_duration_f64(BEAT).ceil() as u64, Relaxed);
    }

    pub fn keep_to(&self, cpus: &CpuSet) {
        lock(&self.shared.cpus).clone_from(cpus);
    }

    /// Waits until all has been written, but not for ever.
    pub fn flush(self, limit: Duration) {
        drop(self.to_send);
        let start = Instant::now();
        while !self.writer.is_finished() && start.elapsed() < limit {
            thread::sleep(Duration::from_millis(5));
        }
    }
}

pub(super) fn spawn(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name(name.into()).stack_size(STACK).spawn(|| {
        let _ = sched::set_policy(sched::Policy::Other);
        work();
    })
}

impl Shared {
    /// The measured CPUs are known only after the threads have started.
    fn move_thread(&self, current: &mut CpuSet) {
        let wanted = lock(&self.cpus);
        if *wanted != *current {
            let _ = sched::set_affinity(&wanted);
            current.clone_from(&wanted);
        }
    }
}

/// Silence is counted in beats, so that a time in which this process was stopped is not blamed on
/// the other.
fn read(mut input: File, tell: &Sender<Heard>, shared: &Shared) -> Closed {
    let (mut line, mut chunk) = (Vec::new(), [0; 8192]);
    let (mut silent_beats, mut cpus) = (0, CpuSet::default());
    loop {
        shared.move_thread(&mut cpus);
        if matches!(process::readable([input.as_fd()], BEAT), Ok([false])) {
            silent_beats += 1;
            if (1..=silent_beats).contains(&shared.patience.load(Relaxed)) {
                return Closed::Silent;
            }
            continue;
        }
        silent_beats = 0;
        let length = match input.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return Closed::Ended,
            Ok(length) => length,
        };
        for piece in chunk[..length].split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            let heard = line.ends_with(b"\n").then(|| classify(&std::mem::take(&mut line)));
            if heard.flatten().is_some_and(|heard| tell.send(heard).is_err()) {
                return Closed::Ended;
            }
        }
        if line.len() > LONGEST_LINE {
            return Closed::Flooded;
        }
    }
}

/// `None` for a heartbeat or a blank line.
fn classify(line: &[u8]) -> Option<Heard> {
    let line = String::from_utf8_lossy(line);
    let Some((_, ours)) = line.trim_end().split_once(MARK) else {
        return Some(line.trim()).filter(|it| !it.is_empty()).map(|it| Heard::Noise(it.into()));
    };
    match ours.strip_prefix(GREETING) {
        Some(version) => Some(Heard::Greeting(version.into())),
        None => (!ours.is_empty()).then(|| Heard::Message(ours.into())),
    }
}

fn write(mut output: impl Write, lines: &Receiver<String>, shared: &Shared) -> io::Result<()> {
    let (mut next, mut cpus) = (lines.recv().ok(), CpuSet::default());
    while let Some(line) = next {
        shared.move_thread(&mut cpus);
        output.write_all(format!("{MARK}{line}\n").as_bytes())?;
        output.flush()?;
        next = match lines.recv_timeout(BEAT) {
            Err(RecvTimeoutError::Timeout) => Some(String::new()),
            received => received.ok(),
        };
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;

    use super::*;

    const LONG: Duration = Duration::from_secs(30);

    /// With the other side's input and output.
    fn channel() -> (Channel, io::PipeReader, io::PipeWriter) {
        let ((input, to_it), (from_it, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
        (Channel::open(OwnedFd::from(input).into(), output, || ()).unwrap(), from_it, to_it)
    }

    #[test]
    fn noise_is_told_from_messages_wherever_it_stands() {
        let (channel, _from_it, mut to_it) = channel();
        let lines = b"Welcome \xff\r\n\n$ tactum-far-end:version 9.9\r\ntactum-far-end:\ntactum-far-end:[1]\ncut";
        lines.chunks(3).for_each(|piece| to_it.write_all(piece).unwrap());
        drop(to_it);
        let expected = [
            Heard::Noise("Welcome \u{fffd}".into()),
            Heard::Greeting("9.9".into()),
            Heard::Message("[1]".into()),
            Heard::Closed(Closed::Ended),
        ];
        assert_eq!([(); 4].map(|()| channel.hear(LONG).unwrap()), expected);
    }

    #[test]
    fn it_beats_while_idle_and_gives_up_on_silence() {
        let (channel, mut from_it, _to_it) = channel();
        channel.send(&7);
        channel.close_after_silence(BEAT);
        let mut written = [0; 33];
        from_it.read_exact(&mut written).unwrap();
        assert_eq!(&written, b"tactum-far-end:7\ntactum-far-end:\n");
        assert_eq!(channel.hear(LONG), Some(Heard::Closed(Closed::Silent)));
    }
}
