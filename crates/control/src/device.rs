//! Devices, and their types.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use tactum_core::{Instant, Nanos};

use crate::{Cycle, Problem, Schema, Setup, Signals};

/// An open device. `read`, `write`, `poll` and `wake` run on the real-time thread, and must not
/// allocate, lock, log or block.
pub trait Device: Send {
    /// Sets the signals that the device supplies, before the blocks run. One that it cannot get,
    /// it makes invalid.
    fn read(&mut self, _cycle: &Cycle, _signals: &mut Signals) {}

    /// Sends out what it [drives](Setup::drive), after the blocks have run. The loop has put the
    /// safe values there if they are due, and calls this once more with them when it ends.
    fn write(&mut self, _cycle: &Cycle, _signals: &Signals) {}

    /// Of a device that paces its thread: descriptors whose becoming readable calls `wake`.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    /// Of a device that paces its thread and can only be polled: the longest time between two
    /// calls of `poll`.
    fn poll_interval(&self) -> Option<Nanos> {
        None
    }

    /// Whether `wake` should be called.
    fn poll(&mut self, _now: Instant) -> bool {
        false
    }

    /// Of a device that paces its thread: takes what has arrived, and says whether a cycle
    /// [begins](Wakeup::begin_cycle). It is also called once at the start.
    fn wake(&mut self, _wakeup: &mut Wakeup) {}

    /// Descriptors that the supervisor process needs for [`DevicePlan::make_safe`], because the
    /// device cannot be opened twice.
    fn lend(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    /// Counts for the result, asked for after the run.
    fn counters(&self) -> Vec<(String, u64)> {
        Vec::new()
    }
}

/// A device that has been described, but not touched.
pub trait DevicePlan: Send + Sync + 'static {
    /// Runs before memory is locked, for what must fork.
    #[doc(hidden)]
    fn prepare(&self) {}

    /// Claims the hardware. In `safe`, what it drives holds the safe values, to start with.
    fn open(&self, opening: &Opening, safe: &Signals) -> Result<Box<dyn Device>, Problem>;

    /// Runs in the supervisor process when the loop hangs or has died. `lent` are the descriptors
    /// from [`Device::lend`]. Unless overridden, it opens the device and writes once. If it fails
    /// while the loop hangs, the loop is killed and it is tried again.
    fn make_safe(
        &self,
        opening: &Opening,
        safe: &Signals,
        _lent: &[OwnedFd],
    ) -> Result<(), Problem> {
        let cycle = Cycle::new(opening.period, crate::Mode::Stopping);
        self.open(opening, safe)?.write(&cycle, safe);
        match cycle.fault.take() {
            Some((reason, _)) => Err(Problem::new(reason, "make the plant safe by hand")),
            None => Ok(()),
        }
    }
}

/// How a device is going to be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Opening {
    /// The cycle time of its thread.
    pub period: Nanos,
    /// Whether it paces that thread.
    pub paces: bool,
    /// Whether time is virtual. Descriptors then wake nobody, and only simulated devices are opened.
    pub virtual_time: bool,
}

/// One call of [`Device::wake`]. Instants are readings of the monotonic clock, or of virtual time.
#[derive(Debug)]
pub struct Wakeup {
    pub(crate) now: Instant,
    pub(crate) descriptor: Option<usize>,
    pub(crate) alarm: Option<Instant>,
    pub(crate) heeds: Option<bool>,
    pub(crate) begun: Option<(Instant, u64)>,
}

impl Wakeup {
    /// When the thread woke.
    pub fn now(&self) -> Instant {
        self.now
    }

    /// Which of [`Device::descriptors`] is readable, if that is the reason.
    pub fn descriptor(&self) -> Option<usize> {
        self.descriptor
    }

    /// Runs a cycle as soon as `wake` returns. `response` is measured from `timestamp`, and `lost`
    /// is how many cycles the device dropped since the last one. A device that has no timestamps
    /// gives [`now`](Self::now), and the result then claims no lateness.
    pub fn begin_cycle(&mut self, timestamp: Instant, lost: u64) {
        self.begun = Some((timestamp, lost));
    }

    /// Whether the descriptors call `wake` from now on, as they do at first.
    pub fn heed_descriptors(&mut self, heed: bool) {
        self.heeds = Some(heed);
    }

    /// Asks for a call of `wake` at that time, in place of any earlier request.
    pub fn wake_at(&mut self, when: Instant) {
        self.alarm = Some(when);
    }
}

/// A kind of device, which loop files name after `type:`.
#[derive(Clone)]
pub struct DeviceType {
    pub(crate) schema: Arc<Schema>,
    pub(crate) describe: Arc<Describe>,
}

type Describe = dyn Fn(&mut Setup<'_>) -> Result<Arc<dyn DevicePlan>, Problem> + Send + Sync;

impl DeviceType {
    /// `describe` declares the signals that the device [supplies](Setup::output) and
    /// [drives](Setup::drive). It must not touch the hardware, and may run several times.
    pub fn new<P: DevicePlan>(
        schema: Schema,
        describe: impl Fn(&mut Setup<'_>) -> Result<P, Problem> + Send + Sync + 'static,
    ) -> Self {
        Self {
            schema: Arc::new(schema),
            describe: Arc::new(move |setup| Ok(Arc::new(describe(setup)?))),
        }
    }

    /// Its name, inputs, outputs and parameters.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }
}
