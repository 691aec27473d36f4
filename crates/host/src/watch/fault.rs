//! Which lines of the kernel's log report a fault of the kernel or the hardware.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Bug,
    Oops,
    Assertion,
    LockUp,
    RcuStall,
    Hardware,
    TransmitTimeout,
}

impl Fault {
    pub fn of(text: &str) -> Option<Self> {
        let text = ["NMI watchdog: ", "watchdog: ", "rcu: "]
            .iter()
            .fold(text, |text, source| text.strip_prefix(source).unwrap_or(text));
        let starts = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        let has = |parts: &[&str]| parts.iter().any(|part| text.contains(part));
        // A crashed process is reported under its own name, which could be anything.
        if has(&["]: segfault at "]) || starts(&["traps: "]) {
            None
        } else if has(&["BUG: soft lockup", "detected hard LOCKUP"])
            || starts(&["INFO: task "]) && has(&[" blocked "]) && has(&["for more than"])
        {
            Some(Self::LockUp)
        } else if starts(&["BUG: ", "kernel BUG at ", "Unable to handle kernel ", "UBSAN: "]) {
            Some(Self::Bug)
        } else if starts(&["Oops", "Internal error: ", "general protection fault", "Kernel panic"])
            || starts(&["invalid opcode: ", "divide error: ", "stack segment: "])
        {
            Some(Self::Oops)
        } else if starts(&["WARNING: "])
            && has(&["CPU: ", "CPU#", ": at ", "possible ", "lock state", "RCU usage", "unlock"])
        {
            Some(Self::Assertion)
        } else if starts(&["INFO: rcu"]) && has(&["stall"]) {
            Some(Self::RcuStall)
        } else if has(&["[Hardware Error]", "Machine check events logged", "SError Interrupt"])
            || has(&["NMI received for unknown reason", "severity=Uncorrect"])
            || starts(&["EDAC "]) && has(&[" CE ", " UE "])
        {
            Some(Self::Hardware)
        } else {
            has(&["NETDEV WATCHDOG: "]).then_some(Self::TransmitTimeout)
        }
    }

    /// Whether this is a later line of the report that `earlier` began.
    pub fn continues(self, earlier: Self) -> bool {
        matches!(
            (earlier, self),
            (Self::Bug, Self::Oops)
                | (Self::TransmitTimeout, Self::Assertion)
                | (Self::Hardware, Self::Hardware)
        )
    }
}
