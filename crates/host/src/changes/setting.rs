//! One value of the host.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tactum_core::text::shell_line;
use tactum_net::setup::{Nic, NicSetting};
use tactum_net::{Interface, Obstacle};
use tactum_sys::sched;

use super::{Thread, partition};

/// Reading a setting gives another of the same kind, and writing that one undoes the change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    /// A file under `/sys` or `/proc`. It is never created.
    File {
        path: PathBuf,
        value: String,
    },
    /// `policy` is the kernel's number.
    Policy {
        thread: Thread,
        policy: u8,
        priority: u8,
    },
    Affinity {
        thread: Thread,
        cpus: String,
    },
    /// Reading fills in `index`, by which the interface is found again after a renaming, and
    /// told from a later one of the same name.
    Nic {
        interface: String,
        index: Option<u32>,
        value: NicSetting,
    },
    /// Whether the groups below the root cgroup may have cpusets.
    CpusetController(bool),
    /// The CPUs of the cpuset partition, if there is to be one.
    Partition(Option<String>),
}

impl Setting {
    pub fn file(path: impl Into<PathBuf>, value: impl ToString) -> Self {
        Self::File { path: path.into(), value: value.to_string() }
    }

    pub fn nic(interface: &str, value: NicSetting) -> Self {
        Self::Nic { interface: interface.into(), index: None, value }
    }

    /// Shell commands with the same effect. They are only shown.
    pub fn commands(&self) -> Vec<String> {
        match self {
            Self::File { path, value } => {
                let path = shell_line(&[path.to_string_lossy()]);
                vec![format!("echo {} >{path}", shell_line(&[value]))]
            }
            Self::Policy { thread, policy, priority } => {
                let flag =
                    ["-o", "-f", "-r", "-b", "", "-i"].get(usize::from(*policy)).unwrap_or(&"");
                vec![format!("chrt {flag} -p {priority} {} # {}", thread.id, thread.name)]
            }
            Self::Affinity { thread, cpus } => {
                vec![format!("taskset -cp {cpus} {} # {}", thread.id, thread.name)]
            }
            Self::Nic { interface, value, .. } => value.commands(interface),
            Self::CpusetController(enabled) => vec![partition::controller_command(*enabled)],
            Self::Partition(cpus) => partition::commands(cpus.as_deref()),
        }
    }

    pub(crate) fn is_met(&self) -> io::Result<bool> {
        Ok(self.read()?.is_some_and(|present| self.is_met_by(&present)))
    }

    /// The present value, or `None` if the file, thread or interface is not there.
    pub(super) fn read(&self) -> io::Result<Option<Self>> {
        Ok(match self {
            Self::File { path, .. } => match fs::read_to_string(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                text => Some(Self::file(path, chosen(&text?))),
            },
            Self::Policy { thread, .. } => {
                let policy =
                    |(policy, priority)| Self::Policy { thread: thread.clone(), policy, priority };
                thread.policy().transpose()?.map(policy)
            }
            Self::Affinity { thread, .. } => {
                thread.cpus().map(|cpus| Self::Affinity { thread: thread.clone(), cpus })
            }
            Self::Nic { interface, index, value } => match look_up(interface, *index)? {
                None => None,
                Some(found) => Some(Self::Nic {
                    interface: found.name().into(),
                    index: Some(found.index()),
                    value: Nic::open(&found)?.read(value)?,
                }),
            },
            Self::CpusetController(_) => {
                Some(Self::CpusetController(partition::read_controller()?))
            }
            Self::Partition(_) => Some(Self::Partition(partition::read()?)),
        })
    }

    pub(super) fn write(&self) -> io::Result<()> {
        match self {
            Self::File { path, value } => {
                let mut file = File::options().write(true).truncate(true).open(path)?;
                file.write_all(format!("{value}\n").as_bytes())
            }
            Self::Policy { thread, policy, priority } => {
                sched::set_policy_of(thread.id, *policy, *priority)
            }
            Self::Affinity { thread, cpus } => {
                sched::set_affinity_of(thread.id, &cpus.parse().map_err(io::Error::other)?)
            }
            Self::Nic { interface, index, value } => {
                Nic::open(&look_up(interface, *index)?.ok_or(ErrorKind::NotFound)?)?.write(value)
            }
            Self::CpusetController(enabled) => partition::write_controller(*enabled),
            Self::Partition(cpus) => partition::write(cpus.as_deref()),
        }
    }

    /// Whether writing one replaces the other.
    pub(super) fn same_target(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { path: a, .. }, Self::File { path: b, .. }) => a == b,
            (Self::Policy { thread: a, .. }, Self::Policy { thread: b, .. })
            | (Self::Affinity { thread: a, .. }, Self::Affinity { thread: b, .. }) => a == b,
            (
                Self::Nic { interface, index, value },
                Self::Nic { interface: other_name, index: other_index, value: other },
            ) => {
                let same = index.zip(*other_index).map_or(interface == other_name, |(a, b)| a == b);
                same && value.same_target(other)
            }
            (Self::CpusetController(_), Self::CpusetController(_))
            | (Self::Partition(_), Self::Partition(_)) => true,
            _ => false,
        }
    }

    pub(super) fn is_met_by(&self, present: &Self) -> bool {
        match (self, present) {
            (Self::Nic { value, .. }, Self::Nic { value: present, .. }) => value.is_met_by(present),
            _ => self == present,
        }
    }
}

/// Some files list the choices, as in `always [madvise] never`, and take only one of them.
pub(crate) fn chosen(text: &str) -> &str {
    let marked = text.split_whitespace().find_map(|word| word.strip_prefix('[')?.strip_suffix(']'));
    marked.unwrap_or(text.trim())
}

fn look_up(name: &str, index: Option<u32>) -> io::Result<Option<Interface>> {
    match index {
        Some(index) => Ok(Interface::of_host().find(|interface| interface.index() == index)),
        None => match Interface::host(name) {
            Err(error) if error.obstacle == Obstacle::Absent => Ok(None),
            found => found.map(Some).map_err(|error| io::Error::other(error.cause)),
        },
    }
}
