//! Linear systems, given as matrices or as a transfer function.

use super::design::matrix::{Matrix, STABLE_RADIUS, zero_order_hold};
use super::design::section::flushed;
use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Parameters, Port, Problem, Schema, Setup,
    Shape, Signals,
};

const STATE_LIMIT: usize = 128;

fn unstable() -> Parameter {
    Parameter::flag("unstable", "Allows a system that runs away, such as a pendulum.")
        .default(false)
}

pub fn block_type() -> BlockType {
    let matrix = |key, doc| Parameter::matrix(key, doc).tunable();
    let domain = "Whether A·x + B·u is the rate of change of x, or the next x.";
    let schema = Schema::new("state-space", "A linear system with several inputs and outputs.")
        .details(
            "The output is C·x + D·u. A continuous system is exact for an input that is held over \
             each cycle. Without `d` it may close a loop. It has at most 128 states and inputs.",
        )
        .input(Port::new("input", "u. While any of it is invalid, the state rests.").arrays())
        .parameter(Parameter::choice("domain", domain, &["continuous", "discrete"]))
        .parameter(matrix("a", "States × states."))
        .parameter(matrix("b", "States × inputs. For one input, a plain list will do."))
        .parameter(matrix("c", "Outputs × states."))
        .parameter(Parameter::matrix("d", "Outputs × inputs.").optional())
        .parameter(Parameter::numbers("initial", "The state at the start.").default(0))
        .parameter(unstable())
        .output("", "The outputs.")
        .output("state", "x.")
        .example(
            "cart: { type: state-space, input: 1, domain: continuous,\n  \
             a: [[0, 1], [0, -2]], b: [0, 5], c: [1, 0] }",
        );
    BlockType::new(schema, from_matrices, |setup, system: &System| {
        let initial = setup.parameters().numbers("initial");
        let states = system.a.rows;
        if initial.len() != 1 && initial.len() != states {
            let cause = format!("`initial` has {} values for {states} states", initial.len());
            return Err(Problem::new(cause, "give one for each state").at("initial"));
        }
        let mut block = StateSpace::new(setup, system, initial);
        block.state_output = Some(setup.output("state", Shape::numbers(states)));
        Ok(block)
    })
}

pub fn transfer_function() -> BlockType {
    let schema = Schema::new(
        "transfer-function",
        "A linear system as a ratio of polynomials in s.",
    )
    .details(
        "Exact for an input that is held over each cycle. If the numerator is of lower degree \
             than the denominator, it may close a loop.",
    )
    .input(Port::new("input", "What drives it. While that is invalid, the state rests."))
    .parameter(Parameter::numbers("numerator", "From the highest power of s down."))
    .parameter(Parameter::numbers("denominator", "From the highest power of s down."))
    .parameter(unstable())
    .output("", "The response.")
    .example(
        "lead: { type: transfer-function, input: 1, numerator: [0.1, 1], denominator: [0.01, 1] }",
    );
    BlockType::new(schema, from_polynomials, |setup, system: &System| {
        Ok(StateSpace::new(setup, system, &[0.0]))
    })
}

/// In discrete time.
struct System {
    a: Matrix,
    b: Matrix,
    c: Matrix,
    /// `None` if it is all zero.
    d: Option<Matrix>,
}

fn from_matrices(parameters: &Parameters) -> Result<System, Problem> {
    let read = |key: &str, (rows, columns): (usize, usize)| {
        let (numbers, (given_rows, given_columns)) =
            (parameters.numbers(key), parameters.dimensions(key));
        let is_listed_column = (given_rows, given_columns, columns) == (1, rows, 1);
        if (given_rows, given_columns) != (rows, columns) && !is_listed_column {
            let cause = format!(
                "`{key}` must be {rows} × {columns}, but is {given_rows} × {given_columns}"
            );
            return Err(Problem::new(cause, "write it as a list of rows").at(key));
        }
        Ok(Matrix::from_fn(rows, columns, |row, column| numbers[row * columns + column]))
    };
    let (states, _) = parameters.dimensions("a");
    let inputs = match parameters.dimensions("b") {
        (1, _) if states > 1 => 1,
        (_, columns) => columns,
    };
    let (outputs, _) = parameters.dimensions("c");
    check_size(states, "a")?;
    check_size(inputs, "b")?;
    let system = System {
        a: read("a", (states, states))?,
        b: read("b", (states, inputs))?,
        c: read("c", (outputs, states))?,
        d: parameters.has("d").then(|| read("d", (outputs, inputs))).transpose()?,
    };
    system.finish(parameters, parameters.choice("domain") == "continuous", "a")
}

