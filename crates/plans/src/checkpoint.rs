//! Writing checkpoints from a thread of their own, since a loaded disk can take seconds.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::JoinHandle;

use tactum_results::ResultFile;
use tactum_results::store::OutDir;

/// Dropping it waits for the write that is under way.
pub(crate) struct Checkpoints {
    writer: Option<(SyncSender<ResultFile>, JoinHandle<()>)>,
    failures: Receiver<io::Error>,
}

impl Checkpoints {
    pub fn start(out: Arc<OutDir>) -> io::Result<Self> {
        let (sender, results) = mpsc::sync_channel::<ResultFile>(0);
        let (failed, failures) = mpsc::sync_channel(1);
        let thread = std::thread::Builder::new().name("tactum-save".into()).stack_size(128 << 10);
        let handle = thread.spawn(move || {
            for error in results.iter().filter_map(|result| out.write_result(&result).err()) {
                let _ = failed.try_send(error);
            }
        })?;
        Ok(Self { writer: Some((sender, handle)), failures })
    }

    /// False if the previous one is still being written.
    pub fn offer(&self, result: ResultFile) -> bool {
        self.writer.as_ref().is_some_and(|(sender, _)| sender.try_send(result).is_ok())
    }

    pub fn failure(&self) -> Option<io::Error> {
        self.failures.try_recv().ok()
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        if let Some((sender, handle)) = self.writer.take() {
            drop(sender);
            let _ = handle.join();
        }
    }
}
