use super::common;
use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Port, Problem, Schema, Setup, Shape, Signals,
};

const WINDOW_LIMIT: usize = 1 << 18;

pub fn block_type() -> BlockType {
    let cycles = Parameter::integer("cycles", "In place of `window`.", 1, WINDOW_LIMIT as i64);
    let zeros = Parameter::flag("zeros", "The window starts full of zeros, instead of empty.");
    let schema = Schema::new("statistics", "Mean, spread and extremes of a signal.")
        .details(
            "Over a moving window, or without one since the start. Rounding errors do not build up \
             in a window, and every cycle takes the same time.",
        )
        .input(Port::new("input", "The signal. Invalid values are left out."))
        .input(Port::new("reset", "Forgets all earlier values.").flag().optional())
        .parameter(Parameter::time("window", "How far back it looks.").positive().optional())
        .parameter(cycles.optional())
        .parameter(zeros.default(false))
        .output("mean", "The mean.")
        .output("deviation", "The standard deviation, with the count as divisor.")
        .output("rms", "The root of the mean square.")
        .output("min", "The least value.")
        .output("max", "The greatest value.")
        .output("count", "How many values there are. Without any, the other outputs are invalid.")
        .example("ripple: { type: statistics, input: 1, window: 1s }");
    BlockType::new(schema, |_| Ok(()), |setup, ()| build(setup))
}

#[derive(Clone, Copy)]
struct Summary {
    count: f64,
    mean: f64,
    /// Of the distances from the mean.
    squares: f64,
    min: f64,
    max: f64,
}

impl Summary {
    const EMPTY: Self = Self { count: 0.0, mean: 0.0, squares: 0.0, min: f64::NAN, max: f64::NAN };

    fn of(value: f64) -> Self {
        Self { count: 1.0, mean: value, squares: 0.0, min: value, max: value }
    }

    /// Chan's formula, in which nothing cancels.
    fn with(self, other: Self) -> Self {
        let (count, distance) = (self.count + other.count, other.mean - self.mean);
        let share = other.count / count.max(1.0);
        Self {
            count,
            mean: self.mean + distance * share,
            squares: self.squares + other.squares + distance * self.count * share * distance,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }
}

struct Statistics {
    input: Input,
    reset: Option<Input>,
    outputs: [Output; 6],
    /// A binary tree with its root at 1, whose second half are the values of the window. Each node
    /// comes with the generation that wrote it, so that a reset need not visit them all.
    tree: Box<[(u64, Summary)]>,
    generation: u64,
    /// `None` to summarise everything in the root.
    window: Option<usize>,
    next: usize,
    zeros: bool,
    /// How many places of the window have been written in this generation.
    filled: usize,
}

fn build(setup: &mut Setup<'_>) -> Result<Statistics, Problem> {
    let window = common::cycles(setup.parameters(), "window", WINDOW_LIMIT)?;
    let names = ["mean", "deviation", "rms", "min", "max", "count"];
    Ok(Statistics {
        input: setup.input("input"),
        reset: setup.optional_input("reset"),
        outputs: names.map(|name| setup.output(name, Shape::NUMBER)),
        tree: vec![(0, Summary::EMPTY); 2 * window.unwrap_or(1)].into(),
        generation: 0,
        window,
        next: 0,
        zeros: setup.parameters().flag("zeros"),
        filled: 0,
    })
}

impl Statistics {
    fn forget(&mut self) {
        (self.generation, self.filled) = (self.generation + 1, 0);
    }

    fn node(&self, index: usize) -> Summary {
        let (generation, summary) = self.tree[index];
        if generation == self.generation { summary } else { Summary::EMPTY }
    }

    fn add(&mut self, value: Summary) -> Summary {
        let Some(window) = self.window else {
            self.tree[1] = (self.generation, self.node(1).with(value));
            return self.node(1);
        };
        let mut index = window + self.next;
        self.tree[index] = (self.generation, value);
        while index > 1 {
            index /= 2;
            self.tree[index] =
                (self.generation, self.node(2 * index).with(self.node(2 * index + 1)));
        }
        (self.next, self.filled) = ((self.next + 1) % window, window.min(self.filled + 1));
        match window - self.filled {
            unfilled @ 1.. if self.zeros => {
                self.node(1).with(Summary { count: unfilled as f64, ..Summary::of(0.0) })
            }
            _ => self.node(1),
        }
    }
}

impl Block for Statistics {
    type Tuning = ();

    fn step(&mut self, (): &(), _: &Cycle, signals: &mut Signals) {
        if common::is_set(self.reset, signals) {
            self.forget();
        }
        let Summary { count, mean, squares, min, max } =
            self.add(signals.get(self.input).map_or(Summary::EMPTY, Summary::of));
        let (mean, variance) = (if count > 0.0 { mean } else { f64::NAN }, squares / count);
        let values = [mean, variance.sqrt(), (variance + mean * mean).sqrt(), min, max, count];
        self.outputs.iter().zip(values).for_each(|(output, value)| signals.set(*output, value));
    }

    fn reset(&mut self, (): &(), _: &Cycle, signals: &Signals) {
        if !signals.is_valid(self.outputs[0].as_input()) {
            self.forget();
        }
    }
}
