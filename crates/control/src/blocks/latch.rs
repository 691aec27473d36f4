use super::common::is_set;
use crate::{Block, BlockType, Cycle, Input, Output, Parameter, Port, Schema, Shape, Signals};

pub fn block_type() -> BlockType {
    let priority = Parameter::choice("priority", "Which wins if both are true.", &["set", "reset"]);
    let reset = "Makes it false. Left out, acknowledging the loop's fault does.";
    let schema = Schema::new("latch", "Remembers that something has happened.")
        .details("It keeps its value while the loop is armed or changes its state.")
        .input(
            Port::new("set", "Makes it true. While this is invalid, so is a false latch.").flag(),
        )
        .input(Port::new("reset", reset).flag().optional())
        .input(Port::new("input", "A value to keep from the moment when it is set.").optional())
        .parameter(priority.default("set"))
        .output("", "Whether it is set.")
        .output("value", "With `input`: follows it until the latch is set, and then stays.")
        .example("tripped: { type: latch, set: true, reset: false }");
    BlockType::new(
        schema,
        |parameters| Ok(parameters.choice("priority") == "set"),
        |setup, _| {
            let (set, reset) = (setup.input("set"), setup.optional_input("reset"));
            let output = setup.output("", Shape::FLAG);
            let sampled = setup.optional_input("input");
            let sampled = sampled.map(|input| (input, setup.output("value", input.shape())));
            Ok(Latch { set, reset, output, sampled, on: false, kept: f64::NAN })
        },
    )
}

struct Latch {
    set: Input,
    reset: Option<Input>,
    output: Output,
    sampled: Option<(Input, Output)>,
    on: bool,
    kept: f64,
}

impl Block for Latch {
    /// Whether `set` wins.
    type Tuning = bool;

    fn step(&mut self, set_wins: &bool, cycle: &Cycle, signals: &mut Signals) {
        let set = signals.flag(self.set);
        let reset = is_set(self.reset, signals) || self.reset.is_none() && cycle.acknowledged();
        let was_on = self.on;
        self.on = if reset { set == Some(true) && *set_wins } else { was_on || set == Some(true) };
        match set.is_some() || self.on {
            true => signals.set_flag(self.output, self.on),
            false => signals.invalidate(self.output),
        }
        if let Some((input, value)) = self.sampled {
            if !(was_on && self.on) {
                self.kept = signals.number(input);
            }
            signals.set(value, self.kept);
        }
    }
}
