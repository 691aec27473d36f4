//! Filter sections made of two trapezoidal integrators.
//!
//! Their response is that of the bilinear transform. Unlike a biquad's, their state is the signal
//! itself and its slope, so new coefficients cause no bump, and a corner at a millionth of the
//! sampling rate loses no digits. Frequencies are fractions of the sampling rate.

use std::f64::consts::PI;

#[derive(Clone, Copy, Debug, Default)]
pub struct Section {
    /// The gain of each integrator.
    gain: f64,
    /// Twice the damping ratio; `None` for a section of first order.
    damping: Option<f64>,
    /// Solves the loop through the integrators, which has no delay.
    solution: f64,
    /// The shares of the input, the band-pass and the low-pass in the output.
    mix: [f64; 3],
}

#[derive(Clone, Copy, Debug, Default)]
pub struct State {
    band: f64,
    low: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Low,
    High,
}

impl Section {
    fn new(frequency: f64, damping: Option<f64>, mix: [f64; 3]) -> Self {
        let gain = (PI * frequency).tan();
        let solution = 1.0 / (1.0 + gain * damping.map_or(1.0, |damping| gain + damping));
        Self { gain, damping, solution, mix }
    }

    /// A Butterworth filter, 3 dB down at `cutoff`.
    pub fn butterworth(pass: Pass, order: usize, cutoff: f64) -> impl Iterator<Item = Self> {
        (0..order.div_ceil(2)).map(move |pair| {
            let angle = PI * (2 * pair + 1) as f64 / (2 * order) as f64;
            let damping = (2 * pair + 1 < order).then(|| 2.0 * angle.sin());
            let mix = match pass {
                Pass::Low => [0.0, 0.0, 1.0],
                Pass::High => [1.0, -damping.unwrap_or(0.0), -1.0],
            };
            Self::new(cutoff, damping, mix)
        })
    }

    /// Has the gain `at_centre` there, and `elsewhere` far from it. If one of them is zero, the
    /// points that are 3 dB down lie `width` apart.
    pub fn band(centre: f64, width: f64, at_centre: f64, elsewhere: f64) -> Self {
        let gain = (PI * centre).tan();
        let damping = (PI * width).tan() * (1.0 + gain * gain) / gain;
        Self::new(centre, Some(damping), [elsewhere, (at_centre - elsewhere) * damping, 0.0])
    }

    /// Takes the state that `input` leads to in the end, and gives the output there.
    pub fn settle(&self, state: &mut State, input: f64) -> f64 {
        *state = State { band: 0.0, low: input };
        (self.mix[0] + self.mix[2]) * input
    }

    #[inline]
    pub fn step(&self, state: &mut State, input: f64) -> f64 {
        let band = (state.band + self.gain * (input - state.low)) * self.solution;
        let low = match self.damping {
            Some(_) => {
                state.band = flushed(2.0 * band - state.band);
                state.low + self.gain * band
            }
            None => state.low + band,
        };
        state.low = flushed(2.0 * low - state.low);
        self.mix[0] * input + self.mix[1] * band + self.mix[2] * low
    }
}

/// A state that decays would end among the subnormal numbers, which are a hundred times slower.
#[inline]
pub fn flushed(value: f64) -> f64 {
    if value.abs() < 1e-200 { 0.0 } else { value }
}
