use proptest::prelude::*;
use tactum_control::{Registry, describe};

use super::{Rig, read};

fn errors(text: &str) -> String {
    read(text).err().expect("the file has errors")
}

#[test]
fn all_errors_come_at_once_with_place_and_suggestion_and_without_echoes() {
    let found = errors(
        "cycle: 1ms
blocks:
  target: { type: constnat, value: 1 }
  scaled: { type: gain, input: target, gian: 2 }
  drive: { type: pid, setpoint: scaled, measured: motro, kp: 2 }
  motor: { type: first-order, input: drive, time_constant: -1 }
prioirty: 3
",
    );
    for expected in [
        "loop.yaml:3:19: error: unknown type of block `constnat`",
        "did you mean `constant`?",
        "loop.yaml:4:40: error: unknown key `gian`",
        "loop.yaml:5:51: error: unknown signal `motro`",
        "did you mean `motor`?",
        "loop.yaml:6:60: error: `time_constant` must be above 0 s",
        "did you mean `priority`?",
    ] {
        assert!(found.contains(expected), "{expected}\n{found}");
    }
    assert_eq!(found.matches("error:").count(), 5, "{found}");
}

#[test]
fn each_kind_of_clash_is_named() {
    let parts = "cycle: 1ms\ndevices:\n  adc: { type: sim-adc, channels: 4 }\nblocks:\n  one: { type: constant, value: 1 }\n";
    for (more, expected) in [
        (
            "  a: { type: first-order, input: adc, time_constant: 1 }",
            "must be a scalar, but is f64[4]",
        ),
        ("  a: { type: gain, input: adc.4 }", "elements count from 0 to 3"),
        ("  a: { type: sum, inputs: [adc, [one, one]] }", "arrays of 4 and of 2"),
        (
            "  a: { type: gain, input: b }\n  b: { type: gain, input: c }\n  c: { type: gain, input: a }",
            "a → c → b → a",
        ),
        ("  a: { type: gain, input: one }\norder: [a, one]", "runs `a` before `one`"),
        ("  adc: { type: gain, input: one }", "a device is called `adc` too"),
        ("  a: { type: gain, input: one, thread: slow }", "unknown thread `slow`"),
        (
            "  a: { type: gain, input: one }\nstates: { idle: {}, run: { blocks: [one] } }",
            "`a` runs in the state `idle`, but `one` does not",
        ),
        (
            "  a: { type: by-state, inputs: { idle: 0 } }\nstates: { idle: {}, run: {} }",
            "no signal for the state `run`",
        ),
        ("states: { idle: { when: { rnu: one > 0 } }, run: {} }", "did you mean `run`?"),
        ("faults: { hot: one + 1 }", "must be a condition"),
        ("faults: { hot: oen > 1 }", "6:16: error: unknown signal `oen`"),
        ("paced_by: dac", "unknown device `dac`"),
        ("record: { before: 1s }", "needs a trigger"),
        ("format: 2", "a later version"),
        ("  a: { type: delay, input: [a, one] }", "do not settle"),
    ] {
        let found = errors(&format!("{parts}{more}\n"));
        assert!(found.contains(expected), "{more}\n{found}");
    }
    let output = |rest| {
        errors(
            &parts
                .replace("blocks:", &format!("  fan: {{ type: sysfs, path: x, {rest} }}\nblocks:")),
        )
    };
    assert!(output("input: one").contains("this output is i64, but the signal is f64"));
    assert!(output("input: 1, safe: 0.5").contains("does not fit i64"));
}

#[test]
fn an_explicit_order_is_kept_and_printed() {
    let text = "cycle: 1ms\norder: [b, a]\nblocks:\n  c: { type: gain, input: a }\n  a: { type: constant, value: 1 }\n  b: { type: constant, value: 2 }";
    let plan = read(text).unwrap();
    let lines = describe::summary(&plan);
    let names: Vec<_> =
        lines[1..].iter().map(|line| line.split_whitespace().nth(1).unwrap()).collect();
    assert_eq!(names, ["b", "a", "c"]);
    assert!(
        describe::dot(&plan).contains("n1 -> n0") && describe::mermaid(&plan).contains("n1 --> n0")
    );
}

