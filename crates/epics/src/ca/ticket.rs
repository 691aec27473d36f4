//! How a provider says what became of a write.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, fence};

use super::Events;

/// Dropping it unfinished reports a failure.
///
/// It is safe on a real-time thread: the server frees its memory.
pub struct WriteTicket {
    shared: Arc<Shared>,
    wants_completion: bool,
}

struct Shared {
    progress: AtomicU8,
    client: Arc<str>,
    events: Events,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Waiting,
    Accepted,
    Done,
    Failed,
}

/// The server's end of a ticket.
pub(super) struct Stub(Arc<Shared>);

impl WriteTicket {
    pub(super) fn issue(
        events: &Events,
        client: &Arc<str>,
        wants_completion: bool,
    ) -> (Self, Stub) {
        let progress = AtomicU8::new(Progress::Waiting as u8);
        let shared = Arc::new(Shared { progress, client: client.clone(), events: events.clone() });
        (Self { shared: shared.clone(), wants_completion }, Stub(shared))
    }

    /// Who writes, for a log.
    pub fn client(&self) -> &str {
        &self.shared.client
    }

    /// Whether the client waits for the end of all processing that its write causes. If not,
    /// finish as soon as the value is stored.
    pub fn wants_completion(&self) -> bool {
        self.wants_completion
    }

    /// The value is stored, though processing goes on: the client's next requests may be served.
    pub fn accept(&self) {
        self.shared.progress.store(Progress::Accepted as u8, Release);
        self.shared.events.note_ticket_change();
    }

    pub fn finish(self, succeeded: bool) {
        if succeeded {
            self.shared.progress.store(Progress::Done as u8, Release);
        }
    }
}

impl Drop for WriteTicket {
    fn drop(&mut self) {
        if self.shared.progress.load(Relaxed) != Progress::Done as u8 {
            self.shared.progress.store(Progress::Failed as u8, Release);
        }
        self.shared.events.note_ticket_change();
    }
}

impl Stub {
    /// For another write of the same client. It must have been [released](Self::is_released).
    pub fn reissue(self, wants_completion: bool) -> (WriteTicket, Self) {
        fence(Acquire); // Pairs with the release in dropping the last ticket's `Arc`.
        self.0.progress.store(Progress::Waiting as u8, Relaxed);
        (WriteTicket { shared: Arc::clone(&self.0), wants_completion }, self)
    }

    pub fn progress(&self) -> Progress {
        use Progress::*;
        [Waiting, Accepted, Done, Failed][usize::from(self.0.progress.load(Acquire))]
    }

    /// Until then the stub must be kept, lest a real-time thread be the one to free it.
    pub fn is_released(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}
