//! Waveforms. This file has what all of them do about starting and time.
//!
//! Time is a whole number of nanoseconds, worked out from the cycle's number, so nothing drifts and
//! a missed cycle shifts nothing.

pub mod periodic;
pub mod shapes;

use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Parameters, Port, Problem, Schema, Shape,
    Signals,
};

/// The settings of one kind of waveform.
trait Curve: Send + 'static {
    type Memory: Default + Send;

    /// The output until it starts.
    fn idle(&self) -> f64;

    /// The output, and whether it is still running.
    fn at(&self, memory: &mut Self::Memory, nanos: i64) -> (f64, bool);
}

fn nanos(seconds: f64) -> i64 {
    (seconds * 1e9).round() as i64
}

fn seconds(nanos: i64) -> f64 {
    nanos as f64 / 1e9
}

fn level(key: &'static str, doc: &'static str, default: i32) -> Parameter {
    Parameter::number(key, doc).default(default).tunable()
}

fn block_type<C: Curve>(
    schema: Schema,
    prepare: fn(&Parameters) -> Result<C, Problem>,
) -> BlockType {
    let trigger = "Starts it anew on becoming true. Left out, it starts with the block's state, \
                   and anew when the loop is armed.";
    let schema = schema
        .input(Port::new("trigger", trigger).flag().optional())
        .input(Port::new("time", "Seconds, in place of the time since the start.").optional())
        .parameter(Parameter::time("delay", "From the trigger or the start.").default(0))
        .output("", "The waveform.")
        .output("running", "Whether it has begun and not ended.");
    BlockType::new(schema, prepare, |setup, _| {
        let (trigger, time) = (setup.optional_input("trigger"), setup.optional_input("time"));
        if trigger.is_some() && time.is_some() {
            return Err(super::common::both("trigger", "time"));
        }
        Ok(Waveform::<C> {
            trigger,
            time,
            output: setup.output("", Shape::NUMBER),
            running: setup.output("running", Shape::FLAG),
            period: nanos(setup.parameters().period()),
            delay: nanos(setup.parameters().number("delay")),
            was_triggered: false,
            began: None,
            memory: Default::default(),
        })
    })
}

struct Waveform<C: Curve> {
    trigger: Option<Input>,
    time: Option<Input>,
    output: Output,
    running: Output,
    period: i64,
    delay: i64,
    was_triggered: bool,
    /// The number of the cycle.
    began: Option<u64>,
    memory: C::Memory,
}

impl<C: Curve> Waveform<C> {
    fn begin(&mut self, cycle: &Cycle) {
        (self.began, self.memory) = (Some(cycle.number()), Default::default());
    }
}

impl<C: Curve> Block for Waveform<C> {
    type Tuning = C;

    fn step(&mut self, curve: &C, cycle: &Cycle, signals: &mut Signals) {
        // A trigger that comes back from being invalid has not risen.
        if let Some(triggered) = self.trigger.and_then(|trigger| signals.flag(trigger)) {
            if triggered && !self.was_triggered {
                self.begin(cycle);
            }
            self.was_triggered = triggered;
        }
        let elapsed = match self.time.map(|time| signals.get(time)) {
            Some(Some(time)) => Some(nanos(time)),
            Some(None) => {
                signals.invalidate(self.running);
                return signals.invalidate(self.output);
            }
            None => {
                self.began.map(|began| cycle.number().saturating_sub(began) as i64 * self.period)
            }
        };
        let (value, running) = match elapsed.filter(|elapsed| *elapsed >= self.delay) {
            Some(elapsed) => curve.at(&mut self.memory, elapsed - self.delay),
            None => (curve.idle(), false),
        };
        signals.set(self.output, value);
        signals.set_flag(self.running, running);
    }

    fn reset(&mut self, _: &C, cycle: &Cycle, signals: &Signals) {
        if self.trigger.is_none() {
            self.begin(cycle);
        } else if !signals.is_valid(self.output.as_input()) {
            (self.began, self.was_triggered) = (None, false);
        }
    }
}
