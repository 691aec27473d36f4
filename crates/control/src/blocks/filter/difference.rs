//! Filters that are given by their coefficients. They remember past inputs and outputs as such,
//! which keep their meaning when the coefficients change.

use std::f64::consts::{PI, TAU};

use super::{Design, block_type};
use crate::blocks::common::{below_nyquist, both};
use crate::blocks::design::poles::instability;
use crate::blocks::design::section::flushed;
use crate::{BlockType, Parameter, Parameters, Problem, Schema};

const POLE_LIMIT: usize = 64;

pub fn iir() -> BlockType {
    let list = |key, doc| Parameter::numbers(key, doc).optional().tunable();
    let sections = "In place of `b` and `a`: rows `[b0, b1, b2, a0, a1, a2]`, as SciPy's `sos`.";
    let schema = Schema::new("iir", "A filter with feedback, given by its coefficients.")
        .details(
            "a₀·y[n] + a₁·y[n−1] + … = b₀·x[n] + b₁·x[n−1] + …, as `lfilter` in SciPy and `filter` \
             in MATLAB. A pole outside the unit circle, or two at one point of it, is refused, also \
             while tuning. From about the fourth order on, give `sections`: they survive rounding.",
        )
        .parameter(list("b", "The numerator."))
        .parameter(list("a", "The denominator, of at most the 64th order."))
        .parameter(Parameter::matrix("sections", sections).optional().tunable())
        .parameter(Parameter::flag("unstable", "Allows any poles.").default(false))
        .example("smooth: { type: iir, input: 1, b: [0.1], a: [1, -0.9] }");
    block_type(schema, "zero", prepare_iir)
}

pub fn fir() -> BlockType {
    let length = Parameter::integer("length", "In place of `taps`: how many to design.", 1, 65_536);
    let cutoff = Parameter::frequency("cutoff", "With `length`: where it is 6 dB down.");
    let schema = Schema::new("fir", "A filter without feedback.")
        .details(
            "With `length` and `cutoff` it is a low-pass with a Hamming window, as SciPy's `firwin` \
             designs it. With `length` alone it is a moving average.",
        )
        .parameter(Parameter::numbers("taps", "The newest input's first.").optional().tunable())
        .parameter(length.optional())
        .parameter(cutoff.positive().optional().tunable())
        .example("smooth: { type: fir, input: 1, length: 31, cutoff: 50Hz }");
    block_type(schema, "zero", prepare_fir)
}

/// One after the other.
struct Stages(Box<[Stage]>);

/// Divided by `a[0]`, which is left out.
struct Stage {
    b: Box<[f64]>,
    a: Box<[f64]>,
}

fn prepare_iir(parameters: &Parameters) -> Result<Stages, Problem> {
    let stage = |b: &[f64], a: &[f64], key: &str| {
        Stage::new(b, a, parameters.flag("unstable")).map_err(|problem| problem.at(key))
    };
    match ["b", "a", "sections"].map(|key| parameters.has(key)) {
        [true, true, false] => {
            Ok(Stages([stage(parameters.numbers("b"), parameters.numbers("a"), "a")?].into()))
        }
        [false, false, true] if parameters.dimensions("sections").1 == 6 => {
            let rows = parameters.numbers("sections").chunks(6);
            let stages = rows.map(|row| stage(&row[..3], &row[3..], "sections"));
            stages.collect::<Result<_, _>>().map(Stages)
        }
        [false, false, true] => {
            let fix = "write each as `[b0, b1, b2, a0, a1, a2]`";
            Err(Problem::new("a section must have six numbers", fix).at("sections"))
        }
        [has_b, _, true] => Err(both(if has_b { "b" } else { "a" }, "sections")),
        _ => Err(Problem::new("coefficients are missing", "give `b` and `a`, or `sections`")),
    }
}

fn prepare_fir(parameters: &Parameters) -> Result<Stages, Problem> {
    let length = || parameters.integer("length") as usize;
    let b = match ["taps", "length", "cutoff"].map(|key| parameters.has(key)) {
        [true, false, false] => parameters.numbers("taps").into(),
        [true, has_length, _] => {
            return Err(both("taps", if has_length { "length" } else { "cutoff" }));
        }
        [false, true, false] => vec![1.0 / length() as f64; length()].into(),
        [false, true, true] => windowed_sinc(length(), below_nyquist(parameters, "cutoff")?),
        [false, false, _] => return Err(Problem::new("it has no taps", "give `taps` or `length`")),
    };
    Ok(Stages([Stage { b, a: [].into() }].into()))
}

