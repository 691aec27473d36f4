//! A machine, as a result records it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Host {
    /// The kernel's release, as `uname -r` prints it.
    pub kernel: Option<String>,
    /// The kernel's build, as `uname -v` prints it.
    pub kernel_build: Option<String>,
    pub preempt_rt: Option<bool>,
    pub kernel_command_line: Option<String>,
    /// The distribution.
    pub os: Option<String>,
    pub architecture: Option<String>,
    /// Maker and model of the machine or its board.
    pub machine: Option<String>,
    /// The hypervisor, or `none` where the machine is known to have none.
    pub hypervisor: Option<String>,
    /// Maker, version and date of the firmware.
    pub firmware: Option<String>,
    pub cpu_model: Option<String>,
    pub microcode: Option<String>,
    /// CPUs online.
    pub cpus: Option<u32>,
    /// The isolated CPUs, as a list like `2-3`.
    pub isolated_cpus: Option<String>,
    pub memory_bytes: Option<u64>,
    pub clock_source: Option<String>,
    /// Empty if the machine was not audited.
    pub audit: Vec<Finding>,
}

/// The outcome of one check of the audit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// Stays the same across releases, such as `cpu-governor`.
    pub id: String,
    pub title: String,
    pub status: Standing,
    /// What was found, in a few words.
    pub found: String,
    /// Each file or setting that was consulted, with its value or why it could not be read.
    pub read: BTreeMap<String, String>,
    /// Why it matters.
    pub why: String,
    pub fix: String,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// Known to cause latencies of milliseconds, or to rule out real-time scheduling.
    Bad,
    /// Can add latency; measure before and after changing it.
    Warn,
    /// Could not be read, which says nothing against the machine.
    #[default]
    Unknown,
    Good,
}

impl Standing {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bad => "bad",
            Self::Warn => "warn",
            Self::Unknown => "unknown",
            Self::Good => "good",
        }
    }
}

impl Host {
    /// The facts in reading order, each with its label, for reports and comparisons.
    pub fn facts(&self) -> Vec<(&'static str, Option<String>)> {
        let yes_or_no = |yes| if yes { "yes" } else { "no" }.to_owned();
        let or_none = |list: &String| if list.is_empty() { "none".into() } else { list.clone() };
        vec![
            ("Kernel", self.kernel.clone()),
            ("Kernel build", self.kernel_build.clone()),
            ("PREEMPT_RT", self.preempt_rt.map(yes_or_no)),
            ("Kernel command line", self.kernel_command_line.clone()),
            ("System", self.os.clone()),
            ("Architecture", self.architecture.clone()),
            ("Machine", self.machine.clone()),
            ("Hypervisor", self.hypervisor.clone()),
            ("Firmware", self.firmware.clone()),
            ("Processor", self.cpu_model.clone()),
            ("Microcode", self.microcode.clone()),
            ("CPUs", self.cpus.map(|count| count.to_string())),
            ("Isolated CPUs", self.isolated_cpus.as_ref().map(or_none)),
            ("Memory", self.memory_bytes.map(|bytes| tactum_core::Bytes(bytes).to_string())),
            ("Clock source", self.clock_source.clone()),
        ]
    }
}
