//! The kernel's log, record by record.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use tactum_core::Nanos;

use crate::clock::Clock;

/// The kernel refuses a read that a whole record does not fit in, and makes none longer than this.
const RECORD_LIMIT: usize = 8192;

/// Follows `/dev/kmsg` from the moment that it is opened. It never blocks.
pub struct KernelLog {
    reader: BufReader<File>,
    opened: Nanos,
}

pub enum Entry {
    /// A record in the form `PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT`, or a line continuing one.
    Line(String),
    /// Records were overwritten before they were read.
    Overrun,
}

impl KernelLog {
    pub fn follow(path: &Path) -> io::Result<Self> {
        let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        file.seek(SeekFrom::End(0))?;
        let opened = Nanos(Clock::Monotonic.now().0);
        Ok(Self { reader: BufReader::with_capacity(RECORD_LIMIT, file), opened })
    }

    /// When the log was opened, counted from boot. The records' own clock only roughly agrees.
    pub fn opened(&self) -> Nanos {
        self.opened
    }

    /// `None` when there is nothing new.
    pub fn next_entry(&mut self) -> io::Result<Option<Entry>> {
        let mut line = Vec::new();
        match self.reader.by_ref().take(RECORD_LIMIT as u64).read_until(b'\n', &mut line) {
            Ok(0) => Ok(None),
            Ok(_) => Ok(Some(Entry::Line(String::from_utf8_lossy(&line).trim_end().to_owned()))),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Some(Entry::Overrun)),
            Err(error) => Err(error),
        }
    }
}
