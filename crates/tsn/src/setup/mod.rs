//! From a scenario and a short description of the gates to a plan for the host.

mod fit;
mod gates;
mod layout;
mod plan;
mod receiving;
mod schedule;
#[cfg(test)]
mod tests;

pub use gates::GateFile;
pub use plan::{Plan, PlanError, Target, check_gates, interfaces};
