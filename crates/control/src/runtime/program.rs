//! The blocks of one thread, and which of them each state runs.

use std::ops::Range;

use super::log::{Cause, Reporter};
use crate::assembly::Built;
use crate::block::{AnyTuning, Runnable};
use crate::file::Loop;
use crate::{Cycle, Input, Output, Signals, by_state};

pub struct Program {
    /// In the order in which they run.
    blocks: Vec<Box<dyn Runnable>>,
    about: Vec<About>,
    /// Each part with its position among `blocks`, by part.
    positions: Vec<(usize, usize)>,
    states: Vec<InState>,
    state: usize,
    /// Whether any block is to be reset.
    resets: bool,
}

struct About {
    part: usize,
    outputs: Vec<Output>,
    states: Vec<usize>,
    resets: bool,
}

struct InState {
    stretches: Vec<Range<usize>>,
    updated: Vec<usize>,
    hand_overs: Vec<HandOver>,
}

/// Lets the block that takes over a signal go on from where that signal stands.
struct HandOver {
    block: usize,
    stands: Input,
    feeds: Output,
    scale: f64,
}

impl About {
    fn runs_in(&self, state: usize) -> bool {
        self.states.is_empty() || self.states.contains(&state)
    }
}

impl Program {
    pub fn new(plan: &Loop, thread: usize, built: &mut [Built], state: usize) -> Self {
        let (mut blocks, mut about) = (Vec::new(), Vec::new());
        for &part in plan.order.iter().filter(|&&part| plan.parts[part].thread == thread) {
            if let Built::Block(block) = std::mem::take(&mut built[part]) {
                let outputs = plan.links[part].outputs.iter();
                let outputs =
                    outputs.map(|&signal| Output(plan.layout.signals[signal].slot)).collect();
                about.push(About {
                    part,
                    outputs,
                    states: plan.states.of_part[part].clone(),
                    resets: true,
                });
                blocks.push(block);
            }
        }
        let mut positions: Vec<_> = about.iter().map(|about| about.part).zip(0..).collect();
        positions.sort_unstable();
        let mut program =
            Self { blocks, about, positions, states: Vec::new(), state, resets: true };
        program.states =
            (0..plan.states.all.len()).map(|state| program.in_state(plan, thread, state)).collect();
        program
    }

    fn position(&self, part: usize) -> Option<usize> {
        let found = self.positions.binary_search_by_key(&part, |(part, _)| *part);
        Some(self.positions[found.ok()?].1)
    }

    fn in_state(&self, plan: &Loop, thread: usize, state: usize) -> InState {
        let (mut stretches, mut updated) = (Vec::<Range<usize>>::new(), Vec::new());
        for (position, about) in self.about.iter().enumerate().filter(|(_, it)| it.runs_in(state)) {
            match stretches.last_mut() {
                Some(stretch) if stretch.end == position => stretch.end += 1,
                _ => stretches.push(position..position + 1),
            }
            updated.extend(plan.links[about.part].has_update.then_some(position));
        }
        let mut hand_overs = Vec::new();
        let mut add = |signal: usize, feeds: Input, stands: Input, scale| {
            let block = plan.layout.signals[signal].part.and_then(|part| self.position(part));
            let block =
                block.filter(|&block| self.about[block].runs_in(state) && feeds.len == stands.len);
            hand_overs.extend(block.map(|block| HandOver {
                block,
                stands,
                feeds: Output(feeds),
                scale,
            }));
        };
        let parts = || plan.parts.iter().zip(&plan.links).filter(|(part, _)| part.thread == thread);
        for gate in parts().flat_map(|(_, links)| &links.gates) {
            if let Some(signal) = gate.signals.0 {
                add(signal, gate.from, gate.to.as_input(), gate.scale.unwrap_or(1.0));
            }
        }
        // After the outputs, so that a value is handed on from a device through a switch.
        for (_, links) in parts().filter(|(part, _)| part.type_name() == by_state::NAME) {
            let slot = |signal: usize| plan.layout.signals[signal].slot;
            let mut reads =
                links.reads.iter().filter(|read| read.key == plan.states.all[state].name);
            if let (Some(read), None) = (reads.next(), reads.next()) {
                add(read.signal, slot(read.signal), slot(links.outputs[0]), 1.0);
            }
        }
        InState { stretches, updated, hand_overs }
    }

    /// `armed` says that the outputs have been safe until now, so every block starts over.
    pub fn enter(&mut self, state: usize, armed: bool, signals: &mut Signals) {
        for about in &mut self.about {
            let (ran, runs) = (about.runs_in(self.state), about.runs_in(state));
            about.resets = runs && (about.resets || armed || !ran);
        }
        let is_new = |about: &About| armed || !about.runs_in(self.state);
        for hand_over in &self.states[state].hand_overs {
            let HandOver { block, stands, feeds, scale } = *hand_over;
            if is_new(&self.about[block]) && signals.is_valid(stands) {
                signals.map(stands, feeds, |_, number| number / scale);
            }
        }
        for about in self.about.iter().filter(|about| !about.runs_in(state)) {
            about.outputs.iter().for_each(|output| signals.invalidate(*output));
        }
        (self.state, self.resets) = (state, true);
    }

    #[inline]
    pub fn step(&mut self, cycle: &Cycle, signals: &mut Signals, reporter: &mut Reporter) {
        if std::mem::take(&mut self.resets) {
            return self.step_with_resets(cycle, signals, reporter);
        }
        for stretch in &self.states[self.state].stretches {
            for (offset, block) in self.blocks[stretch.clone()].iter_mut().enumerate() {
                block.step(cycle, signals);
                if cycle.fault.get().is_some() {
                    blame(self.about[stretch.start + offset].part, cycle, reporter);
                }
            }
        }
    }

    #[cold]
    fn step_with_resets(&mut self, cycle: &Cycle, signals: &mut Signals, reporter: &mut Reporter) {
        for position in self.states[self.state].stretches.iter().flat_map(Range::clone) {
            let (block, about) = (&mut self.blocks[position], &mut self.about[position]);
            if std::mem::take(&mut about.resets) {
                block.reset(cycle, signals);
            }
            block.step(cycle, signals);
            blame(about.part, cycle, reporter);
        }
    }

    #[inline]
    pub fn update(&mut self, cycle: &Cycle, signals: &mut Signals, reporter: &mut Reporter) {
        for &position in &self.states[self.state].updated {
            self.blocks[position].update(cycle, signals);
            if cycle.fault.get().is_some() {
                blame(self.about[position].part, cycle, reporter);
            }
        }
    }

    pub fn swap_tuning(&mut self, part: usize, tuning: &mut AnyTuning) {
        if let Some(position) = self.position(part) {
            self.blocks[position].swap_tuning(tuning);
        }
    }
}

/// Latches the fault that a block or device has just raised, if it has.
#[inline]
pub fn blame(part: usize, cycle: &Cycle, reporter: &mut Reporter) {
    if let Some((reason, code)) = cycle.fault.take() {
        reporter.fault(Cause::Part { part, reason, code });
    }
}
