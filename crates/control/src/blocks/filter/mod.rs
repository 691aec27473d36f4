//! Filters. This file has what all of them do about arrays, validity and starting.

pub mod difference;
pub mod tuned;

use super::common::{self, Start};
use crate::{
    Block, BlockType, Cycle, Input, Output, Parameters, Port, Problem, Schema, Shape, Signals,
};

/// A filter's coefficients.
trait Design: Send + 'static {
    /// What it remembers of one element.
    type Memory: Clone + Send;

    fn memory(&self) -> Self::Memory;

    /// In numbers.
    fn memory_size(&self) -> usize;

    /// Takes the state that `input` leads to in the end, and gives the output there.
    fn settle(&self, memory: &mut Self::Memory, input: f64) -> f64;

    fn step(&self, memory: &mut Self::Memory, input: f64) -> f64;
}

fn block_type<D: Design>(
    schema: Schema,
    start: &str,
    prepare: fn(&Parameters) -> Result<D, Problem>,
) -> BlockType {
    let input = "Each element is filtered by itself. An invalid one is passed over.";
    let schema = schema
        .input(Port::new("input", input).arrays())
        .parameter(Start::parameter(start))
        .output("", "The filtered signal.");
    BlockType::new(schema, prepare, |setup, design: &D| {
        let input = setup.input("input");
        common::check_memory(design.memory_size(), input)?;
        Ok(Filter::<D> {
            input,
            output: setup.output("", Shape::numbers(input.len())),
            start: Start::read(setup.parameters()),
            channels: vec![Channel { memory: design.memory(), last: None }; input.len()].into(),
        })
    })
}

struct Filter<D: Design> {
    input: Input,
    output: Output,
    start: Start,
    channels: Box<[Channel<D::Memory>]>,
}

#[derive(Clone)]
struct Channel<M> {
    memory: M,
    /// The last output, or `None` if it is to start afresh.
    last: Option<f64>,
}

impl<D: Design> Block for Filter<D> {
    type Tuning = D;

    fn step(&mut self, design: &D, _: &Cycle, signals: &mut Signals) {
        signals.map(self.input, self.output, |index, input| {
            let Channel { memory, last } = &mut self.channels[index];
            if input.is_nan() {
                return input;
            }
            if last.is_none() {
                design.settle(memory, if self.start == Start::Zero { 0.0 } else { input });
            }
            let output = design.step(memory, input);
            // An overflow would otherwise stay in the memory for ever.
            *last = output.is_finite().then_some(output);
            output
        });
    }

    fn reset(&mut self, design: &D, _: &Cycle, signals: &Signals) {
        for (index, Channel { memory, last }) in self.channels.iter_mut().enumerate() {
            let present = signals.get(self.output.element(index).as_input());
            if present == *last {
                continue;
            }
            // A filter that blocks a steady input has no state that holds an output.
            let gain = design.settle(memory, 1.0);
            *last = present.filter(|_| gain.abs() > 1e-9);
            last.map(|output| design.settle(memory, output / gain));
        }
    }
}
