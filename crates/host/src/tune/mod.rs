//! The plan that sets CPUs aside for real-time work, and gives a network card precedence.
//!
//! A plan is made by reading only. It names every setting that the machine has, also those that
//! are right already, so that applying it a second time takes nothing back.

mod advice;
mod card;
mod group;
mod processor;
mod system;
mod unit;

use tactum_core::{CpuSet, Nanos};

pub use group::Group;
pub use unit::systemd_unit;

use crate::changes::{Change, Setting, Step};
use crate::machine::Machine;

/// Marks this plan's entries in the record of changes.
pub const OWNER: &str = "tune";

#[derive(Clone, Debug)]
pub struct Request {
    pub cpus: CpuSet,
    pub interface: Option<String>,
    /// Of the card's interrupt and NAPI threads.
    pub irq_priority: u8,
    /// The worst lateness allowed, of which an idle state may take a tenth to leave.
    pub budget: Option<Nanos>,
    pub groups: Vec<Group>,
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum PlanError {
    #[error("cannot read which CPUs are online\nfix: mount /sys")]
    NoCpus,
    #[error("CPU {absent} does not exist or is offline\nfix: choose from {online}")]
    Absent { absent: CpuSet, online: CpuSet },
    #[error(
        "CPU {0} would leave no CPU for the rest of the system\n\
         fix: leave at least one CPU that is not isolated out of --cpu, usually CPU 0"
    )]
    NoHousekeeping(CpuSet),
    #[error("there is no interface {name}\nfix: choose from {known}")]
    NoInterface { name: String, known: String },
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Where everything else is sent. Never empty.
    pub housekeeping: CpuSet,
    /// In the order of applying.
    pub parts: Vec<Part>,
    /// What only a reboot can set, and the kernel was not started with.
    pub boot_parameters: Vec<String>,
    pub notes: Vec<String>,
}

/// A step of a plan.
#[derive(Clone, Debug)]
pub struct Part {
    pub group: Group,
    pub step: Step,
    /// The same step without what is right already.
    pub pending: Step,
}

impl Plan {
    pub fn derive(machine: &Machine, request: &Request) -> Result<Self, PlanError> {
        let online = machine.online_cpus().ok_or(PlanError::NoCpus)?;
        let absent = request.cpus.without(&online);
        if !absent.is_empty() {
            return Err(PlanError::Absent { absent, online });
        }
        let isolated = processor::isolated_by_others(machine);
        let housekeeping = online.without(&request.cpus).without(&isolated);
        if housekeeping.is_empty() {
            return Err(PlanError::NoHousekeeping(request.cpus.clone()));
        }
        if let Some(name) = &request.interface {
            let known = machine.list("/sys/class/net").unwrap_or_default();
            if !known.contains(name) {
                return Err(PlanError::NoInterface { name: name.clone(), known: known.join(", ") });
            }
        }
        let plan = Self { housekeeping, ..Self::default() };
        let mut draft = Draft { machine, request, isolated, group: Group::ALL[0], plan };
        for group in Group::ALL.into_iter().filter(|group| request.groups.contains(group)) {
            draft.group = group;
            group.planner()(&mut draft);
        }
        advice::add(&mut draft);
        Ok(draft.plan)
    }

    /// The steps of some groups.
    pub fn steps(&self, groups: &[Group]) -> Vec<Step> {
        let chosen = self.parts.iter().filter(|part| groups.contains(&part.group));
        chosen.map(|part| part.step.clone()).collect()
    }

    /// The parts that would change something.
    pub fn pending(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| !part.pending.changes.is_empty())
    }
}

/// The CPUs that are set aside now, at boot or by an earlier plan.
pub fn isolated_cpus(machine: &Machine) -> CpuSet {
    processor::isolated_at_boot(machine).union(&processor::own_partition(machine))
}

/// A change, and whether the machine has its value already.
type Wish = (Change, bool);

struct Draft<'a> {
    machine: &'a Machine,
    request: &'a Request,
    /// At boot, or by a cpuset that is not ours.
    isolated: CpuSet,
    group: Group,
    plan: Plan,
}

impl Draft<'_> {
    fn step(&mut self, title: &str, reason: &str, wishes: impl IntoIterator<Item = Wish>) {
        let wishes: Vec<_> = wishes.into_iter().collect();
        let step = |all: bool| Step {
            title: title.into(),
            reason: reason.into(),
            changes: wishes.iter().filter(|wish| all || !wish.1).map(|w| w.0.clone()).collect(),
        };
        if !wishes.is_empty() {
            self.plan.parts.push(Part {
                group: self.group,
                step: step(true),
                pending: step(false),
            });
        }
    }

    fn note(&mut self, note: impl Into<String>) {
        self.plan.notes.push(note.into());
    }

    /// Nothing if the machine lacks the file, or `wanted` can make nothing of its present value.
    fn edit(&self, path: &str, wanted: impl FnOnce(&str) -> Option<String>) -> Option<Wish> {
        let text = self.machine.read(path).ok()?;
        let present = crate::changes::chosen(&text);
        let wanted = wanted(present)?;
        Some((Change::Set(Setting::file(path, &wanted)), wanted == present))
    }

    fn set(&self, path: &str, value: impl ToString) -> Option<Wish> {
        self.edit(path, |_| Some(value.to_string()))
    }

    /// What is left of some CPUs without the real-time ones. A choice that somebody has made
    /// among the others is kept.
    fn elsewhere(&self, present: &CpuSet) -> CpuSet {
        // CPUs that an earlier plan took are given back.
        let widened = present.union(&processor::own_partition(self.machine));
        let had_all = self.plan.housekeeping.without(&widened).is_empty();
        let left = if had_all { &widened } else { present }.without(&self.request.cpus);
        let serves = left == *present || !left.intersection(&self.plan.housekeeping).is_empty();
        if serves { left } else { self.plan.housekeeping.clone() }
    }

    fn clear_list(&self, path: &str) -> Option<Wish> {
        self.edit(path, |present| Some(self.elsewhere(&present.parse().ok()?).to_string()))
    }

    /// The kernel pads a mask with zeroes, so one that is right is kept to the letter.
    fn clear_mask(&self, path: &str) -> Option<Wish> {
        self.edit(path, |text| {
            let present = crate::machine::parse_mask(text)?;
            let wanted = self.elsewhere(&present);
            Some(if wanted == present { text.into() } else { crate::machine::mask(&wanted) })
        })
    }
}
