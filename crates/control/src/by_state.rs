//! The block that joins the states' signals into one.

use crate::assembly::position_of;
use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Port, Problem, ScalarType, Schema, Setup,
    Shape, Signals, Wire,
};

pub const NAME: &str = "by-state";

pub fn block_type(states: Vec<String>) -> BlockType {
    let schema = Schema::new(NAME, "Passes on the signal that belongs to the loop's present state.")
        .details(
            "When a state is entered, the block that now feeds this one goes on from this one's \
             last output if it can, as a `pid` does. For any other, `blend` fades the difference out.",
        )
        .input(Port::new("inputs", "A signal for each state: `{ idle: 0, run: pid }`.").named().arrays())
        .parameter(Parameter::time("blend", "How long a jump takes to fade.").default(0).tunable())
        .output("", "The present state's signal.");
    BlockType::new(
        schema,
        |parameters| Ok(parameters.period() / parameters.number("blend")),
        move |setup, _| build(setup, &states),
    )
}

struct ByState {
    state: Input,
    inputs: Vec<Input>,
    output: Output,
    previous: Option<usize>,
    jumps: Vec<f64>,
    /// The share of the jumps that has not faded yet.
    left: f64,
}

fn build(setup: &mut Setup<'_>, states: &[String]) -> Result<ByState, Problem> {
    let wires = setup.wires("inputs");
    let mut inputs = vec![None; states.len()];
    for wire in &wires {
        let state =
            position_of(wire.name(), &wire.place, "state", states.iter().map(String::as_str))?;
        inputs[state] = Some(wire.input());
    }
    if let Some((state, _)) = states.iter().zip(&inputs).find(|(_, input)| input.is_none()) {
        let cause = format!("there is no signal for the state `{state}`");
        return Err(Problem::new(cause, format!("add one, such as `{state}: 0`")).at("inputs"));
    }
    let len = setup.common_len(wires.iter().map(|wire| ("inputs", wire.input().len())));
    Ok(ByState {
        state: setup.signal("loop.state", "inputs", 0),
        inputs: inputs.into_iter().flatten().collect(),
        output: setup.output("", Shape { scalar_type: common_type(&wires), len }),
        previous: None,
        jumps: vec![0.0; len],
        left: 0.0,
    })
}

/// That of the signals, if they agree and it holds every constant. Otherwise `f64`.
fn common_type(wires: &[Wire]) -> ScalarType {
    let mut types = wires.iter().filter(|wire| !wire.literal).map(|wire| wire.input().scalar_type);
    let first = types.next().or(wires.first().map(|wire| wire.input().scalar_type));
    let holds_constants = |scalar_type: &ScalarType| {
        let Some(range) = scalar_type.integer_range() else { return true };
        let mut constants = wires.iter().flat_map(|wire| &wire.constants);
        constants.all(|number| number.fract() == 0.0 && range.contains(&(*number as i128)))
    };
    let shared = first.filter(|first| types.all(|other| other == *first));
    shared.filter(holds_constants).unwrap_or(ScalarType::F64)
}

impl Block for ByState {
    /// The share of a jump that fades in one cycle.
    type Tuning = f64;

    fn step(&mut self, fade: &f64, _: &Cycle, signals: &mut Signals) {
        let state = signals.number(self.state) as usize;
        let input = self.inputs[state];
        if self.previous.replace(state).is_some_and(|previous| previous != state) && *fade < 1.0 {
            for (index, jump) in self.jumps.iter_mut().enumerate() {
                let last = signals.get(self.output.element(index).as_input());
                *jump = last
                    .zip(signals.get(input.element(index)))
                    .map_or(0.0, |(last, now)| last - now);
            }
            self.left = 1.0;
        }
        if self.left > 0.0 {
            signals.map(input, self.output, |index, now| now + self.jumps[index] * self.left);
            self.left -= fade;
        } else {
            signals.copy(input, self.output);
        }
    }
}
