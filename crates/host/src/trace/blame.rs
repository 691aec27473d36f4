//! From who held the CPU, and for how long, to the cause of a spike in words.

use tactum_core::Nanos;
use tactum_results::Cause;
use tactum_rt::LateCycle;

use super::events::Irq;
use super::ledger::Explanation;
use super::tasks::{Name, Task};

/// What stood between a thread and its cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holder {
    Task(Task),
    Irq(Irq),
    Softirq(u8),
    /// The timer was due and did not interrupt this task.
    TimerBehind(Name),
    /// The timer was due and did not interrupt this idle state.
    TimerFromIdle(Option<u8>),
    /// The timer was due on the CPU with this number.
    TimerElsewhere(usize),
    /// The event that it waited for was on its way through the CPU with this number.
    EventElsewhere(usize),
    LeavingIdle(Option<u8>),
    Throttled,
    PageFault,
    Blocked,
    /// It slept in the middle of its work, as a caller does until the reply.
    Answer,
    Stopped,
    /// As far as the kernel knows, the thread was running.
    Itself,
    Lost,
}

/// How long each holder had the CPU during one late cycle.
#[derive(Default)]
pub(super) struct Shares(Vec<(Holder, Nanos)>);

/// Bounds the work for a long stall among many tasks. Later ones count towards the last.
const MOST_TASKS: usize = 32;

const SOFTIRQS: [&str; 10] =
    ["HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"];

impl Shares {
    pub fn add(&mut self, holder: Holder, span: Nanos) {
        if span <= Nanos::ZERO {
            return;
        }
        let full = self.0.len() >= MOST_TASKS;
        let same = |known: &Holder| match (known, &holder) {
            // The many processes of one program are one culprit.
            (Holder::Task(known), Holder::Task(task)) => known.name == task.name,
            _ => *known == holder,
        };
        let is_task = |holder: &Holder| matches!(holder, Holder::Task(_));
        let place = self.0.iter().position(|(known, _)| same(known)).or_else(|| {
            self.0.iter().rposition(|(known, _)| full && is_task(known) && is_task(&holder))
        });
        match place {
            Some(place) => self.0[place].1 += span,
            None => self.0.push((holder, span)),
        }
    }

    /// The wait for the timer so far had nothing to do with this CPU.
    pub fn move_timer_to(&mut self, cpu: usize) {
        let is_timer = |share: &mut (Holder, Nanos)| {
            matches!(share.0, Holder::TimerBehind(_) | Holder::TimerFromIdle(_))
        };
        let waited = self.0.extract_if(.., is_timer).map(|share| share.1).sum();
        self.add(Holder::TimerElsewhere(cpu), waited);
    }

    /// Neither had the wait for an event, whatever ran here meanwhile.
    pub fn move_event_to(&mut self, cpu: usize) {
        let waited = self.0.drain(..).map(|share| share.1).sum();
        self.add(Holder::EventElsewhere(cpu), waited);
    }

    /// The kind of cause that took the most time, and the largest holder of that kind.
    /// `has_work` says whether the task does enough to overrun by itself.
    pub fn explain(mut self, late: &LateCycle, has_work: bool) -> Explanation {
        let overran = late.busy_since.is_some() && has_work;
        let others = self.0.iter().filter(|share| share.0 != Holder::Itself);
        if overran && others.map(|share| share.1).sum::<Nanos>() * 2 >= late.lateness {
            // The work would have fitted, had it been left alone.
            self.0.retain(|share| share.0 != Holder::Itself);
        }
        self.0.sort_by_key(|share| std::cmp::Reverse(share.1));
        let cause_of = |holder: &Holder| match holder {
            Holder::Itself if overran => Cause::Overrun,
            holder => holder.cause(),
        };
        let total = |cause| -> Nanos {
            self.0.iter().filter(|share| cause_of(&share.0) == cause).map(|share| share.1).sum()
        };
        let main = self.0.iter().min_by_key(|share| std::cmp::Reverse(total(cause_of(&share.0))));
        let Some(&(holder, span)) = main else {
            return Explanation::unexplained("the trace does not cover it");
        };
        let lesser =
            self.0.iter().filter(|share| share.0 != holder && share.1 * 10 >= late.lateness);
        let parts = std::iter::once((holder, span)).chain(lesser.take(3).copied());
        let detail: Vec<_> = parts.map(|(holder, span)| holder.describe(span, overran)).collect();
        Explanation { cause: cause_of(&holder), source: holder.source(), detail: detail.join("; ") }
    }
}