fn windowed_sinc(length: usize, cutoff: f64) -> Box<[f64]> {
    let middle = (length - 1) as f64 / 2.0;
    let tap = |index: usize| match index as f64 - middle {
        0.0 => 1.0,
        distance => {
            let (angle, window) = (TAU * cutoff * distance, (PI * distance / middle).cos());
            angle.sin() / angle * (0.54 + 0.46 * window)
        }
    };
    let sum: f64 = (0..length).map(tap).sum();
    (0..length).map(|index| tap(index) / sum).collect()
}

impl Stage {
    fn new(b: &[f64], a: &[f64], may_be_unstable: bool) -> Result<Self, Problem> {
        if !b.iter().chain(a).all(|coefficient| (coefficient / a[0]).is_finite()) {
            let fix = "begin it with the factor of the present output, usually 1";
            return Err(Problem::new("the denominator begins with zero", fix));
        }
        if a.len() > POLE_LIMIT + 1 {
            let cause = format!("the denominator has more than {POLE_LIMIT} poles");
            return Err(Problem::new(cause, "give `sections`"));
        }
        if let Some(radius) = instability(a).filter(|_| !may_be_unstable) {
            let cause = format!("the filter is unstable: it has a pole of magnitude {radius:.6}");
            let fix = "check the signs and give every digit, or give `sections` for a high order; \
                       `unstable: true` allows it";
            return Err(Problem::new(cause, fix));
        }
        let divided = |list: &[f64]| list.iter().map(|coefficient| coefficient / a[0]).collect();
        Ok(Self { b: divided(b), a: divided(&a[1..]) })
    }
}

/// Past values, each stored twice, so that they can be read as one slice that starts at the newest.
#[derive(Clone)]
struct History {
    twice: Box<[f64]>,
    newest: usize,
}

impl History {
    fn new(length: usize) -> Self {
        Self { twice: vec![0.0; 2 * length].into(), newest: 0 }
    }

    fn push(&mut self, value: f64) {
        let length = self.twice.len() / 2;
        if length > 0 {
            self.newest = self.newest.checked_sub(1).unwrap_or(length - 1);
            self.twice[self.newest] = value;
            self.twice[self.newest + length] = value;
        }
    }

    /// Four sums side by side, so that no addition waits for the one before.
    fn weighted(&self, weights: &[f64]) -> f64 {
        let (values, last_values) = self.twice[self.newest..][..weights.len()].as_chunks::<4>();
        let (weights, last_weights) = weights.as_chunks::<4>();
        let sums = values.iter().zip(weights).fold([0.0; 4], |sums, (values, weights)| {
            std::array::from_fn(|lane| sums[lane] + values[lane] * weights[lane])
        });
        let rest = last_values.iter().zip(last_weights).map(|(value, weight)| value * weight);
        sums.into_iter().chain(rest).sum()
    }
}

impl Design for Stages {
    /// The inputs and the outputs of each stage.
    type Memory = Box<[(History, History)]>;

    fn memory(&self) -> Self::Memory {
        self.0
            .iter()
            .map(|stage| (History::new(stage.b.len()), History::new(stage.a.len())))
            .collect()
    }

    fn memory_size(&self) -> usize {
        self.0.iter().map(|stage| 2 * (stage.b.len() + stage.a.len())).sum()
    }

    fn settle(&self, memory: &mut Self::Memory, input: f64) -> f64 {
        self.0.iter().zip(memory).fold(input, |input, (stage, (inputs, outputs))| {
            let [above, below] = [stage.b.iter().sum(), 1.0 + stage.a.iter().sum::<f64>()];
            // An integrator never settles, and starts from zero.
            let output = if below.abs() < 1e-14 { 0.0 } else { input * above / below };
            inputs.twice.fill(input);
            outputs.twice.fill(output);
            output
        })
    }

    fn step(&self, memory: &mut Self::Memory, input: f64) -> f64 {
        self.0.iter().zip(memory).fold(input, |input, (stage, (inputs, outputs))| {
            inputs.push(input);
            let output = flushed(inputs.weighted(&stage.b) - outputs.weighted(&stage.a));
            outputs.push(output);
            output
        })
    }
}
