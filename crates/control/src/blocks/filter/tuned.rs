//! Filters that are given in hertz.

use super::{Design, block_type};
use crate::blocks::common::below_nyquist;
use crate::blocks::design::section::{Pass, Section, State};
use crate::{BlockType, Parameter, Parameters, Problem, Schema};

struct Cascade(Box<[Section]>);

fn hertz(key: &'static str, doc: &'static str) -> Parameter {
    Parameter::frequency(key, doc).positive().tunable()
}

fn butterworth_schema(name: &'static str, summary: &'static str) -> Schema {
    Schema::new(name, summary)
        .details("A Butterworth filter, as SciPy's `butter` designs it. Tuning causes no bump.")
        .parameter(hertz("cutoff", "Where it is 3 dB down."))
        .parameter(Parameter::integer("order", "Each adds 20 dB per decade.", 1, 16).default(2))
        .example(format!("filtered: {{ type: {name}, input: 1, cutoff: 50Hz }}"))
}

fn butterworth(pass: Pass, parameters: &Parameters) -> Result<Cascade, Problem> {
    let (order, cutoff) = (parameters.integer("order"), below_nyquist(parameters, "cutoff")?);
    Ok(Cascade(Section::butterworth(pass, order as usize, cutoff).collect()))
}

pub fn low_pass() -> BlockType {
    let schema = butterworth_schema("low-pass", "Removes what is faster than a frequency.");
    block_type(schema, "settled", |parameters| butterworth(Pass::Low, parameters))
}

pub fn high_pass() -> BlockType {
    let schema = butterworth_schema("high-pass", "Removes what is slower than a frequency.");
    block_type(schema, "settled", |parameters| butterworth(Pass::High, parameters))
}

fn band_schema(name: &'static str, summary: &'static str, scipy: &str) -> Schema {
    Schema::new(name, summary)
        .details(format!(
            "Of second order, as SciPy's `{scipy}` designs it. Tuning causes no bump."
        ))
        .parameter(hertz("frequency", "The centre."))
        .parameter(hertz("width", "Between the points that are 3 dB down."))
        .example(format!("filtered: {{ type: {name}, input: 1, frequency: 50Hz, width: 5Hz }}"))
}

fn band(parameters: &Parameters, at_centre: f64, elsewhere: f64) -> Result<Cascade, Problem> {
    let (centre, width) =
        (below_nyquist(parameters, "frequency")?, below_nyquist(parameters, "width")?);
    Ok(Cascade([Section::band(centre, width, at_centre, elsewhere)].into()))
}

pub fn notch() -> BlockType {
    let depth = Parameter::number("remaining", "The gain at the centre: 0.1 is 20 dB down.");
    let schema = band_schema("notch", "Removes one frequency.", "iirnotch")
        .parameter(depth.range(0.0, 1.0).default(0).tunable());
    block_type(schema, "settled", |parameters| {
        band(parameters, parameters.number("remaining"), 1.0)
    })
}

pub fn band_pass() -> BlockType {
    let schema = band_schema("band-pass", "Keeps one frequency.", "iirpeak");
    block_type(schema, "settled", |parameters| band(parameters, 1.0, 0.0))
}

impl Design for Cascade {
    type Memory = Box<[State]>;

    fn memory(&self) -> Self::Memory {
        vec![State::default(); self.0.len()].into()
    }

    fn memory_size(&self) -> usize {
        2 * self.0.len()
    }

    fn settle(&self, memory: &mut Self::Memory, input: f64) -> f64 {
        self.0.iter().zip(memory).fold(input, |x, (section, state)| section.settle(state, x))
    }

    #[inline]
    fn step(&self, memory: &mut Self::Memory, input: f64) -> f64 {
        self.0.iter().zip(memory).fold(input, |x, (section, state)| section.step(state, x))
    }
}
