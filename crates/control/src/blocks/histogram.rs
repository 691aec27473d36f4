use super::common::is_set;
use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Port, Problem, ScalarType, Schema, Setup,
    Shape, Signals,
};

pub fn block_type() -> BlockType {
    let schema = Schema::new("histogram", "Counts how often a signal takes each value.")
        .input(Port::new("input", "Every valid element is counted.").arrays())
        .input(Port::new("reset", "Sets the counts to zero.").flag().optional())
        .parameter(Parameter::limits("range", "Cut into equal bins, each with its lower edge."))
        .parameter(Parameter::integer("bins", "How many.", 1, Shape::LEN_LIMIT as i64))
        .output("", "The count of each bin.")
        .output("below", "The count of values below the range.")
        .output("above", "The count of values at its end or above.")
        .example("spread: { type: histogram, input: 0.3, range: [-1, 1], bins: 20 }");
    BlockType::new(schema, |_| Ok(()), |setup, ()| build(setup))
}

/// The counts are kept in the signals themselves, so a cycle touches only one for each value.
struct Histogram {
    input: Input,
    reset: Option<Input>,
    bins: Output,
    below: Output,
    above: Output,
    low: f64,
    high: f64,
}

fn build(setup: &mut Setup<'_>) -> Result<Histogram, Problem> {
    let (low, high) = setup.parameters().limits("range");
    if !(high - low).is_normal() {
        let fix = "write two different finite numbers";
        return Err(Problem::new("`range` cannot be cut into bins", fix).at("range"));
    }
    let len = setup.parameters().integer("bins") as usize;
    let [bins, below, above] = [("", len), ("below", 1), ("above", 1)]
        .map(|(name, len)| setup.output(name, Shape { scalar_type: ScalarType::U64, len }));
    let (input, reset) = (setup.input("input"), setup.optional_input("reset"));
    Ok(Histogram { input, reset, bins, below, above, low, high })
}

impl Block for Histogram {
    type Tuning = ();

    fn step(&mut self, (): &(), _: &Cycle, signals: &mut Signals) {
        if is_set(self.reset, signals) || signals.get(self.below.as_input()).is_none() {
            for counts in [self.bins, self.below, self.above] {
                signals.map(counts.as_input(), counts, |_, _| 0.0);
            }
        }
        for index in 0..self.input.len() {
            let count = match signals.get(self.input.element(index)) {
                None => continue,
                Some(value) if value < self.low => self.below,
                Some(value) if value >= self.high => self.above,
                Some(value) => {
                    let bin = (value - self.low) * self.bins.len() as f64 / (self.high - self.low);
                    self.bins.element(bin as usize)
                }
            };
            signals.set(count, signals.number(count.as_input()) + 1.0);
        }
    }
}
