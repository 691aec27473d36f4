use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Parameters, Port, Problem, ScalarType,
    Schema, Setup, Shape, Signals,
};

pub fn block_type() -> BlockType {
    let bound = |key, doc| Parameter::number(key, doc).optional().tunable();
    let time = |key, doc| Parameter::time(key, doc).default(0).tunable();
    let hysteresis = Parameter::number("hysteresis", "How far the input must come back.");
    let schema = Schema::new("comparator", "Tells whether a signal has passed a threshold.")
        .details("With both `above` and `below`, it is true outside the range between them.")
        .input(Port::new("input", "The signal to watch.").arrays())
        .input(Port::new("reference", "Subtracted from the input first.").arrays().optional())
        .parameter(bound("above", "It becomes true above this."))
        .parameter(bound("below", "It becomes true below this."))
        .parameter(hysteresis.range(0.0, f64::INFINITY).default(0).tunable())
        .parameter(time("on_delay", "How long the input must stay there first."))
        .parameter(time("off_delay", "How long it must have been back."))
        .output("", "A `bool` for each element.")
        .example("hot: { type: comparator, input: 85, above: 80, hysteresis: 5, on_delay: 100ms }");
    BlockType::new(schema, prepare, build)
}

struct Thresholds {
    above: f64,
    below: f64,
    hysteresis: f64,
    on_cycles: u64,
    off_cycles: u64,
}

struct Comparator {
    input: Input,
    reference: Option<Input>,
    output: Output,
    elements: Box<[Element]>,
}

#[derive(Clone, Default)]
struct Element {
    on: bool,
    /// For how many cycles the input has spoken against `on`.
    contrary: u64,
}

fn prepare(parameters: &Parameters) -> Result<Thresholds, Problem> {
    if !parameters.has("above") && !parameters.has("below") {
        return Err(Problem::new("it has no threshold", "add `above` or `below`"));
    }
    let cycles = |key| (parameters.number(key) / parameters.period()).round() as u64;
    let above = parameters.optional_number("above").unwrap_or(f64::INFINITY);
    let below = parameters.optional_number("below").unwrap_or(f64::NEG_INFINITY);
    let hysteresis = parameters.number("hysteresis");
    if below + hysteresis > above - hysteresis {
        let fix = "put `below` under `above`, by at least twice the hysteresis";
        return Err(Problem::new("it could never become false again", fix).at("below"));
    }
    let (on_cycles, off_cycles) = (cycles("on_delay"), cycles("off_delay"));
    Ok(Thresholds { above, below, hysteresis, on_cycles, off_cycles })
}

fn build(setup: &mut Setup<'_>, _: &Thresholds) -> Result<Comparator, Problem> {
    let (input, reference) = (setup.input("input"), setup.optional_input("reference"));
    let len =
        setup.common_len([("input", input.len()), ("reference", reference.map_or(1, Input::len))]);
    let output = setup.output("", Shape { scalar_type: ScalarType::Bool, len });
    Ok(Comparator { input, reference, output, elements: vec![Element::default(); len].into() })
}

impl Block for Comparator {
    type Tuning = Thresholds;

    fn step(&mut self, limits: &Thresholds, _: &Cycle, signals: &mut Signals) {
        for (index, Element { on, contrary }) in self.elements.iter_mut().enumerate() {
            let read = |input: Input| signals.number(input.element(index));
            let value = read(self.input) - self.reference.map_or(0.0, read);
            if value.is_nan() {
                signals.invalidate(self.output.element(index));
                continue;
            }
            let (margin, patience) =
                if *on { (limits.hysteresis, limits.off_cycles) } else { (0.0, limits.on_cycles) };
            let beyond = value > limits.above - margin || value < limits.below + margin;
            *contrary = if beyond == *on { 0 } else { *contrary + 1 };
            if *contrary > patience {
                (*on, *contrary) = (beyond, 0);
            }
            signals.set_flag(self.output.element(index), *on);
        }
    }

    fn reset(&mut self, _: &Thresholds, _: &Cycle, signals: &Signals) {
        for (index, element) in self.elements.iter_mut().enumerate() {
            let on = signals.flag(self.output.element(index).as_input()) == Some(true);
            *element = Element { on, contrary: 0 };
        }
    }
}
