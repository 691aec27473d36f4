//! What stands between a signal and the device that it drives.

use crate::{Input, Output, Signals};

/// What an output is while the loop does not drive it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Safe {
    /// This value, in every element.
    Value(f64),
    /// A value for each element.
    Values(Vec<f64>),
    /// The last value that went out. Until there has been one, the output is invalid, and the
    /// device leaves it as it is.
    Hold,
    /// The last valid value of another signal, as a drive's target follows its actual position.
    /// Until there has been one, the output is invalid.
    Follow(Input),
}

#[derive(Clone, Debug)]
pub(crate) struct Gate {
    pub from: Input,
    /// The whole signal behind `from`, unless that is a number or a list.
    pub from_signal: Option<usize>,
    pub to: Output,
    pub to_signal: usize,
    pub scale: Option<f64>,
    pub safe: Safe,
}

impl Gate {
    /// Whether all of the signal is valid, and stays so on its way.
    #[inline]
    pub fn can_pass(&self, signals: &Signals) -> bool {
        let scale = self.scale.unwrap_or(1.0);
        let limit = match self.to.0.scalar_type {
            crate::ScalarType::F32 => f64::from(f32::MAX),
            _ => f64::MAX,
        };
        // NaN fails the comparison too.
        signals.numbers(self.from).iter().all(|number| (number * scale).abs() <= limit)
    }

    /// Lets the signal through if it can.
    #[inline]
    pub fn pass(&self, signals: &mut Signals) -> bool {
        if !self.can_pass(signals) {
            return false;
        }
        match self.scale {
            Some(scale) => signals.map(self.from, self.to, |_, number| number * scale),
            None => signals.copy(self.from, self.to),
        }
        true
    }

    pub fn close(&self, signals: &mut Signals) {
        let (to, scale) = (self.to, self.scale.unwrap_or(1.0));
        match &self.safe {
            Safe::Value(value) => signals.map(to.as_input(), to, |_, _| *value),
            Safe::Values(values) => signals.map(to.as_input(), to, |index, _| values[index]),
            Safe::Follow(other) if signals.is_valid(*other) => {
                signals.map(*other, to, |_, number| number * scale);
            }
            Safe::Hold | Safe::Follow(_) => {}
        }
    }
}