impl Holder {
    fn cause(&self) -> Cause {
        match self {
            Self::Task(task) if task.name.starts_with("irq/") => Cause::Irq,
            Self::Task(task)
                if task.name.starts_with("ksoftirqd/") || task.name.starts_with("ktimers/") =>
            {
                Cause::Softirq
            }
            Self::Task(_) => Cause::Task,
            Self::Irq(_) => Cause::Irq,
            Self::Softirq(_) => Cause::Softirq,
            Self::TimerBehind(_)
            | Self::TimerFromIdle(_)
            | Self::TimerElsewhere(_)
            | Self::LeavingIdle(_) => Cause::LateTimer,
            Self::Throttled => Cause::Throttling,
            Self::PageFault => Cause::PageFault,
            Self::Stopped => Cause::Stopped,
            Self::EventElsewhere(_) | Self::Answer | Self::Blocked | Self::Itself | Self::Lost => {
                Cause::Unexplained
            }
        }
    }

    fn source(&self) -> Option<String> {
        Some(match self {
            // Kernel workers come and go, each with a number of its own.
            Self::Task(task) if task.name.starts_with("kworker/") => "kworker".into(),
            Self::Task(task) => task.name.to_string(),
            Self::Irq(Irq { number: Some(number), name }) => format!("IRQ {number} {name}"),
            Self::Irq(Irq { number: None, name }) => name.to_string(),
            Self::Softirq(vector) => softirq_name(*vector),
            Self::TimerBehind(_) => "busy CPU".into(),
            Self::TimerElsewhere(cpu) | Self::EventElsewhere(cpu) => format!("CPU {cpu}"),
            Self::TimerFromIdle(_) | Self::LeavingIdle(_) => "idle CPU".into(),
            _ => return None,
        })
    }

    fn describe(&self, span: Nanos, overran: bool) -> String {
        let idle = |state: &Option<u8>| {
            state.map_or("idle".into(), |state| format!("in idle state {state}"))
        };
        match self {
            Self::Task(task) => format!("{task} held the CPU for {span}"),
            Self::Irq(Irq { number: Some(number), name }) => {
                format!("IRQ {number} ({name}) ran for {span}")
            }
            Self::Irq(Irq { number: None, name }) => format!("the {name} interrupt ran for {span}"),
            Self::Softirq(vector) => {
                format!("the {} softirq ran for {span}", softirq_name(*vector))
            }
            Self::TimerBehind(task) => format!(
                "the timer interrupt was overdue for {span} while {task} ran (interrupts disabled, \
                 firmware or hypervisor)"
            ),
            Self::TimerFromIdle(state) => format!(
                "the timer interrupt was overdue for {span} with the CPU {} (idle exit, firmware \
                 or hypervisor)",
                idle(state)
            ),
            Self::TimerElsewhere(cpu) => format!(
                "the timer was overdue for {span} on CPU {cpu}, to which the kernel had moved it \
                 (kernel.timer_migration)"
            ),
            Self::EventElsewhere(cpu) => {
                format!("{span} passed before CPU {cpu}, which took the event, woke the thread")
            }
            Self::LeavingIdle(state) => {
                format!("the CPU stayed {} for {span} after the wake-up", idle(state))
            }
            Self::Throttled => format!(
                "the thread was passed over for {span} although nothing more urgent ran \
                 (real-time throttling, the fair server or a CPU quota)"
            ),
            Self::PageFault => format!("a page fault took up to {span}"),
            Self::Blocked => format!("the thread waited inside the kernel for {span}"),
            Self::Answer => format!("the thread waited for an answer for {span}"),
            Self::Stopped => format!("the process was stopped for {span}"),
            Self::Itself if overran => format!("the previous cycle's work ran for {span}"),
            Self::Itself => format!(
                "{span} passed with the thread on the CPU and no kernel event, as when firmware \
                 or a hypervisor takes the CPU"
            ),
            Self::Lost => format!("the trace buffer overflowed, which hides {span}"),
        }
    }
}

fn softirq_name(vector: u8) -> String {
    SOFTIRQS.get(usize::from(vector)).map_or_else(|| vector.to_string(), |name| (*name).into())
}
