use crate::{Block, BlockType, Cycle, Input, Output, Port, Schema, Signals};

pub fn block_type() -> BlockType {
    let schema = Schema::new("copy", "Gives a signal another name, or makes an array of several.")
        .input(Port::new("input", "A signal, or a list of them.").arrays())
        .output("", "The same values, of the same type.")
        .example("pair: { type: copy, input: [1, 2] }");
    BlockType::new(
        schema,
        |_| Ok(()),
        |setup, ()| {
            let input = setup.input("input");
            Ok(Copier { input, output: setup.output("", input.shape()) })
        },
    )
}

struct Copier {
    input: Input,
    output: Output,
}

impl Block for Copier {
    type Tuning = ();

    fn step(&mut self, (): &(), _: &Cycle, signals: &mut Signals) {
        signals.copy(self.input, self.output);
    }
}
