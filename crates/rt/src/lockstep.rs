//! Several engines in one virtual time.

use tactum_core::Instant;

use crate::{Engine, Task, VirtualTime};

/// An engine in virtual time, whatever its task.
pub trait Simulated {
    fn begin(&mut self, origin: Instant);
    fn next_activity(&mut self) -> Instant;
    /// False once the run is over and the task has been stopped.
    fn advance(&mut self) -> bool;
}

impl<K: Task> Simulated for Engine<VirtualTime, K> {
    fn begin(&mut self, origin: Instant) {
        self.start(origin, origin);
    }

    fn next_activity(&mut self) -> Instant {
        Engine::next_activity(self)
    }

    fn advance(&mut self) -> bool {
        self.step() || {
            self.task().stop();
            false
        }
    }
}

/// Runs the engines to their ends on the calling thread, always the one that is due first. Of
/// those due together, the earlier in the list goes first, so every run is the same.
pub fn run_in_lockstep(origin: Instant, mut engines: Vec<&mut dyn Simulated>) {
    engines.iter_mut().for_each(|engine| engine.begin(origin));
    while let Some(first) = (0..engines.len()).min_by_key(|&index| engines[index].next_activity()) {
        if !engines[first].advance() {
            engines.remove(first);
        }
    }
}
