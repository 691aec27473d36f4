use std::sync::Arc;

use tactum_sys::plugin::{Function, Instance};

use super::{Foreign, NO_FEEDTHROUGH, deliver, fetch, open, run};
use crate::{Block, BlockType, Cycle, Input, Output, Problem, Setup, Signals};

pub fn block_type(foreign: Arc<Foreign>) -> BlockType {
    let checker = foreign.clone();
    BlockType::new(
        foreign.schema(),
        move |parameters| checker.check(parameters),
        move |setup, _| build(&foreign, setup),
    )
}

struct ForeignBlock {
    instance: Instance,
    inputs: Box<[Input]>,
    outputs: Box<[Output]>,
    has_feedthrough: bool,
}

fn build(foreign: &Foreign, setup: &mut Setup<'_>) -> Result<ForeignBlock, Problem> {
    let outputs = foreign.declare_outputs(setup)?;
    let declared = foreign.kind.inputs().iter();
    let inputs = declared.map(|input| setup.input_of_len(&input.name, input.length)).collect();
    let has_feedthrough = !foreign.is(NO_FEEDTHROUGH);
    if !has_feedthrough {
        setup.no_feedthrough();
    }
    let mut instance = foreign.instance(setup.parameters());
    open(&mut instance)?;
    Ok(ForeignBlock { instance, inputs, outputs, has_feedthrough })
}

impl ForeignBlock {
    fn fetch_inputs(&mut self, signals: &Signals) -> bool {
        fetch(self.inputs.iter().copied(), signals, self.instance.inputs())
    }
}

impl Block for ForeignBlock {
    type Tuning = Box<[f64]>;

    fn step(&mut self, _: &Self::Tuning, cycle: &Cycle, signals: &mut Signals) {
        let ready = !self.has_feedthrough || self.fetch_inputs(signals);
        let done = ready && run(&mut self.instance, Function::Step, cycle);
        deliver(done.then(|| self.instance.outputs()), &self.outputs, signals);
        if done && self.has_feedthrough {
            run(&mut self.instance, Function::Update, cycle);
        }
    }

    fn update(&mut self, _: &Self::Tuning, cycle: &Cycle, signals: &Signals) {
        if self.fetch_inputs(signals) {
            run(&mut self.instance, Function::Update, cycle);
        }
    }

    fn reset(&mut self, _: &Self::Tuning, cycle: &Cycle, signals: &Signals) {
        self.fetch_inputs(signals);
        fetch(
            self.outputs.iter().map(|output| output.as_input()),
            signals,
            self.instance.outputs(),
        );
        run(&mut self.instance, Function::Reset, cycle);
    }

    fn retune(&mut self, _: &Self::Tuning, new: &Self::Tuning) {
        self.instance.parameters().copy_from_slice(new);
    }
}