/// The controllable canonical form, with time scaled so that its numbers are of one size.
fn from_polynomials(parameters: &Parameters) -> Result<System, Problem> {
    let [numerator, denominator] = ["numerator", "denominator"].map(|key| {
        let numbers = parameters.numbers(key);
        &numbers[numbers.iter().take_while(|number| **number == 0.0).count()..]
    });
    let Some(&leading) = denominator.first() else {
        return Err(Problem::new("the denominator is zero", "correct it").at("denominator"));
    };
    let Some(padding) = denominator.len().checked_sub(numerator.len()) else {
        let cause = "the numerator is of higher degree than the denominator, which nothing can be";
        return Err(Problem::new(cause, "add a fast pole to the denominator").at("numerator"));
    };
    let states = denominator.len() - 1;
    check_size(states, "denominator")?;
    let root = |power: usize| (denominator[power] / leading).abs().powf(1.0 / power as f64);
    let speed = (1..=states).map(root).fold(0.0, f64::max);
    let speed = if speed > 0.0 { speed } else { 1.0 };
    let scaled = |coefficient: f64, power: usize| coefficient / leading / speed.powi(power as i32);
    let below = |power: usize| scaled(denominator[power], power);
    let above =
        |power: usize| power.checked_sub(padding).map_or(0.0, |at| scaled(numerator[at], power));
    let system = System {
        a: Matrix::from_fn(states, states, |row, column| match row {
            0 => -speed * below(column + 1),
            _ => speed * f64::from(row == column + 1),
        }),
        b: Matrix::from_fn(states, 1, |row, _| speed * f64::from(row == 0)),
        c: Matrix::from_fn(1, states, |_, column| above(column + 1) - above(0) * below(column + 1)),
        d: Some(Matrix::from_fn(1, 1, |_, _| above(0))),
    };
    system.finish(parameters, true, "denominator")
}

fn check_size(size: usize, key: &str) -> Result<(), Problem> {
    if size <= STATE_LIMIT {
        return Ok(());
    }
    let cause = format!("there are more than {STATE_LIMIT} states or inputs");
    Err(Problem::new(cause, "reduce the model, or split it into several blocks").at(key))
}

impl System {
    /// Discretises it if need be, and checks that it is stable.
    fn finish(
        mut self,
        parameters: &Parameters,
        continuous: bool,
        key: &str,
    ) -> Result<Self, Problem> {
        if continuous {
            (self.a, self.b) = zero_order_hold(&self.a, &self.b, parameters.period());
        }
        if ![&self.a, &self.b, &self.c].into_iter().all(Matrix::is_finite) {
            let cause = "the system leaves the range of numbers within one cycle";
            return Err(Problem::new(cause, "check the signs and sizes of its numbers").at(key));
        }
        let radius = self.a.spectral_radius();
        if radius > STABLE_RADIUS && !parameters.flag("unstable") {
            let pole = match continuous {
                true => {
                    format!("a real part of {:+.4} per second", radius.ln() / parameters.period())
                }
                false => format!("a magnitude of {radius:.7}"),
            };
            let cause = format!("the system is unstable: a pole has {pole}");
            return Err(Problem::new(cause, "correct it, or add `unstable: true`").at(key));
        }
        self.d = self.d.filter(|d| !d.is_zero());
        Ok(self)
    }
}

struct StateSpace {
    input: Input,
    output: Output,
    state_output: Option<Output>,
    initial: Box<[f64]>,
    state: Box<[f64]>,
    next: Box<[f64]>,
}

fn dot(row: &[f64], column: &[f64]) -> f64 {
    row.iter().zip(column).fold(0.0, |sum, (a, b)| sum + a * b)
}

impl StateSpace {
    fn new(setup: &mut Setup<'_>, system: &System, initial: &[f64]) -> Self {
        if system.d.is_none() {
            setup.no_feedthrough();
        }
        let initial: Box<[f64]> = initial.iter().copied().cycle().take(system.a.rows).collect();
        Self {
            input: setup.input_of_len("input", system.b.columns),
            output: setup.output("", Shape::numbers(system.c.rows)),
            state_output: None,
            state: initial.clone(),
            next: initial.clone(),
            initial,
        }
    }

    fn advance(&mut self, system: &System, signals: &Signals) {
        if !signals.is_valid(self.input) {
            return;
        }
        let input = signals.numbers(self.input);
        for (row, next) in self.next.iter_mut().enumerate() {
            *next = flushed(dot(system.a.row(row), &self.state) + dot(system.b.row(row), input));
        }
        std::mem::swap(&mut self.state, &mut self.next);
    }
}

impl Block for StateSpace {
    type Tuning = System;

    fn step(&mut self, system: &System, _: &Cycle, signals: &mut Signals) {
        for row in 0..self.output.len() {
            let direct = system.d.as_ref().map(|d| dot(d.row(row), signals.numbers(self.input)));
            let value = dot(system.c.row(row), &self.state) + direct.unwrap_or(0.0);
            signals.set(self.output.element(row), value);
        }
        if let Some(output) = self.state_output {
            self.state.iter().enumerate().for_each(|(at, x)| signals.set(output.element(at), *x));
        }
        if system.d.is_some() {
            self.advance(system, signals);
        }
    }

    fn update(&mut self, system: &System, _: &Cycle, signals: &Signals) {
        self.advance(system, signals);
    }

    fn reset(&mut self, _: &System, _: &Cycle, signals: &Signals) {
        if !signals.is_valid(self.output.as_input()) {
            self.state.copy_from_slice(&self.initial);
        }
    }
}