#[test]
fn sizes_are_worked_out_round_a_loop() {
    let mut rig = Rig::new(
        "cycle: 1ms
blocks:
  total: { type: sum, inputs: [before, step] }
  before: { type: delay, input: total }
  step: { type: constant, value: [1, 2, 3] }
  last: { type: copy, input: total.2 }",
        false,
    );
    rig.step(5);
    assert_eq!(rig.get("last"), Some(15.0));
}

#[test]
fn ten_thousand_blocks_in_reverse_order_settle_in_one_cycle() {
    let chain = (1..=10_000)
        .rev()
        .map(|n| format!("  b{n}: {{ type: gain, input: b{}, offset: 1 }}\n", n - 1));
    let text = format!(
        "cycle: 1ms\nblocks:\n{}  b0: {{ type: constant, value: 0 }}",
        chain.collect::<String>()
    );
    let mut rig = Rig::new(&text, false);
    assert_eq!(crate::allocations(|| rig.step(1)), 0);
    assert_eq!(rig.get("b10000"), Some(10_000.0));
}

#[test]
fn the_example_of_each_device_passes_the_check() {
    for device in Registry::basic().devices() {
        let page = describe::page(device.schema());
        let Some((_, rest)) = page.split_once("```yaml\n") else { continue };
        let lines: Vec<_> = rest.lines().take_while(|line| *line != "```").collect();
        if let [line] = lines[..] {
            read(&format!("cycle: 1ms\ndevices:\n  {line}")).map(drop).unwrap();
        }
    }
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(200))]
    #[test]
    fn a_damaged_file_is_refused_or_runs(cuts in prop::collection::vec((0..2000_usize, 0..4_usize), 1..3), word in "[a-z0-9.,:\\[\\]{} -]{0,3}") {
        let mut text: Vec<_> = include_str!("../../../../../examples/control/states.yaml").chars().collect();
        for (at, length) in cuts {
            let at = at % (text.len() - length);
            text.splice(at..at + length, word.chars());
        }
        let text: String = text.into_iter().collect();
        match read(&text) {
            Ok(_) => Rig::new(&text, false).step(3),
            Err(found) => prop_assert!(found.starts_with("loop.yaml") && found.contains("\nfix: "), "{found}"),
        }
    }
}

#[test]
fn slips_of_the_trade_get_a_fix_that_does_not_mislead() {
    let long = format!("[{}]", ["wide"; 70_000].join(","));
    let wide = format!("[{}]", ["1"; 65_000].join(","));
    let copy = |index| format!("copy{index}: {{ type: copy, input: wide }}\n  ");
    let copies: String = (0..13).map(copy).collect();
    let last = format!("last: {{ type: copy, input: [{}] }}", ["1"; 10_000].join(","));
    for (lines, expected) in [
        ("a: { type: pid, setpoint: 1, kp: 2, Ti: 3 }", "kp divided by the integral time"),
        ("a: { type: gain, input: 1, gain: 2,5 }", "decimal mark"),
        ("a: { type: sum, inputs: [1, -one] }", "takes no formula"),
        ("\ndevices: { d: { type: sim-dac, input: { from: one, scale: 0 } } }", "other than zero"),
        (
            &format!("wide: {{ type: copy, input: {wide} }}\n  a: {{ type: copy, input: {long} }}"),
            "too large",
        ),
        (
            &format!("wide: {{ type: copy, input: {wide} }}\n  {copies}{last}"),
            "`last` are too large",
        ),
    ] {
        let text = format!("cycle: 1ms\nblocks:\n  one: {{ type: constant, value: 1 }}\n  {lines}");
        let errors = super::read(&text).err().unwrap();
        assert!(errors.contains(expected), "{errors}");
    }
}
