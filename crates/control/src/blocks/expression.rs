use crate::expression::{Expression, Operand};
use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Problem, ScalarType, Schema, Setup, Shape,
    Signals,
};

const DETAILS: &str = "\
It names signals as `motor`, `adc.2` or `adc[2]`, and in quotes if the name holds a `-`. With arrays \
it is worked out for each element. Numbers may be written as `0x1F`, `50ms` or `2kHz`, and `pi`, \
`true` and `false` are known.

| | From the tightest to the loosest |
|---|---|
| Arithmetic | `^` (power), `-x`, `*` `/` `%` (never negative), `+` `-` |
| Bits | `<<` `>>`, `&`, `\\|` |
| Comparisons | `<` `<=` `>` `>=` `==` `!=` |
| Logic | `not`, `and` or `&&`, `or` or `\\|\\|`, `test ? yes : no`. `!x` binds like `-x` |
| Functions | `abs sign floor ceil round trunc sqrt exp ln log log2 log10 sin cos tan asin acos atan \
atan2 sinh cosh tanh hypot degrees radians pow mod min max clamp(x, low, high) if(test, yes, no) \
xor bit(word, n) valid` |

The result is invalid if it depends on an invalid signal or is not finite, and only then: \
`valid(x) ? x : 0` is always valid. Inside `{ }`, YAML needs quotes around a text with `,`, `:` or `[`.";

pub fn block_type() -> BlockType {
    let as_type = Parameter::scalar_type("as", "The type of the output.");
    let schema = Schema::new("expression", "Works out a formula over signals.")
        .details(DETAILS)
        .parameter(Parameter::text("expression", "The formula."))
        .parameter(as_type.optional())
        .output("", "Its value: a `bool` for a condition, otherwise an `f64`.")
        .example("x: { type: constant, value: 3 }\nlength: { type: expression, expression: \"hypot(x, 4)\" }");
    BlockType::new(schema, |_| Ok(()), |setup, ()| build(setup))
}

struct Formula {
    expression: Expression,
    inputs: Box<[Input]>,
    output: Output,
}

fn build(setup: &mut Setup<'_>) -> Result<Formula, Problem> {
    let parameters = setup.parameters();
    let mut inputs = Vec::new();
    let compiled = Expression::compile(parameters.text("expression"), &mut |name| {
        let element = name.index.map_or(String::new(), |index| format!("[{index}]"));
        let reference = format!("{}{element}", name.text);
        inputs.push(setup.signal(&reference, "expression", name.span.start));
        Ok(Operand::Slot(inputs.len() - 1))
    });
    let expression = compiled.map_err(|error| {
        Problem::new(error.cause, error.fix).at("expression").within(error.span)
    })?;
    let scalar_type = match parameters.has("as") {
        true => parameters.scalar_type("as"),
        false if expression.is_condition() => ScalarType::Bool,
        false => ScalarType::F64,
    };
    let len = setup.common_len(inputs.iter().map(|input| ("expression", input.len())));
    let output = setup.output("", Shape { scalar_type, len });
    Ok(Formula { expression, inputs: inputs.into(), output })
}

impl Block for Formula {
    type Tuning = ();

    fn step(&mut self, (): &(), _: &Cycle, signals: &mut Signals) {
        for index in 0..self.output.len() {
            let load = |slot: usize| signals.number(self.inputs[slot].element(index));
            signals.set(self.output.element(index), self.expression.evaluate(load));
        }
    }
}
