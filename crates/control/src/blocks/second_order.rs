use std::f64::consts::TAU;

use super::design::matrix::{Matrix, zero_order_hold};
use super::design::section::flushed;
use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Parameters, Port, Problem, Schema, Setup,
    Shape, Signals,
};

pub fn block_type() -> BlockType {
    let damping = Parameter::number("damping", "The damping ratio. From 1 on, nothing overshoots.");
    let schema = Schema::new("second-order", "A plant with a mass, a spring and a damper.")
        .details(
            "gain·ω² / (s² + 2·damping·ω·s + ω²), exact for an input that is held over each \
             cycle. It may close a loop.",
        )
        .input(Port::new("input", "What drives it. While that is invalid, the plant rests.").late())
        .parameter(Parameter::frequency("frequency", "Without damping.").positive().tunable())
        .parameter(damping.range(0.0, 1e6).tunable())
        .parameter(Parameter::number("gain", "Output over input, at rest.").default(1).tunable())
        .parameter(Parameter::number("initial", "The output at the start.").default(0))
        .output("", "The plant's response.")
        .output("rate", "Its change per second.")
        .example("stage: { type: second-order, input: 1, frequency: 12Hz, damping: 0.3 }");
    BlockType::new(schema, prepare, build)
}

struct SecondOrder {
    input: Input,
    output: Output,
    rate_output: Output,
    initial: f64,
    value: f64,
    rate: f64,
}

struct Motion {
    gain: f64,
    /// Takes the distance from rest, and the rate, one cycle on.
    transition: Matrix,
}

fn prepare(parameters: &Parameters) -> Result<Motion, Problem> {
    let omega = TAU * parameters.number("frequency");
    let rows = [[0.0, 1.0], [-omega * omega, -2.0 * parameters.number("damping") * omega]];
    let (a, no_input) =
        (Matrix::from_fn(2, 2, |i, j| rows[i][j]), Matrix::from_fn(2, 0, |_, _| 0.0));
    let (transition, _) = zero_order_hold(&a, &no_input, parameters.period());
    if !transition.is_finite() {
        return Err(
            Problem::new("`frequency` is too high to work with", "lower it").at("frequency")
        );
    }
    Ok(Motion { gain: parameters.number("gain"), transition })
}

fn build(setup: &mut Setup<'_>, _: &Motion) -> Result<SecondOrder, Problem> {
    let (input, initial) = (setup.input("input"), setup.parameters().number("initial"));
    let [output, rate_output] = ["", "rate"].map(|name| setup.output(name, Shape::NUMBER));
    Ok(SecondOrder { input, output, rate_output, initial, value: initial, rate: 0.0 })
}

impl Block for SecondOrder {
    type Tuning = Motion;

    fn step(&mut self, _: &Motion, _: &Cycle, signals: &mut Signals) {
        signals.set(self.output, self.value);
        signals.set(self.rate_output, self.rate);
    }

    fn update(&mut self, motion: &Motion, _: &Cycle, signals: &Signals) {
        let Some(input) = signals.get(self.input) else { return };
        let (rest, transition) = (motion.gain * input, &motion.transition);
        let [distance, rate] = [0, 1].map(|row| {
            flushed(transition[(row, 0)] * (self.value - rest) + transition[(row, 1)] * self.rate)
        });
        (self.value, self.rate) = (rest + distance, rate);
    }

    fn reset(&mut self, _: &Motion, _: &Cycle, signals: &Signals) {
        self.value = signals.get(self.output.as_input()).unwrap_or(self.initial);
        self.rate = signals.get(self.rate_output.as_input()).unwrap_or(0.0);
    }
}
