//! The command line, as users write it and as a plan's keys become it. Nothing is carried out.

use tactum::fuzzing::{a_line_for_each_flag, read_command, read_keys};
use tactum_core::text;
use tactum_plans::plan::{Form, Kind};

use crate::Seeds;
use crate::input::accepted;
use crate::plans::{plan_seeds, read_plan};

pub fn plan_flags(input: &[u8]) -> bool {
    let Some(plan) = read_plan(input) else { return false };
    plan.workloads.iter().filter_map(|member| accepted(read_keys(member))).count() > 0
}

/// The plans, and each key of each kind of workload, with and without a file.
pub fn key_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    let mut all = plan_seeds(seeds);
    for kind in Kind::ALL {
        for (key, form) in kind.keys() {
            let value = if form == Form::Switch { "true" } else { "1" };
            let plan = format!("workloads:\n  {}:\n    {key}: {value}\n", kind.name());
            all.extend([format!("{plan}    file: a\n"), plan].map(String::into_bytes));
        }
    }
    all
}

/// Words between spaces or lines.
pub fn command_line(input: &[u8]) -> bool {
    read_command(text::decode(input).split([' ', '\n']))
}

pub fn line_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    a_line_for_each_flag().into_iter().map(String::into_bytes).collect()
}
