//! Runs a stack program.

use tactum_core::random::Dice;

use super::{FUNCTIONS, INPUTS, OPERATION, OPS, Op, Program};
use crate::ca::convert::truncate;

/// Where a program and its inputs are kept.
pub trait Variables {
    fn word(&self, index: usize) -> u64;
    fn input(&self, index: usize) -> f64;
    fn store(&mut self, index: usize, value: f64);
}

/// Outside any record.
impl Variables for (Program, [f64; INPUTS]) {
    fn word(&self, index: usize) -> u64 {
        self.0[index]
    }

    fn input(&self, index: usize) -> f64 {
        self.1[index]
    }

    fn store(&mut self, index: usize, value: f64) {
        self.1[index] = value;
    }
}

/// Every operand but the last takes two characters, with its operator.
const DEPTH: usize = 64;

pub struct Machine {
    stack: [f64; DEPTH],
    dice: Dice,
}

impl Default for Machine {
    fn default() -> Self {
        Self { stack: [0.0; DEPTH], dice: Dice(0) }
    }
}

/// The top is kept apart, so that it can stay in a register.
struct Stack<'a> {
    top: f64,
    below: &'a mut [f64; DEPTH],
    depth: usize,
}

impl Stack<'_> {
    #[inline]
    fn push(&mut self, value: f64) {
        self.below[self.depth % DEPTH] = std::mem::replace(&mut self.top, value);
        self.depth += 1;
    }

    #[inline]
    fn pop(&mut self) -> f64 {
        self.depth -= 1;
        std::mem::replace(&mut self.top, self.below[self.depth % DEPTH])
    }

    /// Replaces the two values at the top, of which the upper is the right operand.
    #[inline]
    fn join<T: Into<f64>>(&mut self, operation: impl FnOnce(f64, f64) -> T) {
        let right = self.pop();
        self.top = operation(self.top, right).into();
    }
}

impl Machine {
    /// `previous` is what `VAL` stands for. `None` for an empty program.
    #[inline(always)]
    pub fn evaluate(&mut self, variables: &mut impl Variables, previous: f64) -> Option<f64> {
        let (mut stack, mut next) = (Stack { top: 0.0, below: &mut self.stack, depth: 0 }, 0);
        loop {
            let word = variables.word(next);
            next += 1;
            if word < OPERATION {
                stack.push(f64::from_bits(word));
                continue;
            }
            let operand = usize::from((word >> 8) as u8);
            match OPS[usize::from(word as u8)] {
                Op::End => return (next > 1).then_some(stack.top),
                Op::Input => stack.push(variables.input(operand)),
                Op::Previous => stack.push(previous),
                Op::Random => stack.push(self.dice.fraction()),
                Op::Store => variables.store(operand, stack.pop()),
                Op::JumpIfZero => next = if stack.pop() == 0.0 { operand } else { next },
                Op::Jump => next = operand,
                Op::Negate => stack.top = -stack.top,
                Op::Not => stack.top = f64::from(stack.top == 0.0),
                Op::Complement => stack.top = f64::from(!bits(stack.top)),
                Op::Function => stack.top = FUNCTIONS[operand].1(stack.top),
                Op::Add => stack.join(|a, b| a + b),
                Op::Subtract => stack.join(|a, b| a - b),
                Op::Multiply => stack.join(|a, b| a * b),
                Op::Divide => stack.join(|a, b| a / b),
                Op::Remainder => stack.join(remainder),
                Op::Power => stack.join(f64::powf),
                Op::Less => stack.join(|a, b| a < b),
                Op::AtMost => stack.join(|a, b| a <= b),
                Op::Greater => stack.join(|a, b| a > b),
                Op::AtLeast => stack.join(|a, b| a >= b),
                Op::Equal => stack.join(|a, b| a == b),
                Op::Unequal => stack.join(|a, b| a != b),
                Op::And => stack.join(|a, b| a != 0.0 && b != 0.0),
                Op::Or => stack.join(|a, b| a != 0.0 || b != 0.0),
                Op::BitAnd => stack.join(|a, b| bits(a) & bits(b)),
                Op::BitOr => stack.join(|a, b| bits(a) | bits(b)),
                Op::BitXor => stack.join(|a, b| bits(a) ^ bits(b)),
                Op::ShiftLeft => stack.join(|a, b| bits(a) << (bits(b) & 31)),
                Op::ShiftRight => stack.join(|a, b| bits(a) >> (bits(b) & 31)),
                Op::ShiftLogical => stack.join(|a, b| bits(a) as u32 >> (bits(b) & 31)),
                Op::Min => stack.join(|a, b| if a > b || b.is_nan() { b } else { a }),
                Op::Max => stack.join(|a, b| if a < b || b.is_nan() { b } else { a }),
                Op::LeastFinite => stack.join(|a, b| if a.is_finite() { b } else { a }),
                Op::Atan2 => stack.join(|a, b| b.atan2(a)),
                Op::Fmod => stack.join(|a, b| a % b),
            }
        }
    }
}

/// The 32 bits that a number stands for, whether it is meant as signed or not.
fn bits(x: f64) -> i32 {
    truncate(x, if x < 0.0 { 32 } else { 64 }) as i32
}

fn remainder(dividend: f64, divisor: f64) -> f64 {
    truncate(dividend, 32).checked_rem(truncate(divisor, 32)).map_or(f64::NAN, |rest| rest as f64)
}
