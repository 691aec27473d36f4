use crate::{Block, BlockType, Cycle, Input, Output, Parameter, Port, Schema, Shape, Signals};

pub fn block_type() -> BlockType {
    let schema = Schema::new("gain", "Multiplies by a factor and adds an offset.")
        .input(Port::new("input", "The signal to scale.").arrays())
        .parameter(Parameter::number("gain", "The factor.").default(1).tunable())
        .parameter(Parameter::number("offset", "Added after the factor.").default(0).tunable())
        .output("", "`gain` × `input` + `offset`, for each element.")
        .example("volts: { type: gain, input: 512, gain: 0.005, offset: -10 }");
    BlockType::new(
        schema,
        |parameters| {
            Ok(Line { gain: parameters.number("gain"), offset: parameters.number("offset") })
        },
        |setup, _| {
            let input = setup.input("input");
            Ok(Gain { input, output: setup.output("", Shape::numbers(input.len())) })
        },
    )
}

struct Gain {
    input: Input,
    output: Output,
}

struct Line {
    gain: f64,
    offset: f64,
}

impl Block for Gain {
    type Tuning = Line;

    fn step(&mut self, line: &Line, _: &Cycle, signals: &mut Signals) {
        signals.map(self.input, self.output, |_, x| line.gain * x + line.offset);
    }
}
