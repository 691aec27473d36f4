//! The blocks of one thread, and which of them each state runs.

use super::log::{Cause, Reporter};
use crate::assembly::Built;
use crate::block::{AnyTuning, Runnable};
use crate::file::Loop;
use crate::{Cycle, Input, Output, Signals, by_state};

pub struct Program {
    /// In the order in which they run.
    blocks: Vec<Step>,
    about: Vec<About>,
    /// Each part with its position among `blocks`, by part.
    positions: Vec<(usize, usize)>,
    /// The positions of the blocks that have an `update`.
    updated: Vec<usize>,
    /// For each state.
    hand_overs: Vec<Vec<HandOver>>,
    /// Whether any block is to be reset.
    resets: bool,
}

/// All that a cycle reads on its way to a block. After a sleep, each further pointer is a cache miss.
struct Step {
    block: Box<dyn Runnable>,
    /// In the present state.
    runs: bool,
}

struct About {
    part: usize,
    outputs: Vec<Output>,
    states: Vec<usize>,
    resets: bool,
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
                blocks.push(Step { block, runs: about[blocks.len()].runs_in(state) });
            }
        }
        let mut positions: Vec<_> = about.iter().map(|about| about.part).zip(0..).collect();
        positions.sort_unstable();
        let has_update = |&position: &usize| plan.links[about[position].part].has_update;
        let updated = (0..about.len()).filter(has_update).collect();
        let mut program =
            Self { blocks, about, positions, updated, hand_overs: Vec::new(), resets: true };
        let states = 0..plan.states.all.len();
        program.hand_overs = states.map(|state| program.hand_overs(plan, thread, state)).collect();
        program
    }

    fn position(&self, part: usize) -> Option<usize> {
        let found = self.positions.binary_search_by_key(&part, |(part, _)| *part);
        Some(self.positions[found.ok()?].1)
    }

    fn hand_overs(&self, plan: &Loop, thread: usize, state: usize) -> Vec<HandOver> {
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
            if let Some(signal) = gate.from_signal {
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
        hand_overs
    }

    /// `armed` says that the outputs have been safe until now, so every block starts over.
    pub fn enter(&mut self, state: usize, armed: bool, signals: &mut Signals) {
        for &HandOver { block, stands, feeds, scale } in &self.hand_overs[state] {
            if (armed || !self.blocks[block].runs) && signals.is_valid(stands) {
                signals.map(stands, feeds, |_, number| number / scale);
            }
        }
        for (Step { runs, .. }, about) in self.blocks.iter_mut().zip(&mut self.about) {
            let ran = std::mem::replace(runs, about.runs_in(state));
            about.resets = *runs && (about.resets || armed || !ran);
            if !*runs {
                about.outputs.iter().for_each(|output| signals.invalidate(*output));
            }
        }
        self.resets = true;
    }

    #[inline]
    pub fn step(&mut self, cycle: &Cycle, signals: &mut Signals, reporter: &mut Reporter) {
        if self.resets {
            return self.step_with_resets(cycle, signals, reporter);
        }
        for (position, Step { block, runs }) in self.blocks.iter_mut().enumerate() {
            if *runs {
                block.step(cycle, signals);
                if cycle.fault.get().is_some() {
                    blame(self.about[position].part, cycle, reporter);
                }
            }
        }
    }

    #[cold]
    fn step_with_resets(&mut self, cycle: &Cycle, signals: &mut Signals, reporter: &mut Reporter) {
        self.resets = false;
        let all = self.blocks.iter_mut().zip(&mut self.about);
        for (Step { block, .. }, about) in all.filter(|(step, _)| step.runs) {
            if std::mem::take(&mut about.resets) {
                block.reset(cycle, signals);
            }
            block.step(cycle, signals);
            blame(about.part, cycle, reporter);
        }
    }

    #[inline]
    pub fn update(&mut self, cycle: &Cycle, signals: &mut Signals, reporter: &mut Reporter) {
        for &position in &self.updated {
            let Step { block, runs: true } = &mut self.blocks[position] else { continue };
            block.update(cycle, signals);
            if cycle.fault.get().is_some() {
                blame(self.about[position].part, cycle, reporter);
            }
        }
    }

    pub fn swap_tuning(&mut self, part: usize, tuning: &mut AnyTuning) {
        if let Some(position) = self.position(part) {
            self.blocks[position].block.swap_tuning(tuning);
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
