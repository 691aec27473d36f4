//! Giving the calling thread its CPU and policy, and taking the policy back if it hogs the machine.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tactum_core::{CpuSet, Instant, Nanos};
use tactum_sys::clock::{Clock, thread_cpu_time};
use tactum_sys::sched::{self, Policy};

use crate::cpus::Seat;
use crate::timing::BUSY_SHARE;
use crate::{Cpus, Refusal, Timing};

/// What a thread asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub cpu: usize,
    pub scheduler: Scheduler,
    /// From 1 to 99, for FIFO and round robin.
    pub priority: u8,
    pub clock: Clock,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scheduler {
    #[default]
    Fifo,
    RoundRobin,
    Deadline,
    Other,
}

/// What it got.
#[derive(Debug)]
pub struct Granted {
    pub thread_id: i32,
    /// `None` if it is not pinned.
    pub cpu: Option<usize>,
    pub policy: Policy,
    pub refusals: Vec<Refusal>,
    demoted: Arc<AtomicBool>,
}

impl Placement {
    /// Above interrupt threads (50), and below the kernel's own most urgent ones (99).
    pub const PRIORITY: u8 = 80;
}

impl Scheduler {
    pub const ALL: [Self; 4] = [Self::Fifo, Self::RoundRobin, Self::Deadline, Self::Other];

    pub fn name(self) -> &'static str {
        match self {
            Self::Fifo => "fifo",
            Self::RoundRobin => "rr",
            Self::Deadline => "deadline",
            Self::Other => "other",
        }
    }
}

impl Granted {
    /// Whether it has lost `policy` since, for never sleeping without a seat.
    pub fn is_demoted(&self) -> bool {
        self.demoted.load(Ordering::Relaxed)
    }

    /// Pins the calling thread and leaves it under the ordinary scheduler.
    pub(crate) fn pin(cpu: usize) -> Self {
        // Neither needs a privilege. The process may have been started with a real-time policy.
        let _ = sched::set_policy(Policy::Other);
        let _ = sched::remove_timer_slack();
        let pinned = sched::set_affinity(&CpuSet::one(cpu));
        Self {
            thread_id: sched::thread_id(),
            cpu: pinned.is_ok().then_some(cpu),
            policy: Policy::Other,
            refusals: Vec::from_iter(pinned.err().map(|error| Refusal::Pinning { cpu, error })),
            demoted: Arc::default(),
        }
    }

    /// Raises the calling thread as far as the host and the other threads allow.
    pub(crate) fn raise(&mut self, wanted: &Placement, timing: &Timing, cpus: &Cpus) -> Restraint {
        let seat = Seat::new(cpus, wanted.cpu);
        let (mut seated, run_time_limit) = (false, sched::lift_run_time_limit());
        let share = timing.busy_time().as_secs_f64() / timing.period.as_secs_f64();
        let crowded = Refusal::Crowded { cpu: wanted.cpu };
        match wanted.scheduler {
            Scheduler::Other => {}
            // The kernel's own admission test is off wherever real-time throttling is.
            Scheduler::Deadline if !seat.try_share(share) => self.refusals.push(crowded),
            Scheduler::Deadline => {
                self.take_deadline(timing, cpus);
                if !self.policy.is_realtime() {
                    seat.return_share();
                }
            }
            Scheduler::Fifo | Scheduler::RoundRobin => {
                self.take_priority(wanted);
                let sleepless = timing.might_never_sleep();
                if self.policy.is_realtime() && (sleepless || !seat.try_share(share)) {
                    let limit = run_time_limit.filter(|_| sleepless);
                    seated = limit.is_none() && self.cpu.is_some() && seat.try_take();
                    if !seated {
                        demote();
                        self.policy = Policy::Other;
                        self.refusals.push(match limit {
                            Some(limit) => Refusal::RunTimeLimit { limit },
                            None if sleepless => Refusal::NoSeat { cpu: wanted.cpu },
                            None => crowded,
                        });
                    }
                }
            }
        }
        let watched = self.policy.priority().is_some() && !seated;
        let next_look = if watched { Instant(i64::MIN) } else { Instant::NEVER };
        let may_sit = run_time_limit.is_none();
        Restraint { seat, may_sit, next_look, last_look: None, demoted: Arc::clone(&self.demoted) }
    }

    fn take_priority(&mut self, wanted: &Placement) {
        let policy = |priority| match wanted.scheduler {
            Scheduler::RoundRobin => Policy::RoundRobin { priority },
            _ => Policy::Fifo { priority },
        };
        let (wanted, limit) = (wanted.priority, sched::priority_limit());
        match sched::set_policy(policy(wanted)) {
            Ok(()) => self.policy = policy(wanted),
            Err(_) if (1..wanted).contains(&limit) && sched::set_policy(policy(limit)).is_ok() => {
                self.policy = policy(limit);
                self.refusals.push(Refusal::PriorityLowered { wanted, limit });
            }
            Err(error) => self.refusals.push(Refusal::Priority { wanted, limit, error }),
        }
    }

    fn take_deadline(&mut self, timing: &Timing, cpus: &Cpus) {
        // Interrupts are charged to the thread too, so it asks for well more than it needs.
        let period = timing.period;
        let runtime = (timing.busy_time() * 2).clamp(period / 2, period.scaled(BUSY_SHARE));
        let policy = Policy::Deadline { runtime, period };
        let mut outcome = sched::set_policy(policy);
        if let (Err(error), Some(cpu)) = (&outcome, self.cpu)
            && error.kind() == ErrorKind::PermissionDenied
        {
            // It must be free to use every CPU of its scheduling domain.
            outcome = sched::set_affinity(&cpus.permitted.without(&cpus.isolated))
                .and_then(|()| sched::set_policy(policy));
            if outcome.is_ok() {
                self.cpu = None;
                self.refusals.push(Refusal::DeadlineUnpinned { cpu });
            } else if sched::set_affinity(&CpuSet::one(cpu)).is_err() {
                self.cpu = None;
            }
        }
        match outcome {
            Ok(()) => self.policy = policy,
            Err(error) => self.refusals.push(Refusal::Deadline { runtime, period, error }),
        }
    }
}

/// The ordinary scheduler starves nobody whatever the nice value, so the thread keeps the best.
fn demote() -> bool {
    let _ = sched::set_nice(-20);
    let demoted = sched::set_policy(Policy::Other).is_ok();
    let _ = sched::remove_timer_slack();
    demoted
}

/// Watches a real-time thread that was expected to sleep. If it turns out not to, because its
/// work overruns or a source floods it, it must find a seat or give up its priority.
pub(crate) struct Restraint {
    seat: Seat,
    /// False where the kernel would kill the process for it.
    may_sit: bool,
    next_look: Instant,
    /// The time and the thread's CPU time.
    last_look: Option<(Instant, Nanos)>,
    demoted: Arc<AtomicBool>,
}

const BETWEEN_LOOKS: Nanos = Nanos::from_millis(100);

impl Restraint {
    #[inline]
    pub fn check(&mut self, now: Instant) {
        if now >= self.next_look {
            self.look(now);
        }
    }

    #[cold]
    fn look(&mut self, now: Instant) {
        let used = thread_cpu_time();
        let previous = self.last_look.replace((now, used));
        self.next_look = now + BETWEEN_LOOKS;
        if previous.is_some_and(|(then, before)| used - before > (now - then).scaled(BUSY_SHARE)) {
            self.next_look = Instant::NEVER;
            let is_seated = self.may_sit && self.seat.try_take();
            self.demoted.store(!is_seated && demote(), Ordering::Relaxed);
        }
    }
}
