//! Follows one CPU through its events, and shares out the time of each late cycle.

use std::collections::VecDeque;

use tactum_core::{Instant, Nanos};
use tactum_rt::LateCycle;

use super::blame::{Holder, Shares};
use super::events::{Event, Irq, Leaves};
use super::tasks::{Identity, Name, Task};

/// What is known of a CPU at one moment.
#[derive(Default)]
struct Cpu {
    task: Option<Task>,
    irq: Option<Irq>,
    softirq: Option<u8>,
    idle_state: Option<u8>,
    last_timer_irq: Instant,
    /// Events were lost, and no task switch has been seen since.
    blind: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    Runnable,
    /// Another CPU has begun to wake it. The kernel traces that before it queues the thread, so
    /// until an interrupt brings the news, this CPU may rightly choose something else.
    Announced,
    /// Runnable, yet passed over for something less urgent.
    Throttled,
    Left(Leaves),
}

struct Thread {
    identity: Identity,
    state: State,
    /// As of its latest task switch.
    task: Option<Task>,
    /// Late cycles that the replay has not passed yet, in order.
    pending: VecDeque<Window>,
}

struct Window {
    late: LateCycle,
    shares: Shares,
    faulted: bool,
}

pub(super) struct Replay {
    now: Instant,
    cpu: Cpu,
    threads: Vec<Thread>,
    /// Each with the index of its thread.
    pub finished: Vec<(usize, LateCycle, Shares)>,
}

impl Window {
    fn start(&self) -> Instant {
        self.late.busy_since.unwrap_or(self.late.deadline)
    }

    /// A thread that is asleep without a planned end waits for a descriptor.
    fn awaits_event(&self) -> bool {
        self.late.sleep.is_none() && self.late.busy_since.is_none()
    }

    /// Then whatever has the CPU while the thread sleeps is not in its way.
    fn sleeps_at_work(&self) -> bool {
        self.late.sleep.is_none() && self.late.busy_since.is_some()
    }

    fn end(&self) -> Instant {
        self.late.deadline + self.late.lateness
    }
}

impl Replay {
    pub fn new(threads: &[Identity]) -> Self {
        let thread = |&identity| Thread {
            identity,
            state: State::Running,
            task: None,
            pending: VecDeque::new(),
        };
        let threads = threads.iter().map(thread).collect();
        Self { now: Instant(0), cpu: Cpu::default(), threads, finished: Vec::new() }
    }

    /// Announce a late cycle, in the trace's clock, before the events of its time.
    pub fn expect(&mut self, thread: usize, late: LateCycle) {
        let window = Window { late, shares: Shares::default(), faulted: false };
        self.threads[thread].pending.push_back(window);
    }

    pub fn follows(&self, task: &Task) -> bool {
        self.threads.iter().any(|thread| thread.identity.is(task))
    }

    /// Nothing changed on the CPU up to `then`.
    pub fn advance(&mut self, then: Instant) {
        for (index, thread) in self.threads.iter_mut().enumerate() {
            while let Some(window) = thread.pending.front().filter(|window| window.start() <= then)
            {
                let (holder, end) = (self.cpu.holder(thread, window), window.end());
                let span = then.min(end) - self.now.max(window.start());
                thread.pending[0].shares.add(holder, span);
                if end > then {
                    break;
                }
                let done = thread.pending.pop_front();
                self.finished.extend(done.map(|window| (index, window.late, window.shares)));
            }
        }
        self.now = self.now.max(then);
    }

    pub fn apply(&mut self, at: Instant, event: Event) {
        match event {
            Event::Loss => {
                self.cpu = Cpu { blind: true, ..Cpu::default() };
                return;
            }
            Event::Nmi(length) => {
                self.advance(at - length);
                let nmi = Irq { number: None, name: Name::new(b"NMI") };
                let interrupted = self.cpu.irq.replace(nmi);
                self.advance(at);
                self.cpu.irq = interrupted;
            }
            _ => self.advance(at),
        }
        for thread in &mut self.threads {
            thread.follow(at, &event);
        }
        self.cpu.follow(at, event);
    }
}

