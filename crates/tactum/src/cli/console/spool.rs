//! Output that cannot hold up a run, as Ctrl-S or a stalled pipe otherwise would.
//!
//! Once a command catches Ctrl-C, a thread of its own does all writing. Until then a write may
//! block, since nothing runs and Ctrl-C still ends the process.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tactum_core::CpuSet;
use tactum_core::sync::lock;
use tactum_core::units::counted;
use tactum_sys::signal::Interrupt;
use tactum_sys::{memory, sched};

/// The bytes that may wait for a stalled reader. Beyond that the oldest are left out.
const BACKLOG: usize = 1 << 20;
/// Of one write, so that a slow reader can be told from a stalled one.
const PORTION: usize = 4096;
const STALL: Duration = Duration::from_secs(1);
/// How long a stalled reader is waited for once the user has asked for the end.
const PATIENCE: Duration = Duration::from_secs(5);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub enum Stream {
    Output,
    Error,
}

/// One queue serves both streams, so that a terminal shows them in order.
#[derive(Default)]
struct Spool {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    has_writer: bool,
    /// Those of the latest sender, who has left the measured CPUs by the time that they matter.
    cpus: Option<CpuSet>,
    pieces: VecDeque<(Stream, String)>,
    bytes: usize,
    lines_left_out: u64,
    /// When the write that is under way began.
    writing: Option<Instant>,
    /// Of the latest piece.
    failure: Option<io::Error>,
    /// When a wait first saw that the user has asked for the end.
    hurried: Option<Instant>,
}

static SPOOL: LazyLock<Spool> = LazyLock::new(Spool::default);

/// For text that nobody has to read.
pub fn post(stream: Stream, text: &str) {
    if !SPOOL.takes(stream, text) {
        let _ = stream.write(text.as_bytes());
    }
}

/// Returns when the text has been written.
pub fn deliver(stream: Stream, text: &str) -> io::Result<()> {
    if !SPOOL.takes(stream, text) {
        return stream.write(text.as_bytes());
    }
    let mut queue = SPOOL.drained();
    match queue.is_busy() {
        true => Err(io::Error::new(ErrorKind::TimedOut, "nothing reads it")),
        false => queue.failure.take().map_or(Ok(()), Err),
    }
}

pub fn drain() {
    drop(SPOOL.drained());
}

pub fn is_stalled() -> bool {
    SPOOL.lock().is_stalled()
}

impl Stream {
    fn write(self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Output => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Self::Error => io::stderr().write_all(bytes),
        }
    }
}

impl Queue {
    fn is_busy(&self) -> bool {
        self.writing.is_some() || !self.pieces.is_empty()
    }

    fn is_stalled(&self) -> bool {
        self.writing.is_some_and(|since| since.elapsed() > STALL)
    }

    fn push(&mut self, stream: Stream, text: &str) {
        while self.bytes > BACKLOG
            && let Some((_, oldest)) = self.pop()
        {
            self.lines_left_out += oldest.lines().count() as u64;
        }
        self.bytes += text.len();
        self.pieces.push_back((stream, text.into()));
    }

    fn pop(&mut self) -> Option<(Stream, String)> {
        self.pieces.pop_front().inspect(|(_, text)| self.bytes -= text.len())
    }

    fn next(&mut self) -> Option<(Stream, String)> {
        match std::mem::take(&mut self.lines_left_out) {
            0 => self.pop(),
            lines => {
                let lines = counted(lines, "line");
                Some((Stream::Error, format!("… {lines} left out while nothing read them\n")))
            }
        }
    }
}

impl Spool {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        lock(&self.queue)
    }

    fn pause<'a>(&self, queue: MutexGuard<'a, Queue>) -> MutexGuard<'a, Queue> {
        self.changed.wait_timeout(queue, BETWEEN_LOOKS).unwrap_or_else(PoisonError::into_inner).0
    }

    /// False if the caller has to write it.
    fn takes(&'static self, stream: Stream, text: &str) -> bool {
        let mut queue = self.lock();
        if !queue.has_writer && Interrupt::of_this_process().is_some() {
            memory::share_one_heap();
            let thread = std::thread::Builder::new().name("tactum-print".into());
            queue.has_writer = thread.stack_size(32 << 10).spawn(|| self.write_all()).is_ok();
        }
        if queue.has_writer {
            // A reader that is merely slower than a long listing loses none of it.
            while queue.bytes > BACKLOG && !queue.is_stalled() {
                queue = self.pause(queue);
            }
            queue.cpus = sched::affinity().ok();
            queue.push(stream, text);
            self.changed.notify_all();
        }
        queue.has_writer
    }

    /// The queue is still busy if the reader was given up.
    fn drained(&self) -> MutexGuard<'_, Queue> {
        let mut queue = self.lock();
        while queue.is_busy() {
            if Interrupt::of_this_process().is_some_and(Interrupt::is_requested) {
                let hurried = *queue.hurried.get_or_insert_with(Instant::now);
                if queue.writing.is_some_and(|since| since.max(hurried).elapsed() > PATIENCE) {
                    break;
                }
            }
            queue = self.pause(queue);
        }
        queue
    }

    fn write_all(&self) {
        let (mut queue, mut placed) = (self.lock(), None);
        loop {
            let Some((stream, text)) = queue.next() else {
                queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            if let Some(cpus) = queue.cpus.take_if(|cpus| Some(&*cpus) != placed.as_ref()) {
                let _ = sched::set_affinity(placed.insert(cpus));
            }
            queue.writing = Some(Instant::now());
            drop(queue);
            let written = text.as_bytes().chunks(PORTION).try_for_each(|portion| {
                self.lock().writing = Some(Instant::now());
                stream.write(portion)
            });
            queue = self.lock();
            (queue.writing, queue.failure) = (None, written.err());
            self.changed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_reader_loses_the_oldest_lines_and_is_told_how_many() {
        let mut queue = Queue::default();
        let line = |number: usize| format!("{number:1023}\n");
        (0..3000).for_each(|number| queue.push(Stream::Output, &line(number)));
        let texts: Vec<_> = std::iter::from_fn(|| queue.next()).map(|(_, text)| text).collect();
        assert!(texts[0].contains("975 lines left out"), "{}", texts[0]);
        assert_eq!(texts[1..], (1975..3000).map(line).collect::<Vec<_>>());
    }
}
