//! The cycle itself: wait, run the task, count.

use tactum_core::{Instant, Nanos};

use crate::monitor::{self, LateCycle, LateCycles, Monitor, Recorder};
use crate::task::Event;
use crate::waiter::{Waiter, Woken};
use crate::{Cycle, Length, Pace, Task, Timebase, Timing, Wake};

/// An event that has not arrived is taken to be no older than this.
const EVENT_TRANSIT: Nanos = Nanos::from_millis(50);

/// Runs one task on one timebase. After `new`, nothing here allocates, locks or logs.
///
/// A cycle starts as soon as it can after its deadline, so every stall shows as lateness. Further
/// deadlines that pass before it starts are counted as missed and are never made up for.
pub struct Engine<T, K> {
    timing: Timing,
    time: T,
    task: K,
    waiter: Waiter,
    recorder: Recorder,
    /// The start of the run, from which timelines count.
    origin: Instant,
    end: Instant,
    deadlines: u64,
    current: Current,
    alarm: Instant,
    /// When the task's latest call began and ended.
    last_call: (Instant, Instant),
    /// When a wait last ended with nothing to do.
    last_idle: Instant,
    warming_up: bool,
    finished: bool,
}

#[derive(Clone, Copy)]
struct Current {
    number: u64,
    deadline: Instant,
    next: Instant,
    skipped: u64,
}

impl<T: Timebase, K: Task> Engine<T, K> {
    pub fn new(timing: Timing, time: T, task: K) -> (Self, Monitor, LateCycles) {
        let warming_up = task.is_warming_up();
        let length = if warming_up { Length::Open } else { timing.length };
        let (recorder, monitor, late_cycles) = monitor::channel(&Timing { length, ..timing });
        let never = Instant::NEVER;
        let engine = Self {
            waiter: Waiter::new(&timing, &time, &task),
            timing,
            time,
            task,
            recorder,
            origin: never,
            end: never,
            deadlines: 0,
            current: Current { number: 0, deadline: never, next: never, skipped: 0 },
            alarm: never,
            last_call: (Instant(i64::MIN), Instant(i64::MIN)),
            last_idle: Instant(i64::MIN),
            warming_up,
            finished: true,
        };
        (engine, monitor, late_cycles)
    }

    /// Starts the run at `origin`. A free timer has its first deadline at `earliest`, an aligned
    /// one at the first point of its schedule from then on.
    pub fn start(&mut self, origin: Instant, earliest: Instant) {
        let Timing { period, pace, length, .. } = self.timing;
        let first = match pace {
            Pace::Free => earliest,
            Pace::Aligned(base) => earliest + Nanos((base - earliest).0.rem_euclid(period.0)),
            Pace::Events => Instant::NEVER,
        };
        (self.deadlines, self.end) = match (pace, length) {
            (Pace::Events, Length::Time(duration)) => (u64::MAX, earliest + duration),
            _ => (length.deadlines(period), Instant::NEVER),
        };
        self.origin = origin;
        if self.task.wakes_at_start() {
            self.alarm = earliest;
        }
        self.current = Current { number: 0, deadline: earliest, next: first, skipped: 0 };
        self.finished = false;
    }

    /// Waits for one wake-up, or for a while, and runs the task if it is due. False once the run
    /// is over.
    #[inline]
    pub fn step(&mut self) -> bool {
        if self.finished || self.recorder.stop_requested() {
            return false;
        }
        // The last cycle lasts until the alarms that fall within it are done.
        let counted_out = self.counted() >= self.deadlines;
        if counted_out && (self.alarm >= self.current.next || self.timing.pace == Pace::Events) {
            self.finished = true;
            return false;
        }
        let due = self.due();
        self.waiter.next_cycle = self.current.next;
        match self.waiter.wait(&mut self.time, &mut self.task, due) {
            Woken::NotYet => {
                self.last_idle = self.time.now();
                // No cycle runs until a clock that was set back has caught up, so this is no step.
                if self.last_idle < self.last_call.1 && self.timing.pace != Pace::Events {
                    return true;
                }
                self.settle(self.last_idle);
            }
            Woken::Source { now, wake } => self.call(wake, now, None),
            Woken::Due { .. } if due == self.end => self.finished = true,
            Woken::Due { now, sleep } if due == self.current.next => self.begin_cycle(now, sleep),
            Woken::Due { now, sleep } => {
                self.alarm = Instant::NEVER;
                self.call(Wake::Alarm, now, sleep);
            }
        }
        self.recorder.count_step();
        !self.finished
    }

    /// Runs from `origin` to the end, on the calling thread.
    pub fn run(&mut self, origin: Instant) {
        self.start(origin, origin);
        while self.step() {}
        self.task.stop();
    }

