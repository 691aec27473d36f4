//! Keeping only the rows around a trigger.

use std::collections::VecDeque;

use tactum_core::Nanos;

use super::layout::{CAPTURE, CYCLE, TRIGGER};

/// What is kept around a trigger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub before: Nanos,
    pub after: Nanos,
    /// Whether the trigger is armed again when a capture is complete.
    pub repeats: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slope {
    Rising,
    Falling,
    Either,
}

/// Tells the cycle in which a signal crosses a level. For a `bool`, the level is 0.5.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    level: f64,
    slope: Slope,
    previous: Option<f64>,
}

impl Crossing {
    pub const fn new(level: f64, slope: Slope) -> Self {
        Self { level, slope, previous: None }
    }

    /// Reaching the level counts as crossing it. Invalid samples are passed over.
    #[inline]
    pub fn fires(&mut self, sample: Option<f64>) -> bool {
        let Some(now) = sample.filter(|sample| !sample.is_nan()) else { return false };
        let Some(before) = self.previous.replace(now) else { return false };
        let rose = before < self.level && now >= self.level;
        let fell = before > self.level && now <= self.level;
        (rose && self.slope != Slope::Falling) || (fell && self.slope != Slope::Rising)
    }
}

/// The writer's side of a window. No row is written twice, so a capture that follows closely on
/// another has a shorter history.
pub(super) struct Captures {
    before: u64,
    after: u64,
    repeats: bool,
    history: VecDeque<u64>,
    /// The last cycle of the capture under way.
    until: Option<u64>,
    pub begun: u64,
}

impl Window {
    pub(super) fn cycles(time: Nanos, period: Nanos) -> u64 {
        (time.0.max(0) as u64).div_ceil(period.0.max(1) as u64)
    }
}

impl Captures {
    pub fn new(window: Window, period: Nanos, width: usize) -> Self {
        let before = Window::cycles(window.before, period);
        Self {
            before,
            after: Window::cycles(window.after, period),
            repeats: window.repeats,
            history: VecDeque::with_capacity((before as usize + 1) * width),
            until: None,
            begun: 0,
        }
    }

    pub fn is_done(&self) -> bool {
        !self.repeats && self.begun > 0 && self.until.is_none()
    }

    /// Hands `keep` the rows that this one makes worth writing.
    pub fn offer(&mut self, row: &mut [u64], keep: &mut dyn FnMut(&[u64])) {
        let (cycle, width) = (row[CYCLE], row.len());
        self.until.take_if(|until| cycle > *until);
        if self.is_done() {
            return;
        }
        if self.until.is_none() {
            while self.history.len() > self.before as usize * width
                || self.history.get(CYCLE).is_some_and(|old| old + self.before < cycle)
            {
                self.history.drain(..width);
            }
            if row[TRIGGER] == 0 {
                self.history.extend(&*row);
                return;
            }
            self.begun += 1;
            self.until = Some(cycle.saturating_add(self.after));
            for earlier in self.history.make_contiguous().chunks_exact_mut(width) {
                earlier[CAPTURE] = self.begun;
                keep(earlier);
            }
            self.history.clear();
        }
        row[CAPTURE] = self.begun;
        keep(row);
        self.until.take_if(|until| cycle == *until);
    }
}
