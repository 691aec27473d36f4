use crate::{Block, BlockType, Cycle, Output, Parameter, Schema, Shape, Signals};

pub fn block_type() -> BlockType {
    let schema = Schema::new("constant", "A value that changes only when it is written to.")
        .parameter(Parameter::numbers("value", "A number, or a list for an array.").tunable())
        .parameter(Parameter::scalar_type("as", "The type of the output.").default("f64"))
        .output("", "The value.")
        .example("target: { type: constant, value: 1.5 }");
    BlockType::new::<Constant>(
        schema,
        |parameters| Ok(parameters.numbers("value").into()),
        |setup, values| {
            let scalar_type = setup.parameters().scalar_type("as");
            Ok(Constant { output: setup.output("", Shape { scalar_type, len: values.len() }) })
        },
    )
}

struct Constant {
    output: Output,
}

impl Block for Constant {
    type Tuning = Box<[f64]>;

    fn step(&mut self, values: &Self::Tuning, _: &Cycle, signals: &mut Signals) {
        for (index, value) in values.iter().enumerate() {
            signals.set(self.output.element(index), *value);
        }
    }
}
