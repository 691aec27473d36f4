//! Parameters and small mechanisms that several blocks share.

use crate::{Input, Parameter, Parameters, Problem, Signals};

/// What a block takes its input to have been before its first cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Settled,
    Zero,
}

impl Start {
    pub fn parameter(default: &str) -> Parameter {
        let doc = "As if the input had always had its first value, or had been zero.";
        Parameter::choice("start", doc, &["settled", "zero"]).default(default)
    }

    pub fn read(parameters: &Parameters) -> Self {
        if parameters.choice("start") == "zero" { Self::Zero } else { Self::Settled }
    }
}

/// `limits`, which hold nothing back unless they are given or tuned.
pub fn unlimited(doc: &'static str) -> Parameter {
    Parameter::limits("limits", doc).default([f64::NEG_INFINITY, f64::INFINITY]).tunable()
}

/// Whether an optional flag is wired, valid and true.
pub fn is_set(flag: Option<Input>, signals: &Signals) -> bool {
    flag.is_some_and(|flag| signals.flag(flag) == Some(true))
}

/// A frequency as a fraction of the sampling rate.
pub fn below_nyquist(parameters: &Parameters, key: &str) -> Result<f64, Problem> {
    let (hertz, limit) = (parameters.number(key), 0.5 / parameters.period());
    if hertz < limit * (1.0 - 1e-12) {
        return Ok(hertz * parameters.period());
    }
    let cause = format!("`{key}` is {hertz} Hz, but must be below half the rate of the cycle");
    Err(Problem::new(cause, format!("keep it below {limit:.6} Hz, or shorten the cycle")).at(key))
}

/// A length that is given as a time or in cycles, or `None` if neither key is there.
pub fn cycles(parameters: &Parameters, time: &str, limit: usize) -> Result<Option<usize>, Problem> {
    let count = match (parameters.optional_number(time), parameters.optional_number("cycles")) {
        (None, count) => return Ok(count.map(|count| count as usize)),
        (Some(seconds), None) => (seconds / parameters.period()).round(),
        (Some(_), Some(_)) => return Err(both(time, "cycles")),
    };
    if (1.0..=limit as f64).contains(&count) {
        return Ok(Some(count as usize));
    }
    let cause = format!("`{time}` comes to {count} cycles, but must be from 1 to {limit}");
    Err(Problem::new(cause, "change it, or the cycle time").at(time))
}

pub fn both(one: &str, other: &str) -> Problem {
    Problem::new(format!("`{one}` and `{other}` exclude each other"), "remove one").at(other)
}

/// Refuses a block whose memory, in numbers, would not suit a program that is locked in RAM.
pub fn check_memory(per_element: usize, input: Input) -> Result<(), Problem> {
    const LIMIT: usize = 1 << 22;
    if per_element.saturating_mul(input.len()) <= LIMIT {
        return Ok(());
    }
    let cause = format!("it would keep more than {LIMIT} values for {} elements", input.len());
    Err(Problem::new(cause, "shorten it, or give it fewer elements"))
}
