//! The built-in blocks, against closed forms and SciPy.

mod drive;
mod logic;
mod pid;
mod scipy;
mod waveforms;

use tactum_control::{Bench, Registry, Shape};

const PERIOD: f64 = 0.001;
const INPUTS: [(&str, Shape); 5] = [
    ("x", Shape::NUMBER),
    ("y", Shape::NUMBER),
    ("xs", Shape::numbers(3)),
    ("on", Shape::FLAG),
    ("off", Shape::FLAG),
];

/// A block called `b`, with these keys.
fn try_block(keys: &str) -> Result<Bench, tactum_control::Problem> {
    Bench::new(&Registry::basic(), PERIOD, &INPUTS, &format!("b: {{ {keys} }}"))
}

fn block(keys: &str) -> Bench {
    try_block(keys).unwrap_or_else(|problem| panic!("{problem}"))
}

/// One cycle for each value of `x`. NaN is invalid.
fn respond(bench: &mut Bench, output: &str, xs: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut cycle = |x| {
        bench.set("x", x);
        bench.step();
        bench.get(output).unwrap_or(f64::NAN)
    };
    xs.into_iter().map(&mut cycle).collect()
}

/// The last output of some cycles with a steady `x`.
fn after(bench: &mut Bench, cycles: usize, x: f64) -> f64 {
    respond(bench, "b", vec![x; cycles])[cycles - 1]
}

#[track_caller]
fn assert_close(found: &[f64], wanted: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), wanted.len(), "{what}");
    for (index, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        let agree = (found - wanted).abs() <= tolerance || found.is_nan() && wanted.is_nan();
        assert!(agree, "{what}: value {index} is {found}, not {wanted}");
    }
}

#[test]
fn ill_formed_blocks_are_refused_at_the_value_that_is_wrong() {
    // `@` marks the place.
    for (keys, said) in [
        ("type: iir, input: x, b: [1], @a: [1, -1.01]", "pole of magnitude 1.010000"),
        ("type: iir, input: x, b: [1], @a: [0, 1]", "begins with zero"),
        ("type: iir, input: x, @sections: [[1, 0, 0, 1, 0, 1.21]]", "magnitude 1.100000"),
        ("type: iir, input: x, @sections: [1, 2, 3]", "six numbers"),
        ("type: fir, input: x, taps: [1], length: @3", "exclude each other"),
        ("type: low-pass, input: x, cutoff: @500Hz", "below half the rate"),
        ("type: notch, input: x, frequency: 50, width: @1kHz", "below half the rate"),
        ("type: sine, frequency: @600", "below half the rate"),
        ("type: chirp, from: @0, to: 9, duration: 1, sweep: logarithmic", "0 Hz"),
        (
            "type: state-space, input: x, domain: continuous, a: @2, b: 1, c: 1",
            "+2.0000 per second",
        ),
        (
            "type: state-space, input: x, domain: discrete, a: 0.5, b: 1, @c: [1, 2]",
            "must be 1 × 1",
        ),
        ("type: state-space, input: @xs, domain: discrete, a: 0.5, b: 1, c: 1", "must have 1 el"),
        ("type: transfer-function, input: x, @numerator: [1, 0], denominator: 1", "higher degree"),
        ("type: lookup, input: x, @x: [0, 2, 1], y: [1, 2, 3]", "1 follows 2"),
        ("type: sum, inputs: [x, y, x], @weights: [1, 2]", "2 weights for 3 inputs"),
        ("type: gain, input: xs, @gain: [1, 2]", "has 2 elements"),
        ("type: delay, input: x, time: @1h", "must be from 1 to"),
        ("type: expression, expression: x + @xz * 2", "unknown signal `xz`"),
        ("type: expression, expression: x + @* 2", "missing before `*`"),
    ] {
        let column = "b: { ".len() + keys.find('@').unwrap() + 1;
        let refusal = try_block(&keys.replace('@', "")).err().expect(keys).to_string();
        let placed = refusal.starts_with(&format!("bench:1:{column}: error"));
        assert!(placed && refusal.contains(said), "{keys}\n{refusal}");
    }
}

#[test]
fn no_block_allocates_in_a_cycle() {
    for keys in [
        "type: pid, setpoint: x, measured: y, kp: 1, ki: 1, kd: 1",
        "type: low-pass, input: xs, cutoff: 5",
        "type: fir, input: xs, length: 9",
        "type: iir, input: xs, b: 1, a: [1, 0.5]",
        "type: transfer-function, input: x, numerator: 1, denominator: [1, 1]",
        "type: second-order, input: x, frequency: 1, damping: 1",
        "type: expression, expression: sin(xs) + x",
        "type: delay, input: xs, cycles: 3",
        "type: selector, inputs: [x, xs], fade: 1",
        "type: convert, input: xs, as: i64",
        "type: statistics, input: x, cycles: 5",
        "type: histogram, input: xs, range: [0, 1], bins: 4",
        "type: points, times: [0, 1], values: [0, 1]",
        "type: sine, frequency: 1",
        "type: cia402, status: 0x27, position: 0, target: x, max_velocity: 1",
    ] {
        let mut bench = block(keys);
        bench.set_all("xs", &[1.0, 2.0, 3.0]);
        bench.set("x", 1.0);
        bench.set("y", 2.0);
        assert_eq!(crate::allocations(|| (0..20).for_each(|_| bench.step())), 0, "{keys}");
    }
}