    fn due(&self) -> Instant {
        self.current.next.min(self.alarm).min(self.end)
    }

    fn counted(&self) -> u64 {
        self.recorder.counts.cycles + self.recorder.counts.missed
    }

    #[inline]
    fn begin_cycle(&mut self, now: Instant, sleep: Option<(Instant, Instant)>) {
        let (period, deadline, number) = (self.timing.period, self.current.next, self.counted());
        let passed = if now - deadline < period { 0 } else { (now - deadline).0 / period.0 };
        let skipped = passed.unsigned_abs().min(self.deadlines - number - 1);
        self.current =
            Current { number, deadline, next: deadline + period * (passed + 1), skipped };
        self.call(Wake::Cycle, now, sleep);
    }

    #[inline]
    fn call(&mut self, wake: Wake, woke: Instant, sleep: Option<(Instant, Instant)>) {
        let Current { number, deadline, next, skipped } = self.current;
        let (time, alarm) = (&mut self.time, &mut self.alarm);
        let mut cycle = Cycle {
            number,
            deadline,
            next,
            skipped,
            woke,
            time,
            alarm,
            event: None,
            moved_next: None,
            work_ended: None,
            finished: false,
        };
        self.task.run(wake, &mut cycle);
        let Cycle { event, moved_next, work_ended, finished, .. } = cycle;
        self.current.next = moved_next.unwrap_or(next);
        let returned = self.time.now();
        let ended = work_ended.unwrap_or(returned);

        match (wake, event) {
            _ if self.warming_up => {
                if wake == Wake::Cycle || event.is_some() {
                    self.waiter.guard.end_cycle();
                }
                self.warming_up = self.task.is_warming_up();
                self.settle(woke);
            }
            (Wake::Cycle, _) => self.record(deadline, skipped, sleep, woke, ended),
            (_, Some(Event { due, lost })) if self.timing.pace == Pace::Events => {
                self.record(due, lost, None, woke, ended);
                self.current = Current { number: self.counted(), deadline: due, ..self.current };
            }
            _ => self.settle(woke),
        }
        self.finished = finished;
        self.last_call = (woke, returned);
        self.waiter.after_task(&self.time, returned);
    }

    /// The trace of a CPU is read only as far as all its threads have settled, so one that has no
    /// cycle to record must say so too.
    #[inline]
    fn settle(&self, now: Instant) {
        self.recorder.settle((now - EVENT_TRANSIT).min(self.current.next));
    }

    #[inline]
    fn record(
        &mut self,
        deadline: Instant,
        missed: u64,
        sleep: Option<(Instant, Instant)>,
        started: Instant,
        ended: Instant,
    ) {
        let recorder = &mut self.recorder;
        let (at, lateness) = (deadline - self.origin, started - deadline);
        recorder.lateness.record(at, lateness);
        // Without a sleep, the deadline is the only planned wake-up.
        recorder.wakeup.record(at, sleep.map_or(lateness, |(planned, actual)| actual - planned));
        if let Some((execution, completion)) = &mut recorder.work {
            execution.record(at, ended - started);
            completion.record(at, ended - deadline);
        }
        if lateness > self.timing.spike_threshold {
            let busy_since = (self.last_call.1 > deadline).then_some(self.last_call.0);
            let cpu = self.time.cpu();
            recorder.spike(LateCycle { lateness, deadline, sleep, busy_since, cpu });
        }
        self.waiter.guard.end_cycle();
        recorder.counts.cycles += 1;
        recorder.counts.missed += missed;
        recorder.counts.overruns += u64::from(ended - deadline > self.timing.period);
        recorder.counts.guard = self.waiter.guard.time();
        recorder.publish(started);
    }

    /// Whether the run reached its planned end, or the task ended it.
    pub fn is_complete(&self) -> bool {
        self.finished || self.counted() >= self.deadlines || self.timing.length == Length::Open
    }

    pub fn is_warming_up(&self) -> bool {
        self.warming_up
    }

    /// The worst of the spikes that found the queue full.
    pub fn unqueued_spikes(&self) -> Vec<LateCycle> {
        self.recorder.reserved_spikes()
    }

    pub fn timebase(&self) -> &T {
        &self.time
    }

    pub fn task(&mut self) -> &mut K {
        &mut self.task
    }

    pub fn into_task(self) -> K {
        self.task
    }

    /// When the latest step ended, without reading the clock again.
    pub(crate) fn last_active(&self) -> Instant {
        self.last_call.1.max(self.last_idle)
    }

    pub(crate) fn next_activity(&mut self) -> Instant {
        self.waiter.next_activity(self.time.now(), self.due())
    }
}
