use tactum_core::Bytes;
use tactum_rt::{Cpus, CycleThread, Placement, Process, Scheduler, Task, Timing, Wait};
use tactum_sys::clock::Clock;

use super::{Error, Port};

/// How a node's cycle runs.
#[derive(Clone, Debug)]
pub struct Options {
    cpu: Option<usize>,
    priority: u8,
    pub(super) every: u32,
}

impl Options {
    /// `SCHED_FIFO` priority 80, on the last isolated CPU or else the last one, and the program
    /// in every cycle.
    pub fn new() -> Self {
        Self { cpu: None, priority: Placement::PRIORITY, every: 1 }
    }

    /// The CPU of the real-time thread.
    #[must_use]
    pub fn cpu(self, cpu: usize) -> Self {
        Self { cpu: Some(cpu), ..self }
    }

    /// From 1 to 99, and the whole process is locked in memory; or 0 for an ordinary thread.
    #[must_use]
    pub fn priority(self, priority: u8) -> Self {
        Self { priority, ..self }
    }

    /// A managing node calls its program only in every n-th cycle. Outputs hold in between, and
    /// a call must still end within its cycle.
    #[must_use]
    pub fn every(self, cycles: u32) -> Self {
        Self { every: cycles, ..self }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

/// Dropping it stops the task.
pub(super) struct Running<K> {
    thread: CycleThread<K>,
    pub warnings: Vec<String>,
}

impl<K: Task + Send + 'static> Running<K> {
    pub fn start(
        task: K,
        mut timing: Timing,
        port: &Port,
        options: &Options,
    ) -> Result<Self, Error> {
        let cpus = Cpus::discover().map_err(Error::machine)?;
        let (cpu, priority) = (options.cpu.unwrap_or_else(|| cpus.best()), options.priority);
        if !cpus.permitted.iter().any(|permitted| permitted == cpu) {
            let known = &cpus.permitted;
            return Err(Error::bad_input(format!("CPU {cpu} cannot be used\nfix: take {known}")));
        } else if priority > 99 || options.every == 0 {
            let message = "an option is out of range\nfix: priority is 0 to 99, every 1 or more";
            return Err(Error::bad_input(message));
        }
        // Its peer may need this very CPU in order to answer.
        if port.is_virtual() {
            timing.wait = Wait::Sleep;
        }
        let (process, scheduler) = match priority {
            0 => (Process::ordinary(cpus), Scheduler::Other),
            _ => (Process::prepare(cpus, Bytes(0), false), Scheduler::Fifo),
        };
        let placement = Placement { cpu, scheduler, priority, clock: Clock::default() };
        let (mut thread, _) = CycleThread::prepare(&process, "powerlink", placement, timing, task)
            .map_err(|error| Error::machine(format!("cannot start the cycle's thread: {error}")))?;
        let refusals = process.refusals.iter().chain(&thread.granted.refusals);
        let warnings =
            refusals.map(|refusal| format!("{refusal}\nfix: {}", refusal.fix())).collect();
        thread.start(placement.clock.now());
        Ok(Self { thread, warnings })
    }

    /// Stops it, and says how often its cycle has called the allocator.
    #[cfg(test)]
    pub fn allocations(mut self) -> Option<u64> {
        self.thread.monitor.request_stop();
        self.thread.join()?.allocations
    }

    pub fn stop(mut self) -> Result<(), Error> {
        self.thread.monitor.request_stop();
        self.thread.join().filter(|ended| !ended.panicked).map(drop).ok_or_else(Error::panicked)
    }
}
