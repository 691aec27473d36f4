use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Port, Problem, ScalarType, Schema, Setup,
    Shape, Signals,
};

pub fn block_type() -> BlockType {
    let select = "The number of an input, from 0; false is 0. Left out, the first that is valid.";
    let fade = Parameter::time("fade", "The jump at a switch is spread over this time.");
    let schema = Schema::new("selector", "Passes on one of several signals.")
        .details("The output is invalid if there is no such input, or the chosen one is invalid.")
        .input(Port::new("inputs", "The signals to choose from.").list().arrays())
        .input(Port::new("select", select).optional())
        .parameter(fade.default(0).tunable())
        .output("", "The chosen signal, of the inputs' type if they have the same.")
        .example("speed: { type: selector, inputs: [0, 50, 100], select: 1, fade: 200ms }");
    BlockType::new(
        schema,
        |parameters| Ok((parameters.period() / parameters.number("fade")).min(1.0)),
        |setup, _| build(setup),
    )
}

struct Selector {
    inputs: Box<[Input]>,
    select: Option<Input>,
    output: Output,
    chosen: Option<usize>,
    /// For each element, the jump at the last switch.
    jumps: Box<[f64]>,
    /// The share of the jump that is still held back.
    remaining: f64,
}

fn build(setup: &mut Setup<'_>) -> Result<Selector, Problem> {
    let inputs = setup.inputs("inputs");
    let len = setup.common_len(inputs.iter().map(|input| ("inputs", input.len())));
    let mut types = inputs.iter().map(|input| input.shape().scalar_type);
    let first = types.next().filter(|first| types.all(|other| other == *first));
    let output = setup.output("", Shape { scalar_type: first.unwrap_or(ScalarType::F64), len });
    let (select, jumps) = (setup.optional_input("select"), vec![0.0; len].into());
    Ok(Selector { inputs: inputs.into(), select, output, chosen: None, jumps, remaining: 0.0 })
}

impl Selector {
    fn choice(&self, signals: &Signals) -> Option<usize> {
        let Some(select) = self.select else {
            return self.inputs.iter().position(|input| signals.is_valid(*input));
        };
        let number = signals.get(select)?;
        let exists = number.fract() == 0.0 && (0.0..self.inputs.len() as f64).contains(&number);
        exists.then_some(number as usize)
    }
}

impl Block for Selector {
    /// The share of a jump that one cycle lets through.
    type Tuning = f64;

    fn step(&mut self, share: &f64, _: &Cycle, signals: &mut Signals) {
        let Some(choice) = self.choice(signals) else {
            return signals.invalidate(self.output);
        };
        let input = self.inputs[choice];
        if self.chosen.replace(choice) != Some(choice) {
            self.remaining = 1.0;
            for (index, jump) in self.jumps.iter_mut().enumerate() {
                let before = signals.number(self.output.element(index).as_input());
                let difference = signals.number(input.element(index)) - before;
                *jump = if difference.is_finite() { difference } else { 0.0 };
            }
        }
        self.remaining = (self.remaining - share).max(0.0);
        if self.remaining == 0.0 {
            return signals.copy(input, self.output);
        }
        signals.map(input, self.output, |index, value| value - self.remaining * self.jumps[index]);
    }

    fn reset(&mut self, _: &f64, _: &Cycle, _: &Signals) {
        self.chosen = None;
    }
}
