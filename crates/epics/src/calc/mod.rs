//! The CALC language. Neither compiling nor evaluating allocates, since a record's expression may
//! be rewritten through a link while the cycle runs.

mod compile;
mod evaluate;

pub use compile::{CalcError, Problem, compile};
pub use evaluate::{Machine, Variables};

use crate::ca::convert::truncate;

/// The longest expression, in characters.
pub const LONGEST: usize = 79;
/// No character makes more than one word, and one more word ends the program.
pub const PROGRAM_WORDS: usize = LONGEST + 1;
/// The inputs `A` to `L`.
pub const INPUTS: usize = 12;

/// A stack program. A word is a number, or else an operation hidden in a NaN that no literal makes.
pub type Program = [u64; PROGRAM_WORDS];

const OPERATION: u64 = 0xffff << 48;
/// The last word of a program. One that begins with it gives no result.
pub const END: u64 = Op::End.word(0);

macro_rules! operations {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        enum Op { $($name),* }
        const OPS: &[Op] = &[$(Op::$name),*];
    };
}

operations! {
    End Input Previous Random Store JumpIfZero Jump Negate Not Complement Function
    Add Subtract Multiply Divide Remainder Power Less AtMost Greater AtLeast Equal Unequal
    And Or BitAnd BitOr BitXor ShiftLeft ShiftRight ShiftLogical Min Max Atan2 Fmod LeastFinite
}

impl Op {
    const fn word(self, operand: usize) -> u64 {
        OPERATION | (operand as u64) << 8 | self as u64
    }
}

type Function = (&'static str, fn(f64) -> f64);

const FUNCTIONS: [Function; 20] = [
    ("ISNAN", |x| f64::from(x.is_nan())),
    ("FINITE", |x| f64::from(x.is_finite())),
    ("ISINF", |x| if x.is_infinite() { x.signum() } else { 0.0 }),
    ("NINT", |x| truncate(if x >= 0.0 { x + 0.5 } else { x - 0.5 }, 32) as f64),
    ("ABS", f64::abs),
    ("ACOS", f64::acos),
    ("ASIN", f64::asin),
    ("ATAN", f64::atan),
    ("CEIL", f64::ceil),
    ("COS", f64::cos),
    ("COSH", f64::cosh),
    ("EXP", f64::exp),
    ("FLOOR", f64::floor),
    ("LN", f64::ln),
    ("LOG", f64::log10),
    ("SIN", f64::sin),
    ("SINH", f64::sinh),
    ("SQR", f64::sqrt),
    ("TAN", f64::tan),
    ("TANH", f64::tanh),
];
