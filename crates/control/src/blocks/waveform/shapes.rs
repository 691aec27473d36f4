//! Waveforms that have an end: a ramp, a sweep and a list of points.

use std::f64::consts::TAU;

use super::{Curve, block_type, level, nanos, seconds};
use crate::blocks::common::below_nyquist;
use crate::blocks::table::Table;
use crate::{BlockType, Parameter, Parameters, Problem, Schema};

/// How long a waveform is, and what follows.
struct Course {
    length: i64,
    then: Then,
}

enum Then {
    Stop,
    Repeat,
    Continue,
}

impl Course {
    fn parameter(doc: &'static str) -> Parameter {
        Parameter::choice("then", doc, &["stop", "repeat", "continue"]).default("stop")
    }

    fn read(parameters: &Parameters, length: f64) -> Result<Self, Problem> {
        let length = nanos(length);
        let then = match parameters.choice("then") {
            "stop" => Then::Stop,
            _ if length <= 0 => {
                let cause = "a waveform that takes no time can only stop";
                return Err(Problem::new(cause, "make it longer").at("then"));
            }
            "repeat" => Then::Repeat,
            _ => Then::Continue,
        };
        Ok(Self { length, then })
    }

    /// Seconds into the waveform, or `None` once it has ended.
    fn position(&self, nanos: i64) -> Option<f64> {
        match self.then {
            Then::Stop if nanos >= self.length => None,
            Then::Repeat => Some(seconds(nanos % self.length)),
            Then::Stop | Then::Continue => Some(seconds(nanos)),
        }
    }
}

pub fn ramp() -> BlockType {
    let schema = Schema::new("ramp", "Goes from one value to another at a steady rate.")
        .details("With a `duration` of zero it is a step. For a moving goal, use `rate-limiter`.")
        .parameter(level("from", "The output until it starts.", 0))
        .parameter(level("to", "The output at its end.", 1))
        .parameter(Parameter::time("duration", "How long that takes."))
        .parameter(Course::parameter("It stays at `to`, makes a sawtooth, or goes on straight."))
        .example("start-up: { type: ramp, to: 1500, duration: 10s, delay: 1s }");
    block_type(schema, |parameters| {
        let [from, to, duration] = ["from", "to", "duration"].map(|key| parameters.number(key));
        Ok(Ramp { from, to, duration, course: Course::read(parameters, duration)? })
    })
}

struct Ramp {
    from: f64,
    to: f64,
    duration: f64,
    course: Course,
}

impl Curve for Ramp {
    type Memory = ();

    fn idle(&self) -> f64 {
        self.from
    }

    fn at(&self, (): &mut (), nanos: i64) -> (f64, bool) {
        match self.course.position(nanos) {
            Some(time) => (self.from + (self.to - self.from) * (time / self.duration), true),
            None => (self.to, false),
        }
    }
}

pub fn chirp() -> BlockType {
    let sweep = Parameter::choice("sweep", "How the frequency moves.", &["linear", "logarithmic"]);
    let schema = Schema::new("chirp", "A sine wave whose frequency sweeps.")
        .parameter(Parameter::frequency("from", "The frequency at the start."))
        .parameter(Parameter::frequency("to", "The frequency after `duration`."))
        .parameter(Parameter::time("duration", "Of one sweep.").positive())
        .parameter(sweep.default("linear"))
        .parameter(level("amplitude", "From the middle to a peak.", 1))
        .parameter(level("offset", "The middle, and the output while it does not run.", 0))
        .parameter(level("phase", "At the start, in degrees.", 0))
        .parameter(Course::parameter("It ends, sweeps again, or sweeps on beyond `to`."))
        .example("probe: { type: chirp, from: 1Hz, to: 200Hz, duration: 20s, sweep: logarithmic }");
    block_type(schema, prepare_chirp)
}

struct Chirp {
    from: f64,
    logarithmic: bool,
    /// Per second, of the frequency or of its logarithm.
    growth: f64,
    amplitude: f64,
    offset: f64,
    phase: f64,
    course: Course,
}

fn prepare_chirp(parameters: &Parameters) -> Result<Chirp, Problem> {
    let logarithmic = parameters.choice("sweep") == "logarithmic";
    for key in ["from", "to"] {
        if below_nyquist(parameters, key)? == 0.0 && logarithmic {
            let cause = "a logarithmic sweep cannot include 0 Hz";
            return Err(Problem::new(cause, "give a frequency above zero").at(key));
        }
    }
    let [from, to, duration, amplitude, offset, phase] =
        ["from", "to", "duration", "amplitude", "offset", "phase"]
            .map(|key| parameters.number(key));
    Ok(Chirp {
        from,
        logarithmic: logarithmic && from != to,
        growth: if logarithmic { (to / from).ln() } else { to - from } / duration,
        amplitude,
        offset,
        phase: phase.to_radians(),
        course: Course::read(parameters, duration)?,
    })
}

impl Curve for Chirp {
    type Memory = ();

    fn idle(&self) -> f64 {
        self.offset
    }

    fn at(&self, (): &mut (), nanos: i64) -> (f64, bool) {
        let Some(time) = self.course.position(nanos) else {
            return (self.offset, false);
        };
        let turns = match self.logarithmic {
            true => self.from * (self.growth * time).exp_m1() / self.growth,
            false => (self.from + self.growth * time / 2.0) * time,
        };
        (self.offset + self.amplitude * (TAU * turns.fract() + self.phase).sin(), true)
    }
}

pub fn points() -> BlockType {
    let times = Parameter::numbers("times", "Rising. Two alike make a step.").unit("s");
    let schema = Schema::new("points", "A waveform through given points.")
        .parameter(times.range(0.0, f64::INFINITY).tunable())
        .parameter(Parameter::numbers("values", "One for each time.").tunable())
        .parameter(Table::interpolation())
        .parameter(Course::parameter("It stays at the last value, repeats, or goes on straight."))
        .example("pulse: { type: points, times: [0, 200ms, 1s, 1.5s], values: [0, 8, 8, 0] }");
    block_type(schema, |parameters| {
        let table = Table::read(parameters, "times", "values")?;
        let first = parameters.numbers("values")[0];
        Ok(Points { course: Course::read(parameters, table.span().1)?, table, first })
    })
}

struct Points {
    table: Table,
    first: f64,
    course: Course,
}

impl Curve for Points {
    type Memory = ();

    fn idle(&self) -> f64 {
        self.first
    }

    fn at(&self, (): &mut (), nanos: i64) -> (f64, bool) {
        let (begin, end) = self.table.span();
        match self.course.position(nanos) {
            Some(time) if time < begin => (self.first, true),
            Some(time) => (self.table.at(time), true),
            None => (self.table.at(end), false),
        }
    }
}
