//! What the operators and functions compute. Each gives NaN if its value depends on a NaN.

use super::Op::{self, Binary, Ternary, Unary};

pub const FUNCTIONS: &[(&str, Op)] = &[
    ("abs", Unary(f64::abs)),
    ("sign", Unary(|x| if x == 0.0 { 0.0 } else { x.signum() })),
    ("floor", Unary(f64::floor)),
    ("ceil", Unary(f64::ceil)),
    ("round", Unary(f64::round)),
    ("trunc", Unary(f64::trunc)),
    ("sqrt", Unary(f64::sqrt)),
    ("exp", Unary(f64::exp)),
    ("ln", Unary(f64::ln)),
    ("log", Unary(f64::ln)),
    ("log2", Unary(f64::log2)),
    ("log10", Unary(f64::log10)),
    ("sin", Unary(f64::sin)),
    ("cos", Unary(f64::cos)),
    ("tan", Unary(f64::tan)),
    ("asin", Unary(f64::asin)),
    ("acos", Unary(f64::acos)),
    ("atan", Unary(f64::atan)),
    ("sinh", Unary(f64::sinh)),
    ("cosh", Unary(f64::cosh)),
    ("tanh", Unary(f64::tanh)),
    ("degrees", Unary(f64::to_degrees)),
    ("radians", Unary(f64::to_radians)),
    ("valid", Unary(|x| f64::from(x.is_finite()))),
    ("atan2", Binary(f64::atan2)),
    ("hypot", Binary(f64::hypot)),
    ("pow", POWER),
    ("mod", REMAINDER),
    ("min", Binary(|a, b| known(a, b, a.min(b)))),
    ("max", Binary(|a, b| known(a, b, a.max(b)))),
    ("xor", Binary(|a, b| truth(a, b, (a != 0.0) != (b != 0.0)))),
    ("bit", Binary(|word, n| bits(word, n, |word, n| word >> n.clamp(0, 63) & 1))),
    ("clamp", Ternary(|x, low, high| known(x, high - low, x.max(low).min(high)))),
    ("if", CHOOSE),
];

/// From the loosest to the tightest. Those of one row group from the left.
pub const OPERATORS: &[&[(&str, Op)]] = &[
    &[("||", Binary(or)), ("or", Binary(or))],
    &[("&&", Binary(and)), ("and", Binary(and))],
    &[
        ("<", Binary(|a, b| truth(a, b, a < b))),
        ("<=", Binary(|a, b| truth(a, b, a <= b))),
        (">", Binary(|a, b| truth(a, b, a > b))),
        (">=", Binary(|a, b| truth(a, b, a >= b))),
        ("==", Binary(|a, b| truth(a, b, a == b))),
        ("!=", Binary(|a, b| truth(a, b, a != b))),
    ],
    &[("|", Binary(|a, b| bits(a, b, |a, b| a | b)))],
    &[("&", Binary(|a, b| bits(a, b, |a, b| a & b)))],
    &[
        ("<<", Binary(|a, b| bits(a, b, |a, b| a << b.clamp(0, 63)))),
        (">>", Binary(|a, b| bits(a, b, |a, b| a >> b.clamp(0, 63)))),
    ],
    &[("+", Op::Add), ("-", Op::Subtract)],
    &[("*", Op::Multiply), ("/", Op::Divide), ("%", REMAINDER)],
];
/// The row of [`OPERATORS`] that compares. It and those above give true or false.
pub const COMPARISONS: usize = 2;

pub const NEGATE: Op = Unary(|x| -x);
pub const NOT: Op = Unary(|x| truth(x, x, x == 0.0));
pub const POWER: Op = Binary(|a, b| known(a, b, a.powf(b)));
pub const CHOOSE: Op =
    Ternary(|test, yes, no| known(test, test, if test != 0.0 { yes } else { no }));
/// Never negative, so that it wraps an angle.
const REMAINDER: Op = Binary(f64::rem_euclid);

fn known(a: f64, b: f64, value: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { value }
}

fn truth(a: f64, b: f64, holds: bool) -> f64 {
    known(a, b, holds.into())
}

fn and(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { known(a, b, 1.0) }
}

fn or(a: f64, b: f64) -> f64 {
    if a.abs() > 0.0 || b.abs() > 0.0 { 1.0 } else { known(a, b, 0.0) }
}

fn bits(a: f64, b: f64, operation: fn(i64, i64) -> i64) -> f64 {
    known(a, b, operation(a as i64, b as i64) as f64)
}
