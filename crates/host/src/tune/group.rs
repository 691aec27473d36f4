//! The groups of changes that can be chosen, and proved, one by one.

use super::{Draft, card, processor, system};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Governor,
    Idle,
    Workqueues,
    Isolation,
    Interrupts,
    Throttling,
    Watchdogs,
    Sysctls,
    NicThreads,
    NicDelays,
}

impl Group {
    /// In the order of applying. Newer kernels narrow the workqueues' mask along with a partition,
    /// so its old value is read before; and older ones unpin threads, so those come after.
    pub const ALL: [Self; 10] = [
        Self::Governor,
        Self::Idle,
        Self::Workqueues,
        Self::Isolation,
        Self::Interrupts,
        Self::Throttling,
        Self::Watchdogs,
        Self::Sysctls,
        Self::NicThreads,
        Self::NicDelays,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Governor => "governor",
            Self::Idle => "idle",
            Self::Workqueues => "workqueues",
            Self::Isolation => "isolation",
            Self::Interrupts => "interrupts",
            Self::Throttling => "throttling",
            Self::Watchdogs => "watchdogs",
            Self::Sysctls => "sysctls",
            Self::NicThreads => "nic-threads",
            Self::NicDelays => "nic-delays",
        }
    }

    /// Whether it needs an interface, and acts on its frames rather than on timers.
    pub fn is_for_a_card(self) -> bool {
        matches!(self, Self::NicThreads | Self::NicDelays)
    }

    /// The group that mends a finding of the audit.
    pub fn mending(check: &str) -> Option<Self> {
        Some(match check {
            "cpu-governor" => Self::Governor,
            "idle-states" => Self::Idle,
            "workqueue-affinity" => Self::Workqueues,
            "cpu-isolation" => Self::Isolation,
            "irq-affinity" => Self::Interrupts,
            "rt-throttling" | "fair-server" => Self::Throttling,
            "nmi-watchdog" | "lockup-watchdog" => Self::Watchdogs,
            "timer-migration"
            | "vmstat-interval"
            | "numa-balancing"
            | "transparent-hugepages"
            | "ksm"
            | "memory-compaction"
            | "serial-console" => Self::Sysctls,
            "softirq-shared" => Self::NicThreads,
            "nic-coalescing" | "nic-eee" => Self::NicDelays,
            _ => return None,
        })
    }

    pub(super) fn planner(self) -> fn(&mut Draft) {
        match self {
            Self::Governor => processor::governor,
            Self::Idle => processor::idle_states,
            Self::Workqueues => system::workqueues,
            Self::Isolation => processor::partition,
            Self::Interrupts => system::interrupts,
            Self::Throttling => processor::throttling,
            Self::Watchdogs => system::watchdogs,
            Self::Sysctls => system::sysctls,
            Self::NicThreads => card::threads,
            Self::NicDelays => card::delays,
        }
    }
}
