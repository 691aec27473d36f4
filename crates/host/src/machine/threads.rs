//! What `/proc` says of one thread.

use super::{Machine, field};

// The kernel's numbers for scheduling policies.
pub(crate) const FIFO: u8 = 1;
pub(crate) const ROUND_ROBIN: u8 = 2;
pub(crate) const DEADLINE: u8 = 6;
/// `PF_KTHREAD`
const KERNEL_THREAD: u64 = 0x0020_0000;

pub(crate) struct Stat {
    pub id: u32,
    pub name: String,
    pub kernel: bool,
    /// In clock ticks since boot.
    pub started: u64,
    pub last_cpu: usize,
    pub priority: u8,
    pub policy: u8,
}

impl Stat {
    /// `folder` is the thread's own, such as `/proc/7/task/8`.
    pub fn read(machine: &Machine, folder: &str) -> Option<Self> {
        let text = machine.read(&format!("{folder}/stat")).ok()?;
        // The name may hold spaces and brackets of its own.
        let (id, rest) = text.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        // As proc_pid_stat(5) numbers them.
        let numbered = |number: usize| fields.get(number - 3);
        Some(Self {
            id: id.parse().ok()?,
            name: name.into(),
            kernel: numbered(9)?.parse::<u64>().ok()? & KERNEL_THREAD != 0,
            started: numbered(22)?.parse().ok()?,
            last_cpu: numbered(39)?.parse().ok()?,
            priority: numbered(40)?.parse().ok()?,
            policy: numbered(41)?.parse().ok()?,
        })
    }
}

/// As a list, for the thread with this folder.
pub(crate) fn allowed_cpus(machine: &Machine, folder: &str) -> Option<String> {
    let status = machine.read(&format!("{folder}/status")).ok()?;
    field(&status, "Cpus_allowed_list").map(String::from)
}
