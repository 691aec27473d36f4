//! Signals from a recording, a row each cycle.

use std::sync::Arc;

use tactum_config::Diagnostic;

use crate::record::{Column, Rows, Table};
use crate::{
    Cycle, Device, DevicePlan, DeviceType, Mode, Opening, Output, Parameter, Problem, ScalarType,
    Schema, Setup, Shape, Signals, Value,
};

pub fn device_type() -> DeviceType {
    let schema = Schema::new("replay", "Supplies columns of a CSV or Arrow file, a row each cycle.")
        .details(
            "If the file has columns called like this device, such as `adc` or `adc.current`, it \
             supplies those under the same names, so it can stand in for the device that was recorded.",
        )
        .parameter(Parameter::path("file", "A recording, or any table with a header."))
        .parameter(Parameter::text("column", "The one column to supply, under the device's name.").optional())
        .parameter(Parameter::scalar_type("as", "The signals' type, since CSV states none.").optional())
        .parameter(Parameter::choice("at_end", "What follows the last row.", &["stop", "repeat", "hold", "invalid"]).default("stop"))
        .output("", "The chosen column, or the one called like the device.")
        .output("COLUMN", "Otherwise, each column.");
    DeviceType::new(schema, describe)
}

#[derive(Clone, Copy, PartialEq)]
enum AtEnd {
    Stop,
    Repeat,
    Hold,
    Invalid,
}

#[derive(Clone)]
struct Replay {
    rows: Arc<Rows>,
    outputs: Vec<Output>,
    at_end: AtEnd,
    row: usize,
}

fn describe(setup: &mut Setup<'_>) -> Result<Replay, Problem> {
    let parameters = setup.parameters();
    let about_file = |error: Diagnostic| {
        Problem::new(format!("{}: {}", error.place, error.cause), error.fix).at("file")
    };
    let table = Table::open(&parameters.path("file")).map_err(about_file)?;
    let name = setup.name();
    let own_port = |column: &Column| match column.name.strip_prefix(name)? {
        "" => Some(String::new()),
        rest => rest.strip_prefix('.').map(String::from),
    };
    let columns = || table.columns().iter();
    let mut chosen: Vec<_> = match parameters.has("column") {
        true => vec![(String::new(), table.column(parameters.text("column")).map_err(about_file)?)],
        false => columns().filter_map(|column| Some((own_port(column)?, column))).collect(),
    };
    if chosen.is_empty() {
        chosen = columns().map(|column| (column.name.clone(), column)).collect();
    }
    let as_type = parameters.has("as").then(|| parameters.scalar_type("as"));
    let (mut outputs, mut wanted) = (Vec::new(), Vec::new());
    for (port, column) in chosen {
        let scalar_type: ScalarType = as_type.unwrap_or(column.scalar_type);
        let output = setup.output(&port, Shape { scalar_type, len: column.len });
        setup.unit(output, &column.unit);
        outputs.push(output);
        wanted.push(Column { scalar_type, ..column.clone() });
    }
    let rows = table.rows(&wanted).map_err(about_file)?.into();
    table.warnings().iter().for_each(|warning| setup.warn(about_file(warning.clone())));
    let at_end = [AtEnd::Stop, AtEnd::Repeat, AtEnd::Hold, AtEnd::Invalid]
        [parameters.integer("at_end") as usize];
    setup.simulated();
    setup.links.finishes = at_end == AtEnd::Stop;
    Ok(Replay { rows, outputs, at_end, row: 0 })
}

/// Sets a signal from a column of its type and size.
pub fn supply(rows: &Rows, row: usize, column: usize, output: Output, signals: &mut Signals) {
    let Some(words) = rows.bits(row, column) else { return signals.invalidate(output) };
    for (index, bits) in words.iter().enumerate() {
        signals
            .set_value(output.element(index), Value::from_bits(output.shape().scalar_type, *bits));
    }
}

impl DevicePlan for Replay {
    fn open(&self, _: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        Ok(Box::new(self.clone()))
    }
}

impl Device for Replay {
    fn read(&mut self, cycle: &Cycle, signals: &mut Signals) {
        let last = self.rows.len() - 1;
        let row = match self.at_end {
            AtEnd::Repeat => self.row % self.rows.len(),
            AtEnd::Stop | AtEnd::Hold => self.row.min(last),
            AtEnd::Invalid => self.row,
        };
        for (column, output) in self.outputs.iter().enumerate() {
            supply(&self.rows, row, column, *output, signals);
        }
        if self.at_end == AtEnd::Stop && row == last && cycle.mode() != Mode::Stopping {
            cycle.finish();
        }
        self.row += 1;
    }
}
