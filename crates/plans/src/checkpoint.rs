//! Writing checkpoints from a thread of their own, since a loaded disk can take seconds.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::thread::JoinHandle;

use tactum_results::store::{Archive, OutDir};
use tactum_results::{ResultFile, Run};

/// The runs that have finished since the last checkpoint, and the result with those still going.
type Order = (Vec<Run>, ResultFile);

/// Dropping it waits for the write that is under way.
pub(crate) struct Checkpoints {
    writer: Option<(SyncSender<Order>, JoinHandle<Archive>)>,
    failures: Receiver<io::Error>,
}

impl Checkpoints {
    pub fn start(out: Arc<OutDir>) -> io::Result<Self> {
        let (sender, orders) = mpsc::sync_channel::<Order>(0);
        let (failed, failures) = mpsc::sync_channel(1);
        let thread = std::thread::Builder::new().name("tactum-save".into()).stack_size(128 << 10);
        let handle = thread.spawn(move || {
            let mut archive = Archive::new(out);
            for (finished, result) in orders {
                if let Err(error) = archive.checkpoint(finished, result) {
                    let _ = failed.try_send(error);
                }
            }
            archive
        })?;
        Ok(Self { writer: Some((sender, handle)), failures })
    }

    /// Takes the runs out of `result` for good, and writes it with all that it has taken and those
    /// that are `running`. It does nothing and is false if the previous one is still being written.
    pub fn offer(&self, result: &mut ResultFile, running: Vec<Run>) -> bool {
        let Some((sender, _)) = &self.writer else { return false };
        let finished = std::mem::take(&mut result.runs);
        match sender.try_send((finished, ResultFile { runs: running, ..result.clone() })) {
            Ok(()) => true,
            Err(TrySendError::Full((finished, _)) | TrySendError::Disconnected((finished, _))) => {
                result.runs = finished;
                false
            }
        }
    }

    pub fn failure(&self) -> Option<io::Error> {
        self.failures.try_recv().ok()
    }

    /// Gives back the runs that it has taken.
    pub fn finish(mut self) -> io::Result<Vec<Run>> {
        self.stop().ok_or_else(|| io::Error::other("their writer has panicked"))?.into_runs()
    }

    fn stop(&mut self) -> Option<Archive> {
        let (sender, handle) = self.writer.take()?;
        drop(sender);
        handle.join().ok()
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        self.stop();
    }
}
