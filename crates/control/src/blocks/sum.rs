use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Port, Problem, Schema, Setup, Shape, Signals,
};

pub fn block_type() -> BlockType {
    let weights = Parameter::numbers("weights", "A factor for each input: `[1, -1]` subtracts.");
    let schema = Schema::new("sum", "Adds signals.")
        .input(Port::new("inputs", "The terms. A scalar is added to each element.").list().arrays())
        .parameter(weights.default(1).tunable())
        .output("", "The weighted sum, for each element.")
        .example("error: { type: sum, inputs: [5, 4.5], weights: [1, -1] }");
    BlockType::new(
        schema,
        |parameters| Ok(parameters.numbers("weights").to_vec()),
        |setup, weights: &Vec<f64>| build(setup, weights),
    )
}

struct Sum {
    inputs: Box<[Input]>,
    output: Output,
}

fn build(setup: &mut Setup<'_>, weights: &[f64]) -> Result<Sum, Problem> {
    let inputs = setup.inputs("inputs");
    if weights.len() != 1 && weights.len() != inputs.len() {
        let cause = format!("there are {} weights for {} inputs", weights.len(), inputs.len());
        return Err(Problem::new(cause, "give one for each input").at("weights"));
    }
    let len = setup.common_len(inputs.iter().map(|input| ("inputs", input.len())));
    Ok(Sum { inputs: inputs.into(), output: setup.output("", Shape::numbers(len)) })
}

impl Block for Sum {
    type Tuning = Vec<f64>;

    fn step(&mut self, weights: &Vec<f64>, _: &Cycle, signals: &mut Signals) {
        for index in 0..self.output.len() {
            let terms = self.inputs.iter().zip(weights.iter().cycle());
            let sum = terms.map(|(input, weight)| weight * signals.number(input.element(index)));
            signals.set(self.output.element(index), sum.sum());
        }
    }
}
