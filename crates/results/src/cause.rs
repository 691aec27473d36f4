//! Why a cycle was late.

/// Results store a cause by its [`name`](Self::name), so that older readers accept new ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Task,
    Irq,
    Softirq,
    LateTimer,
    Throttling,
    PageFault,
    Overrun,
    Stopped,
    Unexplained,
}

impl Cause {
    pub const ALL: [Self; 9] = [
        Self::Task,
        Self::Irq,
        Self::Softirq,
        Self::LateTimer,
        Self::Throttling,
        Self::PageFault,
        Self::Overrun,
        Self::Stopped,
        Self::Unexplained,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Task => "task",
            Self::Irq => "irq",
            Self::Softirq => "softirq",
            Self::LateTimer => "late-timer",
            Self::Throttling => "throttling",
            Self::PageFault => "page-fault",
            Self::Overrun => "overrun",
            Self::Stopped => "stopped",
            Self::Unexplained => "unexplained",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|cause| cause.name() == name)
    }

    /// A clause that can follow "because".
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Task => "another task held the CPU",
            Self::Irq => "an interrupt handler held the CPU",
            Self::Softirq => "deferred interrupt work held the CPU",
            Self::LateTimer => "the timer interrupt came late",
            Self::Throttling => "the kernel throttled the thread",
            Self::PageFault => "the thread waited for a page of memory",
            Self::Overrun => "the previous cycle's work had not ended",
            Self::Stopped => "the process was stopped by a signal or a debugger",
            Self::Unexplained => "nothing that the kernel recorded accounts for it",
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::Task => {
                "Keep other tasks off the CPU (isolcpus or a cpuset partition). One of higher \
                 priority must move or yield; one of lower priority was inside the kernel, which \
                 PREEMPT_RT or preempt=full makes preemptible."
            }
            Self::Irq => "Move the interrupt to another CPU: /proc/irq/N/smp_affinity_list.",
            Self::Softirq => {
                "Move the device's interrupt to another CPU, or use a PREEMPT_RT kernel, where \
                 this work runs in threads that the cycle can preempt."
            }
            Self::LateTimer => {
                "Forbid deep idle states, check the firmware's power and SMI settings, and in a \
                 virtual machine give each virtual CPU a host CPU of its own."
            }
            Self::Throttling => {
                "Leave the CPU some idle time, or lift the limit: kernel.sched_rt_runtime_us, \
                 the fair server, or the cgroup's CPU quota."
            }
            Self::PageFault => "Allow the process to lock its memory: LimitMEMLOCK=infinity.",
            Self::Overrun => "Shorten the work or lengthen the cycle.",
            Self::Stopped => "Repeat the run without stopping the process.",
            Self::Unexplained => {
                "Firmware and hypervisors take time without leaving a trace: look at the SMI \
                 count and the steal time."
            }
        }
    }
}
