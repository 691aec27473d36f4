//! Access security: who may read and write, by the rules of an `.acf` file.

mod parse;
mod tokens;

use std::net::IpAddr;

use tactum_config::{Diagnostics, Source};

use crate::calc::{self, Machine, Program, Variables};

#[derive(Clone, Debug, Default)]
pub struct AccessRules {
    pub(super) groups: Vec<Group>,
    warnings: Diagnostics,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Group {
    pub name: String,
    /// The channels of `INPA` and so on.
    pub inputs: [Option<String>; calc::INPUTS],
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Rule {
    /// The highest level of field that it covers.
    level: u8,
    grants: Rights,
    /// `None` for anybody.
    users: Option<Vec<String>>,
    hosts: Option<Vec<String>>,
    condition: Option<Box<Program>>,
}

/// What a client says it is, and where it really is.
#[derive(Clone, Debug, Default)]
pub(super) struct Identity {
    pub user: String,
    /// In lower case.
    pub host: String,
    pub address: Option<IpAddr>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Rights {
    pub read: bool,
    pub write: bool,
    /// Writes are logged.
    pub trap: bool,
}

impl Rights {
    pub const ALL: Self = Self { read: true, write: true, trap: false };

    pub fn bits(self) -> u32 {
        u32::from(self.read) | u32::from(self.write) << 1
    }
}

impl AccessRules {
    /// Macros must have been expanded.
    pub fn parse(source: &Source) -> Result<Self, Diagnostics> {
        parse::rules(source)
    }

    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// The position of the group that holds for a record's ASG.
    pub(super) fn group_of(&self, name: &str) -> Option<usize> {
        let named = |name| self.groups.iter().position(|group| group.name == name);
        named(name).or_else(|| named("DEFAULT"))
    }
}

impl Group {
    /// The most that any rule grants. `active` says of each whether its condition holds.
    pub fn rights(&self, active: &[bool], level: u8, client: &Identity) -> Rights {
        let rules = self.rules.iter().zip(active);
        let granting = rules.filter(|(rule, active)| **active && rule.covers(level, client));
        granting.fold(Rights::default(), |most, (rule, _)| {
            if rule.grants.bits() > most.bits() { rule.grants } else { most }
        })
    }
}

impl Rule {
    fn covers(&self, level: u8, client: &Identity) -> bool {
        // An address is checked against the connection, so a client cannot just claim it.
        let is_host = |host: &String| match host.parse() {
            Ok(address) => client.address == Some(address),
            Err(_) => host.eq_ignore_ascii_case(&client.host),
        };
        level <= self.level
            && self.users.as_ref().is_none_or(|users| users.contains(&client.user))
            && self.hosts.as_ref().is_none_or(|hosts| hosts.iter().any(is_host))
    }

    /// Whether its CALC, if it has one, gives 1 without reading an input that is `None`.
    pub fn is_active(&self, inputs: [Option<f64>; calc::INPUTS]) -> bool {
        self.condition.as_deref().is_none_or(|program| {
            let mut condition = Condition { program, inputs, spoilt: false.into() };
            let result = Machine::default().evaluate(&mut condition, 0.0);
            !condition.spoilt.get() && result.is_some_and(|result| (result - 1.0).abs() < 0.01)
        })
    }
}

struct Condition<'a> {
    program: &'a Program,
    inputs: [Option<f64>; calc::INPUTS],
    spoilt: std::cell::Cell<bool>,
}

impl Variables for Condition<'_> {
    fn word(&self, index: usize) -> u64 {
        self.program[index]
    }

    fn input(&self, index: usize) -> f64 {
        self.spoilt.set(self.spoilt.get() || self.inputs[index].is_none());
        self.inputs[index].unwrap_or(f64::NAN)
    }

    fn store(&mut self, index: usize, value: f64) {
        self.inputs[index] = Some(value);
    }
}

#[cfg(test)]
mod tests;
