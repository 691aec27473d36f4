//! Waveforms with a frequency. Their phase is a fraction of a turn in 128 bits, which wraps by itself.

use std::f64::consts::TAU;

use super::{Curve, block_type, level, nanos};
use crate::blocks::common::below_nyquist;
use crate::{BlockType, Parameter, Parameters, Problem, Schema};

const TURN: f64 = u128::MAX as f64;

fn schema(name: &'static str, summary: &'static str) -> Schema {
    Schema::new(name, summary)
        .details("It keeps its phase for years, and goes on from it when `frequency` changes.")
        .parameter(Parameter::frequency("frequency", "Periods per second.").tunable())
        .parameter(level("amplitude", "From the middle to a peak.", 1))
        .parameter(level("offset", "The middle, and the output while it does not run.", 0))
        .parameter(level("phase", "At the start, in degrees.", 0))
        .parameter(Parameter::time("duration", "After which it ends.").optional().tunable())
        .example(format!("wave: {{ type: {name}, frequency: 5Hz, amplitude: 2 }}"))
}

pub fn sine() -> BlockType {
    block_type(schema("sine", "A sine wave."), |parameters| {
        below_nyquist(parameters, "frequency")?;
        Ok(Oscillator::new(parameters, Form::Sine))
    })
}

pub fn triangle() -> BlockType {
    block_type(schema("triangle", "A triangular wave that rises first."), |parameters| {
        below_nyquist(parameters, "frequency")?;
        Ok(Oscillator::new(parameters, Form::Triangle))
    })
}

pub fn square() -> BlockType {
    let duty = level("duty", "The share of a period for which it is high.", 0);
    let schema = schema("square", "A square wave that is high first.")
        .parameter(duty.range(0.0, 1.0).default(0.5));
    block_type(schema, prepare_square)
}

fn prepare_square(parameters: &Parameters) -> Result<Oscillator, Problem> {
    let turns_per_cycle = parameters.number("frequency") * parameters.period();
    // Unlike a sine, it can be shown with two cycles a period.
    if (turns_per_cycle - 0.5).abs() > 1e-12 {
        below_nyquist(parameters, "frequency")?;
    }
    let form = Form::Square { duty: parameters.number("duty"), lead: turns_per_cycle * 1e-4 };
    Ok(Oscillator::new(parameters, form))
}

struct Oscillator {
    form: Form,
    per_nanosecond: u128,
    /// In turns.
    shift: f64,
    amplitude: f64,
    offset: f64,
    duration: i64,
}

enum Form {
    Sine,
    Triangle,
    /// `lead` keeps rounding from moving an edge that falls on a cycle to the next one.
    Square {
        duty: f64,
        lead: f64,
    },
}

#[derive(Default)]
struct Phase {
    turn: u128,
    at: i64,
}

impl Oscillator {
    fn new(parameters: &Parameters, form: Form) -> Self {
        Self {
            form,
            per_nanosecond: per_nanosecond(parameters.number("frequency")),
            shift: (parameters.number("phase") / 360.0).rem_euclid(1.0),
            amplitude: parameters.number("amplitude"),
            offset: parameters.number("offset"),
            duration: parameters.optional_number("duration").map_or(i64::MAX, nanos),
        }
    }
}

/// The quotient, corrected by what its rounding lost.
fn per_nanosecond(hertz: f64) -> u128 {
    let quotient = hertz / 1e9;
    let lost = quotient.mul_add(-1e9, hertz) / 1e9;
    ((quotient * TURN) as u128).wrapping_add_signed((lost * TURN) as i128)
}

impl Phase {
    /// In turns.
    fn advance(&mut self, per_nanosecond: u128, to: i64) -> f64 {
        self.turn = self.turn.wrapping_add(per_nanosecond.wrapping_mul((to - self.at) as u128));
        self.at = to;
        (self.turn >> 64) as u64 as f64 / u64::MAX as f64
    }
}

impl Curve for Oscillator {
    type Memory = Phase;

    fn idle(&self) -> f64 {
        self.offset
    }

    fn at(&self, phase: &mut Phase, nanos: i64) -> (f64, bool) {
        let turns = phase.advance(self.per_nanosecond, nanos) + self.shift;
        let unit = match self.form {
            _ if nanos >= self.duration => return (self.offset, false),
            Form::Sine => (TAU * turns).sin(),
            Form::Triangle => 1.0 - 4.0 * ((turns + 0.25).fract() - 0.5).abs(),
            Form::Square { duty, lead } if (turns + lead).fract() < duty => 1.0,
            Form::Square { .. } => -1.0,
        };
        (self.offset + self.amplitude * unit, true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_phase_is_exact_after_a_century() {
        const CENTURY: i64 = 100 * 365 * 86_400 * 1_000_000_000;
        // A whole number of turns, then 1234.5 Hz × 1 ms.
        let turns = Phase::default().advance(per_nanosecond(1234.5), CENTURY + 1_000_000);
        assert!((turns - 0.2345).abs() < 1e-15, "{turns}");
    }
}
