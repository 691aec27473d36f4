//! What a block or device knows of the cycle that it runs in.

use std::cell::Cell;

use tactum_core::Nanos;

/// Whether the loop drives its outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// The outputs of real devices hold their safe values.
    Disarmed,
    /// The outputs follow the loop. A loop without real outputs starts like this.
    Armed,
    /// All outputs hold their safe values until the fault is acknowledged.
    Fault,
    /// All outputs hold their safe values, and the loop is about to end.
    Stopping,
}

/// A call into another crate would cost more than the division, just after a sleep.
#[inline]
pub(crate) fn seconds(time: Nanos) -> f64 {
    time.0 as f64 / 1e9
}

/// The present cycle.
#[derive(Debug)]
pub struct Cycle {
    pub(crate) number: u64,
    pub(crate) period: Nanos,
    pub(crate) mode: Mode,
    pub(crate) acknowledged: bool,
    pub(crate) fault: Cell<Option<(&'static str, Option<i64>)>>,
    pub(crate) lingers: Cell<bool>,
    pub(crate) finishes: Cell<bool>,
}

impl Cycle {
    pub(crate) fn new(period: Nanos, mode: Mode) -> Self {
        let (fault, lingers, finishes) = Default::default();
        Self { number: 0, period, mode, acknowledged: false, fault, lingers, finishes }
    }

    /// Counts from zero. Missed cycles count too, so it stays in step with the clock.
    #[inline]
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The cycle time of this thread, in seconds.
    #[inline]
    pub fn period(&self) -> f64 {
        seconds(self.period)
    }

    /// Seconds from the first cycle to when this one was due. No clock is read.
    #[inline]
    pub fn time(&self) -> f64 {
        seconds(self.period * self.number as i64)
    }

    /// Whether the loop drives its outputs, and why not.
    #[inline]
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Whether the outputs follow the loop.
    #[inline]
    pub fn is_armed(&self) -> bool {
        self.mode == Mode::Armed
    }

    /// True for the one cycle after a fault was acknowledged.
    #[inline]
    pub fn acknowledged(&self) -> bool {
        self.acknowledged
    }

    /// Latches a fault: the outputs take their safe values in this very cycle. The log shows the
    /// block's name and `reason`. Raising it again while it is latched does nothing.
    #[inline]
    pub fn fault(&self, reason: &'static str) {
        self.fault.set(Some((reason, None)));
    }

    /// Like [`fault`](Self::fault), with a number such as a drive's error code or an `errno`.
    #[inline]
    pub fn fault_with_code(&self, reason: &'static str, code: i64) {
        self.fault.set(Some((reason, Some(code))));
    }

    /// In [`Mode::Stopping`], asks for one more cycle, as a drive does until it stands still. The
    /// loop file's `stop_timeout` bounds the wait.
    #[inline]
    pub fn delay_stop(&self) {
        self.lingers.set(true);
    }

    /// Ends the run in good order after this cycle, as a replay does at the end of its file.
    #[inline]
    pub fn finish(&self) {
        self.finishes.set(true);
    }
}
