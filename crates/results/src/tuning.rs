//! What `tactum tune --prove` tried, and what it kept.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tactum_core::units::counted;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tuning {
    /// The figure of the lateness by which groups were judged, such as `p99`.
    pub statistic: String,
    /// The length of one trial.
    pub trial_ns: i64,
    /// The largest p-value that counted as beyond the noise.
    pub significance: f64,
    /// The least improvement worth keeping, from 0 to 1.
    pub least_gain: f64,
    /// In the order of trying. Each was tried on top of those kept before it.
    pub groups: Vec<TunedGroup>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TunedGroup {
    /// As given to `--only`.
    pub name: String,
    pub outcome: GroupOutcome,
    /// Shell commands with the same effect.
    pub commands: Vec<String>,
    /// What the kernel refused, with its reason.
    pub refused: Vec<String>,
    /// One entry per load.
    pub evidence: Vec<PairedTrials>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GroupOutcome {
    Kept,
    /// No improvement beyond the noise.
    NoGain,
    Worse,
    /// The kernel took none of its settings.
    Refused,
    /// It acts on frames, which a timer cannot show.
    NotMeasurable,
    #[default]
    Unfinished,
}

/// Pairs of neighbouring trials, without and with a group, each pair in random order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PairedTrials {
    pub load: String,
    pub without_ns: Vec<i64>,
    pub with_ns: Vec<i64>,
    /// The worst lateness of the same trials.
    pub without_max_ns: Vec<i64>,
    pub with_max_ns: Vec<i64>,
    /// The median over the pairs of the relative change: -0.25 is a quarter better.
    pub change: f64,
    /// The chance of so clear an improvement if the group did nothing, by Wilcoxon's exact
    /// one-sided signed-rank test.
    pub p_value: f64,
}

impl GroupOutcome {
    pub fn words(self) -> &'static str {
        match self {
            Self::Kept => "kept",
            Self::NoGain => "undone: no gain shown",
            Self::Worse => "undone: looks worse",
            Self::Refused => "refused",
            Self::NotMeasurable => "not tried: acts on frames",
            Self::Unfinished => "not applied: cut short",
        }
    }
}

impl Tuning {
    /// The `purpose` of the runs on the untouched machine, and of those with what was kept.
    pub const BEFORE: &str = "before tuning";
    pub const AFTER: &str = "after tuning";

    pub fn kept(&self) -> Vec<&str> {
        let kept = self.groups.iter().filter(|group| group.outcome == GroupOutcome::Kept);
        kept.map(|group| group.name.as_str()).collect()
    }

    pub(crate) fn headline(&self) -> String {
        let judged = [GroupOutcome::Kept, GroupOutcome::NoGain, GroupOutcome::Worse];
        let tried = self.groups.iter().filter(|group| judged.contains(&group.outcome)).count();
        let tried = counted(tried as u64, "group");
        match &self.kept()[..] {
            [] => format!("Of {tried} tried, none helped beyond the noise, so none was kept."),
            kept => format!("Of {tried} tried, tuning kept: {}.", kept.join(", ")),
        }
    }
}
