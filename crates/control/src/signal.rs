//! The values of all signals, in one flat array that blocks address through handles.

use std::fmt;
use std::ops::Range;

use tactum_core::signal::{ScalarType, Value};

/// The type and size of a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The type of every element.
    pub scalar_type: ScalarType,
    /// 1 for a scalar.
    pub len: usize,
}

impl Shape {
    /// One `f64`.
    pub const NUMBER: Self = Self::scalar(ScalarType::F64);
    /// One `bool`.
    pub const FLAG: Self = Self::scalar(ScalarType::Bool);
    /// The most elements that a signal or a parameter may have.
    pub const LEN_LIMIT: usize = 65_536;

    /// One value of a type.
    pub const fn scalar(scalar_type: ScalarType) -> Self {
        Self { scalar_type, len: 1 }
    }

    /// An array of `f64`.
    pub const fn numbers(len: usize) -> Self {
        Self { scalar_type: ScalarType::F64, len }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.len {
            1 => write!(f, "{}", self.scalar_type),
            len => write!(f, "{}[{len}]", self.scalar_type),
        }
    }
}

/// Where a block or device reads a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    pub(crate) at: u32,
    pub(crate) len: u32,
    pub(crate) scalar_type: ScalarType,
}

/// Where a block or device writes a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output(pub(crate) Input);

#[allow(clippy::len_without_is_empty, reason = "no signal is empty")]
impl Input {
    /// The signal's type and size.
    pub const fn shape(self) -> Shape {
        Shape { scalar_type: self.scalar_type, len: self.len() }
    }

    /// 1 for a scalar.
    #[inline]
    pub const fn len(self) -> usize {
        self.len as usize
    }

    /// One element, as a scalar. A scalar stands for each element of an array, so an index past
    /// the end gives the last.
    #[inline]
    #[must_use]
    pub fn element(self, index: usize) -> Self {
        Self { at: self.at + index.min(self.len() - 1) as u32, len: 1, ..self }
    }

    #[inline]
    pub(crate) const fn cells(self) -> Range<usize> {
        self.at as usize..self.at as usize + self.len()
    }

    /// Whether an `f64` cannot hold every value.
    #[inline]
    pub(crate) const fn is_wide(self) -> bool {
        matches!(self.scalar_type, ScalarType::I64 | ScalarType::U64)
    }
}

#[allow(clippy::len_without_is_empty, reason = "no signal is empty")]
impl Output {
    /// The signal's type and size.
    pub const fn shape(self) -> Shape {
        self.0.shape()
    }

    /// 1 for a scalar.
    #[inline]
    pub const fn len(self) -> usize {
        self.0.len()
    }

    /// One element, as a scalar.
    #[inline]
    #[must_use]
    pub fn element(self, index: usize) -> Self {
        Self(self.0.element(index))
    }

    /// For reading back what the signal holds.
    #[inline]
    pub const fn as_input(self) -> Input {
        self.0
    }
}

/// The present value of every signal. Each element is valid or not, and none is ever NaN or
/// infinite: writing such a number makes it invalid. Methods for scalars use the first element.
#[derive(Clone, Debug, Default)]
pub struct Signals {
    /// NaN stands for invalid, so that validity costs no second load or store.
    pub(crate) cells: Box<[f64]>,
    /// The bits of 64-bit integers, beside their nearest `f64`. Empty if there are none.
    pub(crate) exact: Box<[u64]>,
}

impl Signals {
    pub(crate) fn new(cells: usize, has_wide: bool) -> Self {
        let exact = vec![0; if has_wide { cells } else { 0 }];
        Self { cells: vec![f64::NAN; cells].into(), exact: exact.into() }
    }

    /// A signal of any type as a number, or `None` while it is invalid.
    #[inline]
    pub fn get(&self, input: Input) -> Option<f64> {
        Some(self.number(input)).filter(|number| !number.is_nan())
    }

    /// Like [`get`](Self::get), with NaN for invalid. Arithmetic then hands the validity on by
    /// itself, which suits a block that keeps no state.
    #[inline]
    pub fn number(&self, input: Input) -> f64 {
        self.cells[input.at as usize]
    }

    /// Every element, with NaN for those that are invalid.
    #[inline]
    pub fn numbers(&self, input: Input) -> &[f64] {
        &self.cells[input.cells()]
    }

    /// Whether it is other than zero, or `None` while it is invalid.
    #[inline]
    pub fn flag(&self, input: Input) -> Option<bool> {
        self.get(input).map(|number| number != 0.0)
    }

    /// The value in its own type, exact even for 64-bit integers.
    #[inline]
    pub fn value(&self, input: Input) -> Option<Value> {
        let number = self.get(input)?;
        match input.is_wide() {
            true => Some(Value::from_bits(input.scalar_type, self.exact[input.at as usize])),
            false => Value::F64(number).convert(input.scalar_type),
        }
    }

    /// Whether every element is valid.
    #[inline]
    pub fn is_valid(&self, input: Input) -> bool {
        !self.numbers(input).iter().any(|number| number.is_nan())
    }

    /// Rounds and saturates to the signal's type. NaN and infinity make it invalid.
    #[inline]
    pub fn set(&mut self, output: Output, number: f64) {
        if output.0.scalar_type == ScalarType::F64 && number.is_finite() {
            self.cells[output.0.at as usize] = number;
        } else {
            self.set_value(output, Value::F64(number));
        }
    }

    /// Writes 1 or 0.
    #[inline]
    pub fn set_flag(&mut self, output: Output, flag: bool) {
        match output.0.is_wide() {
            true => self.set_value(output, Value::Bool(flag)),
            false => self.cells[output.0.at as usize] = f64::from(flag),
        }
    }

    /// Like [`set`](Self::set), and exact even for 64-bit integers.
    #[inline(never)]
    pub fn set_value(&mut self, output: Output, value: Value) {
        let Output(slot) = output;
        let is_finite = |value: &Value| value.as_f64().is_finite();
        let converted = Some(value).filter(is_finite).and_then(|v| v.convert(slot.scalar_type));
        let converted = converted.filter(is_finite);
        self.cells[slot.at as usize] = converted.map_or(f64::NAN, Value::as_f64);
        if slot.is_wide() {
            self.exact[slot.at as usize] = converted.map_or(0, Value::to_bits);
        }
    }

    /// Sets each element of `output` from its index and the same element of `input`, which is NaN
    /// while invalid.
    #[inline]
    pub fn map(&mut self, input: Input, output: Output, mut rule: impl FnMut(usize, f64) -> f64) {
        if output.len() == 1 {
            return self.set(output, rule(0, self.number(input)));
        }
        for index in 0..output.len() {
            self.set(output.element(index), rule(index, self.number(input.element(index))));
        }
    }

    /// Copies every element with its validity, and converts it if the types differ.
    #[inline]
    pub fn copy(&mut self, input: Input, output: Output) {
        if output.len() == 1 && input.scalar_type == output.0.scalar_type && !input.is_wide() {
            self.cells[output.0.at as usize] = self.number(input);
        } else {
            self.copy_elements(input, output);
        }
    }

    fn copy_elements(&mut self, input: Input, output: Output) {
        if input.shape() == output.shape() && !input.is_wide() {
            return self.cells.copy_within(input.cells(), output.0.at as usize);
        }
        for index in 0..output.len() {
            let value = self.value(input.element(index)).unwrap_or(Value::F64(f64::NAN));
            self.set_value(output.element(index), value);
        }
    }

    /// Makes every element invalid.
    #[inline]
    pub fn invalidate(&mut self, output: Output) {
        self.cells[output.0.cells()].fill(f64::NAN);
    }
}
