use super::design::section::flushed;
use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Parameters, Port, Problem, Schema, Setup,
    Shape, Signals,
};

pub fn block_type() -> BlockType {
    let schema = Schema::new("first-order", "A plant with one time constant.")
        .details("Exact for an input that is held over each cycle. It may close a loop.")
        .input(Port::new("input", "What drives it. While that is invalid, the plant rests.").late())
        .parameter(Parameter::time("time_constant", "To 63 % of a step.").positive().tunable())
        .parameter(Parameter::number("gain", "Output over input, at rest.").default(1).tunable())
        .parameter(Parameter::number("initial", "The output at the start.").default(0))
        .output("", "The plant's response.")
        .example("motor: { type: first-order, input: 1, time_constant: 50ms }");
    BlockType::new(schema, prepare, build)
}

struct FirstOrder {
    input: Input,
    output: Output,
    initial: f64,
    state: f64,
}

struct Lag {
    gain: f64,
    /// The share of the remaining distance that one cycle covers.
    share: f64,
}

fn prepare(parameters: &Parameters) -> Result<Lag, Problem> {
    let share = -(-parameters.period() / parameters.number("time_constant")).exp_m1();
    Ok(Lag { gain: parameters.number("gain"), share })
}

fn build(setup: &mut Setup<'_>, _: &Lag) -> Result<FirstOrder, Problem> {
    let (input, output) = (setup.input("input"), setup.output("", Shape::NUMBER));
    let initial = setup.parameters().number("initial");
    Ok(FirstOrder { input, output, initial, state: initial })
}

impl Block for FirstOrder {
    type Tuning = Lag;

    fn step(&mut self, _: &Lag, _: &Cycle, signals: &mut Signals) {
        signals.set(self.output, self.state);
    }

    fn update(&mut self, lag: &Lag, _: &Cycle, signals: &Signals) {
        if let Some(input) = signals.get(self.input) {
            self.state = flushed(self.state + lag.share * (lag.gain * input - self.state));
        }
    }

    fn reset(&mut self, _: &Lag, _: &Cycle, signals: &Signals) {
        self.state = signals.get(self.output.as_input()).unwrap_or(self.initial);
    }
}