impl Thread {
    fn follow(&mut self, at: Instant, event: &Event) {
        match (event, self.state) {
            (Event::Switch { to, .. }, _) if self.identity.is(to) => {
                (self.state, self.task) = (State::Running, Some(*to));
            }
            (Event::Switch { from, leaves, to }, _) => {
                if self.identity.is(from) {
                    self.task = Some(*from);
                    let preempted = *leaves == Leaves::Preempted;
                    self.state = if preempted { State::Runnable } else { State::Left(*leaves) };
                }
                if matches!(self.state, State::Runnable | State::Throttled) {
                    let outranks =
                        self.task.is_some_and(|own| own.is_realtime() && own.rank < to.rank);
                    self.state =
                        if outranks || to.is_idle() { State::Throttled } else { State::Runnable };
                }
            }
            (Event::Waking(task), State::Left(_)) if self.identity.is(task) => {
                self.state = State::Runnable;
            }
            (Event::WakingFrom(cpu, task), State::Left(left)) if self.identity.is(task) => {
                self.state = State::Announced;
                match self.pending.front_mut() {
                    Some(window) if left == Leaves::Asleep && window.awaits_event() => {
                        window.shares.move_event_to(*cpu);
                    }
                    Some(window) => window.shares.move_timer_to(*cpu),
                    None => {}
                }
            }
            (Event::IrqExit, State::Announced) => self.state = State::Runnable,
            (Event::Idle(_), State::Runnable) => self.state = State::Throttled,
            (Event::PageFault, State::Running) => {
                // A fault has no event for its end, so it answers for the rest of the wait.
                let in_wait = |window: &&mut Window| {
                    at >= window.late.sleep.map_or(window.start() - FAULT_REACH, |sleep| sleep.0)
                };
                if let Some(window) = self.pending.front_mut().filter(in_wait) {
                    window.faulted = true;
                }
            }
            _ => {}
        }
    }
}

/// How long before a deadline a page fault may begin and still be what delays it.
const FAULT_REACH: Nanos = Nanos::from_micros(100);

impl Cpu {
    fn follow(&mut self, at: Instant, event: Event) {
        match event {
            // On PREEMPT_RT a softirq can be preempted; it stays behind with its task.
            Event::Switch { to, .. } => {
                *self =
                    Self { task: Some(to), last_timer_irq: self.last_timer_irq, ..Self::default() };
            }
            Event::IrqEntry(irq) => self.irq = Some(irq),
            Event::IrqExit => {
                if self.irq.take().is_some_and(|irq| irq.name.contains("timer")) {
                    self.last_timer_irq = at;
                }
            }
            Event::SoftirqEntry(vector) => self.softirq = Some(vector),
            Event::SoftirqExit => self.softirq = None,
            Event::Idle(state) => self.idle_state = Some(state),
            Event::Waking(_)
            | Event::WakingFrom(..)
            | Event::PageFault
            | Event::Nmi(_)
            | Event::Loss => {}
        }
    }

    /// Who keeps `thread` from starting the cycle of `window` at this moment.
    fn holder(&self, thread: &Thread, window: &Window) -> Holder {
        let busy = self.task.filter(|task| !task.is_idle());
        // On PREEMPT_RT the timer interrupt leaves an ordinary thread's wake-up to a kernel thread.
        let handed_on = |planned| {
            thread.task.is_some_and(|own| !own.is_realtime())
                && self.last_timer_irq >= planned
                && busy.is_some()
        };
        let awaits_timer = window.late.sleep.is_some_and(|(planned, _)| !handed_on(planned));
        match (thread.state, self.irq, self.softirq, busy) {
            _ if self.blind => Holder::Lost,
            (State::Left(Leaves::Stopped), ..) => Holder::Stopped,
            (State::Throttled, ..) => Holder::Throttled,
            (State::Left(Leaves::Asleep), ..) if window.sleeps_at_work() => Holder::Answer,
            (_, Some(irq), ..) => Holder::Irq(irq),
            (State::Left(Leaves::Asleep), _, _, Some(task)) if awaits_timer => {
                Holder::TimerBehind(task.name)
            }
            (State::Left(Leaves::Asleep), ..) if awaits_timer => {
                Holder::TimerFromIdle(self.idle_state)
            }
            (_, _, Some(vector), _) => Holder::Softirq(vector),
            (State::Running | State::Left(Leaves::Blocked), ..) if window.faulted => {
                Holder::PageFault
            }
            (State::Left(Leaves::Blocked), ..) => Holder::Blocked,
            (_, _, _, Some(task)) if !thread.identity.is(&task) => Holder::Task(task),
            (State::Running, ..) | (_, _, _, Some(_)) => Holder::Itself,
            _ => Holder::LeavingIdle(self.idle_state),
        }
    }
}

#[cfg(test)]
mod tests;
