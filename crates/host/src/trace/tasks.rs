//! Tasks, as trace events describe them.

use std::fmt;

/// The name of a task or an interrupt, cut to a size that needs no allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Name([u8; 24]);

impl Name {
    /// Up to the first zero byte.
    pub fn new(text: &[u8]) -> Self {
        let mut name = Self::default();
        let text = text.iter().take_while(|byte| **byte != 0);
        name.0.iter_mut().zip(text).for_each(|(place, byte)| *place = *byte);
        name
    }

    pub fn starts_with(&self, prefix: &str) -> bool {
        self.0.starts_with(prefix.as_bytes())
    }

    pub fn contains(&self, part: &str) -> bool {
        self.0.windows(part.len()).any(|window| window == part.as_bytes())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(String::from_utf8_lossy(&self.0).trim_end_matches('\0'))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Task {
    pub id: i32,
    pub name: Name,
    /// The kernel's scale, on which less is more urgent: -1 is deadline, up to 99 real-time.
    pub rank: i32,
}

impl Task {
    pub fn is_idle(&self) -> bool {
        self.id == 0
    }

    pub fn is_realtime(&self) -> bool {
        self.rank < 100
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (pid {}, ", self.name, self.id)?;
        match self.rank {
            ..0 => write!(f, "SCHED_DEADLINE)"),
            0..100 => write!(f, "real-time priority {})", 99 - self.rank),
            _ => write!(f, "ordinary priority)"),
        }
    }
}

/// How one of our threads is recognised in the trace.
#[derive(Clone, Copy, Debug)]
pub(super) enum Identity {
    Id(i32),
    /// In a container, where the ids that the kernel traces are not the ones that we know.
    Name(Name),
}

impl Identity {
    pub fn of(thread_id: i32, name: &str) -> Self {
        // The kernel gives its first PID namespace this fixed number.
        let namespace = std::fs::read_link("/proc/self/ns/pid");
        if namespace.is_ok_and(|namespace| namespace.as_os_str() != "pid:[4026531836]") {
            Self::Name(Name::new(&name.as_bytes()[..name.len().min(15)]))
        } else {
            Self::Id(thread_id)
        }
    }

    pub fn is(&self, task: &Task) -> bool {
        match self {
            Self::Id(id) => task.id == *id,
            Self::Name(name) => task.name == *name,
        }
    }

    pub fn woken_filter(&self) -> String {
        match self {
            Self::Id(id) => format!("pid == {id}"),
            Self::Name(name) => format!("comm == \"{name}\""),
        }
    }

    pub fn current_filter(&self) -> String {
        match self {
            Self::Id(id) => format!("common_pid == {id}"),
            Self::Name(name) => format!("COMM == \"{name}\""),
        }
    }
}
