//! Small dense matrices, for use before the first cycle and while tuning.

use std::ops::Index;

/// Integrators pass, although rounding moves their eigenvalues off the unit circle.
pub const STABLE_RADIUS: f64 = 1.0 + 1e-7;

#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    /// Row by row.
    values: Vec<f64>,
}

impl Matrix {
    pub fn from_fn(rows: usize, columns: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        let values = (0..rows * columns).map(|at| value(at / columns, at % columns)).collect();
        Self { rows, columns, values }
    }

    pub fn identity(size: usize) -> Self {
        Self::from_fn(size, size, |row, column| f64::from(row == column))
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }

    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|value| value.is_finite())
    }

    pub fn is_zero(&self) -> bool {
        self.values.iter().all(|value| *value == 0.0)
    }

    fn scaled(&self, factor: f64) -> Self {
        Self::from_fn(self.rows, self.columns, |row, column| self[(row, column)] * factor)
    }

    fn plus(&self, other: &Self) -> Self {
        Self::from_fn(self.rows, self.columns, |i, j| self[(i, j)] + other[(i, j)])
    }

    fn times(&self, other: &Self) -> Self {
        Self::from_fn(self.rows, other.columns, |row, column| {
            self.row(row).iter().enumerate().map(|(k, value)| value * other[(k, column)]).sum()
        })
    }

    /// The largest sum of magnitudes in a row.
    fn norm(&self) -> f64 {
        let sum = |row| self.row(row).iter().map(|value| value.abs()).sum();
        (0..self.rows).map(sum).fold(0.0, f64::max)
    }

    /// `exp(self) - 1`, by scaling, the Taylor series and squaring. With the identity kept out,
    /// a slow mode keeps its digits beside a fast one.
    fn exp_minus_identity(&self) -> Self {
        let halvings = (self.norm().log2().ceil() + 2.0).clamp(0.0, 1023.0) as i32;
        let small = self.scaled(0.5_f64.powi(halvings));
        let (mut sum, mut term) = (small.clone(), small.clone());
        for order in 2..=14 {
            term = term.times(&small).scaled(1.0 / f64::from(order));
            sum = sum.plus(&term);
        }
        (0..halvings).fold(sum, |sum, _| sum.times(&sum).plus(&sum.scaled(2.0)))
    }

    /// The magnitude of the largest eigenvalue, as the limit of `|selfⁿ|^(1/n)`.
    pub fn spectral_radius(&self) -> f64 {
        let (mut power, mut logarithm) = (self.clone(), 0.0);
        for squarings in 0..48 {
            let norm = power.norm();
            if norm == 0.0 {
                return 0.0;
            }
            logarithm += norm.ln() * 0.5_f64.powi(squarings);
            let unit = power.scaled(norm.recip());
            power = unit.times(&unit);
        }
        logarithm.exp()
    }
}

/// The `a` and `b` that are exact at the samples if the input is held between them.
pub fn zero_order_hold(a: &Matrix, b: &Matrix, period: f64) -> (Matrix, Matrix) {
    let (states, size) = (a.rows, a.rows + b.columns);
    let joined = Matrix::from_fn(size, size, |row, column| match column.checked_sub(states) {
        _ if row >= states => 0.0,
        None => a[(row, column)] * period,
        Some(input) => b[(row, input)] * period,
    });
    let change = joined.exp_minus_identity();
    (
        Matrix::from_fn(states, states, |i, j| change[(i, j)]).plus(&Matrix::identity(states)),
        Matrix::from_fn(states, b.columns, |row, input| change[(row, states + input)]),
    )
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.values[row * self.columns + column]
    }
}
