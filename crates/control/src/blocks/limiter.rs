use crate::{Block, BlockType, Cycle, Input, Output, Parameter, Port, Schema, Shape, Signals};

pub fn block_type() -> BlockType {
    let schema = Schema::new("limiter", "Keeps a signal between two values.")
        .input(Port::new("input", "The signal to limit.").arrays())
        .parameter(Parameter::limits("limits", "The lowest and the highest output.").tunable())
        .output("", "The limited signal.")
        .output("limited", "Whether any element is outside the limits.")
        .example("bounded: { type: limiter, input: 12, limits: [-10, 10] }");
    BlockType::new(
        schema,
        |parameters| Ok(parameters.limits("limits")),
        |setup, _| {
            let input = setup.input("input");
            let output = setup.output("", Shape::numbers(input.len()));
            Ok(Limiter { input, output, limited: setup.output("limited", Shape::FLAG) })
        },
    )
}

struct Limiter {
    input: Input,
    output: Output,
    limited: Output,
}

impl Block for Limiter {
    type Tuning = (f64, f64);

    fn step(&mut self, &(low, high): &(f64, f64), _: &Cycle, signals: &mut Signals) {
        let mut limited = false;
        signals.map(self.input, self.output, |_, input| {
            limited |= input < low || input > high;
            input.clamp(low, high)
        });
        signals.set_flag(self.limited, limited);
    }
}
