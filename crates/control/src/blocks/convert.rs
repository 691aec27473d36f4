use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Parameters, Port, Problem, Schema, Setup,
    Shape, Signals, Value,
};

pub fn block_type() -> BlockType {
    let rounding = ["nearest", "toward-zero", "down", "up"];
    let overflow = ["saturate", "wrap", "invalid"];
    let schema = Schema::new("convert", "Scales a signal and changes its type.")
        .details("Without `gain` and `offset`, 64-bit integers keep every bit.")
        .input(Port::new("input", "The signal to convert.").arrays())
        .parameter(Parameter::scalar_type("as", "The type of the output."))
        .parameter(Parameter::number("gain", "The factor.").default(1).tunable())
        .parameter(Parameter::number("offset", "Added after the factor.").default(0).tunable())
        .parameter(Parameter::choice("rounding", "To an integer.", &rounding).default("nearest"))
        .parameter(
            Parameter::choice("overflow", "If an integer does not fit.", &overflow)
                .default("saturate"),
        )
        .output("", "`gain` × `input` + `offset`, for each element.")
        .example("code: { type: convert, input: 2.5, gain: 3276.7, as: i16 }");
    BlockType::new(schema, prepare, build)
}

struct Convert {
    input: Input,
    output: Output,
}

struct Rule {
    gain: f64,
    offset: f64,
    round: fn(f64) -> f64,
    overflow: Overflow,
}

enum Overflow {
    Saturate,
    Wrap,
    Invalid,
}

fn prepare(parameters: &Parameters) -> Result<Rule, Problem> {
    let round = match parameters.choice("rounding") {
        "toward-zero" => f64::trunc,
        "down" => f64::floor,
        "up" => f64::ceil,
        _ => f64::round,
    };
    let overflow = match parameters.choice("overflow") {
        "wrap" => Overflow::Wrap,
        "invalid" => Overflow::Invalid,
        _ => Overflow::Saturate,
    };
    let (gain, offset) = (parameters.number("gain"), parameters.number("offset"));
    Ok(Rule { gain, offset, round, overflow })
}

fn build(setup: &mut Setup<'_>, _: &Rule) -> Result<Convert, Problem> {
    let (input, scalar_type) = (setup.input("input"), setup.parameters().scalar_type("as"));
    Ok(Convert { input, output: setup.output("", Shape { scalar_type, len: input.len() }) })
}

impl Convert {
    fn converted(&self, rule: &Rule, value: Value) -> Option<Value> {
        let to = self.output.shape().scalar_type;
        let scaled = Some(rule.gain * value.as_f64() + rule.offset).filter(|x| x.is_finite())?;
        let Some(range) = to.integer_range().filter(|_| to.bits() > 1) else {
            return Some(Value::F64(scaled));
        };
        let exact = value.as_integer().filter(|_| rule.gain == 1.0 && rule.offset == 0.0);
        let whole = exact.unwrap_or_else(|| (rule.round)(scaled) as i128);
        let fitting = match rule.overflow {
            Overflow::Saturate => whole.clamp(*range.start(), *range.end()),
            Overflow::Wrap => whole,
            Overflow::Invalid => range.contains(&whole).then_some(whole)?,
        };
        Some(Value::from_bits(to, fitting as u64))
    }
}

impl Block for Convert {
    type Tuning = Rule;

    fn step(&mut self, rule: &Rule, _: &Cycle, signals: &mut Signals) {
        for index in 0..self.output.len() {
            let value = signals.value(self.input.element(index));
            match value.and_then(|value| self.converted(rule, value)) {
                Some(value) => signals.set_value(self.output.element(index), value),
                None => signals.invalidate(self.output.element(index)),
            }
        }
    }
}
