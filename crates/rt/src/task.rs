//! What a workload implements to run on the engine.

use std::os::fd::BorrowedFd;

use tactum_core::{Instant, Nanos};

use crate::Timebase;

/// Work for a real-time thread. Except in `descriptors`, it must not allocate, lock, log or block.
pub trait Task {
    fn run(&mut self, wake: Wake, cycle: &mut Cycle<'_>);

    /// How long before each cycle [`prepare`](Self::prepare) is to run, if at all. Asked once.
    fn lead(&self) -> Option<Nanos> {
        None
    }

    /// Does ahead of time what would delay the output of the cycle at `deadline`. It runs only if
    /// the thread is spinning by then. The next call is that [`Wake::Cycle`], however late, unless
    /// the clock is set back.
    fn prepare(&mut self, _deadline: Instant) {}

    /// Descriptors whose becoming readable wakes the task. Asked once, before the first cycle.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    /// `Some` if the task has a source that can only be polled, such as a ring in shared memory:
    /// the longest that the engine may sleep between two calls of `poll`.
    fn poll_interval(&self) -> Option<Nanos> {
        None
    }

    /// Whether the polled source has something.
    fn poll(&mut self, _now: Instant) -> bool {
        false
    }

    /// Asked before each sleep, of a task with a polled source. Here it can ask that source to
    /// signal a descriptor; false, if the source has something after all, counts as a `poll`.
    fn may_sleep(&mut self) -> bool {
        true
    }

    /// Cycles that begin while this holds are neither counted nor measured, and a timer's length
    /// starts after them. Once it has been false, it is not asked again.
    fn is_warming_up(&self) -> bool {
        false
    }

    /// The bytes of stack that it needs beyond the usual.
    fn extra_stack(&self) -> usize {
        0
    }

    /// Whether the run begins with a [`Wake::Alarm`], in which a task without a timer can ask for more.
    fn wakes_at_start(&self) -> bool {
        false
    }

    /// Runs once when the cycle ends for any reason, a panic in `run` included. This is where
    /// outputs return to their safe values.
    fn stop(&mut self) {}
}

impl<K: Task + ?Sized> Task for Box<K> {
    #[inline]
    fn run(&mut self, wake: Wake, cycle: &mut Cycle<'_>) {
        K::run(self, wake, cycle);
    }

    fn lead(&self) -> Option<Nanos> {
        K::lead(self)
    }

    fn prepare(&mut self, deadline: Instant) {
        K::prepare(self, deadline);
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        K::descriptors(self)
    }

    fn poll_interval(&self) -> Option<Nanos> {
        K::poll_interval(self)
    }

    #[inline]
    fn poll(&mut self, now: Instant) -> bool {
        K::poll(self, now)
    }

    fn may_sleep(&mut self) -> bool {
        K::may_sleep(self)
    }

    fn is_warming_up(&self) -> bool {
        K::is_warming_up(self)
    }

    fn extra_stack(&self) -> usize {
        K::extra_stack(self)
    }

    fn wakes_at_start(&self) -> bool {
        K::wakes_at_start(self)
    }

    fn stop(&mut self) {
        K::stop(self);
    }
}

/// Why a task runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// A cycle begins.
    Cycle,
    /// The time given to [`Cycle::wake_at`] has come.
    Alarm,
    /// The descriptor with this index in [`Task::descriptors`] is ready.
    Descriptor(usize),
    /// [`Task::poll`] returned true.
    Polled,
}

/// A task's view of the cycle that it runs in.
pub struct Cycle<'a> {
    /// Counts deadlines from zero, skipped ones included, so it stays in step with the clock.
    pub number: u64,
    /// When this cycle was due.
    pub deadline: Instant,
    /// When the next one is due.
    pub next: Instant,
    /// Deadlines after `deadline` that had passed before this cycle could start.
    pub skipped: u64,
    /// When this call of the task began.
    pub woke: Instant,
    pub(crate) time: &'a mut dyn Timebase,
    pub(crate) alarm: &'a mut Instant,
    pub(crate) event: Option<Event>,
    pub(crate) moved_next: Option<Instant>,
    pub(crate) work_ended: Option<Instant>,
    pub(crate) finished: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Event {
    pub due: Instant,
    pub lost: u64,
}

impl Cycle<'_> {
    #[inline]
    pub fn now(&mut self) -> Instant {
        self.time.now()
    }

    /// Asks for a [`Wake::Alarm`], in place of any earlier request. [`Instant::NEVER`] cancels it.
    #[inline]
    pub fn wake_at(&mut self, when: Instant) {
        *self.alarm = when;
    }

    /// Shifts the next deadline, and so all later ones, as a relative sleep does.
    pub fn move_next_deadline(&mut self, to: Instant) {
        self.moved_next = Some(to);
    }

    /// Whether descriptors wake the task from now on, as they do at first.
    pub fn heed_descriptors(&mut self, heed: bool) {
        self.time.heed_descriptors(heed);
    }

    /// Under [`Pace::Events`](crate::Pace::Events), counts this call as a cycle. `due` is the
    /// source's own timestamp, and `lost` is how many events it dropped since the last one.
    #[inline]
    pub fn count_event(&mut self, due: Instant, lost: u64) {
        self.event = Some(Event { due, lost });
    }

    /// Ends `execution` and `completion` now, for a task that goes on with bookkeeping.
    #[inline]
    pub fn end_work(&mut self) -> Instant {
        *self.work_ended.insert(self.time.now())
    }

    /// Ends the run after this call.
    pub fn finish(&mut self) {
        self.finished = true;
    }
}
