//! Runs a stack program.

use tactum_core::random::Dice;

use super::{FUNCTIONS, INPUTS, OPERATION, OPS, Op, Program, truncate, truncate_wide};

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

impl Machine {
    /// `previous` is what `VAL` stands for. `None` for an empty program.
    #[inline]
    pub fn evaluate(&mut self, variables: &mut impl Variables, previous: f64) -> Option<f64> {
        if variables.word(0) == Op::End.word(0) {
            return None;
        }
        // The top of the stack is kept apart, so that it can stay in a register.
        let (mut top, mut depth, mut next) = (0.0, 0, 0);
        loop {
            let word = variables.word(next);
            next += 1;
            let operand = usize::from((word >> 8) as u8);
            let pushed = if word < OPERATION {
                f64::from_bits(word)
            } else {
                match OPS[usize::from(word as u8)] {
                    Op::End => return Some(top),
                    Op::Input => variables.input(operand),
                    Op::Previous => previous,
                    Op::Random => self.dice.fraction(),
                    Op::Jump => {
                        next = operand;
                        continue;
                    }
                    op @ (Op::Negate | Op::Not | Op::Complement | Op::Function) => {
                        top = unary(op, operand, top);
                        continue;
                    }
                    op => {
                        depth -= 1;
                        let below = self.stack[depth % DEPTH];
                        match op {
                            Op::Store => variables.store(operand, top),
                            Op::JumpIfZero if top == 0.0 => next = operand,
                            _ => {}
                        }
                        top = binary(op, below, top);
                        continue;
                    }
                }
            };
            self.stack[depth % DEPTH] = top;
            (top, depth) = (pushed, depth + 1);
        }
    }
}

/// The 32 bits that a number stands for, whether it is meant as signed or not.
fn bits(x: f64) -> i32 {
    if x < 0.0 { truncate(x) } else { truncate_wide(x) as i32 }
}

fn unary(op: Op, function: usize, x: f64) -> f64 {
    match op {
        Op::Negate => -x,
        Op::Not => f64::from(x == 0.0),
        Op::Complement => f64::from(!bits(x)),
        _ => FUNCTIONS[function].1(x),
    }
}

/// An operation that only consumes `right` leaves `left`.
#[inline]
fn binary(op: Op, left: f64, right: f64) -> f64 {
    match op {
        Op::Add => left + right,
        Op::Subtract => left - right,
        Op::Multiply => left * right,
        Op::Divide => left / right,
        Op::Remainder if truncate(right) == 0 => f64::NAN,
        Op::Remainder => f64::from(truncate(left).wrapping_rem(truncate(right))),
        Op::Power => left.powf(right),
        Op::Less => f64::from(left < right),
        Op::AtMost => f64::from(left <= right),
        Op::Greater => f64::from(left > right),
        Op::AtLeast => f64::from(left >= right),
        Op::Equal => f64::from(left == right),
        Op::Unequal => f64::from(left != right),
        Op::And => f64::from(left != 0.0 && right != 0.0),
        Op::Or => f64::from(left != 0.0 || right != 0.0),
        Op::BitAnd => f64::from(bits(left) & bits(right)),
        Op::BitOr => f64::from(bits(left) | bits(right)),
        Op::BitXor => f64::from(bits(left) ^ bits(right)),
        Op::ShiftLeft => f64::from(bits(left) << (bits(right) & 31)),
        Op::ShiftRight => f64::from(bits(left) >> (bits(right) & 31)),
        Op::ShiftLogical => f64::from(bits(left) as u32 >> (bits(right) & 31)),
        Op::Min if left > right || right.is_nan() => right,
        Op::Max if left < right || right.is_nan() => right,
        Op::LeastFinite if left.is_finite() => right,
        Op::Atan2 => right.atan2(left),
        Op::Fmod => left % right,
        _ => left,
    }
}
