use tactum_control::Value;

use super::{after, assert_close, block, respond};

const INVALID: f64 = f64::NAN;

#[test]
fn simple_blocks_give_what_was_worked_out_by_hand() {
    let x = [1.0, 300.6, -2.5, INVALID, 4.0];
    for (keys, wanted) in [
        ("type: copy, input: x", x),
        ("type: sum, inputs: [x, 10], weights: [-2, 1]", [8.0, -591.2, 15.0, INVALID, 2.0]),
        ("type: convert, input: x, as: u8", [1.0, 255.0, 0.0, INVALID, 4.0]),
        (
            "type: convert, input: x, as: u8, overflow: wrap, rounding: down",
            [1.0, 44.0, 253.0, INVALID, 4.0],
        ),
        (
            "type: convert, input: x, as: i8, gain: 2, overflow: invalid",
            [2.0, INVALID, -5.0, INVALID, 8.0],
        ),
        ("type: expression, expression: 1 / (x - 1) > 0 && x < 5", [1.0, 0.0, 0.0, INVALID, 1.0]),
        (
            "type: expression, expression: \"valid(x) ? sqrt(x)^2 : 9\"",
            [1.0, 300.6, INVALID, 9.0, 4.0],
        ),
        ("type: limiter, input: x, limits: [0, 3]", [1.0, 3.0, 0.0, INVALID, 3.0]),
        ("type: rate-limiter, input: x, rate: 2000, fall: 500", [1.0, 3.0, 2.5, INVALID, 4.0]),
        ("type: delay, input: x, initial: 7", [7.0, 1.0, 300.6, -2.5, INVALID]),
        ("type: delay, input: x, hold: true", [0.0, 1.0, 300.6, -2.5, -2.5]),
        ("type: delay, input: x, time: 3ms", [0.0, 0.0, 0.0, 1.0, 300.6]),
        ("type: lookup, input: x, x: [0, 4, 4], y: [0, 8, 1]", [2.0, 1.0, 0.0, INVALID, 1.0]),
        (
            "type: lookup, input: x, x: [0, 4], y: [5, 6], interpolation: previous, outside: invalid",
            [5.0, INVALID, INVALID, INVALID, 6.0],
        ),
        ("type: selector, inputs: [x, 9]", [1.0, 300.6, -2.5, 9.0, 4.0]),
        ("type: selector, inputs: [5, 6], select: x", [6.0, INVALID, INVALID, INVALID, INVALID]),
        ("type: comparator, input: x, above: 3, below: -2", [0.0, 1.0, 1.0, INVALID, 1.0]),
        ("type: integrator, input: x, gain: 1000, limits: [0, 9]", [0.0, 1.0, 9.0, 6.5, 6.5]),
    ] {
        assert_close(&respond(&mut block(keys), "b", x), &wanted, 1e-9, keys);
    }
}

#[test]
fn arrays_go_element_by_element() {
    for (keys, wanted) in [
        ("type: gain, input: xs, gain: [1, 2, 3], offset: 1", [2.0, INVALID, 10.0]),
        ("type: sum, inputs: [xs, 5]", [6.0, INVALID, 8.0]),
        ("type: expression, expression: \"xs * xs[2]\"", [3.0, INVALID, 9.0]),
        ("type: notch, input: xs, frequency: 50, width: 5", [1.0, INVALID, 3.0]),
        ("type: delay, input: xs", [1.0, INVALID, 3.0]),
    ] {
        let mut bench = block(keys);
        bench.set_all("xs", &[1.0, INVALID, 3.0]);
        (0..2).for_each(|_| bench.step());
        assert_close(bench.get_all("b"), &wanted, 1e-12, keys);
    }
}

#[test]
fn conversion_keeps_all_64_bits() {
    let inputs = [("wide", tactum_control::Shape::scalar(tactum_control::ScalarType::I64))];
    let entries = "late: { type: delay, input: wide }\nb: { type: convert, input: late, as: u64 }";
    let mut bench =
        tactum_control::Bench::new(&tactum_control::Registry::basic(), 1.0, &inputs, entries)
            .unwrap();
    let [wide, converted] = ["wide", "b"].map(|name| bench.find(name).unwrap());
    bench.signals().set_value(wide, Value::I64(i64::MAX - 2));
    (0..2).for_each(|_| bench.step());
    assert_eq!(bench.signals().value(converted.as_input()), Some(Value::U64(i64::MAX as u64 - 2)));
}

#[test]
fn a_comparator_waits_and_has_hysteresis() {
    let mut hot = block("type: comparator, input: x, above: 80, hysteresis: 5, on_delay: 2ms");
    let found = respond(&mut hot, "b", [81.0, 81.0, 79.0, 81.0, 81.0, 81.0, 76.0, 75.0]);
    assert_eq!(found, [0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.0]);
}

#[test]
fn a_latch_keeps_the_value_of_the_moment_until_it_is_reset() {
    let mut latch = block("type: latch, set: on, reset: off, input: x");
    let mut cycle = |set, reset, x| {
        latch.set("on", set);
        latch.set("off", reset);
        latch.reset();
        (after(&mut latch, 1, x), latch.get("b.value").unwrap())
    };
    let found =
        [cycle(0.0, 0.0, 1.0), cycle(1.0, 1.0, 2.0), cycle(0.0, 0.0, 3.0), cycle(0.0, 1.0, 4.0)];
    assert_eq!(found, [(0.0, 1.0), (1.0, 2.0), (1.0, 2.0), (0.0, 4.0)]);
}

#[test]
fn a_selector_spreads_its_jump() {
    let mut selector = block("type: selector, inputs: [0, 8], select: x, fade: 4ms");
    assert_eq!(
        respond(&mut selector, "b", [0.0, 1.0, 1.0, 1.0, 1.0, 1.0]),
        [0.0, 2.0, 4.0, 6.0, 8.0, 8.0]
    );
}

#[test]
fn a_spike_leaves_no_trace_once_it_is_out_of_the_window() {
    let mut summary = block("type: statistics, input: x, cycles: 3, reset: on");
    let found =
        respond(&mut summary, "b.mean", [1e30, 1.0, INVALID, 2.0, INVALID, INVALID, INVALID]);
    assert_close(&found[3..], &[1.5, 2.0, 2.0, INVALID], 0.0, "mean");
    respond(&mut summary, "b.mean", [5.0, 5.0]);
    summary.set("on", 1.0);
    assert_eq!(respond(&mut summary, "b.min", [8.0]), [8.0]);
}
