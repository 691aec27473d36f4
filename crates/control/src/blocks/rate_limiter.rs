use crate::{Block, BlockType, Cycle, Input, Output, Parameter, Port, Schema, Shape, Signals};

pub fn block_type() -> BlockType {
    let fall = Parameter::number("fall", "The fastest fall per second, if it is not `rate`.");
    let initial = Parameter::number("initial", "Where it starts. Left out, at the first input.");
    let schema = Schema::new("rate-limiter", "Follows a signal no faster than a given rate.")
        .input(Port::new("input", "The signal to follow.").arrays())
        .parameter(Parameter::number("rate", "The fastest change per second.").positive().tunable())
        .parameter(fall.positive().optional().tunable())
        .parameter(initial.optional())
        .output("", "The signal, slowed down.")
        .example("gentle: { type: rate-limiter, input: 100, rate: 20, initial: 0 }");
    BlockType::new(
        schema,
        |parameters| {
            let (rate, period) = (parameters.number("rate"), parameters.period());
            let fall = parameters.optional_number("fall").unwrap_or(rate);
            Ok(Steps { up: rate * period, down: fall * period })
        },
        |setup, _| {
            let (input, initial) =
                (setup.input("input"), setup.parameters().optional_number("initial"));
            let output = setup.output("", Shape::numbers(input.len()));
            Ok(RateLimiter { input, output, initial, last: vec![initial; input.len()].into() })
        },
    )
}

struct RateLimiter {
    input: Input,
    output: Output,
    initial: Option<f64>,
    last: Box<[Option<f64>]>,
}

/// The largest in one cycle.
struct Steps {
    up: f64,
    down: f64,
}

impl Block for RateLimiter {
    type Tuning = Steps;

    fn step(&mut self, steps: &Steps, _: &Cycle, signals: &mut Signals) {
        signals.map(self.input, self.output, |index, input| {
            if input.is_nan() {
                return input;
            }
            let last = self.last[index].unwrap_or(input);
            *self.last[index].insert(input.clamp(last - steps.down, last + steps.up))
        });
    }

    fn reset(&mut self, _: &Steps, _: &Cycle, signals: &Signals) {
        for (index, last) in self.last.iter_mut().enumerate() {
            *last = signals.get(self.output.element(index).as_input()).or(self.initial);
        }
    }
}
