use super::common;
use crate::{Block, BlockType, Cycle, Input, Output, Parameter, Port, Schema, Shape, Signals};

pub fn block_type() -> BlockType {
    let schema =
        Schema::new("integrator", "A plant whose output changes at the rate of its input.")
            .details("Exact for an input that is held over each cycle. It may close a loop.")
            .input(Port::new("input", "The rate. While that is invalid, the plant rests.").late())
            .input(
                Port::new("reset", "While true, it stays at `initial`.").flag().optional().late(),
            )
            .parameter(Parameter::number("gain", "Per second.").default(1).tunable())
            .parameter(
                Parameter::number("initial", "The output at the start.").default(0).tunable(),
            )
            .parameter(common::unlimited("Where it stops."))
            .output("", "The integral.")
            .example("level: { type: integrator, input: 0.2, limits: [0, 1] }");
    BlockType::new(
        schema,
        |parameters| {
            let (low, high) = parameters.limits("limits");
            let gain = parameters.number("gain") * parameters.period();
            Ok(Settings { gain, initial: parameters.number("initial").clamp(low, high), low, high })
        },
        |setup, settings: &Settings| {
            let (input, reset) = (setup.input("input"), setup.optional_input("reset"));
            let output = setup.output("", Shape::NUMBER);
            Ok(Integrator { input, reset, output, state: settings.initial })
        },
    )
}

struct Integrator {
    input: Input,
    reset: Option<Input>,
    output: Output,
    state: f64,
}

struct Settings {
    gain: f64,
    initial: f64,
    low: f64,
    high: f64,
}

impl Block for Integrator {
    type Tuning = Settings;

    fn step(&mut self, settings: &Settings, _: &Cycle, signals: &mut Signals) {
        self.state = self.state.clamp(settings.low, settings.high);
        signals.set(self.output, self.state);
    }

    fn update(&mut self, settings: &Settings, _: &Cycle, signals: &Signals) {
        if common::is_set(self.reset, signals) {
            self.state = settings.initial;
        } else if let Some(input) = signals.get(self.input) {
            self.state += settings.gain * input;
        }
    }

    fn reset(&mut self, settings: &Settings, _: &Cycle, signals: &Signals) {
        self.state = signals.get(self.output.as_input()).unwrap_or(settings.initial);
    }
}
