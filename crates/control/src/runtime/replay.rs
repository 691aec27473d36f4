//! Running the main thread again on what a recording says that it was given.

use std::path::Path;

use tactum_config::{Diagnostics, Place};
use tactum_core::Instant;
use tactum_core::sync::lock;

use super::panel::Panel;
use super::points::Target;
use super::runner::apply;
use super::status::Status;
use super::{Beat, Runner};
use crate::devices::supply;
use crate::file::own;
use crate::record::{Column, Rows, Table};
use crate::{Output, Problem, ScalarType};

/// The devices' and the other threads' signals, the parameters, the status and the missed cycles.
pub struct Replay {
    pub warnings: Diagnostics,
    rows: Rows,
    /// For each column.
    roles: Vec<Role>,
}

#[derive(Clone, Copy)]
enum Role {
    Number,
    Input(Output),
    Status(usize),
    Parameter(usize),
}

impl Replay {
    pub fn open(panel: &Panel, path: &Path) -> Result<Self, Diagnostics> {
        let (plan, table) = (&panel.plan, Table::open(path)?);
        let mut found = Diagnostics::default();
        found.extend(table.warnings().iter().cloned());
        let mut wanted = Vec::new();
        let mut offer = |column: Column, role, needed: bool| match table.column(&column.name) {
            Ok(_) => wanted.push((column, role)),
            Err(error) if needed => found.push(error),
            Err(_) => {}
        };
        // A signal of that name takes the column.
        let numbered = !plan.layout.by_name.contains_key("cycle");
        if numbered {
            offer(Column::scalar("cycle", ScalarType::U64), Role::Number, false);
        }
        let mut is_read = vec![false; plan.layout.signals.len()];
        for (_, links) in plan.parts.iter().zip(&plan.links).filter(|(part, _)| part.thread == 0) {
            links.reads.iter().for_each(|read| is_read[read.signal] = true);
        }
        for (index, signal) in plan.layout.signals.iter().enumerate() {
            let is_computed = |part: usize| {
                let is_gate = plan.links[part].gates.iter().any(|gate| gate.to_signal == index);
                plan.parts[part].thread == 0 && (plan.parts[part].is_block() || is_gate)
            };
            match signal.part {
                None if index >= own::STATE => {
                    offer(panel.column_of(index), Role::Status(index), false)
                }
                Some(part) if !is_computed(part) => {
                    offer(panel.column_of(index), Role::Input(Output(signal.slot)), is_read[index]);
                }
                _ => {}
            }
        }
        for (point, target) in panel.points.targets.iter().enumerate() {
            if let Target::Parameter { .. } = target {
                offer(panel.column_of_parameter(point), Role::Parameter(point), false);
            }
        }
        if wanted.is_empty() && !found.has_errors() {
            let whole = Place::file(&path.display().to_string());
            found.push(whole.error("has no column that this loop knows", "name a recording of it"));
        }
        let (columns, roles): (Vec<_>, _) = wanted.into_iter().unzip();
        let warnings = found.into_result()?;
        let rows = table.rows(&columns)?;
        Ok(Self { warnings, rows, roles })
    }

    /// Runs at most `limit` rows through the main runner of a launch without devices, and returns
    /// how many it ran. `between` is called after each.
    pub fn run(
        &self,
        panel: &Panel,
        runner: &mut Runner,
        limit: u64,
        between: &mut dyn FnMut(),
    ) -> Result<u64, Problem> {
        let mut done = 0;
        for row in (0..self.rows.len()).take(usize::try_from(limit).unwrap_or(usize::MAX)) {
            if runner.interrupt.is_requested() {
                break;
            }
            let (mut number, mut changes) = (row as u64, Vec::new());
            for (column, role) in self.roles.iter().enumerate() {
                match (*role, self.rows.bits(row, column)) {
                    (Role::Input(output), _) => {
                        supply(&self.rows, row, column, output, &mut runner.signals)
                    }
                    (Role::Number, Some(bits)) => number = bits[0],
                    (Role::Status(signal), Some(bits)) => impose(panel, signal, bits[0]),
                    (Role::Parameter(point), Some(bits)) => {
                        let numbers: Vec<_> =
                            bits.iter().map(|bits| f64::from_bits(*bits)).collect();
                        if numbers != panel.numbers_of(&lock(&panel.parameters), point) {
                            changes.push((point, numbers));
                        }
                    }
                    (_, None) => {}
                }
            }
            if !changes.is_empty() {
                let retuning = panel.retune(&changes).map_err(|(_, problem)| {
                    Problem::new(format!("row {}: {}", row + 1, problem.cause()), problem.fix())
                })?;
                for mut order in retuning.orders.into_values() {
                    apply(&mut order, &mut runner.program, &mut runner.outlet);
                }
                panel.adopt(retuning.parameters);
            }
            runner.cycle(Beat { number, due: Instant(0), overruns: 0 });
            runner.publish();
            between();
            done += 1;
        }
        Ok(done)
    }
}

fn impose(panel: &Panel, signal: usize, value: u64) {
    let last_state = panel.plan.states.all.len() - 1;
    panel.shared.change(|status| match signal {
        own::STATE => status.in_state((value as usize).min(last_state)),
        own::ARMED => status.with(Status::ARMED, value != 0),
        own::FAULT if value == 0 && status.is(Status::FAULT) => status.acknowledged(),
        own::FAULT => status.with(Status::FAULT, value != 0),
        _ => status.with(Status::TRIGGERED, value != 0),
    });
}
