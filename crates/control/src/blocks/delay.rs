use super::common;
use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Port, Problem, Schema, Setup, Signals, Value,
};

const CYCLE_LIMIT: usize = 1 << 20;

pub fn block_type() -> BlockType {
    let cycles = Parameter::integer("cycles", "In place of `time`.", 1, CYCLE_LIMIT as i64);
    let hold = "Repeats the last valid value. Without it, an invalid value stays in a closed loop.";
    let schema = Schema::new("delay", "Gives its input some cycles later.")
        .details("Without `time` or `cycles` the delay is one cycle. It may close a loop.")
        .input(Port::new("input", "The signal to delay.").arrays().late())
        .parameter(Parameter::time("time", "Rounded to whole cycles.").positive().optional())
        .parameter(cycles.optional())
        .parameter(Parameter::numbers("initial", "The output until then.").default(0))
        .parameter(Parameter::flag("hold", hold).default(false))
        .output("", "The earlier input, of the same type.")
        .example("late: { type: delay, input: 1, time: 20ms }");
    BlockType::new(schema, |_| Ok(()), |setup, ()| build(setup))
}

struct Delay {
    input: Input,
    output: Output,
    initial: Box<[f64]>,
    hold: bool,
    /// One row for each cycle. NaN is invalid.
    rows: Box<[Value]>,
    /// Where the oldest row begins.
    oldest: usize,
}

fn build(setup: &mut Setup<'_>) -> Result<Delay, Problem> {
    let (parameters, input) = (setup.parameters(), setup.input("input"));
    let cycles = common::cycles(parameters, "time", CYCLE_LIMIT)?.unwrap_or(1);
    let rounded = cycles as f64 * parameters.period();
    if parameters.optional_number("time").is_some_and(|time| (rounded / time - 1.0).abs() > 1e-6) {
        let cause = format!("`time` is rounded to {cycles} cycles");
        setup.warn(Problem::new(cause, "give a multiple of the cycle time").at("time"));
    }
    let initial = parameters.numbers("initial");
    let len = setup.common_len([("input", input.len()), ("initial", initial.len())]);
    let output = setup.output("", crate::Shape { len, ..input.shape() });
    common::check_memory(2 * cycles, output.as_input())?;
    Ok(Delay {
        input,
        output,
        initial: initial.iter().copied().cycle().take(len).collect(),
        hold: parameters.flag("hold"),
        rows: vec![Value::F64(f64::NAN); cycles * len].into(),
        oldest: 0,
    })
}

impl Block for Delay {
    type Tuning = ();

    fn step(&mut self, (): &(), _: &Cycle, signals: &mut Signals) {
        for (index, value) in self.rows[self.oldest..][..self.output.len()].iter().enumerate() {
            match *value {
                Value::F64(number) => signals.set(self.output.element(index), number),
                other => signals.set_value(self.output.element(index), other),
            }
        }
    }

    fn update(&mut self, (): &(), _: &Cycle, signals: &Signals) {
        let len = self.output.len();
        let newest = self.oldest.checked_sub(len).unwrap_or(self.rows.len() - len);
        for index in 0..len {
            let otherwise = if self.hold { self.rows[newest + index] } else { f64::NAN.into() };
            let value = signals.value(self.input.element(index));
            self.rows[self.oldest + index] = value.unwrap_or(otherwise);
        }
        self.oldest = if self.oldest + len == self.rows.len() { 0 } else { self.oldest + len };
    }

    fn reset(&mut self, (): &(), _: &Cycle, signals: &Signals) {
        let len = self.output.len();
        for (index, initial) in self.initial.iter().enumerate() {
            let present = signals.value(self.output.element(index).as_input());
            // What is on its way stays, unless the block starts afresh.
            for value in self.rows[index..].iter_mut().step_by(len) {
                if present.is_none() || value.as_f64().is_nan() {
                    *value = present.unwrap_or(Value::F64(*initial));
                }
            }
        }
    }
}
