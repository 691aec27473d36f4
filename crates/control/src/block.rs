//! Blocks, and their types.

use std::any::Any;
use std::sync::Arc;

use crate::{Cycle, Parameters, Problem, Schema, Setup, Signals};

/// A block as the real-time thread sees it. No method may allocate, lock, log or block.
///
/// While an input is invalid, a block makes the outputs that depend on it invalid and keeps its
/// state, so that it goes on from there.
pub trait Block: Send + 'static {
    /// What the block works out from its parameters, such as a filter's coefficients. When they
    /// change, a new one is made on another thread and swapped in between two cycles.
    type Tuning: Send + 'static;

    /// Writes the outputs. It runs once a cycle, after the blocks whose outputs it reads.
    fn step(&mut self, tuning: &Self::Tuning, cycle: &Cycle, signals: &mut Signals);

    /// Runs after every block's `step`, for a block that has a [late](crate::Port::late) input or
    /// [no feedthrough](Setup::no_feedthrough). Such an input is read here, and may close a loop.
    fn update(&mut self, _tuning: &Self::Tuning, _cycle: &Cycle, _signals: &Signals) {}

    /// Runs just before `step` in the first cycle, when the block's state is entered, and when the
    /// loop is armed. An output that is valid now holds the value to go on from without a bump;
    /// otherwise the block starts afresh.
    fn reset(&mut self, _tuning: &Self::Tuning, _cycle: &Cycle, _signals: &Signals) {}

    /// Runs between two cycles when parameters change, to adapt the state so that there is no bump.
    fn retune(&mut self, _old: &Self::Tuning, _new: &Self::Tuning) {}
}

/// A kind of block, which loop files name after `type:`.
#[derive(Clone)]
pub struct BlockType {
    pub(crate) schema: Arc<Schema>,
    pub(crate) prepare: Arc<Prepare>,
    pub(crate) build: Arc<Build>,
}

pub(crate) type AnyTuning = Box<dyn Any + Send>;
type Prepare = dyn Fn(&Parameters) -> Result<AnyTuning, Problem> + Send + Sync;
type Build = dyn Fn(&mut Setup<'_>, AnyTuning) -> Result<Box<dyn Runnable>, Problem> + Send + Sync;

impl BlockType {
    /// `prepare` checks what the schema cannot, and runs again for every change of parameters; a
    /// list keeps its length in such a change. `build` takes the inputs and declares the outputs.
    /// Both may allocate, and may run several times while sizes are being worked out.
    pub fn new<B: Block>(
        schema: Schema,
        prepare: impl Fn(&Parameters) -> Result<B::Tuning, Problem> + Send + Sync + 'static,
        build: impl Fn(&mut Setup<'_>, &B::Tuning) -> Result<B, Problem> + Send + Sync + 'static,
    ) -> Self {
        Self {
            schema: Arc::new(schema),
            prepare: Arc::new(move |parameters| Ok(Box::new(prepare(parameters)?))),
            build: Arc::new(move |setup, tuning| {
                let tuning = *tuning.downcast().expect("`prepare` made it");
                Ok(Box::new(Tuned { block: build(setup, &tuning)?, tuning }))
            }),
        }
    }

    /// Its name, inputs, outputs and parameters.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }
}

/// A block together with its tuning, whatever their types.
pub(crate) trait Runnable: Send {
    fn step(&mut self, cycle: &Cycle, signals: &mut Signals);
    fn update(&mut self, cycle: &Cycle, signals: &mut Signals);
    fn reset(&mut self, cycle: &Cycle, signals: &mut Signals);
    /// Leaves the old tuning in the box, for another thread to drop.
    fn swap_tuning(&mut self, tuning: &mut AnyTuning);
}

struct Tuned<B: Block> {
    block: B,
    tuning: B::Tuning,
}

impl<B: Block> Runnable for Tuned<B> {
    fn step(&mut self, cycle: &Cycle, signals: &mut Signals) {
        self.block.step(&self.tuning, cycle, signals);
    }

    fn update(&mut self, cycle: &Cycle, signals: &mut Signals) {
        self.block.update(&self.tuning, cycle, signals);
    }

    fn reset(&mut self, cycle: &Cycle, signals: &mut Signals) {
        self.block.reset(&self.tuning, cycle, signals);
    }

    fn swap_tuning(&mut self, tuning: &mut AnyTuning) {
        if let Some(new) = tuning.downcast_mut() {
            self.block.retune(&self.tuning, new);
            std::mem::swap(&mut self.tuning, new);
        }
    }
}
