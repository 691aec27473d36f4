//! Values between given points, for the lookup table and the waveform of points.

use crate::{Parameter, Parameters, Problem};

pub struct Table {
    x: Box<[f64]>,
    y: Box<[f64]>,
    between: Between,
}

enum Between {
    Linear,
    Previous,
    Nearest,
}

impl Table {
    pub fn interpolation() -> Parameter {
        let words = ["linear", "previous", "nearest"];
        Parameter::choice("interpolation", "Between two points.", &words).default("linear")
    }

    pub fn read(parameters: &Parameters, x_key: &str, y_key: &str) -> Result<Self, Problem> {
        let (x, y) = (parameters.numbers(x_key), parameters.numbers(y_key));
        if x.len() != y.len() || x.len() < 2 {
            let cause = format!("`{x_key}` has {} numbers and `{y_key}` {}", x.len(), y.len());
            return Err(Problem::new(cause, "give as many of each, and at least two").at(y_key));
        }
        if let Some(pair) = x.windows(2).find(|pair| pair[1] < pair[0]) {
            let cause = format!("`{x_key}` must rise, but {} follows {}", pair[1], pair[0]);
            return Err(Problem::new(cause, "sort the points").at(x_key));
        }
        let between = match parameters.choice("interpolation") {
            "previous" => Between::Previous,
            "nearest" => Between::Nearest,
            _ => Between::Linear,
        };
        Ok(Self { x: x.into(), y: y.into(), between })
    }

    /// The first and the last x.
    pub fn span(&self) -> (f64, f64) {
        (self.x[0], self.x[self.x.len() - 1])
    }

    /// Beyond the ends, a linear table goes on straight. Of two points at one x, the later counts.
    pub fn at(&self, x: f64) -> f64 {
        let right = self.x.partition_point(|point| *point <= x).clamp(1, self.x.len() - 1);
        let (x0, x1, y0, y1) = (self.x[right - 1], self.x[right], self.y[right - 1], self.y[right]);
        let takes_right = match self.between {
            _ if x.is_nan() => return x,
            Between::Linear if x0 < x1 && x != x1 => {
                return y0 + (y1 - y0) * ((x - x0) / (x1 - x0));
            }
            Between::Linear | Between::Previous => x >= x1,
            Between::Nearest => x >= x1 || x - x0 > x1 - x,
        };
        if takes_right { y1 } else { y0 }
    }
}
