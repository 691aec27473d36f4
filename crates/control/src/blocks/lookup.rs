use super::table::Table;
use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Parameters, Port, Problem, Schema, Shape,
    Signals,
};

pub fn block_type() -> BlockType {
    let outside = ["hold", "extrapolate", "invalid"];
    let schema = Schema::new("lookup", "Maps a signal through a table.")
        .input(Port::new("input", "What to look up.").arrays())
        .parameter(Parameter::numbers("x", "Inputs, rising. Two alike make a step.").tunable())
        .parameter(Parameter::numbers("y", "The output for each.").tunable())
        .parameter(Table::interpolation())
        .parameter(Parameter::choice("outside", "Beyond the ends.", &outside).default("hold"))
        .output("", "The table's value, for each element.")
        .example("celsius: { type: lookup, input: 110, x: [100, 119.4, 138.5], y: [0, 50, 100] }");
    BlockType::new(schema, prepare, |setup, _| {
        let input = setup.input("input");
        Ok(Lookup { input, output: setup.output("", Shape::numbers(input.len())) })
    })
}

struct Lookup {
    input: Input,
    output: Output,
}

enum Outside {
    Hold,
    Extrapolate,
    Invalid,
}

fn prepare(parameters: &Parameters) -> Result<(Table, Outside), Problem> {
    let outside = match parameters.choice("outside") {
        "extrapolate" => Outside::Extrapolate,
        "invalid" => Outside::Invalid,
        _ => Outside::Hold,
    };
    Ok((Table::read(parameters, "x", "y")?, outside))
}

impl Block for Lookup {
    type Tuning = (Table, Outside);

    fn step(&mut self, (table, outside): &Self::Tuning, _: &Cycle, signals: &mut Signals) {
        let (first, last) = table.span();
        signals.map(self.input, self.output, |_, x| match outside {
            Outside::Hold => table.at(x.clamp(first, last)),
            Outside::Invalid if x < first || x > last => f64::NAN,
            Outside::Invalid | Outside::Extrapolate => table.at(x),
        });
    }
}
