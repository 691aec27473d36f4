use crate::{Block, BlockType, Cycle, Input, Output, Parameter, Port, Schema, Shape, Signals};

pub fn block_type() -> BlockType {
    let numbers = |key, doc, default: i32| Parameter::numbers(key, doc).default(default).tunable();
    let schema = Schema::new("gain", "Multiplies by a factor and adds an offset.")
        .input(Port::new("input", "The signal to scale.").arrays())
        .parameter(numbers("gain", "The factor, or one for each element.", 1))
        .parameter(numbers("offset", "Added after the factor; or one for each element.", 0))
        .output("", "`gain` × `input` + `offset`, for each element.")
        .example("volts: { type: gain, input: 512, gain: 0.005, offset: -10 }");
    BlockType::new(
        schema,
        |parameters| {
            Ok(match [parameters.numbers("gain"), parameters.numbers("offset")] {
                [&[gain], &[offset]] => Lines::One { gain, offset },
                lists => Lines::Each(Box::new(lists.map(Box::from))),
            })
        },
        |setup, _| {
            let (input, parameters) = (setup.input("input"), setup.parameters());
            let [gains, offsets] =
                ["gain", "offset"].map(|key| (key, parameters.numbers(key).len()));
            let len = setup.common_len([("input", input.len()), gains, offsets]);
            Ok(Gain { input, output: setup.output("", Shape::numbers(len)) })
        },
    )
}

struct Gain {
    input: Input,
    output: Output,
}

enum Lines {
    /// The usual case, without a pointer to follow.
    One { gain: f64, offset: f64 },
    /// The gains and the offsets.
    Each(Box<[Box<[f64]>; 2]>),
}

impl Block for Gain {
    type Tuning = Lines;

    fn step(&mut self, lines: &Lines, _: &Cycle, signals: &mut Signals) {
        match lines {
            Lines::One { gain, offset } => {
                signals.map(self.input, self.output, |_, x| gain * x + offset)
            }
            Lines::Each(lists) => signals.map(self.input, self.output, |index, x| {
                let [gain, offset] = lists.each_ref().map(|list| list[index.min(list.len() - 1)]);
                gain * x + offset
            }),
        }
    }
}
